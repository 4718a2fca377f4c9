//! Mean removal and whitening, as one invertible matrix.

use barlow_kernels::linalg::{product, symmetric_eigen};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::Preprocessing;
use crate::{Error, Result};

/// A direction with less than this share of the mean variance is taken to be empty.
const EMPTY: f64 = 1e-9;

/// Rows times `forward` are the modelled coordinates and then those set aside.
#[derive(Clone, Debug)]
pub(crate) struct Rotation {
    pub forward: Array2<f64>,
    pub inverse: Array2<f64>,
}

/// A rotation, and what was found in making it.
pub(super) struct Found {
    pub rotation: Rotation,
    pub modelled: usize,
    /// Directions in which the data does not vary at all, apart from the mean that was removed.
    pub empty: usize,
    /// The mean log density that the rotation and the directions set aside add to a row's.
    pub log_density: f64,
}

impl Rotation {
    pub(super) fn find(covariance: ArrayView2<f64>, rows: usize, options: &Preprocessing) -> Result<Found> {
        let size = covariance.nrows();
        let free = size - usize::from(options.remove_mean);
        let mut axes = if options.remove_mean { mean_last(size) } else { Array2::eye(size) };
        let along = |axes: ArrayView2<f64>| product(axes.t(), product(covariance, axes).view());
        if options.whiten && free > 0 {
            let within = axes.slice(s![.., ..free]);
            let (_, vectors) = symmetric_eigen(along(within).view())
                .ok_or_else(|| Error::Failed("the data's covariance could not be diagonalised".into()))?;
            let principal = product(within, vectors.view());
            axes.slice_mut(s![.., ..free]).assign(&principal);
        }

        let floor = EMPTY * covariance.diag().sum() / size as f64;
        let mut variances = along(axes.view()).diag().to_owned();
        if !options.whiten && free > 0 {
            // The columns share their units, so they keep their relative sizes.
            let shared = variances.slice(s![..free]).sum() / free as f64;
            variances.slice_mut(s![..free]).fill(shared);
        }
        let rank = variances.iter().take(free).filter(|&&variance| variance > floor).count();
        if rank == 0 {
            return Err(Error::Data("nothing varies once each row's mean is removed".into()));
        }
        let modelled = options.most_directions().min(rank);
        // With too few rows, a direction looks empty only because no row has been there yet.
        let floor = if rank + 1 >= rows { variances[rank - 1] } else { floor };
        let sd = variances.mapv(|variance| variance.max(floor).sqrt());
        let set_aside = (size - modelled) as f64 * 0.5 * (std::f64::consts::TAU.ln() + 1.0);
        let rotation = Self {
            forward: &axes / &sd,
            inverse: (&axes * &sd).reversed_axes().as_standard_layout().into_owned(),
        };
        Ok(Found { rotation, modelled, empty: free - rank, log_density: -sd.ln().sum() - set_aside })
    }
}

/// The reflection that swaps the last axis with the direction of a row's mean.
fn mean_last(size: usize) -> Array2<f64> {
    let mut normal = Array1::from_elem(size, (size as f64).powf(-0.5));
    normal[size - 1] += 1.0;
    let column = normal.view().insert_axis(Axis(1));
    Array2::eye(size) - &column * &column.t() * (2.0 / normal.dot(&normal))
}

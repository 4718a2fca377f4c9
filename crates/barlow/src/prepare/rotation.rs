//! Mean removal and whitening, as one invertible matrix.

use barlow_kernels::linalg::{independent_rows, nearest_orthogonal, product, symmetric_eigen};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::{Layout, Preprocessing, Whitening, filter};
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
    /// `ln |det forward|`
    pub log_volume: f64,
}

fn eigen(matrix: ArrayView2<f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    symmetric_eigen(matrix)
        .ok_or_else(|| Error::Failed("the data's covariance could not be diagonalised".into()))
}

impl Rotation {
    pub(super) fn find(
        covariance: ArrayView2<f64>,
        rows: usize,
        options: &Preprocessing,
        layout: &Layout,
    ) -> Result<Found> {
        let (size, whitening) = (covariance.nrows(), options.whitens());
        let along = |axes: ArrayView2<f64>| product(axes.t(), product(covariance, axes).view());
        // Orthogonal axes. The first `free` may be modelled, at fixed relative `gains` unless they are learned.
        let (mut axes, mut free) =
            if options.remove_mean { (mean_last(size), size - 1) } else { (Array2::eye(size), size) };
        let mut gains = None;
        match whitening {
            None => gains = Some(Array1::ones(free)),
            Some(Whitening::OlshausenField) => {
                let (waves, response) = filter::waves(layout, size, options.whiten_dims)?;
                (axes, free, gains) = (waves, response.len(), Some(response));
            }
            Some(_) if free > 0 => {
                let within = axes.slice(s![.., ..free]);
                let principal = product(within, eigen(along(within).view())?.1.view());
                axes.slice_mut(s![.., ..free]).assign(&principal);
            }
            Some(_) => {}
        }

        let floor = EMPTY * covariance.diag().sum() / size as f64;
        let mut variances = along(axes.view()).diag().to_owned();
        let mut rank = variances.iter().take(free).filter(|&&variance| variance > floor).count();
        if rank == 0 {
            return Err(Error::Data("nothing varies once each row's mean is removed".into()));
        }
        // With too few rows, a direction looks empty only because no row has been there yet.
        let floor = if rank + 1 >= rows && gains.is_none() { variances[rank - 1] } else { floor };
        variances.mapv_inplace(|variance| variance.max(floor));
        if let Some(gains) = gains {
            let shared = variances.slice(s![..free]).dot(&gains.pow2()) / free as f64;
            variances.slice_mut(s![..free]).assign(&(shared / gains.pow2()));
            rank = free;
        }
        let for_patches = options
            .patch
            .filter(|_| whitening == Some(Whitening::Pca))
            .map(|_| (4 * layout.columns).div_ceil(9));
        let modelled = options.whiten_dims.or(for_patches).map_or(rank, |most| most.min(rank));

        let sd = variances.sqrt();
        let mut rotation = Self {
            forward: &axes / &sd,
            inverse: (&axes * &sd).reversed_axes().as_standard_layout().into_owned(),
        };
        if matches!(whitening, Some(Whitening::Zca | Whitening::OlshausenField)) {
            rotation.turn_back(axes.slice(s![.., ..modelled]))?;
        }
        Ok(Found { rotation, modelled, empty: free - rank, log_volume: -sd.ln().sum() })
    }

    /// Turns the modelled coordinates, which lie along `axes`, to be most like as many raw columns.
    fn turn_back(&mut self, axes: ArrayView2<f64>) -> Result<()> {
        let mut turn = axes.to_owned();
        if axes.nrows() > axes.ncols() {
            // The orthogonal matrix nearest to those columns' part of the axes.
            let part = axes.select(Axis(0), &independent_rows(axes));
            turn = nearest_orthogonal(part.view())
                .ok_or_else(|| Error::Failed("the whitened axes could not be turned".into()))?;
        }
        let (forward, inverse) =
            (self.forward.slice_mut(s![.., ..turn.nrows()]), self.inverse.slice_mut(s![..turn.nrows(), ..]));
        product(forward.view(), turn.t()).move_into(forward);
        product(turn.view(), inverse.view()).move_into(inverse);
        Ok(())
    }
}

/// The reflection that swaps the last axis with the direction of a row's mean.
fn mean_last(size: usize) -> Array2<f64> {
    let mut normal = Array1::from_elem(size, (size as f64).powf(-0.5));
    normal[size - 1] += 1.0;
    let column = normal.view().insert_axis(Axis(1));
    Array2::eye(size) - &column * &column.t() * (2.0 / normal.dot(&normal))
}

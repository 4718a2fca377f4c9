//! Mixtures of Gaussians: the arithmetic under the mixtures, maps and linear models.
//!
//! ```text
//! p(x) = sum over j of  weight_j N(x; mean_j, covariance_j)
//! ```

mod density;
mod marginals;
mod moments;

use barlow_kernels::linalg::Cholesky;
pub(crate) use density::Density;
pub(crate) use marginals::{Conditioned, Marginals};
pub(crate) use moments::{Form, Moments};
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis};

use crate::{Error, Result, learn::Extrapolate};

/// The most columns that a full covariance may have, and the most values in all of a model's.
const MOST_DENSE_COLUMNS: usize = 4096;
const MOST_DENSE_VALUES: usize = 1 << 27;

pub(crate) fn check_dense_size(count: usize, columns: usize, what: &str) -> Result<()> {
    if columns > MOST_DENSE_COLUMNS || count * columns * columns > MOST_DENSE_VALUES {
        return Err(Error::Data(format!(
            "{what} needs {count} matrices of {columns} x {columns}, and the limits are {MOST_DENSE_COLUMNS} columns and {MOST_DENSE_VALUES} values"
        )));
    }
    Ok(())
}

pub(crate) fn cholesky(covariance: ArrayView2<f64>) -> Result<Cholesky> {
    Cholesky::new(covariance).ok_or_else(|| Error::Failed("a covariance is not positive definite".into()))
}

/// The chance that a standard normal is below `z`.
pub(crate) fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * std::f64::consts::FRAC_1_SQRT_2)
}

/// Covariances, or anything of their form.
#[derive(Clone)]
pub(crate) enum Spread {
    /// A row for each component.
    Diagonal(Array2<f64>),
    /// A matrix for each component, or one for all.
    Dense(Array3<f64>),
}

impl Spread {
    pub fn values(&self) -> ndarray::ArrayViewD<'_, f64> {
        match self {
            Self::Diagonal(rows) => rows.view().into_dyn(),
            Self::Dense(matrices) => matrices.view().into_dyn(),
        }
    }

    pub fn values_mut(&mut self) -> ndarray::ArrayViewMutD<'_, f64> {
        match self {
            Self::Diagonal(rows) => rows.view_mut().into_dyn(),
            Self::Dense(matrices) => matrices.view_mut().into_dyn(),
        }
    }

    pub fn diagonal(&self, component: usize) -> Array1<f64> {
        match self {
            Self::Diagonal(rows) => rows.row(component).to_owned(),
            Self::Dense(matrices) => {
                matrices.index_axis(Axis(0), component % matrices.dim().0).diag().to_owned()
            }
        }
    }

    pub fn matrix(&self, component: usize) -> Array2<f64> {
        match self {
            Self::Diagonal(rows) => Array2::from_diag(&rows.row(component)),
            Self::Dense(matrices) => matrices.index_axis(Axis(0), component % matrices.dim().0).to_owned(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Mixture {
    pub weights: Array1<f64>,
    pub means: Array2<f64>,
    pub spread: Spread,
}

impl Mixture {
    /// With one variance for all components and columns.
    pub fn round(weights: Array1<f64>, means: Array2<f64>, variance: f64) -> Self {
        Self { weights, spread: Spread::Diagonal(Array2::from_elem(means.dim(), variance)), means }
    }

    /// The same, with equal weights.
    pub fn even(means: Array2<f64>, variance: f64) -> Self {
        Self::round(Array1::from_elem(means.nrows(), 1.0 / means.nrows() as f64), means, variance)
    }

    pub fn single(mean: Array1<f64>, covariance: Array2<f64>) -> Self {
        Self {
            weights: Array1::ones(1),
            means: mean.insert_axis(Axis(0)),
            spread: Spread::Dense(covariance.insert_axis(Axis(0))),
        }
    }

    pub fn is_in_range(&self) -> bool {
        let is_positive = |component| self.spread.diagonal(component).iter().all(|&variance| variance > 0.0);
        self.weights.iter().all(|&weight| weight >= 0.0)
            && self.weights.sum() > 0.0
            && (0..self.weights.len()).all(is_positive)
    }
}

impl Extrapolate for Mixture {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.weights.iter().chain(&self.means).chain(self.spread.values()).copied()
    }

    fn with_values(&self, values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut other = self.clone();
        other
            .weights
            .iter_mut()
            .chain(&mut other.means)
            .chain(other.spread.values_mut())
            .zip(values)
            .for_each(|(old, new)| *old = new);
        other.is_in_range().then_some(other)
    }
}

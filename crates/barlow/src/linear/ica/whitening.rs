//! The directions in which the data varies, at unit variance.

use barlow_kernels::{Real, linalg::symmetric_eigen};
use ndarray::{Array1, Array2, Axis, s};

use crate::{
    Error, Result,
    gaussian::check_dense_size,
    learn::Job,
    linear::{learning::Solve, pca, scatter::Scatter, sign_of_largest},
    prepare::{self, Preprocessing},
};

/// A direction with less than this share of the mean variance is taken to be empty.
const EMPTY: f64 = 1e-9;

/// Single precision cannot tell a direction with less than this share from an empty one.
const FAINT: f64 = 1e-4;

pub(super) struct Whitening {
    pub mean: Array1<f64>,
    pub covariance: Array2<f64>,
    /// A row for each principal axis, strongest first, as long as its standard deviation.
    pub axes: Array2<f64>,
    /// The inverse of that.
    pub filters: Array2<f64>,
    pub rank: usize,
    /// The standard deviation along each axis, with a floor for empty ones.
    sd: Array1<f64>,
}

impl Whitening {
    pub fn of<T: Real>(job: &Job, has_gaps: bool, done: &Preprocessing) -> Result<Self> {
        check_dense_size(1, job.width(), "ICA")?;
        if has_gaps && done.whitens().is_some_and(|way| way != prepare::Whitening::OlshausenField) {
            return Self::new(Array1::zeros(job.width()), Array2::eye(job.width()), job.observations);
        }
        if has_gaps {
            let scatter = pca::Options::default().with_gaps(job)?.1;
            return Self::new(scatter.mean.clone(), scatter.into_matrix(), job.observations);
        }
        let scatter = Scatter::<T>::of(job)?;
        let found = Self::new(scatter.mean.clone(), scatter.into_matrix(), job.observations)?;
        let is_faint = found.rank < job.width()
            || found.sd[found.rank - 1].powi(2) < FAINT * found.sd.pow2().sum() / job.width() as f64;
        if is_faint && T::ROUNDING > f64::EPSILON { Self::of::<f64>(job, false, done) } else { Ok(found) }
    }

    pub fn new(mean: Array1<f64>, covariance: Array2<f64>, rows: f64) -> Result<Self> {
        let (variances, mut vectors) = symmetric_eigen(covariance.view())
            .ok_or_else(|| Error::Failed("the covariance could not be diagonalised".into()))?;
        vectors.columns_mut().into_iter().for_each(|mut vector| vector *= sign_of_largest(vector.view()));
        let floor = EMPTY * variances.sum() / mean.len() as f64;
        let rank = variances.iter().filter(|&&variance| variance > floor).count().max(1);
        // With too few rows, a direction looks empty only because no row has been there yet.
        let floor = if rank as f64 + 1.0 >= rows { variances[rank - 1] } else { floor };
        let sd = variances.mapv(|variance| variance.max(floor).sqrt());
        let axes = (&vectors.t() * &sd.view().insert_axis(Axis(1))).as_standard_layout().into_owned();
        Ok(Self { mean, covariance, axes, filters: vectors / &sd, rank, sd })
    }

    /// What turns the log density of the first `count` coordinates into the mean log density of raw rows.
    pub fn offset(&self, count: usize, job: &Job) -> f64 {
        let (rest, filled) =
            (self.sd.slice(s![count..]).len() as f64, self.rank.saturating_sub(count) as f64);
        job.preparation.layout().log_density
            - self.sd.ln().sum()
            - 0.5 * (rest * std::f64::consts::TAU.ln() + filled)
    }
}

//! The mean and covariance of some rows, which is all that a linear Gaussian model learns from.

use barlow_kernels::{
    Real,
    linalg::{gram, leading_eigen, product},
};
use ndarray::{Array1, Array2, Axis};

use crate::{Error, Result, gaussian::check_dense_size, learn::Job};

pub(super) enum Covariance<T> {
    Matrix(Array2<f64>),
    /// For fewer rows than columns: an `X` such that `X'X` is the matrix.
    Root(Array2<T>),
}

pub(super) struct Scatter<T> {
    pub mean: Array1<f64>,
    /// Divided by the number of rows.
    pub covariance: Covariance<T>,
    pub variances: Array1<f64>,
    pub rows: f64,
    /// The mean of what turns a row's log density into that of the raw row.
    pub offset: f64,
}

impl<T: Real> Scatter<T> {
    pub fn of_matrix(mean: Array1<f64>, matrix: Array2<f64>, rows: f64, offset: f64) -> Self {
        Self {
            mean,
            variances: matrix.diag().to_owned(),
            covariance: Covariance::Matrix(matrix),
            rows,
            offset,
        }
    }

    pub fn into_matrix(self) -> Array2<f64> {
        match self.covariance {
            Covariance::Matrix(matrix) => matrix,
            Covariance::Root(root) => gram(root.t()).mapv(T::wide),
        }
    }

    /// Of complete rows. They are centred already, or nearly, so little cancels.
    pub fn of(job: &Job) -> Result<Self> {
        let (columns, rows, offset) = (job.width(), job.observations, job.preparation.layout().log_density);
        if job.indices.len() < columns {
            let batch = job.preparation.batch::<T>(job.rows, &job.indices)?;
            let weights = Array1::from_shape_fn(batch.len(), |row| batch.weight(row) / job.weight);
            let mean = product(weights.mapv(T::of).insert_axis(Axis(0)).view(), batch.values.view())
                .remove_axis(Axis(0));
            let (mut root, mut variances) = (batch.values, Array1::zeros(columns));
            for (mut row, weight) in root.outer_iter_mut().zip(weights.sqrt()) {
                ndarray::azip!((x in &mut row, &mean in &mean, variance in &mut variances) {
                    *x = (*x - mean) * T::of(weight);
                    *variance += x.wide() * x.wide();
                });
            }
            return Ok(Self {
                mean: mean.mapv(T::wide),
                covariance: Covariance::Root(root),
                variances,
                rows,
                offset,
            });
        }
        check_dense_size(1, columns, "a table with more rows than columns")?;
        let (first, second) =
            job.table::<T>((65_536 / columns).clamp(512, 8192).max(2 * columns), false).sum(|batch, _| {
                let roots =
                    Array2::from_shape_fn((batch.len(), 1), |(row, _)| T::of(batch.weight(row).sqrt()));
                let weighted = batch.is_weighted().then(|| &batch.values * &roots);
                let values = weighted.as_ref().unwrap_or(&batch.values);
                Ok((product(roots.t(), values.view()).mapv(T::wide), gram(values.t()).mapv(T::wide)))
            })?;
        let mean = first / job.weight;
        Ok(Self::of_matrix(mean.row(0).to_owned(), second / job.weight - &mean.t() * &mean, rows, offset))
    }

    /// The `count` largest eigenvalues and their eigenvectors, a row each, once the columns are multiplied by
    /// `scale`. An eigenvalue that is only rounding is zero, and then its vector may be too.
    pub fn leading(&self, count: usize, scale: Option<&Array1<f64>>) -> Result<(Array1<f64>, Array2<f64>)> {
        // Factor analysis needs less: its cost errs only by the square of this.
        let tolerance = if scale.is_some() { f32::ROUNDING } else { T::ROUNDING }.powf(0.6);
        let failed = || Error::Failed("the covariance could not be diagonalised".into());
        match &self.covariance {
            Covariance::Matrix(matrix) => {
                let scaled = scale.map(|scale| matrix * scale * scale.view().insert_axis(Axis(1)));
                let matrix = scaled.as_ref().unwrap_or(matrix);
                let (mut values, vectors) =
                    leading_eigen(matrix.view(), count, tolerance).ok_or_else(failed)?;
                // Each entry is rounded relative to its own columns, so a column in small units keeps its digits.
                let noise = matrix.diag().dot(&vectors.pow2()) * (30.0 * T::ROUNDING)
                    + 8.0 * f64::EPSILON * values[0];
                values.zip_mut_with(&noise, |value, noise| *value *= f64::from(*value > *noise));
                Ok((values.abs(), vectors.reversed_axes().as_standard_layout().into_owned()))
            }
            Covariance::Root(root) => {
                let scaled = scale.map(|scale| root * &scale.mapv(T::of));
                let root = scaled.as_ref().unwrap_or(root);
                let (found, vectors) =
                    leading_eigen(gram(root.view()).mapv(T::wide).view(), count.min(root.nrows()), tolerance)
                        .ok_or_else(failed)?;
                let (mut values, mut axes) = (Array1::zeros(count), Array2::zeros((count, root.ncols())));
                for (index, axis) in
                    product(vectors.t().mapv(T::of).view(), root.view()).outer_iter().enumerate()
                {
                    if found[index] > 10.0 * T::ROUNDING * found[0] {
                        let axis = axis.mapv(T::wide);
                        values[index] = axis.dot(&axis);
                        axes.row_mut(index).assign(&(axis / values[index].sqrt()));
                    }
                }
                Ok((values, axes))
            }
        }
    }
}

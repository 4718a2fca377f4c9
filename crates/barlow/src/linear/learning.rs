//! Bringing any kind of data to a mean and covariance, for a linear model to be solved from.

use barlow_kernels::Real;
use ndarray::{Array1, Array2, Axis};

use super::{Linear, scatter::Scatter};
use crate::{
    Data, Error, Result, Run,
    data::Sampling,
    gaussian::{Form, Mixture, Moments, check_dense_size, cholesky},
    learn::{Ascent, Climb, Job, Stop, Table},
    model::{Family, Latent, Learned, Summarised},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// The M-step of a linear model.
pub(super) trait Solve: Family<Parameters = Linear> {
    /// The best parameters for this mean and covariance. The search may start from a given `noise`.
    fn solve<T: Real>(
        &self,
        scatter: &Scatter<T>,
        noise: Option<&Array1<f64>>,
        run: &Run,
    ) -> Result<Climb<Linear>>;

    /// The parameters as they are reported, and what the user should know of them.
    fn finish(&self, climb: Climb<Linear>, preparation: &Preparation) -> Result<Learned<Linear>>;

    /// The rows that a given covariance matrix came from.
    fn covariance_rows(&self) -> Option<usize>;

    fn solve_rows<T: Real>(
        &self,
        job: &Job,
        noise: Option<&Array1<f64>>,
        has_gaps: bool,
    ) -> Result<Learned<Linear>> {
        let climb = if has_gaps {
            self.with_gaps(job)?.0
        } else {
            self.solve(&Scatter::<T>::of(job)?, noise, job.run)?
        };
        self.finish(climb, job.preparation)
    }

    /// EM over the missing values, with the model solved afresh from each expected covariance.
    fn with_gaps(&self, job: &Job) -> Result<(Climb<Linear>, Scatter<f64>)> {
        let (table, mut noise) = (gap_table(job)?, None);
        let climb = precise(job).climb(job, standard_normal(job), |gaussian| {
            let (objective, scatter) = expected(&table, gaussian, None)?;
            let linear = self.solve(&scatter, noise.as_ref(), job.run)?.parameters;
            Ok((objective, linear.gaussian().inspect(|_| noise = Some(linear.noise))?))
        })?;
        let scatter = expected(&table, &climb.parameters, None)?.1;
        let mut linear = self.solve(&scatter, noise.as_ref(), job.run)?.parameters;
        if let super::Causes::Factors { discrepancy: discrepancy @ Some(_), .. } = &mut linear.causes {
            let free = precise(job).climb(job, climb.parameters.clone(), |gaussian| {
                expected(&table, gaussian, None).map(|(objective, scatter)| {
                    (objective, Mixture::single(scatter.mean.clone(), scatter.into_matrix()))
                })
            });
            *discrepancy = match free {
                Ok(free) => Some(2.0 * (free.objective() - climb.objective()).max(0.0)),
                Err(Error::Failed(_)) => None,
                Err(other) => return Err(other),
            };
        }
        Ok((climb.map(|_| linear), scatter))
    }

    /// Adds a batch to the running covariance, which makes the result that of all the rows at once.
    fn solve_batch(&self, job: &Job, old: Option<&Linear>, seen: f64) -> Result<Learned<Linear>> {
        let (objective, scatter) = match old {
            None => self.with_gaps(job).map(|(climb, scatter)| (climb.objective(), scatter))?,
            Some(old) => {
                let gaussian = old.gaussian()?;
                let earlier = old
                    .running
                    .clone()
                    .map_or(gaussian.clone(), |running| Mixture::single(old.mean.clone(), running));
                expected(&gap_table(job)?, &gaussian, Some((&earlier, seen)))?
            }
        };
        let linear = self.solve(&scatter, None, job.run)?.parameters;
        let parameters = Linear { running: Some(scatter.into_matrix()), ..linear };
        self.finish(Climb { parameters, history: vec![objective], stop: Stop::Completed }, job.preparation)
    }

    fn solve_covariance(&self, data: &Data, run: &Run) -> Option<Result<Summarised<Linear>>> {
        let rows = self.covariance_rows()? as f64;
        let learn = || {
            let matrix = given_covariance(data, &self.preprocessing())?;
            let mut scale = matrix.diag().sqrt();
            if self.scaling() != Scaling::Each && !self.preprocessing().standardize {
                scale.fill((matrix.diag().sum() / matrix.nrows() as f64).sqrt());
            }
            let standard = matrix / &scale / scale.view().insert_axis(Axis(1)) * ((rows - 1.0) / rows);
            cholesky((&standard + Array2::from_diag(&(&standard.diag() * 1e-6))).view())
                .map_err(|_| Error::Data("the matrix has a negative eigenvalue, so it is not a covariance; it may be rounded too coarsely".into()))?;
            let mean = Array1::zeros(scale.len());
            let preparation = Preparation::scaling(mean.clone(), scale)
                .with_options(self.preprocessing(), data.column_names());
            let scatter = Scatter::<f64>::of_matrix(mean, standard, rows, preparation.layout().log_density);
            let learned = self.finish(self.solve(&scatter, None, run)?, &preparation)?;
            Ok((preparation, rows, learned))
        };
        Some(learn())
    }
}

fn given_covariance(data: &Data, options: &Preprocessing) -> Result<Array2<f64>> {
    if *options != (Preprocessing { standardize: options.standardize, ..Preprocessing::default() }) {
        return Err(Error::option("covariance_rows", "takes no preprocessing but standardize"));
    }
    let rows = crate::data::Rows::new(data, options, Sampling::Tiled, None)?;
    if rows.len() != rows.width() {
        return Err(Error::Data(format!(
            "a covariance matrix is square, and this is {} x {}",
            rows.len(),
            rows.width()
        )));
    }
    check_dense_size(1, rows.width(), "a given covariance")?;
    let mut matrix = rows.read(&(0..rows.len()).collect::<Vec<_>>());
    for (i, j) in ndarray::indices(matrix.dim()) {
        // Tables in print often give one triangle only.
        if matrix[(i, j)].is_nan() {
            matrix[(i, j)] = matrix[(j, i)];
        }
        let (size, other) = ((matrix[(i, i)] * matrix[(j, j)]).sqrt(), matrix[(j, i)]);
        if !(size > 0.0
            && matrix[(i, j)].is_finite()
            && (other.is_nan() || (matrix[(i, j)] - other).abs() <= 1e-6 * size))
        {
            return Err(Error::Data(format!(
                "a covariance matrix is symmetric with a positive diagonal, and this is not at row {}, column {}",
                i + 1,
                j + 1
            )));
        }
    }
    Ok(matrix)
}

fn gap_table<'a>(job: &'a Job) -> Result<Table<'a, f64>> {
    check_dense_size(1, job.width(), "handling missing values or batches")?;
    Ok(job.table(job.width().max(256), true))
}

fn standard_normal(job: &Job) -> Mixture {
    Mixture::single(Array1::zeros(job.width()), Array2::eye(job.width()))
}

/// There is one optimum and no rival start, so it is worth finding closely.
fn precise(job: &Job) -> Ascent {
    let ascent = Ascent::new(job, 1000, None, job.width());
    Ascent { tolerance: 0.1 * ascent.tolerance, ..ascent }
}

/// The log-likelihood of `gaussian`, and the mean and covariance that it expects of the rows, together
/// with those of some earlier rows.
fn expected(
    table: &Table<f64>,
    gaussian: &Mixture,
    earlier: Option<(&Mixture, f64)>,
) -> Result<(f64, Scatter<f64>)> {
    let (job, mut moments) = (table.job, Moments::of(gaussian, Form::Full, table, &mut Vec::new())?);
    let rows = job.observations + earlier.map_or(0.0, |earlier| earlier.1);
    earlier.iter().for_each(|(mixture, _)| moments.blend(job.observations / rows, mixture, None));
    let (shifts, offset) = (moments.shifts(), job.preparation.layout().log_density);
    let matrix = moments.scatter(&shifts).matrix(0) / moments.counts[0];
    Ok((
        moments.mean_log_likelihood(),
        Scatter::of_matrix(&gaussian.means.row(0) + &shifts.row(0), matrix, rows, offset),
    ))
}

/// The free parameters in the mean and in loadings that can be turned at will.
pub(super) fn free_loadings(linear: &Linear) -> usize {
    let (count, columns) = (linear.units(), linear.mean.len());
    columns + (count * columns).saturating_sub(count * (count - 1) / 2)
}

pub(super) fn check_count(count: usize, most: usize, what: &str) -> Result<usize> {
    if count > most {
        return Err(Error::option(
            "n_components",
            format!("is {count}, but the data has only {most} {what}"),
        ));
    }
    Ok(count)
}

//! Linear Gaussian models (Hinton and Ghahramani, 1997, section 3).
//!
//! ```text
//! z ~ N(0, I)          x | z  ~  N(mean + z W,  diag(noise))
//! z | x  ~  N(R (x - mean),  C),        C = (I + W noise^-1 W')^-1,      R = C W noise^-1
//! ```
//!
//! `R` holds the recognition weights. `C` does not depend on the data, and carries the explaining away.

pub mod factor_analysis;
pub mod ica;
mod learning;
pub mod pca;
mod scatter;

use std::{f64::consts::TAU, sync::OnceLock};

use barlow_kernels::{
    Real,
    linalg::{gram, inverse, product},
};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use rand::Rng;

use crate::{
    Error, Result,
    gaussian::{Marginals, Mixture, check_dense_size, cholesky, normal_cdf},
    model::{Arrays, Completion, Estimate, Latent, Reader, Request, normals},
    prepare::{Batch, Preparation},
};

#[derive(Clone)]
pub(crate) struct Linear {
    mean: Array1<f64>,
    /// A row for each cause: unit axes, or `W` itself.
    basis: Array2<f64>,
    noise: Array1<f64>,
    /// The variance of each column in the training data, and the number of rows.
    spread: Array1<f64>,
    rows: f64,
    causes: Causes,
    /// The covariance of all batches so far, for a model that learns from batches.
    running: Option<Array2<f64>>,
}

#[derive(Clone)]
enum Causes {
    /// Principal components. `noise` may have been floored, and `residual` is what it was.
    Principal { variances: Array1<f64>, residual: f64, whiten: bool },
    /// Factors, which are reported as `z turn`. The discrepancy is twice the log-likelihood per row that
    /// an unrestricted covariance would gain.
    Factors { turn: Array2<f64>, discrepancy: Option<f64> },
}

/// `W`, `R`, the covariance of the causes as they are reported, and the log density at the mean.
struct Recognition {
    loadings: Array2<f64>,
    weights: Array2<f64>,
    covariance: Array2<f64>,
    log_peak: f64,
}

impl Linear {
    /// `W`
    fn loadings(&self) -> Array2<f64> {
        match &self.causes {
            Causes::Principal { variances, .. } => {
                &self.basis
                    * &variances
                        .mapv(|variance| (variance - self.noise[0]).max(0.0).sqrt())
                        .insert_axis(Axis(1))
            }
            Causes::Factors { .. } => self.basis.clone(),
        }
    }

    /// Causes, a row each, as they are reported.
    fn turned(&self, causes: Array2<f64>) -> Array2<f64> {
        match &self.causes {
            Causes::Factors { turn, .. } => product(causes.view(), turn.view()),
            Causes::Principal { .. } => causes,
        }
    }

    /// What one unit of each code adds to the modelled values.
    fn patterns(&self, unit: f64) -> Array2<f64> {
        match &self.causes {
            Causes::Principal { variances, whiten: true, .. } => {
                &self.basis * &variances.sqrt().insert_axis(Axis(1))
            }
            Causes::Principal { .. } => &self.basis / unit,
            Causes::Factors { turn, .. } => product(inverse(turn.view()).view(), self.basis.view()),
        }
    }

    fn gaussian(&self) -> Result<Mixture> {
        check_dense_size(1, self.mean.len(), "handling missing values or batches")?;
        Ok(Mixture::single(self.mean.clone(), gram(self.loadings().t()) + Array2::from_diag(&self.noise)))
    }

    fn recognition(&self) -> Result<Recognition> {
        let (loadings, count) = (self.loadings(), self.units());
        if let Causes::Principal { variances, .. } = &self.causes {
            // The axes are orthogonal, so nothing is explained away.
            let doubt = variances.mapv(|variance| (self.noise[0] / variance).min(1.0));
            let log_peak = 0.5 * (doubt.ln().sum() - (&self.noise * TAU).ln().sum());
            let weights = &loadings * &(&doubt / self.noise[0]).insert_axis(Axis(1));
            return Ok(Recognition { loadings, weights, covariance: Array2::from_diag(&doubt), log_peak });
        }
        let precision =
            cholesky((gram((&loadings / &self.noise.sqrt()).view()) + Array2::<f64>::eye(count)).view())?;
        let log_peak = -0.5 * (&self.noise * TAU).ln().sum() - precision.half_log_determinant();
        let (weights, root) =
            (precision.solve((&loadings / &self.noise).view()), self.turned(precision.inverse_lower()));
        Ok(Recognition { loadings, weights, covariance: gram(root.t()), log_peak })
    }

    /// The raw mean, the recognition weights on raw rows, and the posterior covariance.
    fn publish(&self, preparation: &Preparation) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put("mean", preparation.raw_origin(self.mean.view()));
        arrays.put_number("n_samples", self.rows);
        if let Ok(Recognition { weights, covariance, .. }) = self.recognition() {
            arrays.put("recognition", preparation.raw_filters(self.turned(weights.reversed_axes()).t()));
            arrays.put("posterior_covariance", covariance);
        }
        arrays
    }

    fn load(arrays: &Arrays, columns: usize, causes: impl FnOnce(usize) -> Result<Causes>) -> Result<Self> {
        let count = arrays.any::<ndarray::Ix2>("basis")?.nrows();
        let running = arrays.has("running").then(|| arrays.get("running", (columns, columns))).transpose()?;
        let (mean, basis, noise) = (
            arrays.get("mean", columns)?,
            arrays.get("basis", (count, columns))?,
            arrays.get("noise", columns)?,
        );
        Self {
            mean,
            basis,
            noise,
            spread: arrays.get("spread", columns)?,
            rows: arrays.number("rows")?,
            causes: causes(count)?,
            running,
        }
        .checked()
    }

    fn checked(self) -> Result<Self> {
        let is_sound =
            self.units() > 0 && !self.mean.is_empty() && self.noise.iter().all(|&noise| noise > 0.0);
        is_sound.then_some(self).ok_or_else(|| {
            Error::Model("there must be a component and a column, and the noise must be above zero".into())
        })
    }
}

/// The sign that makes a vector's largest value positive.
pub(crate) fn sign_of_largest(values: ArrayView1<f64>) -> f64 {
    values.fold(0.0, |largest: f64, &x| if x.abs() > largest.abs() { x } else { largest }).signum()
}

impl Latent for Linear {
    fn units(&self) -> usize {
        self.basis.nrows()
    }

    fn save(&self, arrays: &mut Arrays) {
        for (name, values) in [("mean", &self.mean), ("noise", &self.noise), ("spread", &self.spread)] {
            arrays.put(name, values.clone());
        }
        arrays.put("basis", self.basis.clone());
        arrays.put_number("rows", self.rows);
        self.running.iter().for_each(|running| arrays.put("running", running.clone()));
        match &self.causes {
            Causes::Principal { variances, residual, .. } => {
                arrays.put("variances", variances.clone());
                arrays.put_number("residual", *residual);
            }
            Causes::Factors { turn, discrepancy } => {
                arrays.put("turn", turn.clone());
                discrepancy.iter().for_each(|&value| arrays.put_number("discrepancy", value));
            }
        }
    }

    fn components(&self, preparation: &Preparation) -> Array2<f64> {
        match self.causes {
            Causes::Principal { .. } => preparation.raw_directions(self.basis.view()) / preparation.unit(),
            Causes::Factors { .. } => preparation.raw_directions(self.patterns(1.0).view()),
        }
    }

    fn covariance(&self) -> Option<Result<Array2<f64>>> {
        Some(self.gaussian().map(|gaussian| gaussian.spread.matrix(0)))
    }

    fn decode(&self, codes: ArrayView2<f64>, preparation: &Preparation) -> Array2<f64> {
        product(codes, self.patterns(preparation.unit()).view()) + &self.mean
    }

    fn generator(&self, _: &Preparation) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync> {
        let (loadings, noise) = (self.loadings(), self.noise.sqrt());
        Ok(move |count: usize, rng: &mut dyn Rng| {
            let causes = normals((count, self.units()), rng);
            [
                normals((count, noise.len()), rng) * &noise
                    + product(causes.view(), loadings.view())
                    + &self.mean,
                self.turned(causes),
            ]
        })
    }

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        _: &Request,
    ) -> Result<impl Reader<T> + 'a> {
        Ok(LaidOut {
            linear: self,
            preparation,
            recognition: OnceLock::new(),
            filters: OnceLock::new(),
            marginals: OnceLock::new(),
        })
    }
}

/// Each part is made when it is first needed.
struct LaidOut<'a, T> {
    linear: &'a Linear,
    preparation: &'a Preparation,
    recognition: OnceLock<Result<Recognition>>,
    /// The weights that give codes, a column each.
    filters: OnceLock<Result<Array2<T>>>,
    marginals: OnceLock<Result<Marginals>>,
}

impl<T: Real> LaidOut<'_, T> {
    fn marginals(&self) -> Result<&Marginals> {
        self.marginals
            .get_or_init(|| Marginals::new(&self.linear.gaussian()?, self.preparation))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn recognition(&self) -> Result<&Recognition> {
        self.recognition.get_or_init(|| self.linear.recognition()).as_ref().map_err(Clone::clone)
    }

    /// The rows less the mean, with missing values at their conditional means.
    fn deviations(&self, batch: &Batch<T>) -> Result<Array2<T>> {
        let mut values = batch.values.clone();
        for (row, standard) in &batch.gaps {
            let part =
                self.marginals()?.condition(0, standard.view(), &Marginals::places(standard.view()))?;
            values.row_mut(*row).assign(&part.modelled(self.preparation).mapv(T::of));
        }
        Ok(values - self.linear.mean.mapv(T::of))
    }

    /// The posterior covariance of a row's causes, which grows with what is missing from it.
    fn covariance(&self, gap: Option<ArrayView1<f64>>) -> Result<Array2<f64>> {
        let recognition = self.recognition()?;
        let Some((standard, places)) = gap.map(|standard| (standard, Marginals::places(standard))) else {
            return Ok(recognition.covariance.clone());
        };
        let root =
            self.marginals()?.condition(0, standard, &places)?.modelled_root(&places, self.preparation);
        Ok(gram(self.linear.turned(product(root.view(), recognition.weights.t())).t())
            + &recognition.covariance)
    }
}

impl<T: Real> Reader<T> for LaidOut<'_, T> {
    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>> {
        let Recognition { loadings, weights, log_peak, .. } = self.recognition()?;
        // As the causes' size plus the residual's, the distance has nothing to cancel.
        let deviations = batch.values.mapv(T::wide) - &self.linear.mean;
        let causes = product(deviations.view(), weights.t());
        let residuals = (deviations - product(causes.view(), loadings.view())).mapv_into(|x| x * x);
        let mut log_density =
            (residuals.dot(&self.linear.noise.recip()) + causes.pow2().sum_axis(Axis(1))) * -0.5 + *log_peak;
        for (row, standard) in &batch.gaps {
            log_density[*row] = self.marginals()?.explain(standard.view())?.log_density;
        }
        Ok(Estimate::all_exact(log_density))
    }

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        let filters = self.filters.get_or_init(|| {
            let filters = match &self.linear.causes {
                Causes::Principal { variances, whiten: true, .. } => {
                    &self.linear.basis.t() * &variances.mapv(|v| if v > 0.0 { v.sqrt().recip() } else { 0.0 })
                }
                Causes::Principal { .. } => &self.linear.basis.t() * self.preparation.unit(),
                Causes::Factors { .. } => self.linear.turned(self.recognition()?.weights.t().to_owned()),
            };
            Ok(filters.mapv(T::of))
        });
        Ok(product(self.deviations(batch)?.view(), filters.as_ref().map_err(Clone::clone)?.view())
            .mapv(T::wide))
    }

    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        let mean = self
            .linear
            .turned(product(self.deviations(batch)?.mapv(T::wide).view(), self.recognition()?.weights.t()));
        let mut sd = Array2::zeros(mean.dim()) + self.recognition()?.covariance.diag().sqrt();
        for (row, standard) in &batch.gaps {
            sd.row_mut(*row).assign(&self.covariance(Some(standard.view()))?.diag().sqrt());
        }
        let active = (&mean / &sd).mapv(normal_cdf);
        Ok([mean, sd, active])
    }

    fn draws(
        &self,
        batch: &Batch<T>,
        row: usize,
        [mean, _]: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        Ok(product(
            normals((count, mean.len()), rng).view(),
            cholesky(self.covariance(batch.gap(row))?.view())?.lower().t(),
        ) + mean)
    }

    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        batch.gaps.iter().map(|gap| self.marginals()?.completions(gap.1.view())).collect()
    }
}

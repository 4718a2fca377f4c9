//! Factor analysis by maximum likelihood: a linear Gaussian model with a noise for each column.
//!
//! ```text
//! covariance = W' W + diag(noise)
//! ```

mod profile;
mod rotation;

use barlow_kernels::{Real, linalg::gram};
use ndarray::{Array1, Array2, Axis};
pub use rotation::Rotation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Causes, Linear,
    learning::{Solve, check_count, free_loadings},
    scatter::Scatter,
};
use crate::{
    Data, Error, Result, Run,
    learn::{Climb, Job},
    model::{Arrays, Family, Fitted, Latent, Learned, Summarised, options::Declared},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// A column whose noise is less than this share of its variance is a Heywood case.
const HEYWOOD: f64 = 0.005;

/// A fitted factor analysis.
pub type FactorAnalysis = Fitted<Options>;

/// How many factors to find, and how to turn them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of factors. None means one for each column.
    #[schemars(range(min = 1, max = 65_536))]
    pub n_components: Option<usize>,
    /// How to turn the factors so that they are easier to read.
    pub rotation: Option<Rotation>,
    /// Stop when a step gains less than this many nats over all rows. Auto goes on to the limit of rounding.
    #[schemars(range(min = 0, max = 1e9), extend("auto" = true))]
    pub tol: Option<f64>,
    /// The most steps.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_iter: usize,
    /// Take the input as a covariance or correlation matrix, from this many rows.
    #[schemars(range(min = 2, max = 1_000_000_000_000_u64))]
    pub covariance_rows: Option<usize>,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_components: None,
            rotation: None,
            tol: None,
            max_iter: 1000,
            covariance_rows: None,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        self.preprocessing.check_together()
    }
}

impl Solve for Options {
    fn solve<T: Real>(
        &self,
        scatter: &Scatter<T>,
        noise: Option<&Array1<f64>>,
        run: &Run,
    ) -> Result<Climb<Linear>> {
        let columns = scatter.mean.len();
        let count = check_count(self.n_components.unwrap_or(columns), columns, "columns that vary")?;
        let tolerance =
            self.tol.map_or((T::ROUNDING / 10.0).max(1e-13) * columns as f64, |tol| tol / scatter.rows);
        profile::maximise(scatter, count, noise, (tolerance, self.max_iter), run)
    }

    fn finish(&self, mut climb: Climb<Linear>, preparation: &Preparation) -> Result<Learned<Linear>> {
        let linear = &mut climb.parameters;
        if let Causes::Factors { turn, .. } = &mut linear.causes {
            *turn = rotation::turn((&linear.basis / &linear.spread.sqrt()).t(), self.rotation)?;
        }
        let shares = &linear.noise / &linear.spread;
        let heywood: Vec<usize> = preparation
            .varying()
            .iter()
            .zip(&shares)
            .filter(|(_, share)| **share < HEYWOOD)
            .map(|(&column, _)| column)
            .collect();
        let mut notices = Vec::new();
        if degrees_of_freedom(linear) >= 0.0 && preparation.rotation().is_none() {
            notices.extend(preparation.notice(&heywood, "all but wholly explained (a Heywood case); there may be too many factors, or a copied column"));
        } else if degrees_of_freedom(linear) < 0.0 && self.n_components.is_some() {
            notices.push(format!(
                "The data's {} columns are too few to identify {} factors.",
                shares.len(),
                linear.units()
            ));
        }
        Ok(Learned { notices, ..climb.into() })
    }

    fn covariance_rows(&self) -> Option<usize> {
        self.covariance_rows
    }
}

fn degrees_of_freedom(linear: &Linear) -> f64 {
    let (count, columns) = (linear.units() as f64, linear.mean.len() as f64);
    ((columns - count).powi(2) - columns - count) / 2.0
}

impl Family for Options {
    type Parameters = Linear;
    const NAME: &'static str = "factor-analysis";
    const CLASS: &'static str = "FactorAnalysis";
    const SUMMARY: &'static str = "Factor analysis: a few Gaussian causes, and a noise for each column.";
    const STARTS: &'static [&'static str] = &["noise_variance"];

    fn preprocessing(&self) -> Preprocessing {
        self.preprocessing.clone()
    }

    fn scaling(&self) -> Scaling {
        Scaling::Each
    }

    fn learn<T: Real>(&self, job: &Job, start: &Arrays, has_gaps: bool) -> Result<Learned<Linear>> {
        check_count(self.n_components.unwrap_or(0), job.width(), "columns that vary")?;
        let noise = start.has("noise_variance").then(|| {
            let scales = job.preparation.column_scales().ok_or_else(|| {
                Error::Model("a first noise cannot be given with whitening or mean removal".into())
            })?;
            Ok(start
                .get("noise_variance", job.preparation.layout().columns)?
                .select(Axis(0), job.preparation.varying())
                / scales.pow2())
        });
        let noise = noise.transpose()?;
        // Wide data is diagonalised through its rows, where a small noise would magnify their rounding.
        if job.indices.len() < job.width() {
            self.solve_rows::<f64>(job, noise.as_ref(), has_gaps)
        } else {
            self.solve_rows::<T>(job, noise.as_ref(), has_gaps)
        }
    }

    fn learn_from_summary(&self, data: &Data, run: &Run) -> Option<Result<Summarised<Linear>>> {
        self.solve_covariance(data, run)
    }

    fn learn_batch(&self, job: &Job, old: Option<&Linear>, seen: f64) -> Result<Learned<Linear>> {
        self.solve_batch(job, old, seen)
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Linear)> {
        given.expect_only(&["components", "mean", "noise_variance"])?;
        let (loadings, mean) = given.components_and_mean()?;
        let ((count, columns), noise) = (loadings.dim(), given.get("noise_variance", mean.len())?);
        let variances = loadings.pow2().sum_axis(Axis(0)) + &noise;
        let causes = Causes::Factors { turn: Array2::eye(count), discrepancy: None };
        let (basis, noise) =
            (loadings / variances.sqrt(), noise.mapv(|noise: f64| noise.max(0.0)) / &variances);
        let linear = Linear {
            mean: Array1::zeros(columns),
            basis,
            noise,
            spread: Array1::ones(columns),
            rows: 0.0,
            causes,
            running: None,
        }
        .checked()?;
        Ok((
            Self { n_components: Some(count), ..self.clone() },
            Preparation::scaling(mean, variances.sqrt()),
            linear,
        ))
    }

    fn publish(&self, linear: &Linear, preparation: &Preparation) -> Arrays {
        let (mut arrays, noise) =
            (linear.publish(preparation), preparation.raw_variances(linear.noise.view()));
        let common = preparation.raw_directions(linear.basis.view()).pow2().sum_axis(Axis(0));
        let total = (&common + &noise).mapv(|total| if total > 0.0 { total } else { f64::INFINITY });
        arrays.put("loadings", linear.components(preparation) / total.sqrt());
        arrays.put("communalities", common / &total);
        arrays.put("uniquenesses", &noise / &total);
        arrays.put("heywood", (&noise / &total).mapv(|share| f64::from(share > 0.0 && share < HEYWOOD)));
        arrays.put("noise_variance", noise);
        let (freedom, (count, columns)) = (degrees_of_freedom(linear), linear.basis.dim());
        arrays.put_number("degrees_of_freedom", freedom);
        if let Causes::Factors { turn, discrepancy } = &linear.causes {
            arrays.put("factor_correlation", gram(turn.t()));
            // With Bartlett's correction for small samples.
            let rows = linear.rows - 1.0 - (2.0 * columns as f64 + 5.0) / 6.0 - 2.0 * count as f64 / 3.0;
            let chi_square = discrepancy
                .filter(|_| freedom > 0.0 && rows > 0.0)
                .map_or(f64::NAN, |discrepancy| rows * discrepancy);
            let tail = statrs::function::gamma::checked_gamma_ur(freedom / 2.0, chi_square / 2.0);
            arrays.put_number("chi_square", chi_square);
            arrays.put_number("p_value", tail.unwrap_or(if chi_square == 0.0 { 1.0 } else { f64::NAN }));
        }
        arrays
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Linear> {
        let discrepancy = arrays.has("discrepancy").then(|| arrays.number("discrepancy")).transpose()?;
        Linear::load(arrays, preparation.layout().modelled, |count| {
            Ok(Causes::Factors { turn: arrays.get("turn", (count, count))?, discrepancy })
        })
    }

    fn free_parameters(&self, linear: &Linear) -> usize {
        let columns = linear.mean.len();
        (free_loadings(linear) + columns).min(columns * (columns + 3) / 2)
    }
}

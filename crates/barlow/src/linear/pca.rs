//! Principal component analysis, with the likelihood of factor analysis under equal noise.
//!
//! ```text
//! covariance = V' diag(variances) V          noise = mean of the variances that are left out
//! ```

use std::f64::consts::{PI, TAU};

use barlow_kernels::{
    Real,
    linalg::{gram, more_columns},
};
use ndarray::{Array1, Array2, s};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Causes, Linear,
    learning::{Solve, check_count, free_loadings},
    scatter::Scatter,
    sign_of_largest,
};
use crate::{
    Data, Error, Result, Run,
    learn::{Climb, Job, Stop},
    model::{Arrays, Family, Fitted, Latent, Learned, Summarised, options::Declared},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// Where the components leave nothing over, the likelihood takes this share of the mean variance as noise.
const LEAST_NOISE: f64 = 1e-10;

/// Fitted principal components.
pub type PCA = Fitted<Options>;

/// How many principal components to keep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of components. None keeps all that the rows and columns allow.
    #[schemars(range(min = 1, max = 65_536))]
    pub n_components: Option<usize>,
    /// Keep the fewest components that hold more than this share of the variance.
    #[schemars(range(min = 0, max = 1))]
    pub keep_variance: Option<f64>,
    /// Choose the number of components by Minka's approximation to the evidence.
    pub mle: bool,
    /// Take the input as a covariance or correlation matrix, from this many rows.
    #[schemars(range(min = 2, max = 1_000_000_000_000_u64))]
    pub covariance_rows: Option<usize>,
    /// What is done to the data first. Here `whiten` gives the codes unit variance instead.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        if usize::from(self.n_components.is_some())
            + usize::from(self.keep_variance.is_some())
            + usize::from(self.mle)
            > 1
        {
            return Err(Error::option(
                "n_components",
                "and keep_variance and mle each choose the number of components; give one",
            ));
        }
        self.preprocessing().check_together()
    }
}

/// The number of components with the most evidence, by Laplace's method.
fn likeliest_count(variances: &Array1<f64>, rows: f64) -> usize {
    let (size, rank) = (variances.len(), variances.iter().filter(|&&variance| variance > 0.0).count());
    // Terms that do not involve the noise build up from one count to the next.
    let (mut settled, mut best) = (0.0, (rank.max(1), f64::MIN));
    for count in (1..size).take_while(|_| rank == size) {
        let (newest, left) = (variances[count - 1], (size - count) as f64);
        settled += libm::lgamma((left + 1.0) / 2.0)
            - (left + 1.0) / 2.0 * PI.ln()
            - 2_f64.ln()
            - rows / 2.0 * newest.ln();
        settled -= 0.5 * variances.slice(s![count..]).mapv(|later| (newest - later).ln()).sum();
        settled -=
            0.5 * variances.slice(s![..count - 1]).mapv(|earlier| (1.0 / newest - 1.0 / earlier).ln()).sum();
        let (noise, angles) =
            (variances.slice(s![count..]).sum() / left, (size * count - count * (count + 1) / 2) as f64);
        let curvature =
            left * variances.slice(s![..count]).mapv(|kept| (1.0 / noise - 1.0 / kept).ln()).sum();
        let evidence = settled - rows * left / 2.0 * noise.ln() - 0.5 * curvature
            + (angles + count as f64) / 2.0 * (TAU / rows).ln();
        if evidence > best.1 {
            best = (count, evidence);
        }
    }
    best.0
}

impl Options {
    fn principal(
        &self,
        mean: Array1<f64>,
        basis: Array2<f64>,
        variances: Array1<f64>,
        spread: Array1<f64>,
        residual: f64,
        rows: f64,
    ) -> Linear {
        let (count, columns) = basis.dim();
        let least = LEAST_NOISE * spread.sum() / columns as f64;
        // With every direction kept, any noise up to the least variance gives the same Gaussian.
        let noise = Some(if count < columns { residual } else { variances[count - 1] })
            .filter(|&noise| noise > 0.0)
            .unwrap_or(least);
        let causes = Causes::Principal { variances, residual, whiten: self.preprocessing.whiten };
        Linear { mean, basis, noise: Array1::from_elem(columns, noise), spread, rows, causes, running: None }
    }
}

impl Solve for Options {
    fn solve<T: Real>(
        &self,
        scatter: &Scatter<T>,
        _: Option<&Array1<f64>>,
        _: &Run,
    ) -> Result<Climb<Linear>> {
        let (columns, total) = (scatter.mean.len(), scatter.variances.sum());
        let most = columns.min(scatter.rows as usize);
        if self.mle && most < columns {
            return Err(Error::option("mle", "needs at least as many rows as columns"));
        }
        let wanted = check_count(
            self.n_components.unwrap_or(most),
            most,
            if most < columns { "rows" } else { "columns" },
        )?;
        let (variances, mut basis) = scatter.leading(wanted, None)?;
        let count = match self.keep_variance {
            Some(share) => (1..wanted)
                .find(|&count| variances.slice(s![..count]).sum() > share * total)
                .unwrap_or(wanted),
            None if self.mle => likeliest_count(&variances, scatter.rows),
            None => wanted,
        };
        let variances = variances.slice_move(s![..count]);
        basis.slice_collapse(s![..count, ..]);
        let rank = variances.iter().rposition(|&variance| variance > 0.0).map_or(0, |last| last + 1);
        if rank < count {
            // Empty directions are arbitrary, so they are made to depend on the others alone.
            more_columns(basis.slice(s![..rank, ..]).t(), count - rank, None)
                .reversed_axes()
                .move_into(basis.slice_mut(s![rank.., ..]));
        }
        basis.outer_iter_mut().for_each(|mut axis| axis *= sign_of_largest(axis.view()));

        let left = Some(total - variances.sum())
            .filter(|&left| count < columns && rank == count && left > 30.0 * T::ROUNDING * total);
        let residual = left.map_or(0.0, |left| left / (columns - count) as f64);
        let linear = self.principal(
            scatter.mean.clone(),
            basis,
            variances.clone(),
            scatter.variances.clone(),
            residual,
            scatter.rows,
        );
        let cost = |variance: f64| {
            (TAU * variance.max(linear.noise[0])).ln() + (variance / linear.noise[0]).min(1.0)
        };
        let objective =
            scatter.offset - 0.5 * (variances.mapv(cost).sum() + (columns - count) as f64 * cost(residual));
        Ok(Climb { parameters: linear, history: vec![objective], stop: Stop::Converged })
    }

    /// Variances are reported as scikit-learn does, over one row fewer.
    fn finish(&self, mut climb: Climb<Linear>, _: &Preparation) -> Result<Learned<Linear>> {
        let linear = &mut climb.parameters;
        let (factor, columns, mut notices) =
            (linear.rows / (linear.rows - 1.0), linear.mean.len(), Vec::new());
        linear.noise *= factor;
        linear.spread *= factor;
        if let Causes::Principal { variances, residual, .. } = &mut linear.causes {
            (*variances, *residual) = (&*variances * factor, *residual * factor);
            let rank = variances.iter().filter(|&&variance| variance > 0.0).count();
            if *residual == 0.0 && rank < columns && (rank as f64) < linear.rows - 1.0 {
                notices.push(format!("The data varies in only {rank} of its {columns} directions, so the likelihood rests on a floor."));
            }
        }
        Ok(Learned { notices, ..climb.into() })
    }

    fn covariance_rows(&self) -> Option<usize> {
        self.covariance_rows
    }
}

impl Family for Options {
    type Parameters = Linear;
    const NAME: &'static str = "pca";
    const CLASS: &'static str = "PCA";
    const SUMMARY: &'static str = "Principal components: the directions of greatest variance.";

    fn preprocessing(&self) -> Preprocessing {
        Preprocessing { whiten: false, ..self.preprocessing.clone() }
    }

    fn scaling(&self) -> Scaling {
        Scaling::SharedAtLeast(self.n_components.unwrap_or(0))
    }

    fn learn<T: Real>(&self, job: &Job, _: &Arrays, has_gaps: bool) -> Result<Learned<Linear>> {
        check_count(self.n_components.unwrap_or(0), job.width(), "columns")?;
        self.solve_rows::<T>(job, None, has_gaps)
    }

    fn learn_from_summary(&self, data: &Data, run: &Run) -> Option<Result<Summarised<Linear>>> {
        self.solve_covariance(data, run)
    }

    fn learn_batch(&self, job: &Job, old: Option<&Linear>, seen: f64) -> Result<Learned<Linear>> {
        self.solve_batch(job, old, seen)
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Linear)> {
        given.expect_only(&["components", "mean", "explained_variance", "noise_variance"])?;
        let (basis, mean) = given.components_and_mean()?;
        let ((count, columns), noise) = (basis.dim(), given.number("noise_variance")?);
        let variances: Array1<f64> = given.get("explained_variance", count)?;
        let is_orthonormal =
            (gram(basis.view()) - Array2::<f64>::eye(count)).iter().all(|error| error.abs() < 1e-5);
        if basis.is_empty()
            || !is_orthonormal
            || noise < 0.0
            || !variances.iter().all(|&variance| variance >= noise)
            || variances.sum() <= 0.0
        {
            return Err(Error::Model("the components must be orthonormal, and their variances no less than the noise, which is not negative".into()));
        }
        let (unit, spread) = (variances.sum(), (&variances - noise).dot(&basis.pow2()) + noise);
        let linear =
            self.principal(Array1::zeros(columns), basis, variances / unit, spread / unit, noise / unit, 0.0);
        Ok((
            Self { n_components: Some(count), ..self.clone() },
            Preparation::scaling(mean, Array1::from_elem(columns, unit.sqrt())),
            linear,
        ))
    }

    fn publish(&self, linear: &Linear, preparation: &Preparation) -> Arrays {
        let (mut arrays, unit) = (linear.publish(preparation), preparation.unit().powi(2));
        if let Causes::Principal { variances, residual, .. } = &linear.causes {
            arrays.put("explained_variance", variances * unit);
            arrays.put("explained_variance_ratio", variances / linear.spread.sum());
            arrays.put("singular_values", (variances * unit * (linear.rows - 1.0).max(0.0)).sqrt());
            arrays.put_number("noise_variance", residual * unit);
        }
        arrays.put_number("n_components", linear.units() as f64);
        arrays
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Linear> {
        let whiten = self.preprocessing.whiten;
        let causes = |count| {
            Ok(Causes::Principal {
                variances: arrays.get("variances", count)?,
                residual: arrays.number("residual")?,
                whiten,
            })
        };
        Linear::load(arrays, preparation.layout().modelled, causes)
    }

    fn free_parameters(&self, linear: &Linear) -> usize {
        free_loadings(linear) + usize::from(linear.units() < linear.mean.len())
    }
}

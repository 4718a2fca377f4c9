//! The generative topographic map of Bishop, Svensén and Williams: an even mixture whose means are a
//! smooth function of their places on a sheet.
//!
//! ```text
//! Y = F W          (F' G F + alpha sigma^2 I) W  =  F' R X
//! ```
//!
//! `F` holds Gaussian bumps, the places themselves and a constant; `R` the responsibilities; `G` their sums.

use barlow_kernels::{Real, linalg::product};
use ndarray::{Array1, Array2, Axis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Clusters,
    clusters::Code,
    map::{Map, Soft},
};
use crate::{
    Result,
    gaussian::{Mixture, cholesky},
    learn::{Ascent, Climb, Job, Table},
    model::{Fitted, Learned, options::Declared},
    prepare::Preprocessing,
};

/// A fitted generative topographic map.
pub type GenerativeTopographicMap = Fitted<Options>;

/// The size of a generative topographic map, and how much it may bend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Units along each side of the sheet: a length, or a height and a width.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub shape: Vec<usize>,
    /// Gaussian bumps along each side. More let the sheet bend more.
    #[schemars(range(min = 1, max = 64))]
    pub n_bumps: usize,
    /// The precision of the prior on the bumps' weights, for data of unit variance.
    #[schemars(range(min = 1e-6, max = 1e6))]
    pub alpha: f64,
    /// Stop when a pass gains less than this many nats a row. Auto is far below what chance gives.
    #[schemars(range(min = 0, max = 1000), extend("auto" = true))]
    pub tol: Option<f64>,
    /// The most passes over all the data.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_iter: usize,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            shape: vec![10, 10],
            n_bumps: 4,
            alpha: 0.1,
            tol: None,
            max_iter: 300,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        self.sheet().check()?;
        self.preprocessing.check_together()
    }
}

struct Basis {
    functions: Array2<f64>,
    alpha: f64,
}

impl Options {
    fn basis(&self) -> Basis {
        let (axes, bumps) = (self.shape.len(), self.n_bumps);
        let lengths: Array1<f64> = self.shape.iter().map(|&length| length as f64).collect();
        let places = (self.sheet().places() + 0.5) / lengths;
        let function = |(unit, function): (usize, usize)| match function.checked_sub(axes + 1) {
            Some(bump) => {
                // Each bump is as wide as the space between bumps.
                let offset = |axis: usize| {
                    places[(unit, axis)] * bumps as f64 - 0.5 - [bump % bumps, bump / bumps][axis] as f64
                };
                (-0.5 * (0..axes).map(|axis| offset(axis).powi(2)).sum::<f64>()).exp()
            }
            None => places.get((unit, function)).map_or(1.0, |place| 2.0 * place - 1.0),
        };
        Basis {
            functions: Array2::from_shape_fn((places.nrows(), self.free_points()), function),
            alpha: self.alpha,
        }
    }
}

impl Soft for Basis {
    fn means(&self, counts: &Array1<f64>, sums: Array2<f64>, variance: f64) -> Result<Array2<f64>> {
        let mut system =
            product(self.functions.t(), (&self.functions * &counts.view().insert_axis(Axis(1))).view());
        system.diag_mut().mapv_inplace(|entry| entry + (self.alpha * variance).max(1e-12 * counts.sum()));
        Ok(product(
            self.functions.view(),
            cholesky(system.view())?.solve(product(self.functions.t(), sums.view()).view()).view(),
        ))
    }
}

impl Map for Options {
    const NAMES: [&'static str; 4] = [
        "gtm",
        "GenerativeTopographicMap",
        "A generative topographic map: a smooth sheet with noise around it.",
        "log-likelihood (nats per row)",
    ];

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn preprocessing(&self) -> &Preprocessing {
        &self.preprocessing
    }

    fn code(&self) -> Code {
        Code::MeanPlace(self.sheet())
    }

    fn learn<T: Real>(&self, table: &Table<T>, sample: &Table<T>) -> Result<Learned<Clusters>> {
        let (job, basis) = (table.job, self.basis());
        let (means, widest) = self.sheet().laid_flat(sample, false)?;
        let ascent = Ascent::new(job, self.max_iter, self.tol, self.free_points() * job.width());
        let rough = Ascent { most_passes: 30, tolerance: ascent.tolerance.max(1e-3), leaps: false };
        let start = rough
            .climb(job, Mixture::even(means, 0.25 * widest), |mixture| basis.step(sample, mixture))?
            .parameters;
        basis
            .finish(table, ascent.climb(job, start, |mixture| basis.step(table, mixture))?, self.code())
            .map(Into::into)
    }

    fn learn_more(&self, job: &Job, old: &Clusters, seen: f64) -> Result<Climb<Clusters>> {
        self.basis().one_more_batch(job, old, seen)
    }

    fn free_points(&self) -> usize {
        self.n_bumps.pow(self.shape.len() as u32) + self.shape.len() + 1
    }
}

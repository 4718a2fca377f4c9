//! The elastic net of Durbin and Willshaw: an even mixture whose means are joined by springs.
//!
//! ```text
//! sum over rows of p(j | x) (x - y_j)  +  tension (rows / units) sigma  sum over neighbours of (y_i - y_j)  =  0
//! ```
//!
//! `sigma`, the noise relative to the data's spread, is annealed down to its most likely value.

use barlow_kernels::Real;
use ndarray::{Array1, Array2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Clusters,
    map::{Map, Soft},
};
use crate::{
    Error, Result,
    gaussian::{Mixture, cholesky},
    learn::{Ascent, Climb, Job, Table},
    model::{Fitted, Learned, options::Declared},
    prepare::Preprocessing,
};

/// The factor by which the variance falls at each step of annealing, and the most steps.
const COOLING: f64 = 0.9;
const COOLING_STEPS: usize = 200;

const FULL_TENSION_SIDE: f64 = 10.0;

/// A fitted elastic map.
pub type ElasticMap = Fitted<Options>;

/// The size of an elastic map, and how stiff it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Units along each side of the sheet: a length, or a height and a width.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub shape: Vec<usize>,
    /// How hard neighbours pull on each other, beside the pull of their rows.
    #[schemars(range(min = 0.001, max = 1000))]
    pub tension: f64,
    /// Join the ends of a line into a ring, as for a travelling salesman's tour.
    pub closed: bool,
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
            tension: 1.0,
            closed: false,
            tol: None,
            max_iter: 300,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        if self.closed && self.shape.len() != 1 {
            return Err(Error::option("closed", "needs a shape that is a single length"));
        }
        self.sheet().check()?;
        self.preprocessing.check_together()
    }
}

impl Soft for Options {
    fn means(&self, counts: &Array1<f64>, sums: Array2<f64>, variance: f64) -> Result<Array2<f64>> {
        let (units, width) = (counts.len(), self.sheet().sides()[1]);
        // A spring in a short sheet spans more of the data, and at full strength would shrink the map.
        let slack = (self.sheet().sides()[0].max(width) as f64 / FULL_TENSION_SIDE).min(1.0).powi(2);
        let pull = self.tension * slack * counts.sum() / units as f64 * variance.sqrt().max(1e-8);
        let mut system = Array2::from_diag(counts);
        let across = (1..units).filter(|unit| unit % width > 0).map(|unit| (unit - 1, unit));
        for (a, b) in (width..units)
            .map(|unit| (unit - width, unit))
            .chain(across)
            .chain(self.closed.then_some((0, units - 1)))
        {
            for (at, sign) in [((a, a), 1.0), ((b, b), 1.0), ((a, b), -1.0), ((b, a), -1.0)] {
                system[at] += sign * pull;
            }
        }
        Ok(cholesky(system.view())?.solve(sums.view()))
    }
}

impl Map for Options {
    const NAMES: [&'static str; 4] = [
        "elastic-map",
        "ElasticMap",
        "An elastic net: a sheet of Gaussians joined by springs.",
        "log-likelihood (nats per row)",
    ];

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn preprocessing(&self) -> &Preprocessing {
        &self.preprocessing
    }

    fn learn<T: Real>(&self, table: &Table<T>, sample: &Table<T>) -> Result<Learned<Clusters>> {
        let (mut means, widest) = self.sheet().laid_flat(sample, self.closed)?;
        // Above the greatest variance of the data, the map would shrink to a point and forget its shape.
        let mut variance = 0.25 * widest;
        for _ in 0..COOLING_STEPS {
            let next = self.step(sample, &Mixture::even(means, variance))?.1;
            let likeliest = next.spread.diagonal(0)[0];
            (means, variance) = (next.means, COOLING * variance);
            // Cooling on, to half the likeliest variance, lets the map unfold before it settles.
            if likeliest >= 2.0 * variance {
                break;
            }
        }
        let ascent = Ascent::new(table.job, self.max_iter, self.tol, means.len());
        let climb = Ascent { leaps: false, ..ascent }.climb(
            table.job,
            Mixture::even(means, variance),
            |mixture| self.step(table, mixture),
        )?;
        self.finish(table, climb, self.code()).map(Into::into)
    }

    fn learn_more(&self, job: &Job, old: &Clusters, seen: f64) -> Result<Climb<Clusters>> {
        self.one_more_batch(job, old, seen)
    }
}

//! The rectified net's options.

use barlow_kernels::Activation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, model::options::Declared, prepare::Preprocessing};

/// The most hidden layers.
const MOST_LAYERS: usize = 64;

/// How a unit's output follows from its Gaussian state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// The state where it is positive, and zero elsewhere.
    Rectified,
    /// The state, clipped to the range from 0 to 1.
    Saturating,
    /// One where the state is positive, and zero elsewhere.
    Probit,
    /// The state itself, as in factor analysis.
    Linear,
}

impl From<Unit> for Activation {
    fn from(unit: Unit) -> Self {
        match unit {
            Unit::Rectified => Self::Rectified,
            Unit::Saturating => Self::Saturating,
            Unit::Probit => Self::Probit,
            Unit::Linear => Self::Linear,
        }
    }
}

/// How the parameters are learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Learning {
    /// Stochastic EM, which needs no tuning and stops by itself.
    Em,
    /// The online delta rule of Hinton and Ghahramani (1997), a row at a time.
    Delta,
}

/// The shape of a rectified Gaussian belief net, and how to learn it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Units in each hidden layer, from the data upwards.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub hidden: Vec<usize>,
    /// The kind of unit in each hidden layer, or one kind for all. Auto means rectified.
    #[schemars(extend("auto" = true))]
    pub units: Option<Vec<Unit>>,
    /// How the parameters are learned.
    pub learning: Learning,
    /// The standard deviation of the noise on the data, in the data's units (after log or whiten, in
    /// theirs). Auto learns it for each column.
    #[schemars(range(min = 0, max = 1e150), extend("auto" = true))]
    pub noise: Option<f64>,
    /// The most passes over the data. Auto means 1000 for em, and exactly 10 for delta.
    #[schemars(range(min = 1, max = 1_000_000), extend("auto" = true))]
    pub max_iter: Option<usize>,
    /// Em stops when a pass gains less than this many nats a row. Auto scales with the columns.
    #[schemars(range(min = 0, max = 1000), extend("auto" = true))]
    pub tol: Option<f64>,
    /// Fits from different random starts, of which the best is kept.
    #[schemars(range(min = 1, max = 1000))]
    pub n_init: usize,
    /// Gibbs sweeps each time a row is visited. Auto means 2 for em and 16 for delta.
    #[schemars(range(min = 1, max = 1000), extend("auto" = true))]
    pub sweeps: Option<usize>,
    /// The delta rule's step. Auto means the paper's 0.1, and less for layers of over 24 units.
    #[schemars(range(min = 0, max = 1), extend("auto" = true))]
    pub learning_rate: Option<f64>,
    /// The delta rule's weight decay.
    #[schemars(range(min = 0, max = 1))]
    pub weight_decay: f64,
    /// Keep the weights to the data from going negative.
    pub nonnegative: bool,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            hidden: vec![24, 1],
            units: None,
            learning: Learning::Em,
            noise: None,
            max_iter: None,
            tol: None,
            n_init: 1,
            sweeps: None,
            learning_rate: None,
            weight_decay: 0.01,
            nonnegative: false,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        let layers = self.hidden.len();
        if layers > MOST_LAYERS {
            return Err(Error::option(
                "hidden",
                format!("has {layers} layers, and the limit is {MOST_LAYERS}"),
            ));
        }
        if let Some(units) = &self.units
            && units.len() != 1
            && units.len() != layers
        {
            return Err(Error::option(
                "units",
                format!("names {} kinds for {layers} hidden layers", units.len()),
            ));
        }
        if self.nonnegative && self.preprocessing.rotates() {
            return Err(Error::option(
                "nonnegative",
                "cannot hold after whitening or mean removal, which mix the columns",
            ));
        }
        if self.learning_rate.is_some() && self.learning == Learning::Em {
            return Err(Error::option("learning_rate", "applies only when learning is delta"));
        }
        self.preprocessing.check_together()
    }
}

/// Options' values where they may be automatic.
impl Options {
    pub(super) fn units(&self) -> Vec<Unit> {
        self.units
            .as_deref()
            .unwrap_or(&[Unit::Rectified])
            .iter()
            .copied()
            .cycle()
            .take(self.hidden.len())
            .collect()
    }

    pub(super) fn max_iter(&self) -> usize {
        self.max_iter.unwrap_or(if self.learning == Learning::Em { 1000 } else { 10 })
    }

    pub(super) fn tol(&self, columns: usize) -> f64 {
        self.tol.unwrap_or(5e-5 * columns as f64)
    }

    pub(super) fn sweeps(&self) -> usize {
        self.sweeps.unwrap_or(if self.learning == Learning::Em { 2 } else { 16 })
    }

    pub(super) fn learning_rate(&self) -> f64 {
        let widest = self.hidden.iter().fold(24, |widest, &units| units.max(widest));
        self.learning_rate.unwrap_or(0.1 * (24.0 / widest as f64))
    }

    /// With the automatic values written in, so that a later default cannot change a saved model.
    pub(super) fn resolved(&self, columns: usize) -> Self {
        Self {
            units: Some(self.units()),
            max_iter: Some(self.max_iter()),
            tol: Some(self.tol(columns)),
            sweeps: Some(self.sweeps()),
            learning_rate: (self.learning == Learning::Delta).then(|| self.learning_rate()),
            ..self.clone()
        }
    }
}

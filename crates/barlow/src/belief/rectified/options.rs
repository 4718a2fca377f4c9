//! The rectified net's options.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Unit;
use crate::{Error, Result, model::options::Declared, prepare::Preprocessing};

/// The most hidden layers.
const MOST_LAYERS: usize = 64;

/// Where the recognition and lateral weights come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Connections {
    /// They are worked out from the generative weights.
    Computed,
    /// They are learned from noise by local rules, once the generative weights are.
    Learned,
}

/// How `transform` finds a code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Inference {
    /// The posterior mean, by sampling.
    Gibbs,
    /// A guess at it, from one pass through learned bottom-up weights.
    OnePass,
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
    /// The states at which piecewise units change from one linear regime to the next.
    #[schemars(inner(range(min = -1000, max = 1000)))]
    pub knots: Option<Vec<f64>>,
    /// The slope in each of their regimes, from the lowest up.
    #[schemars(inner(range(min = -1000, max = 1000)))]
    pub slopes: Option<Vec<f64>>,
    /// Where each regime's line crosses a state of zero. Auto joins the lines up, through the origin.
    #[schemars(inner(range(min = -1000, max = 1000)), extend("auto" = true))]
    pub intercepts: Option<Vec<f64>>,
    /// The units that share a gate, in a layer of experts.
    #[schemars(range(min = 2, max = 256))]
    pub n_experts: usize,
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
    /// Lay the lowest hidden layer on a sheet of this height and width, whose edges join.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub sheet: Option<Vec<usize>>,
    /// Make neighbours on the sheet learn alike, by a Markov field that fades as learning goes on.
    pub topographic: bool,
    /// Spread the sheet over the picture, and connect each unit only to the pixels within this many of its place.
    #[schemars(range(min = 0, max = 100_000))]
    pub field_radius: Option<f64>,
    /// In infer and transform, cut the lateral weights between units that are farther apart than this on the sheet.
    #[schemars(range(min = 0, max = 100_000))]
    pub lateral_radius: Option<f64>,
    /// The recognition and lateral weights that infer and transform use.
    pub connections: Connections,
    /// Draws of noise for each local rule, where connections are learned.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub connection_steps: usize,
    /// How transform finds a code.
    pub inference: Inference,
    /// Rows follow each other in time: learn to start each one's chains from the state of the last.
    pub temporal: bool,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            hidden: vec![24, 1],
            units: None,
            knots: None,
            slopes: None,
            intercepts: None,
            n_experts: 2,
            learning: Learning::Em,
            noise: None,
            max_iter: None,
            tol: None,
            n_init: 1,
            sweeps: None,
            learning_rate: None,
            weight_decay: 0.01,
            nonnegative: false,
            sheet: None,
            topographic: false,
            field_radius: None,
            lateral_radius: None,
            connections: Connections::Computed,
            connection_steps: 1_000_000,
            inference: Inference::Gibbs,
            temporal: false,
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
        self.check_units()?;
        self.check_sheet()?;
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

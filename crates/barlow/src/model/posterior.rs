//! What inference is asked for, and what it returns.

use ndarray::{Array2, Array3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Result, options::Declared};

/// A step of a rectified net's chains. Each leaves the posterior as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// Redraw one unit at a time. Every sweep does.
    Gibbs,
    /// Also move upper units with their silent children integrated out.
    Collapse,
    /// Also move pairs of units that compete strongly, both at once.
    Pairs,
    /// Also trade states with five chains that heed the data less.
    Tempering,
}

/// Where a rectified net's chains start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// At draws from the prior, with the data's weight rising over half of the warm-up.
    Prior,
    /// At the guess that learned bottom-up weights make in one pass.
    Learned,
    /// At a guess that also draws on the frame before, for a temporal net.
    Previous,
}

/// How to sample each row's posterior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InferOptions {
    /// Draws for each row, shared among four chains. Fewer than 16 give no ESS or R-hat.
    #[schemars(range(min = 1, max = 100_000))]
    pub n_draws: usize,
    /// Gibbs sweeps from one draw to the next.
    #[schemars(range(min = 1, max = 10_000))]
    pub thin: usize,
    /// Gibbs sweeps before a chain's first draw.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub warmup: usize,
    /// For a rectified net: what a sweep does. Auto means gibbs, and collapse too if an upper layer is probit.
    #[schemars(extend("auto" = true))]
    pub moves: Option<Vec<Move>>,
    /// For a rectified net: where chains start. Auto means prior, or with under 30 sweeps of warm-up the best guess.
    #[schemars(extend("auto" = true))]
    pub start: Option<Start>,
    /// Return the draws themselves as well as their summaries.
    pub keep_draws: bool,
}

impl Default for InferOptions {
    fn default() -> Self {
        Self { n_draws: 100, thin: 4, warmup: 60, moves: None, start: None, keep_draws: false }
    }
}

impl Declared for InferOptions {}

impl InferOptions {
    /// For a model that has one way to run its chains, or none.
    pub(crate) fn check_plain(&self) -> Result<()> {
        match (&self.moves, self.start) {
            (None, None) => self.check(),
            (moves, _) => Err(Error::option(
                if moves.is_some() { "moves" } else { "start" },
                "applies only to a rectified net",
            )),
        }
    }
}

/// The posterior over one layer's outputs. Each summary has shape (rows, units).
#[derive(Clone, Debug, PartialEq)]
pub struct LayerPosterior {
    /// The mean.
    pub mean: Array2<f64>,
    /// The standard deviation.
    pub sd: Array2<f64>,
    /// The probability that the output is above zero or, for a unit with a gate, that it is passed.
    pub active: Array2<f64>,
    /// The effective sample size: how many independent draws the mean is worth.
    pub ess: Array2<f64>,
    /// Split R-hat, which is near 1 where the chains agree.
    pub r_hat: Array2<f64>,
    /// On request, the draws, with shape (draws, rows, units). Draw `i` is from chain `i % 4`.
    pub draws: Option<Array3<f32>>,
}

impl LayerPosterior {
    /// The names of the summaries.
    pub const SUMMARIES: [&'static str; 5] = ["mean", "sd", "active", "ess", "r_hat"];

    /// The summaries by name.
    pub fn summaries(&self) -> impl Iterator<Item = (&'static str, &Array2<f64>)> {
        Self::SUMMARIES.into_iter().zip([&self.mean, &self.sd, &self.active, &self.ess, &self.r_hat])
    }
}

/// The posterior over every hidden unit's output.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// The hidden layers, from the data upwards.
    pub layers: Vec<LayerPosterior>,
}

impl Posterior {
    /// R-hat above this marks a unit whose chains have not met.
    pub const R_HAT_LIMIT: f64 = 1.2;

    /// The share of rows and units whose R-hat is above [`Self::R_HAT_LIMIT`].
    pub fn unmixed_share(&self) -> f64 {
        let all = || self.layers.iter().flat_map(|layer| &layer.r_hat);
        all().filter(|&&r_hat| r_hat > Self::R_HAT_LIMIT).count() as f64 / all().count() as f64
    }
}

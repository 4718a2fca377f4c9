//! The Helmholtz machine: a logistic belief net `p`, with recognition weights `q` that guess its causes
//! in one pass upwards (section 6 of Hinton and Ghahramani, 1997).
//!
//! ```text
//! q(s_j = 1) = logistic(bias_j + sum over i below of s_i r_ij)
//!
//! wake:   h ~ q(h | x)      dg = rate  s_above (s - p(s = 1))
//! sleep:  x, h ~ p          dr = rate  s_below (s - q(s = 1))
//! ```
//!
//! The other learners draw several `h`, and weigh each by `p(x, h) / q(h | x)`.
//! With a [`Prior`], the units are linear instead: that is the rate model of Sountsov and Miller's poster.

mod learning;
mod rate;
mod rate_learning;
mod recognition;

use std::sync::Arc;

use ndarray::Array1;
pub(super) use recognition::Recognition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    logistic::Directed,
    stack::{Course, Design, Engine, Layers, Pupil, Training, Visible, widened},
};
use crate::{
    Error, Result,
    model::{Arrays, BOUND, Fitted, options::Declared},
};

/// A fitted Helmholtz machine.
pub type HelmholtzMachine = Fitted<Options>;

/// How a Helmholtz machine learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Learning {
    /// Plain wake-sleep, from one guess for each row and one dream.
    WakeSleep,
    /// Reweighted wake-sleep: both sets of weights learn from several guesses, by their importance.
    Reweighted,
    /// The gradient of the bound that those guesses give, each judged against the others.
    Vimco,
    /// Joint stochastic approximation: as reweighted, but in the later passes a row keeps one guess from visit to visit.
    Joint,
}

/// The prior of the rate model's linear units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prior {
    /// Each rate is uniform from 10 to 50.
    Uniform,
    /// One unit is near 50 and the others near 10, or a lone unit is near either. Recognition is multiplied by this.
    Mixture,
}

/// The shape of a Helmholtz machine, and how to learn it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Units in each hidden layer, from the data upwards.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub hidden: Vec<usize>,
    /// How it learns. Auto means joint, or wake_sleep for the rate model.
    #[schemars(extend("auto" = true))]
    pub learning: Option<Learning>,
    /// Guesses at each row's causes, for every learner but wake_sleep.
    #[schemars(range(min = 2, max = 1000))]
    pub n_particles: usize,
    /// Make it the rate model: one layer of linear units with this prior.
    pub prior: Option<Prior>,
    /// Give the rate model no biases, as on the poster.
    pub through_origin: bool,
    /// What it is shown, and how it steps.
    #[serde(flatten)]
    pub training: Training,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            hidden: vec![24],
            learning: None,
            n_particles: 10,
            prior: None,
            through_origin: false,
            training: Training::default(),
        }
    }
}

impl Options {
    fn learning(&self) -> Learning {
        self.learning.unwrap_or(if self.prior.is_some() { Learning::WakeSleep } else { Learning::Joint })
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        let is_rate = self.prior.is_some();
        let rules = [
            (
                is_rate && (self.hidden.len() > 1 || self.hidden[0] > rate::MOST_UNITS),
                "hidden",
                "must be one layer of at most 64 units for the rate model",
            ),
            (
                is_rate && self.learning() != Learning::WakeSleep,
                "learning",
                "must be wake_sleep for the rate model",
            ),
            (is_rate && self.visible() == Visible::Binary, "visible", "must be gaussian for the rate model"),
            (
                is_rate && self.training.weight_decay.is_some(),
                "weight_decay",
                "does not apply to the rate model",
            ),
            (
                is_rate && self.training.weight_sparsity > 0.0,
                "weight_sparsity",
                "does not apply to the rate model",
            ),
            (is_rate && self.training.plain_steps, "plain_steps", "does not apply to the rate model"),
            (
                !is_rate && self.through_origin,
                "through_origin",
                "applies only with a prior, to the rate model",
            ),
        ];
        match rules.iter().find(|rule| rule.0) {
            Some((_, name, problem)) => Err(Error::option(name, *problem)),
            None => self.training.check(&self.hidden, self.visible()),
        }
    }
}

impl Design for Options {
    const NAME: &'static str = "helmholtz-machine";
    const CLASS: &'static str = "HelmholtzMachine";
    const SUMMARY: &'static str =
        "Layers of binary causes, with recognition weights that guess them in one pass.";
    const EXTRAS: &'static [&'static str] = &["recognition_"];

    fn hidden(&self) -> &[usize] {
        &self.hidden
    }

    fn training(&self) -> &Training {
        &self.training
    }

    fn visible(&self) -> Visible {
        self.training.visible.unwrap_or(if self.prior.is_some() {
            Visible::Gaussian
        } else {
            Visible::Binary
        })
    }

    fn objective(&self) -> &'static str {
        if self.prior.is_some() {
            "log-probability of a row given its recognised causes (nats per row)"
        } else {
            BOUND
        }
    }

    fn usual_rate(&self) -> f64 {
        if self.prior.is_some() { 0.2 } else { 0.3 }
    }

    fn shaped(&self, hidden: Vec<usize>, training: Training, _: &Arrays) -> Self {
        Self { hidden, training, ..self.clone() }
    }

    fn begin(&self, layers: &mut Layers, means: &[f32], course: &Course) -> Result<()> {
        if let Some(prior) = self.prior {
            rate_learning::begin(prior, self.through_origin, layers, course);
            return Ok(());
        }
        for level in 0..layers.weights.len() {
            let weights = layers.weights[level].clone();
            let below = if level == 0 { widened(means) } else { Array1::zeros(weights.ncols()) };
            let biases = &layers.biases[level + 1] - weights.dot(&below);
            layers.set_recognition(level, weights, biases);
        }
        layers.remember("recognition.0.inputs", means);
        course.restrain(layers, means)
    }

    fn pupil(&self, layers: &Layers, course: &Course) -> Result<Box<dyn Pupil>> {
        Ok(match self.prior {
            Some(prior) => Box::new(rate_learning::Learner::new(
                rate::Rates::new(prior, layers)?,
                self.through_origin,
                course,
            )),
            None => Box::new(learning::Learner::new(self, layers, course)?),
        })
    }

    fn engine(&self, layers: &Layers) -> Result<Arc<dyn Engine>> {
        Ok(match self.prior {
            Some(prior) => Arc::new(rate::Rates::new(prior, layers)?),
            None => Arc::new(Directed::new(layers, Some(Recognition::new(layers)?))?),
        })
    }
}

//! The logistic belief net of Neal, as in section 5 of Hinton and Ghahramani (1997).
//!
//! ```text
//! p(s_j = 1) = logistic(bias_j + sum over parents k of s_k g_kj)               (10)
//! p(s_j = 1 | rest) = logistic(E(s_j = 0) - E(s_j = 1))                        (13, 14)
//! dg_ji = rate  s_j (s_i - p(s_i = 1))                                         (16)
//! ```
//!
//! `E` is minus the log-probability of the whole net's state. Gaussian visible units take the sum in
//! equation 10 as their mean.

mod exact;
mod gibbs;
mod kept;
mod learning;
mod net;
mod rule;
mod scores;

use std::sync::Arc;

pub(super) use kept::Kept;
pub(super) use net::{Generative, Link, States};
pub(super) use rule::{Lesson, Student};
use schemars::JsonSchema;
pub(super) use scores::Directed;
use serde::{Deserialize, Serialize};

use super::stack::{Course, Design, Engine, Layers, Pupil, Training};
use crate::{
    Result,
    model::{Arrays, Fitted, options::Declared},
};

/// A fitted logistic belief net.
pub type LogisticBeliefNet = Fitted<Options>;

/// How a logistic belief net learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Learning {
    /// The delta rule on Gibbs samples, from a new chain that is annealed at each visit.
    Delta,
    /// The same, but each row's chain goes on from its last visit. That is faster, and apt to stick.
    Persistent,
}

/// The shape of a logistic belief net, and how to learn it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Units in each hidden layer, from the data upwards.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub hidden: Vec<usize>,
    /// How it learns.
    pub learning: Learning,
    /// Gibbs sweeps each time a row is visited. Auto means 12 for a new chain, and 2 for one that goes on.
    #[schemars(range(min = 1, max = 1000), extend("auto" = true))]
    pub sweeps: Option<usize>,
    /// What it is shown, and how it steps.
    #[serde(flatten)]
    pub training: Training,
}

impl Default for Options {
    fn default() -> Self {
        Self { hidden: vec![24], learning: Learning::Delta, sweeps: None, training: Training::default() }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        self.training.check(&self.hidden, self.visible())
    }
}

impl Design for Options {
    const NAME: &'static str = "logistic-net";
    const CLASS: &'static str = "LogisticBeliefNet";
    const SUMMARY: &'static str = "Layers of binary causes, inferred by Gibbs sampling.";
    const EXTRAS: &'static [&'static str] = &[];

    fn hidden(&self) -> &[usize] {
        &self.hidden
    }

    fn training(&self) -> &Training {
        &self.training
    }

    fn objective(&self) -> &'static str {
        "log-probability of a row given its sampled causes (nats per row)"
    }

    fn usual_rate(&self) -> f64 {
        0.3
    }

    fn shaped(&self, hidden: Vec<usize>, training: Training, _: &Arrays) -> Self {
        Self { hidden, training, ..self.clone() }
    }

    fn begin(&self, _: &mut Layers, _: &[f32], _: &Course) -> Result<()> {
        Ok(())
    }

    fn pupil(&self, layers: &Layers, course: &Course) -> Result<Box<dyn Pupil>> {
        Ok(Box::new(learning::GibbsLearner::new(self, layers, course)?))
    }

    fn engine(&self, layers: &Layers) -> Result<Arc<dyn Engine>> {
        Ok(Arc::new(Directed::new(layers, None)?))
    }
}

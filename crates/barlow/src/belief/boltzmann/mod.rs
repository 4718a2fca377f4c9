//! Boltzmann machines: restricted, layered and fully connected (section 5 of Hinton and Ghahramani, 1997).
//!
//! ```text
//! p(s) = exp(-E(s)) / Z        -E = sum of bias_i s_i + sum over pairs of w_ij s_i s_j
//!
//! dw_ij = rate ( mean of s_i s_j with the data clamped - mean of s_i s_j running free )
//! ```
//!
//! A Gaussian visible unit adds `(v - b)^2 / (2 variance)` to `E`, and takes part in the pairs as
//! `(v - b) / variance`. Given the hidden units `h`, its mean is then `b + h W`.

mod chains;
mod exact;
mod learning;
mod machine;
mod rule;
mod scores;

use std::sync::Arc;

use ndarray::Array2;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stack::{Course, Design, Engine, Layers, Pupil, Training, Visible, widened};
use crate::{
    Result,
    gaussian::check_dense_size,
    model::{Arrays, Fitted, options::Declared},
};

/// A fitted Boltzmann machine.
pub type BoltzmannMachine = Fitted<Options>;

/// Which units are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Connections {
    /// Those of neighbouring layers. With one hidden layer, that is the restricted machine.
    Layered,
    /// Those within each binary layer too. With one hidden layer, that is every pair.
    Full,
}

/// Where the free-running states come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Learning {
    /// Chains that go on from step to step.
    Persistent,
    /// Contrastive divergence: short chains that start at the data.
    Contrastive,
    /// The two-phase rule as it first was: new chains, annealed to equilibrium in both phases.
    TwoPhase,
    /// Exact draws, for a machine with few states.
    Exact,
}

/// The shape of a Boltzmann machine, and how to learn it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Units in each hidden layer, from the data upwards.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub hidden: Vec<usize>,
    /// Which units are joined.
    pub connections: Connections,
    /// Where the free-running states come from. Auto means exact for a tiny machine, and else persistent.
    #[schemars(extend("auto" = true))]
    pub learning: Option<Learning>,
    /// Gibbs sweeps of the free-running chains at each step. Auto means 5, or 40 for two_phase.
    #[schemars(range(min = 1, max = 100_000), extend("auto" = true))]
    pub sweeps: Option<usize>,
    /// What it is shown, and how it steps.
    #[serde(flatten)]
    pub training: Training,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            hidden: vec![24],
            connections: Connections::Layered,
            learning: None,
            sweeps: None,
            training: Training::default(),
        }
    }
}

impl Options {
    /// The layers whose units are joined to each other.
    fn joined(&self) -> std::ops::Range<usize> {
        match self.connections {
            Connections::Layered => 0..0,
            Connections::Full => usize::from(self.visible() == Visible::Gaussian)..self.hidden.len() + 1,
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        self.training.check(&self.hidden, self.visible())
    }
}

impl Design for Options {
    const NAME: &'static str = "boltzmann-machine";
    const CLASS: &'static str = "BoltzmannMachine";
    const SUMMARY: &'static str =
        "Binary units with symmetric connections: restricted, layered or fully connected.";
    const EXTRAS: &'static [&'static str] = &["lateral."];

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
        0.6
    }

    fn shaped(&self, hidden: Vec<usize>, training: Training, extras: &Arrays) -> Self {
        let connections = if extras.0.is_empty() { Connections::Layered } else { Connections::Full };
        Self { hidden, training, connections, ..self.clone() }
    }

    fn begin(&self, layers: &mut Layers, means: &[f32], course: &Course) -> Result<()> {
        for level in self.joined() {
            let units = layers.biases[level].len();
            check_dense_size(1, units, "a fully connected machine")?;
            layers.extras.put(format!("lateral.{level}"), Array2::zeros((units, units)));
        }
        for level in 1..layers.biases.len() {
            let means = layers.biases[level].mapv(|bias| super::stack::chance(bias) as f32);
            layers.remember(&format!("means.{level}"), &means.to_vec());
        }
        layers.remember("means.0", means);
        let heard = layers.weights[0].dot(&widened(means));
        layers.biases[1] -= &heard;
        course.restrain(layers, means)
    }

    fn pupil(&self, layers: &Layers, course: &Course) -> Result<Box<dyn Pupil>> {
        Ok(Box::new(learning::Learner::new(self, layers, course)?))
    }

    fn engine(&self, layers: &Layers) -> Result<Arc<dyn Engine>> {
        let energy = machine::Energy::new(layers, self.joined())?;
        Ok(Arc::new(scores::Undirected { machine: machine::Machine::new(&energy, layers)?, energy }))
    }

    fn extra_parameters(&self, layers: &Layers) -> usize {
        layers.sizes()[self.joined()].iter().map(|units| units * (units - 1) / 2).sum()
    }
}

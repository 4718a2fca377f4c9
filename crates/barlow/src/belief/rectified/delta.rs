//! The online rule of Hinton and Ghahramani (1997):
//!
//! ```text
//! g_ji      +=  rate ([y_j]+ (y_i - expected_i) - decay g_ji)      (19)
//! sigma_i^2 +=  rate ((y_i - expected_i)^2 - sigma_i^2)            (20)
//! ```
//!
//! Each row gets one step, averaged over the states after every other Gibbs sweep. A step after each
//! of those sweeps would fit the row's own noise. Hidden variances stay at 1, as the paper allows.

use barlow_kernels::Key;
use ndarray::Array1;

use super::{
    fit::{LEAST_NOISE, Task},
    net::Net,
    sampler::Sampler,
    visit::{LayerDraw, Visited},
};
use crate::{
    Error, Result,
    learn::{Block, Learner, Merge, Phase, Plan, Score},
};

/// Data with more rows flows through a pool of this size, all new at each pass.
const MOST_ROWS: usize = 100_000;

pub(super) struct Delta<'a> {
    task: Task<'a>,
    sampler: Sampler<'a>,
}

impl<'a> Delta<'a> {
    pub fn new(task: Task<'a>, net: Net) -> Self {
        Self { task, sampler: Sampler::new(net, task.preparation) }
    }

    pub fn finish(self) -> Net {
        self.sampler.net
    }
}

/// The draws that one step learns from.
pub(super) struct Draws(Vec<Vec<LayerDraw>>);

impl Merge for Draws {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Learner for Delta<'_> {
    type State = Visited;
    type Statistics = Draws;

    fn plan(&self) -> Plan {
        Plan {
            block_rows: 1,
            blocks_per_step: 1,
            fewest_rows: 1,
            most_rows: MOST_ROWS,
            lifetime: 1,
            persistent: false,
        }
    }

    fn adopt(&self, block: Block) -> Visited {
        Visited::new(&self.sampler, block, 0)
    }

    fn visit(&self, state: &mut Visited, key: Key, mut score: Option<&mut Score>) -> Result<Draws> {
        let sweeps = self.task.options.sweeps();
        let pair = |done: usize| {
            let score = score.as_deref_mut().filter(|_| done + 2 >= sweeps);
            state.advance(
                &self.sampler,
                None,
                (sweeps - done).min(2),
                key.with(done as u64),
                score,
                self.task.run,
            )
        };
        (0..sweeps).step_by(2).map(pair).collect::<Result<_>>().map(Draws)
    }

    fn update(&mut self, draws: Draws, _: Phase) -> Result<()> {
        let (options, mut net) = (self.task.options, self.sampler.net.clone());
        let rate = options.learning_rate() / draws.0.len() as f64;
        for (level, draw) in draws.0.iter().flat_map(|layers| layers.iter().enumerate()) {
            // Both carry the root of the row's weight, so their products carry the weight.
            let (causes, states) =
                (draw.causes.column(0).mapv(f64::from), draw.states.column(0).mapv(f64::from));
            let (layer, root) = (&mut net.layers[level], causes[causes.len() - 1]);
            let before = &self.sampler.net.layers[level];
            let mut error: Array1<f64> = states - &before.bias * root;
            for (weights, &cause) in before.weights.outer_iter().zip(&causes) {
                error.scaled_add(-cause, &weights);
            }

            let keep = 1.0 - rate * options.weight_decay * root * root;
            let lowest = if level == 0 && options.nonnegative { 0.0 } else { f64::NEG_INFINITY };
            for (mut weights, cause) in layer.weights.outer_iter_mut().zip(&causes) {
                weights.zip_mut_with(&error, |weight, error| {
                    *weight = (keep * *weight + rate * cause * error).max(lowest)
                });
            }
            layer.bias.scaled_add(rate * root, &error);
            if level == 0 && options.noise.is_none() {
                let step =
                    |variance: f64, error: f64| variance + rate * (error * error - root * root * variance);
                layer.variance.zip_mut_with(&error, |variance, &error| {
                    *variance = step(*variance, error).max(LEAST_NOISE)
                });
            }
        }
        net.tie();
        self.task.fields.iter().for_each(|&fields| net.layers[0].weights *= fields);
        if !net.is_finite() {
            return Err(Error::option(
                "learning_rate",
                format!("of {} made the delta rule diverge; try a smaller one", options.learning_rate()),
            ));
        }
        self.sampler = Sampler::new(net, self.task.preparation);
        Ok(())
    }
}

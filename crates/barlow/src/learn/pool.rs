//! The rows that a learner is working on, in fixed blocks.
//!
//! Data that fits in the pool stays there. Larger data, and patches, flow through it: each block is
//! revisited for a while, which keeps its chains in equilibrium, and then makes way for fresh rows.

use rand::seq::SliceRandom;

use super::{Block, Driver, Learner, Merge, Phase, Score, merged};
use crate::{Key, Result};

/// The objective is measured on about this many rows. They never leave the pool, so that one pass
/// can be compared with another.
const SCORED_ROWS: usize = 2048;

/// How a learner wants its rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub block_rows: usize,
    /// Blocks whose statistics make one update.
    pub blocks_per_step: usize,
    /// Smaller data is repeated, to fill a pool of this size.
    pub fewest_rows: usize,
    /// Larger data flows through a pool of this size.
    pub most_rows: usize,
    /// Passes that a block stays for, where data flows.
    pub lifetime: usize,
    /// Whether a block's state is kept between passes.
    pub persistent: bool,
}

struct Slot<S> {
    number: usize,
    indices: Vec<usize>,
    state: Option<S>,
}

pub(crate) struct Pool<'a, S> {
    driver: Driver<'a>,
    plan: Plan,
    key: Key,
    flows: bool,
    passes: usize,
    slots: Vec<Slot<S>>,
}

impl<'a, S: Send> Pool<'a, S> {
    pub fn new(driver: Driver<'a>, plan: Plan, key: Key) -> Self {
        let population = driver.population;
        // The same for every start, so that their objectives can be compared.
        let first_rows = driver.run.key("first rows");
        let flows = population.len() > plan.most_rows;
        let indices = if flows {
            population.draw(plan.most_rows, first_rows)
        } else {
            let mut all = population.all();
            all.shuffle(&mut first_rows.rng());
            all.repeat(plan.fewest_rows.div_ceil(all.len()))
        };
        let slot =
            |(number, indices): (usize, &[usize])| Slot { number, indices: indices.to_vec(), state: None };
        Self {
            driver,
            plan,
            key,
            flows,
            passes: 0,
            slots: indices.chunks(plan.block_rows).enumerate().map(slot).collect(),
        }
    }

    /// Visits every block, in a new order, and returns the mean objective.
    pub fn pass<L: Learner<State = S>>(&mut self, learner: &mut L, phase: Phase) -> Result<f64> {
        let Self { driver, plan, flows, passes, .. } = *self;
        let key = self.key.with(passes as u64);
        self.passes += 1;
        self.slots.shuffle(&mut key.named("order").rng());
        let steps = self.slots.len().div_ceil(plan.blocks_per_step);
        let mut rest = &mut self.slots[..];
        let mut score = Score::default();

        for remaining in (1..=steps).rev() {
            let (slots, later) = rest.split_at_mut(rest.len() / remaining);
            rest = later;
            let current: &L = learner;
            let visit = |slot: &mut Slot<S>| {
                driver.run.proceed()?;
                let key = key.with(slot.number as u64);
                let scored = slot.number * plan.block_rows < SCORED_ROWS;
                if flows && !scored && passes > 0 && (slot.number + passes).is_multiple_of(plan.lifetime) {
                    slot.indices = driver.population.draw(plan.block_rows, key.named("rows"));
                    slot.state = None;
                }
                let mut state = match slot.state.take() {
                    Some(state) => state,
                    None => current.adopt(driver.block(&slot.indices)?),
                };
                let mut score = Score::default();
                let statistics = current.visit(&mut state, key, scored.then_some(&mut score))?;
                slot.state = plan.persistent.then_some(state);
                Ok((statistics, score))
            };
            let (statistics, part) = merged(slots, &visit)?;
            score.merge(part);
            learner.update(statistics, phase)?;
        }
        Ok(score.sum / score.weight + driver.preparation.layout().log_density)
    }
}

impl Driver<'_> {
    fn block(&self, indices: &[usize]) -> Result<Block> {
        let standard = self.preparation.standardise(self.population.rows(), indices)?;
        Ok(Block { standard, weights: indices.iter().map(|&row| self.population.weight(row)).collect() })
    }
}

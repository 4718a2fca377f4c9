//! A fitted machine, its samples and its likelihood: the mass of a row's states over the partition function.

use barlow_kernels::{Key, Streams, binary::Padded};
use ndarray::ArrayView2;

use super::{
    chains::Chains,
    exact::Enumeration,
    machine::{Energy, Machine},
};
use crate::{
    Result, Run,
    belief::stack::{
        self, Draws, Dreams, Engine, Layers, ROW_STEPS, Scores, SomeRows, annealed_row, widened,
    },
    learn::anneal::{Path, cool, log_weights},
    model::{Estimate, Method, ScoreOptions},
};

/// The terms that are summed unasked: for the partition function, and for a row.
const QUICK_WHOLE: f64 = (1 << 23) as f64;
const QUICK_ROW: f64 = (1 << 16) as f64;

/// The most states that are ever counted.
const MOST_STATES: f64 = (1 << 25) as f64;

/// Chains that are annealed together.
const BLOCK_CHAINS: usize = 32;

/// Steps of annealing for the partition function, and for a sample.
const STEPS: usize = 10_000;
const DREAM_STEPS: usize = 1000;

pub(super) struct Undirected {
    pub energy: Energy,
    pub machine: Machine,
}

impl Undirected {
    /// In reverse, each chain starts at a row of the data, and the logarithms are averaged.
    fn annealed_partition(&self, options: &ScoreOptions, some: SomeRows, run: &Run) -> Result<Estimate> {
        let (count, steps) =
            (options.n_samples.unwrap_or(2 * BLOCK_CHAINS), options.n_steps.unwrap_or(STEPS));
        let starts = (options.method == Some(Method::Reverse)).then(|| some(count)).transpose()?;
        let anneal = |block: std::ops::Range<usize>| {
            let (rows, key) = (
                starts.as_ref().map(|rows| (rows.select(block.clone()), rows.has_gaps())),
                run.key("partition").with(block.start as u64),
            );
            let mut chains = Chains::drawn(&self.machine, rows, block.len(), vec![Streams::of(key)]);
            if starts.is_some() {
                cool(&mut chains, ROW_STEPS, run)?;
                chains.release();
            }
            log_weights(&mut chains, steps, starts.is_some(), run)
        };
        let mut all = Vec::new();
        run.install(|| run.for_blocks("annealing", count, BLOCK_CHAINS, anneal, |_, some| all.extend(some)))?;
        let start = Chains::fresh(&self.machine, None, 1, Key::new(0)).log_start();
        let ratio = if starts.is_some() { Estimate::of_mean(&all) } else { Estimate::of_mean_weight(&all) };
        Ok(Estimate { value: start + if starts.is_some() { -ratio.value } else { ratio.value }, ..ratio })
    }
}

impl Engine for Undirected {
    fn chains(&self, row: &Padded, count: usize, key: Key) -> Box<dyn stack::Chains + '_> {
        Box::new(Chains::fresh(&self.machine, Some(row), count, key))
    }

    /// Gaps can leave modes that chains do not cross.
    fn exact_draws(&self, row: &Padded) -> Result<Option<Draws<'_>>> {
        let sum = row.has_gaps().then(|| Enumeration::new(&self.energy, Some(widened(row.row(0)).view())));
        let Some(sum) = sum.filter(|sum| sum.cost() <= QUICK_ROW) else { return Ok(None) };
        let lottery = sum.lottery()?;
        Ok(Some(Box::new(move |count, key| Box::new(lottery.draw(&self.machine, count, key)))))
    }

    fn one_pass(&self, rows: &Padded) -> Option<Padded> {
        self.is_factorial().then(|| {
            Chains::new(&self.machine, vec![rows.clone(), Padded::default()], Vec::new()).moments(1, 1.0).0
        })
    }

    fn is_factorial(&self) -> bool {
        self.machine.is_restricted()
    }

    fn dreams<'a>(&'a self, _: &Layers) -> Result<Dreams<'a>> {
        let all = Enumeration::new(&self.energy, None);
        if all.cost() <= QUICK_WHOLE {
            let lottery = all.lottery()?;
            return Ok(Box::new(move |count, key| lottery.draw(&self.machine, count, key).states));
        }
        Ok(Box::new(|count, key| {
            let mut chains = Chains::fresh(&self.machine, None, count, key);
            (1..=DREAM_STEPS)
                .for_each(|step| chains.sweep((1.25 * step as f64 / DREAM_STEPS as f64).min(1.0)));
            chains.states
        }))
    }

    fn scores<'a>(
        &'a self,
        _: &Layers,
        options: &'a ScoreOptions,
        some: SomeRows,
        run: &'a Run,
    ) -> Result<(Scores<'a>, f64)> {
        let is_counted = move |sum: &Enumeration, quick: f64| match options.method {
            Some(Method::Importance | Method::Bound) => Err(stack::no_recognition()),
            Some(Method::Exact) if sum.states() > MOST_STATES => Err(stack::too_many_states()),
            method => Ok(method == Some(Method::Exact)
                || sum.states() == 1.0
                || (method.is_none() && sum.cost() <= quick)),
        };
        let all = Enumeration::new(&self.energy, None);
        let partition = if is_counted(&all, QUICK_WHOLE)? {
            Estimate::exact(all.log_mass(run)?)
        } else {
            self.annealed_partition(options, some, run)?
        };
        // A row's own mass is found going up in either case, so that the reverse estimate errs low in both its parts.
        let for_rows = ScoreOptions {
            n_steps: options.n_steps.map(|steps| steps.div_ceil(STEPS / ROW_STEPS)),
            n_samples: options.n_samples,
            method: None,
        };
        let score = move |rows: ArrayView2<f64>| {
            let one = |(row, padded)| {
                let sum = Enumeration::new(&self.energy, Some(row));
                let mass = if is_counted(&sum, QUICK_ROW)? {
                    Estimate::exact(sum.log_mass(run)?)
                } else {
                    annealed_row(self, &padded, &for_rows, run)?
                };
                Ok(mass.over(partition))
            };
            rows.outer_iter().zip(stack::each_row(rows)).map(one).collect()
        };
        Ok((Box::new(score), partition.error))
    }
}

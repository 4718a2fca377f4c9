//! Sums over every state. Layers whose units are independent given the rest are summed in closed form,
//! and the others' free units are counted through by a Gray code.

use std::f64::consts::TAU;

use barlow_kernels::{Key, Streams, binary::Padded};
use ndarray::{Array1, ArrayView1};
use rand::RngExt;

use super::{
    chains::Chains,
    machine::{Energy, Machine},
};
use crate::{Result, Run, belief::stack::softplus, learn::anneal::log_sum};

pub(super) struct Enumeration<'a> {
    energy: &'a Energy,
    /// The data, in which NaN is free.
    row: Array1<f64>,
    is_summed: Vec<bool>,
    /// The layer and place of each unit that is counted through.
    counted: Vec<(usize, usize)>,
}

impl<'a> Enumeration<'a> {
    pub fn new(energy: &'a Energy, row: Option<ArrayView1<f64>>) -> Self {
        let row =
            row.map_or_else(|| Array1::from_elem(energy.biases[0].len(), f64::NAN), |row| row.to_owned());
        let plan = |parity: usize| {
            let is_summed: Vec<bool> = energy
                .lateral
                .iter()
                .enumerate()
                .map(|(level, lateral)| level % 2 == parity && lateral.is_none())
                .collect();
            let units = energy
                .biases
                .iter()
                .enumerate()
                .flat_map(|(level, biases)| (0..biases.len()).map(move |unit| (level, unit)));
            let counted: Vec<_> = units
                .filter(|&(level, unit)| !is_summed[level] && (level > 0 || row[unit].is_nan()))
                .collect();
            (is_summed, counted)
        };
        let (even, odd) = (plan(0), plan(1));
        let counts_gaussians = energy.precisions.is_some() && odd.1.iter().any(|unit| unit.0 == 0);
        let (is_summed, counted) = if counts_gaussians || even.1.len() < odd.1.len() { even } else { odd };
        Self { energy, row, is_summed, counted }
    }

    /// How many states there are to count.
    pub fn states(&self) -> f64 {
        (self.counted.len() as f64).exp2()
    }

    /// And how many terms that takes.
    pub fn cost(&self) -> f64 {
        self.states() * self.energy.biases.iter().map(Array1::len).sum::<usize>() as f64
    }

    /// The log mass of each state. The `i`th has the counted units on whose bits are set in `i ^ (i >> 1)`.
    fn log_masses(&self, run: &Run) -> Result<Vec<f64>> {
        let Energy { down, up, lateral, biases, precisions } = self.energy;
        let (mut inputs, mut log_mass) = (biases.clone(), 0.0);
        let shift = |inputs: &mut [Array1<f64>], (level, unit): (usize, usize), change: f64| {
            let gain = change * inputs[level][unit];
            let paths = [
                (level + 1, up.get(level)),
                (level, lateral[level].as_ref()),
                (level.wrapping_sub(1), down.get(level.wrapping_sub(1))),
            ];
            for (to, weights) in paths {
                weights.into_iter().for_each(|weights| inputs[to].scaled_add(change, &weights.row(unit)));
            }
            gain
        };
        for (unit, &x) in self.row.iter().enumerate().filter(|(_, x)| x.abs() > 0.0) {
            log_mass += shift(&mut inputs, (0, unit), x)
                - precisions.as_ref().map_or(0.0, |precisions| 0.5 * precisions[unit] * x * x);
        }
        let term = |level: usize, unit: usize, input: f64| match precisions.as_ref().filter(|_| level == 0) {
            _ if level == 0 && !self.row[unit].is_nan() => 0.0,
            Some(precisions) => 0.5 * (input * input / precisions[unit] + (TAU / precisions[unit]).ln()),
            None => softplus(input),
        };
        let state = |index: usize| {
            if index > 0 {
                let bit = index.trailing_zeros();
                log_mass += shift(
                    &mut inputs,
                    self.counted[bit as usize],
                    if (index ^ index >> 1) >> bit & 1 == 1 { 1.0 } else { -1.0 },
                );
            }
            if index % 1024 == 1023 {
                run.proceed()?;
            }
            let summed = inputs.iter().enumerate().filter(|(level, _)| self.is_summed[*level]);
            Ok(log_mass
                + summed
                    .flat_map(|(level, inputs)| {
                        inputs.iter().enumerate().map(move |(unit, &input)| term(level, unit, input))
                    })
                    .sum::<f64>())
        };
        (0..1 << self.counted.len()).map(state).collect()
    }

    pub fn log_mass(&self, run: &Run) -> Result<f64> {
        Ok(log_sum(self.log_masses(run)?.iter().copied()))
    }

    /// What draws exact states of a machine with this energy.
    pub fn lottery(self) -> Result<Lottery> {
        let mut bounds = self.log_masses(&Run::seeded(0))?;
        let (total, mut reached) = (log_sum(bounds.iter().copied()), 0.0);
        for bound in &mut bounds {
            reached += (*bound - total).exp();
            *bound = reached;
        }
        Ok(Lottery {
            row: Padded::single(self.row.view(), 0.0),
            bounds,
            is_summed: self.is_summed,
            counted: self.counted,
        })
    }
}

pub(super) struct Lottery {
    row: Padded,
    /// The chance of each state or an earlier one.
    bounds: Vec<f64>,
    is_summed: Vec<bool>,
    counted: Vec<(usize, usize)>,
}

impl Lottery {
    pub fn draw<'a>(&self, machine: &'a Machine, count: usize, key: Key) -> Chains<'a> {
        let mut states: Vec<_> =
            machine.biases.iter().map(|biases| Padded::zeros(count, biases.columns())).collect();
        let mut rng = key.rng();
        for chain in 0..count {
            states[0]
                .row_mut(chain)
                .iter_mut()
                .zip(self.row.row(0))
                .for_each(|(state, &x)| *state = if x.is_nan() { 0.0 } else { x });
            let uniform = rng.random::<f64>();
            let index = self.bounds.partition_point(|&bound| bound < uniform).min(self.bounds.len() - 1);
            for (bit, &(level, unit)) in self.counted.iter().enumerate() {
                states[level].row_mut(chain)[unit] = ((index ^ index >> 1) >> bit & 1) as f32;
            }
        }
        let mut chains = Chains::new(machine, states, vec![Streams::of(key.named("rest"))])
            .clamped(self.row.repeated(count));
        (0..self.is_summed.len())
            .filter(|&level| self.is_summed[level])
            .for_each(|level| chains.redraw(level, 1.0));
        chains
    }
}

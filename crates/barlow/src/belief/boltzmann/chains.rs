//! Gibbs sampling, free or with data clamped. Annealing blends the energy with that of independent units.
//!
//! Each layer's input is kept up to date from the units that flip. Without lateral weights, the odd layers are
//! independent given the even ones, and annealing sums them out.

use std::{borrow::Cow, cell::OnceCell, f64::consts::TAU};

use barlow_kernels::{
    Key, Real, Streams,
    binary::{Padded, Sparse, Wiring, draw, log_partition, logistic},
    paired_sum, vectorised,
};

use super::machine::Machine;
use crate::{
    belief::stack::{self, jitter, softplus},
    learn::anneal::Path,
};

pub(super) struct Chains<'a> {
    machine: &'a Machine,
    /// A row of data for each chain, in which NaN is free, and whether there is any.
    clamp: Option<(Padded, bool)>,
    pub states: Vec<Padded>,
    /// The input to each layer, once it has been needed.
    inputs: Vec<Option<Padded>>,
    base: OnceCell<Vec<Padded>>,
    pub streams: Vec<Streams>,
}

impl<'a> Chains<'a> {
    /// Running free from these states.
    pub fn new(machine: &'a Machine, states: Vec<Padded>, streams: Vec<Streams>) -> Self {
        Self {
            machine,
            clamp: None,
            inputs: vec![None; states.len()],
            states,
            base: OnceCell::new(),
            streams,
        }
    }

    /// Draws from where annealing starts.
    pub fn drawn(
        machine: &'a Machine,
        clamp: Option<(Padded, bool)>,
        count: usize,
        streams: Vec<Streams>,
    ) -> Self {
        let mut states: Vec<_> =
            machine.biases.iter().map(|biases| Padded::zeros(count, biases.columns())).collect();
        clamp.iter().for_each(|(rows, _)| states[0] = rows.clone());
        let mut chains = Self { clamp, ..Self::new(machine, states, streams) };
        (0..chains.states.len()).for_each(|level| chains.redraw(level, 0.0));
        chains
    }

    /// The same, with one row of data for all, or none.
    pub fn fresh(machine: &'a Machine, row: Option<&Padded>, count: usize, key: Key) -> Self {
        Self::drawn(
            machine,
            row.map(|row| (row.repeated(count), row.has_gaps())),
            count,
            vec![Streams::of(key)],
        )
    }

    /// The same chains, which now hold their visible units to what is observed in `rows`.
    pub fn clamped(self, rows: Padded) -> Self {
        Self { clamp: Some((rows, true)), ..self }
    }

    pub fn release(&mut self) {
        self.clamp = None;
    }

    fn base(&self, level: usize) -> &Padded {
        &self.base.get_or_init(|| (0..self.states.len()).map(|level| self.machine.base(level)).collect())
            [level]
    }

    /// What flows into layer `to` from a unit of layer `from`.
    fn weights(&self, from: usize, to: usize) -> Option<&'a Wiring> {
        match to as isize - from as isize {
            1 => self.machine.up.get(from),
            -1 => self.machine.down.get(to),
            0 => self.machine.lateral[to].as_ref(),
            _ => None,
        }
    }

    pub fn input(&mut self, level: usize) -> &Padded {
        if self.inputs[level].is_none() {
            let mut sums = self.machine.biases[level].repeated(self.chain_count());
            for (from, states) in self.states.iter().enumerate() {
                self.weights(from, level)
                    .into_iter()
                    .for_each(|weights| weights.add_to(&Sparse::of(states), &mut sums));
            }
            self.inputs[level] = Some(sums);
        }
        self.inputs[level].as_ref().expect("just made")
    }

    fn tempered(&mut self, level: usize, coldness: f32) -> Cow<'_, Padded> {
        if coldness == 1.0 {
            return Cow::Borrowed(self.input(level));
        }
        if coldness == 0.0 {
            return Cow::Owned(self.base(level).repeated(self.chain_count()));
        }
        let (mut blend, base) = (self.input(level).clone(), self.base(level).flat());
        vectorised(
            #[inline(always)]
            || {
                for row in blend.flat_mut().chunks_exact_mut(base.len()) {
                    row.iter_mut()
                        .zip(base)
                        .for_each(|(input, base)| *input = base + coldness * (*input - base));
                }
            },
        );
        Cow::Owned(blend)
    }

    /// The mean of each unit of a layer given all the others, and the variances if they are Gaussian.
    pub fn moments(&mut self, level: usize, coldness: f32) -> (Padded, Vec<f32>) {
        let mut means = self.tempered(level, coldness).into_owned();
        let Some(precisions) = self.machine.precisions.as_ref().filter(|_| level == 0) else {
            logistic(&mut means);
            return (means, Vec::new());
        };
        let variances: Vec<f32> =
            precisions.iter().map(|precision| (1.0 + coldness * (precision - 1.0)).recip()).collect();
        for row in 0..means.rows() {
            means.row_mut(row).iter_mut().zip(&variances).for_each(|(mean, variance)| *mean *= variance);
        }
        (means, variances)
    }

    /// Units that are joined take turns.
    fn in_turn(&mut self, level: usize, lateral: &Padded, coldness: f32, streams: &mut [Streams]) -> Padded {
        self.input(level);
        let (mut inputs, mut states) =
            (self.inputs[level].take().unwrap_or_default(), self.states[level].clone());
        let (base, share) = (self.base(level).row(0), states.rows() / streams.len());
        let clamp = self.clamp.as_ref().filter(|_| level == 0);
        vectorised(
            #[inline(always)]
            || {
                for chain in 0..states.rows() {
                    let (inputs, uniforms) =
                        (inputs.row_mut(chain), streams[chain / share].uniforms(base.len()));
                    for (unit, (state, uniform)) in states.row_mut(chain).iter_mut().zip(uniforms).enumerate()
                    {
                        let is_on = base[unit] + coldness * (inputs[unit] - base[unit])
                            > (uniform / (1.0 - uniform)).logarithm();
                        let change = f32::from(is_on) - *state;
                        if change != 0.0 && clamp.is_none_or(|(rows, _)| rows.row(chain)[unit].is_nan()) {
                            *state = f32::from(is_on);
                            inputs
                                .iter_mut()
                                .zip(lateral.row(unit))
                                .for_each(|(input, weight)| *input += change * weight);
                        }
                    }
                }
            },
        );
        self.inputs[level] = Some(inputs);
        states
    }

    pub fn redraw(&mut self, level: usize, coldness: f32) {
        if level == 0 && matches!(self.clamp, Some((_, false))) {
            return;
        }
        let (mut streams, lateral) = (
            std::mem::take(&mut self.streams),
            self.machine.lateral[level].as_ref().filter(|_| coldness > 0.0),
        );
        let mut states = if let Some(lateral) = lateral {
            self.in_turn(level, &lateral.exact, coldness, &mut streams)
        } else if self.machine.is_gaussian(level) {
            let (means, variances) = self.moments(level, coldness);
            jitter(means, &variances, &mut streams)
        } else {
            draw(&self.tempered(level, coldness), 1, &mut streams)
        };
        self.streams = streams;
        if let Some((rows, _)) = self.clamp.as_ref().filter(|_| level == 0) {
            states
                .flat_mut()
                .iter_mut()
                .zip(rows.flat())
                .for_each(|(state, &x)| *state = if x.is_nan() { *state } else { x });
        }
        // Taking turns has kept the layer's own input up to date.
        let hears = |to: usize| {
            self.weights(level, to)
                .filter(|_| self.inputs[to].is_some() && (to != level || lateral.is_none()))
        };
        let listeners: Vec<_> = (0..self.states.len()).filter_map(|to| Some((to, hears(to)?))).collect();
        if self.machine.is_gaussian(level) {
            // Every value has changed, and sums of changes would drift.
            self.inputs[1] = None;
        } else if !listeners.is_empty() {
            let changes = Sparse::changes(&self.states[level], &states);
            for (to, weights) in listeners {
                self.inputs[to].iter_mut().for_each(|inputs| weights.add_to(&changes, inputs));
            }
        }
        self.states[level] = states;
    }

    /// Whether a layer's units are independent given the rest at the end of a sweep, and can be summed out.
    pub fn is_summed(&self, level: usize) -> bool {
        level % 2 == 1 && !self.machine.is_full()
    }
}

impl Path for Chains<'_> {
    fn chain_count(&self) -> usize {
        self.states[0].rows()
    }

    /// Of the first chain's data.
    fn log_start(&self) -> f64 {
        let term = |level: usize, unit: usize, bias: f64| {
            let value = self
                .clamp
                .as_ref()
                .filter(|_| level == 0)
                .map(|(rows, _)| f64::from(rows.row(0)[unit]))
                .filter(|x| !x.is_nan());
            match (value, self.machine.is_gaussian(level)) {
                (Some(x), false) => bias * x,
                (Some(x), true) => bias * x - 0.5 * x * x,
                (None, false) => softplus(bias),
                (None, true) => 0.5 * (bias * bias + TAU.ln()),
            }
        };
        let layer = |level| {
            self.base(level)
                .row(0)
                .iter()
                .enumerate()
                .map(|(unit, &bias)| term(level, unit, bias.into()))
                .sum::<f64>()
        };
        (0..self.states.len()).map(layer).sum()
    }

    fn coldness(&self, share: f64) -> f64 {
        // The weights must see the very temperatures that the chains do.
        (share as f32).into()
    }

    fn weigh(&mut self, from: f64, to: f64, log_weights: &mut [f64]) {
        for level in 0..self.states.len() {
            if self.is_summed(level) {
                for (coldness, sign) in [(to, 1.0), (from, -1.0)] {
                    let inputs = self.tempered(level, coldness as f32);
                    log_weights
                        .iter_mut()
                        .enumerate()
                        .for_each(|(chain, sum)| *sum += sign * f64::from(log_partition(&inputs, chain)));
                }
                continue;
            }
            // Where nothing is summed out, each pair is met from both ends.
            let inputs = self.machine.is_full().then(|| self.input(level).clone());
            let (biases, base) = (self.machine.biases[level].row(0), self.base(level).row(0));
            for (chain, sum) in log_weights.iter_mut().enumerate() {
                let states = self.states[level].row(chain);
                let slope = vectorised(
                    #[inline(always)]
                    || {
                        let with = |values: &[f32]| paired_sum(states, values, |state, value| state * value);
                        let own = inputs
                            .as_ref()
                            .map_or(with(biases), |inputs| 0.5 * (with(biases) + with(inputs.row(chain))));
                        let precisions = self.machine.precisions.as_ref().filter(|_| level == 0);
                        own - with(base)
                            - precisions.map_or(0.0, |precisions| {
                                0.5 * paired_sum(states, precisions, |x, precision| x * x * (precision - 1.0))
                            })
                    },
                );
                *sum += (to - from) * f64::from(slope);
            }
        }
    }

    fn resample(&mut self, chains: &[usize]) {
        self.states
            .iter_mut()
            .chain(self.inputs.iter_mut().flatten())
            .for_each(|layer| *layer = layer.select(chains.iter().copied()));
    }

    fn sweep(&mut self, coldness: f64) {
        let count = self.states.len();
        (1..count)
            .step_by(2)
            .chain((0..count).step_by(2))
            .for_each(|level| self.redraw(level, coldness as f32));
    }
}

impl stack::Chains for Chains<'_> {
    fn causes(&self) -> &[Padded] {
        &self.states[1..]
    }

    fn predictions(&mut self) -> Padded {
        self.moments(0, 1.0).0
    }
}

//! Gibbs sampling of the causes, by equations 13 to 15. Annealing tempers the data's term alone.

use barlow_kernels::{
    Lanes, Real, Streams,
    binary::{ABSENT, Growth, Padded, Sparse, logistic},
    paired_sum, vectorised,
};

use super::{Generative, States};
use crate::{belief::stack, learn::anneal::Path};

/// Chains that visit each unit together, while its weights are in the nearest cache.
const GROUP: usize = 4;

/// What is worked out once from the weights into one layer.
pub(super) struct Table {
    /// With a row for each child: the weights, or their squares if the children are Gaussian.
    upward: Padded,
    growth: Option<Growth>,
}

impl Table {
    pub fn new(net: &Generative, level: usize) -> Self {
        let (weights, is_gaussian) = (&net.links[level].weights.exact, level == 0 && net.variances.is_some());
        let mut upward = weights.transposed();
        if is_gaussian {
            upward.flat_mut().iter_mut().for_each(|weight| *weight *= *weight);
        }
        Self { upward, growth: (!is_gaussian).then(|| Growth::new(weights)) }
    }

    fn heard(&self, children: &Padded) -> Padded {
        let mut sums = Padded::zeros(children.rows(), self.upward.columns());
        Sparse::of(children).add_product(&self.upward, &mut sums);
        sums
    }
}

pub(super) struct Chains<'a> {
    net: &'a Generative,
    tables: &'a [Table],
    /// A row of data for each chain.
    rows: Padded,
    /// One over each Gaussian value's variance, and zero where it is missing.
    precisions: Padded,
    /// What the lowest hidden units hear of those rows, or of those precisions.
    heard: Padded,
    /// The hidden layers.
    pub states: Vec<Padded>,
    /// Into every layer. A missing binary unit is absent.
    drives: Vec<Padded>,
    pub streams: Vec<Streams>,
}

impl<'a> Chains<'a> {
    pub fn new(
        net: &'a Generative,
        tables: &'a [Table],
        rows: Padded,
        states: Vec<Padded>,
        streams: Vec<Streams>,
    ) -> Self {
        let mut drives: Vec<_> = net
            .links
            .iter()
            .zip(&states)
            .map(|(link, parents)| link.drive(&States::new(parents, 1)))
            .collect();
        drives.push(net.links[net.depth()].biases.repeated(rows.rows()));
        let mut precisions =
            Padded::zeros(if net.variances.is_some() { rows.rows() } else { 0 }, rows.columns());
        for chain in 0..rows.rows() {
            if let Some(variances) = &net.variances {
                for ((precision, x), variance) in
                    precisions.row_mut(chain).iter_mut().zip(rows.row(chain)).zip(variances)
                {
                    *precision = if x.is_nan() { 0.0 } else { variance.recip() };
                }
            } else {
                drives[0]
                    .row_mut(chain)
                    .iter_mut()
                    .zip(rows.row(chain))
                    .for_each(|(drive, x)| *drive = if x.is_nan() { ABSENT } else { *drive });
            }
        }
        let heard = tables[0].heard(if net.variances.is_some() { &precisions } else { &rows });
        Self { net, tables, rows, precisions, heard, states, drives, streams }
    }

    pub fn log_likelihood(&self) -> Vec<f32> {
        self.net.log_likelihood(&self.drives[0], &self.rows)
    }

    /// Redraws each of the parents of layer `level` in turn.
    #[inline(always)]
    fn sweep_parents(&mut self, level: usize, coldness: f32) {
        let (table, weights) = (&self.tables[level], &self.net.links[level].weights.exact);
        let from_hidden = level.checked_sub(1).map(|below| table.heard(&self.states[below]));
        let (heard, count) = (from_hidden.as_ref().unwrap_or(&self.heard), self.rows.rows());
        let (share, states) = (count / self.streams.len(), &mut self.states[level]);
        let [children, own] = self.drives.get_disjoint_mut([level, level + 1]).expect("two layers");
        let mut views: [(Vec<[Lanes; 2]>, Vec<f32>); GROUP] = Default::default();
        let look = |children: &Padded, chain: usize, (chances, pulls): &mut (Vec<[Lanes; 2]>, Vec<f32>)| {
            if table.growth.is_some() {
                return Growth::chances(children, chain, chances);
            }
            let terms = self.rows.row(chain).iter().zip(children.row(chain)).zip(self.precisions.row(chain));
            pulls.clear();
            pulls.extend(
                terms.map(|((x, mean), precision)| if x.is_nan() { 0.0 } else { (x - mean) * precision }),
            );
        };
        for first in (0..count).step_by(GROUP) {
            let chains = first..count.min(first + GROUP);
            let mut bars: [Vec<f32>; GROUP] = Default::default();
            for ((chain, bars), view) in chains.clone().zip(&mut bars).zip(&mut views) {
                bars.extend(self.streams[chain / share].uniforms(weights.rows()));
                bars.iter_mut()
                    .zip(own.row(chain))
                    .for_each(|(bar, drive)| *bar = (*bar / (1.0 - *bar)).logarithm() - drive);
                look(children, chain, view);
            }
            for unit in 0..weights.rows() {
                for ((chain, bars), view) in chains.clone().zip(&bars).zip(&mut views) {
                    let (is_on, heard) = (states.row(chain)[unit] > 0.5, heard.row(chain)[unit]);
                    let sign = if is_on { -1.0 } else { 1.0 };
                    let evidence = match &table.growth {
                        Some(growth) => heard - sign * growth.of_flip(unit, is_on, &view.0),
                        None => {
                            paired_sum(weights.row(unit), &view.1, |weight, pull| weight * pull)
                                - 0.5 * sign * heard
                        }
                    };
                    if (coldness * evidence > bars[unit]) != is_on {
                        states.row_mut(chain)[unit] += sign;
                        children
                            .row_mut(chain)
                            .iter_mut()
                            .zip(weights.row(unit))
                            .for_each(|(drive, weight)| *drive += sign * weight);
                        look(children, chain, view);
                    }
                }
            }
        }
    }
}

impl Path for Chains<'_> {
    fn chain_count(&self) -> usize {
        self.rows.rows()
    }

    fn weigh(&mut self, from: f64, to: f64, log_weights: &mut [f64]) {
        log_weights
            .iter_mut()
            .zip(self.log_likelihood())
            .for_each(|(sum, fit)| *sum += (to - from) * f64::from(fit));
    }

    fn resample(&mut self, chains: &[usize]) {
        self.states
            .iter_mut()
            .chain(&mut self.drives)
            .for_each(|layer| *layer = layer.select(chains.iter().copied()));
    }

    fn sweep(&mut self, coldness: f64) {
        vectorised(
            #[inline(always)]
            || {
                for level in 0..self.net.depth() {
                    self.sweep_parents(level, if level == 0 { coldness as f32 } else { 1.0 });
                }
            },
        );
    }
}

impl stack::Chains for Chains<'_> {
    fn causes(&self) -> &[Padded] {
        &self.states
    }

    fn predictions(&mut self) -> Padded {
        let mut means = self.net.links[0].drive(&States::new(&self.states[0], 1));
        if self.net.variances.is_none() {
            logistic(&mut means);
        }
        means
    }
}

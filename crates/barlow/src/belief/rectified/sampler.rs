//! Ancestral and Gibbs sampling, with a chain in each lane.

use std::{f64::consts::TAU, sync::OnceLock};

use barlow_kernels::{
    Couplings, Key, LANES, Lanes, LayerState, LowRank, Streams, Sweep, Weights, linalg::gram,
};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

use super::{
    gaps::{Gap, Visible},
    net::{Layer, Net},
};
use crate::{Error, Result, Run, prepare::Preparation};

/// `matrix * inputs + offset`, in every lane.
struct Affine {
    weights: Weights,
    offset: Vec<f32>,
}

impl Affine {
    fn new(matrix: ArrayView2<f64>, offset: ArrayView1<f64>) -> Self {
        Self { weights: Weights::new(matrix), offset: offset.iter().map(|&x| x as f32).collect() }
    }

    fn apply(&self, inputs: &[Lanes], outputs: &mut Vec<Lanes>) {
        outputs.resize(self.offset.len(), Lanes::default());
        self.weights.apply(inputs, &self.offset, outputs);
    }
}

/// The three sets of connections into a hidden layer (section 7.3).
struct Connections {
    top_down: Affine,
    bottom_up: Affine,
    lateral: Couplings,
}

impl Connections {
    fn new(below: &Layer, own: &Layer, unit: super::Unit) -> Self {
        let recognition = &below.weights / &below.variance;
        let lateral = gram((&below.weights / &below.variance.sqrt()).view());
        let sd = own.variance.iter().map(|variance| variance.sqrt() as f32).collect();
        Self {
            top_down: Affine::new(own.weights.t(), own.bias.view()),
            bottom_up: Affine::new(recognition.view(), (-recognition.dot(&below.bias)).view()),
            lateral: Couplings::new(unit.into(), sd, lateral.view()),
        }
    }
}

/// A net, laid out for sampling.
pub(super) struct Sampler<'a> {
    pub net: Net,
    preparation: &'a Preparation,
    hidden: Vec<Connections>,
    /// These two are made when first needed.
    prediction: OnceLock<Affine>,
    visible: OnceLock<Visible>,
}

/// Rows of data, with one chain or several for each.
pub(super) struct Tile {
    chains_per_row: usize,
    /// The modelled values. Missing ones count as their columns' means.
    visible: Vec<Lanes>,
    /// The rows that have missing values, with their standard forms.
    incomplete: Vec<(usize, Array1<f64>)>,
    pub layers: Vec<LayerState>,
}

impl Tile {
    /// Lanes past the last row get a row of zeros.
    pub fn new(
        sampler: &Sampler,
        standard: ArrayView2<f64>,
        modelled: ArrayView2<f64>,
        chains_per_row: usize,
    ) -> Self {
        let mut visible = vec![Lanes::default(); modelled.ncols()];
        for (row, values) in modelled.outer_iter().enumerate() {
            for (lanes, &value) in visible.iter_mut().zip(values) {
                lanes[row * chains_per_row..][..chains_per_row].fill(value as f32);
            }
        }
        let rows = standard.outer_iter().enumerate();
        let incomplete = rows
            .filter(|(_, row)| row.iter().any(|x| x.is_nan()))
            .map(|(index, row)| (index, row.to_owned()))
            .collect();
        Self { chains_per_row, visible, incomplete, layers: sampler.silent_layers() }
    }
}

/// A tile's chains, running under one set of parameters.
pub(super) struct Chains<'a> {
    sampler: &'a Sampler<'a>,
    pub tile: &'a mut Tile,
    streams: Streams,
    /// The drive from the data, which stays the same from sweep to sweep.
    evidence: Vec<Lanes>,
    missing: LowRank,
    /// Each incomplete row's number and gap.
    pub gaps: Vec<(usize, Gap)>,
    /// Room for each layer's top-down and bottom-up input.
    inputs: Vec<[Vec<Lanes>; 2]>,
}

impl<'a> Sampler<'a> {
    pub fn new(net: Net, preparation: &'a Preparation) -> Self {
        let hidden = net
            .layers
            .windows(2)
            .zip(&net.units)
            .map(|(pair, &unit)| Connections::new(&pair[0], &pair[1], unit))
            .collect();
        Self { net, preparation, hidden, prediction: OnceLock::new(), visible: OnceLock::new() }
    }

    pub fn preparation(&self) -> &'a Preparation {
        self.preparation
    }

    fn silent_layers(&self) -> Vec<LayerState> {
        self.hidden.iter().map(|layer| LayerState::silent(layer.lateral.sd().len())).collect()
    }

    /// A draw of every hidden unit from the prior, in each lane.
    pub fn imagine(&self, streams: &mut Streams) -> Vec<LayerState> {
        let (mut layers, mut means) = (self.silent_layers(), Vec::new());
        for (level, connections) in self.hidden.iter().enumerate().rev() {
            connections.top_down.apply(outputs_above(&layers, level), &mut means);
            let LayerState { states, outputs } = &mut layers[level];
            streams.fill_normal(states);
            for (unit, sd) in connections.lateral.sd().iter().enumerate() {
                states[unit] = Lanes::from_fn(|lane| means[unit][lane] + sd * states[unit][lane]);
                outputs[unit] =
                    Lanes::from_fn(|lane| connections.lateral.activation().output(states[unit][lane]));
            }
        }
        layers
    }

    /// Takes up a tile's chains where they were left.
    pub fn chains(&'a self, tile: &'a mut Tile, streams: Streams) -> Result<Chains<'a>> {
        let mut evidence = Vec::new();
        self.hidden[0].bottom_up.apply(&tile.visible, &mut evidence);
        let visible =
            || self.visible.get_or_init(|| Visible::new(&self.net.layers[0], self.preparation.rotation()));
        let gaps = tile
            .incomplete
            .iter()
            .map(|(row, standard)| Ok((*row, visible().gap(standard.view())?)))
            .collect::<Result<Vec<_>>>()?;
        let rank = gaps.iter().map(|(_, gap)| gap.places.len()).max().unwrap_or(0);
        let mut missing = LowRank::zeros(rank, evidence.len());
        for (row, gap) in &gaps {
            if !self.hidden[0].lateral.can_subtract(gap.loadings.view()) {
                return Err(Error::Failed(
                    "the model's noise is too small for a row with so much missing".into(),
                ));
            }
            let lost = gap.lost_drive();
            for lane in (row * tile.chains_per_row..).take(tile.chains_per_row) {
                missing.set(lane, gap.loadings.view());
                evidence.iter_mut().zip(&lost).for_each(|(drive, &lost)| drive[lane] -= lost as f32);
            }
        }
        Ok(Chains {
            sampler: self,
            tile,
            streams,
            evidence,
            missing,
            gaps,
            inputs: vec![Default::default(); self.hidden.len()],
        })
    }
}

fn outputs_above(layers: &[LayerState], level: usize) -> &[Lanes] {
    layers.get(level + 1).map_or(&[], |layer| &layer.outputs)
}

/// Independent streams for all lanes, from one key.
pub(super) fn lane_streams(key: Key) -> Streams {
    Streams::new(|lane| key.with(lane as u64))
}

impl Chains<'_> {
    /// Starts afresh from the prior. The data's say grows over the first half of the sweeps, so that
    /// precise data cannot freeze a chain in its first poor explanation.
    pub fn warm_up(&mut self, sweeps: usize, run: &Run) -> Result<()> {
        self.tile.layers = self.sampler.imagine(&mut self.streams);
        let faintest = self.sampler.hidden[0].lateral.strongest_evidence().max(1.0).recip();
        let tempered = sweeps / 2;
        for sweep in 0..sweeps {
            run.proceed()?;
            self.sweep_with(
                if sweep < tempered { faintest.powf(1.0 - sweep as f32 / tempered as f32) } else { 1.0 },
                None,
            );
        }
        Ok(())
    }

    /// Redraws every hidden unit once, from the lowest layer up.
    pub fn sweep(&mut self) {
        self.sweep_with(1.0, None);
    }

    /// A sweep that returns each lane's sum of `-ln p(y_j | rest)` over its draws.
    pub fn measured_sweep(&mut self) -> Lanes {
        let mut surprise = Lanes::default();
        self.sweep_with(1.0, Some(&mut surprise));
        surprise
    }

    fn sweep_with(&mut self, heed: f32, mut surprise: Option<&mut Lanes>) {
        let (layers, complete) = (&mut self.tile.layers, LowRank::default());
        for (level, (connections, [means, drive])) in
            self.sampler.hidden.iter().zip(&mut self.inputs).enumerate()
        {
            connections.top_down.apply(outputs_above(layers, level), means);
            let couplings = &connections.lateral;
            let sweep = if level == 0 {
                Sweep { couplings, means, drive: &self.evidence, missing: &self.missing, heed }
            } else {
                connections.bottom_up.apply(&layers[level - 1].states, drive);
                Sweep { couplings, means, drive, missing: &complete, heed: 1.0 }
            };
            sweep.run(&mut layers[level], &mut self.streams, surprise.as_deref_mut());
        }
    }

    /// The modelled values, with each missing one drawn given its chain's present state.
    pub fn completed(&mut self) -> Vec<Lanes> {
        let (tile, mut visible) = (&*self.tile, self.tile.visible.clone());
        let mut noise = vec![Lanes::default(); self.missing.rank()];
        self.streams.fill_normal(&mut noise);
        for (row, gap) in &self.gaps {
            for lane in (row * tile.chains_per_row..).take(tile.chains_per_row) {
                let column = |lanes: &[Lanes]| {
                    Array2::from_shape_fn((lanes.len(), 1), |(index, _)| f64::from(lanes[index][lane]))
                };
                let values = gap
                    .values(column(&tile.layers[0].outputs).view(), Some(column(&noise[..gap.places.len()])));
                for (&place, value) in gap.places.iter().zip(values) {
                    match self.sampler.preparation.rotation() {
                        Some(rotation) => {
                            let direction = rotation.forward.slice(s![place, ..]);
                            visible
                                .iter_mut()
                                .zip(direction)
                                .for_each(|(x, along)| x[lane] += (value * along) as f32);
                        }
                        None => visible[place][lane] = value as f32,
                    }
                }
            }
        }
        visible
    }

    /// Each lane's `ln p(observed values, hidden states)`, given the [`Self::completed`] data.
    pub fn log_joint(&self, visible: &[Lanes]) -> [f64; LANES] {
        let (sampler, layers) = (self.sampler, &self.tile.layers);
        let data = &sampler.net.layers[0];
        let prediction = sampler.prediction.get_or_init(|| Affine::new(data.weights.t(), data.bias.view()));
        let top_down = [prediction].into_iter().chain(sampler.hidden.iter().map(|layer| &layer.top_down));
        let (mut total, mut means) = ([0.0; LANES], Vec::new());
        for (level, top_down) in top_down.enumerate() {
            top_down.apply(layers.get(level).map_or(&[], |layer| &layer.outputs), &mut means);
            let states = if level == 0 { visible } else { &layers[level - 1].states };
            for ((state, mean), variance) in
                states.iter().zip(&means).zip(&sampler.net.layers[level].variance)
            {
                let (normaliser, precision) = ((TAU * variance).ln(), variance.recip());
                for lane in 0..LANES {
                    total[lane] -=
                        0.5 * (normaliser + f64::from(state[lane] - mean[lane]).powi(2) * precision);
                }
            }
        }
        for (row, gap) in &self.gaps {
            total[row * self.tile.chains_per_row..][..self.tile.chains_per_row]
                .iter_mut()
                .for_each(|total| *total += gap.entropy());
        }
        total
    }
}

//! Markov chains over the hidden units, one in each lane.

use std::f64::consts::TAU;

use barlow_kernels::{LANES, Lanes, LayerState, LowRank, Streams, Sweep, vectorised};
use ndarray::{Array1, Array2, ArrayView2, s};

use super::{
    gaps::Gap,
    guess::Guesser,
    sampler::{Sampler, outputs_above, scattered, to_lanes},
};
use crate::{Error, Result, Run, model::Move};

/// The chains that heed the data less, beside each one that is tempered.
const RUNGS: usize = 5;

/// Rows of data, with one chain or several for each.
pub(super) struct Tile {
    chains_per_row: usize,
    /// The modelled values. Missing ones count as their columns' means.
    pub visible: Vec<Lanes>,
    /// The rows that have missing values, with their standard forms.
    incomplete: Vec<(usize, Array1<f64>)>,
    pub layers: Vec<LayerState>,
}

impl Tile {
    pub fn new(
        sampler: &Sampler,
        standard: ArrayView2<f64>,
        modelled: ArrayView2<f64>,
        chains_per_row: usize,
    ) -> Self {
        let rows = standard.outer_iter().enumerate();
        let incomplete = rows
            .filter(|(_, row)| row.iter().any(|x| x.is_nan()))
            .map(|(index, row)| (index, row.to_owned()))
            .collect();
        Self {
            chains_per_row,
            visible: to_lanes(modelled, chains_per_row),
            incomplete,
            layers: sampler.silent_layers(),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.incomplete.is_empty()
    }
}

/// A tile's chains, running under one set of parameters.
pub(super) struct Chains<'a> {
    sampler: &'a Sampler<'a>,
    pub tile: &'a mut Tile,
    streams: Streams,
    /// What a sweep does besides redrawing each unit.
    pub moves: &'a [Move],
    /// The drive from the data, which stays the same from sweep to sweep.
    evidence: Vec<Lanes>,
    /// Each lane's `V` and `g`.
    missing: LowRank,
    pulls: Vec<Lanes>,
    /// Each incomplete row's number and gap.
    pub gaps: Vec<(usize, Gap)>,
    /// For tempering, the states of chains that heed the data less and less.
    hotter: Vec<Vec<LayerState>>,
    /// Room for each layer's top-down and bottom-up input.
    inputs: Vec<[Vec<Lanes>; 2]>,
}

impl<'a> Chains<'a> {
    /// Takes up a tile's chains where they were left.
    pub fn new(sampler: &'a Sampler, tile: &'a mut Tile, streams: Streams) -> Result<Self> {
        let mut evidence = sampler.hidden[0].bottom_up.of(&tile.visible);
        let gaps = tile
            .incomplete
            .iter()
            .map(|(row, standard)| Ok((*row, sampler.visible().gap(standard.view())?)))
            .collect::<Result<Vec<_>>>()?;
        let rank = gaps.iter().map(|(_, gap)| gap.places.len()).max().unwrap_or(0);
        let (mut missing, mut pulls) = (LowRank::zeros(rank, evidence.len()), vec![Lanes::default(); rank]);
        for (row, gap) in &gaps {
            if !sampler.hidden[0].lateral.can_subtract(gap.loadings.view()) {
                return Err(Error::Failed(
                    "the model's noise is too small for a row with so much missing".into(),
                ));
            }
            let lost = gap.lost_drive();
            for lane in (row * tile.chains_per_row..).take(tile.chains_per_row) {
                missing.set(lane, gap.loadings.view());
                evidence.iter_mut().zip(&lost).for_each(|(drive, &lost)| drive[lane] -= lost as f32);
                pulls.iter_mut().zip(&gap.pull).for_each(|(lanes, &pull)| lanes[lane] = pull as f32);
            }
        }
        let inputs = vec![Default::default(); sampler.hidden.len()];
        Ok(Self {
            sampler,
            tile,
            streams,
            moves: &[],
            evidence,
            missing,
            pulls,
            gaps,
            hotter: Vec::new(),
            inputs,
        })
    }

    /// Starts afresh from the prior.
    pub fn forget(&mut self) {
        self.tile.layers = self.sampler.imagine(&mut self.streams);
    }

    /// The first sweeps, from a guess if there is one.
    pub fn begin(&mut self, guesser: Option<&Guesser>, sweeps: usize, run: &Run) -> Result<()> {
        let Some(guesser) = guesser else { return self.warm_up(sweeps, run) };
        guesser.start(&self.tile.visible, &[], &mut self.tile.layers);
        self.advance(sweeps, run)
    }

    /// Starts from the prior. The data's say grows over the first half of the sweeps, so that precise data cannot
    /// freeze a chain in its first poor explanation.
    fn warm_up(&mut self, sweeps: usize, run: &Run) -> Result<()> {
        self.forget();
        let faintest = self.sampler.hidden[0].lateral.strongest_evidence().max(1.0).recip();
        let tempered = sweeps / 2;
        for sweep in 0..tempered {
            run.proceed()?;
            self.sweep_heeding(faintest.powf(1.0 - sweep as f32 / tempered as f32), None);
        }
        self.advance(sweeps - tempered, run)
    }

    /// Redraws every hidden unit so many times.
    pub fn advance(&mut self, sweeps: usize, run: &Run) -> Result<()> {
        (0..sweeps).try_for_each(|_| {
            self.sweep_heeding(1.0, None);
            if self.moves.contains(&Move::Tempering) {
                self.exchange();
            }
            run.proceed()
        })
    }

    /// A sweep from the lowest layer up, with the likelihood raised to the power `heed`. `surprise` gains each lane's
    /// sum of `-ln p(y_j | rest)` over its draws.
    pub fn sweep_heeding(&mut self, heed: f32, mut surprise: Option<&mut Lanes>) {
        let Self { sampler, streams, moves, inputs, .. } = self;
        let (layers, complete) = (&mut self.tile.layers, LowRank::default());
        for (level, hidden) in sampler.hidden.iter().enumerate() {
            let (couplings, (lower, [[means, drive], ..])) = (&hidden.lateral, inputs.split_at_mut(level))
            else {
                unreachable!("each layer has room")
            };
            hidden.top_down.apply(outputs_above(layers, level), means);
            if let Some(root) = sampler.field.as_ref().filter(|_| level == 0) {
                let field = root.of(&scattered(root.of(&layers[0].states), std::iter::repeat(1.0), streams));
                means
                    .iter_mut()
                    .zip(field)
                    .for_each(|(mean, add)| *mean = Lanes::from_fn(|lane| mean[lane] + add[lane]));
            }
            if moves.contains(&Move::Collapse)
                && let Some(children) = sampler.children(level)
            {
                let (below, own) = layers.split_at_mut(level);
                let below = (&mut below[level - 1].states[..], &lower[level - 1][0][..]);
                children.update(couplings, (&mut own[0], means), below, streams);
            }
            let sweep = if level == 0 {
                Sweep { couplings, means, drive: &self.evidence, missing: &self.missing, heed }
            } else {
                hidden.bottom_up.apply(&layers[level - 1].states, drive);
                Sweep { couplings, means, drive, missing: &complete, heed: 1.0 }
            };
            sweep.run(&mut layers[level], streams, surprise.as_deref_mut());
            if moves.contains(&Move::Pairs)
                && let Some(rivals) = sampler.rivals(level)
            {
                sweep.move_rivals(rivals, &mut layers[level], streams);
            }
        }
    }

    /// Parallel tempering: sweeps the hotter chains, and offers each rung's state to the next colder one.
    fn exchange(&mut self) {
        // Neighbours must overlap, and a likelihood's spread grows as the root of the dimensions that it fixes.
        let dimensions = self.evidence.len().min(self.tile.visible.len()) as f32;
        let heed = |rung: usize| (-2.0 * rung as f32 / dimensions.sqrt()).exp();
        let mut rungs = std::mem::take(&mut self.hotter);
        rungs.resize(RUNGS, self.tile.layers.clone());
        rungs.insert(0, std::mem::take(&mut self.tile.layers));
        let mut fits = Vec::new();
        for (rung, layers) in rungs.iter_mut().enumerate() {
            std::mem::swap(layers, &mut self.tile.layers);
            if rung > 0 {
                self.sweep_heeding(heed(rung), None);
            }
            fits.push(self.log_likelihood());
            std::mem::swap(layers, &mut self.tile.layers);
        }
        for cold in (0..RUNGS).rev() {
            let [colder, hotter] = rungs.get_disjoint_mut([cold, cold + 1]).expect("two rungs");
            for (lane, uniform) in self.streams.uniforms(LANES).enumerate() {
                if uniform.ln() < (heed(cold) - heed(cold + 1)) * (fits[cold + 1][lane] - fits[cold][lane]) {
                    fits[cold][lane] = fits[cold + 1][lane];
                    values(colder)
                        .zip(values(hotter))
                        .for_each(|(a, b)| std::mem::swap(&mut a[lane], &mut b[lane]));
                }
            }
        }
        self.tile.layers = rungs.remove(0);
        self.hotter = rungs;
    }

    /// Puts copies of these chains in the place of all.
    pub fn resample(&mut self, chosen: &[usize]) {
        values(&mut self.tile.layers).for_each(|lanes| *lanes = Lanes::from_fn(|lane| lanes[chosen[lane]]));
    }

    /// The part of each lane's `ln p(observed values | hidden states)` that depends on the states.
    pub fn log_likelihood(&self) -> Lanes {
        let (outputs, variances) = (&self.tile.layers[0].outputs, &self.sampler.net.layers[0].variance);
        let (predicted, projected) = (self.sampler.prediction().of(outputs), self.missing.apply(outputs));
        let seen = self
            .tile
            .visible
            .iter()
            .zip(&predicted)
            .zip(variances.iter().map(|variance| (-0.5 / variance) as f32));
        // That counts the missing values as if they had been seen at zero, which this takes back.
        let unseen = self.pulls.iter().zip(&projected).zip(std::iter::repeat(0.5));
        vectorised(
            #[inline(always)]
            || {
                let mut sum = Lanes::default();
                for ((value, mean), weight) in seen.chain(unseen) {
                    for lane in 0..LANES {
                        sum[lane] += weight * (value[lane] - mean[lane]).powi(2);
                    }
                }
                sum
            },
        )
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
        let top_down =
            [sampler.prediction()].into_iter().chain(sampler.hidden.iter().map(|layer| &layer.top_down));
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

/// Every state and output.
fn values(layers: &mut [LayerState]) -> impl Iterator<Item = &mut Lanes> {
    layers.iter_mut().flat_map(|layer| layer.states.iter_mut().chain(&mut layer.outputs))
}

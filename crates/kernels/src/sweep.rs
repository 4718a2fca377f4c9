//! One Gibbs sweep over a layer of units that are coupled by lateral weights.
//!
//! ```text
//! p(y)  ~  prod_j N(y_j; m_j, s_j^2)  exp(beta (r'f - f'(M - V'V) f / 2)),    f = f(y)
//! ```
//!
//! `M` is shared by all lanes. `V` is a lane's own, and takes out of `M` what its missing values
//! would have contributed.

use fearless_simd::{Level, Simd, dispatch};
use ndarray::ArrayView2;

use crate::{Activation, Lanes, Streams, Weights, conditional::Conditional, vector::Vector, weights::PANEL};

/// What the lanes of a layer share: `f`, `s` and `M`.
#[derive(Clone, Debug)]
pub struct Couplings {
    activation: Activation,
    sd: Vec<f32>,
    inverse_sd: Vec<f32>,
    narrow_sd: Vec<f32>,
    curvature: Vec<f32>,
    off_diagonal: Weights,
}

impl Couplings {
    /// `lateral` is the symmetric matrix `M`.
    pub fn new(activation: Activation, sd: Vec<f32>, lateral: ArrayView2<f64>) -> Self {
        assert_eq!(lateral.dim(), (sd.len(), sd.len()));
        let curvature: Vec<f32> = lateral.diag().iter().map(|&a| a as f32).collect();
        let mut off_diagonal = lateral.to_owned();
        off_diagonal.diag_mut().fill(0.0);
        let inverse_sd: Vec<f32> = sd.iter().map(|sd| 1.0 / sd).collect();
        let narrow_sd = curvature.iter().zip(&inverse_sd).map(|(a, i)| 1.0 / (a + i * i).sqrt()).collect();
        Self {
            activation,
            sd,
            inverse_sd,
            narrow_sd,
            curvature,
            off_diagonal: Weights::new(off_diagonal.view()),
        }
    }

    /// The units' kind.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// The most that the layer below can outweigh a unit's own prior: the largest `M_jj s_j^2`.
    pub fn strongest_evidence(&self) -> f32 {
        self.curvature.iter().zip(&self.sd).map(|(a, sd)| a * sd * sd).fold(0.0, f32::max)
    }

    /// Whether single precision leaves enough of `M - V'V`, for a `V` with a column for each unit.
    pub fn can_subtract(&self, missing: ArrayView2<f64>) -> bool {
        let units = missing.columns().into_iter().zip(self.curvature.iter().zip(&self.inverse_sd));
        units.into_iter().all(|(column, (a, inverse_sd))| {
            let left = (a - column.dot(&column) as f32).max(0.0) + inverse_sd * inverse_sd;
            a * f32::EPSILON < 0.1 * left
        })
    }

    /// The standard deviation of each unit's own noise.
    pub fn sd(&self) -> &[f32] {
        &self.sd
    }
}

/// The matrices `V` of all lanes, padded with zeros to one rank.
#[derive(Clone, Debug, Default)]
pub struct LowRank {
    rank: usize,
    /// A run of `rank` entries for each unit.
    entries: Vec<Lanes>,
}

impl LowRank {
    /// All zeros.
    pub fn zeros(rank: usize, units: usize) -> Self {
        Self { rank, entries: vec![Lanes::default(); rank * units] }
    }

    /// Rows in each `V`.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Sets one lane's `V`, which has a column for each unit.
    pub fn set(&mut self, lane: usize, matrix: ArrayView2<f64>) {
        for ((row, unit), &value) in matrix.indexed_iter() {
            self.entries[unit * self.rank + row][lane] = value as f32;
        }
    }

    #[inline(always)]
    fn column(&self, unit: usize) -> &[Lanes] {
        &self.entries[unit * self.rank..][..self.rank]
    }

    /// `projection += column * amount`
    #[inline(always)]
    fn add_column<S: Simd>(&self, unit: usize, amount: Vector<S>, projection: &mut [Lanes]) {
        for (sum, entry) in projection.iter_mut().zip(self.column(unit)) {
            sum.store(entry.load(amount.simd()).mul_add(amount, sum.load(amount.simd())));
        }
    }
}

/// The states `y` and outputs `f(y)` of a layer's units.
#[derive(Clone, Debug)]
pub struct LayerState {
    /// `y`, unit by unit.
    pub states: Vec<Lanes>,
    /// `f(y)`, unit by unit.
    pub outputs: Vec<Lanes>,
}

impl LayerState {
    /// A layer whose states and outputs are all zero.
    pub fn silent(units: usize) -> Self {
        Self { states: vec![Lanes::default(); units], outputs: vec![Lanes::default(); units] }
    }
}

/// Everything that a layer's update is conditioned on.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    /// `f`, `s` and `M`.
    pub couplings: &'a Couplings,
    /// `V`.
    pub missing: &'a LowRank,
    /// `m`, the top-down expectations.
    pub means: &'a [Lanes],
    /// `r`, the bottom-up drive.
    pub drive: &'a [Lanes],
    /// `beta`: 1 for the posterior, 0 for the prior.
    pub heed: f32,
}

impl Sweep<'_> {
    /// Redraws each unit in turn. `surprise` gains the sum of `-ln p(y_j | rest)` over the draws.
    pub fn run(&self, layer: &mut LayerState, streams: &mut Streams, surprise: Option<&mut Lanes>) {
        self.run_at(Level::new(), layer, streams, surprise);
    }

    pub(crate) fn run_at(
        &self,
        level: Level,
        layer: &mut LayerState,
        streams: &mut Streams,
        surprise: Option<&mut Lanes>,
    ) {
        let activation = self.couplings.activation;
        if activation == Activation::Rectified
            && self.missing.rank == 0
            && self.heed == 1.0
            && surprise.is_none()
        {
            // The usual case gets a copy of the loop with its constants folded in.
            dispatch!(level, simd => self.update(simd, Activation::Rectified, true, layer, streams, None));
        } else {
            dispatch!(level, simd => self.update(simd, activation, false, layer, streams, surprise));
        }
    }

    #[inline(always)]
    fn update<S: Simd>(
        &self,
        simd: S,
        activation: Activation,
        plain: bool,
        layer: &mut LayerState,
        streams: &mut Streams,
        mut surprise: Option<&mut Lanes>,
    ) {
        let Self { couplings, missing, .. } = self;
        let units = couplings.sd.len();
        // The old states are not needed, so each one's place holds the number that decides the new.
        streams.fill_uniform(simd, &mut layer.states);
        let mut projection = vec![Lanes::default(); if plain { 0 } else { missing.rank }];
        if !projection.is_empty() {
            for (unit, output) in layer.outputs.iter().enumerate() {
                missing.add_column(unit, output.load(simd), &mut projection);
            }
        }

        for panel in 0..units.div_ceil(PANEL) {
            let first = panel * PANEL;
            let mut inhibition = couplings.off_diagonal.panel_product(simd, panel, &layer.outputs);
            for unit in first..units.min(first + PANEL) {
                let (sd, inverse_sd) = (couplings.sd[unit], couplings.inverse_sd[unit]);
                let mut conditional = Conditional {
                    mean: self.means[unit].load(simd),
                    sd,
                    inverse_sd,
                    curvature: Vector::splat(simd, couplings.curvature[unit]),
                    drive: self.drive[unit].load(simd) - inhibition[unit - first].load(simd),
                    narrow_sd: Vector::splat(simd, couplings.narrow_sd[unit]),
                };
                if !plain {
                    let [mut lost, mut overlap] = [Vector::splat(simd, 0.0); 2];
                    for (entry, sum) in missing.column(unit).iter().zip(&projection) {
                        let entry = entry.load(simd);
                        lost = entry.mul_add(entry, lost);
                        overlap = entry.mul_add(sum.load(simd), overlap);
                    }
                    conditional.drive =
                        (conditional.drive + (overlap - lost * layer.outputs[unit].load(simd))) * self.heed;
                    conditional.curvature = (conditional.curvature - lost).max(0.0) * self.heed;
                    conditional.narrow_sd =
                        Vector::splat(simd, 1.0) / (conditional.curvature + inverse_sd * inverse_sd).sqrt();
                }

                let uniform = layer.states[unit].load(simd);
                if let Some(total) = &mut surprise {
                    **total += conditional.surprise(activation, uniform);
                }
                let state = conditional.draw(activation, uniform);
                let output = activation.outputs(state);
                let change = output - layer.outputs[unit].load(simd);
                layer.states[unit].store(state);
                layer.outputs[unit].store(output);

                for (sum, &weight) in inhibition
                    .iter_mut()
                    .zip(&couplings.off_diagonal.panel(panel)[unit])
                    .skip(unit - first + 1)
                {
                    sum.store(change.mul_add(weight, sum.load(simd)));
                }
                if !plain {
                    missing.add_column(unit, change, &mut projection);
                }
            }
        }
    }
}

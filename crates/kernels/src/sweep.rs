//! One Gibbs sweep over a layer of units that are coupled by lateral weights.
//!
//! ```text
//! p(y)  ~  prod_j N(y_j; m_j, s_j^2)  exp(beta (r'f - f'(M - V'V) f / 2)),    f = f(y)
//! ```
//!
//! `M` is shared by all lanes. `V` is a lane's own, and takes out of `M` what its missing values
//! would have contributed. A unit with `M_jj = 0` has no weights, and so must have no drive.

use fearless_simd::{Level, Simd, dispatch};
use ndarray::ArrayView2;

use crate::{
    Activation, Lanes, Streams,
    conditional::Conditional,
    lateral::{Active, Block},
    vector::Vector,
    weights::PANEL,
};

/// What the lanes of a layer share: `f`, `s` and `M`.
#[derive(Clone, Debug)]
pub struct Couplings {
    activation: Activation,
    sd: Vec<f32>,
    inverse_sd: Vec<f32>,
    narrow_sd: Vec<f32>,
    curvature: Vec<f32>,
    pub(crate) blocks: Vec<Block>,
}

impl Couplings {
    /// `sd` has an entry for each state, and `lateral` is the symmetric matrix `M`.
    pub fn new(activation: Activation, sd: Vec<f32>, lateral: ArrayView2<f64>) -> Self {
        assert_eq!(activation.states(lateral.nrows()), sd.len());
        let curvature: Vec<f32> = lateral.diag().iter().map(|&a| a as f32).collect();

        let inverse_sd: Vec<f32> = sd.iter().map(|sd| 1.0 / sd).collect();
        let narrow_sd = curvature.iter().zip(&inverse_sd).map(|(a, i)| 1.0 / (a + i * i).sqrt()).collect();
        Self { blocks: Block::split(lateral, &activation), activation, sd, inverse_sd, narrow_sd, curvature }
    }

    /// The units' kind.
    pub fn activation(&self) -> &Activation {
        &self.activation
    }

    /// A layer of these units whose states and outputs are all zero.
    pub fn silent(&self) -> LayerState {
        let zeros = |count| vec![Lanes::default(); count];
        LayerState { states: zeros(self.sd.len()), outputs: zeros(self.curvature.len()) }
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

    /// The standard deviation of each state's own noise.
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
    pub(crate) fn column(&self, unit: usize) -> &[Lanes] {
        &self.entries[unit * self.rank..][..self.rank]
    }

    /// `V f`
    pub fn apply(&self, outputs: &[Lanes]) -> Vec<Lanes> {
        dispatch!(Level::new(), simd => self.product(simd, outputs))
    }

    #[inline(always)]
    pub(crate) fn product<S: Simd>(&self, simd: S, outputs: &[Lanes]) -> Vec<Lanes> {
        let mut projection = vec![Lanes::default(); self.rank];
        for (unit, output) in outputs.iter().enumerate().take_while(|_| self.rank > 0) {
            self.add_column(unit, output.load(simd), &mut projection);
        }
        projection
    }

    /// `projection += column * amount`
    #[inline(always)]
    pub(crate) fn add_column<S: Simd>(&self, unit: usize, amount: Vector<S>, projection: &mut [Lanes]) {
        for (sum, entry) in projection.iter_mut().zip(self.column(unit)) {
            sum.store(entry.load(amount.simd()).mul_add(amount, sum.load(amount.simd())));
        }
    }
}

/// The states `y` and outputs `f(y)` of a layer's units.
#[derive(Clone, Debug)]
pub struct LayerState {
    /// `y`, unit by unit, and then any gates.
    pub states: Vec<Lanes>,
    /// `f(y)`, unit by unit.
    pub outputs: Vec<Lanes>,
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
        let activation = &self.couplings.activation;
        if activation.has_gates() {
            dispatch!(level, simd => self.update_gated(simd, layer, streams, surprise));
        } else if *activation != Activation::Rectified || surprise.is_some() {
            dispatch!(level, simd => self.update(simd, activation, false, layer, streams, surprise));
        } else if self.missing.rank == 0 && self.heed == 1.0 {
            // The usual cases get copies of the loop with their constants folded in.
            dispatch!(level, simd => self.update(simd, &Activation::Rectified, true, layer, streams, None));
        } else {
            dispatch!(level, simd => self.update(simd, &Activation::Rectified, false, layer, streams, None));
        }
    }

    #[inline(always)]
    fn update<S: Simd>(
        &self,
        simd: S,
        activation: &Activation,
        plain: bool,
        layer: &mut LayerState,
        streams: &mut Streams,
        mut surprise: Option<&mut Lanes>,
    ) {
        let Self { couplings, missing, .. } = self;
        // The old states are not needed, so each one's place holds the number that decides the new.
        streams.fill_uniform(simd, &mut layer.states);
        let mut projection = missing.product(simd, &layer.outputs);
        let mut active = None;
        if couplings.blocks.len() > 1 {
            active = Some(Active::new(simd, &couplings.blocks, &layer.outputs));
        }

        for (index, block) in couplings.blocks.iter().enumerate() {
            if let Some(active) = &mut active {
                active.gather(simd, index, block);
            }
            for (panel, first) in block.units.clone().step_by(PANEL).enumerate() {
                let mut inhibition =
                    block.within.panel_product(simd, panel, &layer.outputs[block.units.clone()]);
                for unit in first..block.units.end.min(first + PANEL) {
                    let place = unit - block.units.start;
                    let mut drive = self.drive[unit].load(simd) - inhibition[unit - first].load(simd);
                    if let Some(active) = &active {
                        drive = drive - active.gathered[place].load(simd);
                    }
                    let old = layer.outputs[unit].load(simd);
                    let conditional = if plain {
                        self.conditional(unit, drive)
                    } else {
                        self.weakened(unit, drive, &projection, old)
                    };

                    let uniform = layer.states[unit].load(simd);
                    if let Some(total) = &mut surprise {
                        **total += conditional.surprise(activation, uniform);
                    }
                    // With no weights to the layer below, the conditional is a single Gaussian.
                    let state = if couplings.curvature[unit] == 0.0 {
                        conditional.draw(&Activation::Linear, uniform)
                    } else {
                        conditional.draw(activation, uniform)
                    };
                    let output = activation.output(state);
                    let change = output - old;
                    layer.states[unit].store(state);
                    layer.outputs[unit].store(output);

                    let weights = &block.within.panel(panel)[place];
                    for later in unit - first + 1..PANEL {
                        inhibition[later].store(change.mul_add(weights[later], inhibition[later].load(simd)));
                    }
                    if !plain {
                        missing.add_column(unit, change, &mut projection);
                    }
                }
            }
            if let Some(active) = &mut active {
                active.join(simd, block, &layer.outputs);
            }
        }
    }

    #[inline(always)]
    fn conditional<S: Simd>(&self, unit: usize, drive: Vector<S>) -> Conditional<S> {
        let (simd, couplings) = (drive.simd(), self.couplings);
        Conditional {
            mean: self.means[unit].load(simd),
            sd: couplings.sd[unit],
            inverse_sd: couplings.inverse_sd[unit],
            curvature: Vector::splat(simd, couplings.curvature[unit]),
            drive,
            narrow_sd: Vector::splat(simd, couplings.narrow_sd[unit]),
        }
    }

    /// The conditional with `V` and `beta` applied, given the product `V f` and the unit's own output in that `f`.
    #[inline(always)]
    pub(crate) fn weakened<S: Simd>(
        &self,
        unit: usize,
        drive: Vector<S>,
        projection: &[Lanes],
        output: Vector<S>,
    ) -> Conditional<S> {
        let (simd, whole) = (drive.simd(), self.conditional(unit, drive));
        let [mut lost, mut overlap] = [Vector::splat(simd, 0.0); 2];
        for (entry, sum) in self.missing.column(unit).iter().zip(projection) {
            let entry = entry.load(simd);
            lost = entry.mul_add(entry, lost);
            overlap = entry.mul_add(sum.load(simd), overlap);
        }
        whole.hearing(
            (whole.curvature - lost).max(0.0) * self.heed,
            (drive + (overlap - lost * output)) * self.heed,
        )
    }
}

//! Joint moves of two units that compete strongly, which single draws can shift only a little at a time.
//!
//! The first unit's state is proposed as if its rival were linear and integrated out, so that the rival's present
//! output has no say. Metropolis's test weighs that proposal by
//!
//! ```text
//! w(f)  =  Z(b_k - M_jk f) / Z_linear(b_k - M_jk f)
//! ```
//!
//! where `Z` is the mass of the rival's conditional. The rival is then drawn afresh.

use fearless_simd::{Level, Simd, dispatch};
use ndarray::{Array2, ArrayView2, Axis};

use crate::{
    Activation, Lanes, LayerState, Streams, Sweep, conditional::Conditional, special::ln, vector::Vector,
};

/// Units are rivals where each could stand in for the other to this degree: their posterior correlation if they
/// were linear and all others fixed.
const LEAST_RIVALRY: f64 = 0.5;

#[derive(Clone, Debug)]
struct Pair {
    units: [usize; 2],
    /// `M_jk`
    coupling: f32,
    /// The lateral weights to both, with zeros for their own.
    weights: Vec<[f32; 2]>,
}

/// The pairs in a layer that move together. No unit is in two.
#[derive(Clone, Debug)]
pub struct Rivals(Vec<Pair>);

impl Rivals {
    /// Pairs the units of a layer that has lateral weights `M` and these standard deviations, closest rivals first.
    pub fn new(lateral: ArrayView2<f64>, sd: &[f32]) -> Self {
        let precision = |unit: usize| lateral[(unit, unit)] + f64::from(sd[unit]).powi(-2);
        let rivalry = Array2::from_shape_fn(lateral.dim(), |(j, k)| {
            if j < k { lateral[(j, k)].abs() / (precision(j) * precision(k)).sqrt() } else { 0.0 }
        });
        let mut close: Vec<_> = rivalry.indexed_iter().filter(|pair| *pair.1 > LEAST_RIVALRY).collect();
        close.sort_by(|a, b| b.1.total_cmp(a.1));
        let (mut is_free, mut pairs) = (vec![true; lateral.nrows()], Vec::new());
        for ((j, k), _) in close {
            if is_free[j] && is_free[k] {
                (is_free[j], is_free[k]) = (false, false);
                let both = lateral.select(Axis(1), &[j, k]);
                let mut weights: Vec<_> =
                    both.outer_iter().map(|from| [from[0] as f32, from[1] as f32]).collect();
                (weights[j], weights[k]) = ([0.0; 2], [0.0; 2]);
                pairs.push(Pair { units: [j, k], coupling: lateral[(j, k)] as f32, weights });
            }
        }
        Self(pairs)
    }
}

/// `ln w`, where the first unit's output takes `inhibition` from the rival's drive.
#[inline(always)]
fn log_weight<S: Simd>(rival: Conditional<S>, activation: &Activation, inhibition: Vector<S>) -> Vector<S> {
    let drive = rival.drive - inhibition;
    let linear = drive * rival.narrow_sd;
    Conditional { drive, ..rival }.log_mass(activation) - linear * linear * 0.5
}

impl Sweep<'_> {
    /// Moves each pair of rivals, in a layer without gates.
    pub fn move_rivals(&self, rivals: &Rivals, layer: &mut LayerState, streams: &mut Streams) {
        if rivals.0.is_empty() {
            return;
        }
        dispatch!(Level::new(), simd => {
            let mut projection = self.missing.product(simd, &layer.outputs);
            for pair in &rivals.0 {
                self.move_pair(simd, pair, layer, &mut projection, streams);
            }
        });
    }

    #[inline(always)]
    fn move_pair<S: Simd>(
        &self,
        simd: S,
        pair: &Pair,
        layer: &mut LayerState,
        projection: &mut [Lanes],
        streams: &mut Streams,
    ) {
        let (activation, [j, k], zero) = (self.couplings.activation(), pair.units, Vector::splat(simd, 0.0));
        let mut drives = [self.drive[j].load(simd), self.drive[k].load(simd)];
        for (output, weights) in layer.outputs.iter().zip(&pair.weights) {
            for (drive, &weight) in drives.iter_mut().zip(weights) {
                *drive = output.load(simd).mul_add(-weight, *drive);
            }
        }
        let mut coupling = zero + pair.coupling;
        for (own, other) in self.missing.column(j).iter().zip(self.missing.column(k)) {
            coupling = coupling - own.load(simd) * other.load(simd);
        }
        coupling = coupling * self.heed;
        for unit in pair.units {
            self.missing.add_column(unit, -layer.outputs[unit].load(simd), projection);
        }
        let (own, rival) =
            (self.weakened(j, drives[0], projection, zero), self.weakened(k, drives[1], projection, zero));

        let mut uniforms = [Lanes::default(); 3];
        streams.fill_uniform(simd, &mut uniforms);
        let share = coupling * rival.narrow_sd * rival.narrow_sd;
        let proposal =
            own.hearing((own.curvature - share * coupling).max(0.0), own.drive - share * rival.drive);
        let proposed = proposal.draw_apart(activation, uniforms[0].load(simd));
        let gain = log_weight(rival, activation, coupling * activation.output(proposed))
            - log_weight(rival, activation, coupling * layer.outputs[j].load(simd));
        let first = gain.above(ln(uniforms[1].load(simd))).select(proposed, layer.states[j].load(simd));
        let drive = rival.drive - coupling * activation.output(first);
        let second = Conditional { drive, ..rival }.draw_apart(activation, uniforms[2].load(simd));
        for (unit, state) in [(j, first), (k, second)] {
            layer.states[unit].store(state);
            layer.outputs[unit].store(activation.output(state));
            self.missing.add_column(unit, activation.output(state), projection);
        }
    }
}

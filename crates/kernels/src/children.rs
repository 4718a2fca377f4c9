//! Updating a layer with its silent children integrated out, so that their states cannot pin it.
//!
//! A child with expectation `m` and state `y` weighs on its parents by `N(y; m, s^2)` if it is active, and by
//! `Phi(-m / s)` if it is silent. Each parent is proposed from the conditional in which the logarithms of those terms
//! are parabolas that touch them at its present output, and put to Metropolis's test. A probit parent has only one
//! other output, and is drawn exactly. The silent children are then drawn afresh below zero. A probit child is
//! integrated out on either side.

use fearless_simd::{Level, Simd, dispatch};
use ndarray::ArrayView2;

use crate::{
    Activation, Couplings, Lanes, LayerState, Streams,
    conditional::Conditional,
    pieces::{BELL, Choice, SQRT_TAU},
    special::{exp2_negative, ln, mills_ratio},
    vector::Vector,
};

/// A child's `z = m / s`, the logarithm of its term, and that logarithm's slope and downward curvature in `z`.
#[derive(Clone, Copy)]
struct Term<S: Simd> {
    z: Vector<S>,
    log: Vector<S>,
    slope: Vector<S>,
    bend: Vector<S>,
}

impl<S: Simd> Term<S> {
    /// `state` is `y / s`.
    #[inline(always)]
    fn at(z: Vector<S>, state: Vector<S>, is_probit: bool) -> Self {
        let side = state.above(if is_probit { 0.0 } else { f32::INFINITY }).select(-1.0, 1.0);
        let term = Self::flat_below(z * side, state * side);
        Self { z, slope: term.slope * side, ..term }
    }

    #[inline(always)]
    fn flat_below(z: Vector<S>, state: Vector<S>) -> Self {
        let (height, tail) = (exp2_negative(z * z * BELL), mills_ratio(z.abs(), 1.0 / SQRT_TAU));
        let (is_likely, is_active, error) = (z.negative(), state.above(0.0), state - z);
        let share = is_likely.select((-tail).mul_add(height, 1.0), tail);
        let hazard = is_likely.select(height, 1.0) / (share * SQRT_TAU);
        let fall = is_active.select(error, z.max(0.0));
        Self {
            z,
            log: (fall * -0.5).mul_add(fall, is_active.select(0.0, ln(share))),
            slope: is_active.select(error, -hazard),
            bend: is_active.select(1.0, (hazard * (hazard - z)).max(0.0).min(1.0)),
        }
    }
}

/// The conditional under the parabolas that touch these terms, where the parent gives `output`.
#[inline(always)]
fn touching<S: Simd>(
    prior: Conditional<S>,
    terms: &[Term<S>],
    weights: &[f32],
    output: Vector<S>,
) -> Conditional<S> {
    let [mut slope, mut bend] = [prior.drive; 2];
    for (term, &weight) in terms.iter().zip(weights) {
        slope = term.slope.mul_add(weight, slope);
        bend = term.bend.mul_add(weight * weight, bend);
    }
    prior.hearing(bend, bend.mul_add(output, slope))
}

/// The weights from a layer to its children, which are units that are silent below zero.
#[derive(Clone, Debug)]
pub struct Children {
    /// Over the children's standard deviations, parent by parent.
    weights: Vec<f32>,
    sd: Vec<f32>,
    are_probit: bool,
}

impl Children {
    /// `weights` has a row for each parent.
    pub fn new(weights: ArrayView2<f64>, children: &Couplings) -> Self {
        let (sd, are_probit) = (children.sd(), *children.activation() == Activation::Probit);
        let weights = weights.indexed_iter().map(|((_, child), &weight)| weight as f32 / sd[child]).collect();
        Self { weights, sd: sd.to_vec(), are_probit }
    }

    /// Updates each parent, which has no gate, and then the silent children. Each layer comes with its top-down
    /// expectations.
    pub fn update(
        &self,
        couplings: &Couplings,
        parents: (&mut LayerState, &[Lanes]),
        children: (&mut [Lanes], &[Lanes]),
        streams: &mut Streams,
    ) {
        dispatch!(Level::new(), simd => self.update_with(simd, couplings, parents, children, streams));
    }

    #[inline(always)]
    fn update_with<S: Simd>(
        &self,
        simd: S,
        couplings: &Couplings,
        (parents, parent_means): (&mut LayerState, &[Lanes]),
        (children, child_means): (&mut [Lanes], &[Lanes]),
        streams: &mut Streams,
    ) {
        let (activation, count) = (couplings.activation(), children.len());
        let (mut states, mut terms) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for ((state, mean), sd) in children.iter().zip(child_means).zip(&self.sd) {
            states.push(state.load(simd) * sd.recip());
            terms.push(Term::at(mean.load(simd) * sd.recip(), states[terms.len()], self.are_probit));
        }
        let (mut moved, mut uniforms) = (terms.clone(), [Lanes::default(); 2]);

        for (parent, weights) in self.weights.chunks_exact(count).enumerate() {
            streams.fill_uniform(simd, &mut uniforms);
            let prior = Conditional::prior(parent_means[parent].load(simd), couplings.sd()[parent]);
            let old = parents.outputs[parent].load(simd);
            let (forward, is_probit) =
                (touching(prior, &terms, weights, old), *activation == Activation::Probit);
            let proposed = forward.draw_apart(activation, uniforms[0].load(simd));
            let new = if is_probit { old.above(0.5).select(0.0, 1.0) } else { activation.output(proposed) };
            let mut gain = prior.drive;
            for (((moved, term), &state), &weight) in moved.iter_mut().zip(&terms).zip(&states).zip(weights) {
                *moved = Term::at((new - old).mul_add(weight, term.z), state, self.are_probit);
                gain = gain + (moved.log - term.log);
            }
            let (is_kept, state) = if is_probit {
                let state = Conditional { drive: gain / (new - old), ..prior }
                    .draw_apart(activation, uniforms[1].load(simd));
                ((state * (new - 0.5)).above(0.0), state)
            } else {
                let back = touching(prior, &moved, weights, new);
                gain = gain + (back.gain(old) - back.log_mass(activation))
                    - (forward.gain(new) - forward.log_mass(activation));
                let is_kept = gain.above(ln(uniforms[1].load(simd)));
                (is_kept, is_kept.select(proposed, parents.states[parent].load(simd)))
            };
            parents.states[parent].store(state);
            parents.outputs[parent].store(is_kept.select(new, old));
            for (term, moved) in terms.iter_mut().zip(&moved) {
                *term = Term {
                    z: is_kept.select(moved.z, term.z),
                    log: is_kept.select(moved.log, term.log),
                    slope: is_kept.select(moved.slope, term.slope),
                    bend: is_kept.select(moved.bend, term.bend),
                };
            }
        }

        for ((child, term), &sd) in children.iter_mut().zip(&terms).zip(&self.sd) {
            streams.fill_uniform(simd, &mut uniforms[..1]);
            let state = child.load(simd);
            let side = state.above(0.0).select(-1.0, 1.0);
            let prior = Conditional::prior(term.z * side * sd, sd);
            let below = [prior.span([f32::NEG_INFINITY, 0.0], [0.0; 2], prior.drive)];
            let fresh = Choice::among(&below, uniforms[0].load(simd)).state() * side;
            child.store(if self.are_probit { fresh } else { state.above(0.0).select(state, fresh) });
        }
    }
}

//! How a unit's output follows from its Gaussian states.

use fearless_simd::Simd;

use crate::{Lanes, vector::Vector};

/// A function that is linear between knots. A state on a knot belongs to the regime below it.
#[derive(Clone, Debug, PartialEq)]
pub struct Regimes {
    /// In rising order.
    pub knots: Vec<f32>,
    /// Each regime's slope, and its value at zero. There is one more than there are knots.
    pub lines: Vec<[f32; 2]>,
}

impl Regimes {
    /// The state, clipped to [0, 1].
    pub fn saturating() -> Self {
        Self { knots: vec![0.0, 1.0], lines: vec![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]] }
    }
}

/// A layer's kind of unit. Its states are one `y` for each unit, and then any gates `g`.
#[derive(Clone, Debug, PartialEq)]
pub enum Activation {
    /// `max(y, 0)`.
    Rectified,
    /// 1 where `y > 0`, and 0 elsewhere.
    Probit,
    /// `y` itself.
    Linear,
    /// Any function of `y` that is linear between knots.
    Piecewise(Regimes),
    /// `y` where the unit's own gate is above zero, and 0 elsewhere.
    Gated,
    /// Units come in groups, with one gate each. These knots cut its range into a part for each member, which
    /// then gives its `y` while the others give 0.
    Experts(Vec<f32>),
}

impl Activation {
    /// How many neighbouring units share a gate, of which at most one is ever active.
    pub fn group(&self) -> usize {
        if let Self::Experts(knots) = self { knots.len() + 1 } else { 1 }
    }

    /// Whether the units have gates.
    pub fn has_gates(&self) -> bool {
        matches!(self, Self::Gated | Self::Experts(_))
    }

    /// The states in a layer of so many units.
    pub fn states(&self, units: usize) -> usize {
        units + if self.has_gates() { units / self.group() } else { 0 }
    }

    /// Whether all states below zero give one output.
    pub fn is_flat_below_zero(&self) -> bool {
        match self {
            Self::Piecewise(Regimes { knots, lines }) => knots[0] >= 0.0 && lines[0][0] == 0.0,
            _ => matches!(self, Self::Rectified | Self::Probit),
        }
    }

    /// The output in state `y`, with any gate open.
    #[inline(always)]
    pub(crate) fn output<S: Simd>(&self, y: Vector<S>) -> Vector<S> {
        match self {
            Self::Rectified => y.max(0.0),
            Self::Probit => y.above(0.0).select(1.0, 0.0),
            Self::Piecewise(Regimes { knots, lines }) => {
                let mut output = y.mul_add(lines[0][0], lines[0][1]);
                for (&knot, &[slope, intercept]) in knots.iter().zip(&lines[1..]) {
                    output = y.above(knot).select(y.mul_add(slope, intercept), output);
                }
                output
            }
            Self::Linear | Self::Gated | Self::Experts(_) => y,
        }
    }

    /// `output`, where the gate picks this member of its group.
    #[inline(always)]
    pub(crate) fn passed<S: Simd>(&self, member: usize, gate: Vector<S>, output: Vector<S>) -> Vector<S> {
        let [low, high] = self.opening(member);
        gate.above(high).select(0.0, gate.above(low).select(output, 0.0))
    }

    /// The gate's states that pick this member of its group.
    #[inline(always)]
    pub(crate) fn opening(&self, member: usize) -> [f32; 2] {
        if let Self::Experts(knots) = self { between(knots, member) } else { [0.0, f32::INFINITY] }
    }

    /// Sets a layer's outputs from its states.
    pub fn apply(&self, states: &[Lanes], outputs: &mut [Lanes]) {
        let (gates, group) = (&states[outputs.len()..], self.group());
        fearless_simd::dispatch!(fearless_simd::Level::new(), simd => {
            for (unit, (output, state)) in outputs.iter_mut().zip(states).enumerate() {
                let open = self.output(state.load(simd));
                output.store(match gates.get(unit / group) {
                    Some(gate) => self.passed(unit % group, gate.load(simd), open),
                    None => open,
                });
            }
        });
    }
}

/// The ends of one of the parts into which knots cut the line.
#[inline(always)]
pub(crate) fn between(knots: &[f32], part: usize) -> [f32; 2] {
    [
        if part == 0 { f32::NEG_INFINITY } else { knots[part - 1] },
        knots.get(part).copied().unwrap_or(f32::INFINITY),
    ]
}

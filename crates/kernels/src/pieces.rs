//! Densities that are made of pieces of Gaussians.
//!
//! One uniform number picks a piece by its mass, and what is left of that number inverts the piece's
//! distribution function.

use std::f32::consts::LN_2;

use fearless_simd::Simd;

use crate::{
    special::{exp2_negative, ln, mills_ratio, upper_quantile},
    vector::{Mask, Vector, apart},
};

pub(crate) const SQRT_TAU: f32 = 2.506_628_3;

/// `e^(-z^2/2) = 2^(BELL z^2)`
pub(crate) const BELL: f32 = -0.5 / LN_2;

/// Beyond this many standard deviations, the quantile loses the small excess to rounding.
pub(crate) const FAR_TAIL: f32 = 6.5;

/// Rounding must not carry a draw across the edge of its piece.
pub(crate) const LEAST_EXCESS: f32 = 1e-12;

pub(crate) const BELOW_ONE: f32 = 1.0 - f32::EPSILON / 2.0;

/// `e^(-z^2/2)` and `Phi(z)`.
#[inline(always)]
pub(crate) fn height_and_share<S: Simd>(z: Vector<S>) -> (Vector<S>, Vector<S>) {
    let height = exp2_negative(z * z * BELL);
    let tail = mills_ratio(z.abs(), 1.0 / SQRT_TAU) * height;
    (height, z.negative().select(tail, Vector::splat(z.simd(), 1.0) - tail))
}

/// The `d > 0` that a draw from `N(z, 1)` exceeds with probability `p`, on the scale of
/// [`height_and_share`].
#[inline(always)]
fn excess<S: Simd>(z: Vector<S>, p: Vector<S>) -> Vector<S> {
    let mut excess = z + upper_quantile(p);
    let far = (z + FAR_TAIL).negative();
    if far.any() {
        // Out here the hazard is all but linear in d, so its integral is a quadratic to solve.
        let mills = mills_ratio(z.abs(), 1.0);
        let reach = ln(p * SQRT_TAU / (mills * exp2_negative(z * z * BELL))) * mills * -2.0;
        let slope = (-mills).mul_add(mills, 1.0);
        excess = far.select(reach / ((reach * mills).mul_add(slope, 1.0).sqrt() + 1.0), excess);
    }
    excess.max(LEAST_EXCESS)
}

/// `mass * e^exponent`, since the masses of pieces overflow f32 on ordinary data.
#[derive(Clone, Copy)]
struct Weight<S: Simd> {
    mass: Vector<S>,
    exponent: Vector<S>,
}

impl<S: Simd> Weight<S> {
    /// The mass under the exponent of a weight that has a greater one.
    #[inline(always)]
    fn on_scale_of(self, other: Self) -> Vector<S> {
        self.mass * exp2_negative((self.exponent - other.exponent) * (1.0 / LN_2))
    }

    /// Both masses on the scale of their sum, and the sum.
    #[inline(always)]
    fn beside(self, other: Self) -> (Vector<S>, Vector<S>, Self) {
        let lead = self.exponent - other.exponent;
        let shrink = exp2_negative(lead.abs() * (-1.0 / LN_2));
        let own = lead.negative().select(self.mass * shrink, self.mass);
        let rival = lead.negative().select(other.mass, other.mass * shrink);
        (own, rival, Self { mass: own + rival, exponent: self.exponent.max(other.exponent) })
    }
}

/// Whether `uniform` falls in the first of two masses, and a fresh uniform number made from where.
#[inline(always)]
fn split<S: Simd>(first: Vector<S>, second: Vector<S>, uniform: Vector<S>) -> (Mask<S>, Vector<S>) {
    let total = first + second;
    let is_first = (uniform * total - first).negative();
    let from_end = is_first.select(uniform, Vector::splat(total.simd(), 1.0) - uniform);
    (is_first, (from_end * total / is_first.select(first, second)).min(BELOW_ONE))
}

/// A Gaussian cut off at `edge`: `y = edge + step * d`, where `d > 0` has density `~ e^(z d - d^2/2)`.
#[derive(Clone, Copy)]
pub(crate) struct Piece<S: Simd> {
    edge: Vector<S>,
    step: Vector<S>,
    /// How many standard deviations the Gaussian's mean lies inside the piece.
    z: Vector<S>,
    /// `Phi(z)`
    share: Vector<S>,
    /// Its exponent is the log density at the piece's highest point, up to a term that all pieces share.
    weight: Weight<S>,
}

impl<S: Simd> Piece<S> {
    #[inline(always)]
    pub fn half_line(edge: Vector<S>, step: Vector<S>, z: Vector<S>) -> Self {
        let (height, share) = height_and_share(z);
        let mass = z.negative().select(share / height, share) * (step.abs() * SQRT_TAU);
        let exponent = z.max(0.0) * z * 0.5;
        Self { edge, step, z, share, weight: Weight { mass, exponent } }
    }

    #[inline(always)]
    pub fn raised(mut self, log_factor: Vector<S>) -> Self {
        self.weight.exponent = self.weight.exponent + log_factor;
        self
    }

    /// One of two pieces, in proportion to their weights.
    #[inline(always)]
    pub fn or(self, other: Self, uniform: Vector<S>) -> Choice<S> {
        let (own, rival, total) = self.weight.beside(other.weight);
        let (is_own, uniform) = split(own, rival, uniform);
        Choice { piece: self.where_else(is_own, other), total, uniform, ends: None }
    }

    #[inline(always)]
    fn where_else(self, mask: Mask<S>, other: Self) -> Self {
        Self {
            edge: mask.select(self.edge, other.edge),
            step: mask.select(self.step, other.step),
            z: mask.select(self.z, other.z),
            share: mask.select(self.share, other.share),
            weight: Weight {
                mass: mask.select(self.weight.mass, other.weight.mass),
                exponent: mask.select(self.weight.exponent, other.weight.exponent),
            },
        }
    }
}

/// A Gaussian between two ends, of which one may be infinite.
#[derive(Clone, Copy)]
pub(crate) struct Span<S: Simd> {
    /// It starts from the end nearer the mean, so that the fraction that lies `beyond` the other is small.
    piece: Piece<S>,
    beyond: Vector<S>,
    ends: [Vector<S>; 2],
}

impl<S: Simd> Span<S> {
    /// `heights` are the log densities at the ends.
    #[inline(always)]
    pub fn new([low, high]: [f32; 2], mean: Vector<S>, sd: Vector<S>, heights: [Vector<S>; 2]) -> Self {
        // A half line starts from its finite end.
        let from_high = mean.above(0.5 * low + 0.5 * high);
        let (edge, step) = (from_high.select(high, low), from_high.select(-sd, sd));
        let (z, one) = ((mean - edge) / step, Vector::splat(sd.simd(), 1.0));
        let (mut piece, mut beyond) = (Piece::half_line(edge, step, z), Vector::splat(sd.simd(), 0.0));
        if (high - low).is_finite() {
            let width = one * (high - low) / sd;
            let drop = width * width.mul_add(-0.5, z) - piece.weight.exponent;
            let outside = mills_ratio(width - z, 1.0) * exp2_negative(drop.min(0.0) * (1.0 / LN_2)) * sd;
            beyond = (outside / piece.weight.mass).min(BELOW_ONE);
            piece.weight.mass = piece.weight.mass * (one - beyond);
        }
        let least = if low == 0.0 { LEAST_EXCESS } else { low.next_up() };
        Self {
            piece: piece.raised(from_high.select(heights[1], heights[0])),
            beyond,
            ends: [one * least, one * high],
        }
    }
}

/// The piece that a draw fell in, the weight of all pieces, and where in the piece it fell.
#[derive(Clone, Copy)]
pub(crate) struct Choice<S: Simd> {
    piece: Piece<S>,
    total: Weight<S>,
    uniform: Vector<S>,
    /// The least and greatest states in the piece, where its edges are not zero and could be rounded across.
    ends: Option<[Vector<S>; 2]>,
}

impl<S: Simd> Choice<S> {
    /// One of any number of spans, in proportion to their weights.
    #[inline(always)]
    pub fn among(spans: &[Span<S>], uniform: Vector<S>) -> Self {
        apart(
            uniform.simd(),
            #[inline(always)]
            || Self::pick(spans, uniform),
        )
    }

    #[inline(always)]
    fn pick(spans: &[Span<S>], uniform: Vector<S>) -> Self {
        let (zero, one) = (Vector::splat(uniform.simd(), 0.0), Vector::splat(uniform.simd(), 1.0));
        let mut total = Weight { mass: zero, ..spans[0].piece.weight };
        for span in spans {
            total.exponent = total.exponent.max(span.piece.weight.exponent);
        }
        for span in spans {
            total.mass = total.mass + span.piece.weight.on_scale_of(total);
        }
        let (mut left, mut chosen, mut rest) = (uniform * total.mass, spans[0], zero);
        for span in spans {
            let (is_reached, mass) = (left.above(0.0), span.piece.weight.on_scale_of(total));
            chosen.piece = span.piece.where_else(is_reached, chosen.piece);
            chosen.beyond = is_reached.select(span.beyond, chosen.beyond);
            for end in 0..2 {
                chosen.ends[end] = is_reached.select(span.ends[end], chosen.ends[end]);
            }
            rest = is_reached.select(left / mass, rest);
            left = left - mass;
        }
        let uniform = (one - rest).mul_add(chosen.beyond, rest).max(1.0 - BELOW_ONE).min(BELOW_ONE);
        Self { piece: chosen.piece, total, uniform, ends: Some(chosen.ends) }
    }

    #[inline(always)]
    fn excess(self) -> Vector<S> {
        apart(
            self.uniform.simd(),
            #[inline(always)]
            || excess(self.piece.z, self.uniform * self.piece.share),
        )
    }

    #[inline(always)]
    pub fn state(self) -> Vector<S> {
        let state = self.excess().mul_add(self.piece.step, self.piece.edge);
        match self.ends {
            Some([least, greatest]) => state.max(least).min(greatest),
            None => state,
        }
    }

    /// The logarithm of the mass of all pieces.
    #[inline(always)]
    pub fn log_mass(self) -> Vector<S> {
        ln(self.total.mass) + self.total.exponent
    }

    #[inline(always)]
    pub fn surprise(self) -> Vector<S> {
        let (z, excess) = (self.piece.z, self.excess());
        let from_peak = excess - z.max(0.0);
        let fall = (from_peak * 0.5).mul_add(from_peak, -z.min(0.0) * excess);
        ln(self.total.mass) + (self.total.exponent - self.piece.weight.exponent) + fall
    }
}

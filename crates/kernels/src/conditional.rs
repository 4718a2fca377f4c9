//! Exact draws from one unit's conditional distribution.
//!
//! ```text
//! p(y)  ~  N(y; m, s^2) exp(b f(y) - a f(y)^2 / 2)
//! ```
//!
//! Wherever the output `f` is linear in `y`, this is a piece of a Gaussian. One uniform number picks
//! a piece by its mass, and what is left of that number inverts the piece's distribution function.

use std::f32::consts::LN_2;

use fearless_simd::Simd;

use crate::{
    special::{exp2_negative, ln, mills_ratio, upper_quantile},
    vector::{Mask, Vector},
};

const SQRT_TAU: f32 = 2.506_628_3;

/// `e^(-z^2/2) = 2^(BELL z^2)`
const BELL: f32 = -0.5 / LN_2;

/// Beyond this many standard deviations, the quantile loses the small excess to rounding.
const FAR_TAIL: f32 = 6.5;

/// A bell's height stops falling at 10.5 standard deviations. That is harmless beside any rival
/// within this many.
const DEEP: f32 = 7.5;

/// Rounding must not carry a draw across the edge of its piece.
const LEAST_EXCESS: f32 = 1e-12;

const BELOW_ONE: f32 = 1.0 - f32::EPSILON / 2.0;

/// How a unit's output follows from its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `max(y, 0)`.
    Rectified,
    /// `y` clipped to [0, 1].
    Saturating,
    /// 1 where `y > 0`, and 0 elsewhere.
    Probit,
    /// `y` itself.
    Linear,
}

impl Activation {
    /// The output of a unit in state `y`.
    #[inline]
    pub fn output(self, y: f32) -> f32 {
        match self {
            Self::Rectified => y.max(0.0),
            Self::Saturating => y.clamp(0.0, 1.0),
            Self::Probit => f32::from(y > 0.0),
            Self::Linear => y,
        }
    }

    #[inline(always)]
    pub(crate) fn outputs<S: Simd>(self, y: Vector<S>) -> Vector<S> {
        match self {
            Self::Rectified => y.max(0.0),
            Self::Saturating => y.max(0.0).min(1.0),
            Self::Probit => y.above(0.0).select(1.0, 0.0),
            Self::Linear => y,
        }
    }
}

/// The terms of the density above.
#[derive(Clone, Copy)]
pub(crate) struct Conditional<S: Simd> {
    /// `m`
    pub mean: Vector<S>,
    /// `s`
    pub sd: f32,
    /// `1 / s`
    pub inverse_sd: f32,
    /// `a`
    pub curvature: Vector<S>,
    /// `b`
    pub drive: Vector<S>,
    /// `(1 / s^2 + a)^-1/2`, the standard deviation wherever `f(y) = y`.
    pub narrow_sd: Vector<S>,
}

impl<S: Simd> Conditional<S> {
    /// The state that `uniform` stands for.
    #[inline(always)]
    pub fn draw(self, activation: Activation, uniform: Vector<S>) -> Vector<S> {
        match activation {
            Activation::Linear => (self.informed() + upper_quantile(uniform)) * self.narrow_sd,
            Activation::Rectified => self.draw_rectified(uniform),
            _ => self.choose(activation, uniform).state(),
        }
    }

    /// `-ln p` of the state that `uniform` stands for.
    #[inline(always)]
    pub fn surprise(self, activation: Activation, uniform: Vector<S>) -> Vector<S> {
        if activation == Activation::Linear {
            let noise = upper_quantile(uniform);
            return (noise * 0.5).mul_add(noise, ln(self.narrow_sd * SQRT_TAU));
        }
        self.choose(activation, uniform).surprise()
    }

    /// The mean of the Gaussian that holds where `f(y) = y`, over its standard deviation.
    #[inline(always)]
    fn informed(self) -> Vector<S> {
        self.mean.mul_add(self.inverse_sd * self.inverse_sd, self.drive) * self.narrow_sd
    }

    #[inline(always)]
    fn choose(self, activation: Activation, uniform: Vector<S>) -> Choice<S> {
        let simd = uniform.simd();
        let (zero, one, sd) =
            (Vector::splat(simd, 0.0), Vector::splat(simd, 1.0), Vector::splat(simd, self.sd));
        let prior = self.mean * self.inverse_sd;
        let gain_at_one = self.curvature.mul_add(-0.5, self.drive);
        let off = Piece::half_line(zero, -sd, -prior);
        match activation {
            Activation::Probit => off.or(Piece::half_line(zero, sd, prior).raised(gain_at_one), uniform),
            Activation::Saturating => {
                let height_at_one = (prior - 0.5 * self.inverse_sd).mul_add(self.inverse_sd, gain_at_one);
                let full = Piece::half_line(one, sd, prior - self.inverse_sd).raised(height_at_one);
                let (between, beyond) = Piece::unit_interval(self.narrow_sd, self.informed(), height_at_one);
                let (inner, outer, total) = between.weight.beside(off.weight.beside(full.weight).2);
                let (is_between, rest) = split(inner, outer, uniform);
                let flat = off.or(full, rest);
                let uniform =
                    is_between.select((one - rest).mul_add(beyond, rest).min(BELOW_ONE), flat.uniform);
                Choice { piece: between.where_else(is_between, flat.piece), total, uniform }
            }
            _ => off.or(Piece::half_line(zero, self.narrow_sd, self.informed()), uniform),
        }
    }

    /// What [`Self::choose`] gives for a rectified unit, in two thirds of the steps: here the two
    /// bells' heights at zero serve both for the pieces' masses and for their odds.
    #[inline(always)]
    fn draw_rectified(self, uniform: Vector<S>) -> Vector<S> {
        let (silent_z, active_z) = (self.mean * -self.inverse_sd, self.informed());
        let (silent_height, silent_share) = height_and_share(silent_z);
        let (active_height, active_share) = height_and_share(active_z);
        let odds = silent_height / active_height * (self.narrow_sd * self.inverse_sd);
        let total = odds.mul_add(active_share, silent_share);
        let below = uniform * total;
        let is_silent = (below - silent_share).negative();
        let above = (Vector::splat(total.simd(), 1.0) - uniform) * total / odds;
        let z = is_silent.select(silent_z, active_z);
        // The shortcut fails in a far tail, and where both heights have stopped falling.
        let is_hard = (z + FAR_TAIL).min(Vector::splat(z.simd(), DEEP) - silent_z.min(active_z)).negative();
        let state = (z + upper_quantile(is_silent.select(below, above).min(BELOW_ONE))).max(LEAST_EXCESS)
            * is_silent.select(-self.sd, self.narrow_sd);
        if is_hard.any() {
            return is_hard.select(self.choose(Activation::Rectified, uniform).state(), state);
        }
        state
    }
}

/// `e^(-z^2/2)` and `Phi(z)`.
#[inline(always)]
fn height_and_share<S: Simd>(z: Vector<S>) -> (Vector<S>, Vector<S>) {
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
struct Piece<S: Simd> {
    edge: Vector<S>,
    step: Vector<S>,
    /// How many standard deviations the Gaussian's mean lies inside the piece.
    z: Vector<S>,
    /// `Phi(z)`
    share: Vector<S>,
    /// Its exponent is the log density at the piece's highest point, relative to just below zero.
    weight: Weight<S>,
}

impl<S: Simd> Piece<S> {
    #[inline(always)]
    fn half_line(edge: Vector<S>, step: Vector<S>, z: Vector<S>) -> Self {
        let (height, share) = height_and_share(z);
        let mass = z.negative().select(share / height, share) * (step.abs() * SQRT_TAU);
        let exponent = z.max(0.0) * z * 0.5;
        Self { edge, step, z, share, weight: Weight { mass, exponent } }
    }

    /// The piece on [0, 1], and the fraction of its half line that lies beyond the far end.
    /// It starts from the end nearer the mean, so that the fraction is small.
    #[inline(always)]
    fn unit_interval(sd: Vector<S>, z: Vector<S>, height_at_one: Vector<S>) -> (Self, Vector<S>) {
        let one = Vector::splat(z.simd(), 1.0);
        let width = one / sd;
        let from_one = z.above(width * 0.5);
        let z = from_one.select(width - z, z);
        let mut piece = Self::half_line(from_one.select(1.0, 0.0), from_one.select(-sd, sd), z);
        let drop = width * width.mul_add(-0.5, z) - piece.weight.exponent;
        let outside = mills_ratio(width - z, 1.0) * exp2_negative(drop.min(0.0) * (1.0 / LN_2)) * sd;
        let beyond = (outside / piece.weight.mass).min(BELOW_ONE);
        piece.weight.mass = piece.weight.mass * (one - beyond);
        (piece.raised(from_one.select(height_at_one, 0.0)), beyond)
    }

    #[inline(always)]
    fn raised(mut self, log_factor: Vector<S>) -> Self {
        self.weight.exponent = self.weight.exponent + log_factor;
        self
    }

    /// One of two pieces, in proportion to their weights.
    #[inline(always)]
    fn or(self, other: Self, uniform: Vector<S>) -> Choice<S> {
        let (own, rival, total) = self.weight.beside(other.weight);
        let (is_own, uniform) = split(own, rival, uniform);
        Choice { piece: self.where_else(is_own, other), total, uniform }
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

/// The piece that a draw fell in, the weight of all pieces, and where in the piece it fell.
#[derive(Clone, Copy)]
struct Choice<S: Simd> {
    piece: Piece<S>,
    total: Weight<S>,
    uniform: Vector<S>,
}

impl<S: Simd> Choice<S> {
    #[inline(always)]
    fn excess(self) -> Vector<S> {
        excess(self.piece.z, self.uniform * self.piece.share)
    }

    #[inline(always)]
    fn state(self) -> Vector<S> {
        self.excess().mul_add(self.piece.step, self.piece.edge)
    }

    #[inline(always)]
    fn surprise(self) -> Vector<S> {
        let (z, excess) = (self.piece.z, self.excess());
        let from_peak = excess - z.max(0.0);
        let fall = (from_peak * 0.5).mul_add(from_peak, -z.min(0.0) * excess);
        ln(self.total.mass) + (self.total.exponent - self.piece.weight.exponent) + fall
    }
}

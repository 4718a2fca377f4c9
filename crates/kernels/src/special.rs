//! Special functions on lanes, each good to a few parts in a million.
//!
//! `scripts/fit_approximations.py` derives the coefficients.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::Simd;

use crate::vector::Vector;

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Vector<S>, lowest_first: [f32; N]) -> Vector<S> {
    let mut sum = Vector::splat(x.simd(), lowest_first[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, lowest_first[power]);
    }
    sum
}

/// `2^x` for `x <= 0`. It stops at 2^-80, so that products of results stay clear of slow subnormals.
#[inline(always)]
pub(crate) fn exp2_negative<S: Simd>(x: Vector<S>) -> Vector<S> {
    // Adding this rounds to an integer and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let power = x.max(-80.0);
    let rounded = power + ROUND;
    let fraction =
        polynomial(power - (rounded - ROUND), [0.9999993, 0.6931218, 0.24024744, 0.05591786, 0.0095701]);
    (fraction.bits() + (rounded.bits() << 23)).vector()
}

/// The natural logarithm of a positive normal number.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    const MANTISSA: u32 = (1 << 23) - 1;
    let exponent = (x.bits() + FRAC_1_SQRT_2.to_bits().wrapping_neg()) & !MANTISSA;
    let near_one = (x.bits() - exponent).vector();
    let s = (near_one - 1.0) / (near_one + 1.0);
    let twice_atanh = s * polynomial(s * s, [2.0000002, 0.6665223, 0.4129619]);
    exponent.signed_value().mul_add(LN_2 / (1 << 23) as f32, twice_atanh)
}

/// `factor` times Mills's ratio `P(X > x) / density(x)` of the standard normal, for `x >= 0`.
#[inline(always)]
pub(crate) fn mills_ratio<S: Simd>(x: Vector<S>, factor: f32) -> Vector<S> {
    let mut coefficients =
        [0.27777666, 0.27793363, 0.25291157, 0.24123989, 0.04957721, 0.28255865, -0.12868069];
    for coefficient in &mut coefficients {
        *coefficient *= factor;
    }
    let t = Vector::splat(x.simd(), 3.6) / (x + 3.6);
    t * polynomial(t, coefficients)
}

/// The `x` with `P(X > x) = p` for a standard normal `X`, for `1e-18 < p < 1`.
#[inline(always)]
pub(crate) fn upper_quantile<S: Simd>(p: Vector<S>) -> Vector<S> {
    let centred = Vector::splat(p.simd(), 1.0) - (p + p);
    // Near the median the logarithm is mostly rounding, and its first Taylor term takes over.
    let w = (Vector::splat(p.simd(), -f32::EPSILON) - ln((p + p) * (Vector::splat(p.simd(), 2.0) - (p + p))))
        .max(centred * centred);
    let top = polynomial(w, [1.2533175, 0.23486497, 0.038694188, 0.0024399513]);
    let bottom = polynomial(w, [1.0, 0.17561103, 0.029125946, 0.0017294094]);
    (w.sqrt().bits() | (centred.bits() & (1 << 31))).vector() * (top / bottom)
}

//! The two precisions that kernels come in.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{Level, Simd, SimdFloat, SimdFloatElement, dispatch, f32x16, f64x8};
use ndarray::NdFloat;

/// `f32` or `f64`.
pub trait Real: NdFloat + faer::traits::RealField + SimdFloatElement + Default {
    /// As many as fill a cache line.
    type Line<S: Simd>: SimdFloat<S, Element = Self>;
    /// The length of a [`Self::Line`].
    const WIDTH: usize = 64 / size_of::<Self>();
    /// The gap between 1 and the next number.
    const ROUNDING: f64;

    /// The nearest number of this precision.
    fn of(value: f64) -> Self;

    /// The same number in double precision.
    fn wide(self) -> f64;

    /// `exp(-self)`, for `self >= 0`. In single precision, a loop of these vectorises.
    fn decay(self) -> Self;

    /// The natural logarithm of a positive normal number, likewise.
    fn logarithm(self) -> Self;
}

#[inline(always)]
fn single_decay(x: f32) -> f32 {
    // Adding this rounds to an integer and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let power = if x < 55.0 { x * -LOG2_E } else { 55.0 * -LOG2_E };
    let rounded = power + ROUND;
    let r = (power - (rounded - ROUND)) * LN_2;
    let square = r * r;
    let fraction = (1.0 + r)
        + square
            * ((0.5 + r * (1.0 / 6.0))
                + square * ((1.0 / 24.0 + r * (1.0 / 120.0)) + square * (1.0 / 720.0)));
    f32::from_bits(fraction.to_bits().wrapping_add(rounded.to_bits() << 23))
}

#[inline(always)]
fn single_logarithm(x: f32) -> f32 {
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) & !((1 << 23) - 1);
    let near_one = f32::from_bits(x.to_bits().wrapping_sub(exponent));
    let s = (near_one - 1.0) / (near_one + 1.0);
    let square = s * s;
    let twice_atanh = s * ((2.0 + square * (2.0 / 3.0)) + square * square * (0.4 + square * (2.0 / 7.0)));
    exponent as i32 as f32 * (LN_2 / (1 << 23) as f32) + twice_atanh
}

macro_rules! real {
    ($($type:ty: $line:ident, $decay:expr, $logarithm:expr);*) => {$(
        impl Real for $type {
            type Line<S: Simd> = $line<S>;
            const ROUNDING: f64 = <$type>::EPSILON as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn decay(self) -> Self {
                $decay(self)
            }

            #[inline(always)]
            fn logarithm(self) -> Self {
                $logarithm(self)
            }
        }
    )*};
}
real!(f32: f32x16, single_decay, single_logarithm; f64: f64x8, |x: f64| (-x).exp(), f64::ln);

/// Compiles plain loops for this CPU's widest vectors. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(job: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _simd => job())
}

/// The sum of `term` over pairs, in enough parts to vectorise.
#[inline(always)]
pub fn paired_sum<T: Real>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> T {
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut total = a_rest.iter().zip(b_rest).fold(T::of(0.0), |sum, (&a, &b)| sum + term(a, b));
    if !a_runs.is_empty() {
        let mut sums = [T::of(0.0); 16];
        for (a, b) in a_runs.iter().zip(b_runs) {
            for lane in 0..16 {
                sums[lane] += term(a[lane], b[lane]);
            }
        }
        // Seeing the pairs below, the compiler would vectorise the loop above only two at a time.
        let mut sums = std::hint::black_box(sums);
        for half in [8, 4, 2, 1] {
            for lane in 0..half {
                sums[lane] += sums[lane + half];
            }
        }
        total += sums[0];
    }
    total
}

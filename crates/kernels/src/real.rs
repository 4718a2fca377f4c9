//! The two precisions that kernels come in.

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
}

macro_rules! real {
    ($($type:ty: $line:ident),*) => {$(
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
        }
    )*};
}
real!(f32: f32x16, f64: f64x8);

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
        for half in [8, 4, 2, 1] {
            for lane in 0..half {
                sums[lane] += sums[lane + half];
            }
        }
        total += sums[0];
    }
    total
}

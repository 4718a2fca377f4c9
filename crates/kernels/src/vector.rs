//! [`Lanes`] in registers.
//!
//! Each operation covers several hardware vectors. A draw is one long chain of dependent steps, and
//! only this interleaving keeps the arithmetic units busy along it.

use std::ops::{Add, AddAssign, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*, u32x16};

use crate::{LANES, Lanes};

/// Lanes in one part.
pub(crate) const PART: usize = 16;
pub(crate) const PARTS: usize = LANES / PART;

/// Builds the parts of a result, without a closure that might fail to be inlined.
macro_rules! parts {
    ($i:ident => $part:expr) => {
        [
            {
                let $i = 0;
                $part
            },
            {
                let $i = 1;
                $part
            },
        ]
    };
}

/// A number per lane.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd>([f32x16<S>; PARTS]);

/// A 32-bit word per lane.
#[derive(Clone, Copy)]
pub(crate) struct Bits<S: Simd>([u32x16<S>; PARTS]);

/// A truth value per lane.
#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Simd>([mask32x16<S>; PARTS]);

/// A [`Vector`], or an `f32` that stands for the same value in every lane.
pub(crate) trait Operand<S: Simd>: Copy {
    fn part(self, simd: S, index: usize) -> f32x16<S>;
}

impl<S: Simd> Operand<S> for Vector<S> {
    #[inline(always)]
    fn part(self, _: S, index: usize) -> f32x16<S> {
        self.0[index]
    }
}

impl<S: Simd> Operand<S> for f32 {
    #[inline(always)]
    fn part(self, simd: S, _: usize) -> f32x16<S> {
        f32x16::splat(simd, self)
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd, T: Operand<S>> $operator<T> for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self(parts!(i => self.0[i].$method(other.part(self.simd(), i))))
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

macro_rules! bitwise {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator for Bits<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(parts!(i => self.0[i].$method(other.0[i])))
            }
        }
    )*};
}
bitwise!(Add add, Sub sub, BitOr bitor, BitXor bitxor);

macro_rules! bitwise_with_constant {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator<u32> for Bits<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: u32) -> Self {
                Self(parts!(i => self.0[i].$method(other)))
            }
        }
    )*};
}
bitwise_with_constant!(Add add, BitAnd bitand, BitOr bitor, Shl shl, Shr shr);

impl<S: Simd> Neg for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(parts!(i => -self.0[i]))
    }
}

impl<S: Simd> AddAssign<Vector<S>> for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, vector: Vector<S>) {
        self.store(self.load(vector.simd()) + vector);
    }
}

impl Lanes {
    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::of(simd, &self.0)
    }

    #[inline(always)]
    pub(crate) fn store<S: Simd>(&mut self, vector: Vector<S>) {
        vector.write(&mut self.0);
    }

    #[inline(always)]
    pub(crate) fn load_part<S: Simd>(&self, simd: S, index: usize) -> f32x16<S> {
        f32x16::from_slice(simd, &self.0[index * PART..][..PART])
    }

    #[inline(always)]
    pub(crate) fn store_part<S: Simd>(&mut self, index: usize, part: f32x16<S>) {
        part.store_slice(&mut self.0[index * PART..][..PART]);
    }
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn of(simd: S, values: &[f32; LANES]) -> Self {
        Self(parts!(i => f32x16::from_slice(simd, &values[i * PART..][..PART])))
    }

    #[inline(always)]
    pub fn write(self, values: &mut [f32; LANES]) {
        for (index, part) in self.0.into_iter().enumerate() {
            part.store_slice(&mut values[index * PART..][..PART]);
        }
    }

    /// The first parts of two vectors, and their second parts.
    #[inline(always)]
    pub fn regrouped(self, other: Self) -> (Self, Self) {
        (Self([self.0[0], other.0[0]]), Self([self.0[1], other.0[1]]))
    }

    /// The sum over the lanes.
    #[inline(always)]
    pub fn total(self) -> f32 {
        (self.0[0] + self.0[1]).reduce_sum()
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); PARTS])
    }

    #[inline(always)]
    pub fn simd(self) -> S {
        self.0[0].simd
    }

    /// `self * factor + term`
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        Self(parts!(i => self.0[i].mul_add(factor.part(self.simd(), i), term.part(self.simd(), i))))
    }

    #[inline(always)]
    pub fn max(self, other: impl Operand<S>) -> Self {
        Self(parts!(i => self.0[i].max(other.part(self.simd(), i))))
    }

    #[inline(always)]
    pub fn min(self, other: impl Operand<S>) -> Self {
        Self(parts!(i => self.0[i].min(other.part(self.simd(), i))))
    }

    #[inline(always)]
    pub fn above(self, other: impl Operand<S>) -> Mask<S> {
        Mask(parts!(i => self.0[i].simd_gt(other.part(self.simd(), i))))
    }

    /// Where the sign bit is set. A blend reads that bit directly, so this costs nothing.
    #[inline(always)]
    pub fn negative(self) -> Mask<S> {
        Mask(parts!(i => self.0[i].bitcast::<i32x16<S>>().simd_lt(0)))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(parts!(i => self.0[i].abs()))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(parts!(i => self.0[i].sqrt()))
    }

    #[inline(always)]
    pub fn bits(self) -> Bits<S> {
        Bits(parts!(i => self.0[i].bitcast()))
    }
}

impl<S: Simd> Bits<S> {
    /// The numbers that have these bits.
    #[inline(always)]
    pub fn vector(self) -> Vector<S> {
        Vector(parts!(i => self.0[i].bitcast()))
    }

    /// The words' values as signed integers.
    #[inline(always)]
    pub fn signed_value(self) -> Vector<S> {
        Vector(parts!(i => self.0[i].bitcast::<i32x16<S>>().to_float()))
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn select(self, if_true: impl Operand<S>, if_false: impl Operand<S>) -> Vector<S> {
        let simd = self.0[0].token();
        Vector(parts!(i => self.0[i].select(if_true.part(simd, i), if_false.part(simd, i))))
    }

    /// A bit for each lane.
    #[inline(always)]
    pub fn flags(self) -> u32 {
        (self.0[0].to_bitmask() | self.0[1].to_bitmask() << PART) as u32
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        let mut any = self.0[0];
        for &part in &self.0[1..] {
            any |= part;
        }
        any.any_true()
    }
}

/// Runs `work` in a function of its own. Copying a long kernel into every caller would cost minutes of compiling.
#[inline(never)]
pub(crate) fn apart<S: Simd, T>(simd: S, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}

//! One number for each of a batch of independent problems.

use std::ops::{Deref, DerefMut};

/// The number of logical lanes. It is the same on every CPU.
pub const LANES: usize = 32;

/// One value per lane.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    /// The same value in every lane.
    pub const fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    /// The value of each lane, from its index.
    #[inline(always)]
    pub fn from_fn(value: impl FnMut(usize) -> f32) -> Self {
        Self(std::array::from_fn(value))
    }
}

impl Default for Lanes {
    #[inline(always)]
    fn default() -> Self {
        Self::splat(0.0)
    }
}

impl Deref for Lanes {
    type Target = [f32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Lanes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

//! Random streams that are named rather than shared, so that threads cannot reorder them.

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::{
    LANES, Lanes,
    special::upper_quantile,
    vector::{PART, PARTS},
};

/// The name of a random stream: a seed, refined by step, block, row or anything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u64);

impl Key {
    /// The root of every stream that follows from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(0).with(seed)
    }

    /// An independent stream for each `label` (SplitMix64's mixing function).
    #[must_use]
    pub fn with(self, label: u64) -> Self {
        let mut x = self.0.wrapping_add(label.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(x ^ (x >> 31))
    }

    /// An independent stream for each purpose.
    #[must_use]
    pub fn named(self, purpose: &str) -> Self {
        purpose.bytes().fold(self, |key, byte| key.with(byte.into()))
    }

    /// A stream that depends on a row's contents. Every NaN counts alike, as do 0 and -0.
    #[must_use]
    pub fn with_values(self, values: impl IntoIterator<Item = f64>) -> Self {
        let bits = |x: f64| if x.is_nan() { u64::MAX } else { (x + 0.0).to_bits() };
        values.into_iter().fold(self, |key, x| key.with(bits(x)))
    }

    /// The stream as a scalar generator.
    pub fn rng(self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.0)
    }
}

/// One xoshiro128+ generator per lane.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Streams([[u32; LANES]; 4]);

impl Streams {
    /// Gives each lane the stream that `key` names for it.
    pub fn new(mut key: impl FnMut(usize) -> Key) -> Self {
        let mut words = [[0; LANES]; 4];
        for lane in 0..LANES {
            let key = key(lane);
            for (index, word) in words.iter_mut().enumerate() {
                word[lane] = (key.with(index as u64).0 >> 32) as u32;
            }
        }
        Self(words)
    }

    /// Gives the lanes streams that all follow from one key.
    pub fn of(key: Key) -> Self {
        let mut words = [[0; LANES]; 4];
        for (label, pair) in (0..).zip(words.as_flattened_mut().as_chunks_mut().0) {
            let bits = key.with(label).0;
            *pair = [bits as u32, (bits >> 32) as u32];
        }
        Self(words)
    }

    /// At least `count` draws from the open unit interval.
    pub fn uniforms(&mut self, count: usize) -> impl Iterator<Item = f32> + use<> {
        let mut out = vec![Lanes::default(); count.div_ceil(LANES)];
        dispatch!(Level::new(), simd => self.fill_uniform(simd, &mut out));
        out.into_iter().flat_map(|lanes| lanes.0)
    }

    /// At least `count` standard normal draws.
    pub fn normals(&mut self, count: usize) -> impl Iterator<Item = f32> + use<> {
        let mut out = vec![Lanes::default(); count.div_ceil(LANES)];
        self.fill_normal(&mut out);
        out.into_iter().flat_map(|lanes| lanes.0)
    }

    /// Fills `out` with standard normal draws.
    pub fn fill_normal(&mut self, out: &mut [Lanes]) {
        dispatch!(Level::new(), simd => {
            self.fill_uniform(simd, out);
            for lanes in out {
                lanes.store(upper_quantile(lanes.load(simd)));
            }
        });
    }

    /// Fills `out` with the midpoints of 2^23 equal cells of the unit interval, so never 0 or 1.
    #[inline(always)]
    pub(crate) fn fill_uniform<S: Simd>(&mut self, simd: S, out: &mut [Lanes]) {
        for part in 0..PARTS {
            let [a, b, c, d] = self.0.each_mut().map(|words| &mut words[part * PART..][..PART]);
            let (mut s0, mut s1) = (u32x16::from_slice(simd, a), u32x16::from_slice(simd, b));
            let (mut s2, mut s3) = (u32x16::from_slice(simd, c), u32x16::from_slice(simd, d));
            for lanes in &mut *out {
                let one_to_two: f32x16<S> = (((s0 + s3) >> 9) | 1f32.to_bits()).bitcast();
                lanes.store_part(part, one_to_two - (1.0 - f32::EPSILON / 2.0));
                (s2, s3) = (s2 ^ s0, s3 ^ s1);
                (s0, s1, s2, s3) = (s0 ^ s3, s1 ^ s2, s2 ^ (s1 << 9), (s3 << 11) | (s3 >> 21));
            }
            for (state, words) in [(s0, a), (s1, b), (s2, c), (s3, d)] {
                state.store_slice(words);
            }
        }
    }
}

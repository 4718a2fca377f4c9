//! The weights from one layer to another, and a 16-bit copy of them for learning.
//!
//! Summing rows of a large matrix is bound by the caches. The copy is half the size, and a vector holds twice as
//! many of its weights. They are rounded to 1/256, or more coarsely where a sum could otherwise overflow.

use fearless_simd::{Level, dispatch, f32x16, i16x32, i32x16, prelude::*, u32x16};

use super::{Padded, Sparse};
use crate::{
    LANES, Lanes,
    lateral::transpose,
    paired_sum,
    vector::{Bits, PART, Vector},
    vectorised,
};

/// Steps in a weight of one: at most, and the fewest that are any use.
const FINEST: f32 = 256.0;
const COARSEST: f32 = 48.0;

/// A smaller matrix stays in the nearer caches as it is.
const LEAST_WEIGHTS: usize = 1 << 14;

/// The columns in a panel.
const WIDTH: usize = 2 * LANES;

/// A weight matrix with a row for each input.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    /// The weights themselves.
    pub exact: Padded,
    /// Steps in a weight of one, if there is to be a copy.
    scale: Option<f32>,
    /// For each panel and input, two runs of 16 words. A word holds the weights of columns that are 16 apart.
    coarse: Vec<Vec<Lanes>>,
}

impl From<Padded> for Wiring {
    fn from(exact: Padded) -> Self {
        Self { exact, ..Self::default() }
    }
}

/// Two weights in each word.
#[inline(always)]
fn paired<S: Simd>(low: Vector<S>, high: Vector<S>, scale: f32) -> Bits<S> {
    // Adding this rounds to an integer and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    (low.mul_add(scale, ROUND).bits() & 0xffff) | (high.mul_add(scale, ROUND).bits() << 16)
}

/// Some panels of a coarse copy, which can be brought up to date by themselves.
pub struct Stale<'a> {
    source: &'a Padded,
    is_transposed: bool,
    scale: f32,
    first: usize,
    panels: &'a mut [Vec<Lanes>],
}

impl Stale<'_> {
    /// Rounds their weights anew.
    pub fn refresh(self) {
        let (Self { source, is_transposed, scale, first, panels }, nothing) = (self, &[0.0; LANES]);
        dispatch!(Level::new(), simd => if is_transposed {
            let mut square = [Lanes::default(); LANES];
            for (top, panel) in (first * WIDTH..).step_by(WIDTH).zip(panels) {
                let rows: [_; WIDTH] = std::array::from_fn(|row| if top + row < source.rows() { source.lines(top + row) } else { &[] });
                for (band, inputs) in panel.chunks_mut(LANES).enumerate() {
                    for (word, lanes) in square.iter_mut().enumerate() {
                        let row = word / PART * LANES + word % PART;
                        let (low, high) = (rows[row].get(band).unwrap_or(nothing), rows[row + PART].get(band).unwrap_or(nothing));
                        lanes.store(paired(Vector::of(simd, low), Vector::of(simd, high), scale).vector());
                    }
                    transpose(simd, &mut square);
                    inputs.copy_from_slice(&square[..inputs.len()]);
                }
            }
        } else {
            // The last rows to have changed are still in the cache.
            for row in (0..source.rows()).rev() {
                for (lines, panel) in source.lines(row)[2 * first..].chunks(2).zip(&mut *panels) {
                    let (low, high) = Vector::of(simd, &lines[0]).regrouped(Vector::of(simd, lines.get(1).unwrap_or(nothing)));
                    panel[row].store(paired(low, high, scale).vector());
                }
            }
        });
    }
}

impl Wiring {
    /// Decides on a coarse copy, for [`Self::coarsen`] to make. Do so again whenever the weights have grown much.
    pub fn gauge(&mut self) {
        let (weights, mut sums) = (&self.exact, vec![0.0; self.exact.columns()]);
        vectorised(
            #[inline(always)]
            || {
                for row in 0..weights.rows() {
                    sums.iter_mut().zip(weights.row(row)).for_each(|(sum, weight)| *sum += weight.abs());
                }
            },
        );
        self.scale = scale(weights, sums.into_iter());
    }

    /// The same for [`Self::mirror`].
    pub fn gauge_mirror(&mut self, other: &Padded) {
        let sum = |row| {
            vectorised(
                #[inline(always)]
                || paired_sum(other.row(row), other.row(row), |weight, _| weight.abs()),
            )
        };
        self.scale = scale(other, (0..other.rows()).map(sum));
    }

    /// From now on, rows of 0, 1 and -1 meet the coarse copy, if there is to be one. Here it is in so many
    /// parts, to be refreshed from the weights.
    pub fn coarsen(&mut self, parts: usize) -> Vec<Stale<'_>> {
        self.scale.map_or(Vec::new(), |scale| stale(&mut self.coarse, &self.exact, false, scale, parts))
    }

    /// Becomes the transpose of `other`. If that is to be coarse, it has no exact weights, and no other rows may come.
    pub fn mirror<'a>(&'a mut self, other: &'a Padded, parts: usize) -> Vec<Stale<'a>> {
        self.exact = if self.scale.is_some() { Padded::default() } else { other.transposed() };
        self.scale.map_or(Vec::new(), |scale| stale(&mut self.coarse, other, true, scale, parts))
    }

    /// `out += inputs weights`. A row's sums do not depend on its company.
    pub fn add_to(&self, inputs: &Sparse, out: &mut Padded) {
        let Some(step) = self.scale.filter(|_| !self.coarse.is_empty()).map(f32::recip) else {
            return inputs.add_product(&self.exact, out);
        };
        let (stride, mut rows, mut is_signed) = (out.stride(), Vec::with_capacity(inputs.rows()), false);
        for (row, out) in out.flat_mut().chunks_exact_mut(stride).enumerate() {
            // The bits that differ from those of 1.
            let odd = inputs.row(row).iter().fold(0, |odd, entry| odd | (entry.1.to_bits() ^ 1f32.to_bits()));
            if odd << 1 == 0 {
                is_signed |= odd != 0;
                rows.push((inputs.row(row), out));
            } else {
                inputs.add_part(row..row + 1, &self.exact, out);
            }
        }
        dispatch!(Level::new(), simd => for (index, panel) in self.coarse.iter().enumerate() {
            for (entries, out) in &mut rows {
                let sums = if is_signed { sum::<_, true>(simd, entries, panel) } else { sum::<_, false>(simd, entries, panel) };
                for (line, sum) in out[index * WIDTH..].as_chunks_mut::<LANES>().0.iter_mut().zip(sums) {
                    let words: i32x16<_> = sum.bitcast();
                    for (out, part) in line.chunks_exact_mut(PART).zip([(words << 16) >> 16, words >> 16]) {
                        let part: f32x16<_> = part.to_float();
                        part.mul_add(step, f32x16::from_slice(simd, out)).store_slice(out);
                    }
                }
            }
        });
    }
}

/// `reaches` are the sums of the sizes of each output's weights. A margin lets them grow.
fn scale(weights: &Padded, reaches: impl Iterator<Item = f32>) -> Option<f32> {
    let scale = (0.8 * f32::from(i16::MAX) / reaches.fold(0.0, f32::max)).min(FINEST);
    (weights.rows() * weights.columns() >= LEAST_WEIGHTS && scale >= COARSEST).then_some(scale)
}

fn stale<'a>(
    coarse: &'a mut Vec<Vec<Lanes>>,
    source: &'a Padded,
    is_transposed: bool,
    scale: f32,
    parts: usize,
) -> Vec<Stale<'a>> {
    let [inputs, outputs] =
        if is_transposed { [source.columns(), source.rows()] } else { [source.rows(), source.columns()] };
    coarse.resize_with(outputs.div_ceil(WIDTH), || vec![Lanes::default(); inputs]);
    let size = coarse.len().div_ceil(parts);
    let part = |(index, panels)| Stale { source, is_transposed, scale, first: index * size, panels };
    coarse.chunks_mut(size).enumerate().map(part).collect()
}

#[inline(always)]
fn sum<S: Simd, const IS_SIGNED: bool>(simd: S, entries: &[(u32, f32)], panel: &[Lanes]) -> [i16x32<S>; 2] {
    let mut sums = [i16x32::splat(simd, 0); 2];
    for &(input, value) in entries {
        let words = &panel[input as usize];
        let sign: i16x32<S> = (u32x16::splat(simd, value.to_bits()).bitcast::<i32x16<S>>() >> 31).bitcast();
        for (part, sum) in sums.iter_mut().enumerate() {
            let weights: i16x32<S> = words.load_part(simd, part).bitcast();
            *sum = sum.saturating_add(if IS_SIGNED { weights * (sign | 1) } else { weights });
        }
    }
    sums
}

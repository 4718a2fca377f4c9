//! The lateral input `sum over k != j of M_jk f_k` during a sweep.
//!
//! Units are taken in blocks. Within a block the sum is dense and runs across lanes. In a wide layer
//! most outputs are zero, so the input from other blocks is summed lane by lane, over the active
//! units alone.

use std::{cell::Cell, ops::Range};

use fearless_simd::{f32x8, prelude::*};
use ndarray::{ArrayView2, s};

use crate::{Activation, LANES, Lanes, Regimes, Weights, vector::Vector};

/// A block has as many units as there are lanes, so that either can lie along a vector.
const BLOCK: usize = LANES;

/// Narrower layers are faster as a single block.
const WIDE: usize = 112;

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub units: Range<usize>,
    /// Among the block's own units, with zeros on the diagonal and between units that are never active together.
    pub within: Weights,
    /// From each unit of the layer. Empty if the block is the whole layer.
    from_others: Vec<Lanes>,
}

impl Block {
    pub fn split(lateral: ArrayView2<f64>, activation: &Activation) -> Vec<Self> {
        let count = lateral.nrows();
        let is_sparse = match activation {
            Activation::Piecewise(regimes) => *regimes == Regimes::saturating(),
            _ => activation.is_flat_below_zero(),
        };
        let (size, group) = (if count >= WIDE && is_sparse { BLOCK } else { count }, activation.group());
        let block = |first: usize| {
            let units = first..count.min(first + size);
            let mut within = lateral.slice(s![units.clone(), units.clone()]).to_owned();
            for first in (0..units.len()).step_by(group) {
                within.slice_mut(s![first..first + group, first..first + group]).fill(0.0);
            }
            let mut from_others = vec![Lanes::default(); if size < count { count } else { 0 }];
            for (packed, weights) in
                from_others.iter_mut().zip(lateral.slice(s![.., units.clone()]).outer_iter())
            {
                packed.iter_mut().zip(weights).for_each(|(packed, &weight)| *packed = weight as f32);
            }
            Self { units, within: Weights::new(within.view()), from_others }
        };
        (0..count).step_by(size).map(block).collect()
    }
}

/// Active units are queued this many at a time, which spares a branch that cannot be predicted.
const BURST: usize = 8;

thread_local! {
    /// The queues' memory, kept because clearing it would cost a twentieth of a sweep.
    static SPARE: Cell<Vec<(u32, f32)>> = const { Cell::new(Vec::new()) };
}

/// Each lane's queue of active units and their outputs. A block leaves from the front when its turn
/// comes, and joins at the back once it is redrawn.
pub(crate) struct Active {
    entries: Vec<(u32, f32)>,
    /// Where each lane's queue ends in `entries`, and where it ended after each block joined.
    back: [usize; LANES],
    marks: Vec<[usize; LANES]>,
    /// The input to the present block from all the others.
    pub gathered: [Lanes; BLOCK],
}

impl Drop for Active {
    fn drop(&mut self) {
        SPARE.set(std::mem::take(&mut self.entries));
    }
}

impl Active {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, blocks: &[Block], outputs: &[Lanes]) -> Self {
        // An odd stride keeps the lanes' queues out of each other's cache sets.
        let stride = 2 * outputs.len() + BURST + 1;
        let mut entries = SPARE.take();
        entries.resize(entries.len().max(LANES * stride), (0, 0.0));
        let mut active = Self {
            entries,
            back: std::array::from_fn(|lane| lane * stride),
            marks: Vec::with_capacity(2 * blocks.len()),
            gathered: [Lanes::default(); BLOCK],
        };
        for block in blocks {
            active.join(simd, block, outputs);
        }
        active
    }

    #[inline(always)]
    pub fn join<S: Simd>(&mut self, simd: S, block: &Block, outputs: &[Lanes]) {
        let outputs = &outputs[block.units.clone()];
        let mut flags = Vector::splat(simd, 0.0).bits();
        for output in outputs.iter().rev() {
            flags = (flags << 1) | output.load(simd).above(0.0).select(f32::from_bits(1), 0.0).bits();
        }
        let mut words = Lanes::default();
        words.store(flags.vector());
        let last = outputs.len().saturating_sub(1);
        for (lane, back) in self.back.iter_mut().enumerate() {
            let mut places = words[lane].to_bits();
            let end = *back + places.count_ones() as usize;
            loop {
                for entry in &mut self.entries[*back..][..BURST] {
                    let place = (places.trailing_zeros() as usize).min(last);
                    *entry = ((block.units.start + place) as u32, outputs[place][lane]);
                    places &= places.wrapping_sub(1);
                }
                if places == 0 {
                    break;
                }
                *back += BURST;
            }
            *back = end;
        }
        self.marks.push(self.back);
    }

    #[inline(always)]
    pub fn gather<S: Simd>(&mut self, simd: S, index: usize, block: &Block) {
        for (lane, (&front, &back)) in self.marks[index].iter().zip(&self.back).enumerate() {
            // Two sums take turns, so that neither waits for its own last step.
            let [mut even, mut odd] = [Vector::splat(simd, 0.0); 2];
            self.entries[back] = (0, 0.0);
            for [first, second] in self.entries[front..=back].as_chunks().0 {
                even = block.from_others[first.0 as usize].load(simd).mul_add(first.1, even);
                odd = block.from_others[second.0 as usize].load(simd).mul_add(second.1, odd);
            }
            self.gathered[lane].store(even + odd);
        }
        transpose(simd, &mut self.gathered);
    }
}

#[inline(always)]
pub(crate) fn transpose<S: Simd>(simd: S, square: &mut [Lanes; LANES]) {
    let original = *square;
    for (top, rows) in original.as_chunks::<4>().0.iter().enumerate() {
        for (left, columns) in square.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut tile = [f32x8::splat(simd, 0.0); 4];
            for (part, row) in tile.iter_mut().zip(rows) {
                *part = f32x8::from_slice(simd, &row[8 * left..][..8]);
            }
            let [a, b, c, d] = tile;
            let (ac, bd) = (a.interleave(c), b.interleave(d));
            let (low, high) = (ac.0.interleave(bd.0), ac.1.interleave(bd.1));
            for (pair, values) in
                columns.as_chunks_mut::<2>().0.iter_mut().zip([low.0, low.1, high.0, high.1])
            {
                let (first, second) = values.split();
                first.store_slice(&mut pair[0][4 * top..][..4]);
                second.store_slice(&mut pair[1][4 * top..][..4]);
            }
        }
    }
}

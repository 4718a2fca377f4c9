//! Rows that list their nonzero values, and their product with a matrix.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::Padded;
use crate::{
    LANES,
    vector::{PART, Vector},
};

/// A sparse matrix, row by row.
#[derive(Clone, Debug)]
pub struct Sparse {
    /// Where each row begins, and where the last ends.
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
}

impl Default for Sparse {
    fn default() -> Self {
        Self { starts: vec![0], entries: Vec::new() }
    }
}

impl Sparse {
    /// The nonzero values of a matrix.
    pub fn of(matrix: &Padded) -> Self {
        Self::changes(&Padded::zeros(1, matrix.columns()), matrix)
    }

    /// `new - old`, where each row of `old` stands for equally many of `new`.
    pub fn changes(old: &Padded, new: &Padded) -> Self {
        let (rows, pairs) = (new.rows(), new.columns().div_ceil(2 * LANES));
        let group = (rows / old.rows().max(1)).max(1);
        // The changes are first marked in bits, 64 to a word, so that the list can be made to measure.
        let (mut words, mut starts) = (vec![0u64; rows * pairs], vec![0; rows + 1]);
        dispatch!(Level::new(), simd => {
            for (row, words) in words.chunks_exact_mut(pairs.max(1)).enumerate() {
                for (index, (old, new)) in old.lines(row / group).iter().zip(new.lines(row)).enumerate() {
                    let flags = (Vector::of(simd, new) - Vector::of(simd, old)).abs().above(0.0).flags();
                    words[index / 2] |= u64::from(flags) << (index % 2 * LANES);
                }
                starts[row + 1] = starts[row] + words.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            }
            let (mut entries, mut places) = (Vec::with_capacity(starts[rows]), vec![0; new.columns() + 2 * LANES]);
            for (row, words) in words.chunks_exact(pairs.max(1)).enumerate() {
                let mut count = 0;
                for (first, mut word) in (0..).step_by(2 * LANES).zip(words.iter().copied()) {
                    let ones = word.count_ones() as usize;
                    // Whole bursts spare most of the branches that cannot be predicted.
                    for burst in places[count..].as_chunks_mut::<8>().0.iter_mut().take(ones.div_ceil(8)) {
                        for place in burst {
                            (*place, word) = (first + word.trailing_zeros(), word & word.wrapping_sub(1));
                        }
                    }
                    count += ones;
                }
                let (old, new) = (old.row(row / group), new.row(row));
                entries.extend(places[..count].iter().map(|&place| (place, new[place as usize] - old[place as usize])));
            }
            Self { starts, entries }
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The columns and values of all the rows.
    pub fn entries(&self) -> &[(u32, f32)] {
        &self.entries
    }

    /// The columns and values of one row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    /// The transpose of the parts, one under another, with a last row that holds `-centres`. Each
    /// column is multiplied by its one of `scales`.
    pub fn centred_transpose(parts: &[&Self], centres: &[f32], scales: &[f32]) -> Self {
        let mut starts = vec![1; centres.len() + 1];
        starts[0] = 0;
        for part in parts {
            part.entries.iter().for_each(|entry| starts[entry.0 as usize + 1] += 1);
        }
        (0..centres.len()).for_each(|column| starts[column + 1] += starts[column]);
        let (mut entries, mut next, mut count) = (vec![(0, 0.0); starts[centres.len()]], starts.clone(), 0);
        for row in parts.iter().flat_map(|part| (0..part.rows()).map(|row| part.row(row))) {
            for &(column, value) in row {
                let next = &mut next[column as usize];
                entries[*next] = (count, value * scales[column as usize]);
                *next += 1;
            }
            count += 1;
        }
        for ((&last, centre), scale) in next.iter().zip(centres).zip(scales) {
            entries[last] = (count, -centre * scale);
        }
        Self { starts, entries }
    }

    /// `out += self matrix`
    pub fn add_product(&self, matrix: &Padded, out: &mut Padded) {
        assert_eq!((self.rows(), matrix.columns()), (out.rows(), out.columns()));
        self.add_part(0..self.rows(), matrix, out.flat_mut());
    }

    /// The same for some rows, where `out` holds those alone. A row's sums do not depend on its company.
    pub fn add_part(&self, rows: Range<usize>, matrix: &Padded, out: &mut [f32]) {
        const BAND: usize = 64;
        for (first, out) in rows.clone().step_by(BAND).zip(out.chunks_mut(BAND * matrix.stride())) {
            self.add_band(first..rows.end.min(first + BAND), matrix, out);
        }
    }

    /// A narrow panel of the matrix stays in the nearest cache while every row passes over it.
    fn add_band(&self, rows: Range<usize>, matrix: &Padded, out: &mut [f32]) {
        let (lines, mut done) = (matrix.columns().div_ceil(PART), 0);
        dispatch!(Level::new(), simd => for left in (1..=lines.div_ceil(5)).rev() {
            let (width, rows, column) = ((lines - done).div_ceil(left), rows.clone(), done * PART);
            match width {
                1 => self.add_panel::<_, 1>(simd, rows, matrix, column, out),
                2 => self.add_panel::<_, 2>(simd, rows, matrix, column, out),
                3 => self.add_panel::<_, 3>(simd, rows, matrix, column, out),
                4 => self.add_panel::<_, 4>(simd, rows, matrix, column, out),
                _ => self.add_panel::<_, 5>(simd, rows, matrix, column, out),
            }
            done += width;
        });
    }

    #[inline(always)]
    fn add_panel<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        rows: Range<usize>,
        matrix: &Padded,
        column: usize,
        out: &mut [f32],
    ) {
        let (stride, Some(panel)) = (matrix.stride(), matrix.flat().get(column..)) else { return };
        let Some(last) = panel.len().checked_sub(WIDTH * PART) else { return };
        for (row, out) in rows.zip(out.chunks_exact_mut(stride)) {
            let out = &mut out[column..][..WIDTH * PART];
            let mut sums = [f32x16::splat(simd, 0.0); WIDTH];
            for &(index, value) in self.row(row) {
                let first = index as usize * stride;
                assert!(first <= last);
                let weights = &panel[first..first + WIDTH * PART];
                for (part, sum) in sums.iter_mut().enumerate() {
                    *sum = f32x16::from_slice(simd, &weights[part * PART..][..PART]).mul_add(value, *sum);
                }
            }
            for (out, sum) in out.chunks_exact_mut(PART).zip(sums) {
                (f32x16::from_slice(simd, out) + sum).store_slice(out);
            }
        }
    }
}

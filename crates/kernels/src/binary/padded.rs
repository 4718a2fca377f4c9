//! A matrix whose rows are whole, aligned vectors.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::{LANES, Lanes, lateral::transpose};

/// A single-precision matrix. Each row runs on past its columns to a whole number of vectors.
#[derive(Debug, Default)]
pub struct Padded {
    columns: usize,
    stride: usize,
    values: Vec<f32>,
    /// Where the first cache line begins.
    first: usize,
}

impl Clone for Padded {
    fn clone(&self) -> Self {
        self.repeated(1)
    }
}

impl Padded {
    fn with_room(rows: usize, columns: usize) -> Self {
        // Rows that lie a large power of two apart would fight over a few sets of the cache.
        let lines = columns.div_ceil(LANES).max(1);
        let stride = LANES * (lines + usize::from(lines.is_multiple_of(4)));
        let mut values = Vec::<f32>::with_capacity(rows * stride + 16);
        let first = values.as_ptr().align_offset(64) % 16;
        values.resize(first, 0.0);
        Self { columns, stride, values, first }
    }

    /// All zero.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut zeros = Self::with_room(rows, columns);
        zeros.values.resize(zeros.first + rows * zeros.stride, 0.0);
        zeros
    }

    /// A copy of `matrix`, with zeros past its columns.
    pub fn of<T: crate::Real>(matrix: ArrayView2<T>) -> Self {
        let (mut padded, matrix) = (Self::zeros(matrix.nrows(), matrix.ncols()), matrix.as_standard_layout());
        let values = matrix.as_slice().expect("in standard layout");
        crate::vectorised(
            #[inline(always)]
            || {
                for (row, values) in values.chunks_exact(matrix.ncols().max(1)).enumerate() {
                    padded
                        .row_mut(row)
                        .iter_mut()
                        .zip(values)
                        .for_each(|(to, from)| *to = from.wide() as f32);
                }
            },
        );
        padded
    }

    /// One row, with `padding` past its columns.
    pub fn single(values: ArrayView1<f64>, padding: f32) -> Self {
        let mut padded = Self::of(values.insert_axis(ndarray::Axis(0)));
        padded.values[padded.first + padded.columns..].fill(padding);
        padded
    }

    /// Each row `times` over.
    #[must_use]
    pub fn repeated(&self, times: usize) -> Self {
        let mut all = Self::with_room(self.rows() * times, self.columns);
        for row in self.flat().chunks_exact(all.stride) {
            (0..times).for_each(|_| all.values.extend_from_slice(row));
        }
        all
    }

    /// A copy of some rows.
    #[must_use]
    pub fn select(&self, rows: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut some = Self::with_room(rows.len(), self.columns);
        rows.for_each(|row| some.values.extend_from_slice(&self.flat()[row * self.stride..][..self.stride]));
        some
    }

    /// The rows of all the parts, which are equally wide, and then `spare` rows of zeros.
    pub fn stacked(parts: &[&Self], spare: usize) -> Self {
        let rows = parts.iter().map(|part| part.rows()).sum::<usize>() + spare;
        let mut all = Self::with_room(rows, parts[0].columns);
        parts.iter().for_each(|part| all.values.extend_from_slice(part.flat()));
        all.values.resize(all.first + rows * all.stride, 0.0);
        all
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.flat().len() / self.stride.max(1)
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// From the start of one row to that of the next.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// All the rows, with their padding.
    #[inline(always)]
    pub fn flat(&self) -> &[f32] {
        &self.values[self.first..]
    }

    /// Likewise.
    #[inline(always)]
    pub fn flat_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.first..]
    }

    #[inline(always)]
    fn place(&self, row: usize, length: usize) -> Range<usize> {
        self.first + row * self.stride..self.first + row * self.stride + length
    }

    /// One row's columns.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[self.place(row, self.columns)]
    }

    /// Likewise.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let place = self.place(row, self.columns);
        &mut self.values[place]
    }

    #[inline(always)]
    pub(super) fn lines(&self, row: usize) -> &[[f32; LANES]] {
        self.values[self.place(row, self.columns.next_multiple_of(LANES))].as_chunks().0
    }

    #[inline(always)]
    pub(super) fn lines_mut(&mut self, row: usize) -> &mut [[f32; LANES]] {
        let place = self.place(row, self.columns.next_multiple_of(LANES));
        self.values[place].as_chunks_mut().0
    }

    /// Whether any value is NaN.
    pub fn has_gaps(&self) -> bool {
        crate::vectorised(
            #[inline(always)]
            || self.flat().iter().fold(false, |any, x| any | x.is_nan()),
        )
    }

    /// The matrix in double precision.
    pub fn wide(&self) -> Array2<f64> {
        let mut values = Vec::with_capacity(self.rows() * self.columns);
        (0..self.rows()).for_each(|row| values.extend(self.row(row).iter().map(|&x| f64::from(x))));
        Array2::from_shape_vec((self.rows(), self.columns), values).expect("sized to fit")
    }

    /// Its transpose.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let mut other = Self::zeros(self.columns, self.rows());
        dispatch!(Level::new(), simd => for band in 0..self.columns.div_ceil(LANES) {
            for top in (0..self.rows()).step_by(LANES) {
                let mut square = [Lanes::default(); LANES];
                square.iter_mut().zip(top..self.rows()).for_each(|(lanes, row)| lanes.0 = self.lines(row)[band]);
                transpose(simd, &mut square);
                square.iter().zip(band * LANES..self.columns).for_each(|(lanes, row)| other.lines_mut(row)[top / LANES] = lanes.0);
            }
        });
        other
    }
}

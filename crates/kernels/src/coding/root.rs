//! A lower-triangular `R` such that `R'R` is the inverse of the active atoms' Gram matrix.
//!
//! Unlike a Cholesky factor it is applied by multiplying, so no step waits for the one before.

use fearless_simd::prelude::*;

use super::lines::{Lines, add_rows, load, store};
use crate::Real;

pub(super) struct InverseRoot<T> {
    /// Zero above the diagonal, as far as each row's line and the line of the rows that share a pass with it.
    rows: Lines<T>,
    pub size: usize,
}

impl<T: Real> InverseRoot<T> {
    pub fn new(capacity: usize) -> Self {
        Self { rows: Lines::new(capacity + 1, capacity + 1), size: 0 }
    }

    /// The length of a vector with an entry for each row and one more, in whole lines.
    #[inline(always)]
    pub fn span(&self) -> usize {
        (self.size + 1).next_multiple_of(T::WIDTH)
    }

    /// Sets `out` to `R'R vector`, and returns `|R vector|^2`.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, vector: &[T], out: &mut [T]) -> T {
        let (zero, mut total) = (T::Line::splat(simd, T::of(0.0)), T::of(0.0));
        (0..self.span() / T::WIDTH).for_each(|line| store(zero, out, line));
        for first in (0..self.size).step_by(4) {
            let length = (first + 1).next_multiple_of(T::WIDTH);
            let (vector, mut rows, mut sums) = (&vector[..length], [&vector[..length]; 4], [zero; 4]);
            for (index, row) in rows.iter_mut().enumerate() {
                *row = &self.rows.row((first + index).min(self.size - 1))[..length];
            }
            for line in 0..length / T::WIDTH {
                let values = load(simd, vector, line);
                for index in 0..4 {
                    sums[index] = load(simd, rows[index], line).mul_add(values, sums[index]);
                }
            }
            let mut weights = [T::of(0.0); 4];
            for index in 0..4 {
                weights[index] =
                    sums[index].reduce_sum() * T::of(f64::from(u8::from(first + index < self.size)));
            }
            total += (weights[0] * weights[0] + weights[1] * weights[1])
                + (weights[2] * weights[2] + weights[3] * weights[3]);
            add_rows(simd, &mut out[..length], rows, weights);
        }
        total
    }

    /// Takes on an atom, given its regression on the others and the squared length of what is left.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, simd: S, regression: &[T], left: T) {
        let (span, scale) = (self.span(), left.sqrt().recip());
        let row = self.rows.row_mut(self.size);
        for line in 0..span / T::WIDTH {
            store(load(simd, regression, line) * -scale, row, line);
        }
        row[self.size] = scale;
        self.size += 1;
    }

    /// Drops the atom at `place`, and sets `lost` so that the inverse, before that place was closed up, fell by
    /// `lost' lost`.
    #[inline(always)]
    pub fn remove<S: Simd>(&mut self, simd: S, place: usize, lost: &mut [T]) {
        let (stride, span, own) = (self.rows.stride(), self.span(), (place + 1).next_multiple_of(T::WIDTH));
        lost[..own].copy_from_slice(&self.rows.row(place)[..own]);
        lost[own..span].fill(T::of(0.0));
        let (mut pivot, mut square) = (lost[place], lost[place] * lost[place]);
        // Rotations gather the column into one row, and each later row moves up.
        for index in place + 1..self.size {
            let length = (index + 1).next_multiple_of(T::WIDTH);
            let (above, row) = self.rows.all_mut()[(index - 1) * stride..].split_at_mut(stride);
            let (above, row, lost) = (&mut above[..length], &row[..length], &mut lost[..length]);
            square += row[place] * row[place];
            let size = square.sqrt();
            let (cos, sin) = (T::Line::splat(simd, pivot / size), T::Line::splat(simd, row[place] / size));
            pivot = size;
            for line in 0..length / T::WIDTH {
                let (gathered, values) = (load(simd, lost, line), load(simd, row, line));
                store(gathered.mul_add(cos, values * sin), lost, line);
                store(values.mul_add(cos, gathered * -sin), above, line);
            }
        }
        self.size -= 1;
        for index in place..self.size {
            close_up(self.rows.row_mut(index), place, index + 2);
        }
    }
}

/// Takes the entry at `place` out of the first `length`, and leaves a zero at the end.
#[inline(always)]
pub(super) fn close_up<V: Copy + Default>(values: &mut [V], place: usize, length: usize) {
    values.copy_within(place + 1..length, place);
    values[length - 1] = V::default();
}

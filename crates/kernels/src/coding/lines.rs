//! Rows that fill whole cache lines, and the arithmetic on them.

use fearless_simd::prelude::*;

use crate::Real;

/// A table that starts as zeros.
pub(super) struct Lines<T> {
    values: Vec<T>,
    first: usize,
    stride: usize,
}

impl<T: Real> Lines<T> {
    pub fn new(rows: usize, length: usize) -> Self {
        let stride = length.next_multiple_of(T::WIDTH);
        let mut values = vec![T::of(0.0); rows * stride + T::WIDTH];
        let first = values.as_ptr().align_offset(64) % T::WIDTH;
        values.truncate(first + rows * stride);
        Self { values, first, stride }
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn all_mut(&mut self) -> &mut [T] {
        &mut self.values[self.first..]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[self.first + row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[self.first + row * self.stride..][..self.stride]
    }
}

#[inline(always)]
pub(super) fn load<S: Simd, T: Real>(simd: S, values: &[T], line: usize) -> T::Line<S> {
    T::Line::from_slice(simd, &values[line * T::WIDTH..][..T::WIDTH])
}

#[inline(always)]
pub(super) fn store<S: Simd, T: Real>(value: T::Line<S>, values: &mut [T], line: usize) {
    value.store_slice(&mut values[line * T::WIDTH..][..T::WIDTH]);
}

/// Adds `rows` to `sum`, each times its weight.
#[inline(always)]
pub(super) fn add_rows<S: Simd, T: Real, const N: usize>(
    simd: S,
    sum: &mut [T],
    mut rows: [&[T]; N],
    weights: [T; N],
) {
    let mut spread = [T::Line::splat(simd, weights[0]); N];
    for index in 0..N {
        (rows[index], spread[index]) = (&rows[index][..sum.len()], T::Line::splat(simd, weights[index]));
    }
    for line in 0..sum.len() / T::WIDTH {
        let mut total = load(simd, sum, line);
        for index in 0..N {
            total = load(simd, rows[index], line).mul_add(spread[index], total);
        }
        store(total, sum, line);
    }
}

/// Adds `count` weighted rows to `sum`, several to each pass over it.
#[inline(always)]
pub(super) fn combine<'a, S: Simd, T: Real>(
    simd: S,
    sum: &mut [T],
    count: usize,
    term: impl Fn(usize) -> (&'a [T], T),
) {
    let mut done = 0;
    while done + 4 <= count {
        let (a, b, c, d) = (term(done), term(done + 1), term(done + 2), term(done + 3));
        add_rows(simd, sum, [a.0, b.0, c.0, d.0], [a.1, b.1, c.1, d.1]);
        done += 4;
    }
    if done + 2 <= count {
        let (a, b) = (term(done), term(done + 1));
        add_rows(simd, sum, [a.0, b.0], [a.1, b.1]);
        done += 2;
    }
    if done < count {
        let (row, weight) = term(done);
        add_rows(simd, sum, [row], [weight]);
    }
}

/// The greatest score so far in each lane, and the line that it came from.
pub(super) struct Leaders<S: Simd, T: Real> {
    pub scores: T::Line<S>,
    lines: T::Line<S>,
    next: T::Line<S>,
}

impl<S: Simd, T: Real> Leaders<S, T> {
    /// Only scores above zero can lead.
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = T::Line::splat(simd, T::of(0.0));
        Self { scores: zero, lines: zero, next: zero }
    }

    #[inline(always)]
    pub fn offer(&mut self, scores: T::Line<S>) {
        self.lines = scores.simd_gt(self.scores).select(self.next, self.lines);
        self.scores = scores.max(self.scores);
        self.next += T::of(1.0);
    }

    /// The best score and its place, which then leaves the contest.
    #[inline(always)]
    pub fn take(&mut self, simd: S) -> (T, usize) {
        let best = self.scores.reduce_max();
        let leads = self.scores.simd_ge(best);
        let lane = leads.to_bitmask().trailing_zeros() as usize % T::WIDTH;
        self.scores = leads.select(T::Line::splat(simd, T::of(0.0)), self.scores);
        (best, self.lines[lane].wide() as u32 as usize * T::WIDTH + lane)
    }
}

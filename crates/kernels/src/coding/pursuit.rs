//! Matching pursuit, in the form that takes the atom which leaves the least residual once all are refitted.
//!
//! With `u_t` the scalar products of every atom with the direction that step `t` adds:
//!
//! ```text
//! c = (x - z D) D'        left = |d|^2 - sum of u_t^2        the next atom has the greatest c^2 / left
//! ```

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::ArrayView2;

use super::{
    Attempt, Gram, SparseCodes,
    lines::{Leaders, Lines, combine, load, store},
};
use crate::Real;

impl<T: Real> Gram<T> {
    /// For each row, the least-squares code on `count` atoms, or on fewer if they leave nothing over.
    pub fn pursue(&self, rows: ArrayView2<T>, count: usize) -> SparseCodes<T> {
        self.mended(rows, self.attempt_pursuit(rows, count), |gram, row| {
            let mut attempts = (1..=count.min(self.rank)).rev().map(|count| gram.attempt_pursuit(row, count));
            attempts.find(|attempt| attempt.1.is_empty())
        })
    }

    fn attempt_pursuit(&self, rows: ArrayView2<T>, count: usize) -> Attempt<T> {
        let mut failures = Vec::new();
        let (count, zero) = (count.min(self.rank), T::of(0.0));
        let (stride, squares) = (self.products.stride(), self.squares.row(0));
        // An odd number of lines keeps the rows from competing for the same part of the cache.
        let (mut directions, mut left) =
            (Lines::<T>::new(count, stride | T::WIDTH), Lines::<T>::new(1, stride));
        let (mut atoms, mut values, mut scales) = (vec![0; count], vec![zero; count], vec![zero; count]);
        let (mut codes, wide, left) = (SparseCodes::default(), directions.stride(), left.row_mut(0));
        dispatch!(Level::new(), simd => self.for_each_row(rows, #[inline(always)] |energy, pulls| {
            let (negligible, pulls) = (energy * T::of((16.0 * T::ROUNDING).powi(2)), &mut pulls[..stride]);
            let mut leaders = Leaders::<_, T>::new(simd);
            for line in 0..stride / T::WIDTH {
                let (pull, square) = (load(simd, pulls, line), load(simd, squares, line));
                store(square, left, line);
                leaders.offer(pull * pull / (square + T::min_positive_value()));
            }
            let mut size = 0;
            while size < count {
                let (gain, atom) = leaders.take(simd);
                if gain <= negligible {
                    break;
                }
                let scale = left[atom].sqrt().recip();
                let step = pulls[atom] * scale;
                (atoms[size], values[size], scales[size]) = (atom, step, scale);
                size += 1;
                if size == count {
                    break;
                }
                let (earlier, direction) = directions.all_mut().split_at_mut((size - 1) * wide);
                let (direction, products) = (&mut direction[..stride], &self.products.row(atom)[..stride]);
                (0..stride / T::WIDTH).for_each(|line| store(load(simd, products, line), direction, line));
                combine(simd, direction, size - 1, #[inline(always)] |step| (&earlier[step * wide..], -earlier[step * wide + atom]));
                // The atom must not be taken again, whatever rounding leaves of it.
                left[atom] = zero;
                leaders = Leaders::new(simd);
                for line in 0..stride / T::WIDTH {
                    let along = load(simd, direction, line) * scale;
                    let (pull, rest) = (along.mul_add(-step, load(simd, pulls, line)), along.mul_add(-along, load(simd, left, line)));
                    store(along, direction, line);
                    store(pull, pulls, line);
                    store(rest, left, line);
                    let is_new = rest.simd_gt(load(simd, squares, line) * T::of(64.0 * T::ROUNDING));
                    leaders.offer(is_new.select(pull * pull / rest, T::Line::splat(simd, zero)));
                }
            }
            for step in (0..size).rev() {
                let (value, atom) = (values[step] * scales[step], atoms[step]);
                values[step] = value;
                for (earlier, coordinate) in values[..step].iter_mut().enumerate() {
                    *coordinate -= value * directions.row(earlier)[atom];
                }
            }
            // Atoms that cancel each other so heavily leave their scalar products too few digits.
            let terms = atoms[..size].iter().zip(&values).fold(zero, |sum, (&atom, &value)| sum + value * value * squares[atom]);
            let is_sound = terms * T::of(T::ROUNDING) <= T::of(1e-5) * energy;
            codes.push(atoms.iter().map(|&atom| atom as u32).zip(values.iter().copied()).take(if is_sound { size } else { 0 }));
            if !is_sound {
                failures.push(codes.starts.len() - 2);
            }
        }));
        (codes, failures)
    }
}

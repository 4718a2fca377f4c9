//! The lasso, by an active set.
//!
//! ```text
//! minimise  |x - z D|^2 / 2 + alpha |z|_1         c = (x - z D) D'
//! ```
//!
//! At the optimum, `c` is `alpha sign(z)` for active atoms and within `alpha` for the rest. An atom beyond that is
//! raised while the active ones keep their `c`, and any whose coefficient reaches zero on the way is dropped.
//! Each step lowers the objective, and one look at all of `c` serves several steps.

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::ArrayView2;

use super::{
    Attempt, Gram, SparseCodes,
    lines::{Leaders, Lines, add_rows, combine, load, store},
    root::{InverseRoot, close_up},
};
use crate::{Real, linalg::product, paired_sum};

/// One lasso problem for many rows.
#[derive(Clone, Copy, Debug)]
pub struct Lasso {
    /// The weight of the penalty.
    pub alpha: f64,
    /// Whether codes must not be negative.
    pub positive: bool,
    /// The duality gap to stop at, as a share of `|x|^2 / 2`.
    pub tolerance: f64,
}

/// The code of one row, as it is being found.
struct Active<'a, T> {
    gram: &'a Gram<T>,
    alpha: T,
    root: InverseRoot<T>,
    atoms: Vec<u32>,
    /// These are zero past the active atoms.
    values: Vec<T>,
    signs: Vec<T>,
    /// The scalar products of one atom with the active ones, and its regression on them.
    overlaps: Vec<T>,
    regression: Vec<T>,
    lost: Vec<T>,
}

impl<T: Real> Active<'_, T> {
    /// The longest step, up to `most`, that the values can take along `direction * regression` before one reaches
    /// zero, and which that is.
    #[inline(always)]
    fn room<S: Simd>(&self, simd: S, direction: T, most: T) -> (T, Option<usize>) {
        let mut least = T::Line::splat(simd, T::of(0.0));
        for line in 0..self.root.span() / T::WIDTH {
            let moved =
                load(simd, &self.regression, line).mul_add(direction * most, load(simd, &self.values, line));
            least = least.min(moved * load(simd, &self.signs, line));
        }
        if least.reduce_min() >= T::of(0.0) {
            return (most, None);
        }
        let mut first = (most, None);
        for place in 0..self.root.size {
            let (fall, size) =
                (-direction * self.regression[place] * self.signs[place], self.values[place].abs());
            if fall * first.0 > size {
                first = (size / fall, Some(place));
            }
        }
        first
    }

    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S, step: T) {
        add_rows(simd, &mut self.values[..self.root.span()], [&self.regression], [step]);
    }

    /// Drops an atom from the code and from the regression, and returns the squared length that this frees.
    #[inline(always)]
    fn drop_atom<S: Simd>(&mut self, simd: S, place: usize) -> T {
        let (size, span) = (self.root.size, self.root.span());
        self.root.remove(simd, place, &mut self.lost);
        let freed = paired_sum(&self.lost[..size], &self.overlaps[..size], |a, b| a * b);
        add_rows(simd, &mut self.regression[..span], [&self.lost], [-freed]);
        close_up(&mut self.atoms, place, size);
        for values in [&mut self.values, &mut self.signs, &mut self.overlaps, &mut self.regression] {
            close_up(values, place, size);
        }
        freed * freed
    }

    /// Takes the `overlaps` from one atom's scalar products with all.
    #[inline(always)]
    fn gather(&mut self, products: &[T]) {
        for (overlap, &other) in self.overlaps[..self.root.size].iter_mut().zip(&self.atoms) {
            *overlap = products[other as usize];
        }
    }

    /// Brings in `atom` if its `c` lies `margin` beyond alpha, and says whether it did. `drive` is `c` at zero.
    #[inline(always)]
    fn admit<S: Simd>(&mut self, simd: S, atom: usize, drive: T, margin: T, positive: bool) -> bool {
        let (products, size) = (self.gram.products.row(atom), self.root.size);
        self.gather(products);
        let mut explained = T::Line::splat(simd, T::of(0.0));
        for line in 0..self.root.span() / T::WIDTH {
            explained = load(simd, &self.overlaps, line).mul_add(load(simd, &self.values, line), explained);
        }
        let pull = drive - explained.reduce_sum();
        let sign = if positive { T::of(1.0) } else { T::of(1.0).copysign(pull) };
        let mut excess = pull * sign - self.alpha;
        if excess <= margin {
            return false;
        }
        let least = products[atom] * T::of(DEPENDENT * T::ROUNDING);
        let mut left =
            (products[atom] - self.root.apply(simd, &self.overlaps, &mut self.regression)).max(least);
        if size == self.gram.rank {
            left = least;
        }
        let mut value = T::of(0.0);
        loop {
            let (step, blocker) = self.room(simd, -sign, excess / left);
            if blocker.is_none() && left <= least && value == T::of(0.0) {
                // It lies in the others' span and displaces none, so its excess is only rounding.
                return false;
            }
            self.advance(simd, -sign * step);
            value += step;
            let Some(place) = blocker else { break };
            excess -= step * left;
            left += self.drop_atom(simd, place);
        }
        let size = self.root.size;
        (self.atoms[size], self.values[size], self.signs[size]) = (atom as u32, sign * value, sign);
        self.root.push(simd, &self.regression, left);
        true
    }

    /// Takes out the errors in the active atoms' `c`, which are in `overlaps`. Says whether it went all the way.
    #[inline(always)]
    fn refine<S: Simd>(&mut self, simd: S) -> bool {
        self.root.apply(simd, &self.overlaps, &mut self.regression);
        let (step, blocker) = self.room(simd, T::of(1.0), T::of(1.0));
        self.advance(simd, step);
        let Some(place) = blocker else { return true };
        self.drop_atom(simd, place);
        false
    }

    /// Works out the root afresh, which rids it of the errors that dropped atoms have left behind.
    #[inline(always)]
    fn rebuild<S: Simd>(&mut self, simd: S) {
        let size = std::mem::take(&mut self.root.size);
        for place in 0..size {
            let products = self.gram.products.row(self.atoms[place] as usize);
            self.gather(products);
            let square = products[self.atoms[place] as usize];
            let left = square - self.root.apply(simd, &self.overlaps, &mut self.regression);
            self.root.push(simd, &self.regression, left.max(square * T::of(DEPENDENT * T::ROUNDING)));
        }
    }

    /// The duality gap, given the errors in `overlaps` and the greatest size of any `c`.
    #[inline(always)]
    fn gap(&self, (drives, energy): (&[T], T), greatest: T) -> T {
        let (values, mut length, mut driven) = (&self.values[..self.root.size], T::of(0.0), T::of(0.0));
        for (&atom, &value) in self.atoms.iter().zip(values) {
            (length, driven) = (length + value.abs(), driven + value * drives[atom as usize]);
        }
        let pulled = self.alpha * length + paired_sum(values, &self.overlaps[..values.len()], |a, b| a * b);
        // The residual, shrunk until no atom pulls beyond alpha, is a point of the dual problem.
        let shrink = self.alpha / greatest.max(T::min_positive_value());
        let error = (energy - driven - pulled).max(T::of(0.0)) * T::of(0.5);
        (T::of(1.0) - shrink).powi(2) * error + self.alpha * length - shrink * pulled
    }

    /// Finds a row's code, given its `c` at zero and its squared length. Says whether this precision was enough.
    #[inline(always)]
    fn solve<S: Simd>(
        &mut self,
        simd: S,
        problem: Lasso,
        row @ (drives, energy): (&[T], T),
        pulls: &mut [T],
    ) -> bool {
        let (zero, alpha, lines, span) = (T::of(0.0), self.alpha, pulls.len() / T::WIDTH, self.root.span());
        for values in [&mut self.values, &mut self.signs] {
            (0..span / T::WIDTH).for_each(|line| store(T::Line::splat(simd, zero), values, line));
        }
        self.root.size = 0;
        let (mut strongest, mut last_drift, mut is_fresh) = (None, T::infinity(), true);
        for _ in 0..50 + 30 * self.gram.rank {
            let (size, Gram { products, squares, .. }) = (self.root.size, self.gram);
            (0..lines).for_each(|line| store(load(simd, drives, line), pulls, line));
            let (atoms, values) = (&self.atoms[..size], &self.values[..size]);
            combine(
                simd,
                pulls,
                size,
                #[inline(always)]
                |place| (products.row(atoms[place] as usize), -values[place]),
            );

            // How far the active atoms' `c` has strayed, and the size of the terms that it is summed from.
            let (mut drift, mut terms) = (zero, zero);
            for (((&atom, &sign), &value), error) in
                atoms.iter().zip(&self.signs).zip(values).zip(&mut self.overlaps)
            {
                *error = std::mem::take(&mut pulls[atom as usize]) - alpha * sign;
                drift = if error.abs() > drift { error.abs() } else { drift };
                terms += value.abs() * squares.row(0)[atom as usize];
            }
            if !terms.is_finite() {
                return false;
            }
            let mut leaders = Leaders::<S, T>::new(simd);
            for line in 0..lines {
                let pull = load(simd, pulls, line);
                leaders.offer(if problem.positive { pull } else { pull.abs() });
            }
            let (mut best, mut atom) = leaders.take(simd);
            let strongest = *strongest.get_or_insert(best);
            let rounding = T::of(T::ROUNDING) * (T::of(6.0) * strongest + terms);
            let is_good = (best - alpha).max(drift).max(T::of(T::ROUNDING) * terms)
                <= (T::of(0.01) * alpha).max(T::of(200.0 * T::ROUNDING) * strongest);
            if problem.tolerance > 0.0
                && self.gap(row, best.max(alpha + drift)) < T::of(0.5 * problem.tolerance) * energy
            {
                return true;
            }

            let margin = ((best - alpha) * T::of(EAGERNESS)).max(rounding);
            if drift > margin {
                if drift < T::of(0.5) * last_drift {
                    last_drift = if self.refine(simd) { drift } else { T::infinity() };
                } else if is_fresh {
                    return is_good;
                } else {
                    self.rebuild(simd);
                    (last_drift, is_fresh) = (T::infinity(), true);
                }
                continue;
            }
            let mut admitted = false;
            while best - alpha > margin {
                admitted |= self.admit(
                    simd,
                    atom,
                    drives[atom],
                    if admitted { margin } else { rounding },
                    problem.positive,
                );
                (best, atom) = leaders.take(simd);
            }
            if !admitted {
                return is_good;
            }
            (last_drift, is_fresh) = (T::infinity(), false);
        }
        false
    }
}

/// After the atom that pulls hardest, others enter on the same look if their excess is this share of its.
const EAGERNESS: f64 = 0.5;

/// An atom lies in the others' span if what is left of its squared length is under this many roundings.
const DEPENDENT: f64 = 16.0;

impl Lasso {
    /// The code of each row.
    pub fn solve<T: Real>(self, gram: &Gram<T>, rows: ArrayView2<T>) -> SparseCodes<T> {
        gram.mended(rows, self.attempt(gram, rows), |gram, row| {
            // Where even double precision cannot resolve alpha, the nearest that it can gives nearly the same objective.
            let least =
                1e-12 * product(row, gram.atoms.t()).fold(0.0, |most: f64, pull| most.max(pull.abs()));
            let alphas = std::iter::successors(Some(self.alpha), |alpha| Some((10.0 * alpha).max(least)));
            alphas
                .take(16)
                .map(|alpha| Self { alpha, ..self }.attempt(gram, row))
                .find(|attempt| attempt.1.is_empty())
        })
    }

    fn attempt<T: Real>(self, gram: &Gram<T>, rows: ArrayView2<T>) -> Attempt<T> {
        let length = (gram.rank + 1).next_multiple_of(T::WIDTH);
        let vector = || vec![T::of(0.0); length];
        let mut active = Active {
            gram,
            alpha: T::of(self.alpha),
            root: InverseRoot::new(gram.rank),
            atoms: vec![0; length],
            values: vector(),
            signs: vector(),
            overlaps: vector(),
            regression: vector(),
            lost: vector(),
        };
        let (mut pulls, mut codes, mut failures) =
            (Lines::new(1, gram.products.stride()), SparseCodes::default(), Vec::new());
        dispatch!(Level::new(), simd => gram.for_each_row(rows, #[inline(always)] |energy, drives| {
            let is_solved = active.solve(simd, self, (drives, energy), pulls.row_mut(0));
            // Rounding can leave a value just on the wrong side of zero.
            let sound = (0..active.root.size).filter(|&place| is_solved && active.values[place] * active.signs[place] > T::of(0.0));
            codes.push(sound.map(|place| (active.atoms[place], active.values[place])));
            if !is_solved {
                failures.push(codes.starts.len() - 2);
                // What overflowed must not reach the next row.
                [&mut active.overlaps, &mut active.lost, &mut active.values, &mut active.signs].into_iter().for_each(|values| values.fill(T::of(0.0)));
            }
        }));
        (codes, failures)
    }
}

//! The mode under a prior without a corner, by accelerated descent on many rows at once.
//!
//! ```text
//! minimise  |x - z D|^2 / 2 + sum of  weight cost(z / width)
//! ```
//!
//! `weight` and `width` give the penalty a greatest slope of `alpha`, as the lasso's has, and a fixed curvature at zero.
//! Each step minimises a parabola that lies above it.

use barlow_kernels::{
    Real,
    linalg::{gram, leading_eigen, product},
    paired_sum, vectorised,
};
use ndarray::{Array2, ArrayView2, Axis};

use crate::sparse::Prior;

/// For atoms of unit length, a small coefficient is a fifth of what it would be with no penalty.
const CURVATURE: f64 = 4.0;
const MOST_STEPS: usize = 5000;

#[derive(Clone, Copy)]
pub(super) struct Penalty {
    prior: Prior,
    width: f64,
    weight: f64,
}

impl Penalty {
    pub fn new(prior: Prior, alpha: f64) -> Self {
        let steepest = prior.at(if let Prior::Student(df) = prior { df.sqrt() } else { 100.0 })[1];
        let width = alpha / steepest * prior.at(0.0)[2] / CURVATURE;
        Self { prior, width, weight: alpha * width / steepest }
    }

    pub fn of(self, value: f64) -> f64 {
        self.weight * (self.prior.at(value / self.width)[0] - self.prior.at(0.0)[0])
    }
}

pub(super) struct Descent<T> {
    atoms: Array2<T>,
    /// The greatest curvature of the squared error.
    stiffness: f64,
    penalty: Penalty,
    positive: bool,
    /// On the length of the gradient, as a share of the row's or of the penalty's steepest.
    tolerance: f64,
}

impl<T: Real> Descent<T> {
    pub fn new(atoms: ArrayView2<T>, penalty: Penalty, positive: bool, tolerance: f64) -> Self {
        let products =
            if atoms.nrows() < atoms.ncols() { gram(atoms) } else { gram(atoms.t()) }.mapv(T::wide);
        let stiffness = leading_eigen(products.view(), 1, 1e-3)
            .map_or(products.diag().sum(), |(values, _)| 1.01 * values[0]);
        Self { atoms: atoms.to_owned(), stiffness, penalty, positive, tolerance }
    }

    /// Moves one row's code, and the point ahead of it at which the error was taken. Returns the squared gradient.
    #[inline(always)]
    fn step(
        &self,
        [code, ahead]: [&mut [T]; 2],
        pulls: &[T],
        age: &mut f64,
        [scaled, costs, slopes, next]: &mut [Vec<T>; 4],
    ) -> f64 {
        let Penalty { prior, width, weight } = self.penalty;
        let (narrowing, gain, stiffness) =
            (T::of(width.recip()), T::of(weight / (width * width)), T::of(self.stiffness));
        // So near zero, the slope over the distance is the curvature, without the rounding of their ratio.
        let (least, floor) =
            (T::of(T::ROUNDING.cbrt()), T::of(if self.positive { 0.0 } else { f64::NEG_INFINITY }));
        scaled.iter_mut().zip(&*ahead).for_each(|(scaled, &z)| *scaled = z.abs() * narrowing);
        scaled.iter_mut().for_each(|scaled| *scaled = if *scaled > least { *scaled } else { least });
        prior.evaluate(scaled, [costs, slopes, next]);
        for ((((next, &z), &pull), &slope), &scaled) in
            next.iter_mut().zip(&*ahead).zip(pulls).zip(&*slopes).zip(&*scaled)
        {
            let free = (stiffness * z + pull) / (stiffness + gain * slope / scaled);
            *next = if free > floor { free } else { floor };
        }
        ahead.iter_mut().zip(&*next).for_each(|(ahead, &next)| *ahead = next - *ahead);
        code.iter_mut().zip(&*next).for_each(|(code, &next)| *code = next - *code);
        let moved = paired_sum(ahead, ahead, |a, b| a * b).wide();
        // Momentum starts afresh once it leads uphill.
        *age = if paired_sum(ahead, code, |a, b| a * b) < T::of(0.0) { 0.0 } else { *age + 1.0 };
        let momentum = T::of(*age / (*age + 3.0));
        for ((code, ahead), &next) in code.iter_mut().zip(ahead).zip(&*next) {
            (*ahead, *code) = (next + momentum * *code, next);
        }
        moved * (self.stiffness + CURVATURE).powi(2)
    }

    /// The squared gradient to stop at, for a row of this squared length.
    fn limit(&self, energy: f64) -> f64 {
        let Penalty { width, weight, .. } = self.penalty;
        let of_penalty = 100.0 * self.atoms.nrows() as f64 * (weight / width).powi(2);
        (energy.min(of_penalty) * self.tolerance.powi(2)).max(energy * (4.0 * T::ROUNDING).powi(2))
    }

    pub fn solve(&self, rows: ArrayView2<T>) -> Array2<T> {
        let count = self.atoms.nrows();
        let [mut codes, mut ahead] = [(); 2].map(|()| Array2::<T>::zeros((rows.nrows(), count)));
        let (mut open, mut targets, mut ages) =
            ((0..rows.nrows()).collect::<Vec<_>>(), rows.to_owned(), vec![0.0; rows.nrows()]);
        let limits: Vec<f64> = rows.outer_iter().map(|row| self.limit(row.dot(&row).wide())).collect();
        let mut scratch = [(); 4].map(|()| vec![T::of(0.0); count]);
        for _ in 0..MOST_STEPS {
            let pulls =
                product((&targets - &product(ahead.view(), self.atoms.view())).view(), self.atoms.t());
            let mut going = Vec::with_capacity(open.len());
            vectorised(
                #[inline(always)]
                || {
                    for (place, &row) in open.iter().enumerate() {
                        let points = [codes.row_mut(row), ahead.row_mut(place)]
                            .map(|row| row.into_slice().expect("made row by row"));
                        let pulls = pulls.row(place).to_slice().expect("made row by row");
                        if self.step(points, pulls, &mut ages[row], &mut scratch) > limits[row] {
                            going.push(place);
                        }
                    }
                },
            );
            if going.is_empty() {
                break;
            }
            if going.len() < open.len() {
                (ahead, targets) = (ahead.select(Axis(0), &going), targets.select(Axis(0), &going));
                open = going.iter().map(|&place| open[place]).collect();
            }
        }
        codes
    }
}

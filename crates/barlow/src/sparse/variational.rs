//! Variational EM for `x = mean + s M + sd e`, where `e` is standard normal.
//!
//! ```text
//! M  +=  E[s's]^-1 E[s'e] (I - Cov e)^-1 sd
//! ```
//!
//! Without the last inverse this is EM's own step, which shrinks to nothing with the noise. With it, the step is
//! close to Newton's at any noise.

use barlow_kernels::linalg::{gram, product};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};

use super::{Generative, Prior, Recogniser};
use crate::{
    Result,
    gaussian::cholesky,
    learn::{Extrapolate, Merge, Table},
    prepare::Batch,
};

/// The least noise that is learned, where columns have about unit variance.
const LEAST_NOISE_SD: f64 = 0.01;

/// No step moves a pattern by more than this share of its length.
const LONGEST_STEP: f64 = 0.3;

#[derive(Clone)]
pub(crate) struct VariationalEm {
    pub mean: Array1<f64>,
    /// `M`
    pub patterns: Array2<f64>,
    pub noise_sd: f64,
    pub prior: Prior,
    pub learns_noise: bool,
    /// No pattern is left shorter than this share of the root mean square. One that shrinks away cannot come back.
    pub shortest: f64,
}

/// Weighted sums over rows, of the sources followed by the noise.
struct Moments {
    means: Array2<f64>,
    covariance: Array2<f64>,
    bound: f64,
    weight: f64,
}

impl Merge for Moments {
    fn merge(&mut self, other: Self) {
        self.means += &other.means;
        self.covariance += &other.covariance;
        self.bound += other.bound;
        self.weight += other.weight;
    }
}

/// The sum of many rows' outer products, taken a good many at a time.
struct Outer {
    sum: Array2<f64>,
    waiting: Vec<f64>,
}

impl Outer {
    fn add(&mut self, row: ArrayView1<f64>, factors: &Array1<f64>) {
        self.waiting.extend(factors.iter().zip(row).map(|(factor, x)| factor * x));
        if self.waiting.len() >= 512 * self.sum.nrows() {
            self.settle();
        }
    }

    fn settle(&mut self) -> &Array2<f64> {
        let (size, values) = (self.sum.nrows(), std::mem::take(&mut self.waiting));
        self.sum +=
            &gram(Array2::from_shape_vec((values.len() / size, size), values).expect("whole rows").t());
        &self.sum
    }
}

impl Moments {
    fn of(recogniser: &Recogniser, batch: &Batch<f32>, size: usize) -> Self {
        let [mut means, mut free, mut fixed] =
            [(); 3].map(|()| Outer { sum: Array2::zeros((size, size)), waiting: Vec::new() });
        let (mut diagonal, mut bound, mut total) = (Array1::zeros(size), 0.0, 0.0);
        for row in 0..batch.len() {
            let (belief, weight) = (recogniser.belief(batch, row), batch.weight(row));
            let factors = &belief.scales.slice(s![..size]) * weight.sqrt();
            means.add(belief.mean.view(), &Array1::from_elem(size, weight.sqrt()));
            let outer = if belief.spans_free { &mut free } else { &mut fixed };
            belief.basis.outer_iter().for_each(|direction| outer.add(direction, &factors));
            if !belief.spans_free {
                diagonal += &factors.pow2();
            }
            bound += weight * (belief.bound + batch.offset(row));
            total += weight;
        }
        let covariance = Array2::from_diag(&diagonal) + free.settle() - fixed.settle();
        Self { means: means.settle().clone(), covariance, bound, weight: total }
    }
}

impl VariationalEm {
    pub fn model(&self) -> Generative {
        Generative::noisy(self.mean.clone(), self.patterns.view(), self.prior, self.noise_sd)
    }

    /// The mean bound on some of the table's batches, and the parameters after this `share` of a full step on them.
    pub fn step(
        &self,
        table: &Table<f32>,
        batches: std::ops::Range<usize>,
        share: f64,
    ) -> Result<(f64, Self)> {
        let ((count, width), recogniser) =
            (self.patterns.dim(), Recogniser::rough(self.model(), table.job.preparation));
        let Moments { means, covariance, bound, weight } =
            table.sum_over(batches, |batch, _| Ok(Moments::of(&recogniser, batch, count + width)))?;
        let second = (&means + &covariance) / weight;
        let explained = Array2::eye(width) - &covariance.slice(s![count.., count..]) / weight;
        let steadied = |matrix: Array2<f64>| {
            let ridge = 1e-6 * matrix.diag().sum() / matrix.nrows() as f64;
            cholesky((Array2::<f64>::eye(matrix.nrows()) * ridge + matrix).view())
        };
        let regression = steadied(second.slice(s![..count, ..count]).to_owned())?
            .solve(second.slice(s![..count, count..]));
        let mut change =
            product(regression.view(), steadied(explained.clone())?.solve(Array2::eye(width).view()).view());
        // A variance goes as the square of a pattern, so Newton's step is half of this.
        change *= 0.5 * share * self.noise_sd;
        for (mut change, length) in change.outer_iter_mut().zip(self.patterns.pow2().sum_axis(Axis(1))) {
            change *= (LONGEST_STEP * (length / change.dot(&change)).sqrt()).min(1.0);
        }
        let mut next = Self { patterns: change + &self.patterns, ..self.clone() };
        let least = self.shortest * (next.patterns.pow2().sum() / count as f64).sqrt();
        next.patterns
            .outer_iter_mut()
            .for_each(|mut pattern| pattern *= (least / pattern.dot(&pattern).sqrt()).max(1.0));
        if self.learns_noise {
            let ratio = means.diag().slice(s![count..]).sum() / weight / explained.diag().sum();
            next.noise_sd = (self.noise_sd * ratio.clamp(0.25, 4.0).powf(0.5 * share)).max(LEAST_NOISE_SD);
        }
        Ok((bound / weight, next))
    }
}

impl Extrapolate for VariationalEm {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.patterns.iter().copied().chain([self.noise_sd])
    }

    fn with_values(&self, values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut other = self.clone();
        other.patterns.iter_mut().chain([&mut other.noise_sd]).zip(values).for_each(|(old, new)| *old = new);
        other.noise_sd = other.noise_sd.max(LEAST_NOISE_SD.min(self.noise_sd));
        Some(other)
    }
}

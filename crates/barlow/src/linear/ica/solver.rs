//! Maximum likelihood for whitened rows.
//!
//! Newton's steps on growing samples of the rows come close cheaply. L-BFGS on all of them finishes, with the
//! approximate Hessian as its first guess (the method of Picard).

use std::{collections::VecDeque, ops::Range};

use barlow_kernels::{
    Key,
    linalg::{orthonormalise, product},
    paired_sum,
};
use ndarray::{Array1, Array2, Axis};

use super::{Options, slope::Slope};
use crate::{
    Result,
    learn::{Climb, Stop, Table},
    model::normals,
    sparse::Prior,
};

/// Steps on the smallest samples. Each doubling of the sample takes fewer.
const FIRST_STEPS: usize = 70;
const MOMENTUM: f64 = 0.65;

/// Real sources are not independent, and a smaller eigenvalue of the approximate Hessian cannot be trusted.
const LEAST_CURVATURE: f64 = 0.1;

/// Steps that L-BFGS remembers.
const MEMORY: usize = 10;

/// A cost that was summed in single precision is no better than this, for each source.
const COST_ROUNDING: f64 = 1e-7;

#[derive(Clone)]
pub(super) struct Unmixing {
    /// A row for each source, which comes out at its prior's scale.
    pub matrix: Array2<f64>,
    pub priors: Vec<Prior>,
    /// Each source's mean square.
    pub squares: Array1<f64>,
}

/// The fewest rows that are worth a step.
fn step_rows(sources: usize) -> usize {
    (32 * sources).max(1024)
}

/// A random orthogonal matrix.
fn turn(size: usize, key: Key) -> Array2<f64> {
    let mut matrix = normals((size, size), &mut key.rng());
    orthonormalise(&mut matrix);
    matrix
}

fn dot(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    paired_sum(a.as_slice().expect("made row by row"), b.as_slice().expect("made row by row"), |a, b| a * b)
}

/// `step`, shortened if it would change any source by more than `most` of itself.
fn limited(step: Array2<f64>, most: f64) -> Array2<f64> {
    let longest = step.outer_iter().map(|row| row.dot(&row)).fold(0.0, f64::max).sqrt();
    step * (most / longest).min(1.0)
}

impl Unmixing {
    fn moved(&self, step: &Array2<f64>) -> Array2<f64> {
        product(step.view(), self.matrix.view()) + &self.matrix
    }

    /// Gives the other tails to sources whose own are wrong beyond the noise of so many `rows`. Says if there were any.
    fn swap_tails(&mut self, slope: &Slope, rows: f64) -> bool {
        let mut swapped = false;
        for (prior, &fitness) in self.priors.iter_mut().zip(&slope.fitness) {
            if fitness < -rows.sqrt().recip() {
                (*prior, swapped) = (if *prior == Prior::Light { Prior::Cosh } else { Prior::Light }, true);
            }
        }
        swapped
    }
}

pub(super) struct Solver<'a> {
    table: &'a Table<'a, f32>,
    options: &'a Options,
    /// Whether sources may change their tails.
    swaps: bool,
}

impl<'a> Solver<'a> {
    pub fn new(table: &'a Table<'a, f32>, options: &'a Options) -> Self {
        Self { table, options, swaps: options.prior.is_none() }
    }

    /// From a random start.
    pub fn solve(&self, count: usize, key: Key) -> Result<Climb<Unmixing>> {
        let prior = self.options.density(true);
        let mut unmixing = Unmixing {
            matrix: turn(count, key) * prior.variance().sqrt(),
            priors: vec![prior; count],
            squares: Array1::ones(count),
        };
        self.approach(&mut unmixing)?;
        let found = self.finish(unmixing)?;
        // A mixture of sources with few values can be stable under heavy tails, though its own are plainly light.
        let suspects = if self.swaps { self.suspects(&found.parameters)? } else { Vec::new() };
        if suspects.len() < 2 {
            return Ok(found);
        }
        let mut other = found.parameters.clone();
        let turned = product(
            turn(suspects.len(), key.named("again")).view(),
            other.matrix.select(Axis(0), &suspects).view(),
        );
        for (&source, row) in suspects.iter().zip(turned.outer_iter()) {
            other.matrix.row_mut(source).assign(&row);
            other.priors[source] = Prior::Light;
        }
        let other = self.finish(Self { swaps: false, ..*self }.finish(other)?.parameters)?;
        Ok(if other.objective() > found.objective() { other } else { found })
    }

    /// If a source with a heavy-tailed prior has a kurtosis clearly below a Gaussian's, all that are not clearly above.
    fn suspects(&self, unmixing: &Unmixing) -> Result<Vec<usize>> {
        let (batches, matrix) = (self.table.batch_count().min(32), unmixing.matrix.mapv(|x| x as f32));
        let (moments, weight) = self.table.sum_over(0..batches, |batch, _| {
            let squares = product(matrix.view(), batch.values.t()).mapv(|y| f64::from(y * y));
            let weights = Array1::from_shape_fn(batch.len(), |row| batch.weight(row));
            Ok((ndarray::stack![Axis(0), squares.dot(&weights), squares.pow2().dot(&weights)], weights.sum()))
        })?;
        let margin = 2.0 * (24.0 / (batches * self.table.batch_rows()) as f64).sqrt();
        let excess = |source: usize| moments[(1, source)] * weight / moments[(0, source)].powi(2) - 3.0;
        let is_needed = unmixing
            .priors
            .iter()
            .enumerate()
            .any(|(source, &prior)| prior != Prior::Light && excess(source) < -margin);
        Ok((0..matrix.nrows()).filter(|&source| is_needed && excess(source) < margin).collect())
    }

    /// This `share` of Newton's step on some batches, added to the `momentum` of earlier ones. Returns their cost.
    fn nudge(
        &self,
        unmixing: &mut Unmixing,
        batches: Range<usize>,
        share: f64,
        momentum: &mut Array2<f64>,
    ) -> Result<f64> {
        let rows = (batches.len() * self.table.batch_rows()) as f64;
        let slope = Slope::of(self.table, batches, &unmixing.matrix, &unmixing.priors)?;
        // Noise in the gradient must not be magnified into a step that matters.
        let floor = (unmixing.priors.len() as f64 / rows).sqrt();
        let mut step = slope.precondition(&slope.gradient, floor) * -share + &*momentum * MOMENTUM;
        for mut row in step.outer_iter_mut() {
            row *= (0.5 / row.dot(&row).sqrt()).min(1.0);
        }
        unmixing.matrix = unmixing.moved(&step);
        *momentum = step;
        if self.swaps {
            unmixing.swap_tails(&slope, rows);
        }
        Ok(slope.cost)
    }

    /// Does nothing for a table that is hardly larger than a sample.
    fn approach(&self, unmixing: &mut Unmixing) -> Result<()> {
        let (count, total) = (unmixing.priors.len(), self.table.batch_count());
        let (mut parts, mut first) = (step_rows(count).div_ceil(self.table.batch_rows()), 0);
        let (mut momentum, mut steps) = (Array2::zeros((count, count)), FIRST_STEPS);
        let (start, mut first_cost) = (unmixing.clone(), None);
        while 6 * parts <= total {
            for _ in 0..steps {
                let cost = self.nudge(unmixing, first..first + parts, 1.0 - MOMENTUM, &mut momentum)?;
                // Nothing checks these steps, so outliers can derail them. L-BFGS can start from anywhere.
                if cost.is_nan() || cost > *first_cost.get_or_insert(cost) + 10.0 * count as f64 {
                    *unmixing = start;
                    return Ok(());
                }
                first += parts;
            }
            (parts, steps) = (2 * parts, (2 * steps / 5).max(3));
        }
        Ok(())
    }

    /// Steps that shrink as rows add up, once through the table after `seen` others. Returns the mean cost, negated.
    pub fn continue_with(&self, unmixing: &mut Unmixing, seen: f64) -> Result<f64> {
        let (count, total, rows) = (unmixing.priors.len(), self.table.batch_count(), self.table.batch_rows());
        let (steps, mut cost) = ((total * rows / step_rows(count)).clamp(1, total), 0.0);
        for step in 0..steps {
            let batches = step * total / steps..(step + 1) * total / steps;
            let (new, earlier) = ((batches.len() * rows) as f64, seen + (batches.start * rows) as f64);
            let share = new / (new + 4.0 * count as f64 + earlier / 10.0);
            cost += self.nudge(unmixing, batches, share, &mut Array2::zeros((count, count)))?;
        }
        // The rows so far have the identity as their covariance.
        unmixing.squares = unmixing.matrix.pow2().sum_axis(Axis(1));
        Ok(-cost / steps as f64)
    }

    /// The history is of the cost, negated.
    pub fn finish(&self, mut unmixing: Unmixing) -> Result<Climb<Unmixing>> {
        let (job, count) = (self.table.job, unmixing.priors.len() as f64);
        let slope_at = |matrix: &Array2<f64>, priors: &[Prior]| {
            Slope::of(self.table, 0..self.table.batch_count(), matrix, priors)
        };
        // Chance alone gives the likelihood `count^2 / 2` nats in all. A small problem can afford to go further.
        let negligible = 0.01 * (count / 32.0).min(1.0).powi(3) * count * count / job.observations;
        let (mut slope, mut memory, mut history) =
            (slope_at(&unmixing.matrix, &unmixing.priors)?, VecDeque::new(), Vec::new());
        let (mut swaps, mut last_promise) = (0, 0.0);
        let stop = loop {
            if self.swaps && swaps < 20 && unmixing.swap_tails(&slope, job.observations) {
                (slope, swaps) = (slope_at(&unmixing.matrix, &unmixing.priors)?, swaps + 1);
                memory.clear();
            }
            history.push(-slope.cost);
            job.progress(history.len(), self.options.max_iter, -slope.cost)?;
            let mut step = limited(direction(&slope, &memory), 1.0);
            let steepest = slope.gradient.fold(0.0, |most: f64, g| most.max(g.abs()));
            let promised = -0.5 * dot(&step, &slope.gradient);
            if self.options.tol.map_or(promised < negligible || steepest < 1e-6, |tol| steepest < tol) {
                break Stop::Converged;
            }
            if history.len() == self.options.max_iter {
                break Stop::PassLimit;
            }
            // Once steps shrink tenfold at a time, a small one can be taken on trust, which saves a pass.
            if self.options.tol.is_none() && promised < (20.0 * negligible).min(0.1 * last_promise) {
                unmixing.matrix = unmixing.moved(&step);
                slope.squares = unmixing.matrix.pow2().sum_axis(Axis(1));
                history.push(promised - slope.cost);
                break Stop::Converged;
            }
            last_promise = promised;
            let mut landed = None;
            for _ in 0..8 {
                let matrix = unmixing.moved(&step);
                let there = slope_at(&matrix, &unmixing.priors)?;
                // Where the costs differ only by rounding, the slopes at the two ends tell the gain.
                let gain = Some(slope.cost - there.cost)
                    .filter(|gain| gain.is_nan() || gain.abs() > COST_ROUNDING * count);
                if gain.unwrap_or_else(|| -dot(&step, &(&slope.gradient + &there.gradient))) > 0.0 {
                    landed = Some((matrix, there));
                    break;
                }
                step *= 0.3;
            }
            match landed {
                Some((matrix, there)) => {
                    let change = &there.gradient - &slope.gradient;
                    let bend = dot(&step, &change);
                    if bend > 0.0 {
                        memory.push_front((step, change, bend));
                        memory.truncate(MEMORY);
                    }
                    (unmixing.matrix, slope) = (matrix, there);
                }
                None if memory.is_empty() => break Stop::Converged,
                None => memory.clear(),
            }
        };
        unmixing.squares = slope.squares;
        Ok(Climb { parameters: unmixing, history, stop })
    }
}

/// The L-BFGS step, given the latest steps with their changes of gradient and the products of the two.
fn direction(slope: &Slope, memory: &VecDeque<(Array2<f64>, Array2<f64>, f64)>) -> Array2<f64> {
    let (mut vector, mut weights) = (-&slope.gradient, Vec::new());
    for (step, change, bend) in memory {
        weights.push(dot(step, &vector) / bend);
        vector.scaled_add(-weights[weights.len() - 1], change);
    }
    vector = slope.precondition(&vector, LEAST_CURVATURE);
    for ((step, change, bend), weight) in memory.iter().zip(weights).rev() {
        let correction = weight - dot(change, &vector) / bend;
        vector.scaled_add(correction, step);
    }
    vector
}

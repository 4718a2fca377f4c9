//! The weights of one pool, by maximum likelihood.
//!
//! ```text
//! v        = w . e                                  e holds the squared terms, and w >= 0
//! loss     = mean of  ln v + y^2 / v
//! gradient = mean of  e (1 - y^2 / v) / v
//! Fisher   = mean of  e e' / v^2
//! ```
//!
//! Multiplicative steps find the weights' orders of magnitude. Fisher scoring then finishes: each step heads
//! for the least of the quadratic model within the bounds, and is halved until the loss falls.

use barlow_kernels::{Real, linalg::gram, paired_sum, vectorised};
use ndarray::Array2;

use crate::{Result, Run};

/// The least constant, as a share of the mean square. Digital silence would otherwise take it to zero.
pub(super) const LEAST_CONSTANT: f64 = 1e-10;

const ROUGH_STEPS: usize = 8;
const MOST_STEPS: usize = 200;
const MOST_HALVINGS: i32 = 30;
const MOST_SWEEPS: usize = 200;

/// Learning stops once a step gains less than this, in nats a response.
const TOLERANCE: f64 = 1e-6;

/// Squares, each row scaled to a mean of 1. The last term is the constant.
pub(super) struct Problem<'a> {
    pub terms: Vec<&'a [f32]>,
    pub target: &'a [f32],
}

impl Problem<'_> {
    fn variances(&self, weights: &[f64]) -> Vec<f32> {
        let mut variances = vec![0.0; self.target.len()];
        vectorised(
            #[inline(always)]
            || {
                for (term, &weight) in self.terms.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0) {
                    variances.iter_mut().zip(*term).for_each(|(v, e)| *v += weight as f32 * e);
                }
            },
        );
        variances
    }

    fn loss(&self, variances: &[f32]) -> f64 {
        let stretches = variances.chunks(256).zip(self.target.chunks(256));
        let total: f64 = stretches
            .map(|(v, y)| {
                vectorised(
                    #[inline(always)]
                    || paired_sum(v, y, |v, y| v.logarithm() + y / v),
                )
                .wide()
            })
            .sum();
        total / self.target.len() as f64
    }

    /// The mean of each term times `factor(v, y^2)`.
    fn means(&self, variances: &[f32], factor: impl Fn(f32, f32) -> f32) -> Vec<f64> {
        let factors: Vec<_> = variances.iter().zip(self.target).map(|(&v, &y)| factor(v, y)).collect();
        let sum = |term: &[f32]| {
            vectorised(
                #[inline(always)]
                || paired_sum(term, &factors, |e, factor| e * factor),
            )
        };
        self.terms.iter().map(|term| sum(term).wide() / factors.len() as f64).collect()
    }

    fn least(&self, term: usize) -> f64 {
        if term + 1 == self.terms.len() { LEAST_CONSTANT } else { 0.0 }
    }

    /// Where the quadratic model is least, by coordinate descent.
    fn goal(&self, weights: &[f64], variances: &[f32]) -> Vec<f64> {
        let gradient = self.means(variances, |v, y| (1.0 - y / v) / v);
        let free: Vec<_> =
            (0..weights.len()).filter(|&j| weights[j] > self.least(j) || gradient[j] < 0.0).collect();
        let precisions: Vec<_> = variances.iter().map(|v| v.recip()).collect();
        let mut shares = Vec::with_capacity(free.len() * variances.len());
        free.iter().for_each(|&j| shares.extend(self.terms[j].iter().zip(&precisions).map(|(e, p)| e * p)));
        let shares = Array2::from_shape_vec((free.len(), variances.len()), shares).expect("whole rows");
        let fisher = gram(shares.view()).mapv(|sum| sum.wide() / variances.len() as f64);
        let (mut goal, mut slopes): (_, Vec<_>) =
            (weights.to_vec(), free.iter().map(|&j| gradient[j]).collect());
        for _ in 0..MOST_SWEEPS {
            let mut gain = 0.0;
            for (place, (&j, row)) in free.iter().zip(fisher.outer_iter()).enumerate() {
                let moved = (goal[j] - slopes[place] / row[place].max(f64::MIN_POSITIVE)).max(self.least(j));
                let change = moved - std::mem::replace(&mut goal[j], moved);
                slopes.iter_mut().zip(row).for_each(|(slope, curvature)| *slope += change * curvature);
                gain += change * change * row[place];
            }
            if gain < 1e-3 * TOLERANCE {
                break;
            }
        }
        goal
    }

    /// The best weights, and the mean of each term over the variance.
    pub fn solve(&self, run: &Run) -> Result<[Vec<f64>; 2]> {
        let mut weights = vec![1.0 / self.terms.len() as f64; self.terms.len()];
        let mut variances = self.variances(&weights);
        for _ in 0..ROUGH_STEPS {
            let (seen, expected) =
                (self.means(&variances, |v, y| y / v / v), self.means(&variances, |v, _| 1.0 / v));
            for (j, weight) in weights.iter_mut().enumerate() {
                *weight = (*weight * seen[j] / expected[j]).max(LEAST_CONSTANT);
            }
            variances = self.variances(&weights);
        }
        let mut loss = self.loss(&variances);
        for _ in 0..MOST_STEPS {
            run.proceed()?;
            let goal = self.goal(&weights, &variances);
            let at_goal = self.variances(&goal);
            let better = (0..MOST_HALVINGS).map(|halvings| 0.5f32.powi(halvings)).find_map(|step| {
                let tried: Vec<_> =
                    variances.iter().zip(&at_goal).map(|(a, b)| (1.0 - step) * a + step * b).collect();
                Some((self.loss(&tried), step.wide(), tried)).filter(|(lower, ..)| *lower < loss)
            });
            let Some((lower, step, tried)) = better else { break };
            weights
                .iter_mut()
                .zip(goal)
                .for_each(|(weight, goal)| *weight = (1.0 - step) * *weight + step * goal);
            variances = tried;
            if std::mem::replace(&mut loss, lower) - lower < 2.0 * TOLERANCE * step {
                break;
            }
        }
        Ok([weights, self.means(&variances, |v, _| 1.0 / v)])
    }
}

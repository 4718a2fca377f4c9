//! A Gaussian posterior over sources that must add up to a row.
//!
//! Each prior is stood in for by a Gaussian of variance `v`, which makes the posterior `q` Gaussian. Then
//!
//! ```text
//! v = E_q[s^2] / E_q[s cost'(s)]            ln p(x)  >=  E_q[ln p(sources, x)] + entropy of q
//! ```
//!
//! and the two steps take turns. That `v` is the one at which stretching the source cannot raise the bound. A prior
//! that is cut off at zero has no such bound, so there its stand-in makes `q` match the moments that the prior
//! itself would give (expectation propagation).

use std::f64::consts::TAU;

use barlow_kernels::{
    linalg::{orthonormalise, product},
    paired_sum, vectorised,
};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use rand::Rng;

use super::{Generative, Prior};
use crate::model::normals;

#[derive(Clone, Copy)]
pub(crate) enum Effort {
    Rough,
    Full,
}

impl Effort {
    /// The relative change in the stand-ins to stop at, and the most rounds.
    fn limits(self) -> (f64, usize) {
        match self {
            Self::Rough => (0.02, 30),
            Self::Full => (0.002, 200),
        }
    }
}

/// A model, solved for its sources.
pub(super) struct System {
    pub model: Generative,
    /// The inverse of the last rows of the mixing, and the logarithm of its determinant.
    pub unmixing: Array2<f64>,
    pub log_volume: f64,
    /// Changes to the sources that leave the data as it is, a row each.
    pub free: Array2<f64>,
}

pub(crate) struct Belief {
    pub mean: Array1<f64>,
    pub variance: Array1<f64>,
    /// On the log density of the observed values.
    pub bound: f64,
    /// The stand-ins' standard deviations.
    pub scales: Array1<f64>,
    /// In units of those, orthonormal rows that span either the directions left free or else all the others,
    /// whichever are fewer.
    pub basis: Array2<f64>,
    pub spans_free: bool,
}

impl System {
    /// The directions that `row` leaves free, or else those that it fixes, and whether they are the first.
    fn directions(&self, row: ArrayView1<f64>) -> (Array2<f64>, bool) {
        let (spare, count) = self.free.dim();
        let places = |missing: bool| (0..row.len()).filter(move |&place| row[place].is_nan() == missing);
        let (missing, observed) = (places(true).count(), places(false).count());
        let spans_free = spare + missing <= observed;
        let mut directions = Array2::zeros((observed.min(spare + missing), count));
        if spans_free {
            directions.slice_mut(s![..spare, ..]).assign(&self.free);
        }
        for (index, place) in places(spans_free).enumerate() {
            if spans_free {
                directions.slice_mut(s![spare + index, spare..]).assign(&self.unmixing.row(place));
            } else {
                directions.row_mut(index).assign(&self.model.mixing.column(place));
            }
        }
        (directions, spans_free)
    }

    /// Sources that would give the row, with any gaps at their means.
    fn solution(&self, row: ArrayView1<f64>) -> Array1<f64> {
        let (spare, count) = self.free.dim();
        let mut solution = Array1::zeros(count);
        for ((value, mean), weights) in row.iter().zip(&self.model.mean).zip(self.unmixing.outer_iter()) {
            solution
                .slice_mut(s![spare..])
                .scaled_add(if value.is_nan() { 0.0 } else { value - mean }, &weights);
        }
        solution
    }

    /// The posterior if the first sources were Gaussian with these standard deviations. Its bound is then exact.
    pub fn gaussian(&self, row: ArrayView1<f64>, first: ArrayView1<f64>) -> Belief {
        let ((basis, spans_free), zeros) = (self.directions(row), Array1::zeros(self.free.ncols()));
        let scales = Array1::from_shape_fn(zeros.len(), |source| first.get(source).copied().unwrap_or(1.0));
        let (mean, variance) = (zeros.clone(), zeros.clone());
        let mut belief = Belief { mean, variance, bound: 0.0, scales, basis: basis.clone(), spans_free };
        if spans_free || !basis.is_empty() {
            belief.solve(basis.view(), self.solution(row).view(), zeros.view());
            belief.bound += if spans_free { self.log_volume } else { 0.0 };
        }
        belief
    }

    pub fn belief(&self, row: ArrayView1<f64>, effort: Effort) -> Belief {
        let (Generative { priors, positive, .. }, count) = (&self.model, self.free.ncols());
        let ((directions, spans_free), solution) = (self.directions(row), self.solution(row));
        let (mut centres, mut scales) = (Array1::zeros(count), Array1::ones(count));
        for (source, prior) in priors.iter().enumerate() {
            let (centre, variance) =
                if *positive { prior.positive_moments(0.0, 1e-6) } else { (0.0, prior.variance()) };
            (centres[source], scales[source]) = (centre, variance.sqrt());
        }
        let (mean, variance) = (centres.clone(), scales.pow2());
        let mut belief = Belief { mean, variance, bound: 0.0, scales, basis: directions.clone(), spans_free };
        if !spans_free && directions.is_empty() {
            return belief;
        }

        let ((tolerance, most_rounds), mut next) = (effort.limits(), belief.scales.clone());
        for _ in 0..most_rounds {
            belief.scales.assign(&next);
            belief.solve(directions.view(), solution.view(), centres.view());
            let mut change = 0.0;
            for (source, prior) in priors.iter().enumerate() {
                let (mean, variance, scale) =
                    (belief.mean[source], belief.variance[source], belief.scales[source]);
                if *positive {
                    let centre = centres[source];
                    (centres[source], next[source]) = matched(*prior, (mean, variance), (centre, scale));
                    change += (centres[source] - centre).powi(2) * variance / scale.powi(4);
                } else {
                    let ((cost, pull), square) =
                        (prior.expectations(mean, variance.sqrt()), mean * mean + variance);
                    belief.bound += 0.5 * square / (scale * scale) + scale.ln() - cost;
                    let wanted = if pull > 1e-12 { (square / pull).sqrt() } else { scale };
                    // A light tail pulls harder the wider the source is, which would make full steps overshoot.
                    next[source] = if *prior == Prior::Light { (wanted * scale).sqrt() } else { wanted };
                }
                change += (next[source] / scale - 1.0).powi(2);
            }
            if change <= tolerance * tolerance * priors.len() as f64 {
                break;
            }
        }
        let constants =
            priors.chunk_by(Prior::eq).map(|same| same.len() as f64 * (0.5 * TAU.ln() - same[0].constant()));
        belief.bound += constants.sum::<f64>() + if spans_free { self.log_volume } else { 0.0 };
        belief
    }
}

/// Half a step towards the stand-in with which a source's posterior has the moments that its prior would give it.
fn matched(prior: Prior, (mean, variance): (f64, f64), (centre, scale): (f64, f64)) -> (f64, f64) {
    let (variance, own) = (variance.max(1e-12), scale.powi(-2));
    let (others, pull) = ((variance.recip() - own).max(1e-6), mean / variance - centre * own);
    let (mean, variance) = prior.positive_moments(pull, others);
    let precision = (variance.recip() - others).max(1e-2);
    let halfway = own.midpoint(precision);
    ((centre * own).midpoint(mean * (others + precision) - pull) / halfway, halfway.sqrt().recip())
}

impl Belief {
    /// The posterior and the log density under the stand-ins.
    fn solve(&mut self, directions: ArrayView2<f64>, solution: ArrayView1<f64>, centres: ArrayView1<f64>) {
        let (count, spans_free) = (self.mean.len(), self.spans_free);
        let stretch = if spans_free { self.scales.recip() } else { self.scales.clone() };
        let (stretch, directions) =
            (stretch.as_slice().expect("owned"), directions.to_slice().expect("owned"));
        let rows = self
            .basis
            .as_slice_mut()
            .expect("owned")
            .chunks_exact_mut(count)
            .zip(directions.chunks_exact(count));
        rows.for_each(|(row, direction)| {
            row.iter_mut().zip(direction).zip(stretch).for_each(|((out, x), by)| *out = x * by)
        });
        let log_volume = orthonormalise(&mut self.basis);

        let scaled = ((&solution - &centres) / &self.scales).into_raw_vec_and_offset().0;
        let [along, shares] =
            [&mut self.mean, &mut self.variance].map(|sums| sums.as_slice_mut().expect("owned"));
        along.fill(0.0);
        shares.fill(0.0);
        vectorised(
            #[inline(always)]
            || {
                for row in self.basis.as_slice().expect("owned").chunks_exact(count) {
                    let overlap = paired_sum(row, &scaled, |a, b| a * b);
                    for ((along, share), x) in along.iter_mut().zip(&mut *shares).zip(row) {
                        (*along, *share) = (*along + overlap * x, *share + x * x);
                    }
                }
            },
        );
        let fixed = if spans_free { count - self.basis.nrows() } else { self.basis.nrows() };
        self.bound = -0.5 * fixed as f64 * TAU.ln() - log_volume;
        for (source, (&scale, &centre)) in self.scales.iter().zip(centres).enumerate() {
            let (offset, share) = if spans_free {
                (scaled[source] - along[source], shares[source])
            } else {
                (along[source], 1.0 - shares[source])
            };
            self.bound -= 0.5 * offset * offset + if spans_free && scale != 1.0 { scale.ln() } else { 0.0 };
            (along[source], shares[source]) = (centre + offset * scale, share.max(0.0) * scale * scale);
        }
    }

    /// The part of each row, in units of the stand-ins, that lies in the free directions.
    fn freed(&self, rows: Array2<f64>) -> Array2<f64> {
        let within = product(product(rows.view(), self.basis.t()).view(), self.basis.view());
        if self.spans_free { within } else { rows - within }
    }

    /// The variance of the sources' sum under each column of `weights`.
    pub fn variances(&self, weights: ArrayView2<f64>) -> Array1<f64> {
        self.freed(&weights.t() * &self.scales).pow2().sum_axis(Axis(1))
    }

    pub fn draws(&self, count: usize, rng: &mut dyn Rng) -> Array2<f64> {
        self.freed(normals((count, self.mean.len()), rng)) * &self.scales + &self.mean
    }
}

//! The multipliers' prior, and their Gaussian posterior, along rows that follow each other in time.
//!
//! ```text
//! z_t = rho z_(t-1) + sqrt(1 - rho^2) noise          q(z) = N(mean, (J + diag(evidence))^-1)
//! ```
//!
//! The prior's precision `J` is tridiagonal, so one sweep down the rows and one back solve it. A row that follows none
//! has the standard normal prior, or else a sparse one, whose cost is bounded by a parabola through `sqrt E[z^2]`.

use std::f32::consts::{LN_2, SQRT_2, TAU};

use barlow_kernels::Real;

use super::rows::{Rows, zip};
use crate::sparse::Prior;

/// The sparse prior's corner is rounded over this width, squared.
const ROUNDING: f32 = 1e-3;

pub(super) struct Chains<'a> {
    /// For each row, and false for one more.
    follows: Vec<bool>,
    rho: &'a [f32],
    /// `rho / (1 - rho^2)`
    ties: Vec<f32>,
    is_sparse: bool,
    /// The diagonal of `J`.
    pub own: Rows,
    pub evidence: Rows,
    /// The reciprocal of each precision, given the later rows.
    pivots: Rows,
    pub variances: Rows,
}

impl<'a> Chains<'a> {
    pub fn new(rows: usize, follows: &[bool], rho: &'a [f32], is_sparse: bool) -> Self {
        let follows: Vec<bool> = (0..=rows).map(|row| follows.get(row) == Some(&true)).collect();
        let [mut own, evidence, pivots, variances] = [(); 4].map(|()| Rows::zeros(rows, rho.len()));
        for row in 0..rows {
            let links = f32::from(u8::from(follows[row]) + u8::from(follows[row + 1]));
            zip!(own.row_mut(row), rho => |own, &rho| *own = 1.0 + links * rho * rho / (1.0 - rho * rho));
        }
        Self {
            follows,
            rho,
            ties: rho.iter().map(|rho| rho / (1.0 - rho * rho)).collect(),
            is_sparse,
            own,
            evidence,
            pivots,
            variances,
        }
    }

    /// The rows of each sequence.
    pub fn sequences(&self) -> Vec<std::ops::Range<usize>> {
        let starts: Vec<usize> = (0..self.follows.len()).filter(|&row| !self.follows[row]).collect();
        starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    /// Brings the posterior's precision up to date with the evidence. At zero temperature it has no variance.
    #[inline(always)]
    pub fn update(&mut self, means: &Rows, temperature: f32) {
        if self.is_sparse {
            zip!(self.own.all_mut(), means.all(), self.variances.all() => |own, &mean, &variance| *own = SQRT_2 / (mean * mean + variance + ROUNDING).sqrt());
        }
        for row in 0..means.len() {
            zip!(self.pivots.row_mut(row), self.own.row(row), self.evidence.row(row) => |pivot, &own, &evidence| *pivot = own + evidence);
            if self.follows[row] {
                let [before, pivots] = self.pivots.pair_mut(row);
                zip!(pivots, &*before, &self.ties => |pivot, &before, &tie| *pivot -= tie * tie * before);
            }
            self.pivots.row_mut(row).iter_mut().for_each(|pivot| *pivot = pivot.recip());
        }
        zip!(self.variances.all_mut(), self.pivots.all() => |variance, &pivot| *variance = temperature * pivot);
        for row in (1..means.len()).rev().filter(|&row| self.follows[row]) {
            let [before, variances] = self.variances.pair_mut(row);
            zip!(before, &*variances, self.pivots.row(row - 1), &self.ties => |before, &variance, &pivot, &tie| *before += (tie * pivot).powi(2) * variance);
        }
    }

    /// Sets `out` to `J vector`.
    #[inline(always)]
    pub fn pull(&self, vector: &Rows, out: &mut Rows) {
        zip!(out.all_mut(), vector.all(), self.own.all() => |out, &value, &own| *out = own * value);
        for row in (1..vector.len()).filter(|&row| self.follows[row]) {
            for (out, other) in out.pair_mut(row).into_iter().zip([row, row - 1]) {
                zip!(out, vector.row(other), &self.ties => |out, &value, &tie| *out -= tie * value);
            }
        }
    }

    /// Multiplies `vector` by the posterior's covariance.
    #[inline(always)]
    pub fn solve(&self, vector: &mut Rows) {
        for row in 0..vector.len() {
            if self.follows[row] {
                let [before, values] = vector.pair_mut(row);
                zip!(values, &*before, &self.ties => |value, &before, &tie| *value += tie * before);
            }
            zip!(vector.row_mut(row), self.pivots.row(row) => |value, &pivot| *value *= pivot);
        }
        for row in (1..vector.len()).rev().filter(|&row| self.follows[row]) {
            let [before, values] = vector.pair_mut(row);
            zip!(before, &*values, self.pivots.row(row - 1), &self.ties => |before, &value, &pivot, &tie| *before += tie * pivot * value);
        }
    }

    /// One row's part in the divergence of the first `count` multipliers from their prior. At zero temperature, it is
    /// the prior's cost.
    pub fn cost(&self, means: &Rows, row: usize, count: usize, temperature: f32) -> f64 {
        let term = |unit: usize| {
            let (mean, variance, log_pivot) =
                (means.row(row)[unit], self.variances.row(row)[unit], self.pivots.row(row)[unit].logarithm());
            let entropy = temperature * 0.5 * (log_pivot + TAU.ln() + 1.0);
            if self.is_sparse {
                return SQRT_2
                    * Prior::Laplace(0.0).expectations(mean.into(), variance.sqrt().into()).0 as f32
                    + 0.5 * LN_2
                    - entropy;
            }
            let rho = if self.follows[row] { self.rho[unit] } else { 0.0 };
            let (step, room) = (mean - rho * means.row(row.saturating_sub(1))[unit], 1.0 - rho * rho);
            0.5 * (step * step / room + (TAU * room).logarithm() + temperature
                - self.evidence.row(row)[unit] * variance)
                - entropy
        };
        (0..count).map(|unit| f64::from(term(unit))).sum()
    }

    /// If `row` follows another: each multiplier's expected product with its value there, and the mean of their squares.
    pub fn lagged(&self, means: &Rows, row: usize) -> impl Iterator<Item = [f32; 2]> {
        (0..if self.follows[row] { self.rho.len() } else { 0 }).map(move |unit| {
            let [(mean, variance), (before, doubt)] =
                [row, row - 1].map(|row| (means.row(row)[unit], self.variances.row(row)[unit]));
            [
                mean * before + self.ties[unit] * self.pivots.row(row - 1)[unit] * variance,
                0.5 * (mean * mean + variance + before * before + doubt),
            ]
        })
    }
}

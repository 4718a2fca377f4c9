//! The rate model of Sountsov and Miller's poster, sections 2 and 9.
//!
//! ```text
//! x ~ U(10, 50)          y | x ~ N(x G + b, s^2)          Q(x; y) = N(x; R y + c, t^2)
//!
//! improved:  x ~ mean over k of N(mode_k, z^2)            Q(x; y) ~ N(x; R y + c, t^2) P(x)
//! ```

use std::f64::consts::TAU;

use barlow_kernels::{Key, binary::Padded, linalg::gram};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use rand::{Rng, RngExt, rngs::Xoshiro256PlusPlus};

use super::Prior;
use crate::{
    Error, Result, Run,
    belief::stack::{self, Dreams, Engine, Layers, Scores, SomeRows, annealed_row, widened},
    gaussian::{Marginals, Mixture, Spread, check_dense_size},
    learn::anneal::{Path, log_sum},
    model::{Estimate, Method, ScoreOptions, normals},
    prepare::Preparation,
};

pub(super) const MOST_UNITS: usize = 64;

/// The middle of the prior's range, and half its width.
pub(super) const MIDDLE: f64 = 30.0;
pub(super) const REACH: f64 = 20.0;

/// `z`, which the poster leaves unstated.
const MODE_WIDTH: f64 = 2.0;

#[derive(Clone)]
pub(super) struct Rates {
    pub prior: Prior,
    /// A row for each. The uniform prior has one, at its middle.
    pub modes: Array2<f64>,
    /// `G`, `b` and `s^2`
    pub generative: (Array2<f64>, Array1<f64>, Array1<f64>),
    /// `R'`, `c` and `t^2`
    pub recognition: (Array2<f64>, Array1<f64>, Array1<f64>),
}

/// One of some choices, by their unnormalised log-probabilities.
fn choose(logs: &Array1<f64>, rng: &mut dyn Rng) -> usize {
    let (total, mut left) = (log_sum(logs.iter().copied()), rng.random::<f64>());
    let is_reached = |log: &f64| {
        left -= (log - total).exp();
        left <= 0.0
    };
    logs.iter().position(is_reached).unwrap_or(0)
}

pub(super) fn modes(prior: Prior, middle: &Array1<f64>) -> Array2<f64> {
    let count = if prior == Prior::Uniform { 1 } else { middle.len().max(2) };
    let side = |mode, unit| {
        if count == 1 {
            0.0
        } else if mode == unit {
            REACH
        } else {
            -REACH
        }
    };
    Array2::from_shape_fn((count, middle.len()), |(mode, unit)| middle[unit] + side(mode, unit))
}

impl Rates {
    pub fn new(prior: Prior, layers: &Layers) -> Result<Self> {
        let (weights, biases) = layers.recognition(0)?;
        let doubts = layers.extras.get("recognition_variances", biases.len())?;
        let variances = layers.variances.clone().filter(|_| doubts.iter().all(|&doubt| doubt > 0.0));
        let variances =
            variances.ok_or_else(|| Error::Model("the rate model needs variances above zero".into()))?;
        Ok(Self {
            prior,
            modes: modes(prior, &layers.biases[1]),
            generative: (layers.weights[0].clone(), layers.biases[0].clone(), variances),
            recognition: (weights.reversed_axes(), biases, doubts),
        })
    }

    /// A draw's distance from its mode.
    fn offset(&self, rng: &mut dyn Rng) -> f64 {
        match self.prior {
            Prior::Uniform => rng.random_range(-REACH..REACH),
            Prior::Mixture => MODE_WIDTH * rng.sample::<f64, _>(rand_distr::StandardNormal),
        }
    }

    /// Data, and its causes.
    pub fn dream(&self, count: usize, rng: &mut dyn Rng) -> [Array2<f64>; 2] {
        let (weights, biases, variances) = &self.generative;
        let modes: Vec<_> = (0..count).map(|_| rng.random_range(0..self.modes.nrows())).collect();
        let causes = self.modes.select(Axis(0), &modes).mapv_into(|mode| mode + self.offset(rng));
        [causes.dot(weights) + biases + normals((count, biases.len()), rng) * variances.sqrt(), causes]
    }

    /// The mean of `Q` for complete rows, or with `rng` a draw from it.
    pub fn recognise(&self, rows: ArrayView2<f64>, mut rng: Option<&mut dyn Rng>) -> Array2<f64> {
        let (weights, biases, doubts) = &self.recognition;
        let (mut causes, mut variances) = (rows.dot(weights) + biases, doubts.clone());
        if self.prior == Prior::Mixture {
            let wider = doubts + MODE_WIDTH.powi(2);
            let trust = MODE_WIDTH.powi(2) / &wider;
            variances *= &trust;
            for mut guess in causes.outer_iter_mut() {
                let logs = ((&self.modes - &guess).pow2() / &wider).sum_axis(Axis(1)) * -0.5;
                let mode = match &mut rng {
                    Some(rng) => self.modes.row(choose(&logs, *rng)).to_owned(),
                    None => (&logs - log_sum(logs.iter().copied())).exp().dot(&self.modes),
                };
                ((&guess - &mode) * &trust + mode).move_into(&mut guess);
            }
        }
        match rng {
            Some(rng) => normals(causes.dim(), rng) * variances.sqrt() + causes,
            None => causes,
        }
    }
}

/// Chains on `ln p(y | x) = constant + pull x - x' curvature x / 2`.
struct Chains<'a> {
    rates: &'a Rates,
    constant: f64,
    pull: Array1<f64>,
    curvature: Array2<f64>,
    /// Each chain's mode, and its causes.
    modes: Vec<usize>,
    points: Array2<f64>,
    shown: [Padded; 1],
    rng: Xoshiro256PlusPlus,
}

impl Chains<'_> {
    fn log_likelihood(&self, point: ArrayView1<f64>) -> f64 {
        self.constant + (&self.pull - self.curvature.dot(&point) * 0.5).dot(&point)
    }

    /// Slice sampling of one unit, which shrinks the prior's whole range.
    fn slice(&mut self, chain: usize, unit: usize, coldness: f64) {
        let (now, mode) = (self.points[(chain, unit)], self.rates.modes[(self.modes[chain], unit)]);
        let slope = self.pull[unit] - self.curvature.row(unit).dot(&self.points.row(chain));
        let stiffness = if self.rates.prior == Prior::Mixture { MODE_WIDTH.powi(-2) } else { 0.0 };
        let curvature = self.curvature[(unit, unit)];
        let height = |x: f64| {
            coldness * (x - now) * (slope - 0.5 * curvature * (x - now))
                - 0.5 * stiffness * (x - mode).powi(2)
        };
        let level = height(now) + self.rng.random::<f64>().ln();
        let mut ends = [mode - REACH, mode + REACH];
        for _ in 0..200 {
            let x = ends[0] + self.rng.random::<f64>() * (ends[1] - ends[0]);
            if height(x) >= level {
                self.points[(chain, unit)] = x;
                return;
            }
            ends[usize::from(x > now)] = x;
        }
    }
}

impl Path for Chains<'_> {
    fn chain_count(&self) -> usize {
        self.modes.len()
    }

    fn weigh(&mut self, from: f64, to: f64, log_weights: &mut [f64]) {
        log_weights
            .iter_mut()
            .zip(self.points.outer_iter())
            .for_each(|(sum, point)| *sum += (to - from) * self.log_likelihood(point));
    }

    fn resample(&mut self, chains: &[usize]) {
        (self.points, self.modes) =
            (self.points.select(Axis(0), chains), chains.iter().map(|&chain| self.modes[chain]).collect());
    }

    fn sweep(&mut self, coldness: f64) {
        for chain in 0..self.modes.len() {
            if self.rates.prior == Prior::Mixture {
                let moved =
                    &self.rates.modes + &(&self.points.row(chain) - &self.rates.modes.row(self.modes[chain]));
                let logs = moved.map_axis(Axis(1), |point| coldness * self.log_likelihood(point));
                self.modes[chain] = choose(&logs, &mut self.rng);
                self.points.row_mut(chain).assign(&moved.row(self.modes[chain]));
            }
            (0..self.points.ncols()).for_each(|unit| self.slice(chain, unit, coldness));
        }
        self.shown = [Padded::of(self.points.view())];
    }
}

impl stack::Chains for Chains<'_> {
    fn causes(&self) -> &[Padded] {
        &self.shown
    }

    fn predictions(&mut self) -> Padded {
        Padded::of((self.points.dot(&self.rates.generative.0) + &self.rates.generative.1).view())
    }
}

impl Engine for Rates {
    fn chains(&self, row: &Padded, count: usize, key: Key) -> Box<dyn stack::Chains + '_> {
        let ((weights, biases, variances), mut rng) = (&self.generative, key.rng());
        let row = widened(row.row(0));
        let observed = row.mapv(|x| f64::from(!x.is_nan()));
        let (deviations, shrink) =
            ((row - biases).mapv(|x| if x.is_nan() { 0.0 } else { x }), &observed / variances.sqrt());
        let (scaled, deviations) = (weights * &shrink, deviations * &shrink);
        let modes: Vec<_> = (0..count).map(|_| rng.random_range(0..self.modes.nrows())).collect();
        let points = self.modes.select(Axis(0), &modes).mapv_into(|mode| mode + self.offset(&mut rng));
        Box::new(Chains {
            rates: self,
            constant: -0.5 * (deviations.dot(&deviations) + (variances * TAU).ln().dot(&observed)),
            pull: scaled.dot(&deviations),
            curvature: gram(scaled.view()),
            shown: [Padded::of(points.view())],
            modes,
            points,
            rng,
        })
    }

    fn one_pass(&self, rows: &Padded) -> Option<Padded> {
        Some(Padded::of(self.recognise(rows.wide().view(), None).view()))
    }

    fn dreams<'a>(&'a self, _: &Layers) -> Result<Dreams<'a>> {
        Ok(Box::new(|count, key| {
            self.dream(count, &mut key.rng()).map(|layer| Padded::of(layer.view())).into()
        }))
    }

    fn scores<'a>(
        &'a self,
        _: &Layers,
        options: &'a ScoreOptions,
        _: SomeRows,
        run: &'a Run,
    ) -> Result<(Scores<'a>, f64)> {
        let (weights, biases, variances) = &self.generative;
        match (options.method, self.prior) {
            (None | Some(Method::Exact), Prior::Mixture) => {
                check_dense_size(1, biases.len(), "the rate model's exact likelihood")?;
                let covariance = gram(weights.t()) * MODE_WIDTH.powi(2) + Array2::from_diag(variances);
                let even = Mixture::even(self.modes.dot(weights) + biases, 1.0);
                let mixture = Mixture { spread: Spread::Dense(covariance.insert_axis(Axis(0))), ..even };
                let marginals = Marginals::new(
                    &mixture,
                    &Preparation::scaling(biases * 0.0, Array1::ones(biases.len())),
                )?;
                let score = move |rows: ArrayView2<f64>| {
                    rows.outer_iter()
                        .map(|row| Ok(Estimate::exact(marginals.explain(row)?.log_density)))
                        .collect()
                };
                Ok((Box::new(score), 0.0))
            }
            (None | Some(Method::Annealing | Method::Reverse), _) => Ok((
                Box::new(|rows| {
                    stack::each_row(rows).map(|row| annealed_row(self, &row, options, run)).collect()
                }),
                0.0,
            )),
            _ => Err(Error::option(
                "method",
                "must be annealing or reverse for the rate model, or exact under the mixture prior",
            )),
        }
    }
}

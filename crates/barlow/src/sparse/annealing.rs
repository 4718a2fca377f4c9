//! A row's likelihood, by annealing from Gaussian stand-ins for the sources' priors to the priors themselves.
//!
//! Under stand-ins of standard deviation `scale`, the row's density `Z_0` and its sources' posterior are known. With
//! `s = scale (centre + u R)` for standard normal `u`, what is left to find is
//!
//! ```text
//! p(x)  =  Z_0  E[ exp(e) ],            e  =  ln prior(s) - ln N(s; 0, scale^2)
//! ```

use std::f64::consts::TAU;

use barlow_kernels::{LANES, Lanes, Weights, linalg::gram, vectorised};
use ndarray::{Array2, s};

use super::{Prior, posterior::Belief};
use crate::{
    Error, Result,
    gaussian::cholesky,
    learn::hamiltonian::{self, Tilt},
    model::{Accuracy, Estimate, Method, Request},
};

/// A density over sources, which may have hidden causes of its own.
pub(super) trait Sources {
    /// How many of those there are. Their positions `u` are standard normal where annealing starts.
    fn causes(&self) -> usize {
        0
    }

    /// The terms that [`Self::log_density`] leaves out.
    fn constant(&self) -> f64;

    /// The log density of the sources and any causes, less that of the causes' start. Each comes with room for its gradient.
    fn log_density(&mut self, sources: (&[Lanes], &mut [Lanes]), causes: (&[Lanes], &mut [Lanes])) -> Lanes;
}

impl Sources for &[Prior] {
    fn constant(&self) -> f64 {
        -self.iter().map(|prior| prior.constant()).sum::<f64>()
    }

    fn log_density(
        &mut self,
        (sources, slopes): (&[Lanes], &mut [Lanes]),
        _: (&[Lanes], &mut [Lanes]),
    ) -> Lanes {
        vectorised(
            #[inline(always)]
            || {
                let [mut total, mut costs, mut rises, mut curvatures] = [Lanes::default(); 4];
                for ((prior, source), slope) in self.iter().zip(sources).zip(slopes) {
                    prior.evaluate(&source.0, [&mut costs.0, &mut rises.0, &mut curvatures.0]);
                    (total, *slope) = (
                        Lanes::from_fn(|lane| total[lane] - costs[lane]),
                        Lanes::from_fn(|lane| -rises[lane]),
                    );
                }
                total
            },
        )
    }
}

struct Departure<S> {
    prior: S,
    /// From `u` to the sources, and their slopes back.
    spread: Weights,
    gather: Weights,
    means: Vec<f32>,
    zeros: Vec<f32>,
    precisions: Vec<f32>,
    sources: Vec<Lanes>,
    slopes: Vec<Lanes>,
}

impl<S: Sources> Tilt for Departure<S> {
    fn dimensions(&self) -> usize {
        self.means.len() + self.prior.causes()
    }

    fn at(&mut self, position: &[Lanes], slopes: &mut [Lanes]) -> Lanes {
        let ((own, causes), (own_slopes, cause_slopes)) =
            (position.split_at(self.means.len()), slopes.split_at_mut(self.means.len()));
        self.spread.apply(own, &self.means, &mut self.sources);
        let mut total = self.prior.log_density((&self.sources, &mut self.slopes), (causes, cause_slopes));
        vectorised(
            #[inline(always)]
            || {
                for ((source, slope), precision) in
                    self.sources.iter().zip(&mut self.slopes).zip(&self.precisions)
                {
                    for lane in 0..LANES {
                        slope[lane] += precision * source[lane];
                        total[lane] += 0.5 * precision * source[lane] * source[lane];
                    }
                }
            },
        );
        self.gather.apply(&self.slopes, &self.zeros, own_slopes);
        total
    }
}

impl Request<'_> {
    /// Whether a likelihood that is not exact is to be annealed, rather than bounded.
    pub(super) fn anneals(&self) -> Result<bool> {
        match self.score.method {
            None | Some(Method::Annealing | Method::Reverse) => Ok(true),
            Some(Method::Bound) => Ok(false),
            _ => {
                Err(Error::option("method", "must be annealing, reverse or bound where sources are in doubt"))
            }
        }
    }
}

impl Belief {
    /// The log density of `row` when the first `count` sources follow `prior`. This is its posterior under stand-ins.
    pub(super) fn annealed(
        &self,
        count: usize,
        prior: impl Sources,
        row: impl IntoIterator<Item = f64>,
        Request { run, score, .. }: &Request,
    ) -> Result<Estimate> {
        if !self.spans_free && self.basis.is_empty() {
            return Ok(Estimate { kind: Accuracy::Estimate, ..Estimate::exact(0.0) });
        }
        let (scales, overlaps) =
            (self.scales.slice(s![..count]), gram(self.basis.slice(s![.., ..count]).t()));
        // Without noise, the covariance is singular.
        let slack = Array2::<f64>::eye(count) * 1e-10;
        let covariance = if self.spans_free { overlaps } else { Array2::<f64>::eye(count) - overlaps };
        let root = &cholesky((covariance + slack).view())?.lower().t() * &scales;
        let constant = self.bound + prior.constant() + (&scales * TAU.sqrt()).ln().sum();
        let mut tilt = Departure {
            prior,
            spread: Weights::new(root.t()),
            gather: Weights::new(root.view()),
            means: self.mean.iter().take(count).map(|&mean| mean as f32).collect(),
            zeros: vec![0.0; count],
            precisions: scales.iter().map(|scale| scale.powi(-2) as f32).collect(),
            sources: vec![Lanes::default(); count],
            slopes: vec![Lanes::default(); count],
        };
        let estimate = hamiltonian::log_mass(&mut tilt, score, run.key("score").with_values(row), run)?;
        Ok(Estimate { value: constant + estimate.value, ..estimate })
    }
}

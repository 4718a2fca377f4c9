//! The densities of single sources, at their standard scales.
//!
//! ```text
//! cosh      1 / (pi cosh s)                 Laplace   exp(-|s|) / 2
//! Student   c (1 + s^2 / df)^-(df + 1)/2    light     (N(s; -1, 1) + N(s; 1, 1)) / 2
//! ```
//!
//! Cauchy's density is Student's with one degree of freedom. A cost is a negative log density.

use std::f64::consts::{FRAC_PI_2, LN_2, PI, TAU};

use barlow_kernels::{Real, paired_sum, vectorised};
use rand::{Rng, RngExt};
use rand_distr::{Exp1, Open01, StandardNormal, StudentT};

use crate::gaussian::normal_cdf;

/// Points at which a Gaussian is sampled for an expectation, and how many standard deviations lie between them.
const NODES: usize = 16;
const NODE_STEP: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Prior {
    Cosh,
    /// With its corner rounded over this width, for solvers that need a curvature.
    Laplace(f64),
    /// With these degrees of freedom.
    Student(f64),
    Light,
}

impl Prior {
    /// The cost of each of `sources`, less [`Self::constant`], and its first two derivatives.
    #[inline(always)]
    pub fn evaluate<T: Real>(self, sources: &[T], [costs, slopes, curvatures]: [&mut [T]; 3]) {
        macro_rules! each {
            ($s:ident => $terms:expr) => {
                for (((&$s, cost), slope), curvature) in sources.iter().zip(costs).zip(slopes).zip(curvatures)
                {
                    (*cost, *slope, *curvature) = $terms;
                }
            };
        }
        let one = T::of(1.0);
        match self {
            Self::Cosh | Self::Light => {
                // Short loops keep more of their long chains of arithmetic in flight than one would.
                costs
                    .iter_mut()
                    .zip(sources)
                    .for_each(|(cost, &s)| *cost = one + (s.abs() + s.abs()).decay());
                for (((slope, curvature), &sum), &s) in
                    slopes.iter_mut().zip(&mut *curvatures).zip(&*costs).zip(sources)
                {
                    let tanh = (T::of(2.0) - sum) / sum;
                    (*slope, *curvature) = (tanh.copysign(s), one - tanh * tanh);
                }
                costs.iter_mut().zip(sources).for_each(|(cost, &s)| *cost = s.abs() + cost.logarithm());
                if self == Self::Light {
                    for (((&s, cost), slope), curvature) in
                        sources.iter().zip(costs).zip(slopes).zip(curvatures)
                    {
                        (*cost, *slope, *curvature) =
                            (s * s * T::of(0.5) - *cost, s - *slope, one - *curvature);
                    }
                }
            }
            Self::Laplace(rounding) => {
                let square = T::of(rounding * rounding + 1e-30);
                each!(s => {
                    let size = (s * s + square).sqrt();
                    let inverse = size.recip();
                    (size, s * inverse, square * inverse * inverse * inverse)
                })
            }
            Self::Student(df) => {
                let (power, narrowing) = (T::of(0.5 * (df + 1.0)), T::of(df.recip()));
                each!(s => {
                    let base = one + s * s * narrowing;
                    let (inverse, gain) = (base.recip(), (power + power) * narrowing);
                    (power * base.logarithm(), gain * s * inverse, gain * (inverse + inverse - one) * inverse)
                })
            }
        }
    }

    /// What [`Self::evaluate`] leaves out of a cost.
    pub fn constant(self) -> f64 {
        match self {
            Self::Cosh => FRAC_PI_2.ln(),
            Self::Light => 0.5 * (TAU.ln() + 1.0) + LN_2,
            Self::Laplace(_) => LN_2,
            Self::Student(df) => {
                0.5 * (df * PI).ln() + libm::lgamma(0.5 * df) - libm::lgamma(0.5 * (df + 1.0))
            }
        }
    }

    /// The cost of one source without the constant, and its first two derivatives.
    pub fn at(self, source: f64) -> [f64; 3] {
        let mut terms = [[0.0]; 3];
        self.evaluate(&[source], terms.each_mut().map(|term| &mut term[..]));
        terms.map(|[term]| term)
    }

    /// The variance, or a stand-in where the tails make that huge or infinite.
    pub fn variance(self) -> f64 {
        match self {
            Self::Cosh => FRAC_PI_2 * FRAC_PI_2,
            Self::Laplace(_) | Self::Light => 2.0,
            Self::Student(df) => df / (df - 2.0).max(0.1 * df),
        }
    }

    pub fn draw(self, rng: &mut dyn Rng) -> f64 {
        let sign = if rng.random() { 1.0 } else { -1.0 };
        match self {
            Self::Cosh => (FRAC_PI_2 * rng.sample::<f64, _>(Open01)).tan().ln(),
            Self::Laplace(_) => sign * rng.sample::<f64, _>(Exp1),
            Self::Student(df) => rng.sample(StudentT::new(df).expect("checked with the options")),
            Self::Light => sign + rng.sample::<f64, _>(StandardNormal),
        }
    }

    /// The expected cost, without the constant, and the expectation of `s cost'(s)`, for a Gaussian source.
    pub fn expectations(self, mean: f64, sd: f64) -> (f64, f64) {
        if let Self::Laplace(_) = self {
            let z = mean.abs() / sd.max(f64::MIN_POSITIVE);
            let size = mean.abs()
                + if z < 8.0 {
                    2.0 * sd * ((-0.5 * z * z).exp() / TAU.sqrt() - z * normal_cdf(-z))
                } else {
                    0.0
                };
            return (size, size);
        }
        vectorised(
            #[inline(always)]
            || {
                let [mut sources, mut weights, mut costs, mut slopes, mut curvatures] = [[0.0_f32; NODES]; 5];
                for node in 0..NODES {
                    let z = ((node as f64 - 0.5 * (NODES - 1) as f64) * NODE_STEP) as f32;
                    (sources[node], weights[node]) = (mean as f32 + sd as f32 * z, (0.5 * z * z).decay());
                }
                self.evaluate(&sources, [&mut costs, &mut slopes, &mut curvatures]);
                slopes.iter_mut().zip(sources).for_each(|(slope, source)| *slope *= source);
                let total = paired_sum(&weights, &weights, |weight, _| weight);
                let expect = |values: &[f32]| {
                    f64::from(paired_sum(values, &weights, |value, weight| value * weight) / total)
                };
                (expect(&costs), expect(&slopes))
            },
        )
    }

    /// The mean and variance of this prior times a Gaussian, both cut off below zero. The Gaussian is
    /// `exp(pull s - precision s^2 / 2)`.
    pub fn positive_moments(self, pull: f64, precision: f64) -> (f64, f64) {
        const POINTS: usize = 64;
        // The prior's slope is about one, which bounds how far it can move the peak.
        let (sd, peak) = (precision.sqrt().recip(), ((pull - 1.0) / precision).max(0.0));
        let reach = (6.0 * sd).min(16.0 / (1.0 - pull).max(1e-9));
        let (low, high) = ((peak - reach).max(0.0), peak + reach);
        let sources: [f64; POINTS] =
            std::array::from_fn(|point| low + (high - low) * (point as f64 + 0.5) / POINTS as f64);
        let logs = sources.map(|s| (s - peak) * (pull - 0.5 * precision * (s + peak)) - self.at(s)[0]);
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        let weights = logs.map(|log| (log - top).exp());
        let total: f64 = weights.iter().sum();
        let mean = paired_sum(&sources, &weights, |s, weight| s * weight) / total;
        (mean, paired_sum(&sources, &weights, |s, weight| (s - mean).powi(2) * weight) / total)
    }
}

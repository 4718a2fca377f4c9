//! The prior of a component's scale, and its posterior. Both are in terms of `t = ln(1 / lambda^2)`.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, Axis, array, s};
use rand::{Rng, RngExt};
use rand_distr::{Gamma, StandardNormal};
use statrs::function::gamma::digamma;

use super::ScalePrior;

/// The ranges of the degrees of freedom, and of the standard deviation of `t`.
const FREEDOM: [f64; 2] = [0.5, 1000.0];
const SPREAD: [f64; 2] = [0.02, 8.0];

/// Quadrature ends where the integrand has fallen this many nats.
const DEPTH: f64 = 28.0;

#[derive(Clone)]
pub(super) enum Scale {
    /// `exp t` is Gamma with mean one. This is the degrees of freedom.
    Student(f64),
    /// `t` is normal with mean zero and this standard deviation.
    LogNormal(f64),
    /// A row for each value of `t`, with its probability.
    Discrete(Array2<f64>),
}

/// A posterior over `t`, as values and their probabilities, and the logarithm of what it was normalised by.
pub(super) struct Nodes {
    pub values: Vec<(f64, f64)>,
    pub log_evidence: f64,
}

impl Nodes {
    pub fn expect(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.values.iter().map(|&(t, share)| share * of(t)).sum()
    }
}

impl Scale {
    pub fn first(prior: ScalePrior, levels: usize, freedom: Option<f64>) -> Self {
        let level = |(level, what)| {
            if what == 0 {
                4.0 * ((level as f64 + 0.5) / levels as f64 - 0.5)
            } else {
                (levels as f64).recip()
            }
        };
        match prior {
            ScalePrior::Student => Self::Student(freedom.unwrap_or(4.0)),
            ScalePrior::LogNormal => Self::LogNormal(0.7),
            ScalePrior::Discrete => Self::Discrete(Array2::from_shape_fn((levels, 2), level)),
        }
    }

    pub fn numbers(&self) -> Array1<f64> {
        match self {
            Self::Student(shape) | Self::LogNormal(shape) => array![*shape],
            Self::Discrete(levels) => levels.iter().copied().collect(),
        }
    }

    /// The same kind with other [`Self::numbers`], unless they are out of range.
    pub fn with_numbers(&self, numbers: Array1<f64>) -> Option<Self> {
        match self {
            Self::Student(_) => (numbers[0] >= 0.1 && numbers[0] <= 1e6).then_some(Self::Student(numbers[0])),
            Self::LogNormal(_) => (1e-3..=10.0).contains(&numbers[0]).then_some(Self::LogNormal(numbers[0])),
            Self::Discrete(levels) => {
                let mut levels = numbers.into_shape_with_order(levels.dim()).ok()?;
                let total = levels.column(1).sum();
                levels.column_mut(1).mapv_inplace(|weight| weight / total);
                (total > 0.0 && levels.outer_iter().all(|level| level[0].abs() < 200.0 && level[1] >= 0.0))
                    .then_some(Self::Discrete(levels))
            }
        }
    }

    pub fn draw(&self, rng: &mut dyn Rng) -> f64 {
        match self {
            Self::Student(freedom) => {
                rng.sample(Gamma::new(0.5 * freedom, 2.0 / freedom).expect("in range")).max(1e-300).ln()
            }
            Self::LogNormal(spread) => spread * rng.sample::<f64, _>(StandardNormal),
            Self::Discrete(levels) => levels[(pick(levels.column(1).iter().copied(), rng), 0)],
        }
    }

    /// A draw from a posterior. Under a smooth prior, it is spread over its node's cell.
    pub fn draw_from(&self, nodes: &Nodes, rng: &mut dyn Rng) -> f64 {
        let cell = if let Self::Discrete(_) = self { 0.0 } else { nodes.values[1].0 - nodes.values[0].0 };
        nodes.values[pick(nodes.values.iter().map(|node| node.1), rng)].0 + cell * (rng.random::<f64>() - 0.5)
    }

    /// The posterior under a `log_likelihood` of `t` that comes from `dims` values, whose squared distance at `t = 0` is
    /// about `distance`. A smooth prior is integrated by the trapezoid rule, outwards from near the peak.
    pub fn nodes(&self, dims: f64, distance: f64, log_likelihood: impl Fn(f64) -> f64) -> Nodes {
        let walk = |stiffness: f64, log_prior: &dyn Fn(f64) -> f64| {
            let start = ((dims + stiffness) / (distance + stiffness)).ln();
            let (step, mut values, mut top) =
                ((0.8 / (dims + stiffness + start.abs() * stiffness).sqrt()).min(0.35), Vec::new(), f64::MIN);
            for (first, stride) in [(start, step), (start - step, -step)] {
                let mut last = f64::MIN;
                for t in (0..20_000).map(|count| first + f64::from(count) * stride) {
                    let log = log_prior(t) + log_likelihood(t) + step.ln();
                    values.push((t, log));
                    top = top.max(log);
                    if log.is_nan() || (log < top - DEPTH && log <= last) {
                        break;
                    }
                    last = log;
                }
            }
            values
        };
        let mut values = match self {
            Self::Student(freedom) => {
                let (half, constant) = (0.5 * freedom, gamma_constant(0.5 * freedom));
                walk(*freedom, &|t| constant + half * (t - t.exp()))
            }
            Self::LogNormal(spread) => {
                let constant = -(spread * TAU.sqrt()).ln();
                walk(2.0 / (spread * spread), &|t| constant - 0.5 * (t / spread).powi(2))
            }
            Self::Discrete(levels) => levels
                .outer_iter()
                .map(|level| (level[0], level[1].ln() + log_likelihood(level[0])))
                .collect(),
        };
        let log_evidence = normalise(values.iter_mut().map(|value| &mut value.1).collect());
        Nodes { values, log_evidence }
    }

    /// The same for a whole row, without the Gaussian's constant.
    pub fn posterior(&self, dims: f64, distance: f64) -> Nodes {
        self.nodes(dims, distance, |t| 0.5 * (dims * t - distance * t.exp()))
    }

    /// Sums from which the prior is learned. A row for each level has the weight, and the weighted `exp t` times
    /// the squared distance. Otherwise the one row has the weight, and the weighted `t`, `t^2` and `exp t`.
    pub fn no_sums(&self) -> Array2<f64> {
        Array2::zeros((if let Self::Discrete(levels) = self { levels.nrows() } else { 1 }, 4))
    }

    /// `distance` gives the expected squared distance at the node with a given number.
    pub fn add(&self, sums: &mut Array2<f64>, nodes: &Nodes, weight: f64, distance: impl Fn(usize) -> f64) {
        for (node, &(t, share)) in nodes.values.iter().enumerate() {
            let (row, terms) = if let Self::Discrete(_) = self {
                (node, [1.0, t.exp() * distance(node), 0.0, 0.0])
            } else {
                (0, [1.0, t, t * t, t.exp()])
            };
            sums.row_mut(row).iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * share * term);
        }
    }

    /// The best prior for these sums, and the `exp t` that it takes as one, which the scatter must be divided by.
    pub fn learned(&self, sums: &Array2<f64>, dims: f64, fixed: Option<f64>) -> (Self, f64) {
        let means = sums.row(0).mapv(|sum| sum / sums[(0, 0)]);
        match self {
            Self::Student(_) => {
                (Self::Student(fixed.unwrap_or_else(|| freedom_for(means[3].ln() - means[1]))), means[3])
            }
            Self::LogNormal(_) => (
                Self::LogNormal((means[2] - means[1].powi(2)).max(0.0).sqrt().clamp(SPREAD[0], SPREAD[1])),
                means[1].exp(),
            ),
            Self::Discrete(levels) => {
                let weights = &sums.column(0) / sums.column(0).sum();
                let moves = sums.map_axis(Axis(1), |sums| {
                    ((dims * sums[0] + 1e-9) / (sums[1] + 1e-9)).ln().clamp(-2.0, 2.0)
                });
                let values = (&levels.column(0) + moves).mapv(|t| t.clamp(-30.0, 30.0));
                let (middle, mut levels) = (values.dot(&weights), levels.clone());
                levels.slice_mut(s![.., 0]).assign(&(values - middle));
                levels.slice_mut(s![.., 1]).assign(&weights);
                (Self::Discrete(levels), middle.exp())
            }
        }
    }
}

/// Student's closed forms, for whole rows.
pub(super) struct Student {
    freedom: f64,
    half_sum: f64,
    constant: f64,
    digamma: f64,
}

impl Student {
    pub fn new(freedom: f64, dims: f64) -> Self {
        let half_sum = 0.5 * (freedom + dims);
        Self {
            freedom,
            half_sum,
            constant: gamma_constant(0.5 * freedom) + libm::lgamma(half_sum),
            digamma: digamma(half_sum),
        }
    }

    /// The logarithm of the evidence, and the expected `t` and `exp t`.
    pub fn at(&self, distance: f64) -> [f64; 3] {
        let rate = 0.5 * (self.freedom + distance);
        [self.constant - self.half_sum * rate.ln(), self.digamma - rate.ln(), self.half_sum / rate]
    }
}

fn gamma_constant(shape: f64) -> f64 {
    shape * shape.ln() - libm::lgamma(shape)
}

/// The degrees of freedom at which `ln E[exp t] - E[t]` has this value.
fn freedom_for(gap: f64) -> f64 {
    let [mut low, mut high] = FREEDOM;
    for _ in 0..50 {
        let middle = (low * high).sqrt();
        if (0.5 * middle).ln() - digamma(0.5 * middle) > gap { low = middle } else { high = middle }
    }
    low
}

/// Turns logarithms of weights into probabilities, and returns the logarithm of their sum.
pub(super) fn normalise(mut logs: Vec<&mut f64>) -> f64 {
    let top = logs.iter().fold(f64::MIN, |top, log| top.max(**log));
    logs.iter_mut().for_each(|log| **log = if **log > top - 40.0 { (**log - top).exp() } else { 0.0 });
    let total: f64 = logs.iter().map(|weight| **weight).sum();
    logs.into_iter().for_each(|weight| *weight /= total);
    top + total.ln()
}

/// The number of one of some probabilities, at random.
pub(super) fn pick(shares: impl ExactSizeIterator<Item = f64>, rng: &mut dyn Rng) -> usize {
    let (mut left, last) = (rng.random::<f64>(), shares.len() - 1);
    let mut spent = shares.map(|share| {
        left -= share;
        left < 0.0
    });
    spent.position(|is_spent| is_spent).unwrap_or(last)
}

//! How one filter's response depends on another's, beyond their linear correlation.
//!
//! ```text
//! x, y       = the given response and the other, each less its median
//! rest       = y - slope x,      slope = median of y / x
//! dependence = I(|x|; |rest|) = sum of p(a, b) log2 (p(a, b) / p(a) p(b))  -  (A - 1)(B - 1) / (2 n ln 2)
//! ```
//!
//! Overlapping filters are correlated even on white noise, which the slope takes out. For a Gaussian of any
//! scale, or a mixture of its scales, `y / x` is centred on the regression slope, and no outlier moves its
//! median. The sizes are sorted into `A` and `B` classes of equal count, so heavy tails change nothing. The
//! last term is what chance would give `n` independent pairs.

use std::f64::consts::LN_2;

use ndarray::{Array1, Array2, ArrayView1, Axis, s, stack};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::refuse_infinite;
use crate::{Error, Result, model::options::Declared};

const MOST_CLASSES: usize = 16;

/// The pairs that each pair of classes should expect, for the allowance for chance to hold.
const PAIRS_IN_A_CELL: usize = 8;
const LEAST_PAIRS: usize = 4 * PAIRS_IN_A_CELL;

/// A rest below this share of what it was taken from is rounding.
const ROUNDING: f64 = 1e-12;

/// How a conditional histogram is drawn. None of it changes the dependence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Binning {
    /// Bins along each axis.
    #[schemars(range(min = 3, max = 1024))]
    pub bins: usize,
    /// The share of the values that each axis spans.
    #[schemars(range(min = 0.5, max = 1.0))]
    pub coverage: f64,
    /// Leave in the part of the response that is linear in the given one, which tilts the histogram.
    pub tilted: bool,
}

impl Default for Binning {
    fn default() -> Self {
        Self { bins: 41, coverage: 0.99, tilted: false }
    }
}

impl Declared for Binning {}

/// The strength of the dependence between two responses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dependence {
    /// The mutual information of their sizes, once the slope is out. Chance scatters it around 0 for
    /// independent responses, and it is at most 4.
    pub bits: f64,
    /// Spearman's correlation of the same sizes. It is positive for a bow-tie.
    pub rank_correlation: f64,
    /// The slope of the response on the given one.
    pub slope: f64,
}

/// The histogram of a response for each value of a given one. Both are measured from their medians.
#[derive(Clone, Debug, PartialEq)]
pub struct BowTie {
    /// The centres of the given response's bins.
    pub given: Array1<f64>,
    /// The centres of the other's.
    pub response: Array1<f64>,
    /// How many pairs fell in each bin of the given response.
    pub counts: Array1<f64>,
    /// A column for each of those bins: the density of the other response there, or NaN if it is empty.
    pub density: Array2<f64>,
    /// Two vertical slices, a row each: through the middle, and pooled over the outer half of the columns.
    pub slices: Array2<f64>,
    /// How much the columns differ.
    pub dependence: Dependence,
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((share * last as f64) as usize, f64::total_cmp).1
}

/// The ranks of some values' sizes, from 0 to 1. Ties share the middle of their ranks.
fn ranks(values: &[f64]) -> Vec<f64> {
    // The bits of a size are in the order of its value.
    let mut order: Vec<_> = values.iter().map(|value| value.abs().to_bits()).zip(0..).collect();
    order.sort_unstable_by_key(|&(size, _)| size);
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        let rank = (below as f64 + 0.5 * ties.len() as f64) / values.len() as f64;
        ties.iter().for_each(|&(_, index): &(u64, usize)| ranks[index] = rank);
        below += ties.len();
    }
    ranks
}

/// The complete pairs, from their medians.
struct Pairs {
    given: Vec<f64>,
    response: Vec<f64>,
    slope: f64,
    rest: Vec<f64>,
}

impl Pairs {
    fn new(given: ArrayView1<f64>, response: ArrayView1<f64>) -> Result<Self> {
        if given.len() != response.len() {
            return Err(Error::Data(format!(
                "there are {} given values and {} responses",
                given.len(),
                response.len()
            )));
        }
        refuse_infinite(given, &["given value"])?;
        refuse_infinite(response, &["response"])?;
        let (x, y): (Vec<f64>, Vec<f64>) =
            given.iter().zip(&response).filter(|(x, y)| !x.is_nan() && !y.is_nan()).unzip();
        if x.len() < LEAST_PAIRS {
            return Err(Error::Data(format!(
                "there are {} complete pairs, and dependence needs at least {LEAST_PAIRS}",
                x.len()
            )));
        }
        let [(given, x_median), (response, y_median)] = [x, y].map(|mut values| {
            let median = quantile(values.clone(), 0.5);
            values.iter_mut().for_each(|value| *value -= median);
            (values, median.abs())
        });
        let pairs = || given.iter().zip(&response);
        let slope = quantile(pairs().map(|(x, y)| y / x).filter(|ratio| ratio.is_finite()).collect(), 0.5);
        let rest = |(x, y): (&f64, &f64)| {
            let rounding = ROUNDING * (y.abs() + y_median + slope.abs() * x_median);
            Some(y - slope * x).filter(|rest| rest.abs() > rounding).unwrap_or(0.0)
        };
        Ok(Self { rest: pairs().map(rest).collect(), given, response, slope })
    }

    fn dependence(&self) -> Dependence {
        let (count, classes) =
            (self.given.len() as f64, (self.given.len() / PAIRS_IN_A_CELL).isqrt().min(MOST_CLASSES));
        let mut joint = Array2::<f64>::zeros((classes, classes));
        let [mut both, mut first, mut second] = [0.0; 3];
        for (a, b) in ranks(&self.given).into_iter().zip(ranks(&self.rest)) {
            joint[[a, b].map(|rank| (rank * classes as f64) as usize)] += 1.0;
            let (a, b) = (a - 0.5, b - 0.5);
            [both, first, second] = [both + a * b, first + a * a, second + b * b];
        }
        let [rows, columns] = [1, 0].map(|axis| joint.sum_axis(Axis(axis)));
        let cells = joint.indexed_iter().filter(|&(_, &seen)| seen > 0.0);
        let nats: f64 = cells.map(|((a, b), seen)| seen * (seen * count / (rows[a] * columns[b])).ln()).sum();
        let free = |totals: &Array1<f64>| totals.iter().filter(|&&total| total > 0.0).count() as f64 - 1.0;
        Dependence {
            bits: (nats - 0.5 * free(&rows) * free(&columns)) / (count * LN_2),
            rank_correlation: both / (first * second).sqrt().max(f64::MIN_POSITIVE),
            slope: self.slope,
        }
    }
}

/// How strongly `response` depends on `given`. Pairs with a NaN are left out.
pub fn dependence(given: ArrayView1<f64>, response: ArrayView1<f64>) -> Result<Dependence> {
    Ok(Pairs::new(given, response)?.dependence())
}

/// Equal bins on both sides of zero.
struct Bins {
    count: usize,
    reach: f64,
}

impl Bins {
    fn new(values: &[f64], binning: &Binning) -> Self {
        let sizes = values.iter().map(|value| value.abs()).filter(|&size| size > 0.0);
        let reach = quantile(sizes.collect(), binning.coverage);
        Self { count: binning.bins, reach: if reach > 0.0 { reach } else { 1.0 } }
    }

    fn width(&self) -> f64 {
        2.0 * (self.reach / self.count as f64)
    }

    fn of(&self, value: f64) -> Option<usize> {
        let place = 0.5 * (value / self.reach + 1.0) * self.count as f64;
        (value.abs() <= self.reach).then(|| (place as usize).min(self.count - 1))
    }

    fn centres(&self) -> Array1<f64> {
        (0..self.count).map(|bin| (bin as f64 - 0.5 * (self.count - 1) as f64) * self.width()).collect()
    }
}

impl BowTie {
    /// The histogram of `response` for each value of `given`. Pairs with a NaN are left out.
    pub fn new(given: ArrayView1<f64>, response: ArrayView1<f64>, binning: &Binning) -> Result<Self> {
        binning.check()?;
        let (pairs, bins) = (Pairs::new(given, response)?, binning.bins);
        let shown = if binning.tilted { &pairs.response } else { &pairs.rest };
        let (across, up) = (Bins::new(&pairs.given, binning), Bins::new(shown, binning));
        let (mut joint, mut counts) = (Array2::<f64>::zeros((bins, bins)), Array1::<f64>::zeros(bins));
        for (column, &y) in pairs.given.iter().zip(shown).filter_map(|(&x, y)| Some((across.of(x)?, y))) {
            counts[column] += 1.0;
            up.of(y).into_iter().for_each(|row| joint[(row, column)] += 1.0);
        }
        // The first `length` columns from `start`, and their mirror images.
        let pooled = |start: usize, length: usize| {
            let sides = [start..start + length, bins - start - length..bins - start];
            let total: f64 = sides.iter().map(|side| counts.slice(s![side.clone()]).sum()).sum();
            let [left, right] = sides.map(|side| joint.slice(s![.., side]).sum_axis(Axis(1)));
            (left + right) / total / up.width()
        };
        Ok(Self {
            given: across.centres(),
            response: up.centres(),
            slices: stack![Axis(0), pooled(bins / 2, 1), pooled(0, (bins / 4).max(1))],
            density: &joint / &counts / up.width(),
            counts,
            dependence: pairs.dependence(),
        })
    }
}

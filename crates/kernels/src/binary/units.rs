//! Chances, draws and log-probabilities of logistic units, from their log-odds.

use std::f32::consts::LOG2_E;

use fearless_simd::{Level, Simd, dispatch};

use super::Padded;
use crate::{
    LANES, Lanes, Streams,
    special::{exp2_negative, ln},
    vector::Vector,
};

/// The log-odds of a unit that is never on and counts for nothing. Pad biases with it.
pub const ABSENT: f32 = -1e4;

/// `exp(-|x|)`
#[inline(always)]
fn lesser_odds<S: Simd>(x: Vector<S>) -> Vector<S> {
    exp2_negative(x.abs() * -LOG2_E)
}

/// The chances of being off and on, each to full precision.
#[inline(always)]
fn chances<S: Simd>(log_odds: Vector<S>) -> [Vector<S>; 2] {
    let odds = lesser_odds(log_odds);
    let greater = Vector::splat(odds.simd(), 1.0) / (odds + 1.0);
    let (is_off, lesser) = (log_odds.negative(), greater * odds);
    [is_off.select(greater, lesser), is_off.select(lesser, greater)]
}

/// The chance of being on, but zero where it would only breed subnormal numbers.
#[inline(always)]
fn chance<S: Simd>(log_odds: Vector<S>) -> Vector<S> {
    log_odds.above(-30.0).select(chances(log_odds)[1], 0.0)
}

/// Turns log-odds into the chances of being on.
pub fn logistic(matrix: &mut Padded) {
    dispatch!(Level::new(), simd => for row in 0..matrix.rows() {
        for line in matrix.lines_mut(row) {
            chance(Vector::of(simd, line)).write(line);
        }
    });
}

/// Turns log-odds into each state less its chance, times its row's weight. A state that is NaN gives zero.
pub fn surprise(matrix: &mut Padded, states: &Padded, weights: &[f32]) {
    dispatch!(Level::new(), simd => for (row, &weight) in weights.iter().enumerate() {
        for (line, state) in matrix.lines_mut(row).iter_mut().zip(states.lines(row)) {
            let state = Vector::of(simd, state);
            state.above(-1.0).select((state - chance(Vector::of(simd, line))) * weight, 0.0).write(line);
        }
    });
}

/// Draws states of 0 and 1. Each row of `log_odds` gives `times` rows, and the streams share the rows evenly.
pub fn draw(log_odds: &Padded, times: usize, streams: &mut [Streams]) -> Padded {
    let mut states = Padded::zeros(log_odds.rows() * times, log_odds.columns());
    let share = states.rows() / streams.len();
    let mut uniform = vec![Lanes::default(); states.columns().div_ceil(LANES)];
    let mut on = uniform.clone();
    dispatch!(Level::new(), simd => for source in 0..log_odds.rows() {
        for (on, line) in on.iter_mut().zip(log_odds.lines(source)) {
            on.store(chances(Vector::of(simd, line))[1]);
        }
        for row in source * times..(source + 1) * times {
            streams[row / share].fill_uniform(simd, &mut uniform);
            for ((state, on), uniform) in states.lines_mut(row).iter_mut().zip(&on).zip(&uniform) {
                on.load(simd).above(uniform.load(simd)).select(1.0, 0.0).write(state);
            }
        }
    });
    states
}

/// Factors between 1 and 2 are multiplied this many at a time before a logarithm is taken.
const RUN: usize = 120;

/// The sum of `ln(1 + exp(a))` over one row of log-odds.
pub fn log_partition(log_odds: &Padded, row: usize) -> f32 {
    dispatch!(Level::new(), simd => {
        let mut sum = Vector::splat(simd, 0.0);
        for lines in log_odds.lines(row).chunks(RUN) {
            let mut product = Vector::splat(simd, 1.0);
            for line in lines {
                let a = Vector::of(simd, line);
                (sum, product) = (sum + a.max(0.0), product.mul_add(lesser_odds(a), product));
            }
            sum = sum + ln(product);
        }
        sum.total()
    })
}

/// The log-probability of each row of states, leaving out those that are NaN. The matrix with fewer rows
/// lends each to equally many of the other.
pub fn log_chance(log_odds: &Padded, states: &Padded) -> Vec<f32> {
    let rows = log_odds.rows().max(states.rows());
    let (odds_group, state_group) = (rows / log_odds.rows().max(1), rows / states.rows().max(1));
    let mut sums = vec![0.0; rows];
    dispatch!(Level::new(), simd => for (row, out) in sums.iter_mut().enumerate() {
        let mut sum = Vector::splat(simd, 0.0);
        for (lines, states) in log_odds.lines(row / odds_group).chunks(RUN).zip(states.lines(row / state_group).chunks(RUN)) {
            let mut product = Vector::splat(simd, 1.0);
            for (line, state) in lines.iter().zip(states) {
                let state = Vector::of(simd, state);
                let is_known = state.above(-1.0);
                let a = is_known.select(Vector::of(simd, line), ABSENT);
                sum = sum + (is_known.select(state, 0.0) * a - a.max(0.0));
                product = product.mul_add(lesser_odds(a), product);
            }
            sum = sum - ln(product);
        }
        *out = sum.total();
    });
    sums
}

/// One row of states as bits, in `columns.div_ceil(32)` words.
pub fn pack(states: &Padded, row: usize, words: &mut [u32]) {
    dispatch!(Level::new(), simd => for (word, line) in words.iter_mut().zip(states.lines(row)) {
        *word = Vector::of(simd, line).above(0.5).flags();
    });
}

/// The inverse of [`pack`].
pub fn unpack(words: &[u32], states: &mut Padded, row: usize) {
    crate::vectorised(
        #[inline(always)]
        || {
            for (word, line) in words.iter().zip(states.lines_mut(row)) {
                for (lane, state) in line.iter_mut().enumerate() {
                    *state = f32::from(word & (1 << lane) != 0);
                }
            }
        },
    );
}

/// What a parent's flip does to the log partition function of its children, with no exponential taken:
///
/// ```text
/// ln(1 + exp(a + w)) - ln(1 + exp(a))  =  ln(off + on exp(w))
/// ```
#[derive(Clone, Debug)]
pub struct Growth {
    /// `exp(w)` and `exp(-w)`
    factors: [Padded; 2],
    /// For each parent, how many factors can be multiplied without overflow.
    runs: Vec<usize>,
}

impl Growth {
    /// The largest weight for which this is exact.
    pub const LARGEST_WEIGHT: f32 = 40.0;

    /// `weights` has a row for each parent.
    pub fn new(weights: &Padded) -> Self {
        let (mut factors, mut runs) = ([weights.clone(), weights.clone()], Vec::new());
        let [rising, falling] = &mut factors;
        dispatch!(Level::new(), simd => for row in 0..weights.rows() {
            let mut largest = Vector::splat(simd, 0.1);
            for (rising, falling) in rising.lines_mut(row).iter_mut().zip(falling.lines_mut(row)) {
                let weight = Vector::of(simd, rising).min(Self::LARGEST_WEIGHT).max(-Self::LARGEST_WEIGHT);
                let (lesser, is_negative) = (lesser_odds(weight), weight.negative());
                let greater = Vector::splat(simd, 1.0) / lesser;
                is_negative.select(lesser, greater).write(rising);
                is_negative.select(greater, lesser).write(falling);
                largest = largest.max(weight.abs());
            }
            let mut lanes = Lanes::default();
            lanes.store(largest);
            runs.push((80.0 / lanes.iter().copied().fold(0.1, f32::max)) as usize);
        });
        Self { factors, runs }
    }

    /// Each child's chances of being off and on, from one row of log-odds, for [`Self::of_flip`].
    pub fn chances(log_odds: &Padded, row: usize, out: &mut Vec<[Lanes; 2]>) {
        out.resize(log_odds.lines(row).len(), Default::default());
        dispatch!(Level::new(), simd => for (pair, line) in out.iter_mut().zip(log_odds.lines(row)) {
            let [off, on] = chances(Vector::of(simd, line));
            pair[0].store(off);
            pair[1].store(on);
        });
    }

    /// The gain in the children's log partition function if this parent were to flip.
    pub fn of_flip(&self, parent: usize, is_on: bool, chances: &[[Lanes; 2]]) -> f32 {
        let (factors, run) = (self.factors[usize::from(is_on)].lines(parent), self.runs[parent]);
        dispatch!(Level::new(), simd => {
            let (mut sum, mut product, mut left) = (0.0, Vector::splat(simd, 1.0), run);
            for (factor, [off, on]) in factors.iter().zip(chances) {
                if left == 0 {
                    (sum, product, left) = (sum + ln(product).total(), Vector::splat(simd, 1.0), run);
                }
                (product, left) = (product * on.load(simd).mul_add(Vector::of(simd, factor), off.load(simd)), left - 1);
            }
            sum + ln(product).total()
        })
    }
}

//! Summaries of Markov chains: moments, split R-hat, and the effective sample size by Geyer's
//! initial monotone sequence over all chains.

use barlow_kernels::{LANES, Lanes};

/// Lags are followed this far. A correlation that remains is assumed to last, which errs low.
const LONGEST_LAG: usize = 1000;

/// Terms summed in single precision before they join a double-precision total.
const RUN: usize = 256;

/// What is known of one unit in one row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Summary {
    pub mean: f64,
    pub sd: f64,
    pub active: f64,
    pub ess: f64,
    pub r_hat: f64,
}

/// The draws of many units. Each row's chains lie in neighbouring lanes.
pub(crate) struct Traces {
    length: usize,
    /// A run of `length` draws for each unit.
    values: Vec<Lanes>,
}

impl Traces {
    pub const CHAINS: usize = 4;
    pub const ROWS: usize = LANES / Self::CHAINS;

    pub fn new(units: usize, length: usize) -> Self {
        Self { length, values: vec![Lanes::default(); units * length] }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn record<'a>(&mut self, time: usize, units: impl Iterator<Item = &'a Lanes>) {
        for (trace, value) in self.values.chunks_exact_mut(self.length).zip(units) {
            trace[time] = *value;
        }
    }

    /// A row's draws take turns among its chains.
    pub fn draw(&self, row: usize, unit: usize, index: usize) -> f32 {
        self.values[unit * self.length + index / Self::CHAINS][row * Self::CHAINS + index % Self::CHAINS]
    }

    fn trace(&self, unit: usize) -> &[Lanes] {
        &self.values[unit * self.length..][..self.length]
    }

    /// Each row's mean.
    pub fn means(&self, unit: usize) -> [f64; Self::ROWS] {
        let trace = self.trace(unit);
        by_row(&total(trace, trace, |x, _| x)).map(|sum| sum / self.length as f64)
    }

    /// Each row's summary.
    pub fn summarise(&self, unit: usize) -> [Summary; Self::ROWS] {
        self.summarise_by(unit, false)
    }

    /// The same, where a unit with a gate is active at any output but zero.
    pub fn summarise_by(&self, unit: usize, has_gate: bool) -> [Summary; Self::ROWS] {
        let (trace, means, n) = (self.trace(unit), self.means(unit), self.length as f64);
        let centre = Lanes::from_fn(|lane| means[lane / Self::CHAINS] as f32);
        let centred: Vec<Lanes> =
            trace.iter().map(|x| Lanes::from_fn(|lane| x[lane] - centre[lane])).collect();
        let squares = by_row(&total(&centred, &centred, |x, y| x * y));
        let active = by_row(&total(trace, trace, |x, _| f32::from(x > 0.0 || (has_gate && x < 0.0))));
        let mixing = if self.length < 4 { [(f64::NAN, f64::NAN); Self::ROWS] } else { mixing(centred) };
        std::array::from_fn(|row| Summary {
            mean: means[row],
            sd: (squares[row] / (n - 1.0 / Self::CHAINS as f64)).sqrt(),
            active: active[row] / n,
            ess: mixing[row].0,
            r_hat: mixing[row].1,
        })
    }
}

/// Each lane's sum of `term` over pairs of draws.
fn total(xs: &[Lanes], ys: &[Lanes], term: impl Fn(f32, f32) -> f32) -> [f64; LANES] {
    let mut total = [0.0; LANES];
    for (xs, ys) in xs.chunks(RUN).zip(ys.chunks(RUN)) {
        let mut sum = Lanes::default();
        for (x, y) in xs.iter().zip(ys) {
            for lane in 0..LANES {
                sum[lane] += term(x[lane], y[lane]);
            }
        }
        for lane in 0..LANES {
            total[lane] += f64::from(sum[lane]);
        }
    }
    total
}

/// The mean over each row's chains.
fn by_row(lanes: &[f64; LANES]) -> [f64; Traces::ROWS] {
    std::array::from_fn(|row| {
        lanes[row * Traces::CHAINS..][..Traces::CHAINS].iter().sum::<f64>() / Traces::CHAINS as f64
    })
}

/// Each row's effective sample size and R-hat, from the halves of its chains.
fn mixing(mut trace: Vec<Lanes>) -> [(f64, f64); Traces::ROWS] {
    const HALVES: f64 = 2.0 * Traces::CHAINS as f64;
    let (draws, length) = ((trace.len() * Traces::CHAINS) as f64, trace.len() / 2);
    let n = length as f64;
    let skipped = trace.len() % 2;
    let (early, late) = trace[skipped..].split_at_mut(length);
    let [early_means, late_means] = [&mut *early, &mut *late].map(|half| {
        let means = total(half, half, |x, _| x).map(|sum| sum / n);
        let centre = Lanes::from_fn(|lane| means[lane] as f32);
        half.iter_mut().for_each(|x| *x = Lanes::from_fn(|lane| x[lane] - centre[lane]));
        means
    });
    let grand = by_row(&std::array::from_fn(|lane| early_means[lane].midpoint(late_means[lane])));
    let spread = |lane: usize| {
        [early_means, late_means].map(|means| (means[lane] - grand[lane / Traces::CHAINS]).powi(2))
    };
    let between =
        by_row(&std::array::from_fn(|lane| spread(lane).iter().sum::<f64>() / 2.0 * HALVES / (HALVES - 1.0)));
    let covariance = |lag: usize| {
        let [early, late] = [&*early, &*late].map(|half| total(half, &half[lag..], |x, y| x * y));
        by_row(&std::array::from_fn(|lane| (early[lane] + late[lane]) / (2.0 * n)))
    };

    let biased = covariance(0);
    let within = biased.map(|variance| variance * n / (n - 1.0));
    // What rounding leaves of a constant is not variation.
    let varied = |row: usize| {
        Some(biased[row] + between[row]).filter(|&variance| variance > 1e-10 * grand[row].powi(2))
    };
    let pooled: [f64; Traces::ROWS] = std::array::from_fn(|row| varied(row).unwrap_or(0.0));
    let mut time = [-1.0; Traces::ROWS];
    // The latest sum of two neighbouring correlations, and zero once it has died out.
    let mut pair = pooled.map(|variance| if variance > 0.0 { 2.0 } else { 0.0 });
    let mut lag = 0;
    while lag + 1 < length.min(LONGEST_LAG) && pair.iter().any(|&sum| sum > 0.0) {
        let (even, odd) = (if lag == 0 { within } else { covariance(lag) }, covariance(lag + 1));
        for row in 0..Traces::ROWS {
            let sum = 2.0 - (2.0 * within[row] - even[row] - odd[row]) / pooled[row];
            pair[row] = sum.min(pair[row]).max(0.0);
            time[row] += 2.0 * pair[row];
        }
        lag += 2;
    }
    std::array::from_fn(|row| {
        if pooled[row] == 0.0 {
            return (draws, 1.0);
        }
        let time = time[row] + pair[row] * (length - lag) as f64;
        (draws / time.max(1.0), (pooled[row] / within[row]).sqrt())
    })
}

#[cfg(test)]
mod tests {
    use barlow_kernels::{Key, Streams};

    use super::*;

    /// Chains with unit variance and this correlation at lag one, each shifted by `offset(chain)`.
    fn autoregressive(
        correlation: f32,
        length: usize,
        offset: impl Fn(usize) -> f32,
    ) -> [Summary; Traces::ROWS] {
        let mut noise = vec![Lanes::default(); length];
        Streams::new(|lane| Key::new(lane as u64)).fill_normal(&mut noise);
        let (mut traces, mut state) = (Traces::new(1, length), noise[0]);
        for (time, noise) in noise.iter().enumerate() {
            state = Lanes::from_fn(|lane| {
                correlation * state[lane] + (1.0 - correlation.powi(2)).sqrt() * noise[lane]
            });
            traces.record(
                time,
                [&Lanes::from_fn(|lane| state[lane] + offset(lane % Traces::CHAINS))].into_iter(),
            );
        }
        traces.summarise(0)
    }

    #[test]
    fn ess_matches_the_closed_form_of_an_autoregression() {
        for correlation in [0.0, 0.5, 0.9] {
            let expected = 80_000.0 * f64::from((1.0 - correlation) / (1.0 + correlation));
            for summary in autoregressive(correlation, 20_000, |_| 1000.0) {
                assert!((summary.ess / expected - 1.0).abs() < 0.15, "{summary:?}");
                assert!((summary.mean - 1000.0).abs() < 5.0 / expected.sqrt());
                assert!((summary.sd - 1.0).abs() < 0.05 && summary.r_hat < 1.005 && summary.active == 1.0);
            }
        }
    }

    #[test]
    fn chains_that_disagree_are_exposed() {
        for summary in autoregressive(0.0, 5000, |chain| 4.0 * (chain % 2) as f32) {
            assert!(
                (summary.r_hat - (1.0f64 + 4.0 * 8.0 / 7.0).sqrt()).abs() < 0.1 && summary.ess < 8.0,
                "{summary:?}"
            );
        }
    }

    #[test]
    fn a_unit_that_never_moves_is_certain() {
        let summary = Traces::new(1, 25).summarise(0)[0];
        assert_eq!((summary.mean, summary.sd, summary.ess, summary.r_hat), (0.0, 0.0, 100.0, 1.0));
    }
}

//! Tuning to gratings.
//!
//! ```text
//! drive = max(0, mean response - baseline)        r(orientation, frequency) = its mean over phases
//! circular variance = 1 - |sum r exp(2 i orientation)| / sum r        at the best frequency
//! drive ~ F0 + F1 cos(phase - preferred phase)                        at the best grating
//! ```
//!
//! A signed code has no mean response to a drifting grating, so it is rectified as a cell's rate would
//! be. A linear unit then has an F1 / F0 of pi / 2, and one that ignores phase has 0.

use std::f64::consts::{PI, TAU};

use ndarray::{Array2, Array4, ArrayView1, ArrayView2, ArrayView3, Axis, s};

use super::{Conditions, Table, gabor::folded, refuse_infinite};
use crate::{Error, Result, model::check_result_size};

/// The most combinations of orientation, frequency and phase.
const MOST_CONDITIONS: usize = 1 << 20;

/// Angles, or the logarithms of frequencies, that are this close are one condition.
const SAME: f64 = 1e-4;

/// What one unit prefers, and how strongly. Whatever its responses do not determine is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Selectivity {
    /// Its greatest drive, as a mean over phases.
    pub peak: f64,
    /// The preferred orientation, from 0 up to pi, at the top of a parabola through the best three.
    pub orientation: f64,
    /// The preferred frequency, likewise, on a scale of octaves.
    pub frequency: f64,
    /// The preferred phase, from -pi to pi.
    pub phase: f64,
    /// The full width of the orientation curve at half its height, in radians.
    pub orientation_bandwidth: f64,
    /// The same of the frequency curve, in octaves.
    pub frequency_bandwidth: f64,
    /// From 0, for a response to one orientation alone, to 1 for the same response to all.
    pub circular_variance: f64,
    /// The modulation by phase over the mean: above 1 for a simple cell, and below for a complex one.
    pub f1_f0: f64,
}

/// The responses of some units to gratings.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuning {
    /// Those that were shown, in order, from 0 up to pi.
    pub orientations: Vec<f64>,
    /// Those that were shown, in order.
    pub frequencies: Vec<f64>,
    /// Those that were shown, in order, from -pi to pi.
    pub phases: Vec<f64>,
    /// Mean responses less the baseline, by unit, orientation, frequency and phase. NaN if never seen.
    pub responses: Array4<f64>,
    /// Each unit's drive by orientation, at its best frequency.
    pub orientation_curves: Array2<f64>,
    /// Each unit's drive by frequency, at its best orientation.
    pub frequency_curves: Array2<f64>,
    /// Each unit's drive by phase, at its best orientation and frequency.
    pub phase_curves: Array2<f64>,
    /// Each unit's summary.
    pub units: Vec<Selectivity>,
}

/// The distinct `values` in order, and the place of each value among them.
fn levels(values: &[f64], scale: fn(f64) -> f64) -> (Vec<f64>, Vec<usize>) {
    let mut distinct = values.to_vec();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup_by(|later, earlier| scale(*later) - scale(*earlier) < SAME);
    let places = values.iter().map(|value| distinct.partition_point(|level| level <= value) - 1).collect();
    (distinct, places)
}

impl Conditions {
    fn check(&self, trials: usize) -> Result<()> {
        let all =
            [("orientation", &self.orientation), ("frequency", &self.frequency), ("phase", &self.phase)];
        for (name, values) in all {
            if values.len() != trials {
                let count = values.len();
                return Err(Error::Data(format!(
                    "{name} has {count} values, for {trials} rows of responses"
                )));
            }
            let (range, rule) = match name {
                "frequency" => (f64::MIN_POSITIVE..=f64::MAX, "frequencies must be above zero"),
                _ => (-TAU - SAME..=TAU + SAME, "angles must be in radians, from -2 pi to 2 pi"),
            };
            if let Some(trial) = values.iter().position(|value| !range.contains(value)) {
                return Err(Error::Data(format!(
                    "the {name} of trial {} is {}; {rule}",
                    trial + 1,
                    values[trial]
                )));
            }
        }
        Ok(())
    }
}

impl Tuning {
    /// From `responses` with a row for each trial and a column for each unit. Trials may come in any
    /// order, repeats are averaged, NaN is left out, and opposite directions are one orientation.
    /// `baseline` is the response to a blank: one number, or one for each unit.
    pub fn new(
        conditions: &Conditions,
        responses: ArrayView2<f64>,
        baseline: ArrayView1<f64>,
    ) -> Result<Self> {
        let (trials, units) = responses.dim();
        if responses.is_empty() {
            return Err(Error::Data(format!("the responses have {trials} trials and {units} units")));
        }
        conditions.check(trials)?;
        refuse_infinite(responses, &["response", "unit"])?;
        let baseline = baseline.broadcast(units).filter(|all| all.iter().all(|value| value.is_finite()));
        let baseline = baseline.ok_or_else(|| {
            Error::Data(format!(
                "the baseline must be one finite number, or one for each of the {units} units"
            ))
        })?;

        let angles = conditions.orientation.iter().zip(&conditions.phase);
        let (turns, shifts): (Vec<_>, Vec<_>) = angles.map(|(&turn, &shift)| folded(turn, shift)).unzip();
        let (orientations, turns) = levels(&turns, |angle| angle);
        let (frequencies, steps) = levels(&conditions.frequency, f64::ln);
        let (phases, shifts) = levels(&shifts, |angle| angle);
        let grid = [orientations.len(), frequencies.len(), phases.len()];
        let size = grid.iter().fold(1_usize, |size, &count| size.saturating_mul(count));
        if size > MOST_CONDITIONS {
            return Err(Error::Data(format!(
                "{} orientations, {} frequencies and {} phases make more than {MOST_CONDITIONS} conditions; \
                 round them to fewer values",
                grid[0], grid[1], grid[2]
            )));
        }
        check_result_size(units, size)?;

        let mut means = Array4::zeros((units, grid[0], grid[1], grid[2]));
        for ((mut sums, own), &baseline) in means.outer_iter_mut().zip(responses.columns()).zip(baseline) {
            let mut counts = ndarray::Array3::<f64>::zeros(grid);
            for (trial, response) in own.indexed_iter().filter(|(_, response)| !response.is_nan()) {
                let place = (turns[trial], steps[trial], shifts[trial]);
                sums[place] += response - baseline;
                counts[place] += 1.0;
            }
            sums /= &counts;
        }
        let [orientation_curves, frequency_curves, phase_curves] =
            grid.map(|count| Array2::zeros((units, count)));
        let mut tuning = Self {
            orientations,
            frequencies,
            phases,
            responses: Array4::default((0, 0, 0, 0)),
            orientation_curves,
            frequency_curves,
            phase_curves,
            units: Vec::new(),
        };
        means.outer_iter().for_each(|own| tuning.add_unit(own));
        Ok(Self { responses: means, ..tuning })
    }

    fn add_unit(&mut self, responses: ArrayView3<f64>) {
        let drive = responses.mapv(|response| if response < 0.0 { 0.0 } else { response });
        let means = drive.map_axis(Axis(2), |by_phase| {
            let seen = || by_phase.iter().filter(|value| !value.is_nan());
            seen().sum::<f64>() / seen().count() as f64
        });
        let seen = means.indexed_iter().filter(|(_, mean)| !mean.is_nan());
        let ((turn, step), &peak) = seen.max_by(|a, b| a.1.total_cmp(b.1)).unwrap_or(((0, 0), &f64::NAN));
        let (unit, by_phase) = (self.units.len(), drive.slice(s![turn, step, ..]));
        self.orientation_curves.row_mut(unit).assign(&means.column(step));
        self.frequency_curves.row_mut(unit).assign(&means.row(turn));
        self.phase_curves.row_mut(unit).assign(&by_phase);

        let by_orientation = Curve::new(self.orientations.iter().copied(), means.column(step), peak);
        let by_frequency = Curve::new(self.frequencies.iter().map(|f| f.log2()), means.row(turn), peak);
        let (f1_f0, phase) = Curve::new(self.phases.iter().copied(), by_phase, peak).modulation();
        let circle = by_orientation.around(self.orientations[turn]);
        let (orientation, phase) = match circle.top(self.orientations[turn]) {
            top if by_orientation.0.len() > 1 => folded(top, phase),
            _ => (f64::NAN, phase),
        };
        let octave = self.frequencies[step].log2();
        self.units.push(Selectivity {
            peak,
            orientation,
            frequency: by_frequency.top(octave).exp2(),
            phase,
            orientation_bandwidth: circle.width(self.orientations[turn]),
            frequency_bandwidth: by_frequency.width(octave),
            circular_variance: by_orientation.circular_variance(),
            f1_f0,
        });
    }

    /// The population's summary.
    pub fn table(&self) -> Table {
        let names = [
            "peak",
            "orientation",
            "frequency",
            "phase",
            "orientation_bandwidth",
            "frequency_bandwidth",
            "circular_variance",
            "f1_f0",
        ];
        let row = |unit: &Selectivity| {
            [
                unit.peak,
                unit.orientation,
                unit.frequency,
                unit.phase,
                unit.orientation_bandwidth,
                unit.frequency_bandwidth,
                unit.circular_variance,
                unit.f1_f0,
            ]
        };
        Table::numbered("unit", names, self.units.iter().map(row).collect())
    }
}

/// The places that were seen, in order, and the drive at each as a share of the peak. A unit that was
/// never driven has none.
struct Curve(Vec<(f64, f64)>);

impl Curve {
    fn new(places: impl Iterator<Item = f64>, drives: ArrayView1<f64>, peak: f64) -> Self {
        Self(
            places
                .zip(drives)
                .map(|(place, drive)| (place, drive / peak))
                .filter(|point| !point.1.is_nan())
                .collect(),
        )
    }

    /// Orientations for nearly a half turn to each side of `middle`.
    fn around(&self, middle: f64) -> Self {
        let turned = |by: f64| self.0.iter().map(move |&(place, drive)| (place + by, drive));
        Self(
            [-PI, 0.0, PI]
                .into_iter()
                .flat_map(turned)
                .filter(|point| (point.0 - middle).abs() < PI - SAME / 2.0)
                .collect(),
        )
    }

    fn index(&self, place: f64) -> Option<usize> {
        self.0.iter().position(|point| point.0 == place).filter(|_| self.0.len() > 1)
    }

    /// The top of the parabola through the point at `best` and its neighbours.
    fn top(&self, best: f64) -> f64 {
        let Some(index) = self.index(best) else { return f64::NAN };
        let Some(&[before, at, after]) = self.0.get(index.wrapping_sub(1)..index + 2) else { return best };
        let (rise, fall) = ((at.1 - before.1) / (at.0 - before.0), (at.1 - after.1) / (after.0 - at.0));
        if rise + fall <= 0.0 {
            return best;
        }
        0.5 * (before.0 + at.0 + (after.0 - before.0) * rise / (rise + fall))
    }

    /// The full width at half height, if the curve falls that far on both sides of `best`.
    fn width(&self, best: f64) -> f64 {
        let Some(index) = self.index(best) else { return f64::NAN };
        let crossing = |inner: (f64, f64), outer: (f64, f64)| {
            (outer.1 <= 0.5).then(|| inner.0 + (outer.0 - inner.0) * (inner.1 - 0.5) / (inner.1 - outer.1))
        };
        let high = self.0[index..].windows(2).find_map(|pair| crossing(pair[0], pair[1]));
        let low = self.0[..=index].windows(2).rev().find_map(|pair| crossing(pair[1], pair[0]));
        high.zip(low).map_or(f64::NAN, |(high, low)| high - low)
    }

    /// Each orientation counts for the arc that is nearest to it, in case they are unevenly spread.
    fn circular_variance(&self) -> f64 {
        let count = self.0.len();
        let (mut sine, mut cosine, mut total) = (0.0, 0.0, 0.0);
        for (index, &(place, drive)) in self.0.iter().enumerate() {
            let arc = |other: usize| (self.0[(other + 1) % count].0 - self.0[other % count].0).rem_euclid(PI);
            let weight = drive * (arc(index) + arc(index + count - 1));
            sine += weight * (2.0 * place).sin();
            cosine += weight * (2.0 * place).cos();
            total += weight;
        }
        (1.0 - sine.hypot(cosine) / total).clamp(0.0, 1.0)
    }

    /// F1 / F0 and the preferred phase, by least squares, which needs three phases.
    fn modulation(&self) -> (f64, f64) {
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            self.0.iter().map(|&(phase, drive)| term(phase, drive)).sum::<f64>() / self.0.len() as f64
        };
        let (c, s, r) = (mean(&|p, _| p.cos()), mean(&|p, _| p.sin()), mean(&|_, drive| drive));
        let (cc, ss) = (mean(&|p, _| (p.cos() - c).powi(2)), mean(&|p, _| (p.sin() - s).powi(2)));
        let cs = mean(&|p, _| (p.cos() - c) * (p.sin() - s));
        let (cr, sr) = (mean(&|p, drive| (p.cos() - c) * drive), mean(&|p, drive| (p.sin() - s) * drive));
        let determinant = cc * ss - cs * cs;
        let (even, odd) = ((cr * ss - sr * cs) / determinant, (sr * cc - cr * cs) / determinant);
        let f0 = r - even * c - odd * s;
        if self.0.len() < 3 || determinant < 1e-6 || f0 <= 0.0 {
            return (f64::NAN, f64::NAN);
        }
        let ratio = even.hypot(odd) / f0;
        (ratio, if ratio > 1e-9 { odd.atan2(even) } else { f64::NAN })
    }
}

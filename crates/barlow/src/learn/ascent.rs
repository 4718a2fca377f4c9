//! EM to convergence, sped up by squared extrapolation (SQUAREM).
//!
//! ```text
//! r = p1 - p0      v = p2 - 2 p1 + p0      a = |r| / |v|      p = p0 + 2 a r + a^2 v
//! ```
//!
//! where `p1` and `p2` are two EM steps from `p0`. The leap is kept only if the likelihood rises.

use super::{Job, Stop};
use crate::{Error, Result};

/// Parameters that can be moved along a curve.
pub(crate) trait Extrapolate: Clone {
    fn values(&self) -> impl Iterator<Item = f64>;

    /// Parameters of the same form with these values, unless they are out of range.
    fn with_values(&self, values: impl Iterator<Item = f64>) -> Option<Self>;
}

/// Where a learner ended, and how it got there.
pub(crate) struct Climb<P> {
    pub parameters: P,
    pub history: Vec<f64>,
    pub stop: Stop,
}

impl<P> Climb<P> {
    pub fn map<Q>(self, change: impl FnOnce(P) -> Q) -> Climb<Q> {
        Climb { parameters: change(self.parameters), history: self.history, stop: self.stop }
    }

    pub fn objective(&self) -> f64 {
        self.history.last().copied().unwrap_or(f64::NEG_INFINITY)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Ascent {
    pub most_passes: usize,
    /// In nats a row.
    pub tolerance: f64,
    pub leaps: bool,
}

impl Ascent {
    /// With a given `tolerance`, plain EM stops once a pass gains less. Without, it leaps until what is
    /// left to gain is a ten-thousandth of what chance gives the `parameters`.
    pub fn new(job: &Job, most_passes: usize, tolerance: Option<f64>, parameters: usize) -> Self {
        let automatic = (1e-4 * parameters as f64 / job.observations).min(1e-3);
        Self { most_passes, tolerance: tolerance.unwrap_or(automatic), leaps: tolerance.is_none() }
    }

    /// `step` gives the objective of some parameters, and better ones.
    pub fn climb<P: Extrapolate>(
        self,
        job: &Job,
        start: P,
        mut step: impl FnMut(&P) -> Result<(f64, P)>,
    ) -> Result<Climb<P>> {
        let (mut history, mut trail, mut longest) = (Vec::<f64>::new(), vec![start], 4.0);
        loop {
            let mut outcome = None;
            if let [first, second, third] = &trail[..] {
                let (length, leap) = leap([first, second, third], longest);
                outcome = match leap.as_ref().map(&mut step) {
                    Some(Ok(landed)) => Some(landed).filter(|landed| Some(&landed.0) >= history.last()),
                    Some(Err(Error::Failed(_))) | None => None,
                    Some(Err(error)) => return Err(error),
                };
                longest = if outcome.is_some() { longest.max(4.0 * length) } else { (length / 4.0).max(2.0) };
                trail.drain(..if outcome.is_some() { 3 } else { 2 });
            }
            let (objective, next) = outcome.map_or_else(|| step(&trail[trail.len() - 1]), Ok)?;
            history.push(objective);
            job.progress(history.len(), self.most_passes, objective)?;

            let gain = |passes: usize| {
                history
                    .len()
                    .checked_sub(passes + 1)
                    .map_or(f64::INFINITY, |then| (objective - history[then]).abs())
            };
            // Six passes hold two leaps.
            let settled = if self.leaps { gain(6).min(1e4 * gain(1)) } else { gain(1) } < self.tolerance;
            if settled || history.len() >= self.most_passes {
                return Ok(Climb {
                    parameters: next,
                    history,
                    stop: if settled { Stop::Converged } else { Stop::PassLimit },
                });
            }
            if !self.leaps {
                trail.clear();
            }
            trail.push(next);
        }
    }
}

/// The longest leap that stays in range, and its length.
fn leap<P: Extrapolate>([first, second, third]: [&P; 3], longest: f64) -> (f64, Option<P>) {
    let curve = || {
        first.values().zip(second.values()).zip(third.values()).map(|((a, b), c)| (a, b - a, c - 2.0 * b + a))
    };
    let (speed, bend) = curve().fold((0.0, 0.0), |(speed, bend), (_, r, v)| (speed + r * r, bend + v * v));
    let mut length = (speed / bend).sqrt().min(longest);
    while length > 1.1 {
        if let Some(landed) =
            first.with_values(curve().map(|(start, r, v)| start + 2.0 * length * r + length * length * v))
        {
            return (length, Some(landed));
        }
        length = length.midpoint(1.0);
    }
    (longest, None)
}

//! When to stop a noisy ascent.

use serde::{Deserialize, Serialize};

/// Passes whose objectives are averaged before they are compared.
const WINDOW: usize = 20;

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The objective stopped rising.
    Converged,
    /// It was still rising at `max_iter`.
    PassLimit,
    /// The procedure has a set number of passes, or was handed one batch.
    Completed,
    /// It is learning from batches, and has seen too few to leave its opening phase.
    Warming,
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::PassLimit => "reached max_iter before converging",
            Self::Completed => "completed its passes",
            Self::Warming => "still warming up",
        })
    }
}

/// Where a pass stands in a fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    /// The opening passes, this far through them, in which the objective is not judged.
    Warming(f64),
    Climbing,
    /// The closing passes, which average the noise away.
    Settling,
}

#[derive(Clone, Debug)]
pub(crate) struct Stopping {
    most: usize,
    warming: usize,
    settling: usize,
    /// The least gain per pass that is worth going on for.
    tolerance: Option<f64>,
    converged_at: Option<usize>,
}

impl Stopping {
    /// Exactly this many passes.
    pub fn after(passes: usize) -> Self {
        Self { most: passes, warming: 0, settling: 0, tolerance: None, converged_at: None }
    }

    /// Warms, climbs while that gains `tolerance` a pass, and settles, within `most` passes.
    pub fn on_plateau(tolerance: f64, warming: usize, settling: usize, most: usize) -> Self {
        Self {
            most,
            warming: warming.min(most / 2),
            settling: settling.min(most / 4),
            tolerance: Some(tolerance),
            converged_at: None,
        }
    }

    /// The phase of the pass that follows `history`, or why there is none.
    pub fn next(&mut self, history: &[f64]) -> Result<Phase, Stop> {
        let pass = history.len();
        if let (Some(tolerance), None) = (self.tolerance, self.converged_at)
            && pass >= self.warming + 2 * WINDOW
            && level(history) - level(&history[..pass - WINDOW]) < tolerance * WINDOW as f64
        {
            self.converged_at = Some(pass);
        }
        let end = self.converged_at.map_or(self.most, |pass| self.most.min(pass + self.settling));
        if pass >= end {
            Err(match (self.tolerance, self.converged_at) {
                (None, _) => Stop::Completed,
                (_, None) => Stop::PassLimit,
                _ => Stop::Converged,
            })
        } else if pass + self.settling >= end {
            Ok(Phase::Settling)
        } else if pass < self.warming {
            Ok(Phase::Warming(pass as f64 / self.warming as f64))
        } else {
            Ok(Phase::Climbing)
        }
    }

    /// The fewest passes that the fit can still end at.
    pub fn expected_passes(&self, history: &[f64]) -> usize {
        let climbed = self.converged_at.unwrap_or(history.len().max(self.warming + 2 * WINDOW));
        if self.tolerance.is_some() { self.most.min(climbed + self.settling) } else { self.most }
    }
}

/// The mean of the latest objectives.
pub(super) fn level(history: &[f64]) -> f64 {
    let latest = &history[history.len().saturating_sub(WINDOW)..];
    latest.iter().sum::<f64>() / latest.len() as f64
}

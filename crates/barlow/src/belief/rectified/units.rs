//! The kinds of unit (section 10).

use barlow_kernels::{Activation, Regimes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::Options;
use crate::{Error, Result};

/// The most regimes of a piecewise unit.
const MOST_REGIMES: usize = 256;

/// How a unit's output follows from its Gaussian state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// The state where it is positive, and zero elsewhere.
    Rectified,
    /// The state, clipped to the range from 0 to 1.
    Saturating,
    /// One where the state is positive, and zero elsewhere.
    Probit,
    /// The state itself, as in factor analysis.
    Linear,
    /// The function of the state that knots, slopes and intercepts describe.
    Piecewise,
    /// The state where a second one, its gate, is positive. Each has its own weights, bias and noise.
    Gated,
    /// The same, but the state and its gate differ in their noise alone.
    SoftRectified,
    /// The state where a gate picks this unit out of a group of n_experts, and zero elsewhere.
    Experts,
}

impl Unit {
    /// The biases of a new unit's state and gate. Most kinds start mostly silent.
    pub(super) fn first_biases(self) -> [f64; 2] {
        match self {
            Self::Linear => [0.0, 0.0],
            Self::Experts => [1.0, 0.0],
            Self::Gated => [1.0, -1.0],
            _ => [-1.0, -1.0],
        }
    }

    /// Whether its state can be rescaled without changing what a net generates.
    pub(super) fn has_free_scale(self) -> bool {
        !matches!(self, Self::Saturating | Self::Probit | Self::Piecewise)
    }

    /// The least and greatest outputs that a guess at a posterior mean may have.
    pub(super) fn range(self) -> [f32; 2] {
        match self {
            Self::Rectified => [0.0, f32::INFINITY],
            Self::Saturating | Self::Probit => [0.0, 1.0],
            _ => [f32::NEG_INFINITY, f32::INFINITY],
        }
    }
}

impl Options {
    /// The kind in each hidden layer.
    pub(super) fn units(&self) -> Vec<Unit> {
        let given = self.units.as_deref().unwrap_or(&[Unit::Rectified]);
        given.iter().copied().cycle().take(self.hidden.len()).collect()
    }

    pub(super) fn activation(&self, unit: Unit) -> Activation {
        match unit {
            Unit::Rectified => Activation::Rectified,
            Unit::Saturating => Activation::Piecewise(Regimes::saturating()),
            Unit::Probit => Activation::Probit,
            Unit::Linear => Activation::Linear,
            Unit::Piecewise => Activation::Piecewise(self.regimes()),
            Unit::Gated | Unit::SoftRectified => Activation::Gated,
            Unit::Experts => {
                let knot = |part| Normal::standard().inverse_cdf(part as f64 / self.n_experts as f64) as f32;
                Activation::Experts((1..self.n_experts).map(knot).collect())
            }
        }
    }

    fn regimes(&self) -> Regimes {
        let (knots, slopes) =
            (self.knots.as_deref().unwrap_or_default(), self.slopes.as_deref().unwrap_or_default());
        let intercepts = self.intercepts.clone().unwrap_or_else(|| {
            let mut joined = vec![0.0];
            for (regime, knot) in knots.iter().enumerate() {
                joined.push(joined[regime] + (slopes[regime] - slopes[regime + 1]) * knot);
            }
            let at_zero = joined[knots.partition_point(|&knot| knot < 0.0)];
            joined.iter().map(|intercept| intercept - at_zero).collect()
        });
        Regimes {
            knots: knots.iter().map(|&knot| knot as f32).collect(),
            lines: slopes
                .iter()
                .zip(intercepts)
                .map(|(&slope, intercept)| [slope as f32, intercept as f32])
                .collect(),
        }
    }

    pub(super) fn check_units(&self) -> Result<()> {
        let (layers, units) = (self.hidden.len(), self.units());
        if let Some(count) = self.units.as_ref().map(Vec::len).filter(|&count| count != 1 && count != layers)
        {
            return Err(Error::option("units", format!("names {count} kinds for {layers} hidden layers")));
        }
        for (size, _) in self.hidden.iter().zip(&units).filter(|(_, unit)| **unit == Unit::Experts) {
            if size % self.n_experts != 0 {
                let problem =
                    format!("is {}, which does not divide a layer of {size} experts", self.n_experts);
                return Err(Error::option("n_experts", problem));
            }
        }
        let lists = [("knots", &self.knots), ("slopes", &self.slopes), ("intercepts", &self.intercepts)];
        if !units.contains(&Unit::Piecewise) {
            let given = lists.iter().find(|list| list.1.is_some());
            return given
                .map_or(Ok(()), |(name, _)| Err(Error::option(name, "apply only to piecewise units")));
        }
        let knots = self.knots.as_deref().unwrap_or_default();
        if !(1..MOST_REGIMES).contains(&knots.len()) || !knots.is_sorted_by(|a, b| b - a > 0.999e-3) {
            let problem = format!(
                "must list 1 to {} states for piecewise units, each 0.001 or more above the last",
                MOST_REGIMES - 1
            );
            return Err(Error::option("knots", problem));
        }
        for (name, list) in &lists[1..] {
            if list.as_ref().map_or(*name == "slopes", |list| list.len() != knots.len() + 1) {
                return Err(Error::option(
                    name,
                    format!("must list {} values, one more than the knots", knots.len() + 1),
                ));
            }
        }
        Ok(())
    }
}

//! How probable a model finds some rows.

use ndarray::Array1;
use serde::Serialize;

/// How far a likelihood can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Accuracy {
    /// It is right to rounding.
    Exact,
    /// The true value is at least this.
    Bound,
}

/// The log-likelihood of raw rows, in nats.
#[derive(Clone, Debug, PartialEq)]
pub struct Likelihood {
    /// One for each row.
    pub values: Array1<f64>,
    /// Whether they are exact.
    pub kind: Accuracy,
    /// The model's free parameters.
    pub parameters: usize,
}

impl Likelihood {
    /// The mean over the rows.
    pub fn mean(&self) -> f64 {
        self.values.sum() / self.values.len() as f64
    }

    /// The standard error of that mean, from the spread of the rows.
    pub fn standard_error(&self) -> f64 {
        (self.values.var(0.0) / (self.values.len() - 1) as f64).sqrt()
    }

    /// Akaike's criterion. Lower is better.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters as f64 - self.values.sum())
    }

    /// Schwarz's criterion. Lower is better.
    pub fn bic(&self) -> f64 {
        self.parameters as f64 * (self.values.len() as f64).ln() - 2.0 * self.values.sum()
    }
}

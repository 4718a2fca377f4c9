//! How probable a model finds some rows.

use ndarray::Array1;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::options::Declared;

/// A way to find a likelihood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Sum over every hidden state.
    Exact,
    /// Weigh draws from a Helmholtz machine's recognition weights. It errs low.
    Importance,
    /// The variational bound: of those weights, or of a Gaussian posterior over sparse sources.
    Bound,
    /// Annealed importance sampling. It errs low, except that it flatters a Boltzmann machine.
    Annealing,
    /// Annealing in reverse, which errs the other way if its chains start at equilibrium.
    Reverse,
}

/// How to find a likelihood that has no closed form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScoreOptions {
    /// Auto means exact where that is quick, else importance where there are recognition weights, else annealing.
    #[schemars(extend("auto" = true))]
    pub method: Option<Method>,
    /// Draws or chains. Auto means 1000 draws or 8 chains for a row (32 over sparse sources), and 64 chains for a partition function.
    #[schemars(range(min = 2, max = 100_000), extend("auto" = true))]
    pub n_samples: Option<usize>,
    /// Steps of annealing. Auto grows with the size of a rectified or sparse model. For binary units it means 200 for a row, and
    /// 10,000 for a partition function, whose rows get a fiftieth.
    #[schemars(range(min = 1, max = 100_000_000), extend("auto" = true))]
    pub n_steps: Option<usize>,
}

impl Declared for ScoreOptions {}

impl ScoreOptions {
    /// This method, at its usual effort.
    pub fn by(method: Method) -> Self {
        Self { method: Some(method), ..Self::default() }
    }
}

/// A logarithm, its Monte Carlo standard error, and how far it can be trusted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub value: f64,
    pub error: f64,
    pub kind: Accuracy,
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0, kind: Accuracy::Exact }
    }

    pub fn all_exact(values: Array1<f64>) -> Vec<Self> {
        values.into_iter().map(Self::exact).collect()
    }

    pub fn bound(value: f64) -> Self {
        Self { value, error: 0.0, kind: Accuracy::Bound }
    }

    /// The logarithm of the ratio to an independent estimate.
    pub fn over(self, other: Self) -> Self {
        Self {
            value: self.value - other.value,
            error: self.error.hypot(other.error),
            kind: self.kind.max(other.kind),
        }
    }
}

/// How far a likelihood can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Accuracy {
    /// It is right to rounding.
    Exact,
    /// The true value is at least this.
    Bound,
    /// It was found by sampling.
    Estimate,
}

/// The log-likelihood of raw rows, in nats.
#[derive(Clone, Debug, PartialEq)]
pub struct Likelihood {
    /// One for each row.
    pub values: Array1<f64>,
    /// The standard error that sampling leaves in each.
    pub errors: Array1<f64>,
    /// The part of that which all rows share: that of a partition function.
    pub shared_error: f64,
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

    /// The standard error of that mean, from the spread of the rows and the error that they share.
    pub fn standard_error(&self) -> f64 {
        (self.values.var(0.0) / (self.values.len() - 1) as f64).sqrt().hypot(self.shared_error)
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

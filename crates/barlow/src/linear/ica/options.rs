//! What can be chosen about independent component analysis.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, model::options::Declared, prepare::Preprocessing, sparse};

/// The density of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prior {
    /// 1 / cosh s, as in Infomax.
    Cosh,
    /// exp(-|s|).
    Laplace,
    /// 1 / (1 + s^2).
    Cauchy,
    /// Student's t, with `degrees_of_freedom`.
    Student,
    /// Two Gaussians side by side, for sources with light tails, such as hum.
    Light,
}

/// How many independent components to find, and under what prior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of sources. Auto means the rank of the data. More than the modelled columns is overcomplete.
    #[schemars(range(min = 1, max = 4096), extend("auto" = true))]
    pub n_components: Option<usize>,
    /// The density of a source. Auto chooses cosh or light for each, or student for all if they are overcomplete.
    #[schemars(extend("auto" = true))]
    pub prior: Option<Prior>,
    /// Of Student's t.
    #[schemars(range(min = 0.5, max = 100))]
    pub degrees_of_freedom: f64,
    /// Independent starts. The best is kept, and the others measure each component's stability.
    #[schemars(range(min = 1, max = 1000))]
    pub n_init: usize,
    /// The most passes over the data.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_iter: usize,
    /// Stop once no entry of the relative gradient is larger. Auto stops once what is left to gain is small beside
    /// what chance gives.
    #[schemars(range(min = 0, max = 1), extend("auto" = true))]
    pub tol: Option<f64>,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_components: None,
            prior: None,
            degrees_of_freedom: 2.5,
            n_init: 1,
            max_iter: 1000,
            tol: None,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        self.preprocessing.check_together()
    }
}

impl Options {
    /// The density of a source that has not been found to have light tails.
    pub(super) fn density(&self, is_complete: bool) -> sparse::Prior {
        match self.prior.unwrap_or(if is_complete { Prior::Cosh } else { Prior::Student }) {
            Prior::Cosh => sparse::Prior::Cosh,
            Prior::Laplace => sparse::Prior::Laplace(0.0),
            Prior::Cauchy => sparse::Prior::Student(1.0),
            Prior::Student => sparse::Prior::Student(self.degrees_of_freedom),
            Prior::Light => sparse::Prior::Light,
        }
    }
}

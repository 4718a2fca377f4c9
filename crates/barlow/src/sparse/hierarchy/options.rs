//! What can be chosen about a variance hierarchy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, model::options::Declared, prepare::Preprocessing};

/// The density of a multiplier, at unit variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prior {
    /// Standard normal. The multipliers' fields are then fixed only up to a rotation.
    Gaussian,
    /// Sparse, which gives each multiplier a field of its own.
    Laplace,
}

/// What stands for a row's posterior, in learning and in `transform`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Inference {
    /// A Gaussian for each coefficient and multiplier.
    Variational,
    /// Its mode: zero-temperature EM, with the noise, the biases and the multipliers' lengths held fixed.
    Mode,
}

/// The size of a variance hierarchy, its priors, and how it is learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of features. Auto means as many as the sheet has places, or else as there are modelled columns.
    #[schemars(range(min = 1, max = 4096), extend("auto" = true))]
    pub n_components: Option<usize>,
    /// The number of multipliers. Auto means a quarter of the features.
    #[schemars(range(min = 1, max = 4096), extend("auto" = true))]
    pub n_multipliers: Option<usize>,
    /// The density of a multiplier.
    pub prior: Prior,
    /// What stands for a row's posterior, in learning and in `transform`.
    pub inference: Inference,
    /// Learn only the multipliers, over given features or those of a sparse code.
    pub fixed_basis: bool,
    /// Let each multiplier persist from one row to the next in time, by a correlation that is learned.
    pub temporal: bool,
    /// Lay the features on a sheet of this height and width, whose edges join, and keep the multipliers' fields smooth
    /// over it.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub sheet: Option<Vec<usize>>,
    /// How strongly a weight on the sheet is drawn to its neighbours' mean, beside the pull of the data.
    #[schemars(range(min = 0, max = 2))]
    pub smoothness: f64,
    /// The variance of the noise, as a share of a typical modelled column's. Auto learns it, or for the mode takes 0.1.
    #[schemars(range(min = 1e-4, max = 100), extend("auto" = true))]
    pub noise_share: Option<f64>,
    /// The most passes, of 25 steps each.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_iter: usize,
    /// Steps are halved whenever two passes gain less than this many nats a row, and the fourth time ends the fit.
    /// Auto means a thousandth for each modelled column.
    #[schemars(range(min = 0, max = 1000), extend("auto" = true))]
    pub tol: Option<f64>,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_components: None,
            n_multipliers: None,
            prior: Prior::Gaussian,
            inference: Inference::Variational,
            fixed_basis: false,
            temporal: false,
            sheet: None,
            smoothness: 1.0,
            noise_share: None,
            max_iter: 200,
            tol: None,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        if self.temporal && self.prior != Prior::Gaussian {
            return Err(Error::option("temporal", "needs the gaussian prior"));
        }
        if let Some(sheet) = &self.sheet {
            let places: usize = sheet.iter().take(2).product();
            if sheet.len() != 2 || places > 4096 || self.n_components.is_some_and(|count| count != places) {
                return Err(Error::option(
                    "sheet",
                    "must be a height and a width whose product is n_components, and at most 4096",
                ));
            }
        }
        self.preprocessing.check_together()
    }
}

impl Options {
    pub(super) fn sheet_shape(&self) -> Option<[usize; 2]> {
        self.sheet.as_ref().map(|sheet| [sheet[0], sheet[1]])
    }
}

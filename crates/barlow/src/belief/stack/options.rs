//! The options that Boltzmann machines, logistic nets and Helmholtz machines share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, model::options::Declared, prepare::Preprocessing};

/// The most hidden layers, and the most weights.
const MOST_LAYERS: usize = 64;
const MOST_WEIGHTS: usize = 1 << 27;

/// The kind of unit that holds the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Visible {
    /// 0 or 1. In learning, a value in between is the chance of a 1.
    Binary,
    /// Any number, with Gaussian noise whose variance is learned for each column.
    Gaussian,
}

/// What a net of binary units is shown, and how it steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Training {
    /// The kind of unit that holds the data. Auto means binary, or gaussian under linear units.
    #[schemars(extend("auto" = true))]
    pub visible: Option<Visible>,
    /// Count values above this as 1, and the others as 0.
    #[schemars(range(min = -1e150, max = 1e150))]
    pub binarize: Option<f64>,
    /// Passes over the data, during which the steps shrink to nothing. Auto means 20, or enough for 4000 steps.
    #[schemars(range(min = 1, max = 1_000_000), extend("auto" = true))]
    pub max_iter: Option<usize>,
    /// Rows in a step. Auto means a fiftieth of them, from 20 to 100.
    #[schemars(range(min = 1, max = 10_000), extend("auto" = true))]
    pub batch_size: Option<usize>,
    /// The size of the first steps. Auto suits the learner.
    #[schemars(range(min = 0, max = 10), extend("auto" = true))]
    pub learning_rate: Option<f64>,
    /// Each row's penalty on half the squared weights. Auto means 4 over the rows: a normal prior with SD 0.5.
    #[schemars(range(min = 0, max = 1), extend("auto" = true))]
    pub weight_decay: Option<f64>,
    /// Each row's penalty on the weights' sizes, which makes them sparse.
    #[schemars(range(min = 0, max = 1))]
    pub weight_sparsity: f64,
    /// Take the plain delta rule's steps, without centring the units or scaling each step by their spread.
    pub plain_steps: bool,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Training {
    pub(in crate::belief) fn check(&self, hidden: &[usize], visible: Visible) -> Result<()> {
        if hidden.len() > MOST_LAYERS {
            return Err(Error::option(
                "hidden",
                format!("has {} layers, and the limit is {MOST_LAYERS}", hidden.len()),
            ));
        }
        let preprocessing = &self.preprocessing;
        let changes = [
            ("log", preprocessing.log),
            ("standardize", preprocessing.standardize),
            ("remove_mean", preprocessing.remove_mean),
            ("whiten", preprocessing.whitens().is_some()),
        ];
        match (visible, changes.iter().find(|change| change.1)) {
            (Visible::Binary, Some((name, _))) => Err(Error::option(name, "needs visible to be gaussian")),
            (Visible::Gaussian, _) if self.binarize.is_some() => {
                Err(Error::option("binarize", "needs visible to be binary"))
            }
            _ => preprocessing.check_together(),
        }
    }
}

/// Refuses a net that could not be held, given the sizes of all its layers.
pub(in crate::belief) fn check_size(sizes: &[usize]) -> Result<()> {
    let weights: usize = sizes.windows(2).map(|pair| pair[0] * pair[1]).sum();
    if weights > MOST_WEIGHTS {
        return Err(Error::option(
            "hidden",
            format!("needs {weights} weights, and the limit is {MOST_WEIGHTS}"),
        ));
    }
    Ok(())
}

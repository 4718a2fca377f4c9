//! What can be chosen about a sparse code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, model::options::Declared, prepare::Preprocessing, sparse};

/// The density of a code's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prior {
    /// exp(-|z|). Its mode is the lasso, and has exact zeros.
    Laplace,
    /// 1 / cosh z.
    Cosh,
    /// 1 / (1 + z^2), as Olshausen and Field chose.
    Cauchy,
    /// Student's t, with `degrees_of_freedom`.
    Student,
}

/// How many rows make a step of learning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Learning {
    /// All of them.
    Batch,
    /// `batch_size` of them.
    Online,
}

/// What stands for a row's posterior, in learning and in `transform`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Inference {
    /// Its mode: zero-temperature EM.
    Mode,
    /// A Gaussian with a full covariance, whose mean is the code. It is much slower.
    Variational,
}

/// The size of a sparse code, its prior, and how it is learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of atoms. Auto means as many as there are modelled columns.
    #[schemars(range(min = 1, max = 4096), extend("auto" = true))]
    pub n_components: Option<usize>,
    /// The weight of the penalty, in the data's units: larger is sparser. Auto means the standard deviation of a
    /// typical column, or less where there are fewer atoms than columns.
    #[schemars(range(min = 0, max = 1e150), extend("auto" = true))]
    pub alpha: Option<f64>,
    /// The density of a code's values.
    pub prior: Prior,
    /// Of Student's t.
    #[schemars(range(min = 0.5, max = 100))]
    pub degrees_of_freedom: f64,
    /// Find codes by matching pursuit with this many nonzeros, instead of by the penalty.
    #[schemars(range(min = 1, max = 4096))]
    pub n_nonzero_coefs: Option<usize>,
    /// Keep codes from being negative.
    pub positive_code: bool,
    /// Keep atoms from being negative.
    pub positive_dict: bool,
    /// Subtract the mean row before coding. Auto does, unless codes or atoms cannot be negative.
    #[schemars(extend("auto" = true))]
    pub centre: Option<bool>,
    /// What stands for a row's posterior, in learning and in `transform`.
    pub inference: Inference,
    /// How many rows make a step. Auto means batch for up to 16 batches' worth, and online for more.
    #[schemars(extend("auto" = true))]
    pub learning: Option<Learning>,
    /// The rows in an online step. Auto means twice the atoms, and at least 256.
    #[schemars(range(min = 1, max = 1_000_000), extend("auto" = true))]
    pub batch_size: Option<usize>,
    /// The most passes. An online pass is 100 steps.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_iter: usize,
    /// Stop once a pass gains less than this share of the objective (batch), or moves the atoms by less than this in
    /// mean square (online).
    #[schemars(range(min = 0, max = 1), extend("auto" = true))]
    pub tol: Option<f64>,
    /// The duality gap at which the lasso stops, as a share of half the row's squared length. Auto solves it to
    /// rounding.
    #[schemars(range(min = 0, max = 1), extend("auto" = true))]
    pub transform_tol: Option<f64>,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_components: None,
            alpha: None,
            prior: Prior::Laplace,
            degrees_of_freedom: 2.5,
            n_nonzero_coefs: None,
            positive_code: false,
            positive_dict: false,
            centre: None,
            inference: Inference::Mode,
            learning: None,
            batch_size: None,
            max_iter: 500,
            tol: None,
            transform_tol: None,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        let (pursues, is_variational) =
            (self.n_nonzero_coefs.is_some(), self.inference == Inference::Variational);
        let clashes = [
            (pursues && self.alpha.is_some(), "n_nonzero_coefs", "and alpha each set the sparsity; give one"),
            (pursues && self.positive_code, "n_nonzero_coefs", "cannot be used with positive_code"),
            (
                is_variational && (pursues || self.is_signed()),
                "inference",
                "by a variational posterior cannot be used with n_nonzero_coefs, positive_code or positive_dict",
            ),
            (
                self.positive_dict && self.preprocessing.rotates(),
                "positive_dict",
                "cannot be used with whitening or remove_mean, which mix the columns",
            ),
        ];
        if let Some(&(_, name, problem)) = clashes.iter().find(|clash| clash.0) {
            return Err(Error::option(name, problem));
        }
        self.n_components.iter().try_for_each(|&count| self.check_nonzeros(count))?;
        self.preprocessing.check_together()
    }
}

impl Options {
    pub(super) fn check_nonzeros(&self, atoms: usize) -> Result<()> {
        match self.n_nonzero_coefs {
            Some(count) if count > atoms => {
                Err(Error::option("n_nonzero_coefs", format!("is {count}, but there are only {atoms} atoms")))
            }
            _ => Ok(()),
        }
    }

    /// Whether anything is kept from being negative.
    pub(super) fn is_signed(&self) -> bool {
        self.positive_code || self.positive_dict
    }

    pub(super) fn density(&self) -> sparse::Prior {
        match self.prior {
            Prior::Laplace => sparse::Prior::Laplace(0.0),
            Prior::Cosh => sparse::Prior::Cosh,
            Prior::Cauchy => sparse::Prior::Student(1.0),
            Prior::Student => sparse::Prior::Student(self.degrees_of_freedom),
        }
    }
}

//! The vocabulary that all models share.

mod diagnostics;
mod error;
mod list;
pub mod options;
mod posterior;
mod saved;

pub(crate) use diagnostics::Traces;
pub use error::{Error, Result};
pub use list::{Kind, MODELS};
use ndarray::{Array2, ArrayView2};
pub use posterior::{InferOptions, LayerPosterior, Posterior};
pub use saved::{Arrays, Header, Saved};

use crate::{Data, Run, learn::Outcome, prepare::Preparation};

/// The most numbers that one result may hold (16 GB).
pub const MOST_RESULT_VALUES: usize = 2_000_000_000;

/// Options that can be fitted to data.
pub trait Fit: options::Declared {
    /// The fitted type.
    type Model: Model;
    /// The name on the command line and in files.
    const NAME: &'static str;
    /// The Python class.
    const CLASS: &'static str;
    /// What the model is, in a line.
    const SUMMARY: &'static str;

    /// Learns from `data` until there is no more to gain.
    fn fit(&self, data: &Data, run: &Run) -> Result<Self::Model>;

    /// Learns from the first of many batches, which also fixes the preprocessing.
    /// [`Model::partial_fit`] takes the rest.
    fn start(&self, data: &Data, run: &Run) -> Result<Self::Model>;

    /// A model with given parameters, named as in [`Model::parameters`].
    fn with_parameters(&self, parameters: &Arrays) -> Result<Self::Model>;

    /// The model that [`Model::save`] described.
    fn restore(saved: &Saved) -> Result<Self::Model>;
}

/// A fitted model. The `as_` methods lead to whatever else it can do.
pub trait Model: Send + Sync + 'static {
    /// Its name, options, preprocessing and history.
    fn header(&self) -> Header;

    /// All of it, for a file.
    fn save(&self) -> Saved;

    /// How raw rows become what it models.
    fn preparation(&self) -> &Preparation;

    /// How fitting went, unless the parameters were supplied.
    fn outcome(&self) -> Option<&Outcome>;

    /// Its parameters, in the data's own units.
    fn parameters(&self) -> Arrays;

    /// What each unit of the lowest hidden layer adds to the data, a row each, in the data's units.
    fn components(&self) -> Array2<f64>;

    /// The weights from each further hidden layer to the one below, with a row per upper unit.
    fn upper_weights(&self) -> Vec<Array2<f64>>;

    /// The lowest hidden layer's code for each row.
    fn transform(&self, data: &Data, run: &Run) -> Result<Array2<f64>>;

    /// The data that these codes stand for.
    fn inverse_transform(&self, codes: ArrayView2<f64>) -> Result<Array2<f64>>;

    /// Learns a little more from one batch. After an error, the model is as it was.
    fn partial_fit(&mut self, data: &Data, run: &Run) -> Result<()>;

    /// The model as one with a posterior.
    fn as_infer(&self) -> Result<&dyn Infer> {
        Err(Error::Model(format!("{} has no posterior", self.header().model)))
    }

    /// The model as one that generates data.
    fn as_sample(&self) -> Result<&dyn Sample> {
        Err(Error::Model(format!("{} cannot generate data", self.header().model)))
    }

    /// The model as one that fills in missing values.
    fn as_impute(&self) -> Result<&dyn Impute> {
        Err(Error::Model(format!("{} cannot fill in missing values", self.header().model)))
    }
}

/// A model with a posterior over hidden causes.
pub trait Infer {
    /// The posterior of each row. It depends on that row and the seed alone.
    fn infer(&self, data: &Data, options: &InferOptions, run: &Run) -> Result<Posterior>;
}

/// Generated rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    /// The rows, in the data's own units.
    pub data: Array2<f64>,
    /// The outputs of the hidden units that caused them, layer by layer.
    pub causes: Vec<Array2<f64>>,
}

/// A model that generates data.
pub trait Sample {
    /// `count` independent rows.
    fn sample(&self, count: usize, run: &Run) -> Result<Samples>;
}

/// Rows with their missing values filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Imputed {
    /// Observed values as they were, and the posterior means of missing ones.
    pub values: Array2<f64>,
    /// Posterior standard deviations: zero for observed values.
    pub sd: Array2<f64>,
}

/// A model that fills in missing values.
pub trait Impute {
    /// Replaces each NaN by its posterior mean.
    fn impute(&self, data: &Data, options: &InferOptions, run: &Run) -> Result<Imputed>;
}

/// Refuses a result that could not be held, before any work is spent on it.
pub(crate) fn check_result_size(rows: usize, values_per_row: usize) -> Result<()> {
    if rows.saturating_mul(values_per_row) <= MOST_RESULT_VALUES {
        return Ok(());
    }
    Err(Error::Data(format!(
        "{rows} rows of {values_per_row} values are more than one result can hold ({MOST_RESULT_VALUES}); work in parts"
    )))
}

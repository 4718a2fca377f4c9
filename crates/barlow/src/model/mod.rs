//! The vocabulary that all models share.

mod diagnostics;
mod error;
mod family;
mod fitted;
mod likelihood;
mod list;
pub mod options;
mod posterior;
mod saved;

pub use barlow_kernels::coding::SparseCodes;
pub(crate) use diagnostics::{Summary, Traces};
pub use error::{Error, Result};
pub(crate) use family::{
    Completion, Family, Latent, Learned, Reader, Request, Sampled, Scoring, Summarised, normals,
};
pub use fitted::Fitted;
pub(crate) use likelihood::Estimate;
pub use likelihood::{Accuracy, Likelihood, Method, ScoreOptions};
pub use list::{Kind, MODELS};
use ndarray::{Array2, ArrayView1, ArrayView2};
pub use posterior::{InferOptions, LayerPosterior, Move, Posterior, Start};
pub use saved::{Arrays, Header, Saved};

use crate::{Data, Run, learn::Outcome, prepare::Preparation};

/// The most numbers that one result may hold (16 GB).
pub const MOST_RESULT_VALUES: usize = 2_000_000_000;

/// The objective of a model whose likelihood can only be bounded.
pub(crate) const BOUND: &str = "lower bound on the log-likelihood (nats per row)";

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

    /// As [`Self::fit`], but from given values of some parameters, named as in [`Model::parameters`].
    fn fit_from(&self, start: &Arrays, data: &Data, run: &Run) -> Result<Self::Model> {
        start.expect_only(&[])?;
        self.fit(data, run)
    }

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

    /// Whether the lowest units add up to the data, rather than taking turns at it as clusters do.
    fn is_additive(&self) -> bool {
        true
    }

    /// The lowest hidden layer's code for each row.
    fn transform(&self, data: &Data, run: &Run) -> Result<Array2<f64>>;

    /// The same codes as sparse rows.
    fn transform_sparse(&self, data: &Data, run: &Run) -> Result<SparseCodes<f64>> {
        Ok(SparseCodes::from_dense(self.transform(data, run)?.view()))
    }

    /// The raw rows less what these units of the lowest layer, counting from 0, add to them.
    fn remove(&self, data: &Data, units: &[usize], run: &Run) -> Result<Array2<f64>> {
        if !self.is_additive() {
            return Err(Error::Model(format!(
                "the causes in this {} do not add up, so none can be taken out",
                self.header().model
            )));
        }
        let (preparation, mut codes) = (self.preparation(), self.transform(data, run)?);
        if let Some(unit) = units.iter().find(|&&unit| unit >= codes.ncols()) {
            return Err(Error::option(
                "components",
                format!("has {unit}, but the model's are from 0 to {}", codes.ncols() - 1),
            ));
        }
        let with = self.inverse_transform(codes.view())?;
        units.iter().for_each(|&unit| codes.column_mut(unit).fill(0.0));
        let (without, rows) = (self.inverse_transform(codes.view())?, preparation.raw_rows(data, None)?);
        Ok(match preparation.layout().log_offset {
            Some(offset) => (rows + offset) * (without + offset) / (with + offset) - offset,
            None => rows - (with - without),
        })
    }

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

    /// The model as one with a density.
    fn as_score(&self) -> Result<&dyn ScoreSamples> {
        Err(Error::Model(format!("{} has no likelihood that can be computed", self.header().model)))
    }

    /// The model as one that puts each row in a cluster.
    fn as_predict(&self) -> Result<&dyn Predict> {
        Err(Error::Model(format!("{} has no clusters", self.header().model)))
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

/// A model with a density.
pub trait ScoreSamples {
    /// The likelihood of each raw row. Missing values are integrated out.
    fn likelihood(&self, data: &Data, run: &Run) -> Result<Likelihood> {
        self.likelihood_by(data, &ScoreOptions::default(), run)
    }

    /// The same, for a model that has several ways to find it.
    fn likelihood_by(&self, data: &Data, options: &ScoreOptions, run: &Run) -> Result<Likelihood>;

    /// Draws `count` rows from the model and anneals each both ways, the second from the causes that made it. On
    /// average the first likelihood is too low and the second too high, so their gap bounds the error at this effort.
    fn bracket(&self, _count: usize, _options: &ScoreOptions, _run: &Run) -> Result<[Likelihood; 2]> {
        Err(Error::Model("only a rectified net can bracket its likelihood".into()))
    }

    /// The covariance of raw rows, if the model is one Gaussian.
    fn covariance(&self) -> Result<Array2<f64>>;
}

/// A model whose hidden cause is one of several clusters.
pub trait Predict {
    /// Each row's cluster, counting from 0, and its squared distance from that cluster's centre.
    fn predict(&self, data: &Data, run: &Run) -> Result<(Vec<usize>, Vec<f64>)>;

    /// The cluster of each training row, if the fit has just found them.
    fn training_labels(&self) -> Option<&[u32]>;

    /// The `weights`, `means` and full `covariances` of the mixture that a raw row's missing values
    /// follow, given its others.
    fn condition(&self, row: ArrayView1<f64>) -> Result<Arrays>;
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

/// Indices from the greatest value to the least.
pub fn descending(values: ArrayView1<f64>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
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

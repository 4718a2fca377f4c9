//! What a model must supply. [`super::Fitted`] does the rest.

use barlow_kernels::{Real, coding::SparseCodes};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use rand::Rng;

use super::{Arrays, Estimate, InferOptions, ScoreOptions, Summary, options::Declared};
use crate::{
    Data, Result, Run,
    learn::{Climb, Job},
    prepare::{Batch, Preparation, Preprocessing, Scaling},
};

/// The result of learning.
pub(crate) struct Learned<P> {
    pub climb: Climb<P>,
    pub notices: Vec<String>,
    /// The cluster of each of the job's rows, where that came for free.
    pub labels: Option<Vec<u32>>,
}

impl<P> From<Climb<P>> for Learned<P> {
    fn from(climb: Climb<P>) -> Self {
        Self { climb, notices: Vec::new(), labels: None }
    }
}

/// A model's options, and how it learns.
pub(crate) trait Family: Declared + Clone + Send + Sync {
    type Parameters: Latent;
    const NAME: &'static str;
    const CLASS: &'static str;
    const SUMMARY: &'static str;
    const OBJECTIVE: &'static str = "log-likelihood (nats per row)";
    /// The parameters that a fit can start from.
    const STARTS: &'static [&'static str] = &[];

    /// What the history measures, where that depends on the fit.
    fn objective(&self, _parameters: &Self::Parameters) -> &'static str {
        Self::OBJECTIVE
    }

    fn preprocessing(&self) -> Preprocessing;

    fn scaling(&self) -> Scaling;

    /// For data that sums up the rows instead of listing them.
    fn learn_from_summary(&self, _data: &Data, _run: &Run) -> Option<Result<Summarised<Self::Parameters>>> {
        None
    }

    /// `has_gaps` says whether any value is missing.
    fn learn<T: Real>(&self, job: &Job, start: &Arrays, has_gaps: bool) -> Result<Learned<Self::Parameters>>;

    /// One more batch, after `seen` rows. With no parameters yet, it is the first.
    fn learn_batch(
        &self,
        job: &Job,
        old: Option<&Self::Parameters>,
        seen: f64,
    ) -> Result<Learned<Self::Parameters>>;

    /// The options, preparation and parameters that raw parameters stand for.
    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Self::Parameters)>;

    /// The parameters in raw units, under scikit-learn's names.
    fn publish(&self, parameters: &Self::Parameters, preparation: &Preparation) -> Arrays;

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Self::Parameters>;

    fn free_parameters(&self, parameters: &Self::Parameters) -> usize;
}

/// Parameters over hidden causes, for prepared data.
pub(crate) trait Latent: Clone + Send + Sync {
    /// In all layers, which a reader gives side by side.
    fn units(&self) -> usize;

    /// The weights from each further hidden layer to the one below.
    fn upper_weights(&self) -> Vec<Array2<f64>> {
        Vec::new()
    }

    /// Whether a row's causes depend on the rows before and after it.
    fn is_temporal(&self) -> bool {
        false
    }

    /// Whether the lowest units add up to the data, rather than taking turns at it.
    fn is_additive(&self) -> bool {
        self.clusters().is_none()
    }

    /// Whether its answers come from sampling, which is slow enough to share among threads a few rows at a time.
    fn is_sampled(&self) -> bool {
        false
    }

    fn scoring(&self) -> Scoring {
        if self.is_sampled() { Scoring::Sampled } else { Scoring::OneWay }
    }

    fn save(&self, arrays: &mut Arrays);

    fn components(&self, preparation: &Preparation) -> Array2<f64>;

    /// What scikit-learn would call the components.
    fn published_components(&self, preparation: &Preparation) -> Array2<f64> {
        self.components(preparation)
    }

    /// Columns that `transform` gives.
    fn code_len(&self) -> usize {
        self.units()
    }

    /// The modelled values that codes stand for.
    fn decode(&self, codes: ArrayView2<f64>, preparation: &Preparation) -> Array2<f64>;

    /// What draws modelled values, and their causes.
    fn generator(
        &self,
        preparation: &Preparation,
    ) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync>;

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        request: &'a Request,
    ) -> Result<impl Reader<T> + 'a>;

    /// The covariance of the modelled values, if they are one Gaussian.
    fn covariance(&self) -> Option<Result<Array2<f64>>> {
        None
    }

    /// The parameters as those of clusters, if they are.
    fn clusters(&self) -> Option<&crate::mixture::Clusters> {
        None
    }
}

/// How a model finds likelihoods.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scoring {
    /// With no options.
    OneWay,
    /// By sampling for rows with gaps alone.
    SeldomSampled,
    Sampled,
}

/// What a caller asks of a model that samples.
pub(crate) struct Request<'a> {
    pub run: &'a Run<'a>,
    pub infer: InferOptions,
    pub score: ScoreOptions,
}

impl<'a> Request<'a> {
    pub fn usual(run: &'a Run) -> Self {
        Self { run, infer: InferOptions::default(), score: ScoreOptions::default() }
    }
}

/// One row's posterior, from Markov chains.
pub(crate) struct Sampled {
    pub row: usize,
    pub units: Vec<Summary>,
    /// A row for each, if they are to be kept.
    pub draws: Array2<f32>,
}

/// Parameters, laid out for explaining rows.
pub(crate) trait Reader<T>: Sync {
    /// Gets ready to score, and returns the error that all rows will share. `some` gives so many of the rows.
    fn normalise(&mut self, _some: &(dyn Fn(usize) -> Result<Batch<T>> + Sync)) -> Result<f64> {
        Ok(0.0)
    }

    /// The log densities, without the batch's offsets.
    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>>;

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>>;

    fn sparse_codes(&self, batch: &Batch<T>) -> Result<SparseCodes<f64>> {
        Ok(SparseCodes::from_dense(self.codes(batch)?.view()))
    }

    /// Each cause's posterior mean, standard deviation, and chance of being above zero.
    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]>;

    /// The rows for which that has no answer.
    fn sampled(&self, _batch: &Batch<T>) -> Result<Vec<Sampled>> {
        Ok(Vec::new())
    }

    /// Draws of one row's causes, given their posterior mean and standard deviation.
    fn draws(
        &self,
        batch: &Batch<T>,
        row: usize,
        moments: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>>;

    /// For each row with gaps, the posterior of its missing standard values, as a mixture.
    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>>;
}

/// One Gaussian account of a row's missing values, in their order.
pub(crate) struct Completion {
    pub share: f64,
    pub means: Array1<f64>,
    pub variances: Array1<f64>,
}

/// Standard normal draws.
pub(crate) fn normals(shape: (usize, usize), rng: &mut dyn Rng) -> Array2<f64> {
    use rand::RngExt;
    Array2::from_shape_simple_fn(shape, || rng.sample(rand_distr::StandardNormal))
}

/// What a summary of some rows gives: their preprocessing, their number and the fit.
pub(crate) type Summarised<P> = (Preparation, f64, Learned<P>);

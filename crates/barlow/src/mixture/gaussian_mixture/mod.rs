//! A mixture of Gaussians, learned by EM (Hinton and Ghahramani, 1997, equations 1 to 7).
//!
//! ```text
//! p(x)      =  sum over j of  weight_j N(x; mean_j, covariance_j)
//! mean_j    =  <p(j | x) x> / <p(j | x)>          weight_j  =  <p(j | x)>
//! ```

mod covariance;
mod fit;

use barlow_kernels::Real;
pub use covariance::Covariance;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::online::Learning;
use super::{
    Clusters,
    clusters::{Code, checked},
    online,
};
use crate::{
    Result,
    gaussian::Mixture,
    learn::Job,
    model::{Arrays, Family, Fitted, Latent, Learned, options::Declared},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// A fitted mixture of Gaussians.
pub type GaussianMixture = Fitted<Options>;

/// Where EM starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    /// From the clusters that k-means finds.
    Kmeans,
    /// From the rows that greedy k-means++ picks.
    #[serde(rename = "k-means++")]
    Greedy,
    /// From broad components around random rows.
    Random,
    /// From the clusters around random rows.
    RandomFromData,
}

/// The form of a mixture, and how to learn it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of Gaussians.
    #[schemars(range(min = 1, max = 65_536))]
    pub n_components: usize,
    /// The form of their covariances.
    pub covariance_type: Covariance,
    /// Plain EM stops when a pass gains less than this many nats a row. Auto speeds EM up, and runs it until
    /// what is left to gain is far below what chance gives.
    #[schemars(range(min = 0, max = 1000), extend("auto" = true))]
    pub tol: Option<f64>,
    /// Added to every variance, in the data's units. Auto adds a millionth of each column's variance
    /// within the clusters.
    #[schemars(range(min = 0, max = 1e150), extend("auto" = true))]
    pub reg_covar: Option<f64>,
    /// The most passes over the data. Auto means 1000, or exactly 10 online.
    #[schemars(range(min = 1, max = 1_000_000), extend("auto" = true))]
    pub max_iter: Option<usize>,
    /// Fits from different starts, of which the best is kept. Auto means 1, or up to 4 for small data.
    #[schemars(range(min = 1, max = 1000), extend("auto" = true))]
    pub n_init: Option<usize>,
    /// Where each fit starts.
    pub init_params: Init,
    /// EM, or the online rule for the means, with the rest re-estimated after each pass.
    pub learning: Learning,
    /// The online step. Auto makes each mean the running mean of its rows.
    #[schemars(range(min = 0, max = 1), extend("auto" = true))]
    pub learning_rate: Option<f64>,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_components: 1,
            covariance_type: Covariance::Full,
            tol: None,
            reg_covar: None,
            max_iter: None,
            n_init: None,
            init_params: Init::Kmeans,
            learning: Learning::Batch,
            learning_rate: None,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        online::check(self.learning, self.learning_rate)?;
        self.preprocessing.check_together()
    }
}

impl Options {
    fn parameter_count(&self, columns: usize) -> usize {
        self.n_components * (columns + 1) - 1
            + self.covariance_type.parameter_count(self.n_components, columns)
    }
}

impl Family for Options {
    type Parameters = Clusters;
    const NAME: &'static str = "gaussian-mixture";
    const CLASS: &'static str = "GaussianMixture";
    const SUMMARY: &'static str = "A mixture of Gaussians: soft clusters with shapes of their own.";
    const STARTS: &'static [&'static str] = &["weights", "means", "covariances"];

    fn preprocessing(&self) -> Preprocessing {
        self.preprocessing.clone()
    }

    fn scaling(&self) -> Scaling {
        if self.covariance_type == Covariance::Spherical { Scaling::Shared } else { Scaling::Each }
    }

    fn learn<T: Real>(&self, job: &Job, start: &Arrays, _: bool) -> Result<Learned<Clusters>> {
        self.best_fit::<T>(job, start)
    }

    fn learn_batch(&self, job: &Job, old: Option<&Clusters>, seen: f64) -> Result<Learned<Clusters>> {
        old.map_or_else(
            || self.best_fit::<f64>(job, &Arrays::default()),
            |old| self.step(job, &old.mixture, seen),
        )
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Clusters)> {
        given.expect_only(Self::STARTS)?;
        let largest =
            given.any::<ndarray::IxDyn>("covariances")?.fold(0.0, |largest: f64, &x| largest.max(x));
        let (preparation, means) = Clusters::adopt_centres(given, "means", largest)?;
        let (count, spread) =
            (means.nrows(), self.covariance_type.adopt(given, means.nrows(), &preparation)?);
        let mixture = checked(Mixture { weights: given.get("weights", count)?, means, spread })?;
        Ok((Self { n_components: count, ..self.clone() }, preparation, Clusters::new(mixture, Code::Shares)))
    }

    fn publish(&self, clusters: &Clusters, preparation: &Preparation) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put("weights", clusters.mixture.weights.clone());
        arrays.put("means", clusters.components(preparation));
        arrays.put("covariances", self.covariance_type.publish(&clusters.mixture, preparation));
        arrays
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Clusters> {
        let count = self.n_components;
        Clusters::load(
            arrays,
            (count, preparation.layout().modelled),
            self.covariance_type.matrices(count),
            Code::Shares,
        )
    }

    fn free_parameters(&self, clusters: &Clusters) -> usize {
        self.parameter_count(clusters.mixture.means.ncols())
    }
}

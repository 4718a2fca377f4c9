//! K-means: the limit of a mixture whose variances are equal and vanishing.
//!
//! ```text
//! inertia = sum over rows of  weight  min over j of  |x - centre_j|^2
//! ```
//!
//! Distances run over a row's observed values. For sampling and scoring, the clusters count as a mixture
//! with their own proportions and one pooled variance.

use barlow_kernels::Real;
use ndarray::{Array2, Axis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Clusters,
    clusters::Code,
    least_variance,
    lloyd::{Assignment, Tally},
    online,
    seeds::{sample_rows, seeds},
};
pub use super::{online::Learning, seeds::Init};
use crate::{
    Result,
    gaussian::Mixture,
    learn::{Climb, Job, Stop, Table},
    model::{Arrays, Family, Fitted, Latent, Learned, options::Declared},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// Fitted k-means.
pub type KMeans = Fitted<Options>;

/// How many clusters to find, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of clusters.
    #[schemars(range(min = 1, max = 65_536))]
    pub n_clusters: usize,
    /// How the first centres are picked.
    pub init: Init,
    /// Fits from different starts, of which the best is kept. Auto means 1, or 10 from random rows.
    #[schemars(range(min = 1, max = 1000), extend("auto" = true))]
    pub n_init: Option<usize>,
    /// The most passes over the data. Auto means 300, or exactly 10 online.
    #[schemars(range(min = 1, max = 1_000_000), extend("auto" = true))]
    pub max_iter: Option<usize>,
    /// Stop when the centres' squared moves sum to this share of a column's variance. Auto means 1e-4.
    #[schemars(range(min = 0, max = 1000), extend("auto" = true))]
    pub tol: Option<f64>,
    /// Lloyd's algorithm, or competitive learning.
    pub learning: Learning,
    /// The online step. Auto makes each centre the running mean of its rows.
    #[schemars(range(min = 0, max = 1), extend("auto" = true))]
    pub learning_rate: Option<f64>,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_clusters: 8,
            init: Init::Greedy,
            n_init: None,
            max_iter: None,
            tol: None,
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

/// The clusters that these centres make, given the rows' assignment to them.
pub(super) fn round_clusters<T: Real>(
    centres: Array2<f64>,
    tally: &Tally,
    inertia: f64,
    code: Code,
) -> Clusters {
    let counts = tally.counts.mapv(|count| count.max(0.0));
    let variance = (inertia / counts.sum() / centres.ncols() as f64).max(least_variance::<T>());
    Clusters {
        inertia: Some(inertia),
        ..Clusters::new(Mixture::round(&counts / counts.sum(), centres, variance), code)
    }
}

impl Options {
    /// One fit from these centres.
    pub(super) fn refine<T: Real>(
        &self,
        table: &Table<T>,
        mut centres: Array2<f64>,
        key: crate::Key,
    ) -> Result<Learned<Clusters>> {
        let (job, is_online) = (table.job, self.learning == Learning::Online);
        let most = self.max_iter.unwrap_or(if is_online { online::PASSES } else { 300 });
        let (mut assignment, mut history, unit) =
            (Assignment::new(table, centres.view()), Vec::new(), job.preparation.unit());
        let (mut tally, mut stop) =
            (assignment.assign(centres.view())?, if is_online { Stop::Completed } else { Stop::PassLimit });
        while history.len() < most && stop != Stop::Converged {
            let (mut next, empty) = (tally.means(centres.view()), tally.empty());
            if is_online {
                next = online::pass(
                    job,
                    &Mixture::even(centres.clone(), 1.0),
                    true,
                    self.learning_rate,
                    key.with(history.len() as u64),
                )?;
            }
            if !empty.is_empty() {
                empty
                    .iter()
                    .zip(assignment.strays(empty.len())?)
                    .for_each(|(&centre, stray)| next.row_mut(centre).assign(&stray));
            }
            let shift = (&next - &centres).pow2().sum();
            (centres, tally) = (next.clone(), assignment.assign(next.view())?);
            let distortion = tally.distortion(centres.view());
            history.push(-distortion * unit * unit);
            job.progress(history.len(), most, -distortion * unit * unit)?;
            // Left to itself, the tolerance follows the clusters' own size, which one far row cannot inflate.
            let tolerance = self.tol.unwrap_or(1e-4 * (distortion / centres.ncols() as f64).min(1.0));
            if !is_online && (shift <= tolerance || (tally.moved == 0 && empty.is_empty())) {
                stop = Stop::Converged;
            }
        }
        let (inertia, labels) = assignment.finish()?;
        let (empty, parameters) =
            (tally.empty().len(), round_clusters::<T>(centres, &tally, inertia, Code::Distances));
        let notices = (empty > 0)
            .then(|| format!("{empty} of the clusters are empty; the data may have too few distinct rows."));
        Ok(Learned {
            climb: Climb { parameters, history, stop },
            notices: notices.into_iter().collect(),
            labels: Some(labels),
        })
    }
}

impl Family for Options {
    type Parameters = Clusters;
    const NAME: &'static str = "k-means";
    const CLASS: &'static str = "KMeans";
    const SUMMARY: &'static str = "K-means: each row belongs to its nearest centre.";
    const OBJECTIVE: &'static str = "mean squared distance to the nearest centre, negated";
    const STARTS: &'static [&'static str] = &["cluster_centers"];

    fn preprocessing(&self) -> Preprocessing {
        self.preprocessing.clone()
    }

    fn scaling(&self) -> Scaling {
        Scaling::Shared
    }

    fn learn<T: Real>(&self, job: &Job, start: &Arrays, _: bool) -> Result<Learned<Clusters>> {
        job.check_count("n_clusters", self.n_clusters)?;
        let (table, key) =
            (job.table::<T>(Assignment::<T>::batch_rows(job.width()), true), job.run.key("fit"));
        if start.has("cluster_centers") {
            let given = start.get("cluster_centers", (self.n_clusters, job.preparation.layout().columns))?;
            return self.refine(
                &table,
                job.preparation.modelled_points("cluster_centers", given.view())?,
                key,
            );
        }
        let sample = table.sample(sample_rows(self.n_clusters), key.named("sample"))?;
        let attempt = |start: usize| {
            let key = key.with(start as u64);
            self.refine(
                &table,
                seeds(sample.as_ref().unwrap_or(&table), self.n_clusters, self.init, key)?,
                key,
            )
        };
        (1..self.n_init.unwrap_or(if self.init == Init::Random { 10 } else { 1 })).try_fold(
            attempt(0)?,
            |best, start| {
                let other = attempt(start)?;
                Ok(if other.climb.parameters.inertia < best.climb.parameters.inertia { other } else { best })
            },
        )
    }

    fn learn_batch(&self, job: &Job, old: Option<&Clusters>, seen: f64) -> Result<Learned<Clusters>> {
        let Some(Clusters { mixture: old, .. }) = old else {
            return self.learn::<f64>(job, &Arrays::default(), false);
        };
        let table = job.table::<f64>(Assignment::<f64>::batch_rows(job.width()), true);
        let mut assignment = Assignment::new(&table, old.means.view());
        let mut tally = assignment.assign(old.means.view())?;
        let (inertia, earlier) =
            (assignment.finish()?.0, &old.weights * (seen * job.weight / job.observations));
        tally.sums += &(&old.means * &earlier.view().insert_axis(Axis(1)));
        tally.counts += &earlier;
        let all = inertia + earlier.sum() * old.spread.diagonal(0).sum();
        let parameters = round_clusters::<f64>(tally.means(old.means.view()), &tally, all, Code::Distances);
        Ok(Climb {
            parameters,
            history: vec![-inertia / job.weight * job.preparation.unit().powi(2)],
            stop: Stop::Completed,
        }
        .into())
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Clusters)> {
        let (preparation, clusters) = Clusters::adopt_round(given, "cluster_centers", Code::Distances)?;
        Ok((Self { n_clusters: clusters.units(), ..self.clone() }, preparation, clusters))
    }

    fn publish(&self, clusters: &Clusters, preparation: &Preparation) -> Arrays {
        clusters.publish_round("cluster_centers", preparation)
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Clusters> {
        Clusters::load(arrays, (self.n_clusters, preparation.layout().modelled), None, Code::Distances)
    }

    fn free_parameters(&self, clusters: &Clusters) -> usize {
        clusters.mixture.means.len() + self.n_clusters
    }
}

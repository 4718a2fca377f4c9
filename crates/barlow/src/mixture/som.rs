//! Kohonen's self-organising map, by the batch rule:
//!
//! ```text
//! prototype_j  =  sum of h(j, winner(x)) x  /  sum of h(j, winner(x)),      h = exp(-distance^2 / 2 sigma^2)
//! ```
//!
//! The distance is on the sheet, and `sigma` shrinks from a third of the sheet's length to its final value.

use barlow_kernels::{Real, linalg::product};
use ndarray::{Array1, Array2, Axis, concatenate, s};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Clusters, k_means::round_clusters, lloyd::Assignment, map::Map};
use crate::{
    Result,
    learn::{Climb, Job, Stop, Table},
    model::{Fitted, Learned, options::Declared},
    prepare::Preprocessing,
};

/// Passes over all of a large table, once the map is in order.
const FINAL_PASSES: usize = 2;

/// A fitted self-organising map.
pub type SelfOrganizingMap = Fitted<Options>;

/// The size of a self-organising map, and how smooth it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Units along each side of the sheet: a length, or a height and a width.
    #[schemars(inner(range(min = 1, max = 4096)))]
    pub shape: Vec<usize>,
    /// The final width of the neighbourhood, in units. Wider is smoother, and narrower fits more closely.
    /// Auto means 1, or an eighth of the length of a smaller sheet.
    #[schemars(range(min = 0.1, max = 1000), extend("auto" = true))]
    pub sigma: Option<f64>,
    /// Passes in which the neighbourhood shrinks.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_iter: usize,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self { shape: vec![10, 10], sigma: None, max_iter: 30, preprocessing: Preprocessing::default() }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        self.sheet().check()?;
        self.preprocessing.check_together()
    }
}

impl Options {
    /// The neighbourhood is separable, so it is applied down the sheet and then across.
    fn smoothed(
        &self,
        counts: &Array1<f64>,
        sums: &Array2<f64>,
        old: &Array2<f64>,
        sigma: f64,
    ) -> Array2<f64> {
        let ([height, width], columns) = (self.sheet().sides(), sums.ncols());
        let kernel = |length| {
            Array2::from_shape_fn((length, length), |(a, b): (usize, usize)| {
                Some((-0.5 * (a.abs_diff(b) as f64 / sigma).powi(2)).exp())
                    .filter(|&h| h > 1e-100)
                    .unwrap_or(0.0)
            })
        };
        // What rounding leaves in a unit with no rows must not count as a row.
        let is_won = counts.mapv(|count| f64::from(count > 1e-13 * counts.sum())).insert_axis(Axis(1));
        let both = concatenate![Axis(1), *sums, counts.view().insert_axis(Axis(1))] * is_won;
        let down = product(
            kernel(height).view(),
            both.to_shape((height, width * (columns + 1))).expect("a row for each unit").view(),
        );
        let (across, mut means) = (kernel(width), old.clone());
        for (line, mut means) in down.outer_iter().zip(means.axis_chunks_iter_mut(Axis(0), width)) {
            let line = product(
                across.view(),
                line.to_shape((width, columns + 1)).expect("a row for each unit").view(),
            );
            for (mut mean, unit) in
                means.outer_iter_mut().zip(line.outer_iter()).filter(|(_, unit)| unit[columns] > 0.0)
            {
                mean.assign(&(&unit.slice(s![..columns]) / unit[columns]));
            }
        }
        means
    }
}

impl Options {
    /// A neighbourhood that spans much of the sheet would shrink it.
    fn final_sigma(&self) -> f64 {
        let [height, width] = self.sheet().sides();
        self.sigma.unwrap_or((height.max(width) as f64 / 8.0).min(1.0))
    }
}

impl Map for Options {
    const NAMES: [&'static str; 4] = [
        "som",
        "SelfOrganizingMap",
        "A self-organising map: prototypes on a sheet, where neighbours are alike.",
        "mean squared distance to the nearest prototype, negated",
    ];

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn preprocessing(&self) -> &Preprocessing {
        &self.preprocessing
    }

    fn learn<T: Real>(&self, table: &Table<T>, sample: &Table<T>) -> Result<Learned<Clusters>> {
        let (job, mut history) = (table.job, Vec::new());
        let widest = (self.shape.iter().fold(0, |a, &b| b.max(a)) as f64 / 3.0).max(self.final_sigma());
        let mut means = self.sheet().laid_flat(sample, false)?.0;
        let (mut assignment, total) = (Assignment::new(sample, means.view()), self.max_iter + FINAL_PASSES);
        for pass in 0..total {
            if pass == self.max_iter {
                assignment = Assignment::new(table, means.view());
            }
            let tally = assignment.assign(means.view())?;
            history.push(-tally.distortion(means.view()) * job.preparation.unit().powi(2));
            job.progress(pass + 1, total, history[pass])?;
            let done = (pass as f64 / (0.75 * self.max_iter as f64)).min(1.0);
            means = self.smoothed(
                &tally.counts,
                &tally.sums,
                &means,
                widest * (self.final_sigma() / widest).powf(done),
            );
        }
        let (tally, (inertia, labels)) = (assignment.assign(means.view())?, assignment.finish()?);
        let centroids = tally.means(means.view());
        let mut parameters = round_clusters::<T>(means, &tally, inertia, self.code());
        parameters.hits = Some((parameters.mixture.weights.clone(), centroids));
        Ok(Learned { labels: Some(labels), ..Climb { parameters, history, stop: Stop::Completed }.into() })
    }

    fn learn_more(&self, job: &Job, old: &Clusters, seen: f64) -> Result<Climb<Clusters>> {
        let (table, means) =
            (job.table::<f64>(Assignment::<f64>::batch_rows(job.width()), true), &old.mixture.means);
        let mut assignment = Assignment::new(&table, means.view());
        let (mut tally, inertia, earlier) =
            (assignment.assign(means.view())?, assignment.finish()?.0, seen * job.weight / job.observations);
        if let Some((weights, centroids)) = &old.hits {
            tally.counts.scaled_add(earlier, weights);
            tally.sums.scaled_add(earlier, &(centroids * &weights.view().insert_axis(Axis(1))));
        }
        let all = inertia + earlier * old.mixture.spread.diagonal(0).sum();
        let mut parameters = round_clusters::<f64>(
            self.smoothed(&tally.counts, &tally.sums, means, self.final_sigma()),
            &tally,
            all,
            self.code(),
        );
        parameters.hits = Some((parameters.mixture.weights.clone(), tally.means(means.view())));
        Ok(Climb {
            parameters,
            history: vec![-inertia / job.weight * job.preparation.unit().powi(2)],
            stop: Stop::Completed,
        })
    }
}

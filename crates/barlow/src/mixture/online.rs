//! Learning a row at a time, by equation 7 of Hinton and Ghahramani (1997):
//!
//! ```text
//! mean_j  +=  rate p(j | x) (x - mean_j)
//! ```
//!
//! In competitive learning, `p(j | x)` is 1 for the nearest mean and 0 for the others.

use barlow_kernels::Key;
use ndarray::{Array1, Array2};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    gaussian::{Marginals, Mixture},
    learn::Job,
    prepare::Preparation,
};

/// How the means are learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Learning {
    /// From all rows at each step.
    Batch,
    /// A row at a time, by the delta rule.
    Online,
}

/// Passes that the online rule makes by default.
pub(super) const PASSES: usize = 10;

pub(super) fn check(learning: Learning, rate: Option<f64>) -> Result<()> {
    match (learning, rate) {
        (Learning::Batch, Some(_)) => Err(Error::option("learning_rate", "applies only to online learning")),
        _ => Ok(()),
    }
}

/// The means after one pass in random order. Without a `rate`, each is a running mean of its rows.
pub(super) fn pass(
    job: &Job,
    mixture: &Mixture,
    competitive: bool,
    rate: Option<f64>,
    key: Key,
) -> Result<Array2<f64>> {
    let plain = Preparation::scaling(Array1::zeros(job.width()), Array1::ones(job.width()));
    let (table, mut marginals, mut seen) = (
        job.shuffled::<f64>(key, 256, false),
        Marginals::new(mixture, &plain)?,
        vec![1.0; mixture.weights.len()],
    );
    let mean_weight = job.weight / job.indices.len() as f64;
    for number in 0..table.batch_count() {
        let batch = table.batch(number)?;
        if !batch.gaps.is_empty() && job.preparation.rotation().is_some() {
            return Err(Error::option(
                "learning",
                "cannot be online when missing values meet whitening or mean removal",
            ));
        }
        let mut gaps = batch.gaps.iter().peekable();
        for (index, values) in batch.values.outer_iter().enumerate() {
            let row = gaps.next_if(|gap| gap.0 == index).map_or(values, |gap| gap.1.view());
            let parts = if competitive {
                let mut winner = marginals.condition(
                    super::least(marginals.distances(row)?).0,
                    row,
                    &Marginals::places(row),
                )?;
                winner.share = 1.0;
                vec![winner]
            } else {
                marginals.explain(row)?.parts
            };
            for part in parts {
                let pull = part.share * batch.weight(index) / mean_weight;
                seen[part.component] += pull;
                let step = (pull * rate.unwrap_or(seen[part.component].recip())).min(1.0);
                marginals
                    .means
                    .row_mut(part.component)
                    .zip_mut_with(&part.filled, |mean, x| *mean += step * (x - *mean));
            }
        }
    }
    Ok(marginals.means)
}

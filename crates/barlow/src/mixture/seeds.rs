//! First centres, picked from among the rows.

use barlow_kernels::{Centres, Key, Real, paired_sum, vectorised};
use ndarray::{Array2, Axis};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, learn::Table};

/// How the first centres are picked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Init {
    /// Greedy k-means++: each is the best of a few rows drawn far from the others.
    #[serde(rename = "k-means++")]
    Greedy,
    /// Different rows, at random.
    #[serde(rename = "random")]
    Random,
}

/// A large table is seeded from a sample of about this many rows.
pub(super) fn sample_rows(count: usize) -> usize {
    (32 * count).max(4096)
}

pub(super) fn seeds<T: Real>(table: &Table<T>, count: usize, init: Init, key: Key) -> Result<Array2<f64>> {
    let (batch, mut rng) = (table.gathered()?, key.rng());
    let (rows, columns) = batch.values.dim();
    let (points, padded) = (
        Centres::<T>::new(rows, columns, |row, column| batch.values[(row, column)].wide()),
        rows.next_multiple_of(T::WIDTH),
    );
    let heaviest = (0..rows).map(|row| batch.weight(row)).fold(0.0, f64::max);
    let weights: Vec<T> = (0..rows).map(|row| T::of(batch.weight(row) / heaviest)).collect();
    let trials = if init == Init::Greedy { 2 + (count as f64).ln() as usize } else { 1 };
    let (mut chosen, mut nearest, mut tried) =
        (Vec::new(), vec![T::of(f64::INFINITY); padded], vec![T::of(0.0); trials * padded]);
    let mut ladder = Vec::with_capacity(rows);
    while chosen.len() < count {
        table.job.run.proceed()?;
        let appeal = |distance: T| {
            if chosen.is_empty() || init == Init::Random {
                f64::from(distance > T::of(0.0))
            } else {
                distance.wide()
            }
        };
        let mut total = 0.0;
        ladder.clear();
        ladder.extend(weights.iter().zip(&nearest).map(|(weight, &distance)| {
            total += weight.wide() * appeal(distance);
            total
        }));
        let draw = |_| {
            let rung = rng.random::<f64>() * total;
            ladder.partition_point(|&height| height <= rung) % rows
        };
        let candidates: Vec<usize> = (0..if chosen.is_empty() { 1 } else { trials }).map(draw).collect();
        let (values, list) = (
            candidates.iter().flat_map(|&row| batch.row(row)).copied().collect::<Vec<_>>(),
            (0..candidates.len() as u32).collect::<Vec<_>>(),
        );
        points.distances(
            0..padded / T::WIDTH,
            &values,
            &list,
            &mut |panel: usize, trial: usize, line: &[T], _| {
                let pairs = tried[trial * padded + panel * T::WIDTH..][..T::WIDTH]
                    .iter_mut()
                    .zip(&nearest[panel * T::WIDTH..][..T::WIDTH]);
                pairs.zip(line).for_each(|((out, &old), &new)| *out = if new < old { new } else { old });
            },
        );
        let potential = |trial: usize| {
            vectorised(
                #[inline(always)]
                || paired_sum(&tried[trial * padded..][..rows], &weights, |a, b| a * b).wide(),
            )
        };
        let best = super::least((0..candidates.len()).map(potential)).0;
        nearest.copy_from_slice(&tried[best * padded..][..padded]);
        chosen.push(candidates[best]);
    }
    Ok(batch.values.select(Axis(0), &chosen).mapv(T::wide))
}

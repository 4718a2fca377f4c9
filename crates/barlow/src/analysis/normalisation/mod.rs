//! Divisive normalisation: each response over the deviation that its neighbours predict for it.
//!
//! ```text
//! response ~ Normal(0, v),     v = constant + sum of w e,     e = the square of a term of the pool
//! normalised = response / sqrt(v)
//! ```
//!
//! It can follow time in two ways. With `memory`, the pool holds the channels' recent past. With a half-life,
//! the weights keep learning, from running means that forget. Where they settle, the likelihood's gradient is zero:
//!
//! ```text
//! B <- kept B + (1 - kept) mean of e / v
//! w <- w (kept B_before + (1 - kept) mean of e response^2 / v^2) / B
//! ```

mod learning;
mod likelihood;
mod terms;

use std::{f64::consts::TAU, ops::Range};

use barlow_kernels::linalg::product;
use likelihood::LEAST_CONSTANT;
use ndarray::{Array1, Array2, Array3, Array4, Zip, s};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use terms::{Census, Terms};

use super::Responses;
use crate::{Error, Result, Run, model::options::Declared};

const BLOCK_SITES: usize = 256;

/// How often adapting weights change in one half-life, unless its steps are fewer.
const CHANGES: f64 = 16.0;

/// The share of the variance that a pool's adapting weights keep between them, since zero could never grow.
const LEAST_SHARE: f64 = 0.02;

/// What each response is divided by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pooling {
    /// How many neighbours on each side of a place join its pool, in every channel. Auto means 2 in an image,
    /// and otherwise 0.
    #[schemars(range(min = 0, max = 15), extend("auto" = true))]
    pub reach: Option<usize>,
    /// The places from one neighbour to the next.
    #[schemars(range(min = 1, max = 64))]
    pub spacing: usize,
    /// Leave out of a pool any filter whose linear correlation with the response is stronger than this.
    #[schemars(range(min = 0.0, max = 1.0))]
    pub overlap: f64,
    /// Also pool each channel's past, fading with each of these time constants, in samples or frames.
    #[schemars(inner(range(min = 0.1, max = 1e9)))]
    pub memory: Option<Vec<f64>>,
    /// How many places and times the weights are learned from, drawn at random.
    #[schemars(range(min = 100, max = 10_000_000))]
    pub samples: usize,
}

impl Default for Pooling {
    fn default() -> Self {
        Self { reach: None, spacing: 2, overlap: 0.4, memory: None, samples: 20_000 }
    }
}

impl Declared for Pooling {}

/// What one level has learned. The matrices have a row for each channel and a column for each term.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// What multiplies each term's square.
    pub weights: Array2<f64>,
    /// The mean of that square over the variance, or 0 for a term that is not in the pool.
    pub exposure: Array2<f64>,
    /// Each channel's mean square.
    pub energy: Array1<f64>,
}

/// The weights of a level by kind. The first axis is the channel that is divided.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    /// Then axes of channel, row and column, with the response's own place in the middle.
    pub neighbours: Array4<f64>,
    /// Then an axis of the next level's channels.
    pub parents: Array2<f64>,
    /// Then axes of time constant and channel.
    pub memory: Array3<f64>,
    /// The variance where all else is silent.
    pub constant: Array1<f64>,
}

/// Learned pools.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalisation {
    pooling: Pooling,
    levels: Vec<Weights>,
}

/// Responses, divided.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalised {
    /// Each over its predicted deviation.
    pub responses: Responses,
    /// Those deviations.
    pub deviations: Responses,
    /// The mean log density of a response given its pool, in nats.
    pub log_likelihood: f64,
    /// The weights as they were at the end.
    pub adapted: Normalisation,
}

fn channels(responses: &Responses) -> Vec<usize> {
    responses.levels.iter().map(|level| level.dim().0).collect()
}

impl Pooling {
    fn spans(&self) -> &[f64] {
        self.memory.as_deref().unwrap_or_default()
    }

    /// Learns the weights by maximum likelihood, from one bank's responses to some images or recordings.
    pub fn fit(&self, recordings: &[Responses], run: &Run) -> Result<Normalisation> {
        self.check()?;
        let first = recordings.first().ok_or_else(|| Error::Data("there are no responses".into()))?;
        if let Some(other) = recordings.iter().map(channels).find(|other| *other != channels(first)) {
            return Err(Error::Data(format!(
                "the responses must come from one bank, but their scales have {:?} channels in one and {other:?} in \
                 another; give pyramids the same scales",
                channels(first)
            )));
        }
        if self.memory.is_some() && recordings.iter().all(|recording| recording.levels[0].dim().1 == 1) {
            return Err(Error::option("memory", "needs a sound or a film, and these responses have no past"));
        }
        let pooling =
            Self { reach: self.reach.or(Some(if first.has_maps() { 2 } else { 0 })), ..self.clone() };
        let learn = |level| learning::learn(recordings, level, &pooling, run);
        let levels = run.install(|| (0..first.levels.len()).map(learn).collect())?;
        Ok(Normalisation { pooling, levels })
    }
}

impl Normalisation {
    /// The inverse of [`Self::parts`].
    pub fn from_parts(pooling: Pooling, levels: Vec<Weights>) -> Result<Self> {
        pooling.check()?;
        let whole = Self { pooling, levels };
        for (index, level) in whole.levels.iter().enumerate() {
            let census = whole.census(index)?;
            let shaped =
                [&level.weights, &level.exposure].iter().all(|m| m.dim() == (census.channels, census.len()));
            let mut values = level.weights.iter().chain(&level.exposure).chain(&level.energy);
            if !shaped
                || !values.all(|value| (0.0..f64::INFINITY).contains(value))
                || level.weights.slice(s![.., -1]).iter().any(|&constant| constant == 0.0)
            {
                return Err(Error::Model(format!("the weights of scale {} do not make a pool", index + 1)));
            }
        }
        Ok(whole)
    }

    /// The options, with none left automatic, and what each level has learned.
    pub fn parts(&self) -> (&Pooling, &[Weights]) {
        (&self.pooling, &self.levels)
    }

    fn census(&self, level: usize) -> Result<Census> {
        let parents = self.levels.get(level + 1).map(|parent| parent.energy.len());
        Census::new(&self.pooling, self.levels[level].energy.len(), parents)
    }

    /// Each level's weights by kind.
    pub fn pools(&self) -> Vec<Pool> {
        let pool = |(index, level): (usize, &Weights)| {
            let census @ Census { channels, side, spans, .. } =
                self.census(index).expect("checked when made");
            let part = |terms: Range<usize>| level.weights.slice(s![.., terms]).to_owned();
            Pool {
                neighbours: part(0..census.neighbours())
                    .into_shape_clone((channels, channels, side, side))
                    .expect("as counted"),
                parents: part(census.neighbours()..census.linear()),
                memory: part(census.linear()..census.len() - 1)
                    .into_shape_clone((channels, spans, channels))
                    .expect("as counted"),
                constant: level.weights.column(census.len() - 1).to_owned(),
            }
        };
        self.levels.iter().enumerate().map(pool).collect()
    }

    /// Divides each response by its predicted deviation. With a `half_life`, in samples or frames, the weights
    /// adapt as they go, using only the past.
    pub fn apply(&self, responses: &Responses, half_life: Option<f64>, run: &Run) -> Result<Normalised> {
        let learned: Vec<_> = self.levels.iter().map(|level| level.energy.len()).collect();
        if channels(responses) != learned {
            return Err(Error::Data(format!(
                "the responses' scales have {:?} channels, and the weights were learned for {learned:?}",
                channels(responses)
            )));
        }
        if let Some(half_life) = half_life.filter(|half_life| !(1.0..=1e12).contains(half_life)) {
            return Err(Error::option(
                "half_life",
                format!("must be a number from 1 to 1e12, not {half_life}"),
            ));
        }
        let (mut adapted, mut deviations, mut total) = (self.clone(), Vec::new(), 0.0);
        run.install(|| {
            for (index, (level, values)) in adapted.levels.iter_mut().zip(&responses.levels).enumerate() {
                let terms = Terms::new(responses, index, &self.pooling, &level.energy)?;
                let (predicted, log_density) = level.predict(&terms, values.dim().1, half_life, run)?;
                deviations
                    .push(predicted.into_shape_with_order(values.dim()).expect("one for each response"));
                total += log_density;
            }
            Ok(())
        })?;
        Ok(Normalised {
            responses: Responses {
                levels: responses.levels.iter().zip(&deviations).map(|(r, d)| r / d).collect(),
            },
            log_likelihood: total / deviations.iter().map(|level| level.len()).sum::<usize>() as f64,
            deviations: Responses { levels: deviations },
            adapted,
        })
    }
}

impl Weights {
    /// The deviations, with a row for each channel, and the sum of the responses' log densities.
    fn predict(
        &mut self,
        terms: &Terms,
        steps: usize,
        half_life: Option<f64>,
        run: &Run,
    ) -> Result<(Array2<f64>, f64)> {
        let responses = terms.responses();
        let (sites, places) = (responses.ncols(), responses.ncols() / steps);
        let stride = half_life.map_or(steps, |half_life| ((half_life / CHANGES) as usize).clamp(1, steps));
        let (mut deviations, mut total) = (Array2::zeros(responses.dim()), 0.0);
        let mut running = self.exposure.clone();
        // Progress within each of many short stretches would only flicker.
        let within = Run { monitor: if half_life.is_some() { &() } else { run.monitor }, ..*run };
        for start in (0..sites).step_by(stride * places) {
            run.proceed()?;
            let length = (stride * places).min(sites - start);
            let [mut seen, mut expected] = [(); 2].map(|()| Array2::<f64>::zeros(self.weights.dim()));
            let of_block = |block: Range<usize>| {
                let block = start + block.start..start + block.end;
                let squares = terms.read(block.clone()).mapv_into(|x| x * x);
                let variances = product(self.weights.view(), squares.view());
                let surprises = responses.slice(s![.., block]).pow2() / &variances;
                let log_density =
                    -0.5 * (variances.fold(0.0, |sum, v| sum + (TAU * v).ln()) + surprises.sum());
                let sums = half_life.map(|_| {
                    [surprises / &variances, variances.recip()]
                        .map(|factors| product(factors.view(), squares.t()))
                });
                Ok((variances.mapv_into(f64::sqrt), log_density, sums))
            };
            within.for_blocks(
                "normalising",
                length,
                BLOCK_SITES,
                of_block,
                |block, (found, log_density, sums)| {
                    deviations.slice_mut(s![.., start + block.start..start + block.end]).assign(&found);
                    total += log_density;
                    if let Some([block_seen, block_expected]) = sums {
                        seen += &block_seen;
                        expected += &block_expected;
                    }
                },
            )?;
            if let Some(half_life) = half_life {
                let kept = 0.5f64.powf((length / places) as f64 / half_life);
                let share = (1.0 - kept) / length as f64;
                self.adapt(&mut running, kept, [seen * share, expected * share]);
            }
        }
        Ok((deviations, total))
    }

    fn adapt(&mut self, running: &mut Array2<f64>, kept: f64, [seen, expected]: [Array2<f64>; 2]) {
        let terms = self.weights.ncols();
        Zip::indexed(&mut self.weights).and(running).and(&self.exposure).and(&seen).and(&expected).for_each(
            |(channel, term), weight, running, &usual, seen, expected| {
                if usual > 0.0 {
                    // In silence the running mean fades, and must not reach zero.
                    let before = (kept * *running).max(LEAST_CONSTANT * usual);
                    let least = if term + 1 == terms {
                        LEAST_CONSTANT * self.energy[channel]
                    } else {
                        LEAST_SHARE / (terms as f64 * usual)
                    };
                    *running = before + expected;
                    *weight = (*weight * ((before + seen) / *running)).max(least);
                }
            },
        );
    }
}

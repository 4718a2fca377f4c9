//! The passes and steps of learning, which rows each step sees, and how its work is shared out.
//!
//! Every row has its own random stream and its own sums, so no result depends on how a step is cut into blocks.

use std::ops::Range;

use barlow_kernels::{Key, Streams, binary::Padded, linalg::product, vectorised};
use ndarray::{Array1, Array2, azip};
use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

use super::{Layers, Training, Visible, log_odds, options::check_size, widened};
use crate::{
    Error, Result, Run,
    learn::{Climb, Job, Stop},
    model::{Arrays, normals},
};

/// One over the variance of the prior on a weight.
const PRIOR_PRECISION: f64 = 4.0;

/// At every so many steps, the weights decay by all that they owe, and an objective that is not free is measured.
const PERIOD: usize = 16;

/// How far one step may move the hidden units, in log-odds for each unit of error.
const MOST_GAIN: f64 = 5.0;

/// A step with fewer multiplications is not worth sharing among threads.
const LEAST_SHARED: usize = 200_000;

/// A model while it learns.
pub(crate) trait Pupil {
    /// Learns from a few rows, and returns the objective of those that it measured.
    fn step(&mut self, step: &Step) -> Result<Vec<f32>>;

    fn write(&self, layers: &mut Layers);
}

pub(crate) struct Course<'a> {
    pub job: &'a Job<'a>,
    pub passes: usize,
    pub batch_size: usize,
    /// Whether more batches may follow.
    is_open: bool,
    rate: f64,
    is_rate_given: bool,
    /// On half the squared weights, and on their sizes.
    penalties: [f64; 2],
    is_plain: bool,
}

/// One change of the weights.
pub(crate) struct Step<'a> {
    job: &'a Job<'a>,
    /// The rows, by their places among the job's.
    pub places: &'a [usize],
    pub key: Key,
    /// How many steps came before.
    pub number: usize,
    /// The share of the course that is done.
    pub progress: f32,
    pub rate: f32,
    /// Each row's penalties that are due: on half the squared weights, and on their sizes.
    pub decay: [f32; 2],
    pub is_measured: bool,
    pub is_plain: bool,
    is_shared: bool,
}

/// Some of a step's rows.
pub(crate) struct Block {
    pub range: Range<usize>,
    /// NaN is missing. Binary units are 0 or 1.
    pub rows: Padded,
    pub streams: Vec<Streams>,
}

impl<'a> Course<'a> {
    pub fn whole(job: &'a Job, training: &Training, usual_rate: f64) -> Self {
        let rows = job.indices.len();
        let batch_size = training.batch_size.unwrap_or((rows / 50).clamp(20, 100)).min(rows);
        Self {
            job,
            passes: training.max_iter.unwrap_or(4000usize.div_ceil(rows.div_ceil(batch_size)).max(20)),
            batch_size,
            is_open: false,
            is_rate_given: training.learning_rate.is_some(),
            rate: training.learning_rate.unwrap_or(if training.plain_steps { 0.1 } else { usual_rate }),
            penalties: [
                training.weight_decay.unwrap_or(PRIOR_PRECISION / job.observations),
                training.weight_sparsity,
            ],
            is_plain: training.plain_steps,
        }
    }

    /// One pass over a batch that follows `seen` rows.
    pub fn part(job: &'a Job, training: &Training, usual_rate: f64, seen: f64) -> Self {
        let weight_decay =
            training.weight_decay.unwrap_or(PRIOR_PRECISION / (seen + job.observations).max(1000.0));
        Self {
            passes: 1,
            is_open: true,
            penalties: [weight_decay, training.weight_sparsity],
            ..Self::whole(job, training, usual_rate)
        }
    }

    /// Small random weights, under which the data has its own means. Those are returned too.
    pub fn first_layers(&self, hidden: &[usize], visible: Visible) -> Result<(Layers, Vec<f32>)> {
        let (job, sizes) = (self.job, [&[self.job.width()], hidden].concat());
        check_size(&sizes)?;
        let mut rng = job.run.key("start").rng();
        let mut means = Array1::zeros(sizes[0]);
        if visible == Visible::Binary {
            let (mut sums, mut counts) = (means.clone() + 0.5, means.clone() + 1.0);
            for row in self.some_rows(1000)?.outer_iter() {
                azip!((sum in &mut sums, count in &mut counts, &x in &row) (*sum, *count) = (*sum + x.max(0.0), *count + f64::from(x >= 0.0)));
            }
            means = sums / counts;
        }
        let weights = sizes
            .windows(2)
            .map(|pair| normals((pair[1], pair[0]), &mut rng) * (0.3 / (pair[0].max(pair[1]) as f64).sqrt()));
        // A wide layer that starts sparse learns faster, and costs less.
        let mut biases: Vec<_> =
            sizes.iter().map(|&size| Array1::from_elem(size, -0.5 * (size as f64).ln())).collect();
        biases[0] = if visible == Visible::Binary { means.mapv(log_odds) } else { means.clone() };
        let variances = (visible == Visible::Gaussian).then(|| Array1::ones(sizes[0]));
        let layers = Layers { weights: weights.collect(), biases, variances, extras: Arrays::default() };
        Ok((layers, means.iter().map(|&mean| mean as f32).collect()))
    }

    fn some_rows(&self, most: usize) -> Result<Array2<f64>> {
        let (job, most) = (self.job, most.min((1 << 22) / self.job.width()));
        let indices: Vec<_> =
            self.order(job.run.key("some")).iter().take(most).map(|&place| job.indices[place]).collect();
        job.preparation.with_gaps(job.rows, &indices)
    }

    /// Notes the largest automatic rate at which weights that read the data stay steady. Where many columns
    /// rise and fall together, their steps add up, by the variance along the first principal component.
    pub fn restrain(&self, layers: &mut Layers, means: &[f32]) -> Result<()> {
        let rows = (self.some_rows(200)? - widened(means)).mapv_into(|x| if x.is_nan() { 0.0 } else { x });
        let (mut scores, mut variance) = (normals((1, rows.nrows()), &mut Key::new(0).rng()), 0.0);
        for _ in 0..6 {
            scores /= scores.pow2().sum().sqrt().max(f64::MIN_POSITIVE);
            scores = product(product(scores.view(), rows.view()).view(), rows.t());
            variance = scores.pow2().sum().sqrt() / rows.nrows() as f64;
        }
        let gain =
            variance * (self.batch_size as f64 / (layers.weights[0].len() as f64).sqrt().max(16.0)).sqrt();
        layers.remember("steady_rate", &[(MOST_GAIN / gain).min(10.0) as f32]);
        Ok(())
    }

    /// The rows of one pass. Each comes as often as its weight says, to the nearest whole number either way.
    fn order(&self, key: Key) -> Vec<usize> {
        let (job, mut rng) = (self.job, key.rng());
        let mut order: Vec<usize> = (0..job.indices.len()).collect();
        if job.rows.is_weighted() {
            let (mut reached, mut place, offset) = (0.0, 0, rng.random::<f64>());
            for (slot, chosen) in order.iter_mut().enumerate() {
                while reached <= slot as f64 + offset && place < job.indices.len() {
                    (reached, place) =
                        (reached + job.relative(job.rows.weight(job.indices[place])), place + 1);
                }
                *chosen = place - 1;
            }
        }
        order.shuffle(&mut rng);
        order
    }

    /// Teaches `pupil`, which began as `layers`, and writes it back.
    pub fn follow(&self, pupil: &mut dyn Pupil, layers: &mut Layers) -> Result<Climb<()>> {
        let (rows, earlier) =
            (self.job.indices.len(), layers.recall("steps", vec![0.0])?[0].min(1e15) as usize);
        let (steps, mut history) = (rows.div_ceil(self.batch_size), Vec::new());
        let steady = f64::from(layers.recall("steady_rate", vec![f32::MAX])?[0]);
        let rate = if self.is_rate_given { self.rate } else { self.rate.min(steady) };
        let weights: usize = layers.weights.iter().map(|weights| weights.len()).sum();
        for pass in 0..self.passes {
            let key = self.job.run.key("fit").with((earlier + pass * steps) as u64);
            let (order, mut sum, mut count) = (self.order(key), 0.0, 0);
            for index in 0..steps {
                self.job.run.proceed()?;
                let number = earlier + pass * steps + index;
                let progress = if self.is_open { 0.0 } else { number as f64 / (self.passes * steps) as f64 };
                let shrink =
                    if self.is_open { (1.0 + number as f64 / 300.0).sqrt().recip() } else { 1.0 - progress };
                let is_due = (index + 1) % PERIOD == 0 || index + 1 == steps;
                let scores = pupil.step(&Step {
                    job: self.job,
                    places: &order[index * rows / steps..(index + 1) * rows / steps],
                    key: key.with(index as u64),
                    number,
                    progress: progress as f32,
                    rate: (rate * shrink) as f32,
                    decay: self.penalties.map(|penalty| {
                        if is_due { penalty as f32 * (index % PERIOD + 1) as f32 } else { 0.0 }
                    }),
                    is_measured: is_due,
                    is_plain: self.is_plain,
                    is_shared: weights * self.batch_size >= LEAST_SHARED
                        && rayon::current_thread_index().is_some()
                        && rayon::current_num_threads() > 1,
                })?;
                (sum, count) =
                    (scores.iter().fold(sum, |sum, &score| sum + f64::from(score)), count + scores.len());
            }
            let objective = sum / count as f64 + self.job.preparation.layout().log_density;
            if !objective.is_finite() {
                return Err(Error::option(
                    "learning_rate",
                    "is too large for this data: the weights ran away",
                ));
            }
            history.push(objective);
            self.job.progress(pass + 1, self.passes, objective)?;
        }
        pupil.write(layers);
        layers.remember("steps", &[(earlier + self.passes * steps) as f32]);
        Ok(Climb { parameters: (), history, stop: Stop::Completed })
    }
}

impl Step<'_> {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn run(&self) -> &Run<'_> {
        self.job.run
    }

    pub fn threads(&self) -> usize {
        if self.is_shared { rayon::current_num_threads() } else { 1 }
    }

    /// The results of `work` in order, on several threads if that pays.
    pub fn share<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> T + Send + Sync,
    ) -> Vec<T> {
        if !self.is_shared {
            return items.into_iter().map(work).collect();
        }
        items.into_iter().collect::<Vec<_>>().into_par_iter().with_max_len(1).map(work).collect()
    }

    /// The results of `work` on blocks of at most `most_rows`.
    pub fn blocks<T: Send>(
        &self,
        most_rows: usize,
        work: impl Fn(Block) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let count = self.len().div_ceil(most_rows).next_multiple_of(self.threads()).min(self.len());
        let block =
            |index: usize| work(self.block(index * self.len() / count..(index + 1) * self.len() / count)?);
        self.share(0..count, block).into_iter().collect()
    }

    fn block(&self, range: Range<usize>) -> Result<Block> {
        let Job { preparation, rows, indices, run, .. } = self.job;
        run.proceed()?;
        let indices: Vec<_> = self.places[range.clone()].iter().map(|&place| indices[place]).collect();
        let mut rows = Padded::of(preparation.with_gaps(rows, &indices)?.view());
        let mut streams: Vec<_> = range.clone().map(|row| Streams::of(self.key.with(row as u64))).collect();
        for (row, streams) in streams.iter_mut().enumerate().filter(|_| preparation.layout().binary.is_some())
        {
            let row = rows.row_mut(row);
            let is_grey = vectorised(
                #[inline(always)]
                || row.iter().fold(false, |any, &x| any | ((x > 0.0) & (x < 1.0))),
            );
            if is_grey {
                let uniforms = streams.uniforms(row.len());
                row.iter_mut()
                    .zip(uniforms)
                    .for_each(|(x, uniform)| *x = if x.is_nan() { *x } else { f32::from(uniform < *x) });
            }
        }
        Ok(Block { range, rows, streams })
    }
}

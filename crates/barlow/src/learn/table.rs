//! All the training rows, prepared, for learners that sum over every one at each pass.

use std::{borrow::Cow, ops::Range, sync::OnceLock};

use barlow_kernels::{Key, Real, paired_sum};
use ndarray::Array2;
use rand::{RngExt, seq::SliceRandom};

use super::{Listed, Merge, Progress, Run, merged};
use crate::{
    Error, Result,
    data::Rows,
    prepare::{Batch, Preparation},
};

/// Patches and windows overlap, so this many random ones say all that the rest would.
const MOST_CUT_ROWS: usize = 1 << 18;

/// A larger table is prepared afresh at each pass.
const MOST_KEPT_BYTES: usize = 1 << 31;

/// What an exact learner is given.
pub(crate) struct Job<'a> {
    pub rows: &'a Rows<'a>,
    pub preparation: &'a Preparation,
    pub run: &'a Run<'a>,
    /// The rows that take part.
    pub indices: Vec<usize>,
    /// Their total weight.
    pub weight: f64,
    /// How many observations they amount to: their weight if weights are counts, and else their number.
    pub observations: f64,
}

impl<'a> Job<'a> {
    pub fn new(rows: &'a Rows<'a>, are_cut: bool, preparation: &'a Preparation, run: &'a Run<'a>) -> Self {
        let mut indices: Vec<usize> = if are_cut && !rows.are_plain() && rows.len() > MOST_CUT_ROWS {
            rand::seq::index::sample(&mut run.key("rows").rng(), rows.len(), MOST_CUT_ROWS).into_vec()
        } else {
            (0..rows.len()).collect()
        };
        let (mut weight, mut are_counts) = (indices.len() as f64, true);
        if rows.is_weighted() {
            indices.retain(|&row| rows.weight(row) > 0.0);
            weight = indices.iter().map(|&row| rows.weight(row)).sum();
            are_counts = indices.iter().all(|&row| rows.weight(row).fract() == 0.0);
        }
        let observations = if are_counts { weight } else { indices.len() as f64 };
        Self { rows, preparation, run, indices, weight, observations }
    }

    /// Values in a row as the model sees it.
    pub fn width(&self) -> usize {
        self.preparation.layout().modelled
    }

    /// A row's weight over the mean, which is safe in single precision.
    pub fn relative(&self, weight: f64) -> f64 {
        weight / self.weight * self.indices.len() as f64
    }

    /// This batch's share in stepwise EM. It falls more slowly than its share of the rows, so that early mistakes fade.
    pub fn stepwise_share(&self, seen: f64) -> f64 {
        self.observations / (self.observations + seen / (1.0 + seen / self.observations.max(100.0)).powf(0.3))
    }

    pub fn check_count(&self, option: &str, count: usize) -> Result<()> {
        if count > self.indices.len() {
            return Err(Error::option(
                option,
                format!("is {count}, but the data has only {} rows", self.indices.len()),
            ));
        }
        Ok(())
    }

    pub fn progress(&self, done: usize, total: usize, objective: f64) -> Result<()> {
        self.run.monitor.progress(Progress { task: "learning", done, total, objective: Some(objective) });
        self.run.proceed()
    }

    /// In batches of about `batch_rows`. Unless it is to be `kept`, nothing stays in memory.
    pub fn table<T: Real>(&self, batch_rows: usize, kept: bool) -> Table<'_, T> {
        self.table_of(Cow::Borrowed(&self.indices), batch_rows, kept)
    }

    /// In random order, for rules that learn from a few rows at a time.
    pub fn shuffled<T: Real>(&self, key: Key, batch_rows: usize, kept: bool) -> Table<'_, T> {
        let mut indices = self.indices.clone();
        indices.shuffle(&mut key.rng());
        self.table_of(indices.into(), batch_rows, kept)
    }

    /// Runs of up to `length` rows that follow each other in time, from random starts.
    pub fn sequences<T: Real>(&self, key: Key, batch_rows: usize, length: usize) -> Table<'_, T> {
        let mut starts = self.indices.clone();
        starts.shuffle(&mut key.rng());
        let run = |&start: &usize| {
            std::iter::successors(Some(start), |&row| self.rows.successor(row))
                .take_while(|&row| self.rows.weight(row) > 0.0)
                .take(length)
        };
        let indices: Vec<usize> = starts.iter().flat_map(run).take(self.indices.len()).collect();
        Table {
            maker: Some(Box::new(|indices| self.preparation.sequences(self.rows, indices))),
            ..self.table_of(indices.into(), batch_rows, true)
        }
    }

    fn table_of<'b, T: Real>(
        &'b self,
        indices: Cow<'b, [usize]>,
        batch_rows: usize,
        kept: bool,
    ) -> Table<'b, T> {
        let count = indices.len().div_ceil(batch_rows);
        let kept = kept && indices.len() * self.width() * size_of::<T>() <= MOST_KEPT_BYTES;
        let batches = std::iter::repeat_with(OnceLock::new).take(count).collect();
        Table { job: self, batch_rows: indices.len().div_ceil(count), indices, batches, kept, maker: None }
    }
}

type Maker<'a, T> = Box<dyn Fn(&[usize]) -> Result<Batch<T>> + Sync + 'a>;

pub(crate) struct Table<'a, T> {
    pub job: &'a Job<'a>,
    indices: Cow<'a, [usize]>,
    batch_rows: usize,
    batches: Vec<OnceLock<Batch<T>>>,
    pub kept: bool,
    maker: Option<Maker<'a, T>>,
}

impl<'a, T: Real> Table<'a, T> {
    /// The same rows, as `change` leaves them when they have been prepared in precision `U`.
    pub fn changed<U: Real>(self, change: impl Fn(Batch<U>) -> Result<Batch<T>> + Sync + 'a) -> Self {
        let job = self.job;
        Self {
            maker: Some(Box::new(move |indices| change(job.preparation.batch(job.rows, indices)?))),
            ..self
        }
    }

    /// The rows in each batch but the last.
    pub fn batch_rows(&self) -> usize {
        self.batch_rows
    }

    pub fn batch_count(&self) -> usize {
        self.batches.len()
    }

    pub fn batch(&self, number: usize) -> Result<Cow<'_, Batch<T>>> {
        self.job.run.proceed()?;
        if let Some(batch) = self.batches[number].get() {
            return Ok(Cow::Borrowed(batch));
        }
        let indices = self.indices.chunks(self.batch_rows).nth(number).unwrap_or_default();
        let batch = self
            .maker
            .as_ref()
            .map_or_else(|| self.job.preparation.batch(self.job.rows, indices), |make| make(indices))?;
        Ok(if self.kept {
            Cow::Borrowed(self.batches[number].get_or_init(|| batch))
        } else {
            Cow::Owned(batch)
        })
    }

    /// The sum of what each batch says, given the state that stays with it.
    pub fn sum_with<S: Send, M: Merge>(
        &self,
        states: &mut [S],
        visit: impl Fn(&Batch<T>, &mut S) -> Result<M> + Sync,
    ) -> Result<M> {
        let mut slots: Vec<_> = states.iter_mut().enumerate().collect();
        merged(&mut slots, &|(number, state)| visit(&*self.batch(*number)?, state))
    }

    /// The sum of what each batch says, given its number.
    pub fn sum<M: Merge>(&self, visit: impl Fn(&Batch<T>, usize) -> Result<M> + Sync) -> Result<M> {
        self.sum_over(0..self.batch_count(), visit)
    }

    /// The same for some batches. Past the last, the numbers go round again.
    pub fn sum_over<M: Merge>(
        &self,
        numbers: Range<usize>,
        visit: impl Fn(&Batch<T>, usize) -> Result<M> + Sync,
    ) -> Result<M> {
        merged(&mut numbers.collect::<Vec<_>>(), &|&mut number| {
            visit(&*self.batch(number % self.batch_count())?, number)
        })
    }

    /// About `count` rows, weighted to stand for all, or `None` if there are hardly more than that.
    /// Half are picked for lying far out, so that a small distant cluster is not missed. Missing values
    /// become their columns' means.
    pub fn sample(&self, count: usize, key: Key) -> Result<Option<Table<'a, T>>> {
        if self.indices.len() <= count + count / 2 {
            return Ok(None);
        }
        let (job, columns) = (self.job, self.job.width());
        let Listed(picked) = self.sum(|batch, number| {
            let mut rng = key.with(number as u64).rng();
            let pick = |row: usize| {
                // Prepared columns have a mean square near one.
                let (values, weight) = (batch.row(row), batch.weight(row));
                let reach = paired_sum(values, values, |a, b| a * b).wide() / columns as f64;
                let chance = (count as f64 * weight / job.weight * 0.5 * (1.0 + reach)).min(1.0);
                (rng.random::<f64>() < chance).then(|| (values.to_vec(), weight / chance))
            };
            Ok((0..batch.len()).filter_map(pick).collect())
        })?;
        let batch = |rows: &[(Vec<T>, f64)]| {
            let values = Array2::from_shape_fn((rows.len(), columns), |(row, column)| rows[row].0[column]);
            OnceLock::from(Batch::weighted(values, rows.iter().map(|row| row.1).collect()))
        };
        let batches: Vec<_> =
            picked.chunks(self.batch_rows.min(picked.len().div_ceil(4)).max(1)).map(batch).collect();
        Ok((2 * picked.len() >= count).then(|| Table {
            job,
            indices: Cow::Borrowed(&[]),
            batch_rows: 1,
            batches,
            kept: true,
            maker: None,
        }))
    }

    /// All of it as one batch, in which missing values are their columns' means.
    pub fn gathered(&self) -> Result<Batch<T>> {
        let (mut values, mut weights) = (Array2::zeros((0, self.job.width())), Vec::new());
        for number in 0..self.batch_count() {
            let batch = self.batch(number)?;
            values.append(ndarray::Axis(0), batch.values.view()).expect("equal widths");
            weights.extend((0..batch.len()).map(|row| batch.weight(row)));
        }
        Ok(Batch::weighted(values, weights))
    }
}

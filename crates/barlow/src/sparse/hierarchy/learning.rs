//! Online EM: its start, and a schedule that halves the step at each plateau.

use std::{f64::consts::TAU, ops::Range};

use barlow_kernels::linalg::{gram, product, symmetric_eigen};
use ndarray::{Array1, Array2, Axis};

use super::{Hierarchy, Inference, Options, Prior, infer::Packed, turn::to_sparsest};
use crate::{
    Error, Result,
    gaussian::check_dense_size,
    learn::{Climb, Job, Listed, Stop, Table},
    model::{Arrays, normals},
    sparse::normalised,
    sparse_coding,
};

const BATCH_ROWS: usize = 192;
const STEPS_PER_PASS: usize = 25;
const HALVINGS: usize = 4;

/// Passes under independent Gaussian multipliers, before any other prior takes over.
const PLAIN_PASSES: usize = 4;

/// Passes in which features arrange themselves on a sheet under fixed multipliers.
const ARRANGING_PASSES: usize = 20;

/// The rows on which passes are compared.
const JUDGED_ROWS: usize = 3072;

/// Rows in a sequence, while learning.
const SEQUENCE_ROWS: usize = 32;

/// The nearest rows to these that are orthonormal or, if there are too many, that cover all directions alike.
fn evened(rows: Array2<f64>) -> Result<Array2<f64>> {
    let (values, vectors) = symmetric_eigen(gram(rows.t()).view())
        .ok_or_else(|| Error::Failed("the first features could not be evened".into()))?;
    let gains = values.mapv(|value| if value > 1e-10 * values[0] { value.sqrt().recip() } else { 0.0 });
    Ok(normalised(product(product(rows.view(), (&vectors * &gains).view()).view(), vectors.t())).0)
}

pub(super) struct Course<'a> {
    table: Table<'a, f32>,
    /// The table's batches in one step.
    parts: usize,
}

impl Options {
    pub(super) fn features(&self, job: &Job) -> usize {
        self.n_components.or(self.sheet_shape().map(|[height, width]| height * width)).unwrap_or(job.width())
    }

    pub(super) fn course<'a>(&self, job: &'a Job, features: usize) -> Result<Course<'a>> {
        check_dense_size(1, job.width(), "a variance hierarchy")?;
        let key = job.run.key("order");
        if self.temporal && job.indices.iter().all(|&row| job.rows.successor(row).is_none()) {
            return Err(Error::option(
                "temporal",
                "needs rows that follow each other: a table, a sound, or a video as one stack of frames",
            ));
        }
        let table = if self.temporal {
            job.sequences(key, BATCH_ROWS, SEQUENCE_ROWS)
        } else {
            job.shuffled(key, BATCH_ROWS, true)
        };
        let parts = (2 * features).max(768).div_ceil(2 * table.batch_rows()) * 2;
        Ok(Course { parts: parts.min(table.batch_count()), table })
    }

    fn first_basis(&self, job: &Job, start: &Arrays) -> Result<Array2<f64>> {
        let (count, mut rng) = (self.features(job), job.run.key("basis").rng());
        if start.has("components") {
            let rows = self
                .n_components
                .or(self.sheet.as_ref().map(|_| count))
                .unwrap_or(start.any::<ndarray::Ix2>("components")?.nrows());
            let (basis, lengths) = normalised(job.preparation.modelled_directions(
                start.get("components", (rows, job.preparation.layout().columns))?.view(),
            ));
            if !(1..=4096).contains(&rows) || lengths.iter().any(|&length| length <= f64::MIN_POSITIVE) {
                return Err(Error::Model(
                    "there must be from 1 to 4096 given components, and the model must be able to see each"
                        .into(),
                ));
            }
            return Ok(basis);
        }
        let random = normals((count, job.width()), &mut rng);
        // Features that are already formed would keep their arbitrary places on a sheet.
        if self.sheet.is_some() && !self.fixed_basis {
            return evened(random);
        }
        let passes = if self.fixed_basis || job.indices.len() < 10_000 { 30 } else { 1 };
        let code =
            sparse_coding::Options { n_components: Some(count), max_iter: passes, ..Default::default() };
        evened(code.schedule(job)?.atoms(count, job.run.key("atoms"))? + random * 1e-3)
    }

    pub(super) fn first(&self, job: &Job, start: &Arrays) -> Result<Hierarchy> {
        let basis = self.first_basis(job, start)?;
        let (features, width) = basis.dim();
        let units = self.n_multipliers.unwrap_or(features.div_ceil(4));
        let batch = job.preparation.batch::<f64>(
            job.rows,
            &job.indices.iter().copied().step_by(job.indices.len().div_ceil(2048)).collect::<Vec<_>>(),
        )?;
        let energies = product(batch.values.view(), basis.t()).pow2().sum_axis(Axis(0)) / batch.len() as f64;
        let weights = normals((units, features), &mut job.run.key("multipliers").rng());
        let mut model = Hierarchy {
            options: self.clone(),
            bias: (energies * (width as f64 / features as f64).min(1.0) + 1e-3).ln(),
            noise: self.noise_share.unwrap_or(0.1),
            persistence: Array1::from_elem(units, if self.temporal { 0.5 } else { 0.0 }),
            basis,
            weights: normalised(weights).0,
        };
        model.weights *=
            if self.inference == Inference::Mode { model.cold_length() } else { 0.5 * model.cold_length() };
        if let Some(shape) = self.sheet_shape().filter(|_| !self.fixed_basis) {
            model.weights = waves(units, shape);
        }
        Ok(model)
    }
}

/// The `count` smoothest waves on a sheet whose edges join, a row each. The first stands for the overall contrast, and
/// the others together make a log variance that varies gently from place to place.
fn waves(count: usize, [height, width]: [usize; 2]) -> Array2<f64> {
    let places = height * width;
    let cycles = |wave: usize| {
        [(wave / width, height), (wave % width, width)].map(|(cycles, length)| cycles as f64 / length as f64)
    };
    let fineness =
        |wave: usize| cycles(wave).iter().map(|cycles| cycles.min(1.0 - cycles).powi(2)).sum::<f64>();
    let mut order: Vec<usize> = (0..places).collect();
    order.sort_by(|&a, &b| fineness(a).total_cmp(&fineness(b)));
    let gain = |unit: usize| (-0.7 * unit as f64 / count as f64).exp();
    let total = (1..count).map(|unit| gain(unit).powi(2)).sum::<f64>().sqrt();
    Array2::from_shape_fn((count, places), |(unit, place)| {
        let [down, across] = cycles(order[unit % places]);
        let (sin, cos) = (TAU * (down * (place / width) as f64 + across * (place % width) as f64)).sin_cos();
        if unit == 0 { 1.0 } else { (sin + cos) * gain(unit) / total * 0.8 }
    })
}

impl Course<'_> {
    /// The share of a full step that the noise of one step's rows allows.
    fn boldest(&self, model: &Hierarchy) -> f64 {
        let rows = (self.parts * self.table.batch_rows()) as f64;
        0.6 * rows / (rows + model.basis.nrows() as f64)
    }

    fn steps(&self, model: &mut Hierarchy, steps: Range<usize>, share: f64) -> Result<f64> {
        let (job, count, mut total) = (self.table.job, steps.len(), 0.0);
        for step in steps {
            let packed = Packed::new(model, job.preparation)?;
            let statistics =
                self.table.sum_over(step * self.parts..(step + 1) * self.parts, |batch, _| {
                    Ok(packed.statistics(job, batch))
                })?;
            if !statistics.objective().is_finite() {
                return Err(Error::Failed("learning diverged; a larger noise_share steadies it".into()));
            }
            statistics.update(model, share)?;
            total += statistics.objective();
        }
        Ok(total / count as f64)
    }

    fn judge(&self, model: &Hierarchy) -> Result<f64> {
        let (job, batches) =
            (self.table.job, JUDGED_ROWS.div_ceil(self.table.batch_rows()).min(self.table.batch_count()));
        let packed = Packed::new(model, job.preparation)?;
        self.table
            .sum_over(0..batches, |batch, _| Ok(packed.score(job, batch)))
            .map(|(sum, weight)| sum / weight)
    }

    /// The posterior means for some rows, with a row for each multiplier.
    fn multipliers(&self, model: &Hierarchy) -> Result<Array2<f32>> {
        let (packed, units) = (Packed::new(model, self.table.job.preparation)?, model.weights.nrows());
        // The search goes through every pair, so many multipliers get fewer rows.
        let batches = (4096 / units).clamp(4, 64).min(self.table.batch_count());
        let Listed(means) = self.table.sum_over(0..batches, |batch, _| {
            Ok(packed.infer(batch, 1.0, super::ROUNDS).multipliers.view(units).iter().copied().collect())
        })?;
        Ok(Array2::from_shape_fn((units, means.len() / units), |(unit, row)| means[row * units + unit]))
    }

    pub fn follow(&self, mut model: Hierarchy) -> Result<Climb<Hierarchy>> {
        let (job, options) = (self.table.job, model.options.clone());
        let (mut history, mut halvings, mut since) = (Vec::<f64>::new(), 0, 0);
        if options.sheet.is_some() && !options.fixed_basis {
            // Until the features have found their places, smooth multipliers explain nothing and would fade away.
            let (held, share) = (model.weights.clone(), self.boldest(&model));
            for step in 0..ARRANGING_PASSES.min(options.max_iter) * STEPS_PER_PASS {
                self.steps(&mut model, step..step + 1, share)?;
                model.weights.assign(&held);
            }
        }
        let is_plain = options.prior == Prior::Gaussian && !options.temporal;
        if options.inference == Inference::Variational && !is_plain {
            // Left to themselves, all the multipliers would take up the overall contrast, and stay so.
            model.options = Options { prior: Prior::Gaussian, temporal: false, ..options.clone() };
            let persistence = std::mem::replace(&mut model.persistence, Array1::zeros(model.weights.nrows()));
            let share = self.boldest(&model);
            self.steps(&mut model, 0..PLAIN_PASSES * STEPS_PER_PASS, share)?;
            if options.prior == Prior::Laplace {
                let means = self.multipliers(&model)?;
                to_sparsest(&mut model.weights, means, job.run)?;
            }
            (model.options, model.persistence) = (options.clone(), persistence);
        }
        while halvings < HALVINGS && history.len() < options.max_iter {
            let (first, share) =
                (history.len() * STEPS_PER_PASS, self.boldest(&model) / f64::from(1 << halvings));
            self.steps(&mut model, first..first + STEPS_PER_PASS, share)?;
            history.push(self.judge(&model)?);
            job.progress(history.len(), options.max_iter, history[history.len() - 1])?;
            if let [.., then, _, now] = history[since..]
                && now - then < options.tol.unwrap_or(1e-3 * job.width() as f64)
            {
                (halvings, since) = (halvings + 1, history.len() - 1);
            }
        }
        Ok(Climb {
            parameters: model,
            history,
            stop: if halvings == HALVINGS { Stop::Converged } else { Stop::PassLimit },
        })
    }

    /// Once through a batch of the user's, after `seen` rows.
    pub fn once(&self, mut model: Hierarchy, seen: f64) -> Result<Climb<Hierarchy>> {
        let steps_so_far = seen / (self.parts * self.table.batch_rows()) as f64;
        let share = self.boldest(&model) / (1.0 + steps_so_far / 100.0);
        let objective = self.steps(&mut model, 0..self.table.batch_count().div_ceil(self.parts), share)?;
        Ok(Climb { parameters: model, history: vec![objective], stop: Stop::Completed })
    }
}

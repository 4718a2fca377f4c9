//! From rows to sources: whitening, restarts, missing values, batches, and more sources than columns.

use barlow_kernels::{
    Key, Real,
    linalg::{gram, inverse, product},
};
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate, s};

use super::{
    Options, Sources,
    solver::{Solver, Unmixing},
    whitening::Whitening,
};
use crate::{
    Error, Result,
    learn::{Climb, Job, Stop, Table},
    model::Learned,
    prepare::Batch,
    sparse::{Generative, Prior, Recogniser, VariationalEm},
    sparse_coding,
};

const BATCH_ROWS: usize = 512;

/// Times that missing values are drawn afresh from the sources found so far.
const REFILLS: usize = 3;

/// Overcomplete sources are learned under this much noise, where the data has unit variance.
pub(super) const NOISE_SD: f64 = 1e-3;

impl Whitening {
    /// A model with these `patterns` on the leading axes, and Gaussian sources along the `rest`.
    fn model(&self, patterns: ArrayView2<f64>, priors: Vec<Prior>, rest: ArrayView2<f64>) -> Generative {
        let mixing =
            concatenate![Axis(0), product(patterns, self.axes.slice(s![..patterns.ncols(), ..])), rest];
        Generative { mean: self.mean.clone(), mixing, priors, positive: false }
    }

    fn complete(&self, unmixing: &Unmixing) -> Sources {
        let count = unmixing.priors.len();
        Sources {
            model: self.model(
                inverse(unmixing.matrix.t()).view(),
                unmixing.priors.clone(),
                self.axes.slice(s![count.., ..]),
            ),
            filters: product(unmixing.matrix.view(), self.filters.slice(s![.., ..count]).t()),
            gains: unmixing.squares.sqrt().recip(),
            stability: None,
            running: None,
        }
    }

    fn overcomplete(&self, learned: &VariationalEm) -> Sources {
        let ((count, rank), mut rest) = (learned.patterns.dim(), self.axes.clone());
        rest.slice_mut(s![..rank, ..]).mapv_inplace(|x| x * NOISE_SD);
        let linear = product(learned.patterns.view(), inverse(gram(learned.patterns.t()).view()).view());
        Sources {
            model: self.model(learned.patterns.view(), vec![learned.prior; count], rest.view()),
            filters: product(linear.view(), self.filters.slice(s![.., ..rank]).t()),
            gains: Array1::from_elem(count, learned.prior.variance().sqrt().recip()),
            stability: None,
            running: None,
        }
    }

    /// The first `count` coordinates of each row. Gaps are drawn from `known`, or else as if the data were Gaussian.
    fn applied<'a, T: Real>(
        &self,
        table: Table<'a, f32>,
        count: usize,
        known: Option<&Sources>,
        key: Key,
    ) -> Table<'a, f32> {
        let gaussian = || self.model(Array2::zeros((0, 0)).view(), Vec::new(), self.axes.view());
        let recogniser = Recogniser::rough(
            known.map_or_else(gaussian, |known| known.model.clone()),
            table.job.preparation,
        );
        let filters = self.filters.slice(s![.., ..count]);
        let (shift, filters) = (self.mean.dot(&filters).mapv(|x| x as f32), filters.mapv(T::of));
        table.changed(move |batch: Batch<T>| {
            let filled = (!batch.gaps.is_empty())
                .then(|| recogniser.completed(&batch, |row| key.with_values(row.iter().copied()).rng()));
            let values = product(filled.as_ref().unwrap_or(&batch.values).view(), filters.view())
                .mapv_into_any(|x| x.wide() as f32);
            Ok(batch.with_values(values - &shift))
        })
    }
}

/// How like each row of `kept` is to its match in `other`, by the size of their cosine. The best pairs match first.
fn likeness(kept: ArrayView2<f64>, other: ArrayView2<f64>) -> Array1<f64> {
    let [own, their] = [kept.view(), other.view()].map(|rows| rows.pow2().sum_axis(Axis(1)).sqrt());
    let cosines = product(kept, other.t()).abs() / their / own.insert_axis(Axis(1));
    let mut pairs: Vec<_> = cosines.indexed_iter().collect();
    pairs.sort_by(|a, b| b.1.total_cmp(a.1));
    let (mut likeness, mut taken) = (Array1::from_elem(kept.nrows(), f64::NAN), vec![false; kept.nrows()]);
    for ((row, column), &cosine) in pairs {
        if likeness[row].is_nan() && !taken[column] {
            (likeness[row], taken[column]) = (cosine.min(1.0), true);
        }
    }
    likeness
}

impl Options {
    /// The best of `n_init` attempts, and the mean likeness of its `directions` to those of the others.
    fn best_of<P>(
        &self,
        job: &Job,
        attempt: impl Fn(Key) -> Result<Climb<P>>,
        directions: impl Fn(&P) -> ArrayView2<f64>,
    ) -> Result<(Climb<P>, Option<Array1<f64>>)> {
        let mut all = (0..self.n_init)
            .map(|start| attempt(job.run.key("start").with(start as u64)))
            .collect::<Result<Vec<_>>>()?;
        all.sort_by(|a, b| a.objective().total_cmp(&b.objective()));
        let best = all.pop().expect("at least one start");
        let sum = all
            .iter()
            .map(|other| likeness(directions(&best.parameters), directions(&other.parameters)))
            .reduce(|a, b| a + b);
        Ok((best, sum.map(|sum| sum / all.len() as f64)))
    }

    fn complete<T: Real>(
        &self,
        job: &Job,
        whitening: &Whitening,
        count: usize,
        has_gaps: bool,
    ) -> Result<Climb<Sources>> {
        let table = |known: Option<&Sources>| {
            whitening.applied::<T>(
                job.shuffled(job.run.key("order"), BATCH_ROWS, true),
                count,
                known,
                job.run.key("gaps"),
            )
        };
        let first = table(None);
        let attempt = |key| Solver::new(&first, self).solve(count, key);
        let (mut climb, stability) = self.best_of(job, attempt, |unmixing| unmixing.matrix.view())?;
        drop(first);
        for _ in 0..if has_gaps { REFILLS } else { 0 } {
            climb = Solver::new(&table(Some(&whitening.complete(&climb.parameters))), self)
                .finish(climb.parameters)?;
        }
        climb.history.iter_mut().for_each(|objective| *objective += whitening.offset(count, job));
        Ok(climb.map(|unmixing| Sources { stability, ..whitening.complete(&unmixing) }))
    }

    /// The schedule of a sparse code for the whitened rows.
    fn as_sparse_code<'a, T: Real>(
        &self,
        job: &'a Job,
        whitening: &Whitening,
        count: usize,
        known: Option<&Sources>,
    ) -> Result<sparse_coding::Schedule<'a>> {
        if self.density(false) == Prior::Light {
            return Err(Error::option(
                "prior",
                "must have heavy tails where there are more sources than columns",
            ));
        }
        let options = sparse_coding::Options {
            n_components: Some(count),
            max_iter: self.max_iter,
            tol: self.tol,
            ..Default::default()
        };
        let mut schedule = options.schedule(job)?;
        schedule.table = whitening.applied::<T>(schedule.table, whitening.rank, known, job.run.key("gaps"));
        Ok(schedule)
    }

    fn noiseless(&self, patterns: Array2<f64>) -> VariationalEm {
        VariationalEm {
            mean: Array1::zeros(patterns.ncols()),
            patterns,
            noise_sd: NOISE_SD,
            prior: self.density(false),
            learns_noise: false,
            shortest: 0.3,
        }
    }

    /// Variational EM, from the atoms of a sparse code.
    fn overcomplete<T: Real>(
        &self,
        job: &Job,
        whitening: &Whitening,
        count: usize,
        has_gaps: bool,
    ) -> Result<Climb<Sources>> {
        let (schedule, prior) = (self.as_sparse_code::<T>(job, whitening, count, None)?, self.density(false));
        let attempt = |key: Key| {
            let atoms = schedule.atoms(count, key)?;
            let patterns = atoms * (whitening.rank as f64 / count as f64 / prior.variance()).sqrt();
            // Free to differ in length from the start, some patterns shrink away before they find a direction.
            let even = schedule.by_posterior(VariationalEm { shortest: 1.0, ..self.noiseless(patterns) })?;
            schedule.by_posterior(self.noiseless(even.parameters.patterns))
        };
        let (mut climb, stability) = self.best_of(job, attempt, |model| model.patterns.view())?;
        for _ in 0..if has_gaps { REFILLS } else { 0 } {
            climb = self
                .as_sparse_code::<T>(job, whitening, count, Some(&whitening.overcomplete(&climb.parameters)))?
                .by_posterior(climb.parameters)?;
        }
        climb.history.iter_mut().for_each(|objective| *objective += whitening.offset(whitening.rank, job));
        Ok(climb.map(|model| Sources { stability, ..whitening.overcomplete(&model) }))
    }

    pub(super) fn learn_sources<T: Real>(
        &self,
        job: &Job,
        has_gaps: bool,
    ) -> Result<(Learned<Sources>, Whitening)> {
        let (whitening, width) = (Whitening::of::<T>(job, has_gaps, &self.preprocessing)?, job.width());
        let (wanted, rank) = (self.n_components.unwrap_or(width), whitening.rank);
        let climb = if wanted > width {
            self.overcomplete::<T>(job, &whitening, wanted, has_gaps)?
        } else {
            self.complete::<T>(job, &whitening, wanted.min(rank), has_gaps)?
        };
        let notice = (rank < wanted.min(width)).then(|| {
            format!(
                "The data varies in only {rank} of its {width} directions, so there are {} components.",
                climb.parameters.gains.len()
            )
        });
        let climb = climb.map(|sources| sources.arranged(job.preparation));
        Ok((Learned { notices: notice.into_iter().collect(), ..climb.into() }, whitening))
    }

    /// Small steps, once through a batch that follows `seen` rows. The covariance is that of all the rows so far.
    pub(super) fn continued(&self, job: &Job, old: &Sources, seen: f64) -> Result<Climb<Sources>> {
        let recogniser = Recogniser::rough(old.model.clone(), job.preparation);
        let (rows, key, width) = (seen + job.observations, job.run.key("gaps"), job.width());
        let (first, second) = job.table::<f64>(BATCH_ROWS.max(width), false).sum(|batch, _| {
            let roots =
                Array2::from_shape_fn((batch.len(), 1), |(row, _)| (batch.weight(row) / job.weight).sqrt());
            let deviations = (recogniser.completed(batch, |row| key.with_values(row.iter().copied()).rng())
                - &old.model.mean)
                * &roots;
            Ok((product(roots.t(), deviations.view()), gram(deviations.t())))
        })?;
        // Given parameters count for as much as the first batch.
        let share = if seen > 0.0 { job.observations / rows } else { 0.5 };
        let shift = first * share;
        let covariance = old.covariance() * (1.0 - share) + second * share - &shift.t() * &shift;
        let whitening = Whitening::new(&old.model.mean + &shift.row(0), covariance, f64::INFINITY)?;

        let count = old.gains.len();
        let (sources, objective, modelled) = if old.model.is_complete() {
            let table = whitening.applied::<f64>(
                job.shuffled(job.run.key("order"), BATCH_ROWS, false),
                count,
                Some(old),
                key,
            );
            let matrix = product(old.filters.view(), whitening.axes.slice(s![..count, ..]).t());
            let mut unmixing =
                Unmixing { matrix, priors: old.model.priors.clone(), squares: Array1::ones(count) };
            let objective = Solver::new(&table, self).continue_with(&mut unmixing, seen)?;
            (whitening.complete(&unmixing), objective, count)
        } else {
            let (patterns, rank) = (
                product(old.model.patterns(), whitening.filters.slice(s![.., ..whitening.rank])),
                whitening.rank,
            );
            let mut model = self.noiseless(patterns);
            let bound = self
                .as_sparse_code::<f64>(job, &whitening, count, Some(old))?
                .continue_by_posterior(&mut model, seen)?;
            (whitening.overcomplete(&model), bound, rank)
        };
        let history = vec![objective + whitening.offset(modelled, job)];
        Ok(Climb {
            parameters: Sources { running: Some(whitening.covariance), ..sources },
            history,
            stop: Stop::Completed,
        })
    }
}

//! Starting, climbing and restarting.

use barlow_kernels::{Key, Real};
use ndarray::Array2;

use super::{Init, Learning, Options};
use crate::{
    Result,
    gaussian::{Mixture, Moments, check_dense_size},
    k_means,
    learn::{Ascent, Climb, Job, Stop, Table},
    mixture::{
        Clusters,
        clusters::{Code, checked},
        online,
        seeds::{sample_rows, seeds},
    },
    model::{Arrays, Learned},
};

impl Options {
    /// The mixture that these statistics call for, with its means moved by `shifts`, and its floored components.
    fn maximise<T: Real>(
        &self,
        job: &Job,
        old: &Mixture,
        moments: &Moments,
        shifts: Array2<f64>,
    ) -> Result<(Mixture, Vec<usize>)> {
        let lengths = || {
            if self.preprocessing.whitens().is_some() {
                ndarray::Array1::ones(job.width())
            } else {
                job.preparation.raw_lengths()
            }
        };
        let added = self.reg_covar.map(|variance| variance / lengths().pow2());
        let estimate = self.covariance_type.estimate::<T>(moments, &shifts, added.as_ref())?;
        Ok((
            Mixture {
                weights: &moments.counts / moments.counts.sum(),
                means: shifts + &old.means,
                spread: estimate.spread,
            },
            estimate.floored,
        ))
    }

    fn table<'a, T: Real>(&self, job: &'a Job) -> Result<Table<'a, T>> {
        if let Some(count) = self.covariance_type.matrices(self.n_components) {
            check_dense_size(count, job.width(), "this covariance_type")?;
        }
        Ok(job.table(Moments::batch_rows(job.width(), self.covariance_type.form()), true))
    }

    /// Whatever `given` leaves open comes from one M-step on round clusters.
    fn first_mixture<T: Real>(
        &self,
        table: &Table<T>,
        sample: &Table<T>,
        given: &Arrays,
        key: Key,
    ) -> Result<Mixture> {
        let (job, count) = (table.job, self.n_components);
        let means = given
            .has("means")
            .then(|| {
                job.preparation.modelled_points(
                    "means",
                    given.get("means", (count, job.preparation.layout().columns))?.view(),
                )
            })
            .transpose()?;
        let spread = given
            .has("covariances")
            .then(|| self.covariance_type.adopt(given, count, job.preparation))
            .transpose()?;
        let weights = given.has("weights").then(|| given.get("weights", count)).transpose()?;
        if let (Some(weights), Some(means), Some(spread)) = (&weights, &means, &spread) {
            return checked(Mixture {
                weights: weights.clone(),
                means: means.clone(),
                spread: spread.clone(),
            });
        }

        let picking = if matches!(self.init_params, Init::Kmeans | Init::Greedy) {
            k_means::Init::Greedy
        } else {
            k_means::Init::Random
        };
        let centres = means.clone().map_or_else(|| seeds(sample, count, picking, key), Ok)?;
        let passes = if self.init_params == Init::Kmeans && means.is_none() { 30 } else { 0 };
        let clustering = k_means::Options { max_iter: Some(passes), ..k_means::Options::default() };
        let mut round = clustering.refine(sample, centres, key)?.climb.parameters.mixture;
        round.weights.fill(1.0 / count as f64);
        // Narrow Gaussians give each row to its nearest centre, and broad ones share it out.
        round.spread.values_mut().mapv_inplace(|variance| {
            if self.init_params == Init::Random { variance * job.width() as f64 } else { variance * 0.1 }
        });
        let moments = Moments::of(&round, self.covariance_type.form(), table, &mut Vec::new())?;
        let found = self.maximise::<T>(job, &round, &moments, moments.shifts())?.0;
        let mixture = Mixture {
            weights: weights.unwrap_or(found.weights),
            means: means.unwrap_or(found.means),
            spread: spread.unwrap_or(found.spread),
        };
        if given.0.is_empty() { Ok(mixture) } else { checked(mixture) }
    }

    fn climb<T: Real>(
        &self,
        table: &Table<T>,
        start: Mixture,
        key: Key,
    ) -> Result<(Climb<Mixture>, Vec<usize>)> {
        let (job, is_online) = (table.job, self.learning == Learning::Online);
        let mut ascent =
            Ascent::new(job, self.max_iter.unwrap_or(1000), self.tol, self.parameter_count(job.width()));
        if is_online {
            ascent =
                Ascent { most_passes: self.max_iter.unwrap_or(online::PASSES), tolerance: 0.0, leaps: false };
        }
        let (mut favourites, mut floored, mut passes) = (Vec::new(), Vec::new(), 0..);
        let mut climb = ascent.climb(job, start, |mixture| {
            let moments = Moments::of(mixture, self.covariance_type.form(), table, &mut favourites)?;
            let mut shifts = moments.shifts();
            if is_online {
                shifts = online::pass(
                    job,
                    mixture,
                    false,
                    self.learning_rate,
                    key.with(passes.next().unwrap_or(0)),
                )? - &mixture.means;
            }
            let next;
            (next, floored) = self.maximise::<T>(job, mixture, &moments, shifts)?;
            Ok((moments.mean_log_likelihood(), next))
        })?;
        if is_online {
            climb.stop = Stop::Completed;
        }
        Ok((climb, floored))
    }

    pub(super) fn best_fit<T: Real>(&self, job: &Job, given: &Arrays) -> Result<Learned<Clusters>> {
        job.check_count("n_components", self.n_components)?;
        let (table, key) = (self.table::<T>(job)?, job.run.key("fit"));
        let sample = if given.0.len() == 3 {
            None
        } else {
            table.sample(sample_rows(self.n_components), key.named("sample"))?
        };
        let attempt = |start: usize| {
            let key = key.with(start as u64);
            self.climb(
                &table,
                self.first_mixture(&table, sample.as_ref().unwrap_or(&table), given, key)?,
                key,
            )
        };
        let starts = self
            .n_init
            .unwrap_or((20_000 / (job.indices.len() * job.width() * self.n_components)).clamp(1, 4));
        // A component that has collapsed onto a few rows buys its likelihood from the floor.
        let merit = |(climb, floored): &(Climb<Mixture>, Vec<usize>)| (floored.is_empty(), climb.objective());
        let (climb, floored) = (1..if given.has("means") || self.n_components == 1 { 1 } else { starts })
            .try_fold(attempt(0)?, |best, start| {
                attempt(start).map(|other| if merit(&other) > merit(&best) { other } else { best })
            })?;
        let mut learned = Learned::from(climb.map(|mixture| Clusters::new(mixture, Code::Shares)));
        if !floored.is_empty() && self.reg_covar.is_none() {
            let numbers: Vec<_> =
                floored.iter().take(10).map(|component| (component + 1).to_string()).collect();
            learned.notices.push(format!(
                "The data's rows in component {} ({} in all) are too few or too alike for a covariance, so it is held up by a floor, which inflates the likelihood.",
                numbers.join(", "), floored.len()
            ));
        }
        Ok(learned)
    }

    /// Stepwise EM.
    pub(super) fn step(&self, job: &Job, old: &Mixture, seen: f64) -> Result<Learned<Clusters>> {
        let mut moments =
            Moments::of(old, self.covariance_type.form(), &self.table::<f64>(job)?, &mut Vec::new())?;
        moments.blend(job.stepwise_share(seen), old, None);
        let parameters =
            Clusters::new(self.maximise::<f64>(job, old, &moments, moments.shifts())?.0, Code::Shares);
        Ok(Climb { parameters, history: vec![moments.mean_log_likelihood()], stop: Stop::Completed }.into())
    }
}

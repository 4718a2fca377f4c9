//! EM, in which the mean of `1 / lambda^2` is learned too and then moved into the matrix. That makes it much faster.

use barlow_kernels::{
    Key, Real,
    linalg::{gram, product},
};
use ndarray::{Array1, Array2, Array3, Axis};

use super::{Options, Scaled, infer::LaidOut, scale::Scale};
use crate::{
    Result,
    gaussian::{Mixture, Spread, check_dense_size},
    k_means,
    learn::{Ascent, Climb, Extrapolate, Job, Merge, Stop, Table},
    mixture::seeds::{sample_rows, seeds},
    model::Learned,
    prepare::Batch,
};

/// A row with a smaller share in a component is left out of its statistics.
const LEAST_SHARE: f64 = 1e-7;

/// Passes that each start gets before the best goes on alone.
const TRIAL_PASSES: usize = 15;

/// For one component, sums over rows of their share times `exp t`, and times that the deviation from the mean and
/// its outer product.
struct Sums {
    precision: f64,
    first: Array1<f64>,
    second: Array2<f64>,
    scale: Array2<f64>,
}

impl Merge for Vec<Sums> {
    fn merge(&mut self, other: Self) {
        for (own, other) in self.iter_mut().zip(other) {
            own.precision += other.precision;
            own.first += &other.first;
            own.second += &other.second;
            own.scale += &other.scale;
        }
    }
}

impl<T: Real> LaidOut<'_, T> {
    /// With the weighted sum of the log-likelihoods.
    fn sums(&self, batch: &Batch<T>) -> Result<(Vec<Sums>, f64)> {
        let (explained, complete, width) = (self.explain(batch)?, batch.complete(), batch.values.ncols());
        let of_component = |(component, prior): (usize, &Scale)| {
            let (mean, shares) = (
                self.model.mixture.means.row(component).mapv(T::of).to_vec(),
                explained.shares.column(component),
            );
            let (mut scale, mut roots, mut rows) = (prior.no_sums(), Vec::new(), Vec::new());
            for row in complete.iter().map(|&row| row as usize).filter(|&row| shares[row] > LEAST_SHARE) {
                let (weight, distance) =
                    (batch.weight(row) * shares[row], explained.distances[(row, component)]);
                let precision = if let Some([_, t, precision]) =
                    self.students[component].as_ref().map(|student| student.at(distance))
                {
                    scale
                        .iter_mut()
                        .zip([1.0, t, 0.0, precision])
                        .for_each(|(sum, term)| *sum += weight * term);
                    precision
                } else {
                    let nodes = self.nodes(component, distance);
                    prior.add(&mut scale, &nodes, weight, |_| distance);
                    nodes.expect(f64::exp)
                };
                let root = T::of((weight * precision).sqrt());
                roots.push(root);
                rows.extend(batch.row(row).iter().zip(&mean).map(|(&x, &mean)| root * (x - mean)));
            }
            let (rows, roots) = (
                Array2::from_shape_vec((roots.len(), width), rows).expect("whole rows"),
                Array1::from(roots).insert_axis(Axis(0)),
            );
            let mut sums = Sums {
                precision: roots.iter().map(|root| root.wide().powi(2)).sum(),
                first: product(roots.view(), rows.view()).mapv(T::wide).remove_axis(Axis(0)),
                second: gram(rows.t()).mapv(T::wide),
                scale,
            };
            for ((row, _), accounts) in
                batch.gaps.iter().zip(&explained.gaps).filter(|(gap, _)| shares[gap.0] > LEAST_SHARE)
            {
                let (account, weight) = (&accounts[component], batch.weight(*row) * shares[*row]);
                let (precision, first, second) = account.moments();
                sums.precision += weight * precision;
                sums.first.scaled_add(weight, &first);
                sums.second.scaled_add(weight, &second);
                prior.add(&mut sums.scale, &account.nodes, weight, |node| account.distance(node));
            }
            sums
        };
        let total = explained
            .log_density
            .indexed_iter()
            .map(|(row, value)| batch.weight(row) * (value + batch.offset(row)))
            .sum();
        Ok((self.model.scales.iter().enumerate().map(of_component).collect(), total))
    }
}

impl Extrapolate for Scaled {
    fn values(&self) -> impl Iterator<Item = f64> {
        // Degrees of freedom matter by their reciprocal.
        let shapes = self.scales.iter().flat_map(|scale| {
            if let Scale::Student(_) = scale { scale.numbers().recip() } else { scale.numbers() }
        });
        shapes.chain(self.mixture.values())
    }

    fn with_values(&self, mut values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut scale = |scale: &Scale| {
            let numbers: Array1<f64> = values.by_ref().take(scale.numbers().len()).collect();
            scale.with_numbers(if let Scale::Student(_) = scale {
                numbers.mapv(|x| x.max(1e-3).recip())
            } else {
                numbers
            })
        };
        let scales = self.scales.iter().map(&mut scale).collect::<Option<_>>()?;
        Some(Self { scales, mixture: self.mixture.with_values(values)? })
    }
}

impl Options {
    fn table<'a, T: Real>(&self, job: &'a Job) -> Result<Table<'a, T>> {
        check_dense_size(self.n_components, job.width(), "a scale mixture")?;
        Ok(job.table((4 * job.width()).max(2048), true))
    }

    /// The mean log-likelihood of `old`, better parameters, and whether any of their matrices rests on the floor.
    fn step<T: Real>(&self, table: &Table<T>, old: &Scaled) -> Result<(f64, Scaled, bool)> {
        let (laid_out, (count, width)) =
            (LaidOut::<T>::new(old, table.job.preparation)?, old.mixture.means.dim());
        let (sums, total) = table.sum(|batch, _| laid_out.sums(batch))?;
        let (mut next, mut matrices) = (old.clone(), Array3::zeros((count, width, width)));
        for (component, (sums, mut matrix)) in sums.into_iter().zip(matrices.outer_iter_mut()).enumerate() {
            let weight = sums.scale.column(0).sum();
            next.mixture.weights[component] = weight / table.job.weight;
            if sums.precision <= 0.0 {
                matrix.assign(&old.mixture.spread.matrix(component));
                continue;
            }
            let (scale, unit) =
                old.scales[component].learned(&sums.scale, width as f64, self.degrees_of_freedom);
            let shift = (sums.first / sums.precision).insert_axis(Axis(0));
            // Discrete levels have just taken the size of the scatter on themselves, so it gives only the shape.
            let scatter = (sums.second - &shift.t() * &shift * sums.precision) / weight;
            let taken = if let Scale::Discrete(_) = scale {
                sums.scale.column(1).sum() / (weight * width as f64)
            } else {
                1.0
            };
            matrix.assign(&(scatter / unit / taken.max(0.1)));
            next.mixture.means.row_mut(component).scaled_add(1.0, &shift.row(0));
            next.scales[component] = scale;
        }
        next.mixture.weights /= next.mixture.weights.sum();
        let pooled = matrices
            .outer_iter()
            .zip(&next.mixture.weights)
            .fold(Array1::zeros(width), |sum, (matrix, &weight)| sum + &matrix.diag() * weight);
        let (floor, mut is_floored) = (pooled * 1e-6 + 1e-10, false);
        for mut matrix in matrices.outer_iter_mut() {
            is_floored |= matrix.diag().iter().zip(&floor).any(|(variance, floor)| variance < floor);
            let raised = &matrix.diag() * (1.0 + 50.0 * T::ROUNDING) + &floor;
            matrix.diag_mut().assign(&raised);
        }
        next.mixture.spread = Spread::Dense(matrices);
        Ok((total / table.job.weight, next, is_floored))
    }

    /// Round components at the centres of k-means. Heavy tails lure its usual seeds, so the first start takes random rows.
    fn first<T: Real>(&self, sample: &Table<T>, start: usize, key: Key) -> Result<Scaled> {
        let init = if start.is_multiple_of(2) { k_means::Init::Random } else { k_means::Init::Greedy };
        let clustering = k_means::Options {
            max_iter: Some(if start % 4 == 2 { 0 } else { 10 }),
            ..k_means::Options::default()
        };
        let round = clustering
            .refine(sample, seeds(sample, self.n_components, init, key)?, key)?
            .climb
            .parameters
            .mixture;
        let (count, width) = round.means.dim();
        let matrices = Array3::from_shape_fn((count, width, width), |(_, i, j)| f64::from(i == j))
            * (0.5 * round.spread.diagonal(0)[0]);
        Ok(Scaled {
            mixture: Mixture {
                weights: Array1::from_elem(count, 1.0 / count as f64),
                means: round.means,
                spread: Spread::Dense(matrices),
            },
            scales: vec![self.first_scale(); count],
        })
    }

    pub(super) fn best_fit<T: Real>(&self, job: &Job) -> Result<Learned<Scaled>> {
        job.check_count("n_components", self.n_components)?;
        let (table, key) = (self.table::<T>(job)?, job.run.key("fit"));
        let sample = table.sample(sample_rows(self.n_components), key.named("sample"))?;
        let ascent = Ascent::new(job, self.max_iter, self.tol, self.parameter_count(job.width()));
        let climb = |ascent: Ascent, start: Scaled| {
            let mut is_floored = false;
            let climb = ascent.climb(job, start, |old| {
                let (objective, next, floored) = self.step(&table, old)?;
                is_floored = floored;
                Ok((objective, next))
            })?;
            Ok::<_, crate::Error>((climb, is_floored))
        };
        let first =
            |start: usize| self.first(sample.as_ref().unwrap_or(&table), start, key.with(start as u64));
        let automatic = (200_000 / (job.indices.len() * job.width() * self.n_components)).clamp(1, 6);
        let (starts, mut best) = (
            if self.n_components == 1 { 1 } else { self.n_init.unwrap_or(automatic) },
            (false, f64::MIN, first(0)?),
        );
        for start in 0..if starts > 1 { starts } else { 0 } {
            let (trial, is_floored) =
                climb(Ascent { most_passes: TRIAL_PASSES.min(self.max_iter), ..ascent }, first(start)?)?;
            // A component that has collapsed onto a few rows buys its likelihood from the floor.
            if (!is_floored, trial.objective()) > (best.0, best.1) {
                best = (!is_floored, trial.objective(), trial.parameters);
            }
        }
        let (climb, is_floored) = climb(ascent, best.2)?;
        let notice = "Some of the data's rows are too few or too alike for a covariance, so it is held up by a floor, which inflates the likelihood.";
        Ok(Learned { notices: is_floored.then(|| notice.into()).into_iter().collect(), ..climb.into() })
    }

    /// Moves each component part of the way to what a batch makes of it.
    pub(super) fn continued(&self, job: &Job, old: &Scaled, seen: f64) -> Result<Learned<Scaled>> {
        let (objective, new, _) = self.step(&self.table::<f64>(job)?, old)?;
        let (share, mut blend) = (job.stepwise_share(seen.max(job.observations)), old.clone());
        blend.mixture.weights = &old.mixture.weights * (1.0 - share) + &new.mixture.weights * share;
        let mut matrices = blend.mixture.spread.values().into_owned();
        for (component, mut matrix) in matrices.outer_iter_mut().enumerate() {
            let own = share * new.mixture.weights[component] / blend.mixture.weights[component].max(1e-300);
            let shift =
                (&new.mixture.means.row(component) - &old.mixture.means.row(component)).insert_axis(Axis(0));
            matrix.assign(
                &((old.mixture.spread.matrix(component) + &shift.t() * &shift * own) * (1.0 - own)
                    + new.mixture.spread.matrix(component) * own),
            );
            blend.mixture.means.row_mut(component).scaled_add(own, &shift.row(0));
            let numbers =
                old.scales[component].numbers() * (1.0 - own) + new.scales[component].numbers() * own;
            blend.scales[component] =
                old.scales[component].with_numbers(numbers).expect("between two that are in range");
        }
        blend.mixture.spread.values_mut().assign(&matrices);
        Ok(Climb { parameters: blend, history: vec![objective], stop: Stop::Completed }.into())
    }
}

//! Data as an exact mixture of independent sources.
//!
//! ```text
//! x = mean + t E
//! ```
//!
//! The first sources have the priors. The others are standard normal, and stand for noise or for directions that
//! hold nothing else. The last rows of `E` make an invertible square, so a row of data leaves free one direction
//! of `t` for each row before those, and one more for each value that is missing.

use std::{f64::consts::TAU, sync::OnceLock};

use barlow_kernels::{
    Real,
    linalg::{inverse, log_determinant, product},
};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, concatenate, s};
use rand::Rng;

use super::{
    Effort, Prior,
    annealing::Sources,
    posterior::{Belief, System},
};
use crate::{
    Error, Result,
    gaussian::{Marginals, normal_cdf},
    model::{Completion, Estimate, Request, normals},
    prepare::{Batch, Preparation},
};

#[derive(Clone)]
pub(crate) struct Generative {
    pub mean: Array1<f64>,
    /// `E`
    pub mixing: Array2<f64>,
    pub priors: Vec<Prior>,
    /// Whether the priors are cut off below zero.
    pub positive: bool,
}

impl Generative {
    /// Sources with these `patterns`, under the same noise in every column.
    pub fn noisy(mean: Array1<f64>, patterns: ArrayView2<f64>, prior: Prior, noise_sd: f64) -> Self {
        let mixing = concatenate![Axis(0), patterns, Array2::eye(mean.len()) * noise_sd];
        Self { mean, mixing, priors: vec![prior; patterns.nrows()], positive: false }
    }

    /// The rows of `E` that have priors.
    pub fn patterns(&self) -> ArrayView2<'_, f64> {
        self.mixing.slice(s![..self.priors.len(), ..])
    }

    /// Whether a whole row leaves no doubt about its sources.
    pub fn is_complete(&self) -> bool {
        self.mixing.is_square()
    }

    /// What draws modelled rows, and their sources that have priors, times `gains`.
    pub fn sampler(self, gains: Array1<f64>) -> impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync {
        move |count, rng| {
            let causes =
                Array2::from_shape_fn((count, gains.len()), |(_, source)| self.priors[source].draw(rng));
            let causes = if self.positive { causes.abs() } else { causes };
            let all = concatenate![Axis(1), causes, normals((count, self.mixing.nrows() - gains.len()), rng)];
            [product(all.view(), self.mixing.view()) + &self.mean, causes * &gains]
        }
    }

    /// The same model of standard rows, with the directions that preprocessing sets aside as more sources.
    fn over_standard(&self, preparation: &Preparation) -> Self {
        let Some(rotation) = preparation.rotation() else { return self.clone() };
        let (modelled, aside) = rotation.inverse.view().split_at(Axis(0), self.mean.len());
        let mixing = concatenate![Axis(0), product(self.mixing.view(), modelled), aside];
        Self { mean: self.mean.dot(&modelled), mixing, priors: self.priors.clone(), positive: self.positive }
    }

    fn system(self) -> System {
        let spare = self.mixing.nrows() - self.mean.len();
        let (extra, square) = self.mixing.view().split_at(Axis(0), spare);
        let unmixing = inverse(square);
        let free = concatenate![Axis(1), Array2::eye(spare), -product(extra, unmixing.view())];
        System { log_volume: -log_determinant(square), unmixing, free, model: self }
    }
}

/// A model, ready to explain rows. Codes are its sources times `gains`.
pub(crate) struct Recogniser<'a> {
    model: Generative,
    gains: Array1<f64>,
    preparation: &'a Preparation,
    effort: Effort,
    /// For whole modelled rows, and for standard rows with gaps.
    systems: [OnceLock<System>; 2],
}

impl<'a> Recogniser<'a> {
    pub fn new(model: Generative, gains: Array1<f64>, preparation: &'a Preparation) -> Self {
        Self { model, gains, preparation, effort: Effort::Full, systems: Default::default() }
    }

    /// For learning, which needs only rough posteriors.
    pub fn rough(model: Generative, preparation: &'a Preparation) -> Self {
        Self { effort: Effort::Rough, ..Self::new(model, Array1::zeros(0), preparation) }
    }

    fn whole(&self) -> &System {
        self.systems[0].get_or_init(|| self.model.clone().system())
    }

    fn gapped(&self) -> &System {
        self.systems[1].get_or_init(|| self.model.over_standard(self.preparation).system())
    }

    /// The system that a row calls for, and the row in its terms.
    fn posed<T: Real>(&self, batch: &Batch<T>, row: usize) -> (&System, Array1<f64>) {
        match batch.gap(row) {
            Some(standard) => (self.gapped(), standard.to_owned()),
            None => (self.whole(), batch.values.row(row).mapv(T::wide)),
        }
    }

    pub fn belief<T: Real>(&self, batch: &Batch<T>, row: usize) -> Belief {
        let (system, values) = self.posed(batch, row);
        system.belief(values.view(), self.effort)
    }

    /// A row's log density if its sources follow `prior`, for which Gaussians with these `scales` stand in at first.
    pub(super) fn annealed<T: Real>(
        &self,
        (batch, row): (&Batch<T>, usize),
        scales: ArrayView1<f64>,
        prior: impl Sources,
        request: &Request,
    ) -> Result<Estimate> {
        let (system, values) = self.posed(batch, row);
        system.gaussian(values.view(), scales).annealed(self.model.priors.len(), prior, values, request)
    }

    /// Each row's log density: exact where its sources are not in doubt, and elsewhere as `request` asks.
    pub fn scores<T: Real>(&self, batch: &Batch<T>, request: &Request) -> Result<Vec<Estimate>> {
        let mut scores = Estimate::all_exact(self.exact_densities(batch)?);
        for row in self.doubtful(batch) {
            scores[row] = if request.anneals()? {
                let (system, values) = self.posed(batch, row);
                let scales = system.belief(values.view(), Effort::Rough).scales;
                self.annealed((batch, row), scales.view(), &self.model.priors[..], request)?
            } else {
                Estimate::bound(self.belief(batch, row).bound)
            };
        }
        Ok(scores)
    }

    /// The modelled values, in which each gap is filled by a draw that `rng` makes for its standard row.
    pub fn completed<T: Real, R: Rng>(
        &self,
        batch: &Batch<T>,
        rng: impl Fn(ArrayView1<f64>) -> R,
    ) -> Array2<T> {
        let mut values = batch.values.clone();
        for (row, standard) in &batch.gaps {
            let sources = self.belief(batch, *row).draws(1, &mut rng(standard.view()));
            let drawn = sources.row(0).split_at(Axis(0), self.model.mixing.nrows()).0.dot(&self.model.mixing)
                + &self.model.mean;
            values.row_mut(*row).assign(&drawn.mapv(T::of));
        }
        values
    }

    /// The rows whose sources are in doubt.
    fn doubtful<T: Real>(&self, batch: &Batch<T>) -> impl Iterator<Item = usize> {
        (0..batch.len()).filter(|&row| !self.model.is_complete() || batch.gap(row).is_some())
    }

    /// Every source of a complete model, for whole rows.
    fn unmixed<T: Real>(&self, batch: &Batch<T>) -> Array2<f64> {
        product((batch.values.mapv(T::wide) - &self.model.mean).view(), self.whole().unmixing.view())
    }

    /// Those of a complete model, for whole rows.
    fn exact_densities<T: Real>(&self, batch: &Batch<T>) -> Result<Array1<f64>> {
        if self.model.positive {
            return Err(Error::Model(
                "codes that cannot be negative have no likelihood that can be computed".into(),
            ));
        }
        let (priors, mut log_density) = (&self.model.priors, Array1::zeros(batch.len()));
        if self.model.is_complete() {
            let sources = self.unmixed(batch);
            let normal = sources.slice(s![.., priors.len()..]);
            let constant = priors.iter().map(|prior| prior.constant()).sum::<f64>()
                + 0.5 * TAU.ln() * normal.ncols() as f64;
            log_density = normal.pow2().sum_axis(Axis(1)) * -0.5 + (self.whole().log_volume - constant);
            for (total, row) in log_density.iter_mut().zip(sources.outer_iter()) {
                *total -= priors.iter().zip(row).map(|(prior, &source)| prior.at(source)[0]).sum::<f64>();
            }
        }
        Ok(log_density)
    }

    pub fn codes<T: Real>(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        self.posterior(batch).map(|[mean, ..]| mean)
    }

    pub fn posterior<T: Real>(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        let count = self.gains.len();
        let [mut mean, mut sd] = [(); 2].map(|()| Array2::zeros((batch.len(), count)));
        if self.model.is_complete() {
            mean.assign(&self.unmixed(batch).slice(s![.., ..count]));
        }
        for row in self.doubtful(batch) {
            let belief = self.belief(batch, row);
            mean.row_mut(row).assign(&belief.mean.slice(s![..count]));
            sd.row_mut(row).assign(&belief.variance.slice(s![..count]).sqrt());
        }
        if self.model.positive {
            mean.mapv_inplace(|mean| mean.max(0.0));
        }
        let chance = |&mean: &f64, &sd: &f64| {
            if sd > 0.0 && !self.model.positive { normal_cdf(mean / sd) } else { f64::from(mean > 0.0) }
        };
        let active = ndarray::Zip::from(&mean).and(&sd).map_collect(chance);
        Ok([mean * &self.gains, sd * &self.gains, active])
    }

    pub fn draws<T: Real>(
        &self,
        batch: &Batch<T>,
        row: usize,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        let draws =
            &self.belief(batch, row).draws(count, rng).slice(s![.., ..self.gains.len()]) * &self.gains;
        Ok(if self.model.positive { draws.mapv(|draw| draw.max(0.0)) } else { draws })
    }

    pub fn completions<T: Real>(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        let complete = |(_, standard): &(usize, Array1<f64>)| {
            let (system, missing) = (self.gapped(), Marginals::places(standard.view()));
            let (belief, weights) =
                (system.belief(standard.view(), self.effort), system.model.mixing.select(Axis(1), &missing));
            let means = belief.mean.dot(&weights) + system.model.mean.select(Axis(0), &missing);
            vec![Completion { share: 1.0, means, variances: belief.variances(weights.view()) }]
        };
        Ok(batch.gaps.iter().map(complete).collect())
    }
}

//! Sparse coding: each row is a few atoms of a dictionary, and noise.
//!
//! ```text
//! z_j / scale_j ~ prior          x | z  ~  N(mean + z D,  noise I)
//! ```
//!
//! Zero-temperature EM takes turns at codes and unit-length atoms that minimise `|x - mean - z D|^2 / 2 + alpha |z|_1`,
//! or another prior's penalty. That fixes only the ratio of the noise to the scales, so afterwards these are measured
//! on the data. Variational EM learns all three.

mod coder;
mod learning;
mod options;
mod smooth;
mod statistics;

use std::sync::OnceLock;

use barlow_kernels::{
    Real,
    coding::{Lasso, SparseCodes},
    linalg::product,
};
use coder::{Coder, Rule};
pub(crate) use learning::Schedule;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Ix2};
pub use options::{Inference, Learning, Options, Prior};
use rand::Rng;
use smooth::Penalty;

use crate::{
    Error, Result,
    gaussian::check_dense_size,
    learn::{Climb, Job, Stop},
    model::{
        Arrays, BOUND, Completion, Estimate, Family, Fitted, Latent, Learned, Reader, Request, Scoring,
        descending,
    },
    prepare::{Batch, Preparation, Preprocessing, Scaling},
    sparse::{self, Generative, Recogniser, VariationalEm, normalised},
};

/// A fitted sparse code.
pub type SparseCoding = Fitted<Options>;

#[derive(Clone)]
pub(crate) struct Dictionary {
    options: Options,
    /// A row each. Learned ones have unit length.
    atoms: Array2<f64>,
    mean: Array1<f64>,
    alpha: f64,
    noise: f64,
    scales: Array1<f64>,
    /// For each row seen lately, how firmly it held each atom in place.
    usage: Array1<f64>,
}

impl Dictionary {
    /// Learning can do with `rough` codes.
    fn rule_for(&self, prior: sparse::Prior, rough: bool) -> Rule {
        let Options { n_nonzero_coefs, positive_code: positive, transform_tol, .. } = self.options;
        match (n_nonzero_coefs, prior) {
            (Some(count), _) => Rule::Pursuit(count),
            (None, sparse::Prior::Cosh | sparse::Prior::Student(_)) if self.alpha > 0.0 => {
                let tolerance = transform_tol.map_or(if rough { 1e-2 } else { 1e-5 }, f64::sqrt);
                Rule::Smooth { penalty: Penalty::new(prior, self.alpha), positive, tolerance }
            }
            _ => Rule::Lasso(Lasso { alpha: self.alpha, positive, tolerance: transform_tol.unwrap_or(0.0) }),
        }
    }

    fn rule(&self, rough: bool) -> Rule {
        self.rule_for(self.options.density(), rough)
    }

    pub fn variational(&self) -> VariationalEm {
        VariationalEm {
            mean: self.mean.clone(),
            patterns: &self.atoms * &self.scales.view().insert_axis(Axis(1)),
            noise_sd: self.noise.sqrt(),
            prior: self.options.density(),
            learns_noise: true,
            shortest: 0.0,
        }
    }

    fn with_variational(self, model: VariationalEm) -> Self {
        let (atoms, scales) = normalised(model.patterns);
        Self { atoms, scales, noise: model.noise_sd.powi(2), ..self }
    }

    fn generative(&self) -> Generative {
        Generative { positive: self.options.positive_code, ..self.variational().model() }
    }

    fn checked(self) -> Result<Self> {
        let (count, width) = self.atoms.dim();
        check_dense_size(1, count.max(width), "sparse coding")?;
        self.options.check_nonzeros(count)?;
        let is_sound = count * width > 0
            && self.alpha >= 0.0
            && self.noise > 0.0
            && self.scales.iter().all(|&scale| scale > 0.0);
        is_sound.then_some(self).ok_or_else(|| {
            Error::Model(
                "there must be an atom and a column, and the noise and the scales must be above zero".into(),
            )
        })
    }

    /// Puts the most used atoms first, and where signs are free, makes each atom's largest value positive.
    fn arranged(mut self) -> Self {
        let order = descending(self.scales.view());
        self.atoms = self.atoms.select(Axis(0), &order);
        (self.scales, self.usage) = (self.scales.select(Axis(0), &order), self.usage.select(Axis(0), &order));
        if !self.options.is_signed() {
            self.atoms
                .outer_iter_mut()
                .for_each(|mut atom| atom *= crate::linear::sign_of_largest(atom.view()));
        }
        self
    }

    fn reported(&self, history: Vec<f64>, preparation: &Preparation) -> Vec<f64> {
        let factor = if self.options.inference == Inference::Mode { preparation.unit().powi(2) } else { 1.0 };
        history.into_iter().map(|objective| objective * factor).collect()
    }
}

impl Family for Options {
    type Parameters = Dictionary;
    const NAME: &'static str = "sparse-coding";
    const CLASS: &'static str = "SparseCoding";
    const SUMMARY: &'static str = "Sparse coding: each row as a few atoms of a learned dictionary.";

    fn objective(&self, _: &Dictionary) -> &'static str {
        match self.inference {
            Inference::Mode => "mean of half the squared error plus the penalty, negated",
            Inference::Variational => BOUND,
        }
    }

    fn preprocessing(&self) -> Preprocessing {
        self.preprocessing.clone()
    }

    fn scaling(&self) -> Scaling {
        Scaling::Shared
    }

    fn learn<T: Real>(&self, job: &Job, _: &Arrays, _: bool) -> Result<Learned<Dictionary>> {
        let schedule = self.schedule(job)?;
        let mut climb = schedule.by_mode(self.first_dictionary(&schedule.table, job.run.key("atoms"))?)?;
        schedule.calibrate(&mut climb.parameters, 1.0)?;
        let mut notices = Vec::new();
        if self.inference == Inference::Variational {
            let start = climb.parameters;
            climb = schedule.by_posterior(start.variational())?.map(|model| start.with_variational(model));
        } else if climb.parameters.usage.iter().all(|&usage| usage == 0.0) {
            notices
                .push("Every code is zero, so nothing was learned; alpha is too large for this data.".into());
        }
        climb.history = climb.parameters.reported(climb.history, job.preparation);
        Ok(Learned { notices, ..climb.map(Dictionary::arranged).into() })
    }

    fn learn_batch(&self, job: &Job, old: Option<&Dictionary>, seen: f64) -> Result<Learned<Dictionary>> {
        let schedule = self.schedule(job)?;
        let start = match old {
            Some(old) => {
                let (atoms, lengths) = normalised(old.atoms.clone());
                Dictionary { atoms, scales: lengths * &old.scales, ..old.clone() }
            }
            None => self.first_dictionary(&schedule.table, job.run.key("atoms"))?,
        };
        let (parameters, objective) = schedule.continued(start, seen)?;
        Ok(Climb {
            history: parameters.reported(vec![objective], job.preparation),
            parameters,
            stop: Stop::Completed,
        }
        .into())
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Dictionary)> {
        given.expect_only(&["components", "mean", "noise_variance"])?;
        let (atoms, mean) = given.components_and_mean()?;
        let ((count, width), alpha) = (atoms.dim(), self.alpha.unwrap_or(1.0));
        let noise = if given.has("noise_variance") { given.number("noise_variance")? } else { 1.0 };
        let (unit, options) = (alpha.max(1.0), Self { n_components: Some(count), ..self.clone() });
        let dictionary = Dictionary {
            options: options.clone(),
            atoms,
            mean: Array1::zeros(width),
            alpha: alpha / unit,
            noise: noise / (unit * unit),
            scales: Array1::from_elem(count, noise / alpha.max(1e-6 * noise.sqrt()) / unit),
            usage: Array1::zeros(count),
        };
        Ok((options, Preparation::scaling(mean, Array1::from_elem(width, unit)), dictionary.checked()?))
    }

    fn publish(&self, dictionary: &Dictionary, preparation: &Preparation) -> Arrays {
        let (mut arrays, unit) = (Arrays::default(), preparation.unit());
        arrays.put("mean", preparation.raw_origin(dictionary.mean.view()));
        arrays.put("scales", &dictionary.scales * unit);
        arrays.put_number("alpha", dictionary.alpha * unit);
        arrays.put_number("noise_variance", dictionary.noise * unit * unit);
        arrays
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Dictionary> {
        let (count, width) = (arrays.any::<Ix2>("atoms")?.nrows(), preparation.layout().modelled);
        Dictionary {
            options: self.clone(),
            atoms: arrays.get("atoms", (count, width))?,
            mean: arrays.get("mean", width)?,
            alpha: arrays.number("alpha")?,
            noise: arrays.number("noise")?,
            scales: arrays.get("scales", count)?,
            usage: arrays.get("usage", count)?,
        }
        .checked()
    }

    fn free_parameters(&self, dictionary: &Dictionary) -> usize {
        dictionary.atoms.len() + dictionary.mean.len() + 1
    }
}

impl Latent for Dictionary {
    fn scoring(&self) -> Scoring {
        Scoring::Sampled
    }

    fn units(&self) -> usize {
        self.atoms.nrows()
    }

    fn save(&self, arrays: &mut Arrays) {
        arrays.put("atoms", self.atoms.clone());
        for (name, values) in [("mean", &self.mean), ("scales", &self.scales), ("usage", &self.usage)] {
            arrays.put(name, values.clone());
        }
        arrays.put_number("alpha", self.alpha);
        arrays.put_number("noise", self.noise);
    }

    fn components(&self, preparation: &Preparation) -> Array2<f64> {
        preparation.raw_directions(self.atoms.view()) / preparation.unit()
    }

    fn decode(&self, codes: ArrayView2<f64>, preparation: &Preparation) -> Array2<f64> {
        product(codes, self.atoms.view()) / preparation.unit() + &self.mean
    }

    fn generator(
        &self,
        preparation: &Preparation,
    ) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync> {
        Ok(self.generative().sampler(&self.scales * preparation.unit()))
    }

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        request: &'a Request,
    ) -> Result<impl Reader<T> + 'a> {
        Ok(LaidOut {
            dictionary: self,
            preparation,
            request,
            coder: OnceLock::new(),
            recogniser: OnceLock::new(),
        })
    }
}

/// Each part is made when it is first needed.
struct LaidOut<'a, T> {
    dictionary: &'a Dictionary,
    preparation: &'a Preparation,
    request: &'a Request<'a>,
    coder: OnceLock<Coder<'a, T>>,
    recogniser: OnceLock<Recogniser<'a>>,
}

impl<T: Real> LaidOut<'_, T> {
    fn recogniser(&self) -> &Recogniser<'_> {
        let Self { dictionary, preparation, .. } = self;
        self.recogniser.get_or_init(|| {
            Recogniser::new(dictionary.generative(), &dictionary.scales * preparation.unit(), preparation)
        })
    }
}

impl<T: Real> Reader<T> for LaidOut<'_, T> {
    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>> {
        self.recogniser().scores(batch, self.request)
    }

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        Ok(self.sparse_codes(batch)?.to_dense(self.dictionary.units()))
    }

    fn sparse_codes(&self, batch: &Batch<T>) -> Result<SparseCodes<f64>> {
        if self.dictionary.options.inference == Inference::Variational {
            return Ok(SparseCodes::from_dense(self.recogniser().codes(batch)?.view()));
        }
        let coder = self
            .coder
            .get_or_init(|| Coder::new(self.dictionary, self.dictionary.rule(false), self.preparation));
        let (mut codes, unit) = (SparseCodes::default(), self.preparation.unit());
        codes.append(&coder.code(batch, false).codes, |value| value.wide() * unit);
        Ok(codes)
    }

    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        self.recogniser().posterior(batch)
    }

    fn draws(
        &self,
        batch: &Batch<T>,
        row: usize,
        _: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        self.recogniser().draws(batch, row, count, rng)
    }

    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        self.recogniser().completions(batch)
    }
}

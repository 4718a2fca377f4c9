//! Karklin and Lewicki's hierarchy, in which multipliers set the variances of a linear code.
//!
//! ```text
//! z ~ prior        x | z  ~  N(0, exp(bias + z H))        y | x  ~  N(x G, noise I)
//! ```
//!
//! The rows of `G` are the features, and have unit length. The rows of `H` are the multipliers' fields.

mod chains;
mod infer;
mod learning;
mod options;
mod rows;
mod score;
mod statistics;
mod turn;

use std::f64::consts::FRAC_1_SQRT_2;

use barlow_kernels::{
    Real,
    linalg::{gram, product},
};
use infer::Packed;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Ix2, concatenate, s};
pub use options::{Inference, Options, Prior};
use rand::Rng;

use crate::{
    Error, Result,
    gaussian::{Marginals, Mixture, check_dense_size, normal_cdf},
    learn::Job,
    model::{
        Arrays, BOUND, Completion, Estimate, Family, Fitted, Latent, Learned, Reader, Request, Scoring,
        descending, normals,
    },
    prepare::{Batch, Preparation, Preprocessing, Scaling},
    sparse,
};

/// Rounds of inference for each row of a query.
const ROUNDS: usize = 30;

/// A fitted variance hierarchy.
pub type VarianceHierarchy = Fitted<Options>;

#[derive(Clone)]
pub(crate) struct Hierarchy {
    options: Options,
    /// `G` and `H`
    basis: Array2<f64>,
    weights: Array2<f64>,
    bias: Array1<f64>,
    noise: f64,
    /// Each multiplier's correlation from one row to the next.
    persistence: Array1<f64>,
}

impl Hierarchy {
    fn temperature(&self) -> f32 {
        f32::from(self.options.inference == Inference::Variational)
    }

    /// The length of each multiplier's field at zero temperature: together they give a log variance unit variance.
    fn cold_length(&self) -> f64 {
        (self.weights.ncols() as f64 / self.weights.nrows() as f64).sqrt()
    }

    fn checked(self) -> Result<Self> {
        let ((units, features), width) = (self.weights.dim(), self.basis.ncols());
        check_dense_size(1, units.max(features).max(width), "a variance hierarchy")?;
        let is_placed = self.options.sheet_shape().is_none_or(|[height, width]| height * width == features);
        let is_sound = units * features * width > 0
            && is_placed
            && self.noise > 0.0
            && self.persistence.iter().all(|rho| (0.0..0.9999).contains(rho));
        let problem = "each layer needs a unit, any sheet a place for each feature, the noise must be above zero, and a persistence from 0 to below 1";
        is_sound.then_some(self).ok_or_else(|| Error::Model(problem.into()))
    }

    /// Puts the strongest multipliers first, each raising the variances on the whole.
    fn arranged(mut self) -> Self {
        let order = descending(self.weights.pow2().sum_axis(Axis(1)).view());
        (self.weights, self.persistence) =
            (self.weights.select(Axis(0), &order), self.persistence.select(Axis(0), &order));
        self.weights.outer_iter_mut().for_each(|mut field| field *= field.sum().signum());
        self
    }
}

impl Family for Options {
    type Parameters = Hierarchy;
    const NAME: &'static str = "variance-hierarchy";
    const CLASS: &'static str = "VarianceHierarchy";
    const SUMMARY: &'static str =
        "Karklin and Lewicki's hierarchy: features, and multipliers that set their variances.";
    const STARTS: &'static [&'static str] = &["components"];

    fn objective(&self, _: &Hierarchy) -> &'static str {
        if self.inference == Inference::Mode { "log joint density at the mode (nats per row)" } else { BOUND }
    }

    fn preprocessing(&self) -> Preprocessing {
        self.preprocessing.clone()
    }

    fn scaling(&self) -> Scaling {
        Scaling::Shared
    }

    fn learn<T: Real>(&self, job: &Job, start: &Arrays, _: bool) -> Result<Learned<Hierarchy>> {
        let course = self.course(job, self.features(job))?;
        Ok(course.follow(self.first(job, start)?)?.map(Hierarchy::arranged).into())
    }

    fn learn_batch(&self, job: &Job, old: Option<&Hierarchy>, seen: f64) -> Result<Learned<Hierarchy>> {
        let course = self.course(job, self.features(job))?;
        let mut model = old.cloned().map_or_else(|| self.first(job, &Arrays::default()), Ok)?;
        if !self.fixed_basis {
            let (basis, lengths) = sparse::normalised(model.basis);
            (model.basis, model.bias) = (basis, model.bias + lengths.ln() * 2.0);
        }
        Ok(course.once(model, seen)?.into())
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Hierarchy)> {
        given.expect_only(&[
            "components",
            "mean",
            "multipliers",
            "biases",
            "noise_variance",
            "persistence",
        ])?;
        let (basis, mean) = given.components_and_mean()?;
        let ((features, width), units) = (basis.dim(), given.any::<Ix2>("multipliers")?.nrows());
        let or_zeros =
            |name, length| if given.has(name) { given.get(name, length) } else { Ok(Array1::zeros(length)) };
        let bias = or_zeros("biases", features)?;
        let unit = (0.5 * bias.mean().unwrap_or(0.0)).exp();
        let options = Self {
            n_components: Some(features),
            n_multipliers: Some(units),
            temporal: self.temporal || given.has("persistence"),
            ..self.clone()
        };
        let model = Hierarchy {
            options: options.clone(),
            weights: given.get("multipliers", (units, features))?,
            bias: bias - 2.0 * unit.ln(),
            noise: given.number("noise_variance")? / (unit * unit),
            persistence: or_zeros("persistence", units)?,
            basis,
        };
        Ok((options, Preparation::scaling(mean, Array1::from_elem(width, unit)), model.checked()?))
    }

    fn publish(&self, model: &Hierarchy, preparation: &Preparation) -> Arrays {
        let (mut arrays, unit) = (Arrays::default(), preparation.unit());
        arrays.put("mean", preparation.raw_origin(Array1::zeros(model.basis.ncols()).view()));
        arrays.put("multipliers", model.weights.clone());
        arrays.put("biases", &model.bias + 2.0 * unit.ln());
        arrays.put("persistence", model.persistence.clone());
        arrays.put_number("noise_variance", model.noise * unit * unit);
        arrays
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Hierarchy> {
        let weights = arrays.any::<Ix2>("multipliers")?;
        let (units, features) = weights.dim();
        Hierarchy {
            options: self.clone(),
            basis: arrays.get("basis", (features, preparation.layout().modelled))?,
            bias: arrays.get("bias", features)?,
            noise: arrays.number("noise")?,
            persistence: arrays.get("persistence", units)?,
            weights,
        }
        .checked()
    }

    fn free_parameters(&self, model: &Hierarchy) -> usize {
        model.basis.len()
            + model.weights.len()
            + model.basis.ncols()
            + 1
            + usize::from(self.temporal) * model.persistence.len()
    }
}

impl Latent for Hierarchy {
    fn scoring(&self) -> Scoring {
        Scoring::Sampled
    }

    fn units(&self) -> usize {
        self.weights.ncols() + self.weights.nrows()
    }

    fn code_len(&self) -> usize {
        self.weights.ncols()
    }

    fn upper_weights(&self) -> Vec<Array2<f64>> {
        vec![self.weights.clone()]
    }

    fn is_temporal(&self) -> bool {
        self.options.temporal
    }

    fn save(&self, arrays: &mut Arrays) {
        arrays.put("basis", self.basis.clone());
        arrays.put("multipliers", self.weights.clone());
        arrays.put("bias", self.bias.clone());
        arrays.put("persistence", self.persistence.clone());
        arrays.put_number("noise", self.noise);
    }

    fn components(&self, preparation: &Preparation) -> Array2<f64> {
        preparation.raw_directions(self.basis.view()) / preparation.unit()
    }

    fn decode(&self, codes: ArrayView2<f64>, preparation: &Preparation) -> Array2<f64> {
        product(codes, self.basis.view()) / preparation.unit()
    }

    fn generator(
        &self,
        preparation: &Preparation,
    ) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync> {
        let (unit, (units, features)) = (preparation.unit(), self.weights.dim());
        Ok(move |count: usize, rng: &mut dyn Rng| {
            let multipliers = match self.options.prior {
                Prior::Gaussian => normals((count, units), rng),
                Prior::Laplace => Array2::from_shape_simple_fn((count, units), || {
                    FRAC_1_SQRT_2 * sparse::Prior::Laplace(0.0).draw(rng)
                }),
            };
            let codes = ((product(multipliers.view(), self.weights.view()) + &self.bias) / 2.0).exp()
                * normals((count, features), rng);
            let rows = product(codes.view(), self.basis.view())
                + normals((count, self.basis.ncols()), rng) * self.noise.sqrt();
            [rows, concatenate![Axis(1), codes * unit, multipliers]]
        })
    }

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        request: &'a Request,
    ) -> Result<impl Reader<T> + 'a> {
        Ok(LaidOut { packed: Packed::new(self, preparation)?, request })
    }
}

impl Packed<'_> {
    /// The rows that say nothing, and that no other row speaks for.
    fn blank<T: Real>(&self, batch: &Batch<T>) -> impl Iterator<Item = usize> {
        batch
            .gaps
            .iter()
            .filter(|gap| !self.model.options.temporal && gap.1.iter().all(|x| x.is_nan()))
            .map(|gap| gap.0)
    }

    /// Each coefficient's variance under the prior.
    fn prior_variances(&self) -> Array1<f64> {
        (self.model.weights.pow2().sum_axis(Axis(0)) / 2.0 + &self.model.bias).exp()
    }

    fn bounds<T: Real>(&self, batch: &Batch<T>) -> Array1<f64> {
        let mut bounds = self.infer(batch, 1.0, ROUNDS).objective;
        self.blank(batch).for_each(|row| bounds[row] = 0.0);
        bounds
    }
}

struct LaidOut<'a> {
    packed: Packed<'a>,
    request: &'a Request<'a>,
}

impl<T: Real> Reader<T> for LaidOut<'_> {
    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>> {
        self.packed.scores(batch, self.request)
    }

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        let means = self.packed.infer(batch, self.packed.model.temperature(), ROUNDS).means;
        Ok(means.view(self.packed.model.code_len()).mapv(f64::from) * self.packed.preparation.unit())
    }

    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        let (belief, (units, features)) =
            (self.packed.infer(batch, 1.0, ROUNDS), self.packed.model.weights.dim());
        let both = |lower: &rows::Rows, upper: &rows::Rows| {
            concatenate![Axis(1), lower.view(features), upper.view(units)].mapv(f64::from)
        };
        let (mut mean, mut variance) =
            (both(&belief.means, &belief.multipliers), both(&belief.variances, &belief.chains.variances));
        for row in self.packed.blank(batch) {
            mean.row_mut(row).fill(0.0);
            variance.row_mut(row).assign(&concatenate![
                Axis(0),
                self.packed.prior_variances(),
                Array1::ones(units)
            ]);
        }
        let (sd, scale) = (
            variance.sqrt(),
            Array1::from_shape_fn(features + units, |unit| {
                if unit < features { self.packed.preparation.unit() } else { 1.0 }
            }),
        );
        let active = (&mean / &sd).mapv(normal_cdf);
        Ok([mean * &scale, sd * &scale, active])
    }

    fn draws(
        &self,
        _: &Batch<T>,
        _: usize,
        [mean, sd]: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        Ok(normals((count, mean.len()), rng) * sd + mean)
    }

    /// Given the coefficients' variances, a row is Gaussian. That keeps the correlations that their posterior leaves out.
    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        if batch.gaps.is_empty() {
            return Ok(Vec::new());
        }
        let (belief, Hierarchy { basis, weights, bias, noise, .. }) =
            (self.packed.infer(batch, 1.0, ROUNDS), self.packed.model);
        let [means, variances] = [&belief.multipliers, &belief.chains.variances]
            .map(|rows| rows.view(weights.nrows()).mapv(f64::from));
        let mut spreads = (product(means.view(), weights.view())
            + product(variances.view(), weights.pow2().view()) / 2.0
            + bias)
            .exp();
        self.packed.blank(batch).for_each(|row| spreads.row_mut(row).assign(&self.packed.prior_variances()));
        let complete = |(row, standard): &(usize, Array1<f64>)| {
            let covariance = gram((&basis.t() * &spreads.slice(s![*row, ..]).sqrt()).view())
                + Array2::<f64>::eye(basis.ncols()) * *noise;
            Marginals::new(
                &Mixture::single(Array1::zeros(basis.ncols()), covariance),
                self.packed.preparation,
            )?
            .completions(standard.view())
        };
        batch.gaps.iter().map(complete).collect()
    }
}

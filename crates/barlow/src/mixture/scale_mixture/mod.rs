//! Gaussian scale mixtures, and mixtures of them.
//!
//! ```text
//! j ~ weights        lambda ~ scale prior of j        u ~ N(0, Q_j)        x = mean_j + lambda u
//! ```
//!
//! The hidden unit of component `j` is `lambda` if that component made the row, and otherwise zero.

mod fit;
mod gaps;
mod infer;
mod scale;

use barlow_kernels::{Real, linalg::product};
use ndarray::{Array1, Array2, ArrayView2, Axis, Ix2, s};
use rand::Rng;
use scale::{Scale, pick};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Clusters, clusters::checked, gaussian_mixture::Covariance};
use crate::{
    Error, Result,
    gaussian::{Mixture, Spread, cholesky},
    learn::Job,
    model::{Arrays, Family, Fitted, Latent, Learned, Reader, Request, normals, options::Declared},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// A fitted scale mixture.
pub type ScaleMixture = Fitted<Options>;

/// The distribution of the scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScalePrior {
    /// Gamma on 1 / lambda^2, which makes the data Student's t.
    Student,
    /// Normal on ln lambda.
    LogNormal,
    /// `n_scales` values, with their probabilities.
    Discrete,
}

/// The form of a scale mixture, and how to learn it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The number of components, each with its own mean, matrix and scale prior.
    #[schemars(range(min = 1, max = 4096))]
    pub n_components: usize,
    /// The distribution of the scale, whose shape is learned.
    pub scale_prior: ScalePrior,
    /// Of Student's t. Auto learns them, from 0.5 to 1000.
    #[schemars(range(min = 0.1, max = 1000), extend("auto" = true))]
    pub degrees_of_freedom: Option<f64>,
    /// The values of a discrete scale.
    #[schemars(range(min = 1, max = 256))]
    pub n_scales: usize,
    /// The most passes over the data.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_iter: usize,
    /// As for a Gaussian mixture: plain EM stops when a pass gains less than this many nats a row.
    #[schemars(range(min = 0, max = 1000), extend("auto" = true))]
    pub tol: Option<f64>,
    /// Starts, of which the best after a few passes is kept. Auto means 1, or up to 6 for small data.
    #[schemars(range(min = 1, max = 1000), extend("auto" = true))]
    pub n_init: Option<usize>,
    /// What is done to the data first.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            n_components: 1,
            scale_prior: ScalePrior::Student,
            degrees_of_freedom: None,
            n_scales: 8,
            max_iter: 1000,
            tol: None,
            n_init: None,
            preprocessing: Preprocessing::default(),
        }
    }
}

impl Declared for Options {
    fn check_together(&self) -> Result<()> {
        if self.degrees_of_freedom.is_some() && self.scale_prior != ScalePrior::Student {
            return Err(Error::option("degrees_of_freedom", "applies only to the student prior"));
        }
        self.preprocessing.check_together()
    }
}

#[derive(Clone)]
pub(crate) struct Scaled {
    /// With `Q` for the covariances.
    mixture: Mixture,
    scales: Vec<Scale>,
}

impl Options {
    fn first_scale(&self) -> Scale {
        Scale::first(self.scale_prior, self.n_scales, self.degrees_of_freedom)
    }

    fn parameter_count(&self, columns: usize) -> usize {
        let shape = if self.scale_prior == ScalePrior::Discrete {
            2 * self.n_scales - 2
        } else {
            usize::from(self.degrees_of_freedom.is_none())
        };
        self.n_components * (1 + columns + columns * (columns + 1) / 2 + shape) - 1
    }

    /// `shapes` has each component's numbers in a row.
    fn scaled(&self, mixture: Mixture, shapes: Array2<f64>) -> Result<Scaled> {
        let scales = shapes
            .outer_iter()
            .map(|numbers| self.first_scale().with_numbers(numbers.to_owned()))
            .collect::<Option<_>>();
        Ok(Scaled {
            mixture: checked(mixture)?,
            scales: scales
                .ok_or_else(|| Error::Model("a scale prior's parameters are out of range".into()))?,
        })
    }
}

impl Scaled {
    fn shapes(&self) -> Array2<f64> {
        let rows: Vec<_> = self.scales.iter().map(Scale::numbers).collect();
        Array2::from_shape_fn((rows.len(), rows[0].len()), |(component, place)| rows[component][place])
    }
}

impl Family for Options {
    type Parameters = Scaled;
    const NAME: &'static str = "scale-mixture";
    const CLASS: &'static str = "ScaleMixture";
    const SUMMARY: &'static str = "Gaussian scale mixtures: Gaussians whose size varies from row to row.";

    fn preprocessing(&self) -> Preprocessing {
        self.preprocessing.clone()
    }

    fn scaling(&self) -> Scaling {
        Scaling::Each
    }

    fn learn<T: Real>(&self, job: &Job, _: &Arrays, _: bool) -> Result<Learned<Scaled>> {
        self.best_fit::<T>(job)
    }

    fn learn_batch(&self, job: &Job, old: Option<&Scaled>, seen: f64) -> Result<Learned<Scaled>> {
        old.map_or_else(|| self.best_fit::<f64>(job), |old| self.continued(job, old, seen))
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Scaled)> {
        let largest =
            given.any::<ndarray::IxDyn>("covariances")?.fold(0.0, |largest: f64, &x| largest.max(x));
        let (preparation, means) = Clusters::adopt_centres(given, "means", largest)?;
        let (count, mut options) = (means.nrows(), Self { n_components: means.nrows(), ..self.clone() });
        let shapes = match self.scale_prior {
            ScalePrior::Student => given.get("degrees_of_freedom", count)?.insert_axis(Axis(1)),
            ScalePrior::LogNormal => given.get("log_scale_sd", count)?.insert_axis(Axis(1)) * 2.0,
            ScalePrior::Discrete => {
                options.n_scales = given.any::<Ix2>("scale_values")?.ncols().max(1);
                let [values, weights] =
                    ["scale_values", "scale_weights"].map(|name| given.get(name, (count, options.n_scales)));
                let levels = [values?.ln() * -2.0, weights?];
                Array2::from_shape_fn((count, 2 * options.n_scales), |(component, place)| {
                    levels[place % 2][(component, place / 2)]
                })
            }
        };
        let mixture = Mixture {
            weights: given.get("weights", count)?,
            means,
            spread: Covariance::Full.adopt(given, count, &preparation)?,
        };
        let scaled = options.scaled(mixture, shapes)?;
        Ok((options, preparation, scaled))
    }

    fn publish(&self, scaled: &Scaled, preparation: &Preparation) -> Arrays {
        let (mut arrays, shapes) = (Arrays::default(), scaled.shapes());
        arrays.put("weights", scaled.mixture.weights.clone());
        arrays.put("means", scaled.components(preparation));
        arrays.put("covariances", Covariance::Full.publish(&scaled.mixture, preparation));
        match self.scale_prior {
            ScalePrior::Student => arrays.put("degrees_of_freedom", shapes.remove_axis(Axis(1))),
            ScalePrior::LogNormal => arrays.put("log_scale_sd", shapes.remove_axis(Axis(1)) / 2.0),
            ScalePrior::Discrete => {
                arrays.put("scale_values", (&shapes.slice(s![.., ..;2]) * -0.5).exp());
                arrays.put("scale_weights", shapes.slice(s![.., 1..;2]).to_owned());
            }
        }
        arrays
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Scaled> {
        let (count, width) = (self.n_components, preparation.layout().modelled);
        let spread = Spread::Dense(arrays.get("matrices", (count, width, width))?);
        let mixture = Mixture {
            weights: arrays.get("weights", count)?,
            means: arrays.get("means", (count, width))?,
            spread,
        };
        self.scaled(mixture, arrays.get("shapes", (count, self.first_scale().numbers().len()))?)
    }

    fn free_parameters(&self, scaled: &Scaled) -> usize {
        self.parameter_count(scaled.mixture.means.ncols())
    }
}

impl Latent for Scaled {
    fn units(&self) -> usize {
        self.scales.len()
    }

    fn is_additive(&self) -> bool {
        false
    }

    fn save(&self, arrays: &mut Arrays) {
        arrays.put("weights", self.mixture.weights.clone());
        arrays.put("means", self.mixture.means.clone());
        arrays.put("matrices", self.mixture.spread.values().to_owned());
        arrays.put("shapes", self.shapes());
    }

    fn components(&self, preparation: &Preparation) -> Array2<f64> {
        preparation.restore(self.mixture.means.view())
    }

    fn decode(&self, codes: ArrayView2<f64>, _: &Preparation) -> Array2<f64> {
        let totals: Array1<f64> =
            codes.sum_axis(Axis(1)).mapv(|total| if total == 0.0 { 1.0 } else { total });
        product(codes, self.mixture.means.view()) / totals.insert_axis(Axis(1))
    }

    fn generator(&self, _: &Preparation) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync> {
        let Mixture { weights, means, spread } = &self.mixture;
        let roots = (0..self.units())
            .map(|component| Ok(cholesky(spread.matrix(component).view())?.lower()))
            .collect::<Result<Vec<_>>>()?;
        Ok(move |count: usize, rng: &mut dyn Rng| {
            let (mut rows, mut causes) =
                (normals((count, means.ncols()), rng), Array2::zeros((count, self.units())));
            for (row, mut cause) in rows.outer_iter_mut().zip(causes.outer_iter_mut()) {
                let component = pick(weights.iter().copied(), rng);
                cause[component] = (-0.5 * self.scales[component].draw(rng)).exp();
                (roots[component].dot(&row) * cause[component] + means.row(component)).move_into(row);
            }
            [rows, causes]
        })
    }

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        _: &Request,
    ) -> Result<impl Reader<T> + 'a> {
        infer::LaidOut::new(self, preparation)
    }
}

//! Independent component analysis: the data is an exact mixture of independent, non-Gaussian sources.
//!
//! ```text
//! s_j ~ prior_j          x = mean + s A          ln p(x) = sum of ln prior_j(s_j) - ln |det A|
//! ```
//!
//! With fewer sources than columns, they fill the leading principal directions, and the rest is Gaussian. With more,
//! a row no longer fixes them: recognition is a posterior mean, and the likelihood has only a bound.

mod learning;
mod options;
mod slope;
mod solver;
mod whitening;

use barlow_kernels::{
    Real,
    linalg::{gram, inverse, product},
};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Ix2, concatenate, s};
pub use options::{Options, Prior};
use rand::Rng;

use super::sign_of_largest;
use crate::{
    Error, Result,
    gaussian::{check_dense_size, cholesky},
    learn::{Job, Stop},
    model::{
        Arrays, BOUND, Completion, Estimate, Family, Fitted, Latent, Learned, Reader, Request, Scoring,
        descending,
    },
    prepare::{Batch, Preparation, Preprocessing, Scaling},
    sparse::{self, Generative, Recogniser},
};

/// Fitted independent components.
pub type ICA = Fitted<Options>;

#[derive(Clone)]
pub(crate) struct Sources {
    model: Generative,
    /// A row for each source, which gives it at its prior's scale. If they are overcomplete, the best linear guess.
    filters: Array2<f64>,
    /// What brings each source from that scale to unit variance.
    gains: Array1<f64>,
    stability: Option<Array1<f64>>,
    /// The covariance of all batches so far, for a model that learns from batches.
    running: Option<Array2<f64>>,
}

impl Sources {
    /// What one unit of each code adds to the modelled values.
    fn patterns(&self) -> Array2<f64> {
        &self.model.patterns() / &self.gains.view().insert_axis(Axis(1))
    }

    /// The weights that give the codes.
    fn code_filters(&self) -> Array2<f64> {
        &self.filters * &self.gains.view().insert_axis(Axis(1))
    }

    fn covariance(&self) -> Array2<f64> {
        let rest = self.model.mixing.slice(s![self.gains.len().., ..]);
        self.running.clone().unwrap_or_else(|| gram(self.patterns().t()) + gram(rest.t()))
    }

    /// Puts the sources that add most to the standard columns first, and makes the largest thing each adds positive.
    fn arranged(mut self, preparation: &Preparation) -> Self {
        let standard = preparation.standard_directions(self.patterns().view()).into_owned();
        let order = descending(standard.pow2().sum_axis(Axis(1)).view());
        let signs =
            Array2::from_shape_fn((order.len(), 1), |(place, _)| sign_of_largest(standard.row(order[place])));
        (self.model.mixing.select(Axis(0), &order) * &signs)
            .move_into(self.model.mixing.slice_mut(s![..order.len(), ..]));
        self.model.priors = order.iter().map(|&source| self.model.priors[source]).collect();
        Self {
            filters: self.filters.select(Axis(0), &order) * signs,
            gains: self.gains.select(Axis(0), &order),
            stability: self.stability.map(|stability| stability.select(Axis(0), &order)),
            ..self
        }
    }

    fn light_tailed(&self) -> Array1<f64> {
        self.model.priors.iter().map(|&prior| f64::from(prior == sparse::Prior::Light)).collect()
    }
}

impl Family for Options {
    type Parameters = Sources;
    const NAME: &'static str = "ica";
    const CLASS: &'static str = "ICA";
    const SUMMARY: &'static str = "Independent component analysis: unmixing non-Gaussian sources.";

    fn objective(&self, sources: &Sources) -> &'static str {
        if sources.model.is_complete() { Self::OBJECTIVE } else { BOUND }
    }

    fn preprocessing(&self) -> Preprocessing {
        self.preprocessing.clone()
    }

    fn scaling(&self) -> Scaling {
        Scaling::Each
    }

    fn learn<T: Real>(&self, job: &Job, _: &Arrays, has_gaps: bool) -> Result<Learned<Sources>> {
        Ok(self.learn_sources::<T>(job, has_gaps)?.0)
    }

    fn learn_batch(&self, job: &Job, old: Option<&Sources>, seen: f64) -> Result<Learned<Sources>> {
        if let Some(old) = old {
            return Ok(self.continued(job, old, seen)?.into());
        }
        let has_gaps = job.table::<f32>(4096, false).sum(|batch, _| Ok(batch.gaps.len() as f64))? > 0.0;
        let (mut learned, whitening) = self.learn_sources::<f64>(job, has_gaps)?;
        let wanted = self.n_components.unwrap_or(usize::MAX).min(job.width());
        if whitening.rank < wanted && job.indices.len() <= wanted {
            return Err(Error::Data(format!(
                "the first batch has {} rows, and needs more than {wanted} to fix the number of sources",
                job.indices.len()
            )));
        }
        (learned.climb.parameters.running, learned.climb.stop) =
            (Some(whitening.covariance), Stop::Completed);
        Ok(learned)
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Sources)> {
        given.expect_only(&["components", "mean"])?;
        let (patterns, mean) = given.components_and_mean()?;
        let (count, width) = patterns.dim();
        check_dense_size(1, count.max(width), "ICA")?;
        let scale = patterns.pow2().sum_axis(Axis(0)).sqrt();
        let standard = patterns / &scale;
        let spans = cholesky((gram(standard.t()) - Array2::<f64>::eye(width) * 1e-13).view());
        if width == 0 || count < width || !standard.iter().all(|x| x.is_finite()) || spans.is_err() {
            return Err(Error::Model("the sources' patterns must span all the columns".into()));
        }
        let (filters, mixing) = if count > width {
            let noise = cholesky(gram(standard.t()).view())?.lower().reversed_axes() * learning::NOISE_SD;
            (
                product(standard.view(), inverse(gram(standard.t()).view()).view()),
                concatenate![Axis(0), standard, noise],
            )
        } else {
            (inverse(standard.t()), standard)
        };
        let model = Generative {
            mean: Array1::zeros(width),
            mixing,
            priors: vec![self.density(count == width); count],
            positive: false,
        };
        let sources = Sources { model, filters, gains: Array1::ones(count), stability: None, running: None };
        Ok((Self { n_components: Some(count), ..self.clone() }, Preparation::scaling(mean, scale), sources))
    }

    fn publish(&self, sources: &Sources, preparation: &Preparation) -> Arrays {
        let mut arrays = Arrays::default();
        arrays.put("mean", preparation.raw_origin(sources.model.mean.view()));
        arrays.put("mixing", sources.components(preparation).reversed_axes());
        arrays.put("scales", sources.gains.clone());
        arrays.put("light_tailed", sources.light_tailed());
        sources.stability.iter().for_each(|stability| arrays.put("stability", stability.clone()));
        arrays
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Sources> {
        let (count, width) = (arrays.any::<Ix2>("filters")?.nrows(), preparation.layout().modelled);
        let (gains, is_complete) = (arrays.get("gains", count)?, count <= width);
        if count == 0 || gains.iter().any(|&gain| gain <= 0.0) {
            return Err(Error::Model("there must be a source, and the gains must be above zero".into()));
        }
        let prior = |&light: &f64| if light > 0.0 { sparse::Prior::Light } else { self.density(is_complete) };
        let model = Generative {
            mean: arrays.get("mean", width)?,
            mixing: arrays.get("patterns", (if is_complete { width } else { count + width }, width))?,
            priors: arrays.get("light_tailed", count)?.iter().map(prior).collect(),
            positive: false,
        };
        Ok(Sources {
            model,
            filters: arrays.get("filters", (count, width))?,
            gains,
            stability: arrays.has("stability").then(|| arrays.get("stability", count)).transpose()?,
            running: arrays.has("running").then(|| arrays.get("running", (width, width))).transpose()?,
        })
    }

    fn free_parameters(&self, sources: &Sources) -> usize {
        let (count, width) = sources.filters.dim();
        // A Gaussian's, and then the turns among the sources, or the patterns themselves.
        width + if count <= width { width * (width + 1) / 2 + count * (count - 1) / 2 } else { count * width }
    }
}

impl Latent for Sources {
    fn scoring(&self) -> Scoring {
        if self.model.is_complete() { Scoring::SeldomSampled } else { Scoring::Sampled }
    }

    fn units(&self) -> usize {
        self.gains.len()
    }

    fn save(&self, arrays: &mut Arrays) {
        arrays.put("mean", self.model.mean.clone());
        arrays.put("patterns", self.model.mixing.clone());
        arrays.put("filters", self.filters.clone());
        arrays.put("gains", self.gains.clone());
        arrays.put("light_tailed", self.light_tailed());
        self.stability.iter().for_each(|stability| arrays.put("stability", stability.clone()));
        self.running.iter().for_each(|running| arrays.put("running", running.clone()));
    }

    fn components(&self, preparation: &Preparation) -> Array2<f64> {
        preparation.raw_directions(self.patterns().view())
    }

    fn published_components(&self, preparation: &Preparation) -> Array2<f64> {
        preparation.raw_filters(self.code_filters().view())
    }

    fn decode(&self, codes: ArrayView2<f64>, _: &Preparation) -> Array2<f64> {
        product(codes, self.patterns().view()) + &self.model.mean
    }

    fn generator(&self, _: &Preparation) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync> {
        Ok(self.model.clone().sampler(self.gains.clone()))
    }

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        request: &'a Request,
    ) -> Result<impl Reader<T> + 'a> {
        let filters = self.code_filters();
        let linear =
            self.model.is_complete().then(|| (filters.t().mapv(T::of), filters.dot(&self.model.mean)));
        Ok(LaidOut {
            recogniser: Recogniser::new(self.model.clone(), self.gains.clone(), preparation),
            request,
            linear,
        })
    }
}

struct LaidOut<'a, T> {
    recogniser: Recogniser<'a>,
    request: &'a Request<'a>,
    /// Where recognition is linear: a column of weights for each code, and what they make of the mean.
    linear: Option<(Array2<T>, Array1<f64>)>,
}

impl<T: Real> Reader<T> for LaidOut<'_, T> {
    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>> {
        self.recogniser.scores(batch, self.request)
    }

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        match &self.linear {
            Some((filters, shift)) if batch.gaps.is_empty() => {
                Ok(product(batch.values.view(), filters.view()).mapv(T::wide) - shift)
            }
            _ => self.recogniser.codes(batch),
        }
    }

    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        self.recogniser.posterior(batch)
    }

    fn draws(
        &self,
        batch: &Batch<T>,
        row: usize,
        _: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        self.recogniser.draws(batch, row, count, rng)
    }

    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        self.recogniser.completions(batch)
    }
}

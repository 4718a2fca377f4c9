//! The fitted form of every model that is a [`Family`].

mod queries;

use ndarray::{Array2, ArrayView2};

use super::{
    Arrays, Family, Fit, Header, Impute, Infer, Latent, Learned, Model, Predict, Sample, Saved, ScoreSamples,
    SparseCodes,
};
use crate::{
    Data, Error, Result, Run,
    data::Sampling,
    learn::{Job, Outcome},
    prepare::{Preparation, Scaling, Survey},
};

/// A fitted model, made by [`Fit::fit`] or [`Fit::with_parameters`] on the options `O`.
#[expect(private_bounds, reason = "the set of models is closed")]
#[derive(Clone)]
pub struct Fitted<O: Family> {
    options: O,
    preparation: Preparation,
    parameters: O::Parameters,
    outcome: Option<Outcome>,
    labels: Option<Vec<u32>>,
}

/// A rough count of multiplications for each value of the data, which decides whether threads are worth starting.
const WORK: usize = 16;

fn work(data: &Data) -> usize {
    WORK * data.shapes().map(|shape| shape.iter().product::<usize>()).sum::<usize>()
}

fn fitted<O: Family>(
    options: &O,
    preparation: Preparation,
    learned: Learned<O::Parameters>,
    rows: f64,
    run: &Run,
) -> Fitted<O> {
    let Learned { climb, notices, labels } = learned;
    let outcome = Outcome {
        seed: run.seed,
        rows: rows as u64,
        stop: climb.stop,
        objective: options.objective(&climb.parameters).into(),
        history: climb.history,
        notices,
    };
    Fitted {
        options: options.clone(),
        preparation,
        parameters: climb.parameters,
        outcome: Some(outcome),
        labels,
    }
}

/// Sets up learning from `data`, and returns its result with the number of observations.
fn learning<O: Family>(
    options: &O,
    preparation: &Preparation,
    (data, run): (&Data, &Run),
    learn: impl FnOnce(&Job) -> Result<Learned<O::Parameters>>,
) -> Result<(Learned<O::Parameters>, f64)> {
    let (rows, cutting) = (preparation.rows(data, Sampling::Overlapping)?, options.preprocessing());
    let job = Job::new(&rows, cutting.patch.or(cutting.window).is_some(), preparation, run);
    let mut learned = learn(&job)?;
    learned.labels = learned
        .labels
        .filter(|labels| labels.len() == rows.len() && cutting.patch.or(cutting.window).is_none());
    Ok((learned, job.observations))
}

fn begin<O: Family>(
    options: &O,
    scaling: Scaling,
    data: &Data,
    run: &Run,
    learn: impl FnOnce(&Job, bool) -> Result<Learned<O::Parameters>> + Send,
) -> Result<Fitted<O>> {
    options.check()?;
    if let Some(summed) = options.learn_from_summary(data, run) {
        return summed.map(|(preparation, rows, learned)| fitted(options, preparation, learned, rows, run));
    }
    run.install_for(work(data), || {
        let Survey { preparation, notices, has_gaps } =
            Survey::new(data, &options.preprocessing(), scaling, run)?;
        let (mut learned, rows) = learning(options, &preparation, (data, run), |job| learn(job, has_gaps))?;
        learned.notices.splice(..0, notices);
        Ok(fitted(options, preparation, learned, rows, run))
    })
}

impl<O: Family> Fit for O {
    type Model = Fitted<O>;
    const NAME: &'static str = <O as Family>::NAME;
    const CLASS: &'static str = <O as Family>::CLASS;
    const SUMMARY: &'static str = <O as Family>::SUMMARY;

    fn fit(&self, data: &Data, run: &Run) -> Result<Fitted<O>> {
        self.fit_from(&Arrays::default(), data, run)
    }

    fn fit_from(&self, start: &Arrays, data: &Data, run: &Run) -> Result<Fitted<O>> {
        start.expect_only(O::STARTS)?;
        begin(self, self.scaling(), data, run, |job, has_gaps| {
            if job.rows.are_single() {
                self.learn::<f32>(job, start, has_gaps)
            } else {
                self.learn::<f64>(job, start, has_gaps)
            }
        })
    }

    fn start(&self, data: &Data, run: &Run) -> Result<Fitted<O>> {
        // A column that is constant in the first batch may vary in the next.
        let scaling = match self.scaling() {
            Scaling::Shared | Scaling::SharedAtLeast(_) => Scaling::SharedAtLeast(usize::MAX),
            other => other,
        };
        begin(self, scaling, data, run, |job, _| self.learn_batch(job, None, 0.0))
    }

    fn with_parameters(&self, given: &Arrays) -> Result<Fitted<O>> {
        let (options, preparation, parameters) = self.adopt(given)?;
        options.check()?;
        if options.preprocessing() != Default::default() {
            return Err(Error::Model(
                "given parameters are in the data's own units, so they take no preprocessing".into(),
            ));
        }
        Ok(Fitted { options, preparation, parameters, outcome: None, labels: None })
    }

    fn restore(Saved { header, arrays }: &Saved) -> Result<Fitted<O>> {
        let options =
            Self::from_settings(&header.options).map_err(|error| Error::Model(error.to_string()))?;
        let preparation = Preparation::load(&options.preprocessing(), &header.preprocessing, arrays)?;
        let parameters = options.load(arrays, &preparation)?;
        Ok(Fitted { options, preparation, parameters, outcome: header.fit.clone(), labels: None })
    }
}

impl<O: Family> Model for Fitted<O> {
    fn header(&self) -> Header {
        let preprocessing = self.preparation.layout().clone();
        Header {
            model: <O as Family>::NAME.into(),
            options: self.options.settings(),
            preprocessing,
            fit: self.outcome.clone(),
        }
    }

    fn save(&self) -> Saved {
        let mut arrays = Arrays::default();
        self.parameters.save(&mut arrays);
        self.preparation.save(&mut arrays);
        arrays.put("components", self.parameters.published_components(&self.preparation));
        Saved { header: self.header(), arrays }
    }

    fn preparation(&self) -> &Preparation {
        &self.preparation
    }

    fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    fn parameters(&self) -> Arrays {
        let mut arrays = self.options.publish(&self.parameters, &self.preparation);
        arrays.put("components", self.parameters.published_components(&self.preparation));
        arrays
    }

    fn components(&self) -> Array2<f64> {
        self.parameters.components(&self.preparation)
    }

    fn upper_weights(&self) -> Vec<Array2<f64>> {
        self.parameters.upper_weights()
    }

    fn is_additive(&self) -> bool {
        self.parameters.is_additive()
    }

    fn transform(&self, data: &Data, run: &Run) -> Result<Array2<f64>> {
        queries::codes(self, data, run)
    }

    fn transform_sparse(&self, data: &Data, run: &Run) -> Result<SparseCodes<f64>> {
        queries::sparse_codes(self, data, run)
    }

    fn inverse_transform(&self, codes: ArrayView2<f64>) -> Result<Array2<f64>> {
        let wanted = self.parameters.code_len();
        if codes.ncols() != wanted || !codes.iter().all(|code| code.is_finite()) {
            return Err(Error::Data(format!(
                "the codes must be finite and have {wanted} columns; they have {}",
                codes.ncols()
            )));
        }
        Ok(self.preparation.restore(self.parameters.decode(codes, &self.preparation).view()))
    }

    fn partial_fit(&mut self, data: &Data, run: &Run) -> Result<()> {
        let (options, seen) =
            (&self.options, self.outcome.as_ref().map_or(0.0, |outcome| outcome.rows as f64));
        let learn = |job: &Job| options.learn_batch(job, Some(&self.parameters), seen);
        let (mut learned, rows) =
            run.install_for(work(data), || learning(options, &self.preparation, (data, run), learn))?;
        let earlier = self.outcome.take();
        learned.climb.history = earlier
            .iter()
            .flat_map(|outcome| &outcome.history)
            .chain(learned.climb.history.last())
            .copied()
            .collect();
        let seed = earlier.as_ref().map_or(run.seed, |outcome| outcome.seed);
        learned.notices = earlier.map_or(Vec::new(), |outcome| outcome.notices);
        *self = fitted(options, self.preparation.clone(), learned, seen + rows, &Run { seed, ..*run });
        Ok(())
    }

    fn as_infer(&self) -> Result<&dyn Infer> {
        Ok(self)
    }

    fn as_sample(&self) -> Result<&dyn Sample> {
        Ok(self)
    }

    fn as_impute(&self) -> Result<&dyn Impute> {
        Ok(self)
    }

    fn as_score(&self) -> Result<&dyn ScoreSamples> {
        Ok(self)
    }

    fn as_predict(&self) -> Result<&dyn Predict> {
        queries::clusters(self).map(|_| self as &dyn Predict)
    }
}

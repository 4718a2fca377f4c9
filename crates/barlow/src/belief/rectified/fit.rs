//! From options and data to a fitted net.

use barlow_kernels::Key;
use ndarray::{Array1, Array2, Axis, Ix1, Ix2};

use super::{
    Connections, Learning, Options, RectifiedGaussianNet,
    delta::Delta,
    em::{Em, PASS_ROWS, SETTLING_PASSES},
    guess::Guess,
    net::Net,
    sampler::Sampler,
    teacher::{Guesses, Teacher},
    wires::Wiring,
};
use crate::{
    Data, Error, Result, Run,
    data::Sampling,
    learn::{Driver, Outcome, Phase, Population, Stop, Stopping},
    model::{Arrays, Fit, Saved, options::Declared},
    prepare::{Preparation, Scaling, Survey},
};

/// The least variance of the noise on a column, as a share of the column's own.
pub(super) const LEAST_NOISE: f64 = 1e-4;

/// What a learner is asked to do.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub options: &'a Options,
    pub preparation: &'a Preparation,
    /// Where receptive fields are local: one for each weight to the data that there is, and zero for the others.
    pub fields: Option<&'a Array2<f64>>,
    /// How many rows of evidence there are.
    pub rows: f64,
    pub run: &'a Run<'a>,
}

impl Options {
    /// A net with random weights, and the preprocessing that `data` calls for.
    fn untrained(&self, data: &Data, run: &Run) -> Result<RectifiedGaussianNet> {
        self.check()?;
        let Survey { preparation, notices, .. } = Survey::new(data, &self.preprocessing, Scaling::Each, run)?;
        let (options, net) =
            (self.resolved(preparation.layout().modelled), self.first_net(&preparation, run.key("start")));
        let mut model =
            RectifiedGaussianNet { options, preparation, net, wiring: None, guesses: None, outcome: None };
        let outcome = model.outcome_mut(run);
        outcome.notices = notices;
        if self.learning == Learning::Em {
            outcome.stop = Stop::Warming;
        }
        Ok(model)
    }

    fn receptive_fields(&self, preparation: &Preparation) -> Option<Array2<f64>> {
        Some(self.sheet()?.fields(self.field_radius?, preparation))
    }

    fn learned_wiring(&self, net: &Net, run: &Run) -> Result<Option<Wiring>> {
        let learn = || run.install(|| Wiring::learned(net, self.connection_steps, run));
        (self.connections == Connections::Learned).then(learn).transpose()
    }

    fn first_net(&self, preparation: &Preparation, key: Key) -> Net {
        let columns = preparation.layout().modelled;
        let mut net = Net::random(columns, self, key);
        let data = &mut net.layers[0];
        if self.nonnegative {
            data.weights.mapv_inplace(f64::abs);
        }
        self.receptive_fields(preparation).iter().for_each(|fields| data.weights *= fields);
        if let Some(sd) = self.noise {
            let lengths = if self.preprocessing.whitens().is_some() {
                Array1::ones(columns)
            } else {
                preparation.raw_lengths()
            };
            data.variance =
                lengths.mapv(|length| (sd / length).powi(2).clamp(LEAST_NOISE, 1.0 / LEAST_NOISE));
        }
        net
    }
}

impl Fit for Options {
    type Model = RectifiedGaussianNet;
    const NAME: &'static str = "rectified-net";
    const CLASS: &'static str = "RectifiedGaussianNet";
    const SUMMARY: &'static str = "A rectified Gaussian belief net: layers of sparse hidden causes.";

    fn fit(&self, data: &Data, run: &Run) -> Result<RectifiedGaussianNet> {
        run.install(|| {
            let mut model = self.untrained(data, run)?;
            let (options, columns) = (&model.options, model.preparation.layout().modelled);
            let ((history, stop), learned) =
                model.learning(data, run.key("guess"), run, |driver, task| {
                    let starts = options.n_init;
                    Ok(match options.learning {
                        Learning::Em => {
                            let stopping = Stopping::on_plateau(
                                options.tol(columns),
                                options.warming_passes(),
                                SETTLING_PASSES,
                                options.max_iter(),
                            );
                            let done = driver.best_of(starts, &stopping, |key| {
                                Em::new(task, options.first_net(task.preparation, key), key.named("prior"))
                            })?;
                            ((done.history, done.stop), done.learner.finish())
                        }
                        Learning::Delta => {
                            let stopping = Stopping::after(options.max_iter());
                            let done = driver.best_of(starts, &stopping, |key| {
                                Delta::new(task, options.first_net(task.preparation, key))
                            })?;
                            ((done.history, done.stop), done.learner.finish())
                        }
                    })
                })?;
            model.adopt(learned, run);
            let noticed = model.noise_notice();
            let outcome = model.outcome_mut(run);
            (outcome.history, outcome.stop) = (history, stop);
            outcome.notices.extend(noticed);
            Ok(model)
        })
    }

    fn start(&self, data: &Data, run: &Run) -> Result<RectifiedGaussianNet> {
        let mut model = run.install(|| self.untrained(data, run))?;
        model.learn_batch(data, run)?;
        Ok(model)
    }

    fn with_parameters(&self, parameters: &Arrays) -> Result<RectifiedGaussianNet> {
        let layers = (0..).take_while(|level| parameters.has(&format!("weights.{level}"))).count();
        let columns = parameters.any::<Ix1>("biases.0")?.len();
        let hidden = (0..layers.max(1))
            .map(|level| Ok(parameters.any::<Ix2>(&format!("weights.{level}"))?.nrows()))
            .collect::<Result<_>>()?;
        let options = Self { hidden, ..self.clone() };
        options.check()?;
        if options.preprocessing != Default::default() {
            return Err(Error::Model(
                "given parameters are in the data's own units, so they take no preprocessing".into(),
            ));
        }
        // Learned connections are learned again.
        let generative = parameters
            .0
            .keys()
            .filter(|name| !name.starts_with("lateral") && !name.starts_with("recognition"));
        if columns == 0 || generative.count() != 3 * layers + 2 {
            return Err(Error::Model(format!(
                "{layers} weight matrices need {} biases and as many variances, none empty",
                layers + 1
            )));
        }
        let mut net = Net::from_arrays(parameters, columns, &options)?;
        let data = &mut net.layers[0];
        let (centre, scale) =
            (std::mem::replace(&mut data.bias, Array1::zeros(columns)), data.variance.sqrt());
        let scale = scale + data.weights.abs().sum_axis(Axis(0));
        data.weights /= &scale;
        data.variance /= &scale.pow2();
        Ok(RectifiedGaussianNet {
            options: options.resolved(columns),
            preparation: Preparation::scaling(centre, scale),
            wiring: options.learned_wiring(&net, &Run::seeded(0))?,
            guesses: None,
            net,
            outcome: None,
        })
    }

    fn restore(saved: &Saved) -> Result<RectifiedGaussianNet> {
        let Saved { header, arrays } = saved;
        let options =
            Self::from_settings(&header.options).map_err(|error| Error::Model(error.to_string()))?;
        let preparation = Preparation::load(&options.preprocessing, &header.preprocessing, arrays)?;
        let net = Net::from_arrays(arrays, preparation.layout().modelled, &options)?;
        let wiring =
            (options.connections == Connections::Learned).then(|| Wiring::load(arrays, &net)).transpose()?;
        let from_previous = Guess::load("prediction", arrays, &net, true)?;
        let guesses =
            Guess::load("guess", arrays, &net, false)?.map(|from_data| Guesses { from_data, from_previous });
        Ok(RectifiedGaussianNet { options, preparation, net, wiring, guesses, outcome: header.fit.clone() })
    }
}

/// What some rows have taught.
struct Learned {
    net: Net,
    wiring: Option<Wiring>,
    guesses: Guesses,
    rows: usize,
}

impl RectifiedGaussianNet {
    /// Has `learn` find the generative weights for `data`, and then learns the weights that serve inference.
    fn learning<T>(
        &self,
        data: &Data,
        key: Key,
        run: &Run,
        learn: impl FnOnce(Driver, Task) -> Result<(T, Net)>,
    ) -> Result<(T, Learned)> {
        let Self { options, preparation, .. } = self;
        let rows = preparation.rows(data, Sampling::Overlapping)?;
        let (population, fields) = (Population::new(&rows), options.receptive_fields(preparation));
        let earlier = self.outcome.as_ref().map_or(0, |outcome| outcome.rows);
        let task = Task {
            options,
            preparation,
            fields: fields.as_ref(),
            rows: earlier as f64 + population.effective_len(),
            run,
        };
        let (result, net) = learn(Driver { population: &population, preparation, run }, task)?;
        let (wiring, sampler, known) =
            (options.learned_wiring(&net, run)?, Sampler::new(net, preparation), self.guesses.as_ref());
        let guesses = Teacher::new(&sampler, known, key, run)?.teach(known, &population, options.temporal)?;
        Ok((result, Learned { net: sampler.net, wiring, guesses, rows: population.distinct() }))
    }

    fn adopt(&mut self, Learned { net, wiring, guesses, rows }: Learned, run: &Run) {
        (self.net, self.wiring, self.guesses) = (net, wiring, Some(guesses));
        self.outcome_mut(run).rows += rows as u64;
    }

    fn outcome_mut(&mut self, run: &Run) -> &mut Outcome {
        let (history, notices) = (Vec::new(), Vec::new());
        self.outcome.get_or_insert(Outcome {
            seed: run.seed,
            rows: 0,
            stop: Stop::Completed,
            objective: crate::model::BOUND.into(),
            history,
            notices,
        })
    }

    fn noise_notice(&self) -> Option<String> {
        let columns = self.preparation.varying().iter().zip(&self.net.layers[0].variance);
        let floored: Vec<usize> =
            columns.filter(|&(_, &variance)| variance <= LEAST_NOISE).map(|(&column, _)| column).collect();
        let held = "the noise is held at 1% of the spread, the least that sampling allows";
        if self.options.preprocessing.rotates() {
            return (!floored.is_empty()).then(|| format!("The data is all but free of noise; {held}."));
        }
        let why = if self.options.noise.is_some() {
            "too wide for the given noise"
        } else {
            "all but free of noise, as a copy would be"
        };
        self.preparation.notice(&floored, &format!("{why}; {held}"))
    }

    pub(super) fn learn_batch(&mut self, data: &Data, run: &Run) -> Result<()> {
        let (batches, stop) = self
            .outcome
            .as_ref()
            .map_or((0, Stop::Completed), |outcome| (outcome.history.len(), outcome.stop));
        let key = run.key("batch").with(batches as u64);
        let learn = |driver: Driver, task: Task| {
            let warmed = task.rows / (self.options.warming_passes() * PASS_ROWS) as f64;
            let phase =
                if stop == Stop::Warming && warmed < 1.0 { Phase::Warming(warmed) } else { Phase::Climbing };
            let (objective, net) = match self.options.learning {
                Learning::Em => {
                    let guess = self.guesses.as_ref().map(|guesses| &guesses.from_data);
                    let mut em =
                        Em::new(task, self.net.clone(), key.named("prior")).streaming(phase, guess)?;
                    (driver.one_pass(&mut em, phase, key)?, em.finish())
                }
                Learning::Delta => {
                    let mut delta = Delta::new(task, self.net.clone());
                    (driver.one_pass(&mut delta, phase, key)?, delta.finish())
                }
            };
            Ok(((objective, phase), net))
        };
        let ((objective, phase), learned) =
            run.install(|| self.learning(data, key.named("guess"), run, learn))?;
        self.adopt(learned, run);
        let outcome = self.outcome_mut(run);
        outcome.history.push(objective);
        outcome.stop = if phase == Phase::Climbing { Stop::Completed } else { Stop::Warming };
        Ok(())
    }
}

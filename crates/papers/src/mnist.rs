//! Published likelihoods of the binarised MNIST digits.

use std::time::Instant;

use barlow::{
    Data, Result, Run, Training, boltzmann,
    helmholtz::{self, Learning},
    model::{Method, ScoreOptions},
    prelude::*,
};
use barlow_report::{Contrast, Picture, Section};
use ndarray::s;

use crate::{Effort, Findings};

/// The fixed binarisation of MNIST, and how much to do with it.
#[derive(Clone, Copy, Debug)]
pub struct Digits<'a> {
    /// The 50,000 training images.
    pub training: &'a Data<'a>,
    /// The 10,000 test images.
    pub test: &'a Data<'a>,
    /// Which of [`DIGIT_NETS`] to fit.
    pub nets: &'a [String],
    /// Passes over the training images, in place of each net's own.
    pub passes: Option<usize>,
}

/// The names of the nets that have records.
pub const DIGIT_NETS: [&str; 5] = ["200", "200-200", "200-200-200", "wake-sleep", "rbm"];

/// In nats, with the learner that was published for each.
const RECORDS: [&str; 5] =
    ["105.5 (joint)", "95.3 (joint)", "91.9 (vimco)", "120.8 (wake-sleep)", "86.35 (CD-25)"];

/// A name, and a way to score.
type Estimator = (&'static str, ScoreOptions);

/// Every setting here was chosen on the validation images.
fn fit(net: &str, digits: Digits, run: &Run) -> Result<(Box<dyn Model>, Vec<Estimator>)> {
    let training = |passes, rate, [decay, sparsity]: [f64; 2]| Training {
        max_iter: digits.passes.or(Some(passes)),
        learning_rate: Some(rate),
        weight_decay: Some(decay),
        weight_sparsity: sparsity,
        ..Training::default()
    };
    let by = ScoreOptions::by;
    if net == "rbm" {
        let options = boltzmann::Options {
            hidden: vec![500],
            training: training(120, 0.6, [1e-4, 7e-5]),
            ..Default::default()
        };
        let long = |method| ScoreOptions {
            n_steps: Some(if digits.passes.is_some() { 1000 } else { 100_000 }),
            ..by(method)
        };
        let estimators =
            vec![("annealing", long(Method::Annealing)), ("reverse annealing", long(Method::Reverse))];
        return Ok((Box::new(options.fit(digits.training, run)?), estimators));
    }
    let (depth, learning, training) = match net {
        "wake-sleep" => (1, Some(Learning::WakeSleep), training(120, 1.0, [0.0, 2e-4])),
        "200" => (1, None, training(60, 0.4, [1e-4, 3e-5])),
        "200-200" => (2, None, training(60, 0.4, [1e-4, 3e-5])),
        _ => (3, None, training(120, 0.4, [1e-4, 3e-5])),
    };
    let options = helmholtz::Options { hidden: vec![200; depth], learning, training, ..Default::default() };
    let estimator = match learning {
        Some(_) => ("variational bound", ScoreOptions { n_samples: Some(100), ..by(Method::Bound) }),
        None => ("1000 importance samples", by(Method::Importance)),
    };
    Ok((Box::new(options.fit(digits.training, run)?), vec![estimator]))
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let header = ["net", "estimator", "record", "ours", "error of sampling", "minutes to learn", "to score"];
    let (title, mut table, mut models) =
        ("Binarised MNIST", vec![header.map(String::from).to_vec()], Vec::new());
    let Some(digits) = effort.digits else {
        let method = "Left out: --data must name a folder with mnist_binarized/train-images-idx3-ubyte.gz and test-images-idx3-ubyte.gz.";
        return Ok(Findings::new(title, method.into(), table));
    };
    let mut count = 0;
    for (net, record) in
        DIGIT_NETS.into_iter().zip(RECORDS).filter(|(net, _)| digits.nets.iter().any(|name| name == net))
    {
        let start = Instant::now();
        let ((model, estimators), learned) = (fit(net, digits, run)?, start.elapsed());
        let test = Data::rows(model.preparation().raw_rows(digits.test, Some(effort.images))?)?;
        for (estimator, options) in estimators {
            let start = Instant::now();
            let likelihood = model.as_score()?.likelihood_by(&test, &options, run)?;
            count = likelihood.values.len();
            let own = (likelihood.errors.pow2().sum() / count as f64 - likelihood.shared_error.powi(2))
                .max(0.0)
                / count as f64;
            let figures = [-likelihood.mean(), own.sqrt().hypot(likelihood.shared_error)]
                .map(|nats| format!("{nats:.2}"));
            let minutes = [learned, start.elapsed()].map(|time| format!("{:.1}", time.as_secs_f64() / 60.0));
            let record = if options.method == Some(Method::Reverse) { "86.39 (CD-25)" } else { record };
            table.push(
                [net, estimator, record]
                    .map(String::from)
                    .into_iter()
                    .chain(figures)
                    .chain(minutes)
                    .collect(),
            );
        }
        models.push((net, model));
    }
    let method = format!(
        "Negative log-likelihood of {count} test images, in nats: lower is better. Each net learns once from the training images alone. The first three \
         are Helmholtz machines with the default learner, wake-sleep has 200 units, and the restricted Boltzmann machine 500."
    );
    let mut findings = Findings::new(title, method, table);
    findings.page.lead =
        "Helmholtz and Boltzmann machines beside the best published results for their sizes.".into();
    findings.page.credits = "MNIST: Y. LeCun, C. Cortes and C. Burges. Its binarisation: R. Salakhutdinov, I. Murray and H. Larochelle.".into();
    for (net, model) in models {
        let (samples, weights, shape) = (
            model.as_sample()?.sample(64, run)?,
            model.components(),
            model.preparation().layout().row_shape(),
        );
        let (chances, weights) =
            (model.inverse_transform(samples.causes[0].view())?, weights.slice(s![..64, ..]));
        let pictures = [
            (
                "samples",
                "The pixels' chances in 64 samples",
                Picture::mosaic(chances.view(), shape, 8, Contrast::Range(0.0, 1.0), 480),
            ),
            (
                "weights",
                "The first 64 units' weights",
                Picture::mosaic(weights, shape, 8, Contrast::EachSigned, 480),
            ),
        ];
        let panels = pictures.map(|(name, caption, picture)| {
            findings.picture(&format!("mnist-{net}-{name}"), caption, &picture)
        });
        findings.page.sections.push(Section::new(net, "", panels.into()));
    }
    Ok(findings)
}

//! Section 6 of Hinton and Ghahramani (1997): wake-sleep on the bars and the stereo pairs, and its failure to
//! explain away.

use barlow::{
    Data, InferOptions, Key, Result, Run, Training, Visible,
    datasets::{Bars, Stereo},
    helmholtz::{self, Learning},
    logistic,
    model::{Method, ScoreOptions},
    prelude::*,
    rectified::{self, Unit},
};
use barlow_report::{Contrast, Picture, Section};
use ndarray::{Array2, ArrayView2, Axis, Ix1, Ix2, s};
use rand::RngExt;

use crate::{
    Effort, Findings,
    seeds::Seeds,
    toy::{Generate, TRAINING_IMAGES, median, success, unit_rows},
};

/// Each image is judged by Markov chains, so fewer are judged than may be asked for.
const MOST_IMAGES: usize = 500;

const LEARNERS: [&str; 4] = ["wake-sleep", "default Helmholtz", "Gibbs-trained", "rectified"];

struct Task<'a> {
    name: &'static str,
    generate: Generate<'a>,
    parts: Array2<f64>,
    shape: [usize; 2],
}

struct Trial {
    model: Box<dyn Model>,
    found: f64,
    top: f64,
    likelihood: f64,
    /// What recognition costs in nats, and its squared error over the posterior's.
    shortfall: Option<[f64; 2]>,
}

fn fit(learner: usize, data: &Data, run: &Run) -> Result<Box<dyn Model>> {
    let (hidden, training) =
        (vec![24, 1], Training { visible: Some(Visible::Gaussian), ..Training::default() });
    let learning = (learner == 0).then_some(Learning::WakeSleep);
    Ok(match learner {
        0 | 1 => {
            Box::new(helmholtz::Options { hidden, learning, training, ..Default::default() }.fit(data, run)?)
        }
        2 => Box::new(logistic::Options { hidden, training, ..Default::default() }.fit(data, run)?),
        _ => Box::new(
            rectified::Options {
                hidden,
                units: Some(vec![Unit::Rectified, Unit::Probit]),
                ..Default::default()
            }
            .fit(data, run)?,
        ),
    })
}

fn coins(chances: Array2<f64>, key: Key) -> Array2<f64> {
    let mut rng = key.rng();
    chances.mapv_into(|chance| f64::from(rng.random::<f64>() < chance))
}

/// The chance that a Helmholtz machine's recognition weights turn the top unit on.
fn recognised_top(model: &dyn Model, data: &Data, run: &Run) -> Result<Vec<f64>> {
    let (arrays, chances) = (model.parameters(), model.transform(data, run)?);
    let (weights, bias) =
        (arrays.any::<Ix2>("recognition_weights.1")?, arrays.any::<Ix1>("recognition_biases.1")?[0]);
    let draw = |index| {
        (coins(chances.clone(), Key::new(run.seed).with(index)).dot(&weights.row(0)) + bias)
            .mapv(|x| 0.01 / (1.0 + (-x).exp()))
    };
    Ok((1..100).fold(draw(0), |sum, index| sum + draw(index)).to_vec())
}

/// Each row as it is redrawn from one guess of the recognition weights, and from one draw of the posterior.
fn redrawn(model: &dyn Model, rows: ArrayView2<f64>, run: &Run) -> Result<[Array2<f64>; 2]> {
    let (data, options) =
        (Data::rows(rows)?, InferOptions { n_draws: 1, keep_draws: true, ..InferOptions::default() });
    let guesses = coins(model.transform(&data, run)?, Key::new(run.seed));
    let draws =
        model.as_infer()?.infer(&data, &options, run)?.layers.swap_remove(0).draws.unwrap_or_default();
    Ok([
        model.inverse_transform(guesses.view())?,
        model.inverse_transform(draws.index_axis(Axis(0), 0).mapv(f64::from).view())?,
    ])
}

impl Task<'_> {
    fn trial(&self, learner: usize, images: usize, run: &Run) -> Result<Trial> {
        let ((training, known), (new, classes)) =
            ((self.generate)(TRAINING_IMAGES, run.seed)?, (self.generate)(images, !run.seed)?);
        let model = fit(learner, &Data::rows(training.view())?, run)?;
        let (some, data) = (Data::rows(training.slice(s![..200, ..]))?, Data::rows(new.view())?);
        let guesses = |data: &Data| -> Result<Vec<bool>> {
            let chances = match learner {
                0 | 1 => recognised_top(&*model, data, run)?,
                _ => model.as_infer()?.infer(data, &InferOptions::default(), run)?.layers[1]
                    .active
                    .iter()
                    .copied()
                    .collect(),
            };
            Ok(chances.iter().map(|&chance| chance > 0.5).collect())
        };
        let score = |method| -> Result<f64> {
            Ok(model.as_score()?.likelihood_by(&data, &ScoreOptions::by(method), run)?.mean())
        };
        let likelihood = score(Method::Annealing)?;
        let shortfall = || -> Result<_> {
            let [guessed, drawn] = redrawn(&*model, new.view(), run)?.map(|rows| (rows - &new).pow2().sum());
            Ok([likelihood - score(Method::Bound)?, guessed / drawn])
        };
        // A binary unit that is usually on stands for its cause by turning off.
        let cosines = unit_rows(&model.components()).dot(&unit_rows(&self.parts).t()).abs();
        Ok(Trial {
            found: cosines
                .columns()
                .into_iter()
                .filter(|part| part.iter().any(|&cosine| cosine > 0.9))
                .count() as f64,
            top: success((&guesses(&some)?, &known[..200]), &guesses(&data)?, &classes).1,
            shortfall: (learner < 2).then(shortfall).transpose()?,
            likelihood,
            model,
        })
    }

    fn draw(&self, models: &[Box<dyn Model>], findings: &mut Findings, run: &Run) -> Result<()> {
        let across = if self.shape[0] == self.shape[1] { 6 } else { 2 };
        let mosaic = |rows: &Array2<f64>, contrast, width| {
            Picture::mosaic(rows.view(), [1, self.shape[0], self.shape[1], 1], across, contrast, width)
        };
        let weights = |(model, learner): (&dyn Model, &str)| {
            let (components, name) =
                (model.components(), format!("{}-{}", self.name, learner.to_lowercase().replace(' ', "-")));
            findings.picture(&name, learner, &mosaic(&components, Contrast::signed(components.view()), 245))
        };
        let panels = models.iter().map(Box::as_ref).zip(LEARNERS).map(weights).collect();
        let text = "The first seed's 24 middle units. White is positive, grey zero and black negative.";
        findings.page.sections.push(Section::new(format!("Weights on the {} task", self.name), text, panels));

        let rows = (self.generate)(12, !run.seed)?.0;
        let ([guessed, drawn], contrast) =
            (redrawn(&*models[1], rows.view(), run)?, Contrast::spanning(rows.view()));
        let sets = [
            ("data", "New images", rows),
            ("guessed", "From a guess by recognition", guessed),
            ("drawn", "From a draw of the posterior", drawn),
        ];
        let panels = sets.map(|(name, caption, rows)| {
            findings.picture(&format!("{}-{name}", self.name), caption, &mosaic(&rows, contrast, 330))
        });
        let text = "The default Helmholtz machine, whose units compete, redraws some images. Recognition decides each unit alone, so of two units that \
                    explain the same thing it turns on both or neither. The posterior of the same net lets one explain the other away. \
                    Wake-sleep learns from such guesses one at a time, so it settles for a poorer net whose units hardly compete.";
        findings.page.sections.push(Section::new(
            format!("Explaining away on the {} task", self.name),
            text,
            panels.into(),
        ));
        Ok(())
    }
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let (bars, stereo, images) = (Bars::default(), Stereo::default(), effort.images.min(MOST_IMAGES));
    let tasks = [
        Task {
            name: "bars",
            generate: &|count, seed| bars.generate(count, seed),
            parts: bars.bars(),
            shape: [bars.size; 2],
        },
        Task {
            name: "stereo",
            generate: &|count, seed| stereo.generate(count, seed),
            parts: stereo.dots(),
            shape: [2, stereo.size],
        },
    ];
    let header = [
        "task",
        "net",
        "causes found",
        "top unit right",
        "seeds over 75%",
        "nats per image",
        "cost of recognition",
        "error ratio",
    ];
    let (seeds, mut table, mut firsts) = (
        Seeds::new(effort, tasks.len() * LEARNERS.len(), run),
        vec![header.map(String::from).to_vec()],
        Vec::new(),
    );
    for (task, (learner, name)) in
        tasks.iter().flat_map(|task| LEARNERS.into_iter().enumerate().map(move |learner| (task, learner)))
    {
        let mut trials = seeds.each(|run| task.trial(learner, images, run))?;
        let middle = |value: fn(&Trial) -> Option<f64>, digits: usize| {
            trials
                .iter()
                .map(value)
                .collect::<Option<Vec<_>>>()
                .map_or("-".into(), |values| format!("{:.digits$}", median(values)))
        };
        table.push(vec![
            task.name.into(),
            name.into(),
            format!("{} of {}", middle(|trial| Some(trial.found), 0), task.parts.nrows()),
            middle(|trial| Some(100.0 * trial.top), 1) + "%",
            format!("{} of {}", trials.iter().filter(|trial| trial.top > 0.75).count(), trials.len()),
            middle(|trial| Some(trial.likelihood), 1),
            middle(|trial| Some(trial.shortfall?[0]), 1),
            middle(|trial| Some(trial.shortfall?[1]), 2),
        ]);
        firsts.push(trials.swap_remove(0).model);
    }
    let method = format!(
        "Medians over {} seeds. Each 1-24-36 net learns from {TRAINING_IMAGES} images at its defaults, with Gaussian pixels, and is judged on {images} \
         new ones. A cause is found when some unit's weights have a cosine above 0.9 with it, either way up. The top unit votes by its recognition \
         weights if it has any, and else by its posterior. The cost of recognition is the annealed log-likelihood less the variational bound: the \
         nats by which guesses differ from the posterior. The error ratio is the squared error of an image redrawn from a guess, over that from a \
         posterior draw. The paper says that wake-sleep needs much tweaking on the bars, and consistently fails on the stereo pairs.",
        effort.seeds
    );
    let mut findings = Findings::new("Wake-sleep and explaining away", method, table);
    tasks
        .iter()
        .zip(firsts.chunks(LEARNERS.len()))
        .try_for_each(|(task, models)| task.draw(models, &mut findings, run))?;
    Ok(findings)
}

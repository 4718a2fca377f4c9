//! The protocol that sections 8 and 9 share: a 1-24-36 net learns from 1000 images of two classes,
//! and its top unit is judged on new ones.

use barlow::{
    Data, InferOptions, RectifiedGaussianNet, Result, Run,
    model::{Move, Start, descending},
    prelude::*,
    rectified::{Learning, Options, Unit},
};
use barlow_report::{Contrast, Picture, Section};
use ndarray::{Array2, Axis};

use crate::{Effort, Findings, seeds::Seeds};

pub(crate) const TRAINING_IMAGES: usize = 1000;

type Images = (Array2<f64>, Vec<bool>);

/// Images and their classes, from a count and a seed.
pub(crate) type Generate<'a> = &'a (dyn Fn(usize, u64) -> Result<Images> + Sync);

pub(crate) struct Task<'a> {
    pub title: &'static str,
    pub generate: Generate<'a>,
    /// The true causes, a row each: those of the first class, then those of the second.
    pub parts: Array2<f64>,
    pub shape: [usize; 2],
    /// The numbers of the paper's figures of images and of weights.
    pub figures: [usize; 2],
    /// The names of the columns that describe the features, and their values over the seeds.
    pub feature_columns: [&'static str; 2],
    pub describe: fn(&[Trial]) -> [String; 2],
    /// The paper's entries for those columns, and for one draw.
    pub published: [&'static str; 3],
    pub remark: &'static str,
}

/// One fit, and how it fared.
pub(crate) struct Trial {
    net: RectifiedGaussianNet,
    /// The cosine of each unit's weights (rows) with each true cause.
    pub cosines: Array2<f64>,
    /// The variance that each unit adds to the new images.
    pub explained: Vec<f64>,
    /// The top unit's success on the class that it is active for, and on the other.
    one_draw: [f64; 2],
    majority: f64,
    split_mean: f64,
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The share of each class that is guessed rightly, with the class that `true` guesses first.
/// Which class that is, the training images decide.
pub(crate) fn success(training: (&[bool], &[bool]), guesses: &[bool], classes: &[bool]) -> ([f64; 2], f64) {
    let agreeing = training.0.iter().zip(training.1).filter(|(guess, class)| guess == class).count();
    let flipped = 2 * agreeing < training.0.len();
    let tally = |wanted: bool| {
        let of_class = guesses.iter().zip(classes).filter(|&(_, &class)| (class != flipped) == wanted);
        of_class.fold((0.0, 0.0), |(right, all), (&guess, _)| (right + f64::from(guess == wanted), all + 1.0))
    };
    let (on, off) = (tally(true), tally(false));
    ([on.0 / on.1, off.0 / off.1], (on.0 + off.0) / (on.1 + off.1))
}

pub(crate) fn unit_rows(rows: &Array2<f64>) -> Array2<f64> {
    rows / &rows
        .pow2()
        .sum_axis(Axis(1))
        .mapv(|square| square.sqrt().max(f64::MIN_POSITIVE))
        .insert_axis(Axis(1))
}

impl Task<'_> {
    fn trial(&self, learning: Learning, top: Unit, images: usize, run: &Run) -> Result<Trial> {
        let (training, training_classes) = (self.generate)(TRAINING_IMAGES, run.seed)?;
        let (new, classes) = (self.generate)(images, !run.seed)?;
        let sets = [Data::rows(training)?, Data::rows(new)?];
        let net = Options {
            hidden: vec![24, 1],
            units: Some(vec![Unit::Rectified, top]),
            learning,
            ..Options::default()
        }
        .fit(&sets[0], run)?;

        let infer = |options: InferOptions| {
            Ok([net.infer(&sets[0], &options, run)?, net.infer(&sets[1], &options, run)?])
        };
        let brief = infer(InferOptions {
            n_draws: 1,
            warmup: 9,
            thin: 1,
            moves: Some(vec![Move::Gibbs]),
            start: Some(Start::Prior),
            keep_draws: true,
        })?;
        let full = infer(InferOptions::default())?;
        let judge = |[training, new]: [Vec<bool>; 2]| success((&training, &training_classes), &new, &classes);
        let threshold = median(full[0].layers[1].mean.iter().copied());
        let components = net.components();
        Ok(Trial {
            one_draw: judge(brief.each_ref().map(|posterior| {
                posterior.layers[1].draws.iter().flatten().map(|&output| output > 0.0).collect()
            }))
            .0,
            majority: judge(
                full.each_ref()
                    .map(|posterior| posterior.layers[1].active.iter().map(|&active| active > 0.5).collect()),
            )
            .1,
            split_mean: judge(
                full.each_ref()
                    .map(|posterior| posterior.layers[1].mean.iter().map(|&mean| mean > threshold).collect()),
            )
            .1,
            explained: (full[1].layers[0].mean.var_axis(Axis(0), 0.0) * components.pow2().sum_axis(Axis(1)))
                .to_vec(),
            cosines: unit_rows(&components).dot(&unit_rows(&self.parts).t()),
            net,
        })
    }

    pub fn reproduce(&self, effort: Effort, run: &Run) -> Result<Findings> {
        let tops =
            [("rectified", Unit::Rectified), ("saturating", Unit::Saturating), ("probit", Unit::Probit)];
        let learners = [("em", Learning::Em), ("delta", Learning::Delta)];
        let seeds = Seeds::new(effort, tops.len() * learners.len(), run);
        let row = |cells: &[&[&str]]| cells.concat().into_iter().map(String::from).collect::<Vec<_>>();
        let mut table = vec![
            row(&[
                &["learner", "top unit"],
                &self.feature_columns,
                &["one draw: on / off", "posterior majority", "posterior mean"],
            ]),
            row(&[&["paper", "not stated"], &self.published, &["-", "-"]]),
        ];
        let mut drawn = Vec::new();
        for (learner, learning) in learners {
            for (top_name, top) in tops {
                let mut trials = seeds.each(|run| self.trial(learning, top, effort.images, run))?;
                let percent =
                    |value: fn(&Trial) -> f64| format!("{:.1}%", 100.0 * median(trials.iter().map(value)));
                let [first, second] = (self.describe)(&trials);
                let one_draw = format!(
                    "{} / {}",
                    percent(|trial| trial.one_draw[0]),
                    percent(|trial| trial.one_draw[1])
                );
                table.push(row(&[&[
                    learner,
                    top_name,
                    &first,
                    &second,
                    &one_draw,
                    &percent(|trial| trial.majority),
                    &percent(|trial| trial.split_mean),
                ]]));
                if top == Unit::Saturating {
                    drawn.push((learner, trials.swap_remove(0).net));
                }
            }
        }

        let method = format!(
            "Medians over {} seeds, each judged on {} new images. One draw is the top unit's state after 10 sweeps: how often it is active \
             for its class, and inactive for the other. The posterior mean is split at its median over the training images. {}",
            effort.seeds, effort.images, self.remark
        );
        let mut findings = Findings::new(self.title, method, table);
        for (learner, net) in drawn {
            self.draw(learner, &net, &mut findings, run)?;
        }
        Ok(findings)
    }

    fn draw(
        &self,
        learner: &str,
        net: &RectifiedGaussianNet,
        findings: &mut Findings,
        run: &Run,
    ) -> Result<()> {
        let ([images, weights], across) = (self.figures, if self.shape[0] == self.shape[1] { 6 } else { 2 });
        let (data, samples) = ((self.generate)(24, run.seed)?.0, net.sample(24, run)?.data);
        let mosaic = |rows: &Array2<f64>, contrast| {
            Picture::mosaic(rows.view(), [1, self.shape[0], self.shape[1], 1], across, contrast, 460)
        };
        let contrast = Contrast::spanning(data.view());
        let panels = vec![
            findings.picture(&format!("{images}a-{learner}"), "a) Data", &mosaic(&data, contrast)),
            findings.picture(
                &format!("{images}b-{learner}"),
                "b) Generated by the model",
                &mosaic(&samples, contrast),
            ),
        ];
        findings.page.sections.push(Section::new(
            format!("Figure {images}, learned by {learner}"),
            "The first seed, with a saturating top unit.",
            panels,
        ));

        let top = net.upper_weights().remove(0).reversed_axes();
        let order = descending(top.column(0));
        let biases = net.parameters().any::<ndarray::Ix1>("biases.1")?.insert_axis(Axis(1));
        let [top, biases, components] =
            [top, biases, net.components()].map(|rows| rows.select(Axis(0), &order));
        let squares = |values: &Array2<f64>| {
            Picture::mosaic(values.view(), [1; 4], across, Contrast::signed(values.view()), 28 * across)
        };
        let panels = vec![
            findings.picture(&format!("{weights}a-{learner}"), "a) From the top unit", &squares(&top)),
            findings.picture(&format!("{weights}b-{learner}"), "b) Biases", &squares(&biases)),
            findings.picture(
                &format!("{weights}c-{learner}"),
                "c) Weights to the pixels",
                &mosaic(&components, Contrast::signed(components.view())),
            ),
        ];
        let text = "The 24 middle units, in order of their weight from the top unit. White is positive, grey zero and black negative.";
        findings.page.sections.push(Section::new(
            format!("Figure {weights}, learned by {learner}"),
            text,
            panels,
        ));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_training_images_alone_decide_which_class_a_unit_stands_for() {
        let (guesses, classes) = ([true, true, true, false], [true, true, false, false]);
        assert_eq!(success((&[true], &[true]), &guesses, &classes), ([1.0, 0.5], 0.75));
        assert_eq!(success((&[true], &[false]), &guesses, &classes), ([0.5, 0.0], 0.25));
    }
}

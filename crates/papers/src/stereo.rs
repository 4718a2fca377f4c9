//! Section 9 of Hinton and Ghahramani (1997): depth in simplified stereo pairs.

use barlow::{Result, Run, datasets::Stereo};
use ndarray::{ArrayView1, s};

use crate::{
    Effort, Findings,
    toy::{Task, Trial, median},
};

/// How many units detect leftward disparity, and how many rightward.
fn detectors(trial: &Trial) -> [f64; 2] {
    let half = trial.cosines.ncols() / 2;
    let best = |cosines: ArrayView1<f64>| cosines.fold(0.0, |best: f64, &cosine| best.max(cosine));
    let mut counts = [0.0; 2];
    for unit in trial.cosines.outer_iter() {
        let (left, right) = (best(unit.slice(s![..half])), best(unit.slice(s![half..])));
        counts[usize::from(right > left)] += f64::from(left.max(right) > 0.8);
    }
    counts
}

fn describe(trials: &[Trial]) -> [String; 2] {
    [0, 1].map(|side| {
        let counts = || trials.iter().map(|trial| detectors(trial)[side]);
        format!(
            "{} ({} to {})",
            median(counts()),
            counts().fold(f64::MAX, f64::min),
            counts().fold(0.0, f64::max)
        )
    })
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let stereo = Stereo::default();
    let task = Task {
        title: "Stereo disparity",
        generate: &|count, seed| stereo.generate(count, seed),
        parts: stereo.dots(),
        shape: [2, stereo.size],
        figures: [10, 11],
        feature_columns: ["left detectors", "right detectors"],
        describe,
        published: ["12", "12", "87% / 91%"],
        remark: "A unit detects the disparity of the dot that its weights are most like, if their cosine is above 0.8.",
    };
    task.reproduce(effort, run)
}

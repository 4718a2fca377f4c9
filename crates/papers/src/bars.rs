//! Section 8 of Hinton and Ghahramani (1997): noisy bars.

use barlow::{Result, Run, datasets::Bars};

use crate::{
    Effort, Findings,
    toy::{Task, Trial, median},
    unit,
};

fn describe(trials: &[Trial]) -> [String; 2] {
    let found_all = |trial: &&Trial| {
        trial.cosines.columns().into_iter().all(|bar| bar.iter().any(|&cosine| cosine > 0.9))
    };
    let spare = |trial: &Trial| {
        let mut explained = trial.explained.clone();
        explained.sort_by(|a, b| b.total_cmp(a));
        explained[trial.cosines.ncols()..].iter().sum::<f64>() / explained.iter().sum::<f64>()
    };
    [
        format!("{} of {} seeds", trials.iter().filter(found_all).count(), trials.len()),
        format!("{:.2}%", 100.0 * median(trials.iter().map(spare))),
    ]
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let bars = Bars::default();
    let task = Task {
        title: "Noisy bars",
        generate: &|count, seed| bars.generate(count, seed),
        parts: bars.bars(),
        shape: [bars.size; 2],
        figures: [7, 8],
        feature_columns: ["all 12 bars", "spare units"],
        describe,
        published: ["yes", "inactive", "85% / 89%"],
        remark: "A bar is found when some unit's weights have a cosine above 0.9 with it. Spare units are the 12 weakest, with their share \
                 of the explained variance. One image in eight is blank, so no judge can pass about 92.7%.",
    };
    let mut findings = task.reproduce(effort, run)?;
    unit::draw(&mut findings);
    Ok(findings)
}

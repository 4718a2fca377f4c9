//! Multipliers that persist in time, on video and on speech.

use barlow::{
    Data, InferOptions, Result, Run, hierarchy,
    model::{Method, ScoreOptions},
    prelude::*,
    prepare::{Preprocessing, Whitening},
};
use barlow_report::{Chart, Section, Series};
use ndarray::{Array1, Axis, Ix1, s};

use crate::{Effort, Findings, mean_and_error};

/// Rows overlap in what they say, so errors come from the means of blocks of this many.
const BLOCK: usize = 200;
const SHOWN_STEPS: usize = 80;

/// A line of the table, and one multiplier's course under each prior. Rows that follow each other are `stride` apart.
fn compare(
    name: &str,
    [training, held_out]: [&Data; 2],
    preprocessing: Preprocessing,
    stride: usize,
    run: &Run,
) -> Result<(Vec<String>, Chart)> {
    let fit = |temporal| {
        hierarchy::Options { temporal, preprocessing: preprocessing.clone(), ..Default::default() }
            .fit(training, run)
    };
    let models = [fit(false)?, fit(true)?];
    let bound = |index: usize| models[index].likelihood_by(held_out, &ScoreOptions::by(Method::Bound), run);
    let [plain, slow] = [bound(0)?, bound(1)?];
    let gains: Array1<f64> = (&slow.values - &plain.values)
        .exact_chunks(BLOCK)
        .into_iter()
        .map(|block| block.sum() / BLOCK as f64)
        .collect();
    let persistence = models[1].parameters().any::<Ix1>("persistence")?;
    let line = vec![
        name.into(),
        format!("{:.2}", plain.mean()),
        format!("{:.2}", slow.mean()),
        mean_and_error(&gains),
        format!("{:.2}", persistence[0]),
    ];

    // The same weights with and without their persistence show what it adds.
    let mut saved = models[1].save();
    saved.arrays.put("persistence", Array1::zeros(persistence.len()));
    let unit = 2.min(persistence.len() - 1);
    let course = |label, model: &dyn Model| {
        let means = model.as_infer()?.infer(held_out, &InferOptions::default(), run)?.layers.remove(1).mean;
        let steps = means.slice(s![stride / 2..;stride, unit]);
        Ok(Series {
            label,
            points: (0..SHOWN_STEPS)
                .zip(steps.iter().skip(steps.len().saturating_sub(SHOWN_STEPS) / 2))
                .map(|(step, &mean)| (step as f64, mean))
                .collect(),
            ..Series::default()
        })
    };
    let series = vec![course("each step alone", &*saved.restore()?)?, course("persisting", &models[1])?];
    Ok((line, Chart { axes: ["time step".into(), format!("multiplier {}", unit + 1)], series }))
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let (whitened, mut found) =
        (Preprocessing { whitening: Some(Whitening::Zca), ..Preprocessing::default() }, Vec::new());
    if let Some((video, [count, height, width, _])) =
        effort.video.and_then(|video| Some((video, video.shapes().next()?)))
    {
        let frames = Preprocessing::default()
            .patches(video)?
            .into_shape_with_order((count, height, width))
            .expect("one grey video");
        let (early, late) = frames.view().split_at(Axis(0), 5 * count / 7);
        let parts = [Data::images(vec![early.into()], None)?, Data::images(vec![late.into()], None)?];
        let patches = Preprocessing { patch: Some(8), remove_mean: true, ..whitened.clone() };
        found.push(compare("video", parts.each_ref(), patches, height.div_ceil(8) * width.div_ceil(8), run)?);
    }
    if let Some(speech) = effort.speech {
        found.push(compare(
            "speech",
            speech.split_last()?.each_ref(),
            Preprocessing { window: Some(64), ..whitened },
            1,
            run,
        )?);
    }
    let mut method = "Held-out lower bounds, in nats a row, of hierarchies with and without the temporal prior. Video rows are 8 x 8 patches, and the last \
                      two sevenths of the frames are held out. Speech rows are 64 samples, and the last speaker is held out."
        .to_owned();
    if found.len() < 2 {
        method += " Video or speech was left out; --data can name a folder with video/cockatoo_grey.npy and audio/speech_*.wav.";
    }
    let header = ["data", "independent", "temporal", "gain", "persistence of the strongest"]
        .map(String::from)
        .to_vec();
    let mut findings = Findings::new(
        "Slow multipliers",
        method,
        [header].into_iter().chain(found.iter().map(|found| found.0.clone())).collect(),
    );
    findings.page.lead = "A prior under which each multiplier changes slowly.".into();
    let panels = found
        .iter()
        .map(|(line, chart)| {
            findings.chart(&format!("slow-{}", line[0]), &format!("On held-out {}", line[0]), chart)
        })
        .collect();
    findings.page.sections.push(Section::new(
        "One multiplier over time",
        "Its posterior mean under the temporal model, with and without the persistence.",
        panels,
    ));
    Ok(findings)
}

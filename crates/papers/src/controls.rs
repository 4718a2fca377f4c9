//! Figure 9 of Hinton and Ghahramani (1997): what factor analysis and a mixture make of the bars.

use barlow::{
    Data, Result, Run,
    datasets::Bars,
    factor_analysis,
    gaussian_mixture::{self, Covariance},
    prelude::*,
    prepare::Preprocessing,
};
use barlow_report::{Contrast, Picture, Section};
use ndarray::{Array2, Axis};

use crate::{
    Effort, Findings,
    toy::{TRAINING_IMAGES, median, unit_rows},
};

const UNITS: usize = 24;

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let (bars, mut trials, mut first) = (Bars::default(), [Vec::new(), Vec::new()], Vec::new());
    let preprocessing = Preprocessing { image_shape: Some(vec![bars.size; 2]), ..Preprocessing::default() };
    let factors = factor_analysis::Options {
        n_components: Some(UNITS),
        preprocessing: preprocessing.clone(),
        ..Default::default()
    };
    let mixture = gaussian_mixture::Options {
        n_components: UNITS,
        covariance_type: Covariance::SharedDiag,
        preprocessing,
        ..Default::default()
    };
    for seed in (run.seed..).take(effort.seeds) {
        let (training, new) = (
            Data::rows(bars.generate(TRAINING_IMAGES, seed)?.0)?,
            Data::rows(bars.generate(effort.images, !seed)?.0)?,
        );
        let run = Run { seed, ..*run };
        let models: [Box<dyn Model>; 2] =
            [Box::new(factors.fit(&training, &run)?), Box::new(mixture.fit(&training, &run)?)];
        for (model, trials) in models.iter().zip(&mut trials) {
            let (features, codes) = (model.components(), model.transform(&new, &run)?);
            let cosines = unit_rows(&features).dot(&unit_rows(&bars.bars()).t());
            let single =
                cosines.outer_iter().filter(|unit| unit.iter().any(|cosine| cosine.abs() > 0.9)).count();
            let used = codes.abs().sum_axis(Axis(1)).pow2() / codes.pow2().sum_axis(Axis(1));
            trials.push([single as f64, median(used), model.as_score()?.likelihood(&new, &run)?.mean()]);
            first.extend((first.len() < 2).then_some(features));
        }
    }

    let header = ["model", "paper", "units that are one bar", "units that a code uses", "nats per new image"];
    let row = |(words, trials): ([&str; 2], &Vec<[f64; 3]>)| {
        words
            .map(String::from)
            .into_iter()
            .chain((0..3).map(|at| format!("{:.1}", median(trials.iter().map(|trial| trial[at])))))
            .collect()
    };
    let words = [["24 factors", "distributed, not sparse"], ["24 Gaussians", "sparse, not distributed"]];
    let table = [header.map(String::from).to_vec()]
        .into_iter()
        .chain(words.into_iter().zip(&trials).map(row))
        .collect();
    let method = format!(
        "Medians over {} seeds, each judged on {} new images. A unit is one bar if their cosine is above 0.9. A code uses (sum of sizes)^2 / \
         (sum of squares) units. The Gaussians share one diagonal covariance.",
        effort.seeds, effort.images
    );
    let mut findings = Findings::new("Controls on the bars", method, table);
    let mosaic = |rows: &Array2<f64>, contrast| {
        Picture::mosaic(rows.view(), [1, bars.size, bars.size, 1], 6, contrast, 460)
    };
    let panels = vec![
        findings.picture(
            "9a",
            "a) The loadings of 24 factors",
            &mosaic(&first[0], Contrast::signed(first[0].view())),
        ),
        findings.picture(
            "9b",
            "b) The means of 24 Gaussians",
            &mosaic(&first[1], Contrast::spanning(first[1].view())),
        ),
    ];
    findings.page.sections.push(Section::new("Figure 9", "The first seed.", panels));
    Ok(findings)
}

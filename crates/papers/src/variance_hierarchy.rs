//! Karklin and Lewicki's hierarchy on natural scenes, beside sparse coding and ICA of the same size.

use barlow::{
    Data, Result, Run,
    analysis::{Gabors, Probe, fit_gabors, projective_fields, receptive_fields},
    hierarchy, ica,
    model::{Method, ScoreOptions},
    prelude::*,
    prepare::{Preprocessing, Whitening},
    sparse_coding,
};
use barlow_report::{
    Contrast, Panel, Picture, Section, gabor_section, multiplier_section, strongest_section,
};
use ndarray::Array3;

use crate::{Effort, Findings, mean_and_error, toy::median};

/// Sparse coding's bound takes a large factorisation for each of these.
const HELD_OUT: usize = 300;

fn mosaic(fields: &Array3<f64>) -> Picture {
    let (count, height, width) = fields.dim();
    let rows = fields.to_shape((count, height * width)).expect("as many values");
    Picture::mosaic(rows.view(), [1, height, width, 1], count.isqrt() * 6 / 5, Contrast::EachSigned, 1040)
}

/// The share of fields that a Gabor function fits, and the medians of their properties.
fn statistics(name: &str, gabors: &Gabors) -> Vec<String> {
    let good: Vec<_> =
        gabors.fits.iter().zip(&gabors.r2).filter(|(_, r2)| **r2 > 0.7).map(|(fit, _)| fit).collect();
    let typical = |of: fn(&barlow::analysis::Gabor) -> f64| {
        if good.is_empty() { "none".into() } else { format!("{:.2}", median(good.iter().map(|fit| of(fit)))) }
    };
    let share = format!("{:.0}%", 100.0 * good.len() as f64 / gabors.fits.len() as f64);
    vec![
        name.into(),
        share,
        typical(|fit| fit.frequency),
        typical(|fit| fit.nx()),
        typical(|fit| fit.ny()),
        typical(|fit| fit.phase.sin().abs().asin().to_degrees()),
    ]
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let ([training, other], size) = (effort.scenes.split_last()?, effort.patch * effort.patch);
    let preprocessing = Preprocessing {
        patch: Some(effort.patch),
        log: true,
        whitening: Some(Whitening::Zca),
        whiten_dims: Some(size),
        ..Preprocessing::default()
    };
    let held_out = Data::rows(preprocessing.random_patches(&other, HELD_OUT, run.seed)?)?;
    let model = hierarchy::Options { preprocessing: preprocessing.clone(), ..Default::default() }
        .fit(&training, run)?;
    let sparse = sparse_coding::Options { preprocessing: preprocessing.clone(), ..Default::default() }
        .fit(&training, run)?;
    let unmixing = ica::Options { preprocessing, ..Default::default() }.fit(&training, run)?;

    let bound = ScoreOptions::by(Method::Bound);
    let (own, mut table) = (
        model.likelihood_by(&held_out, &bound, run)?,
        vec![["model", "held-out nats a patch", "kind", "less the hierarchy's"].map(String::from).to_vec()],
    );
    for (name, found) in [
        ("variance hierarchy", own.clone()),
        ("sparse coding", sparse.likelihood_by(&held_out, &bound, run)?),
        ("ICA", unmixing.likelihood(&held_out, run)?),
    ] {
        table.push(vec![
            name.into(),
            format!("{:.1}", found.mean()),
            format!("{:?}", found.kind).to_lowercase(),
            mean_and_error(&(&found.values - &own.values)),
        ]);
    }
    let method = format!(
        "{size} features for whitened {0} x {0} patches of log intensity, and {1} multipliers. The patches are from {2}, whose last image is held out \
         and gives {HELD_OUT}. A bound is below the true likelihood. ICA is sparse coding without noise, and its likelihood is exact.",
        effort.patch,
        size.div_ceil(4),
        effort.scenes_name
    );
    let mut findings = Findings::new("The variance hierarchy", method, table);
    findings.page.lead = "Features, and multipliers that set their variances, learned together.".into();

    let (projective, probe) =
        (projective_fields(&model)?, Probe { count: Some(100 * size), ..Probe::default() });
    let receptive = [receptive_fields(&model, &probe, run)?, receptive_fields(&sparse, &probe, run)?];
    let panels = vec![
        findings.picture("hierarchy-projective", "Projective", &mosaic(&projective)),
        findings.picture("hierarchy-receptive", "Receptive, by noise", &mosaic(&receptive[0])),
    ];
    findings.page.sections.push(Section::new("Features", "Each has its own contrast.", panels));

    let gabors = [fit_gabors(receptive[0].view(), run)?, fit_gabors(receptive[1].view(), run)?];
    let (section, [positions, waves]) = multiplier_section(&model.upper_weights()[0], &gabors[0]);
    findings.files.extend([
        ("figure-multipliers-position.png".into(), positions.png()),
        ("figure-multipliers-frequency.png".into(), waves.png()),
    ]);
    findings.page.sections.push(section);
    if let Some((section, maps)) = strongest_section(&model, &other, run)? {
        findings.files.push(("figure-strongest-units.png".into(), maps.png()));
        findings.page.sections.push(section);
    }
    let header =
        ["receptive fields", "Gabor r2 above 0.7", "cycles a pixel", "nx", "ny", "phase (0 even, 90 odd)"]
            .map(String::from)
            .to_vec();
    let lines =
        [header, statistics("variance hierarchy", &gabors[0]), statistics("sparse coding", &gabors[1])];
    let cells = lines.map(|line| line.into_iter().map(Into::into).collect()).into();
    findings.page.sections.push(Section::new(
        "Beside sparse coding",
        "Medians over the fields that a Gabor function fits.",
        vec![Panel::table("", cells)],
    ));
    for (name, (fields, gabors)) in
        ["the hierarchy", "sparse coding"].iter().zip(receptive.iter().zip(&gabors))
    {
        findings.page.sections.push(gabor_section(
            &format!("Receptive fields of {name}"),
            fields.view(),
            gabors,
        ));
    }
    Ok(findings)
}

//! The report on a fitted model.

use barlow::{
    Data, Error, InferOptions, Result, Run,
    analysis::{fit_gabors, projective_fields},
    model::{Accuracy, Fit, Kind, Method, Model, Samples, ScoreOptions},
    rectified,
};
use ndarray::{Array2, Axis, s};

use crate::{
    Cell, Chart, Contrast, Page, Panel, Section, Series, clusters, factors, fields,
    gallery::{Gallery, brief},
    multiplier_section,
    net::Study,
    scales, sources, strongest_section,
};

/// Statistics come from this many rows of the data, and of the model's own samples.
pub(crate) const ROWS: usize = 512;
/// A rectified net is slow to score, so its rows times its lowest units stay within this.
const ANNEALED_UNITS: usize = 8192;
pub(crate) const MOST_FEATURES: usize = 1024;
pub(crate) const FULL_WIDTH: usize = 1040;

/// The headline facts about a model.
pub fn summary_facts(model: &dyn Model) -> Vec<(String, String)> {
    let layout = model.preparation().layout();
    let sizes = [model.components().nrows()]
        .into_iter()
        .chain(model.upper_weights().into_iter().map(|weights| weights.nrows()));
    let mut facts = vec![
        (
            "Data",
            match (layout.image_shape, layout.row_shape()) {
                (Some(_), [_, height, width, 1]) => format!("{height} x {width} pixels"),
                (Some(_), [_, height, width, channels]) => {
                    format!("{height} x {width} pixels, {channels} channels")
                }
                (None, [.., 1]) => "1 column".into(),
                (None, [.., columns]) => format!("{columns} columns"),
            } + &if layout.window > 1 { format!(", {} time steps", layout.window) } else { String::new() },
        ),
        ("Hidden units", sizes.map(|size| size.to_string()).collect::<Vec<_>>().join(" + ")),
    ];
    if layout.modelled < layout.columns {
        facts.push(("Directions modelled", layout.modelled.to_string()));
    }
    if let Some(outcome) = model.outcome() {
        facts.push(("Rows available", outcome.rows.to_string()));
        facts.extend(
            (outcome.history.len() > 1)
                .then(|| ("Learning", format!("{}, at pass {}", outcome.stop, outcome.history.len()))),
        );
    }
    facts.into_iter().map(|(label, value)| (label.into(), value)).collect()
}

/// The report. With `data`, it also shows how the model explains those rows.
pub fn model_report(model: &dyn Model, data: Option<&Data>, run: &Run) -> Result<Page> {
    let header = model.header();
    let rows = data.map(|data| model.preparation().raw_rows(data, Some(ROWS))).transpose()?;
    let seen = rows.as_ref().map(|rows| Data::rows(rows.view())).transpose()?;
    let samples = model.as_sample()?.sample(ROWS, run)?;
    let gallery = Gallery::new(&header.preprocessing, samples.data.view());
    let mut page = Page {
        title: Kind::named(&header.model)?.class.into(),
        facts: summary_facts(model),
        ..Page::default()
    };
    let compare =
        |codes: Option<&Array2<f64>>| comparison(model, &gallery, rows.as_ref().zip(codes), &samples);

    let (arrays, layout) = (model.parameters(), &header.preprocessing);
    let (has_sources, is_rectified) = (arrays.has("scales"), header.model == rectified::Options::NAME);
    if let Ok(scorer) = model.as_score() {
        let units = samples.causes[0].ncols();
        // A bound costs about this many multiplications for each row and round.
        let is_affordable =
            !has_sources || units.min(layout.modelled).pow(2) * (units + layout.modelled) < 1 << 23;
        let score = |seen: &Data| {
            if is_rectified {
                let few = model.preparation().raw_rows(seen, Some((ANNEALED_UNITS / units).max(2)))?;
                scorer.likelihood(&Data::rows(few)?, run)
            } else if has_sources || arrays.has("multipliers") {
                scorer.likelihood_by(seen, &ScoreOptions::by(Method::Bound), run)
            } else {
                scorer.likelihood(seen, run)
            }
        };
        match seen.as_ref().filter(|_| is_affordable).map(score) {
            Some(Ok(likelihood)) => {
                let (mean, error) = (brief(likelihood.mean()), brief(likelihood.standard_error()));
                let bound = match likelihood.kind {
                    Accuracy::Exact => "",
                    Accuracy::Bound => "at least ",
                    Accuracy::Estimate => "about ",
                };
                page.facts.push((
                    format!("Log-likelihood, on {} rows", likelihood.values.len()),
                    format!("{bound}{mean} ± {error} nats a row"),
                ));
            }
            None | Some(Err(Error::Model(_))) => {}
            Some(Err(error)) => return Err(error),
        }
    }
    if !arrays.has("weights.0") {
        let codes = seen.map(|seen| model.transform(&seen, run)).transpose()?;
        page.sections = match (model.as_predict(), &rows) {
            (Ok(_), Some(rows)) => clusters::sections(model, &gallery, rows.view(), "the data", run)?,
            (Ok(_), None) => clusters::sections(model, &gallery, samples.data.view(), "samples", run)?,
            (Err(_), _) if !model.is_additive() => scales::sections(model, &gallery, codes.as_ref()),
            (Err(_), _) if has_sources || arrays.has("multipliers") => {
                sources::sections(model, &gallery, codes.as_ref(), &mut page.facts)
            }
            (Err(_), _) => factors::sections(model, &gallery, &mut page.facts),
        };
        if let Ok(weights) = arrays.any("multipliers") {
            let has_places = matches!(layout.row_shape(), [1, 4..=64, 4..=64, 1]);
            page.sections.push(if has_places {
                multiplier_section(&weights, &fit_gabors(projective_fields(model)?.view(), run)?).0
            } else {
                let text = "What each multiplier adds to the features' log variances, strongest first. The features run across.";
                Section::new("Multiplier fields", text, vec![factors::features(&Gallery::Strips, &weights)])
            });
            page.sections.extend(
                data.map(|data| strongest_section(model, data, run))
                    .transpose()?
                    .flatten()
                    .map(|found| found.0),
            );
        }
        page.sections.push(compare(codes.as_ref())?);
    } else {
        let posterior =
            seen.map(|seen| model.as_infer()?.infer(&seen, &InferOptions::default(), run)).transpose()?;
        let recognition = arrays.any("recognition_weights.0").ok();
        let study = Study {
            gallery: &gallery,
            components: model.components(),
            recognition,
            sheet_width: header
                .options
                .get("sheet")
                .and_then(|shape| shape[1].as_u64())
                .map(|width| width as usize),
            is_binary: layout.binary.is_some(),
            samples: &samples,
            posterior,
        };
        // The rate model's units are never off.
        let has_sparsity = !arrays.has("recognition_variances");
        let active = format!("{:.0}% of the lowest layer", 100.0 * study.activity(0).mean().unwrap_or(0.0));
        page.facts.extend(has_sparsity.then(|| ("Active at once".into(), active)));
        page.sections.push(study.features());
        page.sections.extend(
            model.upper_weights().iter().enumerate().map(|(level, weights)| study.groups(level, weights)),
        );
        page.sections.push(compare(study.posterior.as_ref().map(|posterior| &posterior.layers[0].mean))?);
        page.sections.extend(has_sparsity.then(|| study.sparsity()));
    }
    page.sections.extend(fields::sections(model, run)?);
    page.notices.extend(header.fit.iter().flat_map(|outcome| outcome.notices.clone()));
    if let Some(outcome) = header.fit.as_ref().filter(|outcome| outcome.history.len() > 1) {
        let points = outcome.history.iter().zip(1..).map(|(&value, pass)| (f64::from(pass), value)).collect();
        let chart = Chart {
            axes: [
                "pass".into(),
                if outcome.objective.contains("nats") { "nats per row" } else { "objective" }.into(),
            ],
            series: vec![Series { points, ..Series::default() }],
        };
        let caveat = ", estimated from samples. A bound can dip while the fit improves, when causes come to compete more";
        let text = format!("The {}{}.", outcome.objective, if is_rectified { caveat } else { "" });
        page.sections.push(Section::new(
            "Learning curve",
            text,
            vec![Panel::chart(format!("Seed {}: {}", outcome.seed, outcome.stop), &chart)],
        ));
    }
    let options: Vec<_> = header
        .spelled_options()?
        .into_iter()
        .map(|(name, value)| vec![Cell::from(name), value.into()])
        .collect();
    let table =
        |part: &[Vec<Cell>]| Panel::table("", [&[vec!["option".into(), "value".into()]], part].concat());
    page.sections.push(Section::new(
        "Options",
        "As stored with the model. ",
        options.chunks(6).map(table).collect(),
    ));
    Ok(page)
}

/// `seen` are rows of the user's data, and their codes.
fn comparison(
    model: &dyn Model,
    gallery: &Gallery,
    seen: Option<(&Array2<f64>, &Array2<f64>)>,
    samples: &Samples,
) -> Result<Section> {
    let count = if gallery.has_pictures() { 36 } else { 8 };
    let mut sets = Vec::new();
    if let Some((rows, codes)) = seen {
        let spread: Vec<usize> =
            (0..rows.nrows()).step_by((rows.nrows() / count).max(1)).take(count).collect();
        sets.push(("Data", rows.select(Axis(0), &spread)));
        sets.push(("Reconstructions", model.inverse_transform(codes.select(Axis(0), &spread).view())?));
    }
    sets.push(("Samples from the model", samples.data.slice(s![..count, ..]).to_owned()));
    let mut text = "A reconstruction redraws a row from its inferred causes. Samples are new rows, drawn from the model.".to_owned();
    if removes_mean(model) {
        text += " Each row is shown less its own mean.";
        for mut row in sets.iter_mut().flat_map(|(_, rows)| rows.outer_iter_mut()) {
            let (sum, count) =
                row.iter().filter(|x| !x.is_nan()).fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
            row -= sum / count;
        }
    }
    let contrast = Contrast::spanning(sets[0].1.view());
    let panels = sets
        .iter()
        .map(|(caption, rows)| gallery.rows(caption, rows.view(), contrast, 6, FULL_WIDTH / 3 - 12));
    Ok(Section::new(
        if seen.is_some() { "Data, reconstructions and samples" } else { "Samples" },
        text,
        panels.collect(),
    ))
}

pub(crate) fn removes_mean(model: &dyn Model) -> bool {
    model.header().options.get("remove_mean").is_some_and(|removed| removed == true)
}

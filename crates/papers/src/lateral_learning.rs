//! Sections 7.4 and 7.5 of Hinton and Ghahramani (1997): inference on learned connections, and on short ones.

use barlow::{
    Data, InferOptions, Key, RectifiedGaussianNet, Result, Run,
    datasets::{Bars, Stereo},
    model::{Arrays, LayerPosterior},
    prelude::*,
    prepare::Preprocessing,
    rectified::{Connections, Options},
};
use barlow_report::{Contrast, Picture, Section};
use ndarray::{Array2, Axis, Ix1, Ix2};
use rand::seq::SliceRandom;

use crate::{Effort, Findings, toy::TRAINING_IMAGES};

const JUDGED_IMAGES: usize = 500;
const UNITS: usize = 64;
const FIELD_RADIUS: f64 = 3.0;

fn lowest(net: &RectifiedGaussianNet, images: &Data, run: &Run) -> Result<LayerPosterior> {
    Ok(net
        .infer(images, &InferOptions { n_draws: 1000, ..InferOptions::default() }, run)?
        .layers
        .swap_remove(0))
}

/// How far these means lie from a posterior's, in its standard deviations.
fn shift(means: &Array2<f64>, right: &LayerPosterior) -> String {
    format!("{:.2}", ((means - &right.mean).pow2().sum() / right.sd.pow2().sum()).sqrt())
}

fn error(found: &Array2<f64>, right: &Array2<f64>) -> String {
    format!("{:.2}%", 100.0 * ((found - right).pow2().sum() / right.pow2().sum()).sqrt())
}

/// The lowest layer's recognition and lateral weights.
fn computed(parameters: &Arrays) -> Result<[Array2<f64>; 2]> {
    let weights = parameters.any::<Ix2>("weights.0")?;
    let recognition = &weights / &parameters.any::<Ix1>("variances.0")?;
    let lateral = recognition.dot(&weights.t());
    Ok([recognition, lateral])
}

fn square(matrix: &Array2<f64>) -> Picture {
    let side = matrix.nrows();
    Picture::mosaic(
        matrix.flatten().view().insert_axis(Axis(0)),
        [1, side, side, 1],
        1,
        Contrast::EachSigned,
        390,
    )
}

fn row(cells: [&str; 5]) -> Vec<String> {
    cells.map(String::from).to_vec()
}

/// Adds the bars net's rows to the table, and returns its computed and its learned lateral weights.
fn learning(table: &mut Vec<Vec<String>>, count: usize, run: &Run) -> Result<[Array2<f64>; 2]> {
    let (bars, other) = (Bars::default(), Run { seed: !run.seed, ..*run });
    let net = Options::default().fit(&Data::rows(bars.generate(TRAINING_IMAGES, run.seed)?.0)?, run)?;
    let (parameters, images) = (net.parameters(), Data::rows(bars.generate(count, other.seed)?.0)?);
    let ([recognition, lateral], right) = (computed(&parameters)?, lowest(&net, &images, &other)?);
    table.push(row(["bars", "computed", "-", "-", &shift(&lowest(&net, &images, run)?.mean, &right)]));
    let mut learned = lateral.clone();
    for connection_steps in [10_000, 100_000, 1_000_000, 10_000_000] {
        let options = Options { connections: Connections::Learned, connection_steps, ..Options::default() };
        let wired = options.with_parameters(&parameters)?;
        learned = wired.parameters().any("lateral.0")?;
        table.push(row([
            "bars",
            &format!("learned in {connection_steps} steps"),
            &error(&wired.parameters().any("recognition_weights.0")?, &recognition),
            &error(&learned, &lateral),
            &shift(&lowest(&wired, &images, run)?.mean, &right),
        ]));
    }
    Ok([lateral, learned])
}

/// Adds the stereo net's rows, and returns its lateral weights in order and shuffled.
fn short_range(table: &mut Vec<Vec<String>>, count: usize, run: &Run) -> Result<[Array2<f64>; 2]> {
    let (stereo, other) = (Stereo { size: UNITS / 2, ..Stereo::default() }, Run { seed: !run.seed, ..*run });
    let on_ring = Options { hidden: vec![UNITS], sheet: Some(vec![1, UNITS]), ..Options::default() };
    let preprocessing = Preprocessing { image_shape: Some(vec![2, stereo.size]), ..Preprocessing::default() };
    let net =
        Options { field_radius: Some(FIELD_RADIUS), nonnegative: true, preprocessing, ..on_ring.clone() }
            .fit(&Data::rows(stereo.generate(2 * TRAINING_IMAGES, run.seed)?.0)?, run)?;
    let images = Data::rows(stereo.generate(count, other.seed)?.0)?;

    let mut order: Vec<usize> = (0..UNITS).collect();
    order.shuffle(&mut Key::new(run.seed).named("shuffle").rng());
    let (ordered, mut shuffled) = (net.parameters(), net.parameters());
    shuffled.put("weights.0", net.components().select(Axis(0), &order));
    shuffled.put("biases.1", ordered.any::<Ix1>("biases.1")?.select(Axis(0), &order));
    for (name, parameters) in [("ordered fields", &ordered), ("shuffled fields", &shuffled)] {
        let right = lowest(&on_ring.with_parameters(parameters)?, &images, &other)?;
        for radius in [4.0, 8.0, 12.0, 32.0] {
            let cut =
                Options { lateral_radius: Some(radius), ..on_ring.clone() }.with_parameters(parameters)?;
            table.push(row([
                name,
                &format!("within {radius} places"),
                "-",
                "-",
                &shift(&lowest(&cut, &images, run)?.mean, &right),
            ]));
        }
    }
    let ([_, ordered], [_, shuffled]) = (computed(&ordered)?, computed(&shuffled)?);
    Ok([ordered, shuffled])
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let count = effort.images.min(JUDGED_IMAGES);
    let mut table =
        vec![row(["net", "connections", "recognition error", "lateral error", "posterior's shift"])];
    let ([exact, learned], [ordered, shuffled]) =
        (learning(&mut table, count, run)?, short_range(&mut table, count, run)?);
    let method = format!(
        "Errors are root mean squares, beside the computed weights. The shift is that of the lowest layer's posterior means over {count} new images, in \
         posterior standard deviations. The first row, and those with all 32 places, show what sampling alone leaves. The stereo net has {UNITS} units \
         on a ring, with weights that are positive and reach {FIELD_RADIUS} pixels."
    );
    let mut findings = Findings::new("Learned and short-range connections", method, table);
    let parts = [
        (
            "Section 7.4: the bars net",
            [("computed", "Computed", exact), ("learned", "Learned from noise", learned)],
        ),
        (
            "Section 7.5: the stereo net",
            [("ordered", "Ordered fields", ordered), ("shuffled", "Shuffled fields", shuffled)],
        ),
    ];
    for (title, matrices) in parts {
        let panels = matrices.map(|(name, caption, matrix)| {
            findings.picture(&format!("lateral-{name}"), caption, &square(&matrix))
        });
        let text = "The lateral weights between each pair of units. White inhibits, and grey is zero.";
        findings.page.sections.push(Section::new(title, text, panels.into()));
    }
    Ok(findings)
}

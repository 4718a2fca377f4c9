//! The maps of Ghahramani and Hinton (1998): disparity detectors on a ring, and natural-image features on a torus.

use barlow::{
    Data, InferOptions, Result, Run,
    datasets::Stereo,
    prelude::*,
    prepare::Preprocessing,
    rectified::{Options, Unit},
};
use barlow_report::{Contrast, Picture, Section};
use ndarray::{Array2, Axis, s};

use crate::{
    Effort, Findings,
    seeds::Seeds,
    toy::{median, success, unit_rows},
};

const PIXELS: usize = 32;
const TRAINING_IMAGES: usize = 2000;
const SIDE: usize = 10;
const PATCH: usize = 12;

struct Trial {
    components: Array2<f64>,
    /// Of leftward and of rightward disparity.
    detectors: [f64; 2],
    /// Pixels from one detector's dot to the next one's, on average.
    step: f64,
    top_unit: f64,
    matched_filter: f64,
}

/// Whether each image's dots match the leftward templates better. Cubes favour a few strong matches, as sparse dots give.
fn matched_filter(images: &Array2<f64>, dots: &Array2<f64>) -> Vec<bool> {
    let matches = images.dot(&dots.t()).mapv(|overlap| overlap.max(0.0).powi(3));
    matches.outer_iter().map(|row| row.slice(s![..PIXELS]).sum() > row.slice(s![PIXELS..]).sum()).collect()
}

fn trial(topographic: bool, images: usize, run: &Run) -> Result<Trial> {
    let stereo = Stereo { size: PIXELS, ..Stereo::default() };
    let ((training, training_classes), (new, classes)) =
        (stereo.generate(TRAINING_IMAGES, run.seed)?, stereo.generate(images, !run.seed)?);
    let options = Options {
        hidden: vec![2 * PIXELS, 1],
        units: Some(vec![Unit::Rectified, Unit::Saturating]),
        sheet: Some(vec![1, 2 * PIXELS]),
        topographic,
        nonnegative: true,
        preprocessing: Preprocessing { image_shape: Some(vec![2, PIXELS]), ..Preprocessing::default() },
        ..Options::default()
    };
    let net = options.fit(&Data::rows(training.view())?, run)?;
    let top = |images: &Array2<f64>| -> Result<Array2<f64>> {
        Ok(net.infer(&Data::rows(images.view())?, &InferOptions::default(), run)?.layers.swap_remove(1).mean)
    };
    let means = [top(&training)?, top(&new)?];
    let threshold = median(means[0].iter().copied());
    let [seen, guesses] = means.map(|means| means.iter().map(|&mean| mean > threshold).collect::<Vec<_>>());

    let components = net.components();
    let cosines = unit_rows(&components).dot(&unit_rows(&stereo.dots()).t());
    let best = |unit: ndarray::ArrayView1<f64>| {
        unit.into_iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let dots: Vec<usize> =
        cosines.outer_iter().filter_map(best).filter(|best| best.1 > 0.8).map(|best| best.0).collect();
    let apart = |(a, b): (&usize, &usize)| {
        (a % PIXELS).abs_diff(b % PIXELS).min(PIXELS - (a % PIXELS).abs_diff(b % PIXELS))
    };
    let leftward = dots.iter().filter(|&&dot| dot < PIXELS).count();
    Ok(Trial {
        detectors: [leftward as f64, (dots.len() - leftward) as f64],
        step: dots.iter().zip(dots.iter().cycle().skip(1)).map(apart).sum::<usize>() as f64
            / dots.len() as f64,
        top_unit: success((&seen, &training_classes), &guesses, &classes).1,
        matched_filter: success((&[true], &[true]), &matched_filter(&new, &stereo.dots()), &classes).1,
        components,
    })
}

/// The mean cosine between the weights of units that are so many places apart on a sheet of this width.
fn likeness(components: &Array2<f64>, width: usize, apart: usize) -> f64 {
    let (units, count) = (unit_rows(components), components.nrows());
    let across: Vec<usize> = (0..count).map(|unit| unit / width * width + (unit + apart) % width).collect();
    let down: Vec<usize> = (0..count).map(|unit| (unit + apart * width) % count).collect();
    let cosine = |others: &[usize]| (&units * &units.select(Axis(0), others)).sum() / count as f64;
    if width == count { cosine(&across) } else { cosine(&across).midpoint(cosine(&down)) }
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let header = [
        "data",
        "field",
        "neighbours' cosine",
        "half a side away",
        "detectors",
        "pixels to the next",
        "top unit",
        "matched filter",
    ];
    let published = ["stereo", "the sequel", "-", "-", "32 + 32", "ordered", "99%", "-"];
    let mut table = vec![header.map(String::from).to_vec(), published.map(String::from).to_vec()];
    let (seeds, fields, mut pictures) =
        (Seeds::new(effort, 2, run), [("fading", true), ("none", false)], Vec::new());
    for (name, topographic) in fields {
        let trials = seeds.each(|run| trial(topographic, effort.images, run))?;
        let usual = |value: &dyn Fn(&Trial) -> f64| median(trials.iter().map(value));
        table.push(vec![
            "stereo".into(),
            name.into(),
            format!("{:.2}", usual(&|trial| likeness(&trial.components, 2 * PIXELS, 1))),
            format!("{:.2}", usual(&|trial| likeness(&trial.components, 2 * PIXELS, PIXELS))),
            format!("{} + {}", usual(&|trial| trial.detectors[0]), usual(&|trial| trial.detectors[1])),
            format!("{:.1}", usual(&|trial| trial.step)),
            format!("{:.1}%", 100.0 * usual(&|trial| trial.top_unit)),
            format!("{:.1}%", 100.0 * usual(&|trial| trial.matched_filter)),
        ]);
        let line = trials[0].components.flatten().insert_axis(Axis(0));
        pictures.push((
            "stereo",
            name,
            Picture::mosaic(line.view(), [1, 2 * PIXELS, 2 * PIXELS, 1], 1, Contrast::EachSigned, 460),
        ));
    }
    for (name, topographic) in fields {
        let preprocessing =
            Preprocessing { patch: Some(PATCH), log: true, remove_mean: true, ..Preprocessing::default() };
        let options = Options {
            hidden: vec![SIDE * SIDE],
            sheet: Some(vec![SIDE; 2]),
            topographic,
            preprocessing,
            ..Options::default()
        };
        let components = options.fit(effort.scenes, run)?.components();
        let cosines = [1, SIDE / 2].map(|apart| format!("{:.2}", likeness(&components, SIDE, apart)));
        table.push(["scenes", name, &cosines[0], &cosines[1], "-", "-", "-", "-"].map(String::from).to_vec());
        pictures.push((
            "scenes",
            name,
            Picture::mosaic(components.view(), [1, PATCH, PATCH, 1], SIDE, Contrast::EachSigned, 520),
        ));
    }

    let method = format!(
        "A 1-64-64 net with positive weights to the pixels learns from {TRAINING_IMAGES} stereo pairs: medians over {} seeds, each judged on {} new ones. A detector's weights have a cosine \
         above 0.8 with a dot. From one to the next on the ring, perfect order moves 0.5 pixels, and none 8. The top unit's posterior mean is split at \
         its median over the training pairs. The scenes are {PATCH} x {PATCH} patches of log intensity from {}, less their means.",
        effort.seeds, effort.images, effort.scenes_name
    );
    let mut findings = Findings::new("Topographic maps", method, table);
    findings.page.lead = "After Ghahramani and Hinton (1998).".into();
    let texts = [
        (
            "Disparity detectors",
            "The first seed. Each line is a unit, in its order on the ring: its weights to the left eye, and then to the right.",
        ),
        ("Features of natural scenes", "Each in its place on a sheet whose edges join."),
    ];
    for ((title, text), pair) in texts.into_iter().zip(pictures.chunks(2)) {
        let panel = |(data, name, picture): &(&str, &str, Picture)| {
            findings.picture(&format!("map-{data}-{name}"), &format!("Field: {name}"), picture)
        };
        let panels = pair.iter().map(panel).collect();
        findings.page.sections.push(Section::new(title, text, panels));
    }
    Ok(findings)
}

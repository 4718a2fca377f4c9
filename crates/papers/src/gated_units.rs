//! Section 10 of Hinton and Ghahramani (1997): a gate says whether an object is there, and a linear unit how large it is.

use barlow::{
    Data, InferOptions, Key, Result, Run,
    datasets::Bars,
    prelude::*,
    rectified::{Options, Unit},
};
use barlow_report::{Chart, Section, Series};
use ndarray::{Array2, Axis};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{
    Effort, Findings,
    seeds::Seeds,
    toy::{median, unit_rows},
};

const TRAINING_IMAGES: usize = 2000;
const JUDGED_IMAGES: usize = 1000;
const PRESENCE: f64 = 0.2;
/// The mean and standard deviation of an object's size.
const SIZE: [f64; 2] = [1.0, 0.2];
const NOISE: f64 = 0.4;

/// Each image's objects' sizes, which are zero where they are absent, and the images.
fn generate(count: usize, seed: u64) -> [Array2<f64>; 2] {
    let (objects, mut rng) = (Bars::default().bars(), Key::new(seed).named("objects").rng());
    let sizes = Array2::from_shape_simple_fn((count, objects.nrows()), || {
        f64::from(rng.random_bool(PRESENCE)) * (SIZE[0] + SIZE[1] * rng.sample::<f64, _>(StandardNormal))
    });
    let images = sizes.dot(&objects).mapv(|pixel| pixel + NOISE * rng.sample::<f64, _>(StandardNormal));
    [sizes, images]
}

struct Trial {
    nats: f64,
    /// The objects that have a unit, and how often that unit is right about their presence.
    found: f64,
    right: f64,
    /// Their sizes in the net's own samples.
    sizes: Array2<f64>,
}

fn trial(unit: Unit, count: usize, run: &Run) -> Result<Trial> {
    let ([_, training], [truth, new], objects) =
        (generate(TRAINING_IMAGES, run.seed), generate(count, !run.seed), Bars::default().bars());
    let net = Options { hidden: vec![24], units: Some(vec![unit]), ..Options::default() }
        .fit(&Data::rows(training)?, run)?;
    let (new, components) = (Data::rows(new)?, net.components());
    // A unit whose sizes are negative has negative weights.
    let cosines = unit_rows(&objects).dot(&unit_rows(&components).t()).abs();
    let best = |object: usize| {
        (0..components.nrows()).max_by(|&a, &b| cosines[(object, a)].total_cmp(&cosines[(object, b)]))
    };
    let units: Vec<usize> = (0..objects.nrows()).filter_map(best).collect();
    let scales =
        (components.select(Axis(0), &units) * &objects).sum_axis(Axis(1)) / objects.sum_axis(Axis(1));
    let active = net.infer(&new, &InferOptions::default(), run)?.layers[0].active.select(Axis(1), &units);
    Ok(Trial {
        nats: net.likelihood(&new, run)?.mean(),
        found: units.iter().enumerate().filter(|&(object, &unit)| cosines[(object, unit)] > 0.9).count()
            as f64,
        right: active.iter().zip(&truth).filter(|&(&active, &size)| (active > 0.5) == (size != 0.0)).count()
            as f64
            / truth.len() as f64,
        sizes: net.sample(10_000, run)?.causes[0].select(Axis(1), &units) * scales,
    })
}

fn present(sizes: &Array2<f64>) -> ndarray::Array1<f64> {
    sizes.iter().copied().filter(|&size| size != 0.0).collect()
}

/// The density of the sizes of the objects that are present.
fn histogram(label: &'static str, sizes: &Array2<f64>) -> Series {
    const STEP: f64 = 0.05;
    let sizes = present(sizes);
    let point = |bin: i32| {
        let count = sizes.iter().filter(|&&size| (size / STEP).floor() == f64::from(bin)).count();
        ((f64::from(bin) + 0.5) * STEP, count as f64 / (STEP * sizes.len() as f64))
    };
    Series { label, points: (-10..50).map(point).collect(), ..Series::default() }
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let header = [
        "units",
        "objects found",
        "presence judged rightly",
        "present in samples",
        "their size",
        "nats per new image",
    ];
    let truth = [
        "the truth",
        "12",
        "-",
        &format!("{:.1}%", 100.0 * PRESENCE),
        &format!("{:.2} ± {:.2}", SIZE[0], SIZE[1]),
        "-",
    ]
    .map(String::from);
    let (mut table, count) =
        (vec![header.map(String::from).to_vec(), truth.to_vec()], effort.images.min(JUDGED_IMAGES));
    let kinds =
        [("gated", Unit::Gated), ("soft_rectified", Unit::SoftRectified), ("rectified", Unit::Rectified)];
    let (seeds, mut series) =
        (Seeds::new(effort, kinds.len(), run), vec![histogram("the truth", &generate(10_000, run.seed)[0])]);
    for (name, unit) in kinds {
        let trials = seeds.each(|run| trial(unit, count, run))?;
        let usual = |value: fn(&Trial) -> f64| median(trials.iter().map(value));
        table.push(vec![
            name.into(),
            usual(|trial| trial.found).to_string(),
            format!("{:.1}%", 100.0 * usual(|trial| trial.right)),
            format!(
                "{:.1}%",
                100.0 * usual(|trial| present(&trial.sizes).len() as f64 / trial.sizes.len() as f64)
            ),
            format!(
                "{:.2} ± {:.2}",
                usual(|trial| present(&trial.sizes).mean().unwrap_or(0.0)),
                usual(|trial| present(&trial.sizes).std(0.0))
            ),
            format!("{:.2}", usual(|trial| trial.nats)),
        ]);
        series.extend((unit != Unit::SoftRectified).then(|| histogram(name, &trials[0].sizes)));
    }
    let method = format!(
        "Each of 12 bars is present or not, at a Gaussian size, under noise of {NOISE}. A layer of 24 units learns from {TRAINING_IMAGES} images: \
         medians over {} seeds, each judged on {count} new ones. A bar is judged present if its unit is active in most of the posterior.",
        effort.seeds
    );
    let mut findings = Findings::new("Presence and size", method, table);
    let chart = Chart { axes: ["size".into(), "density".into()], series };
    let panels =
        vec![findings.chart("gated-sizes", "The sizes of the objects in each net's own samples", &chart)];
    let text = "The first seed. A rectified unit that is seldom active must mostly be small. A gate frees the one from the other.";
    findings.page.sections.push(Section::new("Sizes", text, panels));
    Ok(findings)
}

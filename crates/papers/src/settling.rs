//! The question of section 10 of Hinton and Ghahramani (1997): do nets for neighbouring patches settle faster or slower
//! once they are joined?

use barlow::{
    Data, InferOptions, RectifiedGaussianNet, Result, Run,
    datasets::Bars,
    model::{Arrays, Move, Start},
    prelude::*,
    rectified::{Options, Unit},
};
use barlow_report::{Chart, Section, Series};
use ndarray::{Array1, Array2, Axis, s};

use crate::{Effort, Findings};

const SWEEPS: usize = 300;
const CHAINS: usize = 4;
const JUDGED_PATCHES: usize = 4000;
const NOISE: f64 = 0.5;
const WAYS: [(Move, Start); 3] =
    [(Move::Gibbs, Start::Prior), (Move::Collapse, Start::Prior), (Move::Gibbs, Start::Learned)];

/// A net for so many patches of bars. Each layer of probit units above the bars says which way those below it lie.
fn joined(patches: usize, upper: &[usize]) -> Result<RectifiedGaussianNet> {
    let bars = Bars::default().bars();
    let (count, pixels) = bars.dim();
    let mut weights = Array2::zeros((patches * count, patches * pixels));
    (0..patches).for_each(|patch| {
        weights
            .slice_mut(s![patch * count.., patch * pixels..])
            .slice_mut(s![..count, ..pixels])
            .assign(&bars)
    });
    let mut arrays = Arrays::default();
    arrays.put("weights.0", weights);
    arrays.put("biases.0", Array1::zeros(patches * pixels));
    arrays.put("variances.0", Array1::from_elem(patches * pixels, NOISE * NOISE));

    let sizes = [&[patches * count], upper].concat();
    for (level, &size) in (1..).zip(&sizes) {
        // A unit's expectation when its parent is off, and when it is on.
        let expected = |unit: usize| match level {
            _ if level == sizes.len() => [0.0, 0.0],
            1 if unit % count < count / 2 => [-3.0, -0.5],
            1 => [-0.5, -3.0],
            _ => [-2.0, 2.0],
        };
        if let Some(&above) = sizes.get(level) {
            let weight = |(parent, unit)| {
                f64::from(parent == unit * above / size) * (expected(unit)[1] - expected(unit)[0])
            };
            arrays.put(format!("weights.{level}"), Array2::from_shape_fn((above, size), weight));
        }
        arrays.put(format!("biases.{level}"), Array1::from_shape_fn(size, |unit| expected(unit)[0]));
        arrays.put(format!("variances.{level}"), Array1::ones(size));
    }
    let units = [vec![Unit::Rectified], vec![Unit::Probit; upper.len()]].concat();
    Options { units: Some(units), ..Options::default() }.with_parameters(&arrays)
}

/// After each sweep, the mean squared gap between the true causes and the draws: of the bars, and of their orientations.
fn errors(
    net: &RectifiedGaussianNet,
    images: usize,
    options: InferOptions,
    run: &Run,
) -> Result<[Array1<f64>; 2]> {
    let samples = net.sample(images, run)?;
    let options = InferOptions { thin: 1, keep_draws: true, ..options };
    let posterior = net.infer(&Data::rows(samples.data.view())?, &options, run)?;
    Ok([0, 1].map(|level| {
        let draws = posterior.layers[level].draws.as_ref().expect("they were kept");
        let error = |sweep: ndarray::ArrayView3<f32>| {
            (sweep.mapv(f64::from) - &samples.causes[level]).pow2().sum() / sweep.len() as f64
        };
        draws.axis_chunks_iter(Axis(0), CHAINS).map(error).collect()
    }))
}

fn sweeps_until(errors: &Array1<f64>, limit: f64) -> String {
    errors
        .iter()
        .position(|&error| error <= limit)
        .map_or(format!("over {SWEEPS}"), |sweep| (sweep + 1).to_string())
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let header = [
        "patches",
        "hidden layers",
        "wrong orientations",
        "sweeps for the bars",
        "for the orientations",
        "to a lone patch's",
    ];
    let (mut table, mut series) = (vec![header.map(String::from).to_vec()], WAYS.map(|_| Vec::new()));
    let mut alone = None;
    for (patches, label) in [(1_usize, "1 patch"), (4, "4 patches"), (16, "16 patches")] {
        for upper in [vec![1], vec![patches, 1], vec![patches, patches.div_ceil(4), 1]] {
            let (net, images) = (joined(patches, &upper)?, effort.images.min(JUDGED_PATCHES / patches));
            let with = |(other, start): (Move, Start), warmup, sweeps: usize| {
                let (moves, start) = (Some(vec![other]), Some(start));
                errors(
                    &net,
                    images,
                    InferOptions {
                        n_draws: CHAINS * sweeps,
                        warmup,
                        moves,
                        start,
                        ..InferOptions::default()
                    },
                    run,
                )
            };
            let settled = with((Move::Collapse, Start::Learned), SWEEPS, 50)?
                .map(|errors| errors.sum() / errors.len() as f64);
            let curves = WAYS.map(|way| with(way, 0, SWEEPS)).into_iter().collect::<Result<Vec<_>>>()?;
            let mut row = vec![
                patches.to_string(),
                (upper.len() + 1).to_string(),
                format!("{:.1}%", 100.0 * settled[1]),
            ];
            let alone = *alone.get_or_insert(settled[1]);
            for (level, limit) in [(0, 1.1 * settled[0]), (1, settled[1] + 0.05), (1, alone + 0.05)] {
                row.push(
                    curves
                        .iter()
                        .map(|curve| sweeps_until(&curve[level], limit))
                        .collect::<Vec<_>>()
                        .join(" / "),
                );
            }
            table.push(row);
            for (series, [_, orientations]) in series.iter_mut().zip(&curves).filter(|_| upper.len() == 2) {
                let points = (1..=150).map(f64::from).zip(orientations * 100.0).collect();
                series.push(Series { label, points, ..Series::default() });
            }
        }
    }
    let method = format!(
        "Each net explains its own samples: patches of bars under noise of {NOISE}. With two hidden layers, one unit sets the orientation of all patches. With \
         more, each patch has its own, which follows its parent 98% of the time. Figures are the sweeps until the \
         bars' squared error is within 10% of that in a long run, and until the share of wrong orientations is within 5 points of that run's, or of the first row's. Each is for plain Gibbs sampling from the prior / with silent \
         children integrated out / plain, from a learned start."
    );
    let mut findings = Findings::new("Do joined nets settle faster?", method, table);
    let [plain, collapsed, guessed] =
        series.map(|series| Chart { axes: ["sweeps".into(), "wrong orientations (%)".into()], series });
    let panels = vec![
        findings.chart("settling-gibbs", "Redrawing one unit at a time", &plain),
        findings.chart("settling-collapse", "With silent children integrated out", &collapsed),
        findings.chart("settling-learned", "From a learned start", &guessed),
    ];
    findings.page.sections.push(Section::new("Three hidden layers", "", panels));
    Ok(findings)
}

//! Multipliers that are smooth over a sheet arrange the features into an orientation map.

use std::f64::consts::PI;

use barlow::{
    Key, Result, Run,
    analysis::{fit_gabors, projective_fields},
    hierarchy,
    prelude::*,
    prepare::Preprocessing,
};
use barlow_report::{Contrast, Picture, Section, hue_wheel};
use ndarray::Array2;
use rand::seq::SliceRandom;

use crate::{Effort, Findings};

const SIDE: usize = 12;
const PATCH: usize = 16;
const SHUFFLES: usize = 999;

/// How far one orientation lies past another, within a quarter turn either way.
fn turn(from: f64, to: f64) -> f64 {
    (to - from + PI / 2.0).rem_euclid(PI) - PI / 2.0
}

/// The place so far down and across from another, on a sheet whose edges join.
fn beside(place: usize, down: usize, across: usize) -> usize {
    (place / SIDE + down) % SIDE * SIDE + (place + across) % SIDE
}

/// The mean difference between neighbours, in degrees.
fn roughness(orientations: &[f64]) -> f64 {
    let pairs = (0..orientations.len())
        .flat_map(|place| [(place, beside(place, 1, 0)), (place, beside(place, 0, 1))]);
    pairs.map(|(a, b)| turn(orientations[a], orientations[b]).abs()).sum::<f64>().to_degrees()
        / (2 * orientations.len()) as f64
}

/// The squares of four units around which the orientation makes a half turn.
fn pinwheels(orientations: &[f64]) -> usize {
    let winds = |&place: &usize| {
        let corners = [(0, 0), (0, 1), (1, 1), (1, 0), (0, 0)]
            .map(|(down, across)| orientations[beside(place, down, across)]);
        corners.windows(2).map(|pair| turn(pair[0], pair[1])).sum::<f64>().abs() > PI / 2.0
    };
    (0..orientations.len()).filter(winds).count()
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let preprocessing = Preprocessing {
        patch: Some(PATCH),
        log: true,
        remove_mean: true,
        whiten: true,
        whiten_dims: Some(SIDE * SIDE),
        ..Preprocessing::default()
    };
    let mut table =
        vec![["prior", "neighbours differ by", "shuffled", "p", "pinwheels"].map(String::from).to_vec()];
    let mut pictures = Vec::new();
    for (name, sheet) in [("topographic", Some(vec![SIDE, SIDE])), ("none", None)] {
        let model = hierarchy::Options { sheet, preprocessing: preprocessing.clone(), ..Default::default() }
            .fit(effort.scenes, run)?;
        let orientations: Vec<f64> = fit_gabors(projective_fields(&model)?.view(), run)?
            .fits
            .iter()
            .map(|fit| fit.orientation)
            .collect();
        let (found, mut mixed, mut rng) =
            (roughness(&orientations), orientations.clone(), Key::new(run.seed).named("shuffles").rng());
        let shuffled: Vec<f64> = std::iter::repeat_with(|| {
            mixed.shuffle(&mut rng);
            roughness(&mixed)
        })
        .take(SHUFFLES)
        .collect();
        let chance =
            (1 + shuffled.iter().filter(|&&other| other <= found).count()) as f64 / (SHUFFLES + 1) as f64;
        let usual = shuffled.iter().sum::<f64>() / SHUFFLES as f64;
        table.push(vec![
            name.into(),
            format!("{found:.1} degrees"),
            format!("{usual:.1} degrees"),
            format!("{chance:.3}"),
            pinwheels(&orientations).to_string(),
        ]);

        let colours = Array2::from_shape_vec(
            (1, 3 * SIDE * SIDE),
            orientations.iter().flat_map(|angle| hue_wheel(angle / PI)).collect(),
        )
        .expect("a colour each");
        let features =
            Picture::mosaic(model.components().view(), [1, PATCH, PATCH, 1], SIDE, Contrast::EachSigned, 520);
        pictures.push((
            name,
            features,
            Picture::mosaic(colours.view(), [1, SIDE, SIDE, 3], 1, Contrast::Range(0.0, 1.0), 420),
        ));
    }
    let method = format!(
        "{} features for {PATCH} x {PATCH} patches from {}, on a sheet whose edges join. Orientations come from Gabor fits to all of them. p is the \
         share of {SHUFFLES} shuffles and the map itself that are as smooth. A rough map has more pinwheels.",
        SIDE * SIDE,
        effort.scenes_name
    );
    let mut findings = Findings::new("Pinwheels", method, table);
    findings.page.lead = "A prior that keeps the multipliers' fields smooth over a sheet of features.".into();
    for (name, features, map) in &pictures {
        let panels = vec![
            findings.picture(&format!("sheet-{name}"), "The features in their places", features),
            findings.picture(&format!("orientations-{name}"), "Their orientations, as hues", map),
        ];
        findings.page.sections.push(Section::new(format!("Prior: {name}"), "", panels));
    }
    Ok(findings)
}

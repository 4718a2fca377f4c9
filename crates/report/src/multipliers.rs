//! What a variance hierarchy's multipliers scale, and where in an image each unit is strongest.

use std::f64::consts::TAU;

use barlow::{
    Data, InferOptions, Result, Run,
    analysis::{Gabor, Gabors},
    model::{Model, descending},
    prepare::Preprocessing,
};
use ndarray::{Array2, Array3, ArrayView1, Axis, s};

use crate::{Contrast, Panel, Picture, Section, model::FULL_WIDTH, picture::largest};

/// A multiplier's plot, in pixels.
const SIDE: usize = 80;
const MOST_SHOWN: usize = 24;

/// The most places along each side of a map, and the most multiplications for one round of inference at all of them.
const MAP_SIDE: usize = 160;
const MAP_WORK: usize = 1 << 31;

/// A colour for each share of a turn.
pub fn hue_wheel(turn: f64) -> [f64; 3] {
    [0.0, 1.0, 2.0].map(|third| 0.55 + 0.42 * (TAU * (turn - third / 3.0)).cos())
}

/// A dot for each feature at its `place` in the unit square: orange if its variance is raised, and blue if lowered.
fn dots(weights: ArrayView1<f64>, places: &[[f64; 2]]) -> Array3<f64> {
    let (mut canvas, strongest) = (Array3::from_elem((SIDE, SIDE, 3), 0.93), largest(weights.iter()));
    let radius = if places.len() > 200 { 1 } else { 2 };
    for feature in descending(weights.abs().view()).into_iter().rev() {
        let strength = weights[feature] / strongest;
        let colour = if strength > 0.0 { [0.85, 0.35, 0.05] } else { [0.05, 0.33, 0.7] };
        let [top, left] =
            places[feature].map(|place| (place.clamp(0.0, 1.0) * (SIDE - 2 * radius - 2) as f64) as usize);
        let mut dot = canvas.slice_mut(s![top..top + 2 * radius + 1, left..left + 2 * radius + 1, ..]);
        dot.indexed_iter_mut()
            .for_each(|((.., channel), level)| *level = 0.93 + strength.abs() * (colour[channel] - 0.93));
    }
    canvas
}

/// The multipliers' fields, laid out by the `gabors` that fit the features. The pictures come with it.
pub fn multiplier_section(weights: &Array2<f64>, gabors: &Gabors) -> (Section, [Picture; 2]) {
    let ([height, width], strengths) = (gabors.shape, weights.pow2().sum_axis(Axis(1)).sqrt());
    let live = strengths.iter().filter(|&&strength| strength > 0.3).count();
    let shown: Vec<usize> =
        descending(strengths.view()).into_iter().take(live.clamp(1, MOST_SHOWN)).collect();
    let position = |fit: &Gabor| [(fit.y + 0.5) / height as f64, (fit.x + 0.5) / width as f64];
    let frequency = |fit: &Gabor| {
        [0.5 + fit.frequency * fit.orientation.sin() / 1.2, 0.5 + fit.frequency * fit.orientation.cos() / 1.2]
    };
    let plot = |places: Vec<[f64; 2]>, copies: usize| {
        let tiles = shown.iter().flat_map(|&unit| {
            dots(
                weights
                    .row(unit)
                    .iter()
                    .cycle()
                    .take(copies * weights.ncols())
                    .copied()
                    .collect::<ndarray::Array1<f64>>()
                    .view(),
                &places,
            )
        });
        let tiles =
            Array2::from_shape_vec((shown.len(), SIDE * SIDE * 3), tiles.collect()).expect("whole tiles");
        Picture::mosaic(tiles.view(), [1, SIDE, SIDE, 3], 12, Contrast::Range(0.0, 1.0), FULL_WIDTH)
    };
    // A wave and its opposite are the same.
    let waves = gabors.fits.iter().map(frequency);
    let pictures = [
        plot(gabors.fits.iter().map(position).collect(), 1),
        plot(waves.clone().chain(waves.map(|wave| wave.map(|place| 1.0 - place))).collect(), 2),
    ];
    let captions = [
        "By the features' positions in the patch",
        "By their orientation (the angle across the stripes) and frequency (the distance from the middle)",
    ];
    let text = format!(
        "Each square is a multiplier, strongest first, and each dot a feature. Orange features vary more when the multiplier is high, and blue \
         ones less. Shown: {} of the {live} that are in use, out of {}.",
        shown.len(),
        weights.nrows()
    );
    (
        Section::new(
            "Multiplier fields",
            text,
            captions
                .iter()
                .zip(&pictures)
                .map(|(caption, picture)| Panel::picture(*caption, picture))
                .collect(),
        ),
        pictures,
    )
}

/// For the patch at every place in a part of one image, which feature and which multiplier is strongest. There is
/// nothing unless the model is of grey patches and `data` holds images that are well above that size.
pub fn strongest_section(model: &dyn Model, data: &Data, run: &Run) -> Result<Option<(Section, Picture)>> {
    let (layout, features) = (model.preparation().layout(), model.components().nrows());
    let (Some([patch, _]), [1, .., 1]) = (layout.image_shape, layout.row_shape()) else { return Ok(None) };
    let smallest = data.shapes().map(|[_, height, width, _]| height.min(width)).min().unwrap_or(0);
    let side = smallest
        .min(MAP_SIDE.min((MAP_WORK / (features * features.max(layout.modelled))).isqrt()) + patch - 1);
    let is_patch = model.header().options.get("patch").is_some_and(|patch| !patch.is_null());
    if !is_patch || side < 3 * patch || side > 256 || data.shapes().any(|shape| shape[2] == layout.columns) {
        return Ok(None);
    }
    let crops = Preprocessing { patch: Some(side), ..Preprocessing::default() };
    let crops = crops.random_patches(data, if smallest > side + 8 { 8 } else { 1 }, run.seed)?;
    let liveliest = descending(crops.std_axis(Axis(1), 0.0).view())[0];
    let image = crops.row(liveliest).into_shape_with_order((side, side)).expect("a square");
    let cut = Preprocessing { patch: Some(patch), stride: Some(1), ..Preprocessing::default() };
    let patches = cut.patches(&Data::images(vec![image.into()], None)?)?;
    let (posterior, places) =
        (model.as_infer()?.infer(&Data::rows(patches)?, &InferOptions::default(), run)?, side - patch + 1);

    let middle = image.slice(s![patch / 2..patch / 2 + places, patch / 2..patch / 2 + places]);
    let (low, high) = middle.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    let mut levels: Vec<f64> = middle.iter().flat_map(|x| [((x - low) / (high - low)).sqrt(); 3]).collect();
    for layer in &posterior.layers {
        // Steps of the golden ratio keep the colours of successive units apart.
        levels.extend(
            layer
                .mean
                .outer_iter()
                .flat_map(|row| hue_wheel(0.618_034 * descending(row.abs().view())[0] as f64)),
        );
    }
    let tiles = Array2::from_shape_vec((3, places * places * 3), levels).expect("three whole maps");
    let picture =
        Picture::mosaic(tiles.view(), [1, places, places, 3], 3, Contrast::Range(0.0, 1.0), FULL_WIDTH);
    let text = "Each place has the colour of the unit that is strongest for the patch around it. The strongest feature changes from pixel to pixel, \
                while a multiplier holds over a region of one texture.";
    let panel =
        Panel::picture("Part of an image, the strongest coefficient, and the strongest multiplier", &picture);
    Ok(Some((Section::new("Strongest units", text, vec![panel]), picture)))
}

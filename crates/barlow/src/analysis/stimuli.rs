//! Sets of stimuli, at unit contrast around zero.
//!
//! ```text
//! u = (column - middle) cos(orientation) + (row - middle) sin(orientation)
//! bar = max(0, 1 - |u - position|)        grating = cos(2 pi frequency u + phase)
//! ```
//!
//! Each set for reverse correlation spans all pictures, and holds the negative of each of its members.
//! So whatever a unit does alike to a picture and its negative cancels exactly.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use ndarray::{Array2, ArrayView2, s};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::regression::MOST_WEIGHTS;
use crate::{
    Error, Result, Run,
    model::{normals, options::Declared},
};

/// The most numbers in one set of stimuli (2 GB).
const MOST_VALUES: usize = 1 << 28;

/// A kind of stimulus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stimulus {
    /// Independent Gaussian values in every pixel.
    #[default]
    Noise,
    /// One light or dark pixel, at every place.
    Dots,
    /// A light or dark line, one pixel wide, at every place and orientation.
    Bars,
    /// Every wave that fits the picture a whole number of times, at four phases.
    Gratings,
}

/// The stimuli with which receptive fields are mapped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Probe {
    /// What to show.
    pub stimulus: Stimulus,
    /// The noise's standard deviation, or the height of a dot, bar or wave, in the data's units (log
    /// units for a model of logarithms). Auto drives the model as strongly as its training data did.
    #[schemars(range(min = 1e-150, max = 1e150), extend("auto" = true))]
    pub contrast: Option<f64>,
    /// How many pictures of noise to show. Auto means 200 for each pixel, and fewer for large pictures.
    #[schemars(range(min = 2, max = 100_000_000), extend("auto" = true))]
    pub count: Option<usize>,
}

impl Declared for Probe {
    fn check_together(&self) -> Result<()> {
        if self.count.is_some() && self.stimulus != Stimulus::Noise {
            return Err(Error::option("count", "applies only to noise, as the other sets are shown whole"));
        }
        Ok(())
    }
}

/// The gratings with which tuning is measured: every combination of orientation, frequency and phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gratings {
    /// How many orientations, evenly spread from 0 up to pi.
    #[schemars(range(min = 1, max = 360))]
    pub orientations: usize,
    /// In cycles a pixel. Auto goes in quarter octaves, from half a cycle in the picture up to 0.45.
    #[schemars(inner(range(min = 1e-6, max = 0.5)), extend("auto" = true))]
    pub frequencies: Option<Vec<f64>>,
    /// How many phases, evenly spread from 0 up to 2 pi.
    #[schemars(range(min = 1, max = 360))]
    pub phases: usize,
    /// The waves' amplitude, in the data's units (log units for a model of logarithms). Auto drives the
    /// model as strongly as its training data did.
    #[schemars(range(min = 1e-150, max = 1e150), extend("auto" = true))]
    pub contrast: Option<f64>,
}

impl Default for Gratings {
    fn default() -> Self {
        Self { orientations: 24, frequencies: None, phases: 16, contrast: None }
    }
}

impl Declared for Gratings {}

/// The grating of each trial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    /// The direction across the stripes.
    pub orientation: Vec<f64>,
    /// In any unit. Barlow's own gratings have cycles a pixel.
    pub frequency: Vec<f64>,
    /// At the middle of the picture, where 0 puts a light stripe.
    pub phase: Vec<f64>,
}

fn check_size(count: usize, columns: usize) -> Result<()> {
    if count.saturating_mul(columns) <= MOST_VALUES {
        return Ok(());
    }
    Err(Error::Data(format!(
        "{count} stimuli of {columns} values are more than one set can hold ({MOST_VALUES}); ask for fewer"
    )))
}

/// Each pixel's `u`.
fn distances([height, width]: [usize; 2], orientation: f64) -> impl Iterator<Item = f64> {
    let (sin, cos) = orientation.sin_cos();
    let from_middle = |place: usize, side: usize| place as f64 - 0.5 * (side - 1) as f64;
    (0..height * width)
        .map(move |pixel| from_middle(pixel % width, width) * cos + from_middle(pixel / width, height) * sin)
}

fn grating(shape: [usize; 2], orientation: f64, frequency: f64, phase: f64) -> impl Iterator<Item = f64> {
    distances(shape, orientation).map(move |u| (TAU * frequency * u + phase).cos())
}

fn bars(shape: [usize; 2], pixels: &mut Vec<f64>) {
    // Along a line of pixels, only one orientation tells them apart.
    let turns = match shape {
        [1, _] => 0..1,
        [_, 1] => shape[0]..shape[0] + 1,
        [height, width] => 0..2 * height.max(width),
    };
    for turn in turns {
        let us: Vec<f64> =
            distances(shape, FRAC_PI_2 * turn as f64 / shape[0].max(shape[1]) as f64).collect();
        let reach = us.iter().copied().fold(0.0, f64::max);
        // Bars a whole pixel apart would barely tell some patterns from others.
        let last = (4.0 * reach).round();
        for position in (0..=last as usize).map(|step| 0.5 * step as f64 - 0.25 * last) {
            pixels.extend(us.iter().map(|u| (1.0 - (u - position).abs()).max(0.0)));
        }
    }
}

/// The Fourier basis, with the phase counted from the first pixel so that no wave vanishes by halves.
fn waves([height, width]: [usize; 2], pixels: &mut Vec<f64>) {
    for (down, along) in ndarray::indices((height, width)) {
        // A wave and its mirror image are one pair of a cosine and a sine.
        let is_sine = (down, along) > ((height - down) % height, (width - along) % width);
        pixels.extend(ndarray::indices((height, width)).into_iter().map(|(row, column)| {
            let angle = TAU * ((down * row) as f64 / height as f64 + (along * column) as f64 / width as f64);
            if is_sine { angle.sin() } else { angle.cos() }
        }));
    }
}

/// Each picture in each frame and channel in turn, and each time followed by its negative.
fn in_pairs(pictures: ArrayView2<f64>, frames: usize, channels: usize) -> Array2<f64> {
    let (count, step) = (2 * pictures.nrows(), pictures.ncols() * channels);
    let mut rows = Array2::zeros((count * frames * channels, frames * step));
    for (plane, (frame, channel)) in ndarray::indices((frames, channels)).into_iter().enumerate() {
        let mut part = rows.slice_mut(s![
            plane * count..(plane + 1) * count,
            frame * step + channel..(frame + 1) * step; channels
        ]);
        part.slice_mut(s![..;2, ..]).assign(&pictures);
        part.slice_mut(s![1..;2, ..]).scaled_add(-1.0, &pictures);
    }
    rows
}

impl Probe {
    /// A row for each stimulus, of these frames, height, width and channels.
    pub(super) fn patterns(
        &self,
        [frames, height, width, channels]: [usize; 4],
        run: &Run,
    ) -> Result<Array2<f64>> {
        self.check()?;
        let (area, columns) = (height * width, frames * height * width * channels);
        if columns > MOST_WEIGHTS && (self.stimulus != Stimulus::Noise || self.count.is_none()) {
            return Err(Error::Data(format!(
                "a whole set of stimuli is made for at most {MOST_WEIGHTS} values, and these have {columns}"
            )));
        }
        let mut pixels = Vec::new();
        match self.stimulus {
            Stimulus::Noise => {
                let count =
                    self.count.unwrap_or(2 * (100 * columns).min((1 << 24) / columns).max(2 * columns));
                check_size(count, columns)?;
                let halves = normals((count.div_ceil(2), columns), &mut run.key("noise").rng());
                return Ok(in_pairs(halves.view(), 1, 1).slice_move(s![..count, ..]));
            }
            Stimulus::Dots => pixels.extend(Array2::<f64>::eye(area)),
            Stimulus::Bars => {
                // No orientation has more bars than there are pixels around the picture.
                let most =
                    if height.min(width) > 1 { 4 * height.max(width) * (height + width) } else { 2 * area };
                check_size(2 * most * frames * channels, columns)?;
                bars([height, width], &mut pixels);
            }
            Stimulus::Gratings => waves([height, width], &mut pixels),
        }
        let pictures = ArrayView2::from_shape((pixels.len() / area, area), &pixels).expect("whole pictures");
        Ok(in_pairs(pictures, frames, channels))
    }
}

impl Gratings {
    /// A row for each grating, which is the same in every frame and channel.
    pub(super) fn patterns(
        &self,
        [frames, height, width, channels]: [usize; 4],
    ) -> Result<(Array2<f64>, Conditions)> {
        self.check()?;
        let frequencies = self.frequencies.clone().unwrap_or_else(|| {
            let steps = (4.0 * (0.9 * height.max(width) as f64).log2()).round() as i32;
            (0..=steps.max(0)).rev().map(|step| 0.45 * (-0.25 * f64::from(step)).exp2()).collect()
        });
        let (grid, columns) =
            ([self.orientations, frequencies.len(), self.phases], frames * height * width * channels);
        check_size(grid.iter().product(), columns)?;
        let (mut rows, mut shown) = (Array2::zeros((grid.iter().product(), columns)), Conditions::default());
        for (mut row, (turn, step, shift)) in rows.outer_iter_mut().zip(ndarray::indices(grid)) {
            let orientation = PI * turn as f64 / self.orientations as f64;
            let phase = TAU * shift as f64 / self.phases as f64;
            let picture: Vec<f64> = grating([height, width], orientation, frequencies[step], phase).collect();
            row.indexed_iter_mut()
                .for_each(|(place, value)| *value = picture[place / channels % picture.len()]);
            shown.orientation.push(orientation);
            shown.frequency.push(frequencies[step]);
            shown.phase.push(phase);
        }
        Ok((rows, shown))
    }
}

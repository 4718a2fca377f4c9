//! The two toy tasks of Hinton and Ghahramani (1997). The paper leaves their intensities and noise
//! unstated, so the defaults are ours.

use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Key, Result,
    model::{check_result_size, options::Declared},
};

/// Square images that hold only vertical or only horizontal bars, of uniformly random intensity.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bars {
    /// Pixels along a side.
    #[schemars(range(min = 2, max = 256))]
    pub size: usize,
    /// The chance that each bar of the chosen orientation is present.
    #[schemars(range(min = 0, max = 1))]
    pub probability: f64,
    /// The standard deviation of the noise on each pixel.
    #[schemars(range(min = 0, max = 1000))]
    pub noise: f64,
}

impl Default for Bars {
    fn default() -> Self {
        Self { size: 6, probability: 0.3, noise: 0.1 }
    }
}

impl Declared for Bars {}

impl Bars {
    /// Images as rows, and whether each one's bars are vertical.
    pub fn generate(&self, count: usize, seed: u64) -> Result<(Array2<f64>, Vec<bool>)> {
        self.check()?;
        generate(&self.bars(), self.probability, self.noise, count, Key::new(seed).named("bars"))
    }

    /// Every bar as a row: the vertical ones, then the horizontal.
    pub fn bars(&self) -> Array2<f64> {
        let size = self.size;
        let covers = |bar, pixel| bar == pixel % size || bar == size + pixel / size;
        Array2::from_shape_fn((2 * size, size * size), |(bar, pixel)| f64::from(covers(bar, pixel)))
    }
}

/// Blurred dots on a ring, seen by two eyes with a disparity of one pixel to either side.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Stereo {
    /// Pixels in each eye.
    #[schemars(range(min = 4, max = 4096))]
    pub size: usize,
    /// The chance of a dot at each pixel.
    #[schemars(range(min = 0, max = 1))]
    pub probability: f64,
    /// The standard deviation of the noise on each pixel.
    #[schemars(range(min = 0, max = 1000))]
    pub noise: f64,
}

impl Default for Stereo {
    fn default() -> Self {
        Self { size: 18, probability: 0.15, noise: 0.1 }
    }
}

impl Declared for Stereo {}

impl Stereo {
    /// Rows of the left eye's pixels and then the right eye's, and whether the right eye's image is
    /// shifted to the left.
    pub fn generate(&self, count: usize, seed: u64) -> Result<(Array2<f64>, Vec<bool>)> {
        self.check()?;
        generate(&self.dots(), self.probability, self.noise, count, Key::new(seed).named("stereo"))
    }

    /// Every dot as a row: those of leftward disparity, then those of rightward.
    pub fn dots(&self) -> Array2<f64> {
        let size = self.size;
        Array2::from_shape_fn((2 * size, 2 * size), |(dot, pixel)| {
            let shift = if pixel < size {
                0
            } else if dot < size {
                size - 1
            } else {
                1
            };
            let apart = ((dot + shift) % size).abs_diff(pixel % size);
            (-0.5 * (apart.min(size - apart) as f64).powi(2)).exp()
        })
    }
}

/// Each image sums a random few of the first half of `parts`, or else of the second half.
fn generate(
    parts: &Array2<f64>,
    probability: f64,
    noise: f64,
    count: usize,
    key: Key,
) -> Result<(Array2<f64>, Vec<bool>)> {
    check_result_size(count, parts.ncols())?;
    let (mut rng, half) = (key.rng(), parts.nrows() / 2);
    let (mut images, mut classes) = (Array2::zeros((count, parts.ncols())), Vec::with_capacity(count));
    for mut image in images.outer_iter_mut() {
        let first_half = rng.random();
        image.mapv_inplace(|_| noise * rng.sample::<f64, _>(StandardNormal));
        for part in parts.outer_iter().skip(if first_half { 0 } else { half }).take(half) {
            if rng.random_bool(probability) {
                image.scaled_add(rng.random(), &part);
            }
        }
        classes.push(first_half);
    }
    Ok((images, classes))
}

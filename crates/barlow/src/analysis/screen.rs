//! Where stimuli are shown, and how strongly.
//!
//! ```text
//! stimulus = mean + contrast x pattern
//! automatic contrast = 1 / root mean square of the patterns, in units of the training data's spread
//! ```
//!
//! For a Barlow model that spread is taken in its prepared coordinates, where the training data has a
//! variance of 1. Whitening magnifies fine detail, so a whitened model needs far less noise than its
//! data's own variance suggests.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

use super::{Conditions, Gratings, Probe, magnitude, refuse_infinite};
use crate::{Error, Result, Run, prepare::Preparation};

/// The most patterns from which the automatic contrast is judged.
const JUDGED: usize = 2048;

/// What the strength of a stimulus is judged against.
#[derive(Clone, Debug)]
enum Gauge<'a> {
    Nothing,
    Spread(f64),
    Model(&'a Preparation),
}

/// A shape, a background and a usual contrast, for making stimuli that anything can be shown.
#[derive(Clone, Debug)]
pub struct Screen<'a> {
    /// Frames, height, width and channels.
    pub(super) shape: [usize; 4],
    mean: Array1<f64>,
    /// The logarithm of a raw zero, for a model of logarithms.
    floor: f64,
    gauge: Gauge<'a>,
}

impl<'a> Screen<'a> {
    /// Of this height and width, with a mean of 0 and an automatic contrast of 1.
    pub fn new([height, width]: [usize; 2]) -> Result<Self> {
        if !(1..=1 << 20).contains(&height.saturating_mul(width)) {
            return Err(Error::option(
                "image_shape",
                format!("must have from 1 to {} pixels, not {height} x {width}", 1 << 20),
            ));
        }
        let mean = Array1::zeros(height * width);
        Ok(Self { shape: [1, height, width, 1], mean, floor: f64::NEG_INFINITY, gauge: Gauge::Nothing })
    }

    /// With these rows' mean, and an automatic contrast that gives stimuli their variance.
    pub fn like(self, rows: ArrayView2<f64>) -> Result<Self> {
        refuse_infinite(rows, &["the data's row", "column"])?;
        let unit = magnitude(rows);
        let moments = |column: ArrayView1<f64>| {
            let present: Array1<f64> = column.iter().filter(|x| !x.is_nan()).map(|x| x / unit).collect();
            present.mean().map_or([f64::NAN; 2], |mean| [mean * unit, present.var(0.0)])
        };
        let all: Vec<_> = rows.columns().into_iter().map(moments).collect();
        let spread = unit * (all.iter().map(|column| column[1]).sum::<f64>() / all.len() as f64).sqrt();
        let screen = self.around(all.iter().map(|column| column[0]).collect())?;
        if spread == 0.0 {
            return Err(Error::Data("every row of the data is the same, so it sets no contrast".into()));
        }
        Ok(Self { gauge: Gauge::Spread(spread), ..screen })
    }

    /// With this mean: one number, or one for each pixel.
    pub fn around(self, mean: Array1<f64>) -> Result<Self> {
        let Some(mean) = mean.broadcast(self.mean.len()) else {
            let (given, wanted) = (mean.len(), self.mean.len());
            return Err(Error::Data(format!("the mean has {given} values, but the picture has {wanted}")));
        };
        if let Some(pixel) = mean.iter().position(|value| !value.is_finite()) {
            return Err(Error::Data(format!("the mean of pixel {} is {}", pixel + 1, mean[pixel])));
        }
        Ok(Self { mean: mean.to_owned(), ..self })
    }

    pub(super) fn of_model(preparation: &'a Preparation, shape: [usize; 4]) -> Self {
        let layout = preparation.layout();
        Self {
            shape,
            mean: preparation.raw_origin(Array1::zeros(layout.modelled).view()),
            floor: layout.log_offset.map_or(f64::NEG_INFINITY, f64::ln),
            gauge: Gauge::Model(preparation),
        }
    }

    /// The stimulus of no contrast.
    pub fn blank(&self) -> ArrayView1<'_, f64> {
        self.mean.view()
    }

    /// A row for each stimulus of a set for reverse correlation.
    pub fn stimuli(&self, probe: &Probe, run: &Run) -> Result<Array2<f64>> {
        Ok(self.show(probe.patterns(self.shape, run)?, probe.contrast))
    }

    /// A row for each grating of a set for tuning, and what each one is.
    pub fn gratings(&self, gratings: &Gratings) -> Result<(Array2<f64>, Conditions)> {
        let (patterns, conditions) = gratings.patterns(self.shape)?;
        Ok((self.show(patterns, gratings.contrast), conditions))
    }

    fn show(&self, mut patterns: Array2<f64>, contrast: Option<f64>) -> Array2<f64> {
        let contrast = contrast.unwrap_or_else(|| self.usual_contrast(patterns.view()));
        patterns.zip_mut_with(&self.mean, |value, mean| *value = (mean + contrast * *value).max(self.floor));
        patterns
    }

    fn usual_contrast(&self, patterns: ArrayView2<f64>) -> f64 {
        // An odd step falls in with no cycle of signs or phases.
        let some = patterns.slice(s![..; patterns.nrows().div_ceil(JUDGED) | 1, ..]);
        let size = |values: ArrayView2<f64>| {
            let unit = magnitude(values);
            unit * (&values / unit).pow2().mean().unwrap_or(0.0).sqrt()
        };
        let contrast = match self.gauge {
            Gauge::Nothing => 1.0,
            Gauge::Spread(spread) => spread / size(some),
            Gauge::Model(preparation) => 1.0 / size(preparation.modelled_directions(some).view()),
        };
        // Patterns that the model cannot see at all get no response at any contrast.
        if contrast.is_finite() { contrast } else { 1.0 }
    }
}

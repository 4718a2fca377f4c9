//! What units respond to: their fields, their tuning, and the Gabor functions that describe them.
//!
//! A projective field is what a unit adds to the data. A receptive field is the linear function of the
//! data that best predicts the unit's response, so it depends on the stimuli unless the unit is linear.
//!
//! In a picture, `x` counts columns and `y` counts rows, from 0 at the centre of the top left pixel.
//! Angles are in radians, from the `x` axis towards the `y` axis. Frequencies are in cycles a pixel.
//!
//! ```
//! use barlow::{Run, analysis::{Gabor, fit_gabors}};
//! use ndarray::Axis;
//!
//! let planted = Gabor {
//!     x: 5.0, y: 6.5, sigma_x: 1.5, sigma_y: 2.5,
//!     orientation: 1.0, frequency: 0.2, phase: 0.5, amplitude: 3.0, offset: 0.0,
//! };
//! let fields = planted.draw([12, 12]).insert_axis(Axis(0));
//! let gabors = fit_gabors(fields.view(), &Run::seeded(0))?;
//! assert!(gabors.r2[0] > 0.9999 && (gabors.fits[0].nx() - 0.3).abs() < 1e-4);
//! # Ok::<(), barlow::Error>(())
//! ```

mod gabor;
mod regression;
mod screen;
mod stack;
mod stimuli;
mod subject;
mod table;
mod tuning;

pub use gabor::{Gabor, Gabors, check_gabor_shape, fit_gabors};
pub use regression::{Filters, Regression, reverse_correlate};
pub use screen::Screen;
pub use stack::{picture_shape, stacked_fields};
pub use stimuli::{Conditions, Gratings, Probe, Stimulus};
pub use subject::{Subject, projective_fields, receptive_fields, tuning};
pub use table::Table;
pub use tuning::{Selectivity, Tuning};

use ndarray::{ArrayView, Dimension, IntoDimension};

use crate::{Error, Result};

/// Fails at the first infinite value, whose place it gives in terms of these `axes`.
fn refuse_infinite<D: Dimension>(values: ArrayView<f64, D>, axes: &[&str]) -> Result<()> {
    if !values.fold(false, |any, value| any | value.is_infinite()) {
        return Ok(());
    }
    let (place, value) = values.indexed_iter().find(|(_, value)| value.is_infinite()).expect("just seen");
    let place = place.into_dimension();
    let parts: Vec<_> = axes.iter().enumerate().map(|(i, axis)| format!("{axis} {}", place[i] + 1)).collect();
    Err(Error::Data(format!("{} is {value}; values must be finite, or NaN if missing", parts.join(", "))))
}

/// The greatest size among these values, which is never zero. Dividing by it keeps their squares in range.
fn magnitude<D: Dimension>(values: ArrayView<f64, D>) -> f64 {
    values.fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
}

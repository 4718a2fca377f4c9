//! What units respond to: their fields, their tuning, and the Gabor functions that describe them. And the
//! statistics of fixed filters: pyramids, gammatones, bow-ties and divisive normalisation.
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

mod bow_tie;
mod gabor;
mod gammatone;
mod normalisation;
mod pyramid;
mod regression;
mod responses;
mod screen;
mod stack;
mod stimuli;
mod subject;
mod table;
mod tuning;

pub use bow_tie::{Binning, BowTie, Dependence, dependence};
pub use gabor::{Gabor, Gabors, check_gabor_shape, fit_gabors};
pub use gammatone::{Cochleagram, Gammatones};
pub use normalisation::{Normalisation, Normalised, Pool, Pooling, Weights};
pub use pyramid::{Pyramid, Steerable, reconstruct, steer};
pub use regression::{Filters, Regression, reverse_correlate};
pub use responses::{Pair, Responses, Separation};
pub use screen::Screen;
pub use stack::{grey_frames, picture_shape, stacked_fields};
pub use stimuli::{Conditions, Gratings, Probe, Stimulus};
pub use subject::{Subject, projective_fields, receptive_fields, tuning};
pub use table::Table;
pub use tuning::{Selectivity, Tuning};

use ndarray::{ArrayView, Dimension, IntoDimension};
use rayon::prelude::*;

use crate::{Error, Result};

/// Sums of the squares of values up to this size are finite, whatever a filter's gain.
const LARGEST_SIGNAL: f64 = 1e100;

/// The first `unusable` value, and its place in terms of these `axes`.
fn find<D: Dimension>(
    values: ArrayView<f64, D>,
    axes: &[&str],
    unusable: impl Fn(f64) -> bool,
) -> Option<(String, f64)> {
    let any = values.fold(false, |any, &value| any | unusable(value));
    let (place, &value) = any.then(|| values.indexed_iter().find(|&(_, &value)| unusable(value)))??;
    let place = place.into_dimension();
    let parts: Vec<_> = axes.iter().enumerate().map(|(i, axis)| format!("{axis} {}", place[i] + 1)).collect();
    Some((parts.join(", "), value))
}

/// Fails at the first infinite value.
fn refuse_infinite<D: Dimension>(values: ArrayView<f64, D>, axes: &[&str]) -> Result<()> {
    find(values, axes, f64::is_infinite).map_or(Ok(()), |(place, value)| {
        Err(Error::Data(format!("{place} is {value}; values must be finite, or NaN if missing")))
    })
}

/// Fails at the first value of `name` that cannot be filtered, since a filter would spread it everywhere.
fn refuse_unfit<D: Dimension>(name: &str, values: ArrayView<f64, D>, axes: &[&str]) -> Result<()> {
    let unfit = |value: f64| value.is_nan() | (value.abs() > LARGEST_SIGNAL);
    find(values, axes, unfit).map_or(Ok(()), |(place, value)| {
        Err(Error::Data(format!(
            "{place} of {name} is {value:?}; filters need values within {LARGEST_SIGNAL:e}, with none missing"
        )))
    })
}

/// Hands `fill` each numbered chunk of a large result, which it writes in place. Outside [`crate::Run::install`]
/// this uses one thread.
fn fill_chunks(
    values: &mut [f64],
    length: usize,
    fill: impl Fn((usize, &mut [f64])) -> Result<()> + Sync + Send,
) -> Result<()> {
    match rayon::current_thread_index() {
        Some(_) => values.par_chunks_mut(length).enumerate().try_for_each(fill),
        None => values.chunks_mut(length).enumerate().try_for_each(fill),
    }
}

/// The greatest size among these values, which is never zero. Dividing by it keeps their squares in range.
fn magnitude<D: Dimension>(values: ArrayView<f64, D>) -> f64 {
    values.fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
}

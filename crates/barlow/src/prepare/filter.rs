//! The whitening filter of Olshausen and Field, for a picture with mirrored edges.
//!
//! ```text
//! R(f) = f exp(-(f / 0.4)^4),    f in cycles a pixel
//! ```
//!
//! Mirroring makes cosine waves the filter's eigenvectors, so it is undone exactly.

use std::f64::consts::PI;

use ndarray::{Array1, Array2, indices};

use super::Layout;
use crate::{Error, Result};

const CUTOFF: f64 = 0.4;

/// Orthonormal waves as columns, and the filter's gain on the leading ones, which it keeps: those up
/// to the cutoff, or the `count` coarsest. Each frame and channel has its own waves.
pub(super) fn waves(
    layout: &Layout,
    varying: usize,
    count: Option<usize>,
) -> Result<(Array2<f64>, Array1<f64>)> {
    if layout.image_shape.is_none() || varying < layout.columns {
        return Err(Error::option(
            "whitening",
            "by olshausen_field needs pictures in which every pixel varies",
        ));
    }
    let shape @ [_, height, width, _] = layout.row_shape();
    let places: Vec<_> = indices(shape).into_iter().collect();
    let frequency = |&(_, y, x, _): &(usize, usize, usize, usize)| {
        0.5 * (y as f64 / height as f64).hypot(x as f64 / width as f64)
    };
    let mut waves = places.clone();
    // The filter takes out the mean, so the flat waves go last.
    waves.sort_by(|a, b| frequency(b).recip().total_cmp(&frequency(a).recip()));
    let flat = layout.columns / (height * width);
    waves.rotate_left(flat);

    let passed =
        waves[..layout.columns - flat].iter().map(frequency).take_while(|&f| count.is_some() || f <= CUTOFF);
    let gains = passed.take(count.unwrap_or(usize::MAX)).map(|f| f * (-(f / CUTOFF).powi(4)).exp()).collect();
    let [down, across] = [height, width].map(|length| {
        let n = length as f64;
        Array2::from_shape_fn((length, length), |(at, wave)| {
            (if wave == 0 { 1.0 / n } else { 2.0 / n }).sqrt()
                * (PI * (at as f64 + 0.5) * wave as f64 / n).cos()
        })
    });
    let value = |(place, wave): (usize, usize)| {
        let (at, wave) = (places[place], waves[wave]);
        if (at.0, at.3) == (wave.0, wave.3) { down[(at.1, wave.1)] * across[(at.2, wave.2)] } else { 0.0 }
    };
    Ok((Array2::from_shape_fn((layout.columns, layout.columns), value), gains))
}

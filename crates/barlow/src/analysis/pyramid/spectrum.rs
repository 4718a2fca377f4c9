//! Fourier transforms of real pictures, in two dimensions.
//!
//! ```text
//! spectrum[u][v] = sum over x and y of picture[y][x] exp(-2 pi i (u x / width + v y / height))
//! ```
//!
//! Only `u` up to `width / 2` is kept, since the rest mirrors it. Neither direction is normalised.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner, num_complex::Complex64};

/// Rows that cross between a picture and its spectrum together, so that whole cache lines are used.
const STRIP: usize = 8;

/// A row for each `u`.
pub(super) type Spectrum = Array2<Complex64>;

/// Remembers the lengths that it has met.
pub(super) struct Planner(RealFftPlanner<f64>, FftPlanner<f64>);

pub(super) struct Forward(Arc<dyn RealToComplex<f64>>, Arc<dyn Fft<f64>>);

pub(super) struct Inverse(Arc<dyn ComplexToReal<f64>>, Arc<dyn Fft<f64>>);

impl Planner {
    pub fn new() -> Self {
        Self(RealFftPlanner::new(), FftPlanner::new())
    }

    pub fn forward(&mut self, [height, width]: [usize; 2]) -> Forward {
        Forward(self.0.plan_fft_forward(width), self.1.plan_fft_forward(height))
    }

    pub fn inverse(&mut self, [height, width]: [usize; 2]) -> Inverse {
        Inverse(self.0.plan_fft_inverse(width), self.1.plan_fft_inverse(height))
    }
}

impl Forward {
    pub fn of(&self, picture: ArrayView2<f64>) -> Spectrum {
        let (Self(across, down), (height, width)) = (self, picture.dim());
        let half = width / 2 + 1;
        let (mut line, mut scratch) = (ndarray::Array1::zeros(width), across.make_scratch_vec());
        let mut strip = vec![Complex64::ZERO; STRIP * half];
        let mut spectrum = vec![Complex64::ZERO; half * height];
        for top in (0..height).step_by(STRIP) {
            let rows = top..height.min(top + STRIP);
            for (y, out) in rows.clone().zip(strip.chunks_exact_mut(half)) {
                line.assign(&picture.row(y));
                let line = line.as_slice_mut().expect("made in order");
                across.process_with_scratch(line, out, &mut scratch).expect("lengths as planned");
            }
            for (u, column) in spectrum.chunks_exact_mut(height).enumerate() {
                column[rows.clone()]
                    .iter_mut()
                    .zip(strip.chunks_exact(half))
                    .for_each(|(to, row)| *to = row[u]);
            }
        }
        down.process(&mut spectrum);
        Array2::from_shape_vec((half, height), spectrum).expect("a value for each frequency")
    }
}

impl Inverse {
    /// Writes the picture row by row.
    pub fn write(&self, mut spectrum: Spectrum, picture: &mut [f64]) {
        let (Self(across, down), (half, height)) = (self, spectrum.dim());
        let (width, spectrum) = (across.len(), spectrum.as_slice_mut().expect("made row by row"));
        down.process(spectrum);
        let (mut strip, mut scratch) = (vec![Complex64::ZERO; STRIP * half], across.make_scratch_vec());
        for (top, lines) in (0..).step_by(STRIP).zip(picture.chunks_mut(STRIP * width)) {
            for (u, column) in spectrum.chunks_exact(height).enumerate() {
                strip.chunks_exact_mut(half).zip(&column[top..]).for_each(|(row, &from)| row[u] = from);
            }
            for (row, line) in strip.chunks_exact_mut(half).zip(lines.chunks_exact_mut(width)) {
                // These are real but for rounding, which the transform would refuse.
                row[0].im = 0.0;
                if width % 2 == 0 {
                    row[half - 1].im = 0.0;
                }
                across.process_with_scratch(row, line, &mut scratch).expect("lengths as planned");
            }
        }
    }
}

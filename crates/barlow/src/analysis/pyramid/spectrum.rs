//! Fourier transforms of real pictures, in two dimensions.
//!
//! ```text
//! spectrum[u][v] = sum over x and y of picture[y][x] exp(-2 pi i (u x / width + v y / height))
//! rows a and b go through as one line z = a + i b:     Z[u] = A[u] + i B[u],  Z[-u] = A[u]* + i B[u]*
//! ```
//!
//! Pairing rows halves the work at any width, odd ones too. Only `u` up to `width / 2` is kept, since the rest
//! mirrors it. Neither direction is normalised.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis, Zip, aview_mut1};
use rustfft::{Fft, FftDirection, FftPlanner, num_complex::Complex64};

/// Rows that cross between a picture and its spectrum together, so that whole cache lines are used.
const STRIP: usize = 8;

/// A row for each `u`.
pub(super) type Spectrum = Array2<Complex64>;

/// For pictures of one size, in one direction.
pub(super) struct Transform {
    across: Arc<dyn Fft<f64>>,
    down: Arc<dyn Fft<f64>>,
}

fn mirrored(u: usize, width: usize) -> usize {
    if u == 0 { 0 } else { width - u }
}

impl Transform {
    pub fn new(planner: &mut FftPlanner<f64>, [height, width]: [usize; 2], direction: FftDirection) -> Self {
        Self { across: planner.plan_fft(width, direction), down: planner.plan_fft(height, direction) }
    }

    /// Room for a strip's lines, and for their transform.
    fn buffers(&self) -> [Vec<Complex64>; 2] {
        [STRIP / 2 * self.across.len(), self.across.get_inplace_scratch_len()]
            .map(|len| vec![Complex64::ZERO; len])
    }

    pub fn spectrum_of(&self, picture: ArrayView2<f64>) -> Spectrum {
        let ((height, width), [mut lines, mut scratch]) = (picture.dim(), self.buffers());
        let mut spectrum = Spectrum::zeros((width / 2 + 1, height));
        let columns = spectrum.as_slice_mut().expect("just made");
        for (top, strip) in (0..).step_by(STRIP).zip(picture.axis_chunks_iter(Axis(0), STRIP)) {
            let lines = &mut lines[..strip.nrows().div_ceil(2) * width];
            for (line, pair) in lines.chunks_exact_mut(width).zip(strip.axis_chunks_iter(Axis(0), 2)) {
                // An odd last row is paired with itself.
                let rows = Zip::from(aview_mut1(line)).and(pair.row(0)).and(pair.row(pair.nrows() - 1));
                rows.for_each(|z, &a, &b| *z = Complex64::new(a, b));
            }
            self.across.process_with_scratch(lines, &mut scratch);
            for (u, column) in columns.chunks_exact_mut(height).enumerate() {
                for (pair, line) in column[top..].chunks_mut(2).zip(lines.chunks_exact(width)) {
                    let (own, mirror) = (0.5 * line[u], 0.5 * line[mirrored(u, width)].conj());
                    pair[0] = own + mirror;
                    if let [_, second] = pair {
                        *second = Complex64::new(own.im - mirror.im, mirror.re - own.re);
                    }
                }
            }
        }
        self.down.process(columns);
        spectrum
    }

    /// Writes the picture of a spectrum, row by row.
    pub fn write(&self, mut spectrum: Spectrum, picture: &mut [f64]) {
        let (height, width, [mut lines, mut scratch]) = (self.down.len(), self.across.len(), self.buffers());
        let columns = spectrum.as_slice_mut().expect("made row by row");
        self.down.process(columns);
        for (top, strip) in (0..).step_by(STRIP).zip(picture.chunks_mut(STRIP * width)) {
            let lines = &mut lines[..strip.len().div_ceil(2 * width) * width];
            for (u, column) in columns.chunks_exact(height).enumerate() {
                for (line, pair) in lines.chunks_exact_mut(width).zip(column[top..].chunks(2)) {
                    let (a, b) = (pair[0], pair[pair.len() - 1]);
                    line[mirrored(u, width)] = Complex64::new(a.re + b.im, b.re - a.im);
                    line[u] = Complex64::new(a.re - b.im, a.im + b.re);
                }
            }
            self.across.process_with_scratch(lines, &mut scratch);
            for (pair, line) in strip.chunks_mut(2 * width).zip(lines.chunks_exact(width)) {
                let (first, second) = pair.split_at_mut(width);
                first.iter_mut().zip(line).for_each(|(x, z)| *x = z.re);
                second.iter_mut().zip(line).for_each(|(x, z)| *x = z.im);
            }
        }
    }
}

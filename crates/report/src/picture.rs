//! Rows of numbers as mosaics of grey tiles.

use std::io::Cursor;

use image::{GrayImage, ImageFormat, Luma};
use ndarray::{ArrayView1, ArrayView2};

/// Missing values, and the lines between tiles.
const BACKGROUND: u8 = 255;

/// How values become grey levels.
#[derive(Clone, Copy, Debug)]
pub enum Contrast {
    /// Black and white are these values in every tile.
    Range(f64, f64),
    /// Zero is mid-grey, and each tile is stretched as far as it goes.
    EachSigned,
}

impl Contrast {
    /// From the least of these values to the greatest.
    pub fn spanning(values: ArrayView2<f64>) -> Self {
        Self::Range(
            values.fold(f64::MAX, |low, &x| low.min(x)),
            values.fold(f64::MIN, |high, &x| high.max(x)),
        )
    }

    /// Zero is mid-grey, on one scale for all of these values.
    pub fn signed(values: ArrayView2<f64>) -> Self {
        let largest = largest(values.iter());
        Self::Range(-largest, largest)
    }

    fn range(self, tile: ArrayView1<f64>) -> (f64, f64) {
        match self {
            Self::Range(low, high) => (low, high),
            Self::EachSigned => (-largest(tile.iter()), largest(tile.iter())),
        }
    }
}

pub(crate) fn largest<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    values.fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()))
}

/// A grey picture.
#[derive(Clone, Debug)]
pub struct Picture(GrayImage);

impl Picture {
    /// Draws each row as a tile of this height and width, `across` to a line, enlarged to about
    /// `target_width` pixels in all.
    pub fn mosaic(
        rows: ArrayView2<f64>,
        [height, width]: [usize; 2],
        across: usize,
        contrast: Contrast,
        target_width: usize,
    ) -> Self {
        const GAP: usize = 3;
        let zoom = ((target_width / across).saturating_sub(GAP) / width.max(height)).max(1);
        let (step_x, step_y) = (width * zoom + GAP, height * zoom + GAP);
        let size = (across * step_x - GAP, rows.nrows().div_ceil(across).max(1) * step_y - GAP);
        let mut canvas = GrayImage::from_pixel(size.0 as u32, size.1 as u32, Luma([BACKGROUND]));
        for (index, tile) in rows.outer_iter().enumerate() {
            let (low, high) = contrast.range(tile);
            for (y, x) in ndarray::indices((height * zoom, width * zoom)) {
                let share = (tile[y / zoom * width + x / zoom] - low) / (high - low);
                let level = if share.is_nan() { BACKGROUND } else { (255.0 * share).round() as u8 };
                canvas.put_pixel(
                    (index % across * step_x + x) as u32,
                    (index / across * step_y + y) as u32,
                    Luma([level]),
                );
            }
        }
        Self(canvas)
    }

    /// The bytes of a PNG file.
    pub fn png(&self) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        self.0.write_to(&mut bytes, ImageFormat::Png).expect("a picture with pixels, written to memory");
        bytes.into_inner()
    }
}

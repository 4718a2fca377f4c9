//! Rows of numbers as mosaics of tiles.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};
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

/// A picture.
#[derive(Clone, Debug)]
pub struct Picture(RgbImage);

const GAP: usize = 3;

impl Picture {
    /// A blank canvas for `count` tiles, and the corner of each.
    fn tiled(
        count: usize,
        across: usize,
        [height, width]: [usize; 2],
    ) -> (RgbImage, impl Fn(usize) -> [usize; 2]) {
        let size = (across * (width + GAP) - GAP, count.div_ceil(across).max(1) * (height + GAP) - GAP);
        let canvas = RgbImage::from_pixel(size.0 as u32, size.1 as u32, Rgb([BACKGROUND; 3]));
        (canvas, move |index| [index / across * (height + GAP), index % across * (width + GAP)])
    }

    /// Draws each row as a tile of these frames, height, width and channels, `across` to a line, enlarged
    /// to about `target_width` pixels in all. Frames lie side by side, as do channels that are not RGB.
    pub fn mosaic(
        rows: ArrayView2<f64>,
        [frames, height, width, channels]: [usize; 4],
        across: usize,
        contrast: Contrast,
        target_width: usize,
    ) -> Self {
        let apart = if channels == 3 { 1 } else { channels };
        let panes = frames * apart;
        let zoom =
            ((target_width / across).saturating_sub(GAP + panes - 1) / (panes * width).max(height)).max(1);
        // A line of one pixel parts the panes, and a wider space their tiles.
        let (pane, margin) = (width * zoom + 1, if panes > 1 { 2 * GAP } else { 0 });
        let (mut canvas, corner) =
            Self::tiled(rows.nrows(), across, [height * zoom + margin / 2, panes * pane - 1 + margin]);
        for (index, tile) in rows.outer_iter().enumerate() {
            let ((low, high), [top, left]) = (contrast.range(tile), corner(index));
            for (part, y, x) in ndarray::indices((panes, height * zoom, width * zoom)) {
                let pixel = ((part / apart * height + y / zoom) * width + x / zoom) * channels;
                let level = |colour: usize| {
                    let share = (tile[pixel + if channels == 3 { colour } else { part % apart }] - low)
                        / (high - low);
                    if share.is_nan() { BACKGROUND } else { (255.0 * share).round() as u8 }
                };
                canvas.put_pixel(
                    (left + part * pane + x) as u32,
                    (top + y) as u32,
                    Rgb(std::array::from_fn(level)),
                );
            }
        }
        Self(canvas)
    }

    /// Draws each row as a waveform, `across` to a line and `target_width` pixels in all.
    pub fn waveforms(rows: ArrayView2<f64>, across: usize, contrast: Contrast, target_width: usize) -> Self {
        const HEIGHT: usize = 44;
        let (width, last) = (target_width / across - GAP, rows.ncols() - 1);
        let (mut canvas, corner) = Self::tiled(rows.nrows(), across, [HEIGHT, width]);
        for (index, wave) in rows.outer_iter().enumerate() {
            let ((low, high), [top, left]) = (contrast.range(wave), corner(index));
            let at = |time: f64| {
                wave[time as usize] * (1.0 - time.fract()) + wave[last.min(time as usize + 1)] * time.fract()
            };
            for x in 0..width {
                // A column of pixels spans all that the wave does in its stretch of time.
                let [from, to] = [x, x + 1].map(|x| (x * last) as f64 / width as f64);
                let values = [at(from), at(to)]
                    .into_iter()
                    .chain((from.ceil() as usize..=to as usize).map(|time| wave[time]));
                let lines = values.filter(|value| !value.is_nan()).map(|value| {
                    (((high - value) / (high - low)).clamp(0.0, 1.0) * (HEIGHT - 1) as f64).round() as usize
                });
                let (upper, lower) =
                    lines.fold((HEIGHT, 0), |(upper, lower), line| (upper.min(line), lower.max(line)));
                for y in 0..HEIGHT {
                    let colour = if (upper..=lower).contains(&y) { [31, 95, 160] } else { [241, 244, 247] };
                    canvas.put_pixel((left + x) as u32, (top + y) as u32, Rgb(colour));
                }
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

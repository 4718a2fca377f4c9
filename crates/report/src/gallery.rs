//! Shows rows in the way that suits the data: as pictures, as a table, or as strips.

use barlow::prepare::Layout;
use ndarray::{Array1, ArrayView2, Axis};

use crate::{Cell, Contrast, Panel, Picture, picture::largest};

/// A wider table is drawn as strips, unless its columns have names.
const WIDEST_TABLE: usize = 40;
const WIDEST_NAMED_TABLE: usize = 200;

pub(crate) enum Gallery {
    /// Frames, height, width and channels.
    Pictures([usize; 4]),
    Waveforms,
    /// Windows of this many columns, each drawn with time running across.
    Rasters(usize),
    /// The columns' names and spreads. Shading is relative to the spread.
    Table(Vec<String>, Array1<f64>),
    Strips,
}

impl Gallery {
    pub fn new(layout: &Layout, typical_rows: ArrayView2<f64>) -> Self {
        let table = |names| Self::Table(names, typical_rows.std_axis(Axis(0), 0.0));
        match (&layout.image_shape, &layout.column_names) {
            (Some(_), _) => Self::Pictures(layout.row_shape()),
            _ if layout.window > 1 && layout.window == layout.columns => Self::Waveforms,
            _ if layout.window > 1 => Self::Rasters(layout.columns / layout.window),
            (_, Some(names)) if names.len() <= WIDEST_NAMED_TABLE => table(names.clone()),
            _ if layout.columns <= WIDEST_TABLE => {
                table((1..=layout.columns).map(|column| format!("column {column}")).collect())
            }
            _ => Self::Strips,
        }
    }

    pub fn has_pictures(&self) -> bool {
        !matches!(self, Self::Table(..) | Self::Strips)
    }

    /// How to read the pictures of features.
    pub fn legend(&self) -> &'static str {
        match self {
            Self::Pictures([1, ..]) => " Grey is no change, and each picture has its own contrast.",
            Self::Pictures(_) => {
                " Time runs from left to right. Grey is no change, and each unit has its own contrast."
            }
            Self::Waveforms => " Each waveform has its own scale.",
            Self::Rasters(_) => {
                " Time runs across, and the data's columns run down in order. Grey is no change, and each picture has its own contrast."
            }
            _ => "",
        }
    }

    /// What units add to the data, in about `width` pixels.
    pub fn features(
        &self,
        caption: &str,
        rows: ArrayView2<f64>,
        units: &[usize],
        across: usize,
        width: usize,
    ) -> Panel {
        let labels = units.iter().map(|unit| format!("unit {}", unit + 1));
        self.panel(caption, rows.select(Axis(0), units).view(), labels, None, across, width)
    }

    /// Points in the data's space, each with a label if it is to be tabled.
    pub fn centres(
        &self,
        caption: &str,
        rows: ArrayView2<f64>,
        labels: impl Iterator<Item = String>,
        across: usize,
        width: usize,
    ) -> Panel {
        self.panel(caption, rows, labels, Some(Contrast::spanning(rows)), across, width)
    }

    /// Rows of data.
    pub fn rows(
        &self,
        caption: &str,
        rows: ArrayView2<f64>,
        contrast: Contrast,
        across: usize,
        width: usize,
    ) -> Panel {
        self.panel(
            caption,
            rows,
            (1..=rows.nrows()).map(|row| row.to_string()),
            Some(contrast),
            across,
            width,
        )
    }

    fn panel(
        &self,
        caption: &str,
        rows: ArrayView2<f64>,
        labels: impl Iterator<Item = String>,
        levels: Option<Contrast>,
        across: usize,
        width: usize,
    ) -> Panel {
        let contrast = levels.unwrap_or(Contrast::EachSigned);
        match self {
            Self::Pictures(shape) => {
                let panes = shape[0] * if shape[3] == 3 { 1 } else { shape[3] };
                Panel::picture(
                    caption,
                    &Picture::mosaic(rows, *shape, (2 * across / panes).clamp(1, across), contrast, width),
                )
            }
            Self::Waveforms => {
                Panel::picture(caption, &Picture::waveforms(rows, across.div_ceil(2), contrast, width))
            }
            &Self::Rasters(height) => {
                let steps = rows.ncols() / height;
                let turned = ndarray::Array2::from_shape_fn(rows.dim(), |(row, place)| {
                    rows[(row, place % steps * height + place / steps)]
                });
                Panel::picture(
                    caption,
                    &Picture::mosaic(turned.view(), [1, height, steps, 1], across, contrast, width),
                )
            }
            Self::Strips => {
                let tall =
                    ndarray::Array2::from_shape_fn((rows.nrows(), 4 * rows.ncols()), |(row, place)| {
                        rows[(row, place % rows.ncols())]
                    });
                Panel::picture(
                    caption,
                    &Picture::mosaic(tall.view(), [1, 4, rows.ncols(), 1], 1, contrast, width),
                )
            }
            Self::Table(names, spread) => {
                let relative =
                    (&rows / spread).mapv(|x| if x.is_finite() && levels.is_none() { x } else { 0.0 });
                let strongest = largest(relative.iter());
                let header = [Cell::default()].into_iter().chain(labels.map(Cell::from)).collect();
                let line = |(column, name): (usize, &String)| {
                    let cell = |row| Cell {
                        text: brief(rows[(row, column)]),
                        heat: relative[(row, column)] / strongest,
                    };
                    [Cell::from(name.as_str())].into_iter().chain((0..rows.nrows()).map(cell)).collect()
                };
                Panel::table(
                    caption,
                    [header].into_iter().chain(names.iter().enumerate().map(line)).collect(),
                )
            }
        }
    }
}

/// About three significant figures.
pub(crate) fn brief(value: f64) -> String {
    match value.abs() {
        size if size.is_nan() => "missing".into(),
        0.0 => "0".into(),
        0.001..1e7 => format!("{value:.*}", (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize),
        _ => format!("{value:.1e}"),
    }
}

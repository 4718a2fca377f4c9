//! Preprocessing that is learned from the training data, stored with the model and invertible.
//!
//! ```text
//! raw  --log-->  --centre, scale-->  standard  --rotation-->  [modelled | set aside]
//! ```
//!
//! Constant columns leave at the standard stage. The rotation is there only for whitening and mean
//! removal. The directions that it sets aside are scaled to unit variance and count as Gaussian, so
//! a model of the rest is still a model of whole raw rows.

mod options;
mod rotation;
mod survey;

use barlow_kernels::linalg::product;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
pub use options::Preprocessing;
pub(crate) use rotation::Rotation;
use serde::{Deserialize, Serialize};
pub(crate) use survey::Survey;

use crate::{
    Data, Error, Result,
    data::{Rows, Sampling, label},
    model::Arrays,
};

/// Single-precision inference is safe this many standard deviations from the training mean.
const FARTHEST: f64 = 1e6;

/// The shape and names of a model's data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    /// Values in a raw row.
    pub columns: usize,
    /// Their names, if the training data had any.
    pub column_names: Option<Vec<String>>,
    /// The height and width of a row's picture, if it is one.
    pub image_shape: Option<[usize; 2]>,
    /// The `c` of `ln(x + c)`, if logarithms are taken.
    pub log_offset: Option<f64>,
    /// Values in a row as the model sees it.
    pub modelled: usize,
    /// What turns the mean log density of modelled training rows into that of the raw ones.
    pub log_density: f64,
}

/// Learned preprocessing.
#[derive(Clone, Debug)]
pub struct Preparation {
    layout: Layout,
    patch: Option<usize>,
    centre: Array1<f64>,
    /// Zero for a constant column, whose centre is its raw value.
    scale: Array1<f64>,
    varying: Vec<usize>,
    rotation: Option<Rotation>,
}

impl Preparation {
    /// Centring and scaling alone.
    pub(crate) fn scaling(centre: Array1<f64>, scale: Array1<f64>) -> Self {
        let varying: Vec<usize> = (0..scale.len()).filter(|&column| scale[column] > 0.0).collect();
        let log_density = -varying.iter().map(|&column| scale[column].ln()).sum::<f64>();
        let layout = Layout {
            columns: scale.len(),
            column_names: None,
            image_shape: None,
            log_offset: None,
            modelled: varying.len(),
            log_density,
        };
        Self { layout, patch: None, centre, scale, varying, rotation: None }
    }

    /// The shape and names of the data.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The rows that a model makes of `data`: for a patch model, the patches that tile each image.
    /// With `at_most`, an even spread of that many.
    pub fn raw_rows(&self, data: &Data, at_most: Option<usize>) -> Result<Array2<f64>> {
        let rows = self.rows(data, Sampling::Tiled)?;
        let count = at_most.unwrap_or(usize::MAX).min(rows.len());
        Ok(rows.read(&(0..count).map(|index| index * rows.len() / count).collect::<Vec<_>>()))
    }

    pub(crate) fn rotation(&self) -> Option<&Rotation> {
        self.rotation.as_ref()
    }

    /// The raw column of each standard one.
    pub(crate) fn varying(&self) -> &[usize] {
        &self.varying
    }

    pub(crate) fn column_label(&self, column: usize) -> String {
        label("column", self.layout.column_names.as_deref(), column)
    }

    /// `data` as rows that suit this model.
    pub(crate) fn rows<'a>(&self, data: &'a Data<'a>, sampling: Sampling) -> Result<Rows<'a>> {
        let mut rows =
            Rows::new(data, self.patch, sampling).map_err(|error| Error::Data(error.to_string()))?;
        if let (Some(given), Some(wanted)) = (data.column_names(), &self.layout.column_names) {
            rows.match_names(given, wanted)?;
        }
        if let (Some([height, width]), Some(wanted)) = (rows.picture(), self.layout.image_shape)
            && [height, width] != wanted
        {
            return Err(Error::Data(format!(
                "the images are {height} x {width}, but the model's are {} x {}",
                wanted[0], wanted[1]
            )));
        }
        if rows.width() != self.layout.columns {
            return Err(Error::Data(format!(
                "the data has {} columns, but the model has {}",
                rows.width(),
                self.layout.columns
            )));
        }
        Ok(rows)
    }

    /// These rows at the standard stage, with NaN left in place.
    pub(crate) fn standardise(&self, rows: &Rows, indices: &[usize]) -> Result<Array2<f64>> {
        let raw = rows.read(indices);
        let mut standard = Array2::zeros((indices.len(), self.varying.len()));
        for ((raw, mut standard), index) in raw.outer_iter().zip(standard.outer_iter_mut()).zip(indices) {
            for (out, &column) in standard.iter_mut().zip(&self.varying) {
                let value = raw[column];
                *out = (logged(value, self.layout.log_offset) - self.centre[column]) / self.scale[column];
                if !value.is_nan() && (out.is_nan() || out.abs() > FARTHEST) {
                    let problem = if out.is_finite() {
                        "over a million standard deviations from the training data"
                    } else {
                        "outside the range of the model's logarithm"
                    };
                    return Err(Error::Data(format!(
                        "row {}, {} is {value:?}, which is {problem}",
                        index + 1,
                        self.column_label(column)
                    )));
                }
            }
        }
        Ok(standard)
    }

    /// The modelled part of standard rows. A missing value counts as its column's mean.
    pub(crate) fn project(&self, standard: ArrayView2<f64>) -> Array2<f64> {
        let filled = standard.mapv(|x| if x.is_nan() { 0.0 } else { x });
        match &self.rotation {
            Some(rotation) => product(filled.view(), rotation.forward.slice(s![.., ..self.layout.modelled])),
            None => filled,
        }
    }

    /// How raw rows (or their logarithms) change along these directions. Each gives the modelled
    /// coordinates, and may go on to those set aside.
    pub(crate) fn raw_directions(&self, directions: ArrayView2<f64>) -> Array2<f64> {
        let rotated = self
            .rotation
            .as_ref()
            .map(|rotation| product(directions, rotation.inverse.slice(s![..directions.ncols(), ..])));
        let standard = rotated.as_ref().map_or(directions.view(), |rotated| rotated.view());
        let mut raw = Array2::zeros((directions.nrows(), self.layout.columns));
        for (mut raw, standard) in raw.outer_iter_mut().zip(standard.outer_iter()) {
            for (&column, value) in self.varying.iter().zip(standard) {
                raw[column] = value * self.scale[column];
            }
        }
        raw
    }

    /// A point in the units of [`Self::raw_directions`].
    pub(crate) fn raw_origin(&self, point: ArrayView1<f64>) -> Array1<f64> {
        let mut origin = self.raw_directions(point.insert_axis(Axis(0))).remove_axis(Axis(0));
        for (column, value) in origin.iter_mut().enumerate() {
            *value += if self.scale[column] > 0.0 {
                self.centre[column]
            } else {
                logged(self.centre[column], self.layout.log_offset)
            };
        }
        origin
    }

    /// The variance of each raw column (or its logarithm), where the modelled coordinates are
    /// independent and have these variances.
    pub(crate) fn raw_variances(&self, variances: ArrayView1<f64>) -> Array1<f64> {
        let variance = |index: usize| variances.get(index).copied().unwrap_or(1.0);
        let mut raw = Array1::zeros(self.layout.columns);
        for (index, &column) in self.varying.iter().enumerate() {
            let mixed = |rotation: &Rotation| {
                rotation.inverse.column(index).indexed_iter().map(|(i, x)| variance(i) * x * x).sum()
            };
            raw[column] = self.rotation.as_ref().map_or(variance(index), mixed) * self.scale[column].powi(2);
        }
        raw
    }

    /// The raw rows at these points, given as for [`Self::raw_directions`].
    pub(crate) fn restore(&self, points: ArrayView2<f64>) -> Array2<f64> {
        let mut raw = self.raw_directions(points) + &self.centre;
        if let Some(offset) = self.layout.log_offset {
            for &column in &self.varying {
                raw.column_mut(column).mapv_inplace(|x| x.exp() - offset);
            }
        }
        raw
    }

    /// Each constant column, with its raw value.
    pub(crate) fn constants(&self) -> impl Iterator<Item = (usize, f64)> {
        self.centre.iter().copied().enumerate().filter(|&(column, _)| self.scale[column] == 0.0)
    }

    /// How far a unit step in each modelled coordinate moves a raw row (or its logarithm).
    pub(crate) fn raw_lengths(&self) -> Array1<f64> {
        let scale = self.scale.select(Axis(0), &self.varying);
        let Some(rotation) = &self.rotation else { return scale };
        (&rotation.inverse.slice(s![..self.layout.modelled, ..]) * &scale).pow2().sum_axis(Axis(1)).sqrt()
    }

    /// The mean and variance of a raw value whose standard form is Gaussian.
    pub(crate) fn raw_moments(&self, column: usize, mean: f64, variance: f64) -> (f64, f64) {
        let (mean, variance) =
            (self.centre[column] + self.scale[column] * mean, self.scale[column].powi(2) * variance);
        self.layout.log_offset.map_or((mean, variance), |offset| {
            let shifted = (mean + variance / 2.0).exp();
            (shifted - offset, shifted * shifted * variance.exp_m1())
        })
    }

    pub(crate) fn save(&self, arrays: &mut Arrays) {
        arrays.put("preprocessing.centre", self.centre.clone());
        arrays.put("preprocessing.scale", self.scale.clone());
        if let Some(rotation) = &self.rotation {
            arrays.put("preprocessing.rotation", rotation.forward.clone());
            arrays.put("preprocessing.inverse_rotation", rotation.inverse.clone());
        }
    }

    pub(crate) fn load(options: &Preprocessing, layout: &Layout, arrays: &Arrays) -> Result<Self> {
        let columns = layout.columns;
        let mut loaded = Self::scaling(
            arrays.get("preprocessing.centre", columns)?,
            arrays.get("preprocessing.scale", columns)?,
        );
        let varying = loaded.varying.len();
        if options.rotates() {
            let forward = arrays.get("preprocessing.rotation", (varying, varying))?;
            loaded.rotation = Some(Rotation {
                forward,
                inverse: arrays.get("preprocessing.inverse_rotation", (varying, varying))?,
            });
        }
        let consistent = (1..=varying).contains(&layout.modelled)
            && (options.rotates() || layout.modelled == varying)
            && options.log == layout.log_offset.is_some()
            && options.patch.is_none_or(|side| layout.image_shape == Some([side, side]))
            && layout.column_names.as_ref().is_none_or(|names| names.len() == columns)
            && layout.image_shape.is_none_or(|[height, width]| height.checked_mul(width) == Some(columns));
        if !consistent {
            return Err(Error::Model("the preprocessing contradicts the options or the arrays".into()));
        }
        Ok(Self { layout: layout.clone(), patch: options.patch, ..loaded })
    }
}

fn logged(value: f64, offset: Option<f64>) -> f64 {
    offset.map_or(value, |offset| (value + offset).ln())
}

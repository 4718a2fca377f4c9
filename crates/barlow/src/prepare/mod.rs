//! Preprocessing that is learned from the training data, stored with the model and invertible.
//!
//! ```text
//! raw  --log-->  --centre, scale-->  standard  --rotation-->  [modelled | set aside]
//! ```
//!
//! Constant columns leave at the standard stage. The rotation is there only for whitening and mean
//! removal. The directions that it sets aside are scaled to unit variance and count as Gaussian, so
//! a model of the rest is still a model of whole raw rows.

mod batch;
mod binary;
mod filter;
mod layout;
mod options;
mod patches;
mod rotation;
mod survey;
mod totals;

use barlow_kernels::linalg::product;
pub(crate) use batch::{Batch, Freedom};
pub use binary::Binary;
pub use layout::Layout;
use ndarray::{Array1, Array2, Array4, ArrayView1, ArrayView2, Axis, CowArray, Ix2, s};
pub use options::{Preprocessing, Whitening};
pub(crate) use rotation::Rotation;
pub(crate) use survey::{Scaling, Survey};

use crate::{
    Data, Depth, Error, Result,
    data::{Rows, Sampling},
    model::{Arrays, check_result_size},
};

/// Single-precision inference is safe this many standard deviations from the training mean.
const FARTHEST: f64 = 1e6;

/// Learned preprocessing.
#[derive(Clone, Debug)]
pub struct Preparation {
    layout: Layout,
    options: Preprocessing,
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
            window: 1,
            image_shape: None,
            encoding: None,
            log_offset: None,
            binary: None,
            modelled: varying.len(),
            log_volume: 0.0,
            log_density,
        };
        Self { layout, options: Preprocessing::default(), centre, scale, varying, rotation: None }
    }

    /// For values that are 0 or 1.
    pub(crate) fn binary(columns: usize, binary: Binary) -> Self {
        let mut plain = Self::scaling(Array1::zeros(columns), Array1::ones(columns));
        plain.layout.binary = Some(binary);
        plain
    }

    /// The same, as made by these options for columns with these names.
    pub(crate) fn with_options(mut self, options: Preprocessing, names: Option<&[String]>) -> Self {
        self.layout.column_names = names.map(<[String]>::to_vec);
        Self { options, ..self }
    }

    /// The shape and names of the data.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The rows that a model makes of `data`: for a model of patches or windows, those that tile it.
    /// With `at_most`, an even spread of that many.
    pub fn raw_rows(&self, data: &Data, at_most: Option<usize>) -> Result<Array2<f64>> {
        let rows = self.rows(data, Sampling::Tiled)?;
        let count = at_most.unwrap_or(usize::MAX).min(rows.len());
        check_result_size(count, rows.width())?;
        Ok(rows.read(&(0..count).map(|index| index * rows.len() / count).collect::<Vec<_>>()))
    }

    /// The inverse of [`Self::raw_rows`], as in [`Preprocessing::assemble`]. Each table comes back as one
    /// frame, with the model's columns in the table's own order.
    pub fn assemble(&self, rows: ArrayView2<f64>, like: &Data) -> Result<Vec<Array4<f64>>> {
        self.rows(like, Sampling::Tiled)?.assemble(rows)
    }

    /// The rows of `data` as the model sees them, each followed by its coordinates in the directions that
    /// are set aside. A missing value stays NaN, as does all that it is mixed into.
    pub fn apply(&self, data: &Data) -> Result<Array2<f64>> {
        let rows = self.rows(data, Sampling::Tiled)?;
        check_result_size(rows.len(), rows.width())?;
        let mut prepared = Array2::zeros((rows.len(), self.varying.len()));
        let all: Vec<usize> = (0..rows.len()).collect();
        for (indices, block) in all.chunks(1024).zip(prepared.axis_chunks_iter_mut(Axis(0), 1024)) {
            let standard = self.standardise(&rows, indices)?;
            let rotated =
                self.rotation.as_ref().map(|rotation| product(standard.view(), rotation.forward.view()));
            rotated.unwrap_or(standard).move_into(block);
        }
        Ok(prepared)
    }

    /// The inverse of [`Self::apply`]. The coordinates that are set aside may be left off, and then count
    /// as zero.
    pub fn invert(&self, prepared: ArrayView2<f64>) -> Result<Array2<f64>> {
        let (modelled, all) = (self.layout.modelled, self.varying.len());
        if ![modelled, all].contains(&prepared.ncols()) {
            return Err(Error::Data(format!(
                "the rows have {} columns, but prepared ones have {all}, of which {modelled} are modelled",
                prepared.ncols()
            )));
        }
        Ok(self.restore(prepared))
    }

    pub(crate) fn rotation(&self) -> Option<&Rotation> {
        self.rotation.as_ref()
    }

    /// The raw column of each standard one.
    pub(crate) fn varying(&self) -> &[usize] {
        &self.varying
    }

    /// The same number means another brightness or loudness at another depth.
    fn check_encoding(&self, data: &Data) -> Result<()> {
        match (data.encoding(), self.layout.encoding) {
            (Some(given), Some(wanted)) if given != wanted => {
                let problem = format!(
                    "the data is {given}, but the model learned from files that were {wanted}; convert it to match"
                );
                let only_widened =
                    (given.depth, wanted.depth) == (Depth::U16, Depth::U8) && wanted.sample_rate.is_none();
                if only_widened { data.refuse(|x| x > 255.0, &problem) } else { Err(Error::Data(problem)) }
            }
            _ => Ok(()),
        }
    }

    /// `data` as rows that suit this model.
    pub(crate) fn rows<'a>(&self, data: &'a Data<'a>, sampling: Sampling) -> Result<Rows<'a>> {
        self.check_encoding(data)?;
        self.layout.binary.map_or(Ok(()), |binary| binary.check(data))?;
        let names = data.column_names().zip(self.layout.column_names.as_deref());
        // A table with the recording's own names is a recording, however wide it is.
        let is_recording =
            self.layout.window > 1 && names.is_some_and(|(given, wanted)| given.contains(&wanted[0]));
        let mut rows =
            Rows::new(data, &self.options, sampling, (!is_recording).then_some(self.layout.columns))
                .map_err(|error| Error::Data(format!("the data does not suit the model: {error}")))?;
        if let Some((given, wanted)) = names {
            let of_values = self.layout.value_names().filter(|_| rows.are_plain());
            rows.match_names(given, of_values.as_deref().unwrap_or(wanted))?;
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
            let step = rows.picture().map_or(1, |[height, width]| height * width)
                * if rows.are_plain() { 1 } else { self.layout.window };
            let (given, wanted) = (rows.width() / step, self.layout.columns / step);
            let noun = if rows.picture().is_some() { "channels" } else { "columns" };
            return Err(Error::Data(format!("the data has {given} {noun}, but the model has {wanted}")));
        }
        Ok(rows)
    }

    /// Whether a raw row misses any value that is modelled.
    pub(crate) fn has_gaps(&self, raw: ArrayView1<f64>) -> bool {
        self.varying.iter().any(|&column| raw[column].is_nan())
    }

    /// These rows at the standard stage, with NaN left in place.
    pub(crate) fn standardise(&self, rows: &Rows, indices: &[usize]) -> Result<Array2<f64>> {
        self.standardise_within(rows, indices, FARTHEST)
    }

    fn standardise_within(&self, rows: &Rows, indices: &[usize], farthest: f64) -> Result<Array2<f64>> {
        if let Some(binary) = self.layout.binary {
            return Ok(binary.applied(rows.read(indices)));
        }
        let raw = rows.read(indices);
        let mut standard = Array2::zeros((indices.len(), self.varying.len()));
        for ((raw, mut standard), index) in raw.outer_iter().zip(standard.outer_iter_mut()).zip(indices) {
            for (out, &column) in standard.iter_mut().zip(&self.varying) {
                let value = raw[column];
                *out = (logged(value, self.layout.log_offset) - self.centre[column]) / self.scale[column];
                if !value.is_nan() && (out.is_nan() || out.abs() > farthest) {
                    let problem = if out.is_finite() {
                        "over a million standard deviations from the training data"
                    } else {
                        "outside the range of the model's logarithm"
                    };
                    return Err(Error::Data(format!(
                        "row {}, {} is {value:?}, which is {problem}",
                        index + 1,
                        self.layout.column_label(column)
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

    /// How standard rows change along these directions. Each gives the modelled coordinates, and may go on to those
    /// set aside.
    pub(crate) fn standard_directions<'a>(&self, directions: ArrayView2<'a, f64>) -> CowArray<'a, f64, Ix2> {
        match &self.rotation {
            Some(rotation) => {
                product(directions.view(), rotation.inverse.slice(s![..directions.ncols(), ..])).into()
            }
            None => directions.into(),
        }
    }

    /// How raw rows (or their logarithms) change along them.
    pub(crate) fn raw_directions(&self, directions: ArrayView2<f64>) -> Array2<f64> {
        let standard = self.standard_directions(directions.view());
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
        if let Some(binary) = self.layout.binary {
            return points.mapv(|chance| binary.raw(chance));
        }
        let mut raw = self.raw_directions(points) + &self.centre;
        if let Some(offset) = self.layout.log_offset {
            for &column in &self.varying {
                raw.column_mut(column).mapv_inplace(|x| x.exp() - offset);
            }
        }
        raw
    }

    /// Puts each constant column's value where it is missing from these raw rows.
    pub(crate) fn fill_constants(&self, rows: &mut Array2<f64>) {
        for column in (0..self.scale.len()).filter(|&column| self.scale[column] == 0.0) {
            rows.column_mut(column).mapv_inplace(|x| if x.is_nan() { self.centre[column] } else { x });
        }
    }

    /// How far a unit step in each standard column moves its raw one (or its logarithm).
    pub(crate) fn standard_scales(&self) -> Array1<f64> {
        self.scale.select(Axis(0), &self.varying)
    }

    /// How far a unit step in each modelled coordinate moves a raw row (or its logarithm).
    pub(crate) fn raw_lengths(&self) -> Array1<f64> {
        let scale = self.standard_scales();
        let Some(rotation) = &self.rotation else { return scale };
        (&rotation.inverse.slice(s![..self.layout.modelled, ..]) * &scale).pow2().sum_axis(Axis(1)).sqrt()
    }

    /// The mean and variance of a raw value whose standard form is Gaussian, or binary.
    pub(crate) fn raw_moments(&self, column: usize, mean: f64, variance: f64) -> (f64, f64) {
        if let Some(binary) = self.layout.binary {
            return (binary.raw(mean), (binary.levels[1] - binary.levels[0]).powi(2) * variance);
        }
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
            && options.window.unwrap_or(1) == layout.window
            && layout.is_consistent();
        if !consistent {
            return Err(Error::Model("the preprocessing contradicts the options or the arrays".into()));
        }
        Ok(Self { layout: layout.clone(), options: options.clone(), ..loaded })
    }
}

fn logged(value: f64, offset: Option<f64>) -> f64 {
    offset.map_or(value, |offset| (value + offset).ln())
}

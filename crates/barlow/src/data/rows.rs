//! Data seen as numbered rows. A patch is cut from its image only when its row is read.

use std::collections::HashMap;

use ndarray::Array2;

use super::{Data, Matrix, Values};
use crate::{Error, Result};

/// The most columns that a model takes.
pub(crate) const MOST_COLUMNS: usize = 65_536;

/// Which patches of an image count as rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sampling {
    /// Those at every position.
    Overlapping,
    /// Those that tile it from the top left.
    Tiled,
}

/// Equal rectangles, cut from one matrix or several. A table's rectangles are its rows.
pub(crate) struct Rows<'a> {
    matrices: &'a [Matrix<'a>],
    shape: [usize; 2],
    stride: usize,
    /// How many rectangles lie in each matrix and those before it.
    ends: Vec<usize>,
    /// A weight for each row of a table, or else for each matrix.
    weights: Option<&'a [f64]>,
    is_table: bool,
    /// Where to find each column, if they come in another order than the model's.
    order: Option<Vec<usize>>,
}

impl<'a> Rows<'a> {
    pub fn new(data: &'a Data<'a>, patch: Option<usize>, sampling: Sampling) -> Result<Self> {
        let matrices = data.matrices();
        let (height, width) = matrices[0].dim();
        // With `patch`, an array of any width but a patch's own can only be an image.
        let is_table =
            matches!(data.values, Values::Table(_)) && patch.is_none_or(|side| width == side * side);
        let shape = if is_table { [1, width] } else { patch.map_or([height, width], |side| [side, side]) };
        let stride = if sampling == Sampling::Tiled { shape[0] } else { 1 };
        if let Some(side) = patch
            && !is_table
            && data.column_names().is_some()
        {
            return Err(Error::Data(format!(
                "the table has {width} columns, but a {side} x {side} patch has {}",
                side * side
            )));
        }
        if data.weights.is_some() && !is_table && matches!(data.values, Values::Table(_)) {
            return Err(Error::Data("the rows of a single image cannot have weights".into()));
        }

        let mut ends = Vec::with_capacity(matrices.len());
        for (index, matrix) in matrices.iter().enumerate() {
            let (rows, columns) = matrix.dim();
            let size = || format!("{} is {rows} x {columns}", data.image_label(index));
            if patch.is_none() && !is_table && [rows, columns] != shape {
                let first = data.image_label(0);
                return Err(Error::option(
                    "patch",
                    format!(
                        "is needed for images of different sizes: {} and {first} is {height} x {width}",
                        size()
                    ),
                ));
            }
            if rows < shape[0] || columns < shape[1] {
                return Err(Error::Data(format!(
                    "{}, too small for a {} x {} patch",
                    size(),
                    shape[0],
                    shape[1]
                )));
            }
            let count = ((rows - shape[0]) / stride + 1) * ((columns - shape[1]) / stride + 1);
            ends.push(ends.last().unwrap_or(&0) + count);
        }
        let columns = shape[0] * shape[1];
        if columns > MOST_COLUMNS {
            return Err(if is_table {
                Error::Data(format!("the data has {columns} columns, and the limit is {MOST_COLUMNS}"))
            } else {
                Error::option(
                    "patch",
                    format!(
                        "is needed for images of {height} x {width}, as a row holds at most {MOST_COLUMNS} values; 12 is a good size"
                    ),
                )
            });
        }
        Ok(Self { matrices, shape, stride, ends, weights: data.weights.as_deref(), is_table, order: None })
    }

    /// Reads the columns called `wanted`, in that order, from those called `given`.
    pub fn match_names(&mut self, given: &[String], wanted: &[String]) -> Result<()> {
        if given == wanted {
            return Ok(());
        }
        let places: HashMap<_, _> = given.iter().zip(0..).collect();
        let repeats = places.len() < given.len()
            || wanted.iter().zip(0..).collect::<HashMap<_, _>>().len() < wanted.len();
        if repeats {
            return Err(Error::Data(
                "the columns differ from the model's, and repeated names keep them from being matched".into(),
            ));
        }
        let place = |name| {
            places
                .get(name)
                .copied()
                .ok_or_else(|| Error::Data(format!("the data has no column {name:?}, which the model needs")))
        };
        self.order = Some(wanted.iter().map(place).collect::<Result<_>>()?);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.ends[self.ends.len() - 1]
    }

    pub fn width(&self) -> usize {
        self.order.as_ref().map_or(self.shape[0] * self.shape[1], Vec::len)
    }

    /// The height and width of a row's picture, if it was cut from an image.
    pub fn picture(&self) -> Option<[usize; 2]> {
        (!self.is_table).then_some(self.shape)
    }

    fn matrix_of(&self, row: usize) -> usize {
        self.ends.partition_point(|&end| end <= row)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[if self.is_table { row } else { self.matrix_of(row) }])
    }

    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    pub fn read(&self, indices: &[usize]) -> Array2<f64> {
        let full_width = self.shape[0] * self.shape[1];
        let mut values = vec![0.0; indices.len() * full_width];
        for (&row, out) in indices.iter().zip(values.chunks_exact_mut(full_width)) {
            let index = self.matrix_of(row);
            let (matrix, place) =
                (&self.matrices[index], row - index.checked_sub(1).map_or(0, |before| self.ends[before]));
            let across = (matrix.dim().1 - self.shape[1]) / self.stride + 1;
            matrix.read(place / across * self.stride, place % across * self.stride, self.shape[1], out);
        }
        let block = Array2::from_shape_vec((indices.len(), full_width), values).expect("sized to fit");
        match &self.order {
            Some(order) => Array2::from_shape_fn((indices.len(), order.len()), |(row, column)| {
                block[(row, order[column])]
            }),
            None => block,
        }
    }
}

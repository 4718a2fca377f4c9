//! Users' data, borrowed as it lies in memory.

mod encoding;
mod grid;
mod rows;
mod values;

pub use encoding::{Depth, Encoding};
use grid::Grid;
pub(crate) use rows::{Rows, Sampling};
use values::Frames;
pub use values::{StackAxis, Values};

use crate::{Error, Result};

/// Squares of values up to this size are still finite.
const LARGEST_VALUE: f64 = 1e150;

/// Observations: the rows of tables, or images. NaN means missing.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    /// A table is a single frame.
    parts: Vec<Frames<'a>>,
    are_tables: bool,
    /// Of the tables' columns, or of the images' parts.
    names: Option<Vec<String>>,
    weights: Option<Vec<f64>>,
    encoding: Option<Encoding>,
}

/// The range of some data's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// How many are NaN.
    pub missing: usize,
    /// The least of the others.
    pub least: f64,
    /// Their mean.
    pub mean: f64,
    /// The greatest of them.
    pub greatest: f64,
}

impl<'a> Data<'a> {
    /// A table with a row for each observation.
    pub fn rows(table: impl Into<Values<'a>>) -> Result<Self> {
        Self::tables(vec![table.into()], None)
    }

    /// Tables with the same columns, or recordings with a row for each time step. A model matches
    /// later tables to these by their columns' `names`.
    pub fn tables(tables: Vec<Values<'a>>, names: Option<Vec<String>>) -> Result<Self> {
        Self::checked(tables.into_iter().map(Values::into_table).collect::<Result<_>>()?, true, names)
    }

    /// Images, each one an observation or a source of patches. An array is one image, or a stack or
    /// video as [`StackAxis::First`] lays it out. `names` serve in messages.
    pub fn images(arrays: Vec<Values<'a>>, names: Option<Vec<String>>) -> Result<Self> {
        Self::checked(arrays.into_iter().map(Values::into_images).collect::<Result<_>>()?, false, names)
    }

    fn checked(parts: Vec<Frames<'a>>, are_tables: bool, names: Option<Vec<String>>) -> Result<Self> {
        let data = Self { parts, are_tables, names, weights: None, encoding: None };
        if data.parts.is_empty() || data.shapes().any(|[frames, height, ..]| frames * height == 0) {
            return Err(Error::Data("the data has no rows".into()));
        }
        if data.shapes().any(|shape| shape.contains(&0)) {
            return Err(Error::Data("the data has no columns".into()));
        }
        let width = data.parts[0].dim()[2];
        if let Some([_, _, other, _]) = data.shapes().find(|shape| are_tables && shape[2] != width) {
            return Err(Error::Data(format!("one table has {width} columns and another has {other}")));
        }
        let nameable = if are_tables { width } else { data.parts.len() };
        if let Some(names) = data.names.as_ref().filter(|names| names.len() != nameable) {
            return Err(Error::Data(format!(
                "there are {} names for {nameable} columns or images",
                names.len()
            )));
        }
        data.refuse(
            |x| x.abs() > LARGEST_VALUE,
            "values must be finite and within 1e150, or NaN if missing",
        )?;
        Ok(data)
    }

    /// Says how files stored these values. A model remembers it, and refuses data on another scale.
    #[must_use]
    pub fn encoded(self, encoding: Option<Encoding>) -> Self {
        Self { encoding, ..self }
    }

    /// Gives each row, or each image, a weight in learning. Only their ratios count: weight 3
    /// beside weight 1 pulls as three copies would, and weight 0 leaves a row out.
    pub fn weighted(mut self, weights: Vec<f64>) -> Result<Self> {
        let count: usize = self.shapes().map(|shape| shape[usize::from(self.are_tables)]).sum();
        if weights.len() != count {
            return Err(Error::Data(format!("there are {} weights for {count} rows", weights.len())));
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            return Err(Error::Data(format!(
                "row {} has weight {}; weights must be finite and not negative",
                row + 1,
                weights[row]
            )));
        }
        if weights.iter().all(|&weight| weight == 0.0) {
            return Err(Error::Data("every weight is zero".into()));
        }
        self.weights = Some(weights);
        Ok(self)
    }

    /// All the arrays but the last, to learn from, and the last, to test on. Weights are dropped.
    pub fn split_last(&self) -> Result<[Self; 2]> {
        let count = self.parts.len();
        if count < 2 {
            return Err(Error::Data("holding one file or array out needs at least two".into()));
        }
        Ok([0..count - 1, count - 1..count].map(|parts| Self {
            names: self
                .names
                .as_ref()
                .map(|names| if self.are_tables { names.clone() } else { names[parts.clone()].to_vec() }),
            parts: self.parts[parts].to_vec(),
            weights: None,
            ..*self
        }))
    }

    /// The names of a table's columns.
    pub fn column_names(&self) -> Option<&[String]> {
        self.names.as_deref().filter(|_| self.are_tables)
    }

    /// How files stored these values, if that is known.
    pub fn encoding(&self) -> Option<Encoding> {
        self.encoding
    }

    /// Each array's frames, height, width and channels. A table is one frame.
    pub fn shapes(&self) -> impl Iterator<Item = [usize; 4]> {
        self.parts.iter().map(Frames::dim)
    }

    /// The range of the values.
    pub fn summary(&self) -> Summary {
        let start = Summary { missing: 0, least: f64::NAN, mean: 0.0, greatest: f64::NAN };
        let step = |so_far: Summary, x: f64| Summary {
            missing: so_far.missing + usize::from(x.is_nan()),
            least: so_far.least.min(x),
            mean: so_far.mean + if x.is_nan() { 0.0 } else { x },
            greatest: so_far.greatest.max(x),
        };
        let sums = self.parts.iter().fold(start, |so_far, part| part.fold(so_far, step));
        let count: usize = self.shapes().map(|shape| shape.iter().product::<usize>()).sum();
        Summary { mean: sums.mean / (count - sums.missing) as f64, ..sums }
    }

    fn part_label(&self, index: usize) -> String {
        match (self.are_tables, self.parts.len()) {
            (true, 1) => "the array".into(),
            (true, _) => label("table", None, index),
            (false, _) => label("image", self.names.as_deref(), index),
        }
    }

    /// Fails at the first `unusable` value, saying where it is.
    pub(crate) fn refuse(&self, unusable: impl Fn(f64) -> bool, rule: &str) -> Result<()> {
        for (index, part) in self.parts.iter().enumerate() {
            if let Some(([frame, row, column, _], value)) = part.find(&unusable) {
                let mut place = format!("row {}, {}", row + 1, label("column", self.column_names(), column));
                if part.dim()[0] > 1 {
                    place += &format!(" of frame {}", frame + 1);
                }
                if !self.are_tables || self.parts.len() > 1 {
                    place += &format!(" of {}", self.part_label(index));
                }
                return Err(Error::Data(format!("{place} is {value:?}; {rule}")));
            }
        }
        Ok(())
    }
}

/// How messages refer to a column or an image: by name, or else counting from 1.
pub(crate) fn label(noun: &str, names: Option<&[String]>, index: usize) -> String {
    names.map_or_else(|| format!("{noun} {}", index + 1), |names| format!("{noun} {:?}", names[index]))
}

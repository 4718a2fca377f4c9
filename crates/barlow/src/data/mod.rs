//! Users' data, borrowed as it lies in memory.

mod rows;

use ndarray::{Array2, ArrayBase, ArrayView2, CowRepr, Ix2, s};
pub(crate) use rows::{Rows, Sampling};

use crate::{Error, Result};

/// Squares of values up to this size are still finite.
const LARGEST_VALUE: f64 = 1e150;

/// A table or a grey image, in either precision and any memory layout.
// The `CowArray` alias would make the lifetime invariant.
#[derive(Clone, Debug)]
pub enum Matrix<'a> {
    /// Single precision.
    F32(ArrayBase<CowRepr<'a, f32>, Ix2, f32>),
    /// Double precision.
    F64(ArrayBase<CowRepr<'a, f64>, Ix2, f64>),
}

macro_rules! matrix_from {
    ($($variant:ident: $array:ty),*) => {$(
        impl<'a> From<$array> for Matrix<'a> {
            fn from(array: $array) -> Self {
                Self::$variant(array.into())
            }
        }
    )*};
}
matrix_from!(F32: Array2<f32>, F32: ArrayView2<'a, f32>, F64: Array2<f64>, F64: ArrayView2<'a, f64>);

impl Matrix<'_> {
    /// Rows and columns.
    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::F32(array) => array.dim(),
            Self::F64(array) => array.dim(),
        }
    }

    /// A copy in double precision.
    pub fn to_f64(&self) -> Array2<f64> {
        match self {
            Self::F32(array) => array.mapv(f64::from),
            Self::F64(array) => array.to_owned(),
        }
    }

    /// Copies a rectangle that is `width` wide into `out`, row by row.
    fn read(&self, top: usize, left: usize, width: usize, out: &mut [f64]) {
        fn copy<T: Copy + Into<f64>>(
            array: ArrayView2<T>,
            top: usize,
            left: usize,
            width: usize,
            out: &mut [f64],
        ) {
            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                match array.row(top + row).to_slice() {
                    Some(values) => out.iter_mut().zip(&values[left..]).for_each(|(out, &x)| *out = x.into()),
                    None => out
                        .iter_mut()
                        .zip(array.slice(s![top + row, left..]))
                        .for_each(|(out, &x)| *out = x.into()),
                }
            }
        }
        match self {
            Self::F32(array) => copy(array.view(), top, left, width, out),
            Self::F64(array) => copy(array.view(), top, left, width, out),
        }
    }

    /// The row, column and value of the first entry that is `wanted`.
    fn find(&self, wanted: impl Fn(f64) -> bool) -> Option<(usize, usize, f64)> {
        fn find<T: Copy + Into<f64>>(
            array: ArrayView2<T>,
            wanted: impl Fn(f64) -> bool,
        ) -> Option<(usize, usize, f64)> {
            // The quick pass runs in memory order.
            let any = array.fold(false, |any, &x| any | wanted(x.into()));
            any.then(|| {
                array.indexed_iter().map(|((r, c), &x)| (r, c, x.into())).find(|entry| wanted(entry.2))
            })?
        }
        match self {
            Self::F32(array) => find(array.view(), wanted),
            Self::F64(array) => find(array.view(), wanted),
        }
    }
}

#[derive(Clone, Debug)]
enum Values<'a> {
    Table(Matrix<'a>),
    Images(Vec<Matrix<'a>>),
}

/// Observations: the rows of a table, or grey images. NaN means missing.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    values: Values<'a>,
    /// Of the columns, or of the images.
    names: Option<Vec<String>>,
    weights: Option<Vec<f64>>,
}

impl<'a> Data<'a> {
    /// A table with a row for each observation.
    pub fn rows(table: impl Into<Matrix<'a>>) -> Result<Self> {
        Self::checked(Values::Table(table.into()), None)
    }

    /// A table with named columns. A model matches later tables to it by name.
    pub fn named_rows(table: impl Into<Matrix<'a>>, names: Vec<String>) -> Result<Self> {
        Self::checked(Values::Table(table.into()), Some(names))
    }

    /// Images, each one an observation or a source of patches. `names` serve in messages.
    pub fn images(images: Vec<Matrix<'a>>, names: Option<Vec<String>>) -> Result<Self> {
        Self::checked(Values::Images(images), names)
    }

    fn checked(values: Values<'a>, names: Option<Vec<String>>) -> Result<Self> {
        let data = Self { values, names, weights: None };
        let (count, nameable) = match &data.values {
            Values::Table(table) => table.dim(),
            Values::Images(images) => (images.len(), images.len()),
        };
        if count == 0 {
            return Err(Error::Data("the data has no rows".into()));
        }
        if data.matrices().iter().any(|matrix| matrix.dim().0 * matrix.dim().1 == 0) {
            return Err(Error::Data("the data has no columns".into()));
        }
        if let Some(names) = &data.names
            && names.len() != nameable
        {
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

    /// Gives each row, or each image, a weight in learning. Only their ratios count: weight 3
    /// beside weight 1 pulls as three copies would, and weight 0 leaves a row out.
    pub fn weighted(mut self, weights: Vec<f64>) -> Result<Self> {
        let count = match &self.values {
            Values::Table(table) => table.dim().0,
            Values::Images(images) => images.len(),
        };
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

    /// The names of a table's columns.
    pub fn column_names(&self) -> Option<&[String]> {
        self.names.as_deref().filter(|_| matches!(self.values, Values::Table(_)))
    }

    fn matrices(&self) -> &[Matrix<'a>] {
        match &self.values {
            Values::Table(table) => std::slice::from_ref(table),
            Values::Images(images) => images,
        }
    }

    fn image_label(&self, index: usize) -> String {
        match &self.values {
            Values::Table(_) => "the array".into(),
            Values::Images(_) => label("image", self.names.as_deref(), index),
        }
    }

    /// Fails at the first `unusable` value, saying where it is.
    pub(crate) fn refuse(&self, unusable: impl Fn(f64) -> bool, rule: &str) -> Result<()> {
        for (index, matrix) in self.matrices().iter().enumerate() {
            if let Some((row, column, value)) = matrix.find(&unusable) {
                let place = format!("row {}, {}", row + 1, label("column", self.column_names(), column));
                let within = match self.values {
                    Values::Table(_) => String::new(),
                    Values::Images(_) => format!(" of {}", self.image_label(index)),
                };
                return Err(Error::Data(format!("{place}{within} is {value:?}; {rule}")));
            }
        }
        Ok(())
    }
}

/// How messages refer to a column or an image: by name, or else counting from 1.
pub(crate) fn label(noun: &str, names: Option<&[String]>, index: usize) -> String {
    names.map_or_else(|| format!("{noun} {}", index + 1), |names| format!("{noun} {:?}", names[index]))
}

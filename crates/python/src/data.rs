//! NumPy arrays, borrowed as data.

use barlow::{Data, Matrix};
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use crate::call::Raise;

#[derive(FromPyObject)]
enum Array<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

impl Array<'_> {
    fn matrix(&self) -> Matrix<'_> {
        match self {
            Self::F64(array) => array.as_array().into(),
            Self::F32(array) => array.as_array().into(),
        }
    }
}

/// Python's `_inputs.Input`.
#[derive(FromPyObject)]
pub(crate) struct Input<'py> {
    arrays: Vec<Array<'py>>,
    are_images: bool,
    names: Option<Vec<String>>,
    weights: Option<Vec<f64>>,
}

impl Input<'_> {
    pub fn data(&self) -> PyResult<Data<'_>> {
        let data = match (&self.arrays[..], self.are_images, &self.names) {
            ([table], false, Some(names)) => Data::named_rows(table.matrix(), names.clone()),
            ([table], false, None) => Data::rows(table.matrix()),
            (images, ..) => Data::images(images.iter().map(Array::matrix).collect(), None),
        };
        self.weights.iter().fold(data, |data, weights| data?.weighted(weights.clone())).raise()
    }
}

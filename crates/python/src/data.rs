//! NumPy arrays, borrowed as data.

use barlow::{Data, Values};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::call::Raise;

#[derive(FromPyObject)]
enum Array<'py> {
    F64(PyReadonlyArrayDyn<'py, f64>),
    F32(PyReadonlyArrayDyn<'py, f32>),
    U8(PyReadonlyArrayDyn<'py, u8>),
    U16(PyReadonlyArrayDyn<'py, u16>),
    I16(PyReadonlyArrayDyn<'py, i16>),
}

impl Array<'_> {
    fn values(&self) -> Values<'_> {
        match self {
            Self::F64(array) => array.as_array().into(),
            Self::F32(array) => array.as_array().into(),
            Self::U8(array) => array.as_array().into(),
            Self::U16(array) => array.as_array().into(),
            Self::I16(array) => array.as_array().into(),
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
        let arrays = self.arrays.iter().map(Array::values).collect();
        let data = if self.are_images {
            Data::images(arrays, None)
        } else {
            Data::tables(arrays, self.names.clone())
        };
        self.weights.iter().fold(data, |data, weights| data?.weighted(weights.clone())).raise()
    }
}

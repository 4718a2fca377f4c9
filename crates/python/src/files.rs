//! Data files, and cutting data into patches.

use std::path::PathBuf;

use barlow::{Depth, Encoding, Run, model::options::Declared, prepare::Preprocessing};
use barlow_formats::{Array, Buffer, Output, ReadOptions};
use numpy::{IntoPyArray, PyArray2, PyArray4, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::{
    call::{Raise, settings},
    data::Input,
};

/// Hands the array's memory to NumPy.
fn to_numpy(py: Python<'_>, array: Array) -> PyResult<Bound<'_, PyAny>> {
    let (shape, dtype, order) = (
        array.shape().to_vec(),
        array.element().to_string(),
        if array.is_column_major() { "F" } else { "C" },
    );
    let buffer = match py.detach(|| array.into_buffer())? {
        Buffer::Bytes(bytes) => bytes.into_pyarray(py).into_any(),
        Buffer::Floats(floats) => floats.into_pyarray(py).into_any(),
    };
    py.import("numpy")?.call_method1("ndarray", (shape, dtype, buffer, 0, py.None(), order))
}

/// With threads of its own, so that none outlive the call and a later fork is safe.
fn reading<T: Send>(
    py: Python,
    options: &str,
    read: impl FnOnce(&ReadOptions) -> barlow_formats::Result<T> + Send,
) -> PyResult<T> {
    let options = ReadOptions::from_settings(&settings(options)?).raise()?;
    py.detach(|| Run::seeded(0).install(|| Ok(read(&options)))).raise()?.raise()
}

/// The array, its columns' names, and notes.
type Read<'py> = (Bound<'py, PyAny>, Option<Vec<String>>, Vec<String>);

#[pyfunction]
pub(crate) fn read<'py>(py: Python<'py>, path: PathBuf, options: &str) -> PyResult<Read<'py>> {
    let read = reading(py, options, |options| barlow_formats::read(&path, options))?;
    Ok((to_numpy(py, read.array)?, read.names, read.notes))
}

#[pyfunction]
pub(crate) fn folder_files(path: PathBuf) -> PyResult<(Vec<PathBuf>, Vec<String>)> {
    let mut notes = Vec::new();
    Ok((barlow_formats::folder_files(&path, &mut notes).raise()?, notes))
}

/// What `barlow show` prints, as JSON.
#[pyfunction]
pub(crate) fn show(py: Python, path: PathBuf, options: &str) -> PyResult<String> {
    let input = reading(py, options, |options| barlow_formats::Input::read(&[&path], options))?;
    let mut facts = py.detach(|| input.describe()).raise()?;
    facts.insert("notes".into(), input.notes.into());
    Ok(serde_json::Value::from(facts).to_string())
}

#[pyfunction]
pub(crate) fn write(
    py: Python,
    path: PathBuf,
    values: PyReadonlyArrayDyn<f64>,
    dtype: &str,
    names: Option<Vec<String>>,
    sample_rate: Option<u32>,
) -> PyResult<Option<String>> {
    let depth = match (dtype, sample_rate) {
        ("uint8", _) => Some(Depth::U8),
        ("uint16", None) => Some(Depth::U16),
        ("int32", Some(_)) => Some(Depth::I32),
        ("float32" | "float64", Some(_)) => Some(Depth::Float),
        _ => None,
    };
    let encoding = depth.map(|depth| Encoding { depth, sample_rate });
    let output = Output { names: names.as_deref(), encoding, sample_rate, ..Output::new(values.as_array()) };
    py.detach(|| output.save(&path)).raise()
}

#[pyfunction]
pub(crate) fn photographs(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    barlow_formats::photographs().into_arrays().map(|array| to_numpy(py, array)).collect()
}

/// `random` is a count and a seed.
#[pyfunction]
pub(crate) fn patches<'py>(
    py: Python<'py>,
    input: Input,
    options: &str,
    random: Option<(usize, u64)>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (data, options) = (input.data()?, Preprocessing::from_settings(&settings(options)?).raise()?);
    let cut = || {
        random.map_or_else(
            || options.patches(&data),
            |(count, seed)| options.random_patches(&data, count, seed),
        )
    };
    Ok(py.detach(cut).raise()?.into_pyarray(py))
}

#[pyfunction]
pub(crate) fn assemble<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<f64>,
    like: Input,
    options: &str,
) -> PyResult<Vec<Bound<'py, PyArray4<f64>>>> {
    let (rows, data, options) =
        (rows.as_array(), like.data()?, Preprocessing::from_settings(&settings(options)?).raise()?);
    Ok(py
        .detach(|| options.assemble(rows, &data))
        .raise()?
        .into_iter()
        .map(|whole| whole.into_pyarray(py))
        .collect())
}

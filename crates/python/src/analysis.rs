//! Fields, tuning and Gabor fits.

use std::{io::Write, path::PathBuf};

use barlow::{
    Run,
    analysis::{self, Conditions, Gabors, Gratings, Probe, Regression, Screen, Subject, Table, Tuning},
    model::options::Declared,
};
use barlow_formats::write_atomically;
use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::{exceptions::PyValueError, prelude::*, types::PyDict};

use crate::{
    call::{Control, Raise, settings},
    model::Model,
};

type Shape = Option<[usize; 2]>;
pub(crate) type Rows<'py> = Bound<'py, PyArray2<f64>>;
pub(crate) type Stack<'py> = Bound<'py, PyArray3<f64>>;
pub(crate) type Named<'py> = Bound<'py, PyDict>;

pub(crate) fn options<T: Declared>(json: &str) -> PyResult<T> {
    T::from_settings(&settings(json)?).raise()
}

/// Each column by name, in order.
fn columns<'py>(py: Python<'py>, table: &Table) -> PyResult<Named<'py>> {
    let named = PyDict::new(py);
    for (name, column) in table.names.iter().zip(table.values.columns()) {
        named.set_item(name, column.to_owned().into_pyarray(py))?;
    }
    Ok(named)
}

fn curves(py: Python<'_>, tuning: Tuning) -> PyResult<Named<'_>> {
    let named = columns(py, &tuning.table())?;
    named.set_item("orientations", tuning.orientations.into_pyarray(py))?;
    named.set_item("frequencies", tuning.frequencies.into_pyarray(py))?;
    named.set_item("phases", tuning.phases.into_pyarray(py))?;
    named.set_item("responses", tuning.responses.into_pyarray(py))?;
    named.set_item("orientation_curves", tuning.orientation_curves.into_pyarray(py))?;
    named.set_item("frequency_curves", tuning.frequency_curves.into_pyarray(py))?;
    named.set_item("phase_curves", tuning.phase_curves.into_pyarray(py))?;
    Ok(named)
}

/// The summary's columns, and the fits' pictures.
#[pyfunction]
pub(crate) fn fit_gabors<'py>(
    py: Python<'py>,
    fields: PyReadonlyArray3<f64>,
    control: Control,
) -> PyResult<(Named<'py>, Stack<'py>)> {
    let fields = fields.as_array();
    let (table, pictures) = control
        .run(py, |run| analysis::fit_gabors(fields, run).map(|gabors| (gabors.table(), gabors.draw())))?;
    Ok((columns(py, &table)?, pictures.into_pyarray(py)))
}

/// The report's HTML, which is also written to `path` if there is one.
#[pyfunction]
pub(crate) fn gabor_report(
    py: Python,
    path: Option<PathBuf>,
    title: &str,
    fields: PyReadonlyArray3<f64>,
    table: PyReadonlyArray2<f64>,
) -> PyResult<String> {
    let (fields, table) = (fields.as_array(), table.as_array());
    let (count, height, width) = fields.dim();
    if count != table.nrows() || fields.is_empty() {
        return Err(PyValueError::new_err(format!("there are {count} fields and {} fits", table.nrows())));
    }
    let gabors = Gabors::from_table([height, width], table).raise()?;
    deliver(py.detach(|| barlow_report::gabor_report(title, fields, &gabors).html()), path)
}

/// Writes a page to `path` if there is one, and hands it back.
pub(crate) fn deliver(html: String, path: Option<PathBuf>) -> PyResult<String> {
    path.iter().try_for_each(|path| write_atomically(path, |out| out.write_all(html.as_bytes()))).raise()?;
    Ok(html)
}

#[pyfunction]
pub(crate) fn picture_shape(columns: usize, given: Shape) -> PyResult<[usize; 2]> {
    analysis::picture_shape(columns, given).raise()
}

/// Receptive fields if there is a `probe`, or else projective ones; and how many each unit has.
#[pyfunction]
pub(crate) fn model_fields<'py>(
    py: Python<'py>,
    model: &Model,
    shape: Shape,
    probe: Option<&str>,
    control: Control,
) -> PyResult<(Stack<'py>, usize)> {
    let (subject, probe) =
        (Subject::new(&*model.0, shape).raise()?, probe.map(options::<Probe>).transpose()?);
    let fields = control.run(py, |run| match &probe {
        Some(probe) => subject.receptive_fields(probe, run),
        None => Ok(subject.projective_fields()),
    })?;
    Ok((fields.into_pyarray(py), subject.planes()))
}

#[pyfunction]
pub(crate) fn model_tuning<'py>(
    py: Python<'py>,
    model: &Model,
    shape: Shape,
    gratings: &str,
    control: Control,
) -> PyResult<Named<'py>> {
    let (subject, gratings) = (Subject::new(&*model.0, shape).raise()?, options::<Gratings>(gratings)?);
    curves(py, control.run(py, |run| subject.tuning(&gratings, run))?)
}

/// A shape, any data that sets the mean and the contrast, and any mean of its own.
#[derive(FromPyObject)]
pub(crate) struct Display<'py>([usize; 2], Option<PyReadonlyArray2<'py, f64>>, Option<Vec<f64>>);

impl Display<'_> {
    fn screen(self) -> PyResult<Screen<'static>> {
        let Self(shape, rows, mean) = self;
        let screen = rows.iter().fold(Screen::new(shape), |screen, rows| screen?.like(rows.as_array()));
        mean.into_iter().fold(screen, |screen, mean| screen?.around(mean.into())).raise()
    }
}

#[pyfunction]
pub(crate) fn stimuli<'py>(py: Python<'py>, display: Display, probe: &str, seed: u64) -> PyResult<Rows<'py>> {
    let (screen, probe) = (display.screen()?, options::<Probe>(probe)?);
    Ok(py.detach(|| screen.stimuli(&probe, &Run::seeded(seed))).raise()?.into_pyarray(py))
}

/// The gratings; the orientation, frequency and phase of each; and the blank.
#[pyfunction]
pub(crate) fn gratings<'py>(
    py: Python<'py>,
    display: Display,
    gratings: &str,
) -> PyResult<(Rows<'py>, [Vec<f64>; 3], Vec<f64>)> {
    let (screen, gratings) = (display.screen()?, options::<Gratings>(gratings)?);
    let (rows, shown) = py.detach(|| screen.gratings(&gratings)).raise()?;
    Ok((rows.into_pyarray(py), [shown.orientation, shown.frequency, shown.phase], screen.blank().to_vec()))
}

#[pyfunction]
pub(crate) fn reverse_correlate<'py>(
    py: Python<'py>,
    stimuli: PyReadonlyArray2<f64>,
    responses: PyReadonlyArray2<f64>,
    regression: &str,
    control: Control,
) -> PyResult<Named<'py>> {
    let (stimuli, responses) = (stimuli.as_array(), responses.as_array());
    let regression = options::<Regression>(regression)?;
    let filters = control.run(py, |run| analysis::reverse_correlate(stimuli, responses, &regression, run))?;
    let named = PyDict::new(py);
    named.set_item("fields", filters.weights.into_pyarray(py))?;
    named.set_item("intercept", filters.intercept.into_pyarray(py))?;
    named.set_item("r2", filters.r2.into_pyarray(py))?;
    named.set_item("ridge", filters.ridge.into_pyarray(py))?;
    named.set_item(
        "rank",
        filters.rank.into_iter().map(|rank| rank as i64).collect::<Vec<_>>().into_pyarray(py),
    )?;
    Ok(named)
}

#[pyfunction]
pub(crate) fn recorded_tuning<'py>(
    py: Python<'py>,
    conditions: [Vec<f64>; 3],
    responses: PyReadonlyArray2<f64>,
    baseline: PyReadonlyArray1<f64>,
) -> PyResult<Named<'py>> {
    let ([orientation, frequency, phase], responses, baseline) =
        (conditions, responses.as_array(), baseline.as_array());
    let conditions = Conditions { orientation, frequency, phase };
    curves(py, py.detach(|| Tuning::new(&conditions, responses, baseline)).raise()?)
}

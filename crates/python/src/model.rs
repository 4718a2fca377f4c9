//! A fitted model of any kind. It never changes, so threads may share it.

use std::{
    collections::{BTreeMap, HashMap},
    io::Write,
    path::PathBuf,
};

use barlow::{
    InferOptions,
    model::{Arrays, Kind, options::Declared},
};
use barlow_formats::{model_file, write_atomically};
use numpy::{IntoPyArray, PyArray2, PyArray4, PyArrayDyn, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::{prelude::*, types::PyDict};

use crate::{
    call::{Control, Raise, settings},
    data::Input,
};

type Table<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(frozen, module = "barlow._native")]
pub(crate) struct Model(Box<dyn barlow::model::Model>);

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        model_file::from_bytes(bytes).map(Self).raise()
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (model_file::to_bytes(&*self.0),)
    }

    #[staticmethod]
    fn fit(
        py: Python,
        kind: &str,
        options: &str,
        input: Input,
        control: Control,
        first_batch: bool,
    ) -> PyResult<Self> {
        let (kind, settings, data) = (Kind::named(kind).raise()?, settings(options)?, input.data()?);
        let fit = if first_batch { kind.start } else { kind.fit };
        control.run(py, |run| fit(&settings, &data, run)).map(Self)
    }

    #[staticmethod]
    fn from_parameters(
        kind: &str,
        options: &str,
        arrays: HashMap<String, PyReadonlyArrayDyn<f64>>,
    ) -> PyResult<Self> {
        let arrays =
            Arrays(arrays.into_iter().map(|(name, array)| (name, array.as_array().to_owned())).collect());
        (Kind::named(kind).raise()?.from_parameters)(&settings(options)?, &arrays).map(Self).raise()
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        model_file::load(&path).map(Self).raise()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        model_file::save(&*self.0, &path).raise()
    }

    fn header(&self) -> String {
        serde_json::json!(self.0.header()).to_string()
    }

    fn parameters<'py>(&self, py: Python<'py>) -> BTreeMap<String, Bound<'py, PyArrayDyn<f64>>> {
        self.0.parameters().0.into_iter().map(|(name, array)| (name, array.into_pyarray(py))).collect()
    }

    /// A copy that has learned from one more batch.
    fn continued(&self, py: Python, input: Input, control: Control) -> PyResult<Self> {
        let (mut copy, data) = (self.0.save().restore().raise()?, input.data()?);
        control.run(py, |run| copy.partial_fit(&data, run))?;
        Ok(Self(copy))
    }

    fn transform<'py>(&self, py: Python<'py>, input: Input, control: Control) -> PyResult<Table<'py>> {
        let data = input.data()?;
        Ok(control.run(py, |run| self.0.transform(&data, run))?.into_pyarray(py))
    }

    fn inverse_transform<'py>(&self, py: Python<'py>, codes: PyReadonlyArray2<f64>) -> PyResult<Table<'py>> {
        let codes = codes.as_array();
        Ok(py.detach(|| self.0.inverse_transform(codes)).raise()?.into_pyarray(py))
    }

    fn preprocess<'py>(&self, py: Python<'py>, input: Input) -> PyResult<Table<'py>> {
        let data = input.data()?;
        Ok(py.detach(|| self.0.preparation().apply(&data)).raise()?.into_pyarray(py))
    }

    fn restore<'py>(&self, py: Python<'py>, prepared: PyReadonlyArray2<f64>) -> PyResult<Table<'py>> {
        let prepared = prepared.as_array();
        Ok(py.detach(|| self.0.preparation().invert(prepared)).raise()?.into_pyarray(py))
    }

    /// Each layer's summaries by name.
    fn infer<'py>(
        &self,
        py: Python<'py>,
        input: Input,
        options: &str,
        control: Control,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let (data, options) = (input.data()?, InferOptions::from_settings(&settings(options)?).raise()?);
        let posterior = control.run(py, |run| self.0.as_infer()?.infer(&data, &options, run))?;
        let named = |layer: barlow::model::LayerPosterior| {
            let summaries = PyDict::new(py);
            layer
                .summaries()
                .try_for_each(|(name, values)| summaries.set_item(name, PyArray2::from_array(py, values)))?;
            summaries.set_item("draws", layer.draws.map(|draws| draws.into_pyarray(py)))?;
            Ok(summaries)
        };
        posterior.layers.into_iter().map(named).collect()
    }

    fn impute<'py>(
        &self,
        py: Python<'py>,
        input: Input,
        options: &str,
        control: Control,
    ) -> PyResult<[Vec<Bound<'py, PyArray4<f64>>>; 2]> {
        let (data, options) = (input.data()?, InferOptions::from_settings(&settings(options)?).raise()?);
        let wholes = control.run(py, |run| {
            let (imputed, preparation) =
                (self.0.as_impute()?.impute(&data, &options, run)?, self.0.preparation());
            Ok([
                preparation.assemble(imputed.values.view(), &data)?,
                preparation.assemble(imputed.sd.view(), &data)?,
            ])
        })?;
        Ok(wholes.map(|wholes| wholes.into_iter().map(|whole| whole.into_pyarray(py)).collect()))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        control: Control,
    ) -> PyResult<(Table<'py>, Vec<Table<'py>>)> {
        let samples = control.run(py, |run| self.0.as_sample()?.sample(count, run))?;
        Ok((
            samples.data.into_pyarray(py),
            samples.causes.into_iter().map(|causes| causes.into_pyarray(py)).collect(),
        ))
    }

    /// The report's HTML, which is also written to `path` if there is one.
    fn report(
        &self,
        py: Python,
        path: Option<PathBuf>,
        input: Option<Input>,
        control: Control,
    ) -> PyResult<String> {
        let data = input.as_ref().map(Input::data).transpose()?;
        let html = control.run(py, |run| barlow_report::model_report(&*self.0, data.as_ref(), run))?.html();
        path.iter()
            .try_for_each(|path| write_atomically(path, |out| out.write_all(html.as_bytes())))
            .raise()?;
        Ok(html)
    }
}

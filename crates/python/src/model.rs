//! A fitted model of any kind. It never changes, so threads may share it.

use std::{
    collections::{BTreeMap, HashMap},
    io::Write,
    path::PathBuf,
};

use barlow::{
    InferOptions, Run,
    model::{
        Arrays, Kind, Likelihood, ScoreOptions,
        options::{Declared, spell},
    },
};
use barlow_formats::{model_file, write_atomically};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArray4, PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2,
    PyReadonlyArrayDyn,
};
use pyo3::{prelude::*, types::PyDict};

use crate::{
    call::{Control, Raise, settings},
    data::Input,
};

type Table<'py> = Bound<'py, PyArray2<f64>>;

type Column<'py> = Bound<'py, PyArray1<f64>>;
type Labels<'py> = Bound<'py, PyArray1<i32>>;
type Sparse<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<usize>>);
type Named<'py> = HashMap<String, PyReadonlyArrayDyn<'py, f64>>;
type Published<'py> = BTreeMap<String, Bound<'py, PyArrayDyn<f64>>>;

/// Each row's log-likelihood and error, their kind, and the standard error, shared error, AIC and BIC of them all.
type Scores<'py> = ([Column<'py>; 2], String, [f64; 4]);

fn scores(py: Python<'_>, found: Likelihood) -> Scores<'_> {
    let summaries = [found.standard_error(), found.shared_error, found.aic(), found.bic()];
    let kind = spell(&serde_json::json!(found.kind));
    ([found.values, found.errors].map(|column| column.into_pyarray(py)), kind, summaries)
}

fn arrays(named: Named) -> Arrays {
    Arrays(named.into_iter().map(|(name, array)| (name, array.as_array().to_owned())).collect())
}

fn published(py: Python<'_>, arrays: Arrays) -> Published<'_> {
    arrays.0.into_iter().map(|(name, array)| (name, array.into_pyarray(py))).collect()
}

#[pyclass(frozen, module = "barlow._native")]
pub(crate) struct Model(pub(crate) Box<dyn barlow::model::Model>);

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        model_file::from_bytes(bytes).map(Self).raise()
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (model_file::to_bytes(&*self.0),)
    }

    /// Without a `start`, not even an empty one, this is the first of many batches.
    #[staticmethod]
    fn fit(
        py: Python,
        kind: &str,
        options: &str,
        input: Input,
        control: Control,
        start: Option<Named>,
    ) -> PyResult<Self> {
        let (kind, settings, data) = (Kind::named(kind).raise()?, settings(options)?, input.data()?);
        let start = start.map(arrays);
        let fit = |run: &Run| match &start {
            Some(start) => (kind.fit)(&settings, start, &data, run),
            None => (kind.start)(&settings, &data, run),
        };
        control.run(py, fit).map(Self)
    }

    #[staticmethod]
    fn from_parameters(kind: &str, options: &str, given: Named) -> PyResult<Self> {
        (Kind::named(kind).raise()?.from_parameters)(&settings(options)?, &arrays(given)).map(Self).raise()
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

    fn parameters<'py>(&self, py: Python<'py>) -> Published<'py> {
        published(py, self.0.parameters())
    }

    fn likelihood<'py>(
        &self,
        py: Python<'py>,
        input: Input,
        options: &str,
        control: Control,
    ) -> PyResult<Scores<'py>> {
        let (data, options) = (input.data()?, ScoreOptions::from_settings(&settings(options)?).raise()?);
        Ok(scores(py, control.run(py, |run| self.0.as_score()?.likelihood_by(&data, &options, run))?))
    }

    fn bracket<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        options: &str,
        control: Control,
    ) -> PyResult<[Scores<'py>; 2]> {
        let options = ScoreOptions::from_settings(&settings(options)?).raise()?;
        Ok(control
            .run(py, |run| self.0.as_score()?.bracket(count, &options, run))?
            .map(|found| scores(py, found)))
    }

    /// A copy with some options changed, which must be ones that its parameters do not depend on.
    fn with_options(&self, options: &str) -> PyResult<Self> {
        let mut saved = self.0.save();
        saved.header.options.extend(settings(options)?);
        saved.restore().map(Self).raise()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        input: Input,
        control: Control,
    ) -> PyResult<(Labels<'py>, Bound<'py, PyArray1<f64>>)> {
        let data = input.data()?;
        let (labels, distances) = control.run(py, |run| self.0.as_predict()?.predict(&data, run))?;
        Ok((
            PyArray1::from_iter(py, labels.into_iter().map(|label| label as i32)),
            distances.into_pyarray(py),
        ))
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        Ok(self.0.as_score().and_then(|model| model.covariance()).raise()?.into_pyarray(py))
    }

    fn training_labels<'py>(&self, py: Python<'py>) -> Option<Labels<'py>> {
        Some(PyArray1::from_iter(
            py,
            self.0.as_predict().ok()?.training_labels()?.iter().map(|&label| label as i32),
        ))
    }

    fn condition<'py>(&self, py: Python<'py>, row: PyReadonlyArray1<f64>) -> PyResult<Published<'py>> {
        Ok(published(py, self.0.as_predict().and_then(|model| model.condition(row.as_array())).raise()?))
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

    /// The values, columns and row starts of a compressed sparse table.
    fn transform_sparse<'py>(
        &self,
        py: Python<'py>,
        input: Input,
        control: Control,
    ) -> PyResult<Sparse<'py>> {
        let data = input.data()?;
        let codes = control.run(py, |run| self.0.transform_sparse(&data, run))?;
        Ok((codes.values.into_pyarray(py), codes.units.into_pyarray(py), codes.starts.into_pyarray(py)))
    }

    fn remove<'py>(
        &self,
        py: Python<'py>,
        input: Input,
        units: Vec<usize>,
        control: Control,
    ) -> PyResult<Vec<Bound<'py, PyArray4<f64>>>> {
        let data = input.data()?;
        let wholes = control
            .run(py, |run| self.0.preparation().assemble(self.0.remove(&data, &units, run)?.view(), &data))?;
        Ok(wholes.into_iter().map(|whole| whole.into_pyarray(py)).collect())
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

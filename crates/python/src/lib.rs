//! `barlow._native`: what the Python package calls. Options cross as JSON, and arrays as views.

mod analysis;
mod call;
mod data;
mod files;
mod filters;
mod model;

#[pyo3::pymodule(name = "_native")]
mod native {
    use std::ffi::OsString;

    use barlow::{
        InferOptions,
        datasets::{Bars, Stereo},
        model::{
            MODELS,
            options::{Declared, Domain, Field},
        },
    };
    use barlow_formats::ReadOptions;
    use numpy::{IntoPyArray, PyArray1, PyArray2};
    use pyo3::prelude::*;
    use serde_json::{Value, json};

    use crate::call::{Raise, settings};
    #[pymodule_export]
    use crate::{
        analysis::{
            fit_gabors, gabor_report, gratings, model_fields, model_tuning, picture_shape, recorded_tuning,
            reverse_correlate, stimuli,
        },
        files::{assemble, folder_files, patches, photographs, read, show, write},
        filters::{
            apply_normalisation, bow_tie, bow_tie_report, filter_report, fit_normalisation, gammatones,
            pyramids, reconstruct, steer,
        },
        model::Model,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `barlow` command, and returns its exit status.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| barlow_cli::run(arguments))
    }

    fn annotation(domain: &Domain) -> String {
        match domain {
            Domain::Flag => "bool".into(),
            Domain::Text => "str".into(),
            Domain::Integer(..) => "int".into(),
            Domain::Number(..) => "float".into(),
            Domain::Choice(choices) => {
                format!("Literal{}", json!(choices.iter().map(|choice| &choice.0).collect::<Vec<_>>()))
            }
            Domain::List(item) => format!("{0} | Sequence[{0}]", annotation(item)),
        }
    }

    /// Every model's options, as JSON, from which the estimators and their docs are generated.
    #[pyfunction]
    fn describe() -> String {
        let describe = |fields: &[Field]| -> Value {
            let field = |field: &Field| {
                json!({
                    "name": field.name, "help": field.help, "default": field.default, "automatic": field.automatic,
                    "annotation": annotation(&field.domain), "values": field.domain.to_string(),
                })
            };
            fields.iter().map(field).collect()
        };
        let models = MODELS.iter().map(|kind| json!({"name": kind.name, "class": kind.class, "summary": kind.summary, "options": describe((kind.fields)())}));
        json!({"models": models.collect::<Value>(), "infer": describe(InferOptions::fields()), "score": describe(barlow::model::ScoreOptions::fields()), "preprocessing": describe(barlow::prepare::Preprocessing::fields()), "read": describe(ReadOptions::fields())}).to_string()
    }

    type Labelled<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<bool>>);

    #[pyfunction]
    fn bars<'py>(py: Python<'py>, options: &str, count: usize, seed: u64) -> PyResult<Labelled<'py>> {
        let (images, classes) =
            Bars::from_settings(&settings(options)?).and_then(|bars| bars.generate(count, seed)).raise()?;
        Ok((images.into_pyarray(py), classes.into_pyarray(py)))
    }

    #[pyfunction]
    fn stereo<'py>(py: Python<'py>, options: &str, count: usize, seed: u64) -> PyResult<Labelled<'py>> {
        let (images, classes) = Stereo::from_settings(&settings(options)?)
            .and_then(|stereo| stereo.generate(count, seed))
            .raise()?;
        Ok((images.into_pyarray(py), classes.into_pyarray(py)))
    }
}

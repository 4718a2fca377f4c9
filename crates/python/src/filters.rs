//! Pyramids, gammatones, bow-ties and divisive normalisation.

use std::path::PathBuf;

use barlow::{
    analysis::{
        self, BowTie, Dependence, Gammatones, Normalisation, Pooling, Pyramid, Responses, Steerable, Weights,
    },
    model::options::Declared,
};
use barlow_report::Comparison;
use numpy::{
    IntoPyArray, PyArray1, PyArray4, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArray4,
};
use pyo3::{exceptions::PyValueError, prelude::*, types::PyDict};
use serde_json::Value;

use crate::{
    analysis::{Named, Rows, Stack, deliver, options},
    call::{Control, Raise},
};

type Line<'py> = Bound<'py, PyArray1<f64>>;
type Levels<'py> = Vec<Bound<'py, PyArray4<f64>>>;
type GivenLevels<'py> = Vec<PyReadonlyArray4<'py, f64>>;
type GivenWeights<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>);

/// A normalisation's options, its weights as they are to come back, and the same by kind.
type Learned<'py> = (String, Vec<(Rows<'py>, Rows<'py>, Line<'py>)>, Vec<Named<'py>>);

/// Each frame's highpass, bands and lowpass.
#[pyfunction]
pub(crate) fn pyramids<'py>(
    py: Python<'py>,
    frames: PyReadonlyArray3<f64>,
    steerable: &str,
    control: Control,
) -> PyResult<Vec<(Rows<'py>, Vec<Stack<'py>>, Rows<'py>)>> {
    let (frames, steerable) = (frames.as_array(), options::<Steerable>(steerable)?);
    let parts = |Pyramid { highpass, bands, lowpass }| {
        let bands = bands.into_iter().map(|scale| scale.into_pyarray(py)).collect();
        (highpass.into_pyarray(py), bands, lowpass.into_pyarray(py))
    };
    Ok(control.run(py, |run| steerable.pyramids(frames, run))?.into_iter().map(parts).collect())
}

#[pyfunction]
pub(crate) fn reconstruct<'py>(
    py: Python<'py>,
    highpass: PyReadonlyArray2<f64>,
    bands: Vec<PyReadonlyArray3<f64>>,
    lowpass: PyReadonlyArray2<f64>,
    control: Control,
) -> PyResult<Rows<'py>> {
    let bands: Vec<_> = bands.iter().map(|scale| scale.as_array()).collect();
    let (highpass, lowpass) = (highpass.as_array(), lowpass.as_array());
    Ok(control.run(py, |run| analysis::reconstruct(highpass, &bands, lowpass, run))?.into_pyarray(py))
}

#[pyfunction]
pub(crate) fn steer<'py>(
    py: Python<'py>,
    bands: PyReadonlyArray3<f64>,
    orientation: f64,
) -> PyResult<Rows<'py>> {
    let bands = bands.as_array();
    Ok(py.detach(|| analysis::steer(bands, orientation)).raise()?.into_pyarray(py))
}

/// The centre frequencies and the responses.
#[pyfunction]
pub(crate) fn gammatones<'py>(
    py: Python<'py>,
    sound: PyReadonlyArray1<f64>,
    sample_rate: f64,
    bank: &str,
    control: Control,
) -> PyResult<(Line<'py>, Rows<'py>)> {
    let (sound, bank) = (sound.as_array(), options::<Gammatones>(bank)?);
    let heard = control.run(py, |run| bank.filter(sound, sample_rate, run))?;
    Ok((heard.frequencies.into_pyarray(py), heard.responses.into_pyarray(py)))
}

#[pyfunction]
pub(crate) fn bow_tie<'py>(
    py: Python<'py>,
    given: PyReadonlyArray1<f64>,
    response: PyReadonlyArray1<f64>,
    binning: &str,
) -> PyResult<Named<'py>> {
    let (given, response, binning) = (given.as_array(), response.as_array(), options(binning)?);
    let (found, named) = (py.detach(|| BowTie::new(given, response, &binning)).raise()?, PyDict::new(py));
    named.set_item("dependence", found.dependence.bits)?;
    named.set_item("rank_correlation", found.dependence.rank_correlation)?;
    named.set_item("slope", found.dependence.slope)?;
    named.set_item("given", found.given.into_pyarray(py))?;
    named.set_item("response", found.response.into_pyarray(py))?;
    named.set_item("counts", found.counts.into_pyarray(py))?;
    named.set_item("density", found.density.into_pyarray(py))?;
    named.set_item("slices", found.slices.into_pyarray(py))?;
    Ok(named)
}

/// Python's `BowTie`.
#[derive(FromPyObject)]
pub(crate) struct GivenBowTie<'py> {
    dependence: f64,
    rank_correlation: f64,
    slope: f64,
    given: PyReadonlyArray1<'py, f64>,
    response: PyReadonlyArray1<'py, f64>,
    counts: PyReadonlyArray1<'py, f64>,
    density: PyReadonlyArray2<'py, f64>,
    slices: PyReadonlyArray2<'py, f64>,
}

#[pyfunction]
pub(crate) fn bow_tie_report(path: Option<PathBuf>, title: &str, found: GivenBowTie) -> PyResult<String> {
    let GivenBowTie { dependence: bits, rank_correlation, slope, .. } = found;
    let [given, response, counts] =
        [found.given, found.response, found.counts].map(|line| line.as_array().to_owned());
    let [density, slices] = [found.density, found.slices].map(|rows| rows.as_array().to_owned());
    if density.is_empty() || density.dim() != (response.len(), given.len()) {
        return Err(PyValueError::new_err(
            "density must have a row for each response and a column for each given",
        ));
    }
    let dependence = Dependence { bits, rank_correlation, slope };
    let found = BowTie { given, response, counts, density, slices, dependence };
    deliver(barlow_report::bow_tie_report(title, &found).html(), path)
}

fn responses(levels: &GivenLevels) -> PyResult<Responses> {
    Responses::new(levels.iter().map(|level| level.as_array().as_standard_layout().into_owned()).collect())
        .raise()
}

fn levels(py: Python<'_>, responses: Responses) -> Levels<'_> {
    responses.into_levels().into_iter().map(|level| level.into_pyarray(py)).collect()
}

fn learned<'py>(py: Python<'py>, normalisation: &Normalisation) -> PyResult<Learned<'py>> {
    let (pooling, levels) = normalisation.parts();
    let arrays = |Weights { weights, exposure, energy }| {
        (weights.into_pyarray(py), exposure.into_pyarray(py), energy.into_pyarray(py))
    };
    let by_kind = |pool: analysis::Pool| {
        let named = PyDict::new(py);
        named.set_item("neighbours", pool.neighbours.into_pyarray(py))?;
        named.set_item("parents", pool.parents.into_pyarray(py))?;
        named.set_item("memory", pool.memory.into_pyarray(py))?;
        named.set_item("constant", pool.constant.into_pyarray(py))?;
        Ok(named)
    };
    let pools = normalisation.pools().into_iter().map(by_kind).collect::<PyResult<_>>()?;
    Ok((Value::from(pooling.settings()).to_string(), levels.iter().cloned().map(arrays).collect(), pools))
}

#[pyfunction]
pub(crate) fn fit_normalisation<'py>(
    py: Python<'py>,
    recordings: Vec<GivenLevels>,
    pooling: &str,
    control: Control,
) -> PyResult<Learned<'py>> {
    let pooling = options::<Pooling>(pooling)?;
    let recordings = recordings.iter().map(responses).collect::<PyResult<Vec<_>>>()?;
    learned(py, &control.run(py, |run| pooling.fit(&recordings, run))?)
}

/// The normalised responses, their deviations, the log-likelihood and the adapted weights.
#[pyfunction]
pub(crate) fn apply_normalisation<'py>(
    py: Python<'py>,
    parts: (String, Vec<GivenWeights>),
    given: GivenLevels,
    half_life: Option<f64>,
    control: Control,
) -> PyResult<(Levels<'py>, Levels<'py>, f64, Learned<'py>)> {
    let owned = |(weights, exposure, energy): &GivenWeights| Weights {
        weights: weights.as_array().to_owned(),
        exposure: exposure.as_array().to_owned(),
        energy: energy.as_array().to_owned(),
    };
    let normalisation =
        Normalisation::from_parts(options(&parts.0)?, parts.1.iter().map(owned).collect()).raise()?;
    let given = responses(&given)?;
    let found = control.run(py, |run| normalisation.apply(&given, half_life, run))?;
    let adapted = learned(py, &found.adapted)?;
    Ok((levels(py, found.responses), levels(py, found.deviations), found.log_likelihood, adapted))
}

#[pyfunction]
pub(crate) fn filter_report(
    py: Python,
    path: Option<PathBuf>,
    title: &str,
    before: GivenLevels,
    after: GivenLevels,
) -> PyResult<String> {
    let (before, after) = (responses(&before)?, responses(&after)?);
    let page = py.detach(|| {
        Comparison::usual(&before, &after)
            .map(|pairs| barlow_report::filter_report(title, &before, &after, &pairs))
    });
    deliver(page.raise()?.html(), path)
}

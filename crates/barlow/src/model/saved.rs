//! A model as named arrays and a header: the contents of a model file, apart from its bytes.

use std::collections::BTreeMap;

use ndarray::{Array, Array1, Array2, ArrayD, Dimension, IntoDimension};
use serde::{Deserialize, Serialize};

use super::{Error, Result, options::Settings};
use crate::{learn::Outcome, prepare::Layout};

/// Everything about a model that is not an array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    /// The model's command-line name.
    pub model: String,
    /// Every option, with the automatic ones resolved.
    pub options: Settings,
    /// The shape and names of the data, and how it is prepared.
    pub preprocessing: Layout,
    /// How fitting went, unless the parameters were supplied.
    pub fit: Option<Outcome>,
}

/// Named arrays.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrays(pub BTreeMap<String, ArrayD<f64>>);

impl Arrays {
    /// Adds an array.
    pub fn put<D: Dimension>(&mut self, name: impl Into<String>, array: Array<f64, D>) {
        self.0.insert(name.into(), array.into_dyn());
    }

    /// Adds a single number.
    pub fn put_number(&mut self, name: &str, value: f64) {
        self.put(name, ndarray::arr0(value));
    }

    /// The single number of this name.
    pub fn number(&self, name: &str) -> Result<f64> {
        Ok(self.get(name, ())?.into_scalar())
    }

    /// Refuses arrays that would be ignored.
    pub(crate) fn expect_only(&self, names: &[&str]) -> Result<()> {
        match self.0.keys().find(|name| !names.contains(&name.as_str())) {
            Some(name) => {
                Err(Error::Model(format!("{name} cannot be given to this model, which takes {names:?}")))
            }
            None => Ok(()),
        }
    }

    /// Given `components`, and their `mean`, which is zero unless it is given too.
    pub(crate) fn components_and_mean(&self) -> Result<(Array2<f64>, Array1<f64>)> {
        let components: Array2<f64> = self.any("components")?;
        let columns = components.ncols();
        Ok((components, if self.has("mean") { self.get("mean", columns)? } else { Array1::zeros(columns) }))
    }

    /// Whether there is an array of this name.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The array of this name, with any lengths. It must be finite.
    pub fn any<D: Dimension>(&self, name: &str) -> Result<Array<f64, D>> {
        let array = self.0.get(name).ok_or_else(|| Error::Model(format!("the array {name} is missing")))?;
        if !array.iter().all(|value| value.is_finite()) {
            return Err(Error::Model(format!("{name} holds NaN or infinity")));
        }
        let wrong =
            || Error::Model(format!("{name} has {} axes, not {}", array.ndim(), D::NDIM.unwrap_or(0)));
        array.as_standard_layout().into_owned().into_dimensionality().map_err(|_| wrong())
    }

    /// The array of this name. It must be finite and have this shape.
    pub fn get<S: IntoDimension>(&self, name: &str, shape: S) -> Result<Array<f64, S::Dim>> {
        let (array, shape) = (self.any::<S::Dim>(name)?, shape.into_dimension());
        if array.raw_dim() != shape {
            return Err(Error::Model(format!(
                "{name} has shape {:?}, but must have {:?}",
                array.shape(),
                shape.slice()
            )));
        }
        Ok(array)
    }
}

/// A whole model.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    /// Everything that is not an array.
    pub header: Header,
    /// The parameters.
    pub arrays: Arrays,
}

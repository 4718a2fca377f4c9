//! A stack's parameters in double precision: as they are saved, published and given.

use barlow_kernels::binary::{ABSENT, Padded};
use ndarray::{Array1, Array2, Ix1, Ix2};

use super::options::check_size;
use crate::{
    Error, Result,
    model::Arrays,
    prepare::{Binary, Preparation},
};

/// Arrays whose names begin so let learning go on, and are not published.
pub(in crate::belief) const MEMORY: &str = "learning.";

const LARGEST: f64 = 1e12;

/// Layer 0 is the data.
#[derive(Clone)]
pub(crate) struct Layers {
    /// Between each layer and the next, with a row for each upper unit.
    pub weights: Vec<Array2<f64>>,
    pub biases: Vec<Array1<f64>>,
    /// Of the noise on Gaussian visible units.
    pub variances: Option<Array1<f64>>,
    /// What only some models have.
    pub extras: Arrays,
}

impl Layers {
    pub fn sizes(&self) -> Vec<usize> {
        self.biases.iter().map(Array1::len).collect()
    }

    pub fn free_parameters(&self) -> usize {
        self.weights
            .iter()
            .map(Array2::len)
            .chain(self.biases.iter().chain(&self.variances).map(Array1::len))
            .sum()
    }

    /// `values` for the units of one layer, ready for the kernels.
    pub fn padded(&self, level: usize, values: &Array1<f64>) -> Padded {
        Padded::single(values.view(), if level == 0 && self.variances.is_some() { 0.0 } else { ABSENT })
    }

    pub fn save(&self, arrays: &mut Arrays) {
        arrays.0.extend(self.extras.0.clone());
        self.weights
            .iter()
            .enumerate()
            .for_each(|(level, weights)| arrays.put(format!("weights.{level}"), weights.clone()));
        self.biases
            .iter()
            .enumerate()
            .for_each(|(level, biases)| arrays.put(format!("biases.{level}"), biases.clone()));
        self.variances.iter().for_each(|variances| arrays.put("variances", variances.clone()));
    }

    pub fn load(arrays: &Arrays) -> Result<Self> {
        let depth = (1..).take_while(|level| arrays.has(&format!("weights.{level}"))).count() + 1;
        let biases = (0..=depth)
            .map(|level| arrays.any::<Ix1>(&format!("biases.{level}")))
            .collect::<Result<Vec<_>>>()?;
        if biases.iter().any(Array1::is_empty) || arrays.has(&format!("biases.{}", depth + 1)) {
            return Err(Error::Model(
                "each layer needs a unit, and biases one more array than weights".into(),
            ));
        }
        let weights = |level: usize| {
            arrays.get(&format!("weights.{level}"), (biases[level + 1].len(), biases[level].len()))
        };
        let variances =
            arrays.has("variances").then(|| arrays.get("variances", biases[0].len())).transpose()?;
        if variances.iter().flatten().any(|&variance| variance <= 0.0) {
            return Err(Error::Model("variances must be above zero".into()));
        }
        let mut extras = arrays.clone();
        let others = ["weights.", "biases.", "variances", "components", "preprocessing."];
        extras.0.retain(|name, _| !others.iter().any(|start| name.starts_with(start)));
        let layers =
            Self { weights: (0..depth).map(weights).collect::<Result<_>>()?, biases, variances, extras };
        check_size(&layers.sizes())?;
        Ok(layers)
    }

    /// Beyond this range, single precision would give nonsense.
    pub fn check_range(&self) -> Result<()> {
        let values = self.weights.iter().flatten().chain(self.biases.iter().flatten());
        let extras =
            self.extras.0.iter().filter(|(name, _)| !name.starts_with(MEMORY)).flat_map(|(_, array)| array);
        match values.chain(extras).find(|value| !(-LARGEST..=LARGEST).contains(*value)) {
            Some(value) => Err(Error::Model(format!(
                "a parameter is {value:e} on the scale of the units, and the limit is {LARGEST:e}; if it was learned, lower learning_rate"
            ))),
            None => Ok(()),
        }
    }

    /// In the data's own units.
    pub fn publish(&self, preparation: &Preparation) -> Arrays {
        let mut arrays = Arrays::default();
        self.save(&mut arrays);
        arrays.0.retain(|name, _| !name.starts_with(MEMORY));
        if let Some(variances) = &self.variances {
            arrays.put("weights.0", preparation.raw_directions(self.weights[0].view()));
            arrays.put("biases.0", preparation.raw_origin(self.biases[0].view()));
            arrays.put("variances", preparation.raw_variances(variances.view()));
            if let Ok((weights, biases)) = self.recognition(0) {
                let filters = preparation.raw_filters(weights.view());
                let origin = preparation.raw_origin(Array1::zeros(variances.len()).view());
                arrays.put("recognition_biases.0", biases - filters.dot(&origin));
                arrays.put("recognition_weights.0", filters);
            }
        }
        arrays
    }

    /// The inverse of [`Self::publish`].
    pub fn adopt(given: &Arrays, threshold: Option<f64>) -> Result<(Preparation, Self)> {
        let mut layers = Self::load(given)?;
        let Some(variances) = &layers.variances else {
            return Ok((Preparation::binary(layers.biases[0].len(), Binary::new(threshold)), layers));
        };
        let (centre, scale) = (layers.biases[0].clone(), variances.sqrt());
        if let Ok((weights, biases)) = layers.recognition(0) {
            layers.extras.put("recognition_biases.0", biases + weights.dot(&centre));
            layers.extras.put("recognition_weights.0", weights * &scale);
        }
        layers.weights[0] /= &scale;
        layers.biases[0].fill(0.0);
        layers.variances = Some(Array1::ones(scale.len()));
        Ok((Preparation::scaling(centre, scale), layers))
    }

    /// The weights and biases by which one layer drives the next above, with a row for each upper unit.
    pub fn recognition(&self, level: usize) -> Result<(Array2<f64>, Array1<f64>)> {
        let shape: Ix2 = self.weights[level].raw_dim();
        Ok((
            self.extras.get(&format!("recognition_weights.{level}"), shape)?,
            self.extras.get(&format!("recognition_biases.{level}"), shape[0])?,
        ))
    }

    pub fn set_recognition(&mut self, level: usize, weights: Array2<f64>, biases: Array1<f64>) {
        self.extras.put(format!("recognition_weights.{level}"), weights);
        self.extras.put(format!("recognition_biases.{level}"), biases);
    }

    /// A vector that learning left behind, or else `fresh`.
    pub fn recall(&self, name: &str, fresh: Vec<f32>) -> Result<Vec<f32>> {
        let name = format!("{MEMORY}{name}");
        if !self.extras.has(&name) {
            return Ok(fresh);
        }
        Ok(self.extras.get(&name, fresh.len())?.iter().map(|&x| x as f32).collect())
    }

    pub fn remember(&mut self, name: &str, values: &[f32]) {
        self.extras.put(format!("{MEMORY}{name}"), widened(values));
    }
}

pub(in crate::belief) fn widened(values: &[f32]) -> Array1<f64> {
    values.iter().map(|&x| f64::from(x)).collect()
}

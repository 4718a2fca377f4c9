//! The parameters, for data that has been prepared.

use barlow_kernels::Key;
use ndarray::{Array1, Array2, Axis};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::Unit;
use crate::{Error, Result, model::Arrays};

/// How one layer's states arise from the outputs of the layer above.
#[derive(Clone, Debug)]
pub(super) struct Layer {
    /// A row for each unit above. The top layer's has no rows.
    pub weights: Array2<f64>,
    pub bias: Array1<f64>,
    pub variance: Array1<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Net {
    /// The data's layer, and then the hidden ones.
    pub layers: Vec<Layer>,
    /// One kind for each hidden layer.
    pub units: Vec<Unit>,
}

/// Each layer's size with that of the one above, which is zero at the top.
fn shapes(columns: usize, hidden: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    hidden.iter().copied().chain([0]).zip([columns].into_iter().chain(hidden.iter().copied()))
}

impl Net {
    /// Small random weights, and units that are mostly silent.
    pub fn random(columns: usize, hidden: &[usize], units: Vec<Unit>, key: Key) -> Self {
        let mut rng = key.rng();
        let layer = |(level, (above, size)): (usize, (usize, usize))| {
            let spread = 0.5 / (above as f64).sqrt();
            let weights =
                Array2::from_shape_simple_fn((above, size), || spread * rng.sample::<f64, _>(StandardNormal));
            let bias = if level > 0 && units[level - 1] != Unit::Linear { -1.0 } else { 0.0 };
            Layer { weights, bias: Array1::from_elem(size, bias), variance: Array1::ones(size) }
        };
        Self { layers: shapes(columns, hidden).enumerate().map(layer).collect(), units }
    }

    pub fn hidden(&self) -> Vec<usize> {
        self.layers[1..].iter().map(|layer| layer.bias.len()).collect()
    }

    pub fn is_finite(&self) -> bool {
        let values = self
            .layers
            .iter()
            .flat_map(|layer| layer.weights.iter().chain(&layer.bias).chain(&layer.variance));
        values.into_iter().all(|&value| (value as f32).is_finite())
    }

    /// Whether the lowest hidden units can be rescaled without changing what the net generates.
    pub fn has_free_scale(&self) -> bool {
        matches!(self.units[0], Unit::Rectified | Unit::Linear)
    }

    /// The same net, with the lowest hidden variances at 1 if their scale is free.
    pub fn with_unit_variances(mut self) -> Self {
        if self.has_free_scale() {
            let lowest = &mut self.layers[1];
            let sd = lowest.variance.sqrt();
            lowest.weights /= &sd;
            lowest.bias /= &sd;
            lowest.variance.fill(1.0);
            self.layers[0].weights *= &sd.insert_axis(Axis(1));
        }
        self
    }

    pub fn arrays(&self) -> Arrays {
        let mut arrays = Arrays::default();
        for (level, layer) in self.layers.iter().enumerate() {
            if level < self.units.len() {
                arrays.put(format!("weights.{level}"), layer.weights.clone());
            }
            arrays.put(format!("biases.{level}"), layer.bias.clone());
            arrays.put(format!("variances.{level}"), layer.variance.clone());
        }
        arrays
    }

    pub fn from_arrays(arrays: &Arrays, columns: usize, hidden: &[usize], units: Vec<Unit>) -> Result<Self> {
        let layer = |(level, (above, size))| {
            let bias = arrays.get(&format!("biases.{level}"), size)?;
            let variance: Array1<f64> = arrays.get(&format!("variances.{level}"), size)?;
            if variance.iter().any(|&variance| variance <= 0.0) {
                return Err(Error::Model(format!("variances.{level} must all be above zero")));
            }
            let weights = if above == 0 {
                Array2::zeros((0, size))
            } else {
                arrays.get(&format!("weights.{level}"), (above, size))?
            };
            Ok(Layer { weights, bias, variance })
        };
        Ok(Self { layers: shapes(columns, hidden).enumerate().map(layer).collect::<Result<_>>()?, units })
    }
}

//! The parameters, for data that has been prepared.

use barlow_kernels::{Activation, Key};
use ndarray::{Array1, Array2, Axis, s};

use super::{Options, Unit};
use crate::{
    Error, Result,
    model::{Arrays, normals},
};

/// The bias of a unit that is switched off: it is active once in a billion rows.
const SILENT_BIAS: f64 = -6.0;

/// How one layer's states, which include any gates, arise from the outputs of the layer above.
#[derive(Clone, Debug)]
pub(super) struct Layer {
    /// A row for each unit above. The top layer's has no rows.
    pub weights: Array2<f64>,
    pub bias: Array1<f64>,
    pub variance: Array1<f64>,
}

impl Layer {
    /// The same layer with these states alone.
    fn select(&self, states: impl Iterator<Item = usize>) -> Self {
        let states: Vec<usize> = states.collect();
        Self {
            weights: self.weights.select(Axis(1), &states).as_standard_layout().into_owned(),
            bias: self.bias.select(Axis(0), &states),
            variance: self.variance.select(Axis(0), &states),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Net {
    /// The data's layer, and then the hidden ones.
    pub layers: Vec<Layer>,
    /// One of each for each hidden layer.
    pub units: Vec<Unit>,
    pub activations: Vec<Activation>,
}

impl Net {
    /// `layer` makes each layer from its level, the units above it, and its states that have parameters of their own.
    fn build<E>(
        columns: usize,
        options: &Options,
        mut layer: impl FnMut(usize, usize, usize) -> std::result::Result<Layer, E>,
    ) -> std::result::Result<Self, E> {
        let (units, hidden) = (options.units(), &options.hidden);
        let activations: Vec<_> = units.iter().map(|&unit| options.activation(unit)).collect();
        let mut layers = vec![layer(0, hidden[0], columns)?];
        for (level, &size) in hidden.iter().enumerate() {
            let (above, states) =
                (hidden.get(level + 1).copied().unwrap_or(0), activations[level].states(size));
            let own = if units[level] == Unit::SoftRectified { size } else { states };
            layers.push(layer(level + 1, above, own)?.select((0..states).map(|state| state % own)));
        }
        Ok(Self { layers, units, activations })
    }

    /// Small random weights, and units that are mostly silent.
    pub fn random(columns: usize, options: &Options, key: Key) -> Self {
        let (mut rng, units) = (key.rng(), options.units());
        let Ok(net) = Self::build::<std::convert::Infallible>(columns, options, |level, above, size| {
            let bias = |state| match level.checked_sub(1) {
                Some(level) => units[level].first_biases()[usize::from(state >= options.hidden[level])],
                None => 0.0,
            };
            let weights = normals((above, size), &mut rng) * (0.5 / (above as f64).sqrt());
            Ok(Layer { weights, bias: Array1::from_shape_fn(size, bias), variance: Array1::ones(size) })
        });
        net
    }

    pub fn hidden(&self) -> Vec<usize> {
        self.layers[..self.units.len()].iter().map(|layer| layer.weights.nrows()).collect()
    }

    pub fn is_finite(&self) -> bool {
        let values = self
            .layers
            .iter()
            .flat_map(|layer| layer.weights.iter().chain(&layer.bias).chain(&layer.variance));
        values.into_iter().all(|&value| (value as f32).is_finite())
    }

    /// The same net, with hidden units' variances at 1 where their scale is free.
    pub fn with_unit_variances(mut self) -> Self {
        for (level, &kind) in self.units.iter().enumerate().filter(|(_, kind)| kind.has_free_scale()) {
            let (units, layer) = (self.layers[level].weights.nrows(), &mut self.layers[level + 1]);
            // The knots fix the scale of a gate among experts.
            let free = s![..if kind == Unit::Experts { units } else { layer.bias.len() }];
            let mut sd = Array1::ones(layer.bias.len());
            sd.slice_mut(free).assign(&layer.variance.slice(free).sqrt());
            layer.weights /= &sd;
            layer.bias /= &sd;
            layer.variance.slice_mut(free).fill(1.0);
            self.layers[level].weights *= &sd.slice_move(s![..units]).insert_axis(Axis(1));
        }
        self
    }

    /// Gives each soft unit's state and gate the mean of their parameters.
    pub fn tie(&mut self) {
        for (layer, _) in
            self.layers[1..].iter_mut().zip(&self.units).filter(|(_, unit)| **unit == Unit::SoftRectified)
        {
            let Layer { weights, bias, variance } = layer;
            for row in weights.outer_iter_mut().chain([bias.view_mut(), variance.view_mut()]) {
                let half = row.len() / 2;
                let (mut states, mut gates) = row.split_at(Axis(0), half);
                states.zip_mut_with(&gates, |state, gate| *state = state.midpoint(*gate));
                gates.assign(&states);
            }
        }
    }

    /// Cuts a unit of the lowest hidden layer off from above, and keeps it silent if it can be.
    pub fn switch_off(&mut self, unit: usize) {
        let (units, kind, lowest) = (self.layers[0].weights.nrows(), self.units[0], &mut self.layers[1]);
        let gate = (self.activations[0] == Activation::Gated).then_some(units + unit);
        for state in [unit].into_iter().chain(gate) {
            lowest.weights.column_mut(state).fill(0.0);
            lowest.variance[state] = 1.0;
            lowest.bias[state] = if matches!(kind, Unit::Linear | Unit::Experts) { 0.0 } else { SILENT_BIAS };
        }
    }

    /// The weights from each further hidden layer to each unit below: to its gate if it has one of its own.
    pub fn upper_weights(&self) -> Vec<Array2<f64>> {
        let deciding = |(level, size): (usize, usize)| {
            let first = if self.units[level] == Unit::Gated { size } else { 0 };
            self.layers[level + 1].weights.slice(s![.., first..first + size]).to_owned()
        };
        self.hidden().into_iter().enumerate().take(self.units.len() - 1).map(deciding).collect()
    }

    pub fn arrays(&self) -> Arrays {
        let mut arrays = Arrays::default();
        for (level, layer) in self.layers.iter().enumerate() {
            let is_tied = level > 0 && self.units[level - 1] == Unit::SoftRectified;
            let layer = layer.select(0..layer.bias.len() / if is_tied { 2 } else { 1 });
            if level < self.units.len() {
                arrays.put(format!("weights.{level}"), layer.weights);
            }
            arrays.put(format!("biases.{level}"), layer.bias);
            arrays.put(format!("variances.{level}"), layer.variance);
        }
        arrays
    }

    pub fn from_arrays(arrays: &Arrays, columns: usize, options: &Options) -> Result<Self> {
        Self::build(columns, options, |level, above, size| {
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
        })
    }
}

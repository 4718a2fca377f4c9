//! The likelihood as a sum over every hidden state, a layer at a time from the top.

use std::f64::consts::TAU;

use barlow_kernels::linalg::product;
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};

use crate::{
    Result, Run,
    belief::stack::{Layers, softplus},
    learn::anneal::log_sum,
};

/// One layer as a mixture, with a component for each state of the layer above.
pub(super) struct Enumeration {
    log_weights: Array1<f64>,
    /// What multiplies a row's values, the marks of those that are observed, and their squares if they are Gaussian.
    terms: Array2<f64>,
    is_gaussian: bool,
}

fn every_state(units: usize) -> Array2<f64> {
    Array2::from_shape_fn((1 << units, units), |(state, unit)| (state >> unit & 1) as f64)
}

impl Enumeration {
    /// The values in the largest table, and the terms in all the sums that make them.
    pub fn costs(layers: &Layers) -> [f64; 2] {
        let sizes = layers.sizes();
        let states = |units: usize| (units as f64).exp2();
        let tables = sizes.windows(2).map(|pair| states(pair[1]) * (pair[0] + pair[1]) as f64);
        [tables.fold(0.0, f64::max), sizes[1..].windows(2).map(|pair| states(pair[0] + pair[1])).sum()]
    }

    pub fn new(layers: &Layers, run: &Run) -> Result<Self> {
        let depth = layers.weights.len();
        let mut mixture = Self::of(Array1::zeros(1), layers.biases[depth].clone().insert_axis(Axis(0)), None);
        for level in (0..depth).rev() {
            let (states, mut log_weights) = (every_state(layers.biases[level + 1].len()), Vec::new());
            for some in states.axis_chunks_iter(Axis(0), ((1 << 20) / mixture.log_weights.len()).max(1)) {
                run.proceed()?;
                log_weights.extend(mixture.log_density(some));
            }
            let drives = product(states.view(), layers.weights[level].view()) + &layers.biases[level];
            mixture = Self::of(log_weights.into(), drives, layers.variances.as_ref().filter(|_| level == 0));
        }
        Ok(mixture)
    }

    fn of(log_weights: Array1<f64>, drives: Array2<f64>, variances: Option<&Array1<f64>>) -> Self {
        let terms = match variances {
            None => concatenate![Axis(1), drives, drives.mapv(|drive| -softplus(drive))],
            Some(variances) => concatenate![
                Axis(1),
                &drives / variances,
                (drives.pow2() / variances + (variances * TAU).ln()) * -0.5,
                Array2::<f64>::zeros(drives.dim()) + -0.5 / variances
            ],
        };
        Self { log_weights, terms, is_gaussian: variances.is_some() }
    }

    /// NaN is summed out.
    pub fn log_density(&self, rows: ArrayView2<f64>) -> Vec<f64> {
        let values = rows.mapv(|x| if x.is_nan() { 0.0 } else { x });
        let mut features = concatenate![Axis(1), values, rows.mapv(|x| f64::from(!x.is_nan()))];
        if self.is_gaussian {
            features = concatenate![Axis(1), features, values.pow2()];
        }
        let joint = product(features.view(), self.terms.t()) + &self.log_weights;
        joint.outer_iter().map(|row| log_sum(row.iter().copied())).collect()
    }
}

//! Missing values, integrated out exactly.
//!
//! Given the lowest hidden outputs `f`, a standard row `x` is Gaussian, with some precision `P` and
//! with `P E[x] = C f + c`. Put zeros at the missing places `m`, and factor `P_mm = L L'`. Then
//!
//! ```text
//! V = L^-1 C_m      g = L^-1 (P x - c)_m
//! x_m | f  ~  N(L'^-1 (V f - g), (L L')^-1)
//! ```
//!
//! and the observed values alone give lateral weights `M - V'V` and drive `r - V'g`. Without a
//! rotation `P` is diagonal, and this drops the missing terms.

use std::f64::consts::TAU;

use barlow_kernels::linalg::{Cholesky, gram, product};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use super::net::Layer;
use crate::{Error, Result, prepare::Rotation};

/// `P`, `C` and `c`.
pub(super) struct Visible {
    precision: Precision,
    loadings: Array2<f64>,
    offset: Array1<f64>,
}

enum Precision {
    Diagonal(Array1<f64>),
    Dense(Array2<f64>),
}

/// `L`
enum Factor {
    Diagonal(Array2<f64>),
    Dense(Cholesky),
}

/// One row's missing values.
pub(super) struct Gap {
    /// `m`
    pub places: Vec<usize>,
    factor: Factor,
    /// `V`
    pub loadings: Array2<f64>,
    /// `g`, as a column.
    pub pull: Array2<f64>,
}

impl Visible {
    pub fn new(layer: &Layer, rotation: Option<&Rotation>) -> Self {
        let (loadings, offset) = (&layer.weights / &layer.variance, &layer.bias / &layer.variance);
        let Some(rotation) = rotation else {
            return Self {
                precision: Precision::Diagonal(layer.variance.recip()),
                loadings: loadings.reversed_axes(),
                offset,
            };
        };
        let modelled = rotation.forward.slice(s![.., ..layer.bias.len()]);
        let mut scaled = rotation.forward.clone();
        scaled.slice_mut(s![.., ..layer.bias.len()]).assign(&(&modelled / &layer.variance.sqrt()));
        Self {
            precision: Precision::Dense(gram(scaled.view())),
            loadings: product(modelled, loadings.t()),
            offset: modelled.dot(&offset),
        }
    }

    pub fn gap(&self, standard: ArrayView1<f64>) -> Result<Gap> {
        let places: Vec<usize> = (0..standard.len()).filter(|&place| standard[place].is_nan()).collect();
        let mut pull = -self.offset.select(Axis(0), &places);
        let factor = match &self.precision {
            Precision::Diagonal(precision) => {
                Factor::Diagonal(precision.select(Axis(0), &places).sqrt().insert_axis(Axis(1)))
            }
            Precision::Dense(precision) => {
                let filled = standard.mapv(|x| if x.is_nan() { 0.0 } else { x });
                pull.iter_mut()
                    .zip(&places)
                    .for_each(|(pull, &place)| *pull += precision.row(place).dot(&filled));
                let block = Array2::from_shape_fn((places.len(), places.len()), |(i, j)| {
                    precision[(places[i], places[j])]
                });
                let singular = || {
                    Error::Failed(
                        "the model's preprocessing is too close to singular to fill in missing values".into(),
                    )
                };
                Factor::Dense(Cholesky::new(block.view()).ok_or_else(singular)?)
            }
        };
        let loadings = factor.solve_lower(self.loadings.select(Axis(0), &places).view());
        Ok(Gap { loadings, pull: factor.solve_lower(pull.insert_axis(Axis(1)).view()), factor, places })
    }
}

impl Factor {
    fn solve_lower(&self, b: ArrayView2<f64>) -> Array2<f64> {
        match self {
            Self::Diagonal(diagonal) => &b / diagonal,
            Self::Dense(cholesky) => cholesky.solve_lower(b),
        }
    }

    fn solve_upper(&self, b: ArrayView2<f64>) -> Array2<f64> {
        match self {
            Self::Diagonal(diagonal) => &b / diagonal,
            Self::Dense(cholesky) => cholesky.solve_upper(b),
        }
    }
}

impl Gap {
    /// `V'g`
    pub fn lost_drive(&self) -> Array1<f64> {
        self.loadings.t().dot(&self.pull.column(0))
    }

    /// The missing values for each column of `outputs`: their means, or with standard normal `noise`,
    /// a draw.
    pub fn values(&self, outputs: ArrayView2<f64>, noise: Option<Array2<f64>>) -> Array2<f64> {
        let mut white = product(self.loadings.view(), outputs) - &self.pull;
        if let Some(noise) = noise {
            white += &noise;
        }
        self.factor.solve_upper(white.view())
    }

    /// The missing values' variances, given the outputs.
    pub fn variances(&self) -> Array1<f64> {
        match &self.factor {
            Factor::Diagonal(diagonal) => diagonal.column(0).powi(-2),
            Factor::Dense(cholesky) => {
                cholesky.solve_lower(Array2::eye(self.places.len()).view()).pow2().sum_axis(Axis(0))
            }
        }
    }

    /// The missing values' entropy, given the outputs.
    pub fn entropy(&self) -> f64 {
        let log_determinant = match &self.factor {
            Factor::Diagonal(diagonal) => diagonal.ln().sum(),
            Factor::Dense(cholesky) => cholesky.half_log_determinant(),
        };
        0.5 * self.places.len() as f64 * (TAU.ln() + 1.0) - log_determinant
    }
}

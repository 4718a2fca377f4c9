//! The sufficient statistics of one layer, which is a linear regression on the layer above.

use barlow_kernels::linalg::{Cholesky, gram, product};
use ndarray::{Array1, Array2, Axis, NdFloat, concatenate, s};

use super::{net::Layer, visit::LayerDraw};
use crate::{Error, Result, learn::Merge};

/// For states `y` and causes `f` that end in a constant 1: a batch's weighted sums in single
/// precision, or running means in double.
#[derive(Clone, Debug)]
pub(super) struct Moments<T> {
    /// `f f'`
    pub causes: Array2<T>,
    /// `f y'`
    pub cross: Array2<T>,
    /// `y^2`
    pub squares: Array1<T>,
}

impl Moments<f32> {
    pub fn of(draw: &LayerDraw) -> Self {
        Self {
            causes: gram(draw.causes.view()),
            cross: product(draw.causes.view(), draw.states.t()),
            squares: draw.states.outer_iter().map(|states| states.dot(&states)).collect(),
        }
    }
}

impl<T: NdFloat> Merge for Vec<Moments<T>> {
    fn merge(&mut self, other: Self) {
        for (own, other) in self.iter_mut().zip(other) {
            own.causes += &other.causes;
            own.cross += &other.cross;
            own.squares += &other.squares;
        }
    }
}

impl Layer {
    /// The weights, with the bias as a last row.
    pub fn coefficients(&self) -> Array2<f64> {
        concatenate![Axis(0), self.weights, self.bias.view().insert_axis(Axis(0))]
            .as_standard_layout()
            .into_owned()
    }

    pub fn set_coefficients(&mut self, coefficients: &Array2<f64>) {
        self.weights.assign(&coefficients.slice(s![..-1, ..]));
        self.bias.assign(&coefficients.slice(s![-1, ..]));
    }
}

fn penalised(causes: &Array2<f64>, ridge: f64) -> Array2<f64> {
    let mut causes = causes.clone();
    // The constant keeps a unit that is never active from making this singular.
    causes.diag_mut().slice_mut(s![..-1]).mapv_inplace(|square| square * (1.0 + ridge) + 1e-4);
    causes
}

impl Moments<f64> {
    /// The statistics from which [`Self::regress`] and [`Self::residual`] would give `layer` back,
    /// given the second moments of its causes.
    pub fn expected(layer: &Layer, ridge: f64, causes: Array2<f64>) -> Self {
        let coefficients = layer.coefficients();
        let cross = product(penalised(&causes, ridge).view(), coefficients.view());
        let mut moments = Self { causes, cross, squares: Array1::zeros(layer.bias.len()) };
        moments.squares = &layer.variance - moments.residual(&coefficients);
        moments
    }

    /// Takes in a batch, and forgets enough of the past to remember about `memory` rows.
    pub fn blend(&mut self, batch: &Moments<f32>, memory: f64) {
        let weight = f64::from(batch.causes[[batch.causes.nrows() - 1; 2]]);
        let take = memory.max(weight).recip();
        let blend = |old: &mut f64, new: &f32| *old = (1.0 - take * weight) * *old + take * f64::from(*new);
        self.causes.zip_mut_with(&batch.causes, blend);
        self.cross.zip_mut_with(&batch.cross, blend);
        self.squares.zip_mut_with(&batch.squares, blend);
    }

    /// The variance of each cause.
    pub fn cause_variance(&self) -> Array1<f64> {
        (&self.causes.diag().slice(s![..-1]) - self.causes.slice(s![-1, ..-1]).pow2())
            .mapv(|variance| variance.max(0.0))
    }

    /// The best coefficients, with a ridge penalty on the weights.
    pub fn regress(&self, ridge: f64) -> Result<Array2<f64>> {
        let cholesky = Cholesky::new(penalised(&self.causes, ridge).view());
        Ok(cholesky
            .ok_or_else(|| {
                Error::Failed("learning broke down: the hidden units' statistics are singular".into())
            })?
            .solve(self.cross.view()))
    }

    /// Better coefficients than these, by coordinate descent. No weight is below `lowest`, and each is multiplied by its
    /// entry in `fields`.
    pub fn regress_within(
        &self,
        ridge: f64,
        mut coefficients: Array2<f64>,
        lowest: f64,
        fields: Option<&Array2<f64>>,
    ) -> Array2<f64> {
        const ROUNDS: usize = 4;
        let causes = penalised(&self.causes, ridge);
        for cause in (0..causes.nrows()).cycle().take(ROUNDS * causes.nrows()) {
            let fitted = product(causes.slice(s![cause..=cause, ..]), coefficients.view());
            let mut row = coefficients.row_mut(cause);
            row += &((&self.cross.row(cause) - &fitted.row(0)) / causes[(cause, cause)]);
            if cause + 1 < causes.nrows() {
                row.mapv_inplace(|weight| weight.max(lowest));
                fields.iter().for_each(|fields| row *= &fields.row(cause));
            }
        }
        coefficients
    }

    /// The mean squared error of each state under these coefficients.
    pub fn residual(&self, coefficients: &Array2<f64>) -> Array1<f64> {
        let mut fitted = product(self.causes.view(), coefficients.view());
        ndarray::azip!((fitted in &mut fitted, cross in &self.cross, c in coefficients) *fitted = (*fitted - 2.0 * cross) * c);
        fitted.sum_axis(Axis(0)) + &self.squares
    }
}

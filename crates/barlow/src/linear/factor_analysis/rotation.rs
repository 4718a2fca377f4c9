//! Turning factors towards simple structure.
//!
//! For loadings `A` with a column for each factor, a turn `T` has columns of unit length, and gives the
//! pattern `A T'^-1` and the factors' correlations `T'T`.

use barlow_kernels::linalg::{gram, inverse, nearest_orthogonal, product};
use ndarray::{Array2, ArrayView2, Axis, s};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MOST_STEPS: usize = 2000;

/// A way to turn factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rotation {
    /// Uncorrelated factors, each of which loads on few columns.
    Varimax,
    /// Uncorrelated factors, few of which load on each column.
    Quartimax,
    /// Correlated factors, aimed at the fourth power of the varimax loadings.
    Promax,
    /// Correlated factors that seldom share a column (direct quartimin).
    Oblimin,
}

fn lengths(matrix: ArrayView2<f64>, along: usize) -> Array2<f64> {
    matrix.pow2().sum_axis(Axis(along)).mapv(|square| square.sqrt().max(1e-150)).insert_axis(Axis(along))
}

fn unit_columns(matrix: Array2<f64>) -> Array2<f64> {
    &matrix / &lengths(matrix.view(), 0)
}

fn pattern(loadings: ArrayView2<f64>, turn: &Array2<f64>) -> Array2<f64> {
    product(loadings, inverse(turn.view()).t())
}

/// Varimax for `gamma` 1 and quartimax for 0, with every column of the data given equal say.
fn orthomax(loadings: ArrayView2<f64>, gamma: f64) -> Result<Array2<f64>> {
    let (normalised, mut turn) = (&loadings / &lengths(loadings, 1), Array2::eye(loadings.ncols()));
    for _ in 0..MOST_STEPS {
        let turned = product(normalised.view(), turn.view());
        let target =
            (turned.pow2() - turned.pow2().sum_axis(Axis(0)) * (gamma / turned.nrows() as f64)) * &turned;
        // Holding on to the present turn keeps the steps from swinging between two.
        let pull = product(normalised.t(), target.view());
        let held = &turn * (0.25 * pull.pow2().sum().sqrt() / turn.nrows() as f64 + 1e-300) + pull;
        let next = nearest_orthogonal(held.view())
            .ok_or_else(|| Error::Failed("the factors could not be turned".into()))?;
        if (&next - std::mem::replace(&mut turn, next.clone())).abs().sum() < 1e-10 {
            break;
        }
    }
    Ok(turn)
}

fn promax(loadings: ArrayView2<f64>) -> Result<Array2<f64>> {
    let varimax = orthomax(loadings, 1.0)?;
    let turned = product(loadings, varimax.view());
    let target = turned.mapv(|x| x * x.abs().powi(3));
    let fitted = product(inverse(gram(turned.t()).view()).view(), product(turned.t(), target.view()).view());
    Ok(unit_columns(product(varimax.view(), inverse(fitted.view()).t())))
}

/// By gradient projection, from the varimax solution.
fn oblimin(loadings: ArrayView2<f64>) -> Result<Array2<f64>> {
    let judge = |turn: &Array2<f64>| {
        let pattern = pattern(loadings, turn);
        let others = pattern.pow2().sum_axis(Axis(1)).insert_axis(Axis(1)) - pattern.pow2();
        let gradient =
            -product(product(pattern.t(), (&pattern * &others).view()).view(), inverse(turn.view()).view())
                .reversed_axes();
        ((pattern.pow2() * others).sum() / 4.0, &gradient - turn * &(turn * &gradient).sum_axis(Axis(0)))
    };
    let (mut turn, mut rate) = (orthomax(loadings, 1.0)?, 1.0);
    let (mut cost, mut slope) = judge(&turn);
    for _ in 0..MOST_STEPS {
        let (next, steepness) = (unit_columns(&turn - &slope * rate), slope.pow2().sum());
        let judged = judge(&next);
        if steepness * rate < 1e-16 {
            break;
        } else if cost - judged.0 > 0.5 * rate * steepness {
            ((cost, slope), turn, rate) = (judged, next, 2.0 * rate);
        } else {
            rate /= 2.0;
        }
    }
    Ok(turn)
}

/// The turn for standardised loadings. Turned factors come strongest first, and each one's loadings have
/// a positive sum.
pub(super) fn turn(loadings: ArrayView2<f64>, rotation: Option<Rotation>) -> Result<Array2<f64>> {
    let live =
        loadings.columns().into_iter().take_while(|factor| factor.iter().any(|x| x.abs() > 1e-6)).count();
    let (mut turn, present) = (Array2::eye(loadings.ncols()), loadings.slice(s![.., ..live]));
    if let Some(rotation) = rotation.filter(|_| live > 1) {
        let found = match rotation {
            Rotation::Varimax => orthomax(present, 1.0),
            Rotation::Quartimax => orthomax(present, 0.0),
            Rotation::Promax => promax(present),
            Rotation::Oblimin => oblimin(present),
        }?;
        let order = crate::model::descending(lengths(pattern(present, &found).view(), 0).row(0));
        turn.slice_mut(s![..live, ..live]).assign(&found.select(Axis(1), &order));
    }
    let signs = if rotation.is_some() { pattern(loadings, &turn) } else { loadings.to_owned() }
        .sum_axis(Axis(0))
        .mapv(|sum| if sum < 0.0 { -1.0 } else { 1.0 });
    Some(turn * signs)
        .filter(|turn| turn.iter().all(|x| x.is_finite()))
        .ok_or_else(|| Error::Failed("the factors could not be turned".into()))
}

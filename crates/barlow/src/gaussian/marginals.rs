//! Rows with missing values, integrated out exactly.
//!
//! With `P` a component's precision over standard rows, `m` the missing places, and `d` the row less the
//! mean with zeros at `m`:
//!
//! ```text
//! x_m | rest  ~  N(mean_m - P_mm^-1 (P d)_m,  P_mm^-1)
//! ```
//!
//! The density of the rest is that of the row so filled in, over this Gaussian's peak.

use std::f64::consts::TAU;

use barlow_kernels::linalg::{Cholesky, gram, product};
use ndarray::{Array1, Array2, Array3, ArrayView1, Axis, s};

use super::{Mixture, Spread, cholesky};
use crate::{Result, model::Completion, prepare::Preparation};

/// A mixture over standard rows, in terms of precisions.
pub(crate) struct Marginals {
    pub means: Array2<f64>,
    precisions: Spread,
    /// `ln(weight)`, plus the log density at the mean.
    peaks: Array1<f64>,
}

/// One component's account of one row.
pub(crate) struct Conditioned {
    pub component: usize,
    pub share: f64,
    /// The standard row, with conditional means for its missing values.
    pub filled: Array1<f64>,
    doubt: Doubt,
}

enum Doubt {
    Variances(Array1<f64>),
    /// Of `P_mm`.
    Factor(Cholesky),
}

impl Conditioned {
    /// The variances of the missing values.
    pub fn variances(&self) -> Array1<f64> {
        match &self.doubt {
            Doubt::Variances(variances) => variances.clone(),
            Doubt::Factor(factor) => factor.inverse_lower().pow2().sum_axis(Axis(0)),
        }
    }

    /// An `R` such that `R'R` is their covariance.
    pub fn root(&self) -> Array2<f64> {
        match &self.doubt {
            Doubt::Variances(variances) => Array2::from_diag(&variances.sqrt()),
            Doubt::Factor(factor) => factor.inverse_lower(),
        }
    }

    /// That root, as rows of modelled values.
    pub fn modelled_root(&self, places: &[usize], preparation: &Preparation) -> Array2<f64> {
        let (root, columns) = (self.root(), preparation.layout().modelled);
        if let Some(rotation) = preparation.rotation() {
            return product(
                root.view(),
                rotation.forward.slice(s![.., ..columns]).select(Axis(0), places).view(),
            );
        }
        let mut spread = Array2::zeros((places.len(), columns));
        places
            .iter()
            .zip(root.columns())
            .for_each(|(&place, column)| spread.column_mut(place).assign(&column));
        spread
    }

    pub fn modelled(&self, preparation: &Preparation) -> Array1<f64> {
        preparation.project(self.filled.view().insert_axis(Axis(0))).remove_axis(Axis(0))
    }
}

pub(crate) struct Explanation {
    pub places: Vec<usize>,
    pub log_density: f64,
    /// The components whose shares do not vanish in rounding.
    pub parts: Vec<Conditioned>,
}

impl Marginals {
    pub fn new(mixture: &Mixture, preparation: &Preparation) -> Result<Self> {
        let (count, modelled) = mixture.means.dim();
        let (rotation, size) = (preparation.rotation(), preparation.varying().len());
        let mut peaks = mixture.weights.ln() - 0.5 * size as f64 * TAU.ln() + preparation.layout().log_volume;
        let distinct = match (&mixture.spread, rotation) {
            (Spread::Diagonal(variances), None) => {
                peaks -= &(variances.ln().sum_axis(Axis(1)) * 0.5);
                return Ok(Self {
                    means: mixture.means.clone(),
                    precisions: Spread::Diagonal(variances.recip()),
                    peaks,
                });
            }
            (Spread::Diagonal(variances), _) if variances.outer_iter().any(|row| row != variances.row(0)) => {
                count
            }
            (Spread::Diagonal(_), _) => 1,
            (Spread::Dense(matrices), _) => matrices.dim().0,
        };
        super::check_dense_size(distinct, size, "handling missing values")?;
        let mut precisions = Array3::zeros((distinct, size, size));
        for (component, mut precision) in precisions.outer_iter_mut().enumerate() {
            let factor = cholesky(mixture.spread.matrix(component).view())?;
            peaks
                .slice_mut(s![component..;distinct])
                .mapv_inplace(|peak| peak - factor.half_log_determinant());
            let mut root =
                rotation.map_or_else(|| Array2::eye(size), |rotation| rotation.forward.t().to_owned());
            factor.solve_lower(root.slice(s![..modelled, ..])).move_into(root.slice_mut(s![..modelled, ..]));
            precision.assign(&gram(root.t()));
        }
        let means = rotation.map_or(mixture.means.clone(), |rotation| {
            product(mixture.means.view(), rotation.inverse.slice(s![..modelled, ..]))
        });
        Ok(Self { means, precisions: Spread::Dense(precisions), peaks })
    }

    /// A component's account of a row, with the squared Mahalanobis distance of its observed values in
    /// place of a share.
    pub fn condition(&self, component: usize, row: ArrayView1<f64>, places: &[usize]) -> Result<Conditioned> {
        let mean = self.means.row(component);
        let mut deviation = &row - &mean;
        places.iter().for_each(|&place| deviation[place] = 0.0);
        let (share, doubt) = match &self.precisions {
            Spread::Diagonal(precisions) => {
                let variances = places.iter().map(|&place| precisions[(component, place)].recip()).collect();
                (deviation.pow2().dot(&precisions.row(component)), Doubt::Variances(variances))
            }
            Spread::Dense(precisions) => {
                let precision = precisions.index_axis(Axis(0), component % precisions.dim().0);
                let factor = cholesky(
                    Array2::from_shape_fn((places.len(), places.len()), |(i, j)| {
                        precision[(places[i], places[j])]
                    })
                    .view(),
                )?;
                let pull = Array2::from_shape_fn((places.len(), 1), |(i, _)| {
                    precision.row(places[i]).dot(&deviation)
                });
                places
                    .iter()
                    .zip(factor.solve(pull.view()))
                    .for_each(|(&place, shift)| deviation[place] = -shift);
                (precision.dot(&deviation).dot(&deviation), Doubt::Factor(factor))
            }
        };
        Ok(Conditioned { component, share, filled: deviation + mean, doubt })
    }

    pub fn places(row: ArrayView1<f64>) -> Vec<usize> {
        (0..row.len()).filter(|&place| row[place].is_nan()).collect()
    }

    /// The squared Mahalanobis distance of a row's observed values from each component.
    pub fn distances(&self, row: ArrayView1<f64>) -> Result<Array1<f64>> {
        let Spread::Diagonal(precisions) = &self.precisions else {
            let places = Self::places(row);
            return (0..self.peaks.len())
                .map(|component| Ok(self.condition(component, row, &places)?.share))
                .collect();
        };
        let term = |((x, mean), precision): ((&f64, &f64), &f64)| {
            if x.is_nan() { 0.0 } else { (x - mean).powi(2) * precision }
        };
        Ok(self
            .means
            .outer_iter()
            .zip(precisions.outer_iter())
            .map(|(mean, precision)| row.iter().zip(mean).zip(precision).map(term).sum())
            .collect())
    }

    pub fn completions(&self, row: ArrayView1<f64>) -> Result<Vec<Completion>> {
        let Explanation { places, parts, .. } = self.explain(row)?;
        let complete = |part: &Conditioned| Completion {
            share: part.share,
            means: part.filled.select(Axis(0), &places),
            variances: part.variances(),
        };
        Ok(parts.iter().map(complete).collect())
    }

    pub fn explain(&self, row: ArrayView1<f64>) -> Result<Explanation> {
        let places = Self::places(row);
        let weigh = |component| {
            let mut part = self.condition(component, row, &places)?;
            let log_width = match &part.doubt {
                Doubt::Variances(variances) => 0.5 * variances.ln().sum(),
                Doubt::Factor(factor) => -factor.half_log_determinant(),
            };
            part.share =
                self.peaks[component] - 0.5 * part.share + log_width + 0.5 * places.len() as f64 * TAU.ln();
            Ok(part)
        };
        let mut parts = (0..self.peaks.len()).map(weigh).collect::<Result<Vec<_>>>()?;
        let best = parts.iter().fold(f64::MIN, |best, part| best.max(part.share));
        parts.iter_mut().for_each(|part| part.share = (part.share - best).exp());
        parts.retain(|part| part.share > f64::EPSILON);
        let total: f64 = parts.iter().map(|part| part.share).sum();
        parts.iter_mut().for_each(|part| part.share /= total);
        Ok(Explanation { places, log_density: best + total.ln(), parts })
    }
}

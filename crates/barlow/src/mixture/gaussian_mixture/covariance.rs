//! The forms that covariances take, and their M-step.

use barlow_kernels::{Real, linalg::Cholesky};
use ndarray::{Array1, Array2, Array3, ArrayD, Axis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    gaussian::{Form, Mixture, Moments, Spread},
    mixture::least_variance,
    model::Arrays,
    prepare::Preparation,
};

/// The form of a mixture's covariances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Covariance {
    /// A matrix for each component.
    Full,
    /// One matrix for all.
    Tied,
    /// A variance for each component and column.
    Diag,
    /// A variance for each component.
    Spherical,
    /// A variance for each column, as in Hinton and Ghahramani (1997).
    SharedDiag,
}

/// Covariances, and the components whose own rows would have left theirs singular.
pub(super) struct Estimate {
    pub spread: Spread,
    pub floored: Vec<usize>,
}

impl Covariance {
    pub(super) fn form(self) -> Form {
        match self {
            Self::Full => Form::Full,
            Self::Tied => Form::Pooled,
            _ => Form::Diagonal,
        }
    }

    /// How many full matrices there are, if any.
    pub(super) fn matrices(self, count: usize) -> Option<usize> {
        (self.form() != Form::Diagonal).then_some(if self == Self::Full { count } else { 1 })
    }

    pub(super) fn parameter_count(self, count: usize, columns: usize) -> usize {
        match self {
            Self::Diag => count * columns,
            Self::Spherical => count,
            Self::SharedDiag => columns,
            _ => self.matrices(count).unwrap_or(0) * columns * (columns + 1) / 2,
        }
    }

    /// About means that have moved by `shifts`. `added` is a given ridge for each column.
    pub(super) fn estimate<T: Real>(
        self,
        moments: &Moments,
        shifts: &Array2<f64>,
        added: Option<&Array1<f64>>,
    ) -> Result<Estimate> {
        let (mut spread, count, total) =
            (moments.scatter(shifts), moments.counts.len(), moments.counts.sum());
        let distinct = self.matrices(count).unwrap_or(count);
        let pooled = (0..distinct)
            .fold(Array1::zeros(shifts.ncols()), |sum: Array1<f64>, own| sum + spread.diagonal(own).abs())
            / total;
        let mut ridge = added.cloned().unwrap_or(&pooled * 1e-6) + least_variance::<T>();
        let (weight, mut floored) =
            (|own: usize| if distinct < count { total } else { moments.counts[own].max(1e-300) }, Vec::new());
        if self == Self::Spherical {
            ridge = Array1::from_elem(ridge.len(), ridge.sum() / ridge.len() as f64);
        }
        match &mut spread {
            Spread::Diagonal(variances) => {
                for (own, mut row) in variances.outer_iter_mut().enumerate() {
                    match self {
                        Self::SharedDiag => row.assign(&pooled),
                        Self::Spherical => {
                            let variance = row.sum().max(0.0) / row.len() as f64 / weight(own);
                            row.fill(variance);
                        }
                        _ => row.mapv_inplace(|sum| sum.max(0.0) / weight(own)),
                    }
                    floored.extend(
                        row.iter().zip(&ridge).any(|(variance, ridge)| variance < ridge).then_some(own),
                    );
                    row += &ridge;
                }
            }
            Spread::Dense(matrices) => {
                for (own, mut matrix) in matrices.outer_iter_mut().enumerate() {
                    matrix /= weight(own);
                    // Rounding can leave a singular matrix a little negative, and then the ridge must grow.
                    let (variances, mut jitter) = (matrix.diag().abs(), 0.0);
                    let pivots = loop {
                        matrix.diag_mut().assign(&(&variances * (1.0 + jitter) + &ridge));
                        if let Some(factor) = Cholesky::new(matrix.view()) {
                            break factor.inverse_lower().pow2().sum_axis(Axis(0)).recip();
                        }
                        jitter = (100.0 * jitter).max(10.0 * T::ROUNDING);
                        if jitter > 1e6 {
                            return Err(Error::Failed(format!(
                                "the covariance of component {} could not be estimated",
                                own + 1
                            )));
                        }
                    };
                    let is_floored = jitter > 0.0
                        || pivots.iter().zip(&ridge).any(|(unique, ridge)| *unique < 10.0 * ridge);
                    floored.extend((own..count).step_by(distinct).filter(|_| is_floored));
                }
            }
        }
        Ok(Estimate { spread, floored })
    }

    /// In raw units and scikit-learn's shapes. Where preprocessing mixes columns, each is a full matrix.
    pub(crate) fn publish(self, mixture: &Mixture, preparation: &Preparation) -> ArrayD<f64> {
        let (count, columns, is_mixed) =
            (mixture.weights.len(), preparation.layout().columns, preparation.rotation().is_some());
        let variances = |own: usize| preparation.raw_variances(mixture.spread.diagonal(own).view());
        let matrix = |own: usize| preparation.raw_covariance(mixture.spread.matrix(own).view());
        match self {
            Self::Tied => matrix(0).into_dyn(),
            Self::SharedDiag if !is_mixed => variances(0).into_dyn(),
            Self::Spherical if !is_mixed => {
                Array1::from_shape_fn(count, |own| variances(own).sum() / columns as f64).into_dyn()
            }
            Self::Diag if !is_mixed => {
                ArrayD::from_shape_vec(vec![count, columns], (0..count).flat_map(variances).collect())
                    .expect("sized to fit")
            }
            _ => ArrayD::from_shape_vec(vec![count, columns, columns], (0..count).flat_map(matrix).collect())
                .expect("sized to fit"),
        }
    }

    /// The inverse of [`Self::publish`].
    pub(crate) fn adopt(self, given: &Arrays, count: usize, preparation: &Preparation) -> Result<Spread> {
        const NAME: &str = "covariances";
        let scales = preparation.column_scales().ok_or_else(|| {
            Error::Model("covariances cannot be given with whitening or mean removal".into())
        })?;
        let (columns, varying) = (preparation.layout().columns, preparation.varying());
        let diagonal = |rows: Array2<f64>| {
            let rows =
                rows.broadcast((count, columns)).expect("a shape that was checked").select(Axis(1), varying);
            Spread::Diagonal(rows.as_standard_layout().into_owned() / scales.pow2())
        };
        let dense = |all: Array3<f64>| {
            let entry = |(own, i, j): (usize, usize, usize)| {
                all[(own, varying[i], varying[j])] / scales[i] / scales[j]
            };
            Spread::Dense(Array3::from_shape_fn((all.dim().0, varying.len(), varying.len()), entry))
        };
        Ok(match self {
            Self::Full => dense(given.get(NAME, (count, columns, columns))?),
            Self::Tied => dense(given.get(NAME, (columns, columns))?.insert_axis(Axis(0))),
            Self::Diag => diagonal(given.get(NAME, (count, columns))?),
            Self::Spherical => diagonal(given.get(NAME, count)?.insert_axis(Axis(1))),
            Self::SharedDiag => diagonal(given.get(NAME, columns)?.insert_axis(Axis(0))),
        })
    }
}

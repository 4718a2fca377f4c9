//! Models in which independent, non-Gaussian sources add up to the data, and what they share with ICA.

mod annealing;
pub mod coding;
mod generative;
pub mod hierarchy;
mod posterior;
mod prior;
mod variational;

pub(crate) use generative::{Generative, Recogniser};
use ndarray::{Array1, Array2, Axis};
pub(crate) use posterior::Effort;
pub(crate) use prior::Prior;
pub(crate) use variational::VariationalEm;

/// Each row at unit length, and the lengths that they had.
fn normalised(rows: Array2<f64>) -> (Array2<f64>, Array1<f64>) {
    let lengths = rows.pow2().sum_axis(Axis(1)).sqrt().mapv(|length| length.max(f64::MIN_POSITIVE));
    (rows / lengths.view().insert_axis(Axis(1)), lengths)
}

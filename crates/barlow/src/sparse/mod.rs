//! Models in which independent, non-Gaussian sources add up to the data, and what they share with ICA.

pub mod coding;
mod generative;
mod posterior;
mod prior;
mod variational;

pub(crate) use generative::{Generative, Recogniser};
pub(crate) use posterior::Effort;
pub(crate) use prior::Prior;
pub(crate) use variational::VariationalEm;

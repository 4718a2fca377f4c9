//! Nets of stochastic units, in layers.

pub mod boltzmann;
pub mod helmholtz;
pub mod logistic;
pub mod rectified;
pub(crate) mod stack;

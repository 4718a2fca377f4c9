//! Nets of stochastic units, in layers.

pub mod rectified;

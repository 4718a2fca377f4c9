//! The arithmetic under Barlow's models, and the only home of vector instructions.
//!
//! Sampling kernels work on [`LANES`] independent problems at once, one per lane. No lane ever reads
//! another, so a result does not depend on its neighbours or on the CPU's vector width.

pub mod binary;
pub mod coding;
mod conditional;
mod lanes;
mod lateral;
pub mod linalg;
mod panels;
mod random;
mod real;
mod special;
mod sweep;
mod vector;
mod weights;

#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

pub use conditional::Activation;
pub use lanes::{LANES, Lanes};
pub use panels::{Centres, Ellipsoids, Filters, Sink, Whitener};
pub use random::{Key, Streams};
pub use real::{Real, paired_sum, vectorised};
pub use sweep::{Couplings, LayerState, LowRank, Sweep};
pub use weights::Weights;

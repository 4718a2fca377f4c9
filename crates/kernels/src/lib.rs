//! The arithmetic under Barlow's models, and the only home of vector instructions.
//!
//! Sampling kernels work on [`LANES`] independent problems at once, one per lane. No lane ever reads
//! another, so a result does not depend on its neighbours or on the CPU's vector width.

mod activation;
pub mod binary;
mod children;
pub mod coding;
mod conditional;
mod gates;
mod lanes;
mod lateral;
pub mod linalg;
mod panels;
mod pieces;
mod random;
mod real;
mod rivals;
mod special;
mod sweep;
mod vector;
mod weights;

#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

pub use activation::{Activation, Regimes};
pub use children::Children;
pub use lanes::{LANES, Lanes};
pub use panels::{Centres, Ellipsoids, Filters, Sink, Whitener};
pub use random::{Key, Streams};
pub use real::{Real, paired_sum, vectorised};
pub use rivals::Rivals;
pub use sweep::{Couplings, LayerState, LowRank, Sweep};
pub use weights::Weights;

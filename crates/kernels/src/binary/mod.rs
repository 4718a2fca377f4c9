//! Layers of binary units, with a unit in each lane.
//!
//! Few units are on, and fewer change from one state to the next. So a state is a list, and its
//! effect on the next layer is the sum of a few rows of weights.

mod padded;
mod sparse;
#[cfg(test)]
mod tests;
mod units;
mod wiring;

pub use padded::Padded;
pub use sparse::Sparse;
pub use units::{ABSENT, Growth, draw, log_chance, log_partition, logistic, pack, surprise, unpack};
pub use wiring::{Stale, Wiring};

//! Models whose hidden cause is one of several clusters (Hinton and Ghahramani, 1997, section 2).
//!
//! Each is a mixture of Gaussians. They differ in how they learn, and in what they hold fixed.

mod clusters;
pub mod elastic;
pub mod gaussian_mixture;
pub mod gtm;
pub mod k_means;
mod lloyd;
mod map;
mod nearest;
mod online;
pub mod scale_mixture;
mod seeds;
pub mod som;

pub(crate) use clusters::Clusters;

/// The most clusters, or units in a map.
const MOST_CLUSTERS: usize = 65_536;

/// The least variance that rounding allows in prepared data.
fn least_variance<T: barlow_kernels::Real>() -> f64 {
    (4.0 * T::ROUNDING).powi(2)
}

/// The place and value of the least.
fn least(values: impl IntoIterator<Item = f64>) -> (usize, f64) {
    values
        .into_iter()
        .enumerate()
        .fold((0, f64::INFINITY), |best, other| if other.1 < best.1 { other } else { best })
}

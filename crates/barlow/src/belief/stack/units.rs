//! Arithmetic on single units and on Gaussian layers.

use std::f32::consts::TAU;

use barlow_kernels::{Streams, binary::Padded, paired_sum, vectorised};

/// The least variance of the noise on a Gaussian unit, as a share of its column's.
pub(in crate::belief) const LEAST_NOISE: f32 = 0.01;

pub(in crate::belief) fn softplus(log_odds: f64) -> f64 {
    log_odds.max(0.0) + (-log_odds.abs()).exp().ln_1p()
}

pub(in crate::belief) fn chance(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub(in crate::belief) fn log_odds(chance: f64) -> f64 {
    (chance / (1.0 - chance)).ln()
}

/// Gaussian draws. The streams share the rows evenly.
pub(in crate::belief) fn jitter(mut means: Padded, variances: &[f32], streams: &mut [Streams]) -> Padded {
    let (share, sds): (_, Vec<_>) =
        (means.rows() / streams.len(), variances.iter().map(|variance| variance.sqrt()).collect());
    for row in 0..means.rows() {
        let noise = streams[row / share].normals(sds.len());
        means
            .row_mut(row)
            .iter_mut()
            .zip(&sds)
            .zip(noise)
            .for_each(|((mean, sd), noise)| *mean += sd * noise);
    }
    means
}

/// The log density of the observed values under each row of `means`. A row of data serves equally many.
pub(in crate::belief) fn gaussian_log_density(means: &Padded, variances: &[f32], rows: &Padded) -> Vec<f32> {
    let (group, mut sums, mut terms) =
        (means.rows() / rows.rows(), Vec::with_capacity(means.rows()), vec![0.0; variances.len()]);
    vectorised(
        #[inline(always)]
        || {
            let widths: Vec<f32> =
                variances.iter().map(|variance| barlow_kernels::Real::logarithm(TAU * variance)).collect();
            for row in 0..means.rows() {
                let values = rows.row(row / group).iter().zip(means.row(row));
                for ((term, (x, mean)), (variance, width)) in
                    terms.iter_mut().zip(values).zip(variances.iter().zip(&widths))
                {
                    *term = if x.is_nan() { 0.0 } else { (x - mean) * (x - mean) / variance + width };
                }
                sums.push(-0.5 * paired_sum(&terms, &terms, |term, _| term));
            }
        },
    );
    sums
}

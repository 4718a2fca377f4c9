//! Turning Gaussian multipliers to where they are sparsest. Small steps get stuck on the way there, because a
//! factorised posterior favours the axes that it was found in.

use std::f32::consts::{FRAC_PI_2, SQRT_2};

use barlow_kernels::{paired_sum, vectorised};
use ndarray::{Array2, s};

use crate::{Result, Run};

const ANGLES: usize = 16;
const SWEEPS: usize = 4;

/// `means` has a row of posterior means for each row of `weights`. Each pair is tried at every angle.
pub(super) fn to_sparsest(weights: &mut Array2<f64>, mut means: Array2<f32>, run: &Run) -> Result<()> {
    let count = weights.nrows();
    let mut precisions: Vec<f32> =
        weights.outer_iter().map(|field| 1.0 + 0.5 * field.dot(&field) as f32).collect();
    for (a, b) in (0..SWEEPS).flat_map(|_| (0..count).flat_map(|a| (0..a).map(move |b| (a, b)))) {
        run.proceed()?;
        let [first, second] = [a, b].map(|unit| means.row(unit).to_slice().expect("made row by row"));
        let blend = |(sin, cos): (f32, f32)| cos * cos * precisions[a] + sin * sin * precisions[b];
        // The prior's cost of one turned multiplier, less its posterior's entropy.
        let cost = |(sin, cos): (f32, f32)| {
            let variance = blend((sin, cos)).recip();
            let sizes = vectorised(
                #[inline(always)]
                || paired_sum(first, second, |x, y| ((cos * x + sin * y).powi(2) + variance).sqrt()),
            );
            SQRT_2 * sizes / first.len() as f32 - 0.5 * variance.ln()
        };
        let turns = (0..ANGLES).map(|step| (FRAC_PI_2 * (step as f32 / ANGLES as f32 - 0.5)).sin_cos());
        let costs = turns.map(|(sin, cos)| (cost((sin, cos)) + cost((cos, -sin)), sin, cos));
        let (_, sin, cos) = costs.min_by(|one, other| one.0.total_cmp(&other.0)).expect("some angles");
        (precisions[a], precisions[b]) = (blend((sin, cos)), blend((cos, -sin)));
        turn(&mut means, [a, b], sin, cos);
        turn(weights, [a, b], sin.into(), cos.into());
    }
    Ok(())
}

fn turn<T: barlow_kernels::Real>(rows: &mut Array2<T>, [a, b]: [usize; 2], sin: T, cos: T) {
    let (first, second) = rows.multi_slice_mut((s![a, ..], s![b, ..]));
    ndarray::azip!((x in first, y in second) (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x));
}

//! The delta rule, centred and scaled.
//!
//! ```text
//! dW_ij = rate / sqrt(rows)  r_i c_j  sum over rows of (s_i - m_i) e_j        db_j = ... - sum over i of m_i dW_ij
//! ```
//!
//! Here `m` is an input's mean, and `r` and `c` are one over the spreads of an input and of an error. That
//! scales each weight's step as Adam would, but keeps a number for each unit rather than two for each weight.

use barlow_kernels::{
    binary::{Padded, Sparse},
    vectorised,
};

use super::Step;

/// What is added to the variances of a binary input and of an error, so that a rare unit takes no wild steps.
const INPUT_FLOOR: f32 = 0.1;
pub(in crate::belief) const ERROR_FLOOR: f32 = 0.02;

/// The centres and scales of one layer's units.
#[derive(Clone)]
pub(crate) struct Side {
    pub centres: Vec<f32>,
    pub scales: Vec<f32>,
}

impl Side {
    /// Only binary units can be scaled. Gaussian ones are at unit variance already.
    pub fn new(means: &[f32], is_scaled: bool, step: &Step) -> Self {
        if step.is_plain {
            return Self { centres: vec![0.0; means.len()], scales: vec![1.0; means.len()] };
        }
        let scale = |mean: &f32| {
            if is_scaled { ((mean * (1.0 - mean)).max(0.0) + INPUT_FLOOR).sqrt().recip() } else { 1.0 }
        };
        Self { centres: means.to_vec(), scales: means.iter().map(scale).collect() }
    }
}

impl Step<'_> {
    /// What multiplies a sum over the rows, for a unit with so many inputs.
    pub fn size(&self, inputs: f32) -> f32 {
        self.rate
            / if self.is_plain { self.len() as f32 } else { (self.len() as f32 * inputs.max(16.0)).sqrt() }
    }

    /// What stands in for an input's scale in the step of a bias.
    pub fn bias_scale(&self) -> f32 {
        if self.is_plain { 1.0 } else { 2.0 }
    }

    /// This step's share in a running mean.
    pub fn share_of_mean(&self) -> f32 {
        (1.0 / (self.number as f32 + 2.0)).max((self.len() as f32 / 2000.0).min(0.05))
    }
}

/// Moves running means towards those of the rows in `parts`.
pub(in crate::belief) fn average(means: &mut [f32], parts: &[&Sparse], step: &Step) {
    let (rows, share) = (parts.iter().map(|part| part.rows()).sum::<usize>(), step.share_of_mean());
    if rows > 0 {
        means.iter_mut().for_each(|mean| *mean *= 1.0 - share);
        for &(unit, value) in parts.iter().flat_map(|part| part.entries()) {
            means[unit as usize] += value * (share / rows as f32);
        }
    }
}

/// Applies the rule to `weights`, which has a row for each input. `errors` has a last row of zeros, and comes
/// back multiplied by `scales`. `biases` take `bias_scale` times the errors, less what centring owes.
pub(in crate::belief) fn correlate(
    weights: &mut Padded,
    (inputs, side): (&[&Sparse], &Side),
    (errors, scales): (&mut Padded, &[f32]),
    (biases, bias_scale): (&mut [f32], f32),
    step: &Step,
) {
    let pulls: Vec<f32> =
        side.centres.iter().zip(&side.scales).map(|(centre, scale)| centre * scale).collect();
    let at_centre: f32 = pulls.iter().zip(&side.centres).map(|(pull, centre)| pull * centre).sum();
    let (last, mut total, mut shift) = (errors.rows() - 1, vec![0.0; scales.len()], vec![0.0; scales.len()]);
    vectorised(
        #[inline(always)]
        || {
            for (row, entries) in
                inputs.iter().flat_map(|part| (0..part.rows()).map(|row| part.row(row))).enumerate()
            {
                let pull = |&(unit, value): &(u32, f32)| pulls[unit as usize] * value;
                let (fours, rest) = entries.as_chunks::<4>();
                let own: f32 = fours
                    .iter()
                    .map(|[a, b, c, d]| (pull(a) + pull(b)) + (pull(c) + pull(d)))
                    .chain(rest.iter().map(pull))
                    .sum();
                let share = bias_scale + at_centre - own;
                for (((error, scale), total), shift) in
                    errors.row_mut(row).iter_mut().zip(scales).zip(&mut total).zip(&mut shift)
                {
                    *error *= scale;
                    *total += *error;
                    *shift += share * *error;
                }
            }
        },
    );
    biases.iter_mut().zip(shift).for_each(|(bias, shift)| *bias += shift);
    errors.row_mut(last).copy_from_slice(&total);

    let (columns, stride) =
        (Sparse::centred_transpose(inputs, &side.centres, &side.scales), weights.stride());
    let (rows, errors) = (weights.rows().div_ceil(2 * step.threads() - 1).max(1), &*errors);
    step.share(weights.flat_mut().chunks_mut(rows * stride).enumerate(), |(index, part)| {
        columns.add_part(index * rows..index * rows + part.len() / stride, errors, part);
    });
}

/// Applies any weight decay that is due, scaled as the steps are. The outputs' `biases` keep their mean input,
/// and `each_row` is shown what the row of each input loses.
pub(in crate::belief) fn decay(
    weights: &mut Padded,
    side: &Side,
    scales: &[f32],
    biases: &mut [f32],
    step: &Step,
    mut each_row: impl FnMut(usize, &[f32]),
) {
    if step.decay == [0.0; 2] {
        return;
    }
    let (mut losses, mut shift) = (vec![0.0; scales.len()], vec![0.0; scales.len()]);
    vectorised(
        #[inline(always)]
        || {
            for (row, (centre, scale)) in side.centres.iter().zip(&side.scales).enumerate() {
                let [squared, absolute] = step.decay.map(|penalty| scale * penalty * step.len() as f32);
                for (((weight, scale), loss), shift) in
                    weights.row_mut(row).iter_mut().zip(scales).zip(&mut losses).zip(&mut shift)
                {
                    // A weight stops at zero.
                    let (size, pull) = (weight.abs(), scale * (squared * weight.abs() + absolute));
                    *loss = if pull < size { pull } else { size }.copysign(*weight);
                    *weight -= *loss;
                    *shift += centre * *loss;
                }
                each_row(row, &losses);
            }
        },
    );
    biases.iter_mut().zip(shift).for_each(|(bias, shift)| *bias += shift);
}

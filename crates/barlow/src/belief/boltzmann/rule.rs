//! The change of the weights: what the clamped phase finds less what the free one does, about each unit's mean.

use barlow_kernels::{
    binary::{Padded, Sparse, Stale},
    paired_sum, vectorised,
};

use super::{chains::Chains, machine::Machine};
use crate::belief::stack::{LEAST_NOISE, Side, Step, average, correlate, decay};

/// Every layer in one phase: its states, or its means where those can stand in.
pub(super) struct Phase {
    /// Empty for the data, unless its units are joined to each other.
    values: Vec<Padded>,
    /// The same as lists, for the layers that feed others.
    lists: Vec<Sparse>,
}

impl Phase {
    pub fn of(chains: &mut Chains, machine: &Machine) -> Self {
        let layer = |level| match level {
            0 if machine.lateral[0].is_none() => Padded::default(),
            _ if chains.is_summed(level) => chains.moments(level, 1.0).0,
            _ => chains.states[level].clone(),
        };
        let values: Vec<_> = (0..machine.biases.len()).map(layer).collect();
        let hidden = &values[1..machine.up.len() + usize::from(machine.is_full())];
        Self { lists: [&chains.states[0]].into_iter().chain(hidden).map(Sparse::of).collect(), values }
    }
}

/// `phases` are equally many clamped rows and free ones, in that order.
pub(super) fn update(machine: &mut Machine, [clamped, free]: [&[&Phase]; 2], step: &Step) {
    let phases = [clamped, free].concat();
    let lists = |level: usize| phases.iter().map(|phase| &phase.lists[level]).collect::<Vec<_>>();
    // Scaling each step by its units' spread gave a worse likelihood on new rows.
    let sides: Vec<_> = machine.means.iter().map(|means| Side::new(means, false, step)).collect();
    for (level, side) in sides.iter().enumerate() {
        let (units, mut gaps) = (side.centres.len(), vec![0.0; side.centres.len()]);
        let bias_size = step.size(units as f32) * step.bias_scale();
        let mut errors = Padded::default();
        if level > 0 || machine.lateral[0].is_some() {
            errors = Padded::stacked(&phases.iter().map(|phase| &phase.values[level]).collect::<Vec<_>>(), 1);
            centre(&mut errors, side, &mut machine.means[level], &mut gaps, step);
        } else {
            let lists = lists(0);
            average(&mut machine.means[0], &lists[..clamped.len()], step);
            let contrast = |sums: &mut [f32], term: fn(f32) -> f32| {
                for (index, list) in lists.iter().enumerate() {
                    let sign = if index < clamped.len() { 1.0 } else { -1.0 };
                    list.entries()
                        .iter()
                        .for_each(|&(unit, value)| sums[unit as usize] += sign * term(value));
                }
            };
            contrast(&mut gaps, |value| value);
            if let Some(precisions) = &mut machine.precisions {
                let mut excesses = vec![0.0; units];
                contrast(&mut excesses, |value| value * value);
                for (precision, excess) in precisions.iter_mut().zip(excesses) {
                    let fall = (bias_size * excess).clamp(-0.5 * *precision, 0.1 * *precision);
                    *precision = (*precision - fall).clamp(LEAST_NOISE, LEAST_NOISE.recip());
                }
            }
        }
        machine.biases[level]
            .row_mut(0)
            .iter_mut()
            .zip(gaps)
            .zip(&side.scales)
            .for_each(|((bias, gap), scale)| *bias += bias_size * scale * gap);
        if let Some(weights) = &mut machine.lateral[level] {
            within(
                &mut weights.exact,
                machine.biases[level].row_mut(0),
                (&lists(level), side),
                errors.clone(),
                step,
            );
        }
        if let Some(below) = level.checked_sub(1) {
            between(machine, below, (&lists(below), &sides[below]), (errors, side), step);
        }
    }
}

/// Turns a layer's values into their distances from its centres, negative when running free, and adds those to `gaps`.
/// `means` follow the clamped values.
fn centre(values: &mut Padded, side: &Side, means: &mut [f32], gaps: &mut [f32], step: &Step) {
    for (rows, sign) in [(0..step.len(), 1.0), (step.len()..2 * step.len(), -1.0)] {
        vectorised(
            #[inline(always)]
            || {
                for row in rows {
                    let row = values.row_mut(row);
                    row.iter_mut()
                        .zip(&side.centres)
                        .for_each(|(value, centre)| *value = sign * (*value - centre));
                    gaps.iter_mut().zip(&*row).for_each(|(gap, value)| *gap += value);
                }
            },
        );
        for ((mean, gap), centre) in means.iter_mut().zip(&*gaps).zip(&side.centres).filter(|_| sign > 0.0) {
            *mean += step.share_of_mean() * (centre + gap / step.len() as f32 - *mean);
        }
    }
}

fn scales(inputs: &Side, outputs: &Side, step: &Step) -> Vec<f32> {
    let size = step.size(((inputs.scales.len() * outputs.scales.len()) as f32).sqrt());
    outputs.scales.iter().map(|scale| size * scale).collect()
}

fn within(
    weights: &mut Padded,
    biases: &mut [f32],
    (lists, side): (&[&Sparse], &Side),
    mut errors: Padded,
    step: &Step,
) {
    let scales = scales(side, side, step);
    correlate(weights, (lists, side), (&mut errors, &scales), (biases, 0.0), step);
    decay(weights, side, &scales, biases, step, |_, _| ());
    let mirror = weights.transposed();
    weights
        .flat_mut()
        .iter_mut()
        .zip(mirror.flat())
        .for_each(|(weight, other)| *weight = 0.5 * (*weight + other));
    for (unit, (bias, centre)) in biases.iter_mut().zip(&side.centres).enumerate() {
        *bias += centre * std::mem::take(&mut weights.row_mut(unit)[unit]);
    }
}

fn between(
    machine: &mut Machine,
    level: usize,
    (lists, lower): (&[&Sparse], &Side),
    (mut errors, upper): (Padded, &Side),
    step: &Step,
) {
    let (scales, is_gaussian) = (scales(lower, upper, step), machine.is_gaussian(level));
    let (up, down) = (&mut machine.up[level], &mut machine.down[level]);
    let [lower_biases, upper_biases] = machine
        .biases
        .get_disjoint_mut([level, level + 1])
        .expect("two layers")
        .map(|biases| biases.row_mut(0));
    correlate(&mut up.exact, (lists, lower), (&mut errors, &scales), (upper_biases, 0.0), step);

    // The lower units keep their mean input too.
    let mean_input = |changes: &[f32]| {
        vectorised(
            #[inline(always)]
            || paired_sum(changes, &upper.centres, |change, centre| change * centre),
        )
    };
    let total = mean_input(errors.row(errors.rows() - 1));
    let mut shifts: Vec<f32> = lower.centres.iter().map(|centre| -centre * total).collect();
    for (row, entries) in lists.iter().flat_map(|part| (0..part.rows()).map(|row| part.row(row))).enumerate()
    {
        let change = mean_input(errors.row(row));
        entries.iter().for_each(|&(unit, value)| shifts[unit as usize] += value * change);
    }
    lower_biases
        .iter_mut()
        .zip(shifts)
        .zip(&lower.scales)
        .for_each(|((bias, shift), scale)| *bias -= scale * shift);
    // The prior is on what a unit adds to the data, which is its natural weight over the precision.
    let mut decaying = lower.clone();
    for (scale, precision) in
        decaying.scales.iter_mut().zip(machine.precisions.iter().flatten()).filter(|_| is_gaussian)
    {
        *scale /= precision * precision;
    }
    decay(&mut up.exact, &decaying, &scales, upper_biases, step, |unit, losses| {
        lower_biases[unit] += mean_input(losses)
    });

    if step.is_measured && !is_gaussian {
        up.gauge();
        down.gauge_mirror(&up.exact);
    }
    step.share(up.coarsen(step.threads()), Stale::refresh);
    step.share(down.mirror(&up.exact, step.threads()), Stale::refresh);
}

//! The delta rule for the links of a directed net (equation 16).

use barlow_kernels::{
    binary::{Growth, Padded, Sparse, surprise},
    vectorised,
};

use super::{Generative, Link};
use crate::{
    Result,
    belief::stack::{ERROR_FLOOR, LEAST_NOISE, Layers, Side, Step, average, correlate, decay, widened},
};

/// What some rows have to teach one link.
pub(in crate::belief) struct Lesson {
    pub inputs: Sparse,
    /// Each row's states less their expectations, times its weight. A missing state gives zero.
    pub errors: Padded,
    pub weights: Vec<f32>,
}

impl Lesson {
    /// For binary `states`, which had these log-odds.
    pub fn binary(inputs: Sparse, states: &Padded, mut errors: Padded, weights: &[f32]) -> Self {
        surprise(&mut errors, states, weights);
        Self { inputs, errors, weights: weights.to_vec() }
    }

    /// For Gaussian ones, which had these means.
    fn gaussian(inputs: Sparse, states: &Padded, mut errors: Padded, weights: &[f32]) -> Self {
        for (row, weight) in weights.iter().enumerate() {
            for (error, state) in errors.row_mut(row).iter_mut().zip(states.row(row)) {
                *error = if state.is_nan() { 0.0 } else { weight * (state - *error) };
            }
        }
        Self { inputs, errors, weights: weights.to_vec() }
    }
}

/// The running means by which one link's steps are centred and scaled.
pub(in crate::belief) struct Student {
    name: String,
    inputs: Vec<f32>,
    squared_errors: Vec<f32>,
    has_binary_inputs: bool,
}

impl Student {
    pub fn new(name: String, link: &Link, has_binary_inputs: bool, layers: &Layers) -> Result<Self> {
        let inputs = layers.recall(
            &format!("{name}.inputs"),
            vec![if has_binary_inputs { 0.3 } else { 0.0 }; link.weights.exact.rows()],
        )?;
        let squared_errors =
            layers.recall(&format!("{name}.errors"), vec![0.25; link.weights.exact.columns()])?;
        Ok(Self { name, inputs, squared_errors, has_binary_inputs })
    }

    pub fn of_generative(net: &Generative, layers: &Layers) -> Result<Vec<Self>> {
        net.links
            .iter()
            .enumerate()
            .map(|(level, link)| Self::new(format!("generative.{level}"), link, true, layers))
            .collect()
    }

    pub fn input_means(&self) -> &[f32] {
        &self.inputs
    }

    pub fn write(&self, layers: &mut Layers) {
        layers.remember(&format!("{}.inputs", self.name), &self.inputs);
        layers.remember(&format!("{}.errors", self.name), &self.squared_errors);
    }

    /// `variances` are those of Gaussian outputs.
    pub fn teach(
        &mut self,
        link: &mut Link,
        variances: Option<&mut Vec<f32>>,
        lessons: &[&Lesson],

        step: &Step,
    ) {
        let inputs: Vec<_> = lessons.iter().map(|lesson| &lesson.inputs).collect();
        let mut errors = Padded::stacked(&lessons.iter().map(|lesson| &lesson.errors).collect::<Vec<_>>(), 1);
        let share = step.share_of_mean();
        vectorised(
            #[inline(always)]
            || {
                self.squared_errors.iter_mut().for_each(|mean| *mean = (*mean * (1.0 - share)).max(1e-12));
                for row in 0..errors.rows() {
                    self.squared_errors
                        .iter_mut()
                        .zip(errors.row(row))
                        .for_each(|(mean, error)| *mean += share / step.len() as f32 * error * error);
                }
            },
        );
        let fan = if link.weights.exact.rows() > 0 {
            link.weights.exact.rows()
        } else {
            link.weights.exact.columns()
        };
        let (side, size) = (Side::new(&self.inputs, self.has_binary_inputs, step), step.size(fan as f32));
        let scale = |square: &f32| if step.is_plain { size } else { size / (square + ERROR_FLOOR).sqrt() };
        let mut scales: Vec<f32> = self.squared_errors.iter().map(scale).collect();
        let biases = link.biases.row_mut(0);
        correlate(
            &mut link.weights.exact,
            (&inputs, &side),
            (&mut errors, &scales),
            (biases, step.bias_scale()),
            step,
        );
        average(&mut self.inputs, &inputs, step);
        if let Some(variances) = variances {
            // The errors of a Gaussian unit are its gradient times its variance.
            scales.iter_mut().zip(&*variances).for_each(|(scale, variance)| *scale *= variance);
            follow_noise(variances, lessons, step);
        }
        decay(&mut link.weights.exact, &side, &scales, biases, step, |_, _| ());
    }
}

fn follow_noise(variances: &mut [f32], lessons: &[&Lesson], step: &Step) {
    let (old, share) = (variances.to_vec(), step.share_of_mean().min(0.02) / step.len() as f32);
    for lesson in lessons {
        for (row, weight) in lesson.weights.iter().enumerate() {
            for ((variance, old), &error) in variances.iter_mut().zip(&old).zip(lesson.errors.row(row)) {
                *variance += if error == 0.0 { 0.0 } else { share * (error * error / weight - weight * old) };
            }
        }
    }
    variances.iter_mut().for_each(|variance| *variance = variance.max(LEAST_NOISE));
}

impl Generative {
    /// What causes with these `weights` teach each link. `drives` are into every layer but the top.
    pub fn lessons(
        &self,
        rows: &Padded,
        causes: &[Padded],
        mut drives: Vec<Padded>,
        weights: &[f32],
    ) -> Vec<Lesson> {
        drives.push(self.links[self.depth()].biases.repeated(weights.len()));
        let lesson = |(level, drives): (usize, Padded)| {
            let inputs =
                causes.get(level).map_or_else(|| Sparse::of(&Padded::zeros(weights.len(), 0)), Sparse::of);
            match level.checked_sub(1) {
                Some(hidden) => Lesson::binary(inputs, &causes[hidden], drives, weights),
                None if self.variances.is_some() => Lesson::gaussian(inputs, rows, drives, weights),
                None => Lesson::binary(inputs, rows, drives, weights),
            }
        };
        drives.into_iter().enumerate().map(lesson).collect()
    }

    /// Each link, with its outputs' variances if they have any.
    pub fn teachable(&mut self) -> impl Iterator<Item = (&mut Link, Option<&mut Vec<f32>>)> {
        self.links
            .iter_mut()
            .zip([self.variances.as_mut()].into_iter().chain(std::iter::repeat_with(|| None)))
    }

    pub fn write(&self, layers: &mut Layers) {
        let limit = |level: usize| {
            if level == 0 && self.variances.is_some() { f64::MAX } else { Growth::LARGEST_WEIGHT.into() }
        };
        let weights =
            |(level, link): (usize, &Link)| link.weights.exact.wide().clamp(-limit(level), limit(level));
        layers.weights = self.links[..self.depth()].iter().enumerate().map(weights).collect();
        layers.biases = self.links.iter().map(|link| widened(link.biases.row(0))).collect();
        layers.variances = self.variances.as_deref().map(widened);
    }
}

//! What posteriors say about the parameters, and a step on it that is close to Newton's.

use barlow_kernels::linalg::{gram, product, symmetric_eigen};
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};

use super::{
    Hierarchy, Inference, Prior,
    infer::{Belief, Packed},
};
use crate::{
    Result,
    gaussian::cholesky,
    learn::{Job, Merge},
    linear::sign_of_largest,
    prepare::Batch,
    sparse::normalised,
};

const LEAST_NOISE: f64 = 1e-3;
const MOST_PERSISTENCE: f64 = 0.99;

/// Weighted sums over rows. `z` has a one after it, which goes with the biases.
pub(super) struct Statistics {
    /// The gradients for `G`, times the noise, and for `H` and the biases, doubled.
    basis: Array2<f64>,
    weights: Array2<f64>,
    /// Of `x_i^2` times how firmly the prior holds `x_j`: the curvature for adding feature `j` to feature `i`.
    stiffness: Array2<f64>,
    /// Of `z'z`, and of `z'` times the slope of its cost.
    second: Array2<f64>,
    stretch: Array2<f64>,
    /// Of `x^2`, in one row.
    energies: Array2<f64>,
    /// Of each multiplier's product with its last value, and of their squares.
    lagged: Array2<f64>,
    /// Of the squared residual and the values left to it, of the objective, and of one.
    totals: Array2<f64>,
}

impl Merge for Statistics {
    fn merge(&mut self, other: Self) {
        self.basis += &other.basis;
        self.weights += &other.weights;
        self.stiffness += &other.stiffness;
        self.second += &other.second;
        self.stretch += &other.stretch;
        self.energies += &other.energies;
        self.lagged += &other.lagged;
        self.totals += &other.totals;
    }
}

fn crossed(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f64> {
    product(a.t(), b).mapv(f64::from)
}

impl Packed<'_> {
    /// Of inference for each row while learning. Sparse multipliers reach far out, and one row that is left short of
    /// its optimum would outweigh all the others.
    fn rounds(&self) -> usize {
        if self.model.options.prior == Prior::Laplace { 24 } else { 7 }
    }

    /// The weighted sums of the objective over a batch, and of one.
    pub fn score(&self, job: &Job, batch: &Batch<f32>) -> (f64, f64) {
        totals(job, batch, &self.infer(batch, self.model.temperature(), self.rounds()))
    }

    pub fn statistics(&self, job: &Job, batch: &Batch<f32>) -> Statistics {
        let (model, temperature) = (self.model, self.model.temperature());
        let (belief, (features, width), units) =
            (self.infer(batch, temperature, self.rounds()), model.basis.dim(), model.weights.nrows());
        let shares =
            Array2::from_shape_fn((batch.len(), 1), |(row, _)| job.relative(batch.weight(row)) as f32);
        let [means, variances, precisions, surprises, lengths] =
            [&belief.means, &belief.variances, &belief.precisions, &belief.surprises, &belief.lengths]
                .map(|rows| rows.view(features));
        let (doubts, pulled, residuals) =
            (&variances * &(&shares * temperature), &means * &shares, belief.residuals.view(width));
        let energies = &pulled * &means + &doubts;

        let [mut basis, mut stiffness] = [(); 2].map(|()| Array2::zeros((0, 0)));
        let mut freedom = f64::from(shares.sum() * width as f32 - (&doubts * &lengths).sum());
        if !model.options.fixed_basis {
            basis = crossed(pulled.view(), residuals)
                - &model.basis * &doubts.sum_axis(Axis(0)).mapv(f64::from).insert_axis(Axis(1));
            stiffness = crossed(energies.view(), (&precisions * &variances * lengths).view());
        }
        for gap in &belief.hidden {
            freedom -= f64::from(shares[(gap.row, 0)] * gap.free.pow2().sum());
            if !model.options.fixed_basis {
                basis.scaled_add(
                    model.noise.sqrt(),
                    &crossed((&gap.parts * &doubts.row(gap.row)).view(), gap.free.view()),
                );
            }
        }

        let (multipliers, spreads) =
            (belief.multipliers.view(units), &belief.chains.variances.view(units) * &shares);
        let (extended, own) = (
            concatenate![Axis(1), multipliers, Array2::ones((batch.len(), 1))],
            belief.chains.own.view(units),
        );
        let weighted = &extended * &shares;
        let (mut weights, mut second) =
            (crossed(weighted.view(), (&surprises - 1.0).view()), crossed(weighted.view(), extended.view()));
        weights
            .slice_mut(s![..units, ..])
            .scaled_add(-1.0, &(crossed(spreads.view(), surprises) * &model.weights));
        second
            .diag_mut()
            .iter_mut()
            .zip(spreads.sum_axis(Axis(0)))
            .for_each(|(sum, spread)| *sum += f64::from(spread));
        let stretch = crossed(weighted.slice(s![.., ..units]), (&multipliers * &own).view())
            + Array2::from_diag(&(&spreads * &own).sum_axis(Axis(0)).mapv(f64::from));
        let mut lagged = Array2::zeros((units, 2));
        for (row, &share) in shares.iter().enumerate() {
            lagged
                .iter_mut()
                .zip(belief.chains.lagged(&belief.multipliers, row).flatten())
                .for_each(|(sum, term)| *sum += f64::from(share * term));
        }
        let ((objective, weight), error) =
            (totals(job, batch, &belief), f64::from((residuals.pow2() * &shares).sum()));
        let energies = energies.sum_axis(Axis(0)).mapv(f64::from).insert_axis(Axis(0));
        Statistics {
            basis,
            weights,
            stiffness,
            second,
            stretch,
            energies,
            lagged,
            totals: ndarray::array![[error, freedom, objective, weight]],
        }
    }
}

fn totals(job: &Job, batch: &Batch<f32>, belief: &Belief) -> (f64, f64) {
    let rows = (0..batch.len())
        .map(|row| (job.relative(batch.weight(row)), belief.objective[row] + batch.offset(row)));
    rows.fold((0.0, 0.0), |(sum, total), (weight, value)| (sum + weight * value, total + weight))
}

/// Each row of `step`, shortened to `most` if it is longer.
fn limited(mut step: Array2<f64>, most: f64) -> Array2<f64> {
    step.outer_iter_mut().for_each(|mut row| row *= (most / row.dot(&row).sqrt()).min(1.0));
    step
}

impl Statistics {
    pub fn objective(&self) -> f64 {
        self.totals[(0, 2)] / self.totals[(0, 3)]
    }

    /// A full step for the features. Within their span it adds them to each other, as ICA's does. EM's own step, which
    /// shrinks with the noise, moves the span.
    fn basis_step(&self, model: &Hierarchy) -> Array2<f64> {
        let ((count, width), weight) = (model.basis.dim(), self.totals[(0, 3)]);
        let slopes = product(self.basis.view(), model.basis.t()) / model.noise;
        let mut relative = slopes / self.stiffness.mapv(|stiffness| stiffness + 0.3 * weight);
        // A feature's length is its bias's business.
        relative.diag_mut().fill(0.0);
        let overlap = (gram(model.basis.view()).pow2().sum() / count as f64).max(count as f64 / width as f64);
        product(relative.view(), model.basis.view()) / overlap
            + &self.basis / &(&self.energies.t() + model.noise * weight) * 0.5
    }

    /// EM is slow to stretch multipliers that the data pins down. This full step adds their fields to each other.
    fn mixing_step(&self, model: &Hierarchy) -> Array2<f64> {
        let (units, weight) = (model.weights.nrows(), self.totals[(0, 3)]);
        let stretch = (&self.stretch / weight - Array2::<f64>::eye(units)) * 0.5;
        // Only Gaussian multipliers can be turned without changing how well a factorised posterior fits.
        limited(
            if model.options.prior == Prior::Gaussian { stretch } else { Array2::from_diag(&stretch.diag()) },
            0.5,
        )
    }

    /// Takes this `share` of a full step.
    pub fn update(&self, model: &mut Hierarchy, share: f64) -> Result<()> {
        let (options, units, weight) = (model.options.clone(), model.weights.nrows(), self.totals[(0, 3)]);
        let is_warm = options.inference == Inference::Variational;
        if !options.fixed_basis {
            model.basis = normalised(limited(self.basis_step(model) * share, 0.3) + &model.basis).0;
        }
        let ridge = Array2::<f64>::eye(units + 1) * (if is_warm { 1e-6 } else { 0.1 } * weight);
        let step = cholesky((&self.second + ridge).view())?
            .solve(self.weights.view())
            .mapv(|change| (share * change).clamp(-0.3, 0.3));
        let mut weights = &model.weights + &step.slice(s![..units, ..]);
        if is_warm {
            model.bias = (&model.bias + &step.row(units)).mapv(|bias| bias.max(-12.0));
            if !options.temporal && options.sheet.is_none() {
                weights += &(product(self.mixing_step(model).view(), model.weights.view()) * share);
            }
            if options.noise_share.is_none() {
                let ratio = self.totals[(0, 0)] / (model.noise * self.totals[(0, 1)].max(1e-3 * weight));
                model.noise = (model.noise * ratio.clamp(0.5, 2.0).powf(0.5 * share)).max(LEAST_NOISE);
            }
        }
        if let Some(shape) = options.sheet_shape() {
            weights +=
                &((neighbours_mean(&weights, shape) - &weights) * (share * options.smoothness).min(0.8));
        }
        if is_warm && options.prior == Prior::Gaussian && !options.temporal {
            // Their prior is the same however they are turned, and a factorised posterior fits best if they are orthogonal.
            if let Some((_, mut turn)) = symmetric_eigen(gram(weights.view()).view()) {
                turn.columns_mut()
                    .into_iter()
                    .for_each(|mut column| column *= sign_of_largest(column.view()));
                weights = product(turn.t(), weights.view());
            }
        }
        // The mode could gain without end by shrinking the multipliers and stretching their weights.
        model.weights = if is_warm { weights } else { normalised(weights).0 * model.cold_length() };
        for (rho, sums) in
            model.persistence.iter_mut().zip(self.lagged.outer_iter()).filter(|(_, sums)| sums[1] > 0.0)
        {
            *rho += (2.0 * share).min(1.0) * ((sums[0] / sums[1]).clamp(0.0, MOST_PERSISTENCE) - *rho);
        }
        Ok(())
    }
}

/// For each row of values on a sheet whose edges join, the mean of each one's four neighbours.
fn neighbours_mean(values: &Array2<f64>, [height, width]: [usize; 2]) -> Array2<f64> {
    Array2::from_shape_fn(values.dim(), |(row, place)| {
        let around = [(1, 0), (height - 1, 0), (0, 1), (0, width - 1)];
        around
            .iter()
            .map(|(down, across)| {
                values[(row, (place / width + down) % height * width + (place + across) % width)]
            })
            .sum::<f64>()
            / 4.0
    })
}

//! The likelihood as a function of the noise alone.
//!
//! Given the noise, the best loadings are the leading eigenvectors `V` of the covariance in units of the
//! noise. With eigenvalues `l > 1`, and `t = ln(noise)`:
//!
//! ```text
//! cost      =  sum of (t + variance / noise)  +  sum of (ln l + 1 - l)
//! gradient  =  1 - variance / noise + sum of (l - 1) V^2
//! Hessian   ~  (I - V'V)^2, entry by entry
//! ```
//!
//! That Hessian is exact where the model fits. L-BFGS starts from it, and learns the difference.

use std::f64::consts::TAU;

use barlow_kernels::{
    Real,
    linalg::{Cholesky, product},
};
use ndarray::{Array1, Array2, Axis, Zip};

use crate::{
    Result, Run,
    learn::{Climb, Stop},
    linear::{
        Causes, Linear,
        scatter::{Covariance, Scatter},
    },
};

/// The least noise, as a share of a column's variance.
const LEAST_NOISE: f64 = 1e-6;

/// The longest step in any `t`, and the number of steps that L-BFGS remembers.
const LONGEST_STEP: f64 = 2.0;
const MEMORY: usize = 10;

struct Point {
    log_noise: Array1<f64>,
    cost: f64,
    gradient: Array1<f64>,
    values: Array1<f64>,
    /// Zero for eigenvalues below one, whose factors vanish.
    vectors: Array2<f64>,
}

impl Point {
    fn at<T: Real>(scatter: &Scatter<T>, count: usize, log_noise: Array1<f64>) -> Result<Self> {
        let scale = log_noise.mapv(|t| (-0.5 * t).exp());
        let (values, vectors) = scatter.leading(count, Some(&scale))?;
        let (values, ratios) = (values.mapv(|value| value.max(1.0)), scale.pow2() * &scatter.variances);
        let vectors = vectors * values.mapv(|value| f64::from(value > 1.0)).insert_axis(Axis(1));
        let cost = log_noise.sum() + ratios.sum() + values.mapv(|value| value.ln() + 1.0 - value).sum();
        Ok(Self {
            gradient: (&values - 1.0).dot(&vectors.pow2()) - ratios + 1.0,
            log_noise,
            cost,
            values,
            vectors,
        })
    }

    /// Solves with the approximate Hessian over the `free` columns, by conjugate gradients, which need only
    /// products with `V`.
    fn solve(&self, wanted: &Array1<f64>, free: &Array1<f64>) -> Array1<f64> {
        let (vectors, leverage) = (&self.vectors, self.vectors.pow2().sum_axis(Axis(0)));
        let diagonal = leverage.mapv(|h| (1.0 - h).powi(2) + 1e-13);
        let times = |x: &Array1<f64>| {
            let inner = product((vectors * x).view(), vectors.t());
            ((product(inner.view(), vectors.view()) * vectors).sum_axis(Axis(0))
                + (1.0 - &leverage * 2.0 + &diagonal * 1e-4) * x
                + x * 1e-13)
                * free
        };
        let (mut solution, mut residual) = (Array1::zeros(wanted.len()), wanted * free);
        let mut direction = &residual / &diagonal;
        let (mut size, first) = (residual.dot(&direction), residual.dot(&direction));
        for _ in 0..30 {
            let image = times(&direction);
            let curvature = direction.dot(&image);
            if size <= 1e-6 * first || curvature <= 0.0 {
                break;
            }
            solution.scaled_add(size / curvature, &direction);
            residual.scaled_add(-size / curvature, &image);
            let (smooth, before) = (&residual / &diagonal, size);
            size = residual.dot(&smooth);
            direction = smooth + direction * (size / before);
        }
        solution
    }

    fn direction(&self, free: &Array1<f64>, memory: &[[Array1<f64>; 2]]) -> Array1<f64> {
        let (mut left, mut shares) = (&self.gradient * free, Vec::new());
        for [step, change] in memory.iter().rev() {
            shares.push(step.dot(&left) / step.dot(change));
            left.scaled_add(-shares[shares.len() - 1], change);
        }
        let mut direction = self.solve(&left, free);
        for ([step, change], share) in memory.iter().zip(shares.iter().rev()) {
            let missed = share - change.dot(&direction) / step.dot(change);
            direction.scaled_add(missed, step);
        }
        -direction * free
    }
}

/// `limits` are the least gain in nats a row that is worth a step, and the most steps.
pub(super) fn maximise<T: Real>(
    scatter: &Scatter<T>,
    count: usize,
    noise: Option<&Array1<f64>>,
    limits: (f64, usize),
    run: &Run,
) -> Result<Climb<Linear>> {
    let (columns, variances) = (scatter.mean.len(), scatter.variances.mapv(|variance| variance.max(1e-30)));
    let factor = match &scatter.covariance {
        Covariance::Matrix(matrix) if scatter.rows > columns as f64 => Cholesky::new(matrix.view()),
        _ => None,
    };
    // A column's noise is at most what the other columns leave unexplained.
    let unique = |factor: &Cholesky| factor.inverse_lower().pow2().sum_axis(Axis(0)).recip();
    let unique = factor.as_ref().map(unique).filter(|unique| {
        unique.iter().zip(&variances).all(|(unique, all)| *unique > 100.0 * T::ROUNDING * all)
    });
    let start = noise
        .cloned()
        .unwrap_or(unique.as_ref().unwrap_or(&variances) * (1.0 - 0.5 * count as f64 / columns as f64));
    let floor = (&variances * LEAST_NOISE.max(100.0 * T::ROUNDING)).ln();
    let bounded = |t: Array1<f64>| Zip::from(&t).and(&floor).map_collect(|t, &floor| t.max(floor));

    let objective = |point: &Point| scatter.offset - 0.5 * (point.cost + columns as f64 * TAU.ln());
    let mut point = Point::at(scatter, count, bounded(start.ln()))?;
    let (mut history, mut memory, mut stop) = (vec![objective(&point)], Vec::new(), Stop::PassLimit);
    while history.len() <= limits.1 {
        run.proceed()?;
        let free = Zip::from(&point.log_noise)
            .and(&floor)
            .and(&point.gradient)
            .map_collect(|t, floor, &slope| f64::from(t > floor || slope < 0.0));
        let direction = point.direction(&free, &memory);
        let promised = -0.25 * direction.dot(&point.gradient);
        let mut next = None;
        for halvings in 0..if promised.abs() < limits.0 {
            0
        } else if memory.is_empty() {
            20
        } else {
            2
        } {
            let step =
                direction.mapv(|step| step.clamp(-LONGEST_STEP, LONGEST_STEP) * 0.4_f64.powi(halvings));
            next = Some(Point::at(scatter, count, bounded(step + &point.log_noise))?)
                .filter(|next| next.cost < point.cost);
            if next.is_some() {
                break;
            }
        }
        let Some(next) = next else {
            if memory.is_empty() || promised.abs() < limits.0 {
                stop = Stop::Converged;
                break;
            }
            memory.clear();
            continue;
        };
        let pair = [&next.log_noise - &point.log_noise, (&next.gradient - &point.gradient) * &free];
        if pair[0].dot(&pair[1]) > 0.0 && pair[0].iter().all(|step| step.abs() < 0.5 * LONGEST_STEP) {
            memory.push(pair);
            memory.drain(..memory.len().saturating_sub(MEMORY));
        } else {
            memory.clear();
        }
        let gain = 0.5 * (point.cost - next.cost);
        point = next;
        history.push(objective(&point));
        if gain < 0.1 * limits.0 {
            stop = Stop::Converged;
            break;
        }
    }

    let noise = point.log_noise.exp();
    let basis = point.vectors * (point.values - 1.0).sqrt().insert_axis(Axis(1)) * noise.sqrt();
    let discrepancy = factor
        .filter(|_| unique.is_some())
        .map(|factor| (point.cost - 2.0 * factor.half_log_determinant() - columns as f64).max(0.0));
    let causes = Causes::Factors { turn: Array2::eye(count), discrepancy };
    Ok(Climb {
        parameters: Linear {
            mean: scatter.mean.clone(),
            basis,
            noise,
            spread: variances,
            rows: scatter.rows,
            causes,
            running: None,
        },
        history,
        stop,
    })
}

//! Slow, plain answers for one unit's conditional: quadrature, and the two rejection methods in the
//! appendix of Hinton and Ghahramani (1997).

use std::f64::consts::SQRT_2;

use rand::{Rng, RngExt};
use rand_distr::{Exp1, StandardNormal};

use crate::Activation;

/// `p(y) ~ N(y; m, s^2) exp(b f(y) - a f(y)^2 / 2)`
#[derive(Clone, Copy, Debug)]
pub struct Unit<'a> {
    pub activation: &'a Activation,
    pub m: f64,
    pub s: f64,
    pub a: f64,
    pub b: f64,
}

/// A distribution function, tabulated wherever there is mass.
pub struct Quadrature {
    points: Vec<f64>,
    cumulative: Vec<f64>,
    pub log_normaliser: f64,
}

impl Quadrature {
    pub fn cdf(&self, y: f64) -> f64 {
        let right = self.points.partition_point(|&point| point < y).clamp(1, self.points.len() - 1);
        let along = (y - self.points[right - 1]) / (self.points[right] - self.points[right - 1]);
        self.cumulative[right - 1]
            + along.clamp(0.0, 1.0) * (self.cumulative[right] - self.cumulative[right - 1])
    }
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

impl Unit<'_> {
    /// The knots, and each regime's slope and intercept.
    fn regimes(&self) -> (&[f32], &[[f32; 2]]) {
        match self.activation {
            Activation::Rectified => (&[0.0], &[[0.0, 0.0], [1.0, 0.0]]),
            Activation::Probit => (&[0.0], &[[0.0, 0.0], [0.0, 1.0]]),
            Activation::Piecewise(regimes) => (&regimes.knots, &regimes.lines),
            _ => (&[], &[[1.0, 0.0]]),
        }
    }

    pub fn output(&self, y: f64) -> f64 {
        let (knots, lines) = self.regimes();
        let [slope, intercept] = lines[knots.partition_point(|&knot| f64::from(knot) < y)].map(f64::from);
        slope * y + intercept
    }

    pub fn log_density(&self, y: f64) -> f64 {
        let f = self.output(y);
        -0.5 * ((y - self.m) / self.s).powi(2) + self.b * f - 0.5 * self.a * f * f
    }

    /// The mean and standard deviation of the Gaussian that holds where `f` follows this line.
    fn informed(&self, line: [f32; 2]) -> (f64, f64) {
        let [slope, intercept] = line.map(f64::from);
        let precision = self.s.powi(-2) + self.a * slope * slope;
        ((self.m / self.s.powi(2) + slope * (self.b - self.a * intercept)) / precision, precision.powf(-0.5))
    }

    /// The midpoint rule, on cells that grow away from each kink and each possible mode.
    pub fn quadrature(&self) -> Quadrature {
        let ((knots, lines), mut points) = (self.regimes(), Vec::new());
        let modes = lines.iter().map(|&line| self.informed(line).0);
        for centre in knots.iter().map(|&knot| f64::from(knot)).chain(modes) {
            points.push(centre);
            let offsets = std::iter::successors(Some(1e-7), |offset| Some(offset * 1.002));
            for offset in offsets.take_while(|&offset| offset < 10.0 * self.s) {
                points.extend([centre - offset, centre + offset]);
            }
        }
        points.sort_by(f64::total_cmp);
        points.dedup();
        let heights: Vec<f64> =
            points.windows(2).map(|cell| self.log_density(cell[0].midpoint(cell[1]))).collect();
        let highest = heights.iter().copied().fold(f64::MIN, f64::max);
        let mut total = 0.0;
        let mut cumulative = vec![0.0];
        for (cell, height) in points.windows(2).zip(heights) {
            total += (cell[1] - cell[0]) * (height - highest).exp();
            cumulative.push(total);
        }
        cumulative.iter_mut().for_each(|mass| *mass /= total);
        Quadrature { points, cumulative, log_normaliser: highest + total.ln() }
    }

    /// A rectified unit's state, by the appendix's method I or II.
    pub fn appendix_draw(&self, rng: &mut impl Rng) -> f64 {
        let (mu, t) = self.informed([1.0, 0.0]);
        let density_at_zero = |mean: f64, sd: f64| (-0.5 * (mean / sd).powi(2)).exp() / sd;
        let (negative, positive) = (density_at_zero(self.m, self.s), density_at_zero(mu, t));
        let negative_share = positive / (negative + positive);
        if self.m < 0.0 && mu > 0.0 {
            loop {
                let below = rng.random_bool(negative_share);
                let noise: f64 = rng.sample(StandardNormal);
                let y = if below { self.m + self.s * noise } else { mu + t * noise };
                if (y < 0.0) == below {
                    return y;
                }
            }
        }
        let below = negative_share * normal_cdf(-self.m / self.s);
        let above = (1.0 - negative_share) * normal_cdf(mu / t);
        if rng.random_bool(below / (below + above)) {
            -above_zero(-self.m, self.s, rng)
        } else {
            above_zero(mu, t, rng)
        }
    }
}

fn above_zero(mean: f64, sd: f64, rng: &mut impl Rng) -> f64 {
    loop {
        if mean / sd > -0.5 {
            let y = mean + sd * rng.sample::<f64, _>(StandardNormal);
            if y > 0.0 {
                return y;
            }
        } else {
            let y = rng.sample::<f64, _>(Exp1) * sd * sd / -mean;
            if rng.random_bool((-0.5 * (y / sd).powi(2)).exp()) {
                return y;
            }
        }
    }
}

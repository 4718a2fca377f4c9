//! Levenberg-Marquardt descent to the nearest good Gabor, by variable projection.
//!
//! ```text
//! g = a E cos(k u) + b E sin(k u) + c        cost = |field - g|^2 + RIDGE (a^2 + b^2)
//! ```
//!
//! The field has mean 0 and length 1. For any envelope `E` and wave number `k`, the best `a`, `b` and
//! `c` are solved for, so the search is over six numbers, and never over a phase.

use std::f64::consts::{FRAC_PI_2, TAU};

use barlow_kernels::{paired_sum, vectorised};
use ndarray::ArrayView2;

use super::Gabor;
use crate::analysis::magnitude;

/// Keeps the amplitude finite where a wave all but vanishes at the pixels.
const RIDGE: f64 = 1e-10;
const NARROWEST: f64 = 0.3;
/// A Gabor has nine parameters, so it could pass through fewer pixels than this whatever they were.
const FEWEST_PIXELS: f64 = 10.0;

/// The centre's column and row, the orientation, the frequency along the nearer of the picture's axes,
/// and the logarithms of the widths. In these terms, Nyquist's limit is a bound like the others.
#[derive(Clone, Copy)]
pub(super) struct Form([f64; 6]);
const FREQUENCY: usize = 3;

impl Form {
    pub fn new([x, y]: [f64; 2], orientation: f64, frequency: f64, [across, along]: [f64; 2]) -> Self {
        Self([x, y, orientation, frequency * alignment(orientation), across.ln(), along.ln()])
    }

    pub fn nx(&self) -> f64 {
        self.frequency().abs() * self.0[4].exp()
    }

    /// The same envelope, with another frequency.
    pub fn with_nx(mut self, nx: f64) -> Self {
        self.0[FREQUENCY] = nx / self.0[4].exp() * alignment(self.0[2]);
        self
    }

    /// The same envelope, with its stripes the other way.
    pub fn crosswise(self) -> Self {
        let [x, y, orientation, frequency, across, along] = self.0;
        Self([x, y, orientation + FRAC_PI_2, frequency, along, across])
    }

    fn frequency(&self) -> f64 {
        self.0[FREQUENCY] / alignment(self.0[2])
    }
}

/// The cosine of the angle to the nearer axis.
fn alignment(orientation: f64) -> f64 {
    let (sin, cos) = orientation.sin_cos();
    sin.abs().max(cos.abs())
}

/// A form with its best `a`, `b` and `c`.
#[derive(Clone, Copy)]
struct Point {
    form: Form,
    weights: [f64; 3],
    cost: f64,
}

/// The products of the derivatives by `c`, `a`, `b` and the form, and of the residual, above the diagonal.
type Normal = [[f64; 10]; 10];
const LINEAR: usize = 3;
const RESIDUAL: usize = 9;

/// A field, with room for the work of fitting it.
pub(super) struct Target {
    shape: [usize; 2],
    /// Zero where missing.
    values: Vec<f64>,
    observed: f64,
    /// The field is `unit (mean + length values)`.
    unit: f64,
    mean: f64,
    length: f64,
    bounds: [[f64; 2]; 6],
    /// Each pixel's column and row.
    places: [Vec<f64>; 2],
    /// Each pixel's `u` and `v` at the latest form.
    turned: [Vec<f64>; 2],
    /// What [`Normal`] holds the products of. The first is 1 where a pixel is observed.
    columns: [Vec<f64>; 10],
    wave: [Vec<f64>; 2],
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    paired_sum(a, b, |a, b| a * b)
}

/// `exp(-x)` for `x >= 0`, without calls or branches, so that loops over it vectorise.
#[inline(always)]
fn decay(x: f64) -> f64 {
    let small = if x < 60.0 { x } else { 60.0 } * (-1.0 / 256.0);
    let terms = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let root = terms.iter().fold(1.0 / 5040.0, |sum, term| sum * small + term);
    (0..8).fold(root, |power, _| power * power)
}

/// The sines and cosines of `start`, `start + step` and so on.
#[inline(always)]
fn turning(start: f64, step: f64) -> impl Iterator<Item = (f64, f64)> {
    let (rise, run) = step.sin_cos();
    std::iter::successors(Some(start.sin_cos()), move |&(sin, cos)| {
        Some((sin * run + cos * rise, cos * run - sin * rise))
    })
}

impl Target {
    /// Fails with the field's level if there is nothing to fit.
    pub fn new(field: ArrayView2<f64>) -> Result<Self, f64> {
        let (height, width) = field.dim();
        let unit = magnitude(field);
        let present = || field.iter().filter(|value| !value.is_nan()).map(|value| value / unit);
        let observed = present().count() as f64;
        let mean = present().sum::<f64>() / observed;
        let length = present().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt();
        if observed < FEWEST_PIXELS || length < 1e-13 * observed.sqrt() {
            return Err(unit * mean);
        }
        let standard = |value: &f64| if value.is_nan() { 0.0 } else { (value / unit - mean) / length };
        let room = || vec![0.0; field.len()];
        let mut columns: [_; 10] = std::array::from_fn(|_| room());
        columns[0] = field.iter().map(|value| f64::from(!value.is_nan())).collect();
        let around = |side: usize| [-0.5 - side as f64 / 6.0, side as f64 * 7.0 / 6.0 - 0.5];
        let widths = [NARROWEST.ln(), (2.0 * height.max(width) as f64).ln()];
        Ok(Self {
            shape: [height, width],
            values: field.iter().map(standard).collect(),
            observed,
            unit,
            mean,
            length,
            bounds: [around(width), around(height), [f64::MIN, f64::MAX], [-0.5, 0.5], widths, widths],
            places: [
                (0..field.len()).map(|pixel| (pixel % width) as f64).collect(),
                (0..field.len()).map(|pixel| (pixel / width) as f64).collect(),
            ],
            turned: [room(), room()],
            columns,
            wave: [vec![0.0; width], vec![0.0; width]],
        })
    }

    pub fn observed(&self) -> f64 {
        self.observed
    }

    pub fn picture(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape(self.shape, &self.values).expect("a value for each pixel")
    }

    /// Where a descent has come to, in the field's units, and its r2.
    pub fn gabor(&self, descent: &Descent) -> (Gabor, f64) {
        let Point { form, weights: [c, a, b], cost } = descent.point;
        let [x, y, orientation, _, across, along] = form.0;
        let gabor = Gabor {
            x,
            y,
            sigma_x: across.exp(),
            sigma_y: along.exp(),
            orientation,
            frequency: form.frequency(),
            phase: (-b).atan2(a),
            amplitude: a.hypot(b) * self.length * self.unit,
            offset: (self.mean + c * self.length) * self.unit,
        };
        (gabor, (1.0 - cost + RIDGE * (a * a + b * b)).clamp(0.0, 1.0))
    }

    /// Draws the even and odd functions of the nearest form within bounds, and solves for their weights.
    #[inline(always)]
    fn visit(&mut self, form: Form) -> Point {
        let form = Form(std::array::from_fn(|i| form.0[i].clamp(self.bounds[i][0], self.bounds[i][1])));
        let [x, y, orientation, _, across, along] = form.0;
        let ((sin, cos), k) = (orientation.sin_cos(), TAU * form.frequency());
        let (width, pixels) = (self.shape[1], self.values.len());
        let [mask, even, odd, ..] = &mut self.columns;

        let [sines, cosines] = &mut self.wave;
        for (slots, values) in sines.iter_mut().zip(&mut *cosines).zip(turning(-k * cos * x, k * cos)) {
            (*slots.0, *slots.1) = values;
        }
        let lines = even.chunks_exact_mut(width).zip(odd.chunks_exact_mut(width));
        for ((even, odd), (rise, run)) in lines.zip(turning(-k * sin * y, k * sin)) {
            for ((even, odd), (sin, cos)) in even.iter_mut().zip(odd).zip(sines.iter().zip(&*cosines)) {
                (*even, *odd) = (cos * run - sin * rise, sin * run + cos * rise);
            }
        }

        let [per_u, per_v] = [across, along].map(|width| 0.5 * (-2.0 * width).exp());
        let [columns, rows] = self.places.each_ref().map(|values| &values[..pixels]);
        let [us, vs] = self.turned.each_mut().map(|values| &mut values[..pixels]);
        let (mask, even, odd) = (&mask[..pixels], &mut even[..pixels], &mut odd[..pixels]);
        for i in 0..pixels {
            let (right, down) = (columns[i] - x, rows[i] - y);
            (us[i], vs[i]) = (right * cos + down * sin, down * cos - right * sin);
        }
        for i in 0..pixels {
            let envelope = mask[i] * decay(per_u * us[i] * us[i] + per_v * vs[i] * vs[i]);
            even[i] *= envelope;
            odd[i] *= envelope;
        }

        let (even_sum, odd_sum) = (dot(even, mask), dot(odd, mask));
        let (even_mean, odd_mean) = (even_sum / self.observed, odd_sum / self.observed);
        let even_square = (dot(even, even) - even_sum * even_mean).max(0.0) + RIDGE;
        let overlap = (dot(even, odd) - even_sum * odd_mean) / even_square;
        let odd_square =
            (dot(odd, odd) - odd_sum * odd_mean - overlap * overlap * even_square).max(0.0) + RIDGE;
        let even_match = dot(even, &self.values);
        let b = (dot(odd, &self.values) - overlap * even_match) / odd_square;
        let a = even_match / even_square - overlap * b;
        let c = -a * even_mean - b * odd_mean;

        // The residual is summed as it is, since a difference of sums could flatter a degenerate form.
        let [mask, even, odd, .., residual] = self.columns.each_mut().map(|values| &mut values[..pixels]);
        for (i, value) in self.values[..pixels].iter().enumerate() {
            residual[i] = value - a * even[i] - b * odd[i] - c * mask[i];
        }
        Point { form, weights: [c, a, b], cost: dot(residual, residual) + RIDGE * (a * a + b * b) }
    }

    /// The normal equations for the form, at the point that was visited last.
    #[inline(always)]
    fn linearise(&mut self, point: &Point) -> Normal {
        let ([_, _, orientation, _, across, along], [_, a, b]) = (point.form.0, point.weights);
        let ((sin, cos), k) = (orientation.sin_cos(), TAU * point.form.frequency());
        let k_by_turn = if cos.abs() >= sin.abs() { k * sin / cos } else { -k * cos / sin };
        let k_by_frequency = TAU / alignment(orientation);
        let [per_u, per_v] = [across, along].map(|width| (-2.0 * width).exp());
        let pixels = self.values.len();
        let [us, vs] = self.turned.each_ref().map(|values| &values[..pixels]);
        let [_, even, odd, by_x, by_y, by_turn, by_frequency, by_across, by_along, _] =
            self.columns.each_mut().map(|values| &mut values[..pixels]);
        for i in 0..pixels {
            let (u, v) = (us[i], vs[i]);
            let (value, by_angle) = (a * even[i] + b * odd[i], b * even[i] - a * odd[i]);
            let (by_u, by_v) = (k * by_angle - per_u * u * value, -per_v * v * value);
            by_x[i] = sin * by_v - cos * by_u;
            by_y[i] = -sin * by_u - cos * by_v;
            by_turn[i] = v * by_u - u * by_v + k_by_turn * u * by_angle;
            by_frequency[i] = k_by_frequency * u * by_angle;
            by_across[i] = per_u * u * u * value;
            by_along[i] = -v * by_v;
        }
        let mut normal = [[0.0; 10]; 10];
        for (i, line) in normal.iter_mut().enumerate().take(RESIDUAL) {
            // The weights are at their best already, so the residual has no pull on them.
            let end = if i < LINEAR { RESIDUAL } else { RESIDUAL + 1 };
            for (entry, other) in line[i..end].iter_mut().zip(&self.columns[i..end]) {
                *entry = dot(&self.columns[i], other);
            }
        }
        normal[1][1] += RIDGE;
        normal[2][2] += RIDGE;
        eliminate(&mut normal, 0..LINEAR);
        normal
    }
}

/// Gaussian elimination in a symmetric matrix that is kept above its diagonal.
#[inline(always)]
fn eliminate(normal: &mut Normal, pivots: std::ops::Range<usize>) {
    for pivot in pivots {
        let line = normal[pivot];
        for i in pivot + 1..RESIDUAL {
            let factor = line[i] / line[pivot];
            normal[i].iter_mut().zip(line).for_each(|(entry, above)| *entry -= factor * above);
        }
    }
}

/// One start on its way down.
pub(super) struct Descent {
    point: Point,
    damping: f64,
    has_arrived: bool,
    fixes_frequency: bool,
}

impl Descent {
    pub fn new(start: Form, target: &mut Target) -> Self {
        let point = vectorised(
            #[inline(always)]
            || target.visit(start),
        );
        Self { point, damping: 0.1, has_arrived: false, fixes_frequency: false }
    }

    pub fn at_fixed_frequency(self) -> Self {
        Self { fixes_frequency: true, ..self }
    }

    pub fn form(&self) -> Form {
        self.point.form
    }

    pub fn cost(&self) -> f64 {
        self.point.cost
    }

    /// Whether both have much the same cost and orientation.
    pub fn has_met(&self, other: &Self) -> bool {
        (self.cost() - other.cost()).abs() < 1e-3 * other.cost()
            && (self.point.form.0[2] - other.point.form.0[2]).sin().abs() < 0.02
    }

    /// Tries at most this many steps.
    pub fn advance(&mut self, steps: usize, target: &mut Target) {
        vectorised(
            #[inline(always)]
            || {
                let (mut normal, mut is_drawn) = (None, false);
                for _ in 0..steps {
                    if self.has_arrived {
                        return;
                    }
                    if !is_drawn {
                        target.visit(self.point.form);
                        is_drawn = true;
                    }
                    let equations = match normal {
                        Some(equations) => equations,
                        None => target.linearise(&self.point),
                    };
                    let (form, promised) = self.propose(equations, &target.bounds);
                    let tried = target.visit(form);
                    let gain = self.cost() - tried.cost;
                    self.has_arrived = promised.abs() < 1e-7 * self.cost() + 1e-16;
                    if gain > 0.0 {
                        self.damping *= (1.0 - (2.0 * gain / promised - 1.0).powi(3)).clamp(0.2, 2.0);
                        (self.point, normal) = (tried, None);
                    } else {
                        self.damping = (5.0 * self.damping).max(1e-4);
                        normal = Some(equations);
                    }
                }
            },
        );
    }

    /// The next form to try, and the fall in cost that it promises.
    #[inline(always)]
    fn propose(&self, mut normal: Normal, bounds: &[[f64; 2]; 6]) -> (Form, f64) {
        let mut form = self.point.form;
        let (mut slopes, mut brakes) = ([0.0; 6], [0.0; 6]);
        for (i, line) in normal[LINEAR..RESIDUAL].iter_mut().enumerate() {
            slopes[i] = line[RESIDUAL];
            let is_at_bound =
                if slopes[i] > 0.0 { form.0[i] >= bounds[i][1] } else { form.0[i] <= bounds[i][0] };
            let is_held = is_at_bound || (i == FREQUENCY && self.fixes_frequency);
            brakes[i] = if is_held { 1e30 } else { self.damping * (line[LINEAR + i].abs() + 1e-3) };
            line[LINEAR + i] += brakes[i];
        }
        eliminate(&mut normal, LINEAR..RESIDUAL);
        let (mut step, mut promised) = ([0.0; 6], 0.0);
        for (i, line) in normal[LINEAR..RESIDUAL].iter().enumerate().rev() {
            let later: f64 = (i + 1..6).map(|j| line[LINEAR + j] * step[j]).sum();
            step[i] = (line[RESIDUAL] - later) / line[LINEAR + i];
            promised += step[i] * (slopes[i] + brakes[i] * step[i]);
            form.0[i] += step[i];
        }
        (form, promised)
    }
}

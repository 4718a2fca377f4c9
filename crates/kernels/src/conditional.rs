//! Exact draws from one unit's conditional distribution.
//!
//! ```text
//! p(y)  ~  N(y; m, s^2) exp(b f(y) - a f(y)^2 / 2)
//! ```
//!
//! Wherever the output `f` is linear in `y`, this is a piece of a Gaussian.

use fearless_simd::Simd;

use crate::{
    Activation, Regimes,
    activation::between,
    pieces::{BELOW_ONE, Choice, FAR_TAIL, LEAST_EXCESS, Piece, SQRT_TAU, Span, height_and_share},
    special::{ln, upper_quantile},
    vector::{Vector, apart},
};

/// A bell's height stops falling at 10.5 standard deviations. That is harmless beside any rival
/// within this many.
const DEEP: f32 = 7.5;

/// The terms of the density above.
#[derive(Clone, Copy)]
pub(crate) struct Conditional<S: Simd> {
    /// `m`
    pub mean: Vector<S>,
    /// `s`
    pub sd: f32,
    /// `1 / s`
    pub inverse_sd: f32,
    /// `a`
    pub curvature: Vector<S>,
    /// `b`
    pub drive: Vector<S>,
    /// `(1 / s^2 + a)^-1/2`, the standard deviation wherever `f(y) = y`.
    pub narrow_sd: Vector<S>,
}

impl<S: Simd> Conditional<S> {
    /// That of a state with nothing below it.
    #[inline(always)]
    pub fn prior(mean: Vector<S>, sd: f32) -> Self {
        let zero = Vector::splat(mean.simd(), 0.0);
        Self { mean, sd, inverse_sd: sd.recip(), curvature: zero, drive: zero, narrow_sd: zero + sd }
    }

    /// The same prior, with another `a` and `b`.
    #[inline(always)]
    pub fn hearing(self, curvature: Vector<S>, drive: Vector<S>) -> Self {
        let precision = curvature + self.inverse_sd * self.inverse_sd;
        Self { curvature, drive, narrow_sd: Vector::splat(drive.simd(), 1.0) / precision.sqrt(), ..self }
    }

    /// `b f - a f^2 / 2`
    #[inline(always)]
    pub fn gain(self, output: Vector<S>) -> Vector<S> {
        (self.curvature * -0.5).mul_add(output, self.drive) * output
    }

    /// The state that `uniform` stands for.
    #[inline(always)]
    pub fn draw(self, activation: &Activation, uniform: Vector<S>) -> Vector<S> {
        match activation {
            Activation::Linear => (self.informed() + upper_quantile(uniform)) * self.narrow_sd,
            Activation::Rectified => self.draw_rectified(uniform),
            _ => self.choose(activation, uniform).state(),
        }
    }

    /// The same, where speed matters less.
    #[inline(always)]
    pub fn draw_apart(self, activation: &Activation, uniform: Vector<S>) -> Vector<S> {
        apart(
            uniform.simd(),
            #[inline(always)]
            || self.draw(activation, uniform),
        )
    }

    /// `-ln p` of the state that `uniform` stands for.
    #[inline(always)]
    pub fn surprise(self, activation: &Activation, uniform: Vector<S>) -> Vector<S> {
        if matches!(activation, Activation::Linear) {
            let noise = upper_quantile(uniform);
            return (noise * 0.5).mul_add(noise, ln(self.narrow_sd * SQRT_TAU));
        }
        self.choose(activation, uniform).surprise()
    }

    /// The logarithm of the integral over `y`, up to a term that depends on `m`, `s` and the activation alone.
    #[inline(always)]
    pub fn log_mass(self, activation: &Activation) -> Vector<S> {
        if matches!(activation, Activation::Linear) {
            return self.linear_gain();
        }
        self.choose(activation, Vector::splat(self.mean.simd(), 0.5)).log_mass()
    }

    /// The logarithm of that integral where `f(y) = y`, whole.
    #[inline(always)]
    pub fn linear_gain(self) -> Vector<S> {
        let (informed, prior) = (self.informed(), self.mean * self.inverse_sd);
        ((informed - prior) * 0.5).mul_add(informed + prior, ln(self.narrow_sd * self.inverse_sd))
    }

    /// The mean of the Gaussian that holds where `f(y) = y`, over its standard deviation.
    #[inline(always)]
    fn informed(self) -> Vector<S> {
        self.mean.mul_add(self.inverse_sd * self.inverse_sd, self.drive) * self.narrow_sd
    }

    /// The density between two ends, where the output follows this line, times `e^lift`.
    #[inline(always)]
    pub fn span(self, ends: [f32; 2], line: [f32; 2], lift: Vector<S>) -> Span<S> {
        apart(
            lift.simd(),
            #[inline(always)]
            || self.make_span(ends, line, lift),
        )
    }

    #[inline(always)]
    fn make_span(self, ends: [f32; 2], [slope, intercept]: [f32; 2], lift: Vector<S>) -> Span<S> {
        let drive = self.curvature.mul_add(-intercept, self.drive) * slope;
        let (line, mut heights) = (self.hearing(self.curvature * (slope * slope), drive), [lift; 2]);
        for (height, end) in heights.iter_mut().zip(ends) {
            if end.is_finite() {
                let gain = self.gain(Vector::splat(lift.simd(), slope * end + intercept));
                *height =
                    (self.mean - 0.5 * end).mul_add(end * self.inverse_sd * self.inverse_sd, gain + lift);
            }
        }
        Span::new(ends, line.informed() * line.narrow_sd, line.narrow_sd, heights)
    }

    #[inline(always)]
    fn choose(self, activation: &Activation, uniform: Vector<S>) -> Choice<S> {
        apart(
            uniform.simd(),
            #[inline(always)]
            || self.make_choice(activation, uniform),
        )
    }

    #[inline(always)]
    fn make_choice(self, activation: &Activation, uniform: Vector<S>) -> Choice<S> {
        let (zero, prior) = (Vector::splat(uniform.simd(), 0.0), self.mean * self.inverse_sd);
        if let Activation::Piecewise(Regimes { knots, lines }) = activation {
            let mut spans = Vec::with_capacity(lines.len());
            for (regime, &line) in lines.iter().enumerate() {
                spans.push(self.span(between(knots, regime), line, zero));
            }
            return Choice::among(&spans, uniform);
        }
        let on = match activation {
            Activation::Probit => Piece::half_line(zero, zero + self.sd, prior).raised(self.gain(zero + 1.0)),
            _ => Piece::half_line(zero, self.narrow_sd, self.informed()),
        };
        Piece::half_line(zero, zero - self.sd, -prior).or(on, uniform)
    }

    /// What [`Self::choose`] gives for a rectified unit, in two thirds of the steps: here the two
    /// bells' heights at zero serve both for the pieces' masses and for their odds.
    #[inline(always)]
    fn draw_rectified(self, uniform: Vector<S>) -> Vector<S> {
        let (silent_z, active_z) = (self.mean * -self.inverse_sd, self.informed());
        let (silent_height, silent_share) = height_and_share(silent_z);
        let (active_height, active_share) = height_and_share(active_z);
        let odds = silent_height / active_height * (self.narrow_sd * self.inverse_sd);
        let total = odds.mul_add(active_share, silent_share);
        let below = uniform * total;
        let is_silent = (below - silent_share).negative();
        let above = (Vector::splat(total.simd(), 1.0) - uniform) * total / odds;
        let z = is_silent.select(silent_z, active_z);
        // The shortcut fails in a far tail, and where both heights have stopped falling.
        let is_hard = (z + FAR_TAIL).min(Vector::splat(z.simd(), DEEP) - silent_z.min(active_z)).negative();
        let state = (z + upper_quantile(is_silent.select(below, above).min(BELOW_ONE))).max(LEAST_EXCESS)
            * is_silent.select(-self.sd, self.narrow_sd);
        if is_hard.any() {
            return is_hard.select(self.choose(&Activation::Rectified, uniform).state(), state);
        }
        state
    }
}

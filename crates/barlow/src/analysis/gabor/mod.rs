//! Least-squares fits of Gabor functions.
//!
//! ```text
//! g = offset + amplitude exp(-u^2 / 2 sigma_x^2 - v^2 / 2 sigma_y^2) cos(2 pi frequency u + phase)
//! u =  (column - x) cos(orientation) + (row - y) sin(orientation)        across the stripes
//! v = -(column - x) sin(orientation) + (row - y) cos(orientation)        along them
//! r2 = 1 - sum (field - g)^2 / sum (field - its mean)^2
//! ```
//!
//! The error has many local minima, so several starts race, and only the leaders run to the end.
//!
//! An edge with no side lobes draws the least-squares fit towards zero frequency and endless amplitude,
//! for almost no gain. Such a fit is held at an nx near 0.1 if that costs under 0.005 of r2, and under a
//! tenth of what is unexplained. It is made a plain blob if stripes gain no more than they would by chance.

mod descent;
mod starts;

use std::{
    f64::consts::{FRAC_PI_2, PI, TAU},
    ops::RangeInclusive,
};

use descent::{Descent, Target};
use ndarray::{Array1, Array2, Array3, ArrayView2, ArrayView3, Axis};
use starts::Scout;

use super::{Table, refuse_infinite};
use crate::{Error, Result, Run};

/// The heights and widths of the fields that can be fitted.
pub(super) const GABOR_SIDES: RangeInclusive<usize> = 4..=256;

/// Each round's steps, and the starts that go on from it.
const ROUNDS: [(usize, usize); 3] = [(5, 10), (8, 4), (LAST_STEPS, 1)];
const LAST_STEPS: usize = 200;

/// Under this nx, an envelope holds too little of a wave for its frequency to be plain.
const FEW_STRIPES: f64 = 0.2;
/// The nx at which a fit is held if it would gain next to nothing by going lower.
const FEWEST_STRIPES: f64 = 0.1;

/// A Gabor function. A fit gives each parameter in the range that is stated here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gabor {
    /// The column of the envelope's centre, at most a sixth of the width outside the field.
    pub x: f64,
    /// Its row, likewise.
    pub y: f64,
    /// The envelope's standard deviation across the stripes, from 0.3 pixels to twice the longer side.
    pub sigma_x: f64,
    /// The same along the stripes.
    pub sigma_y: f64,
    /// The direction across the stripes, from 0 up to pi. Upright stripes have 0.
    pub orientation: f64,
    /// Cycles a pixel: at most 0.5 along each of the picture's axes, and 0 for a plain blob.
    pub frequency: f64,
    /// At the envelope's centre, from -pi to pi. A light stripe there has 0, and an edge pi / 2 or -pi / 2.
    pub phase: f64,
    /// The envelope's height, which is not negative.
    pub amplitude: f64,
    /// The level far from the centre.
    pub offset: f64,
}

impl Gabor {
    /// Ringach's measure of width: cycles in one standard deviation across the stripes.
    pub fn nx(&self) -> f64 {
        self.sigma_x * self.frequency
    }

    /// His measure of length: the same along the stripes.
    pub fn ny(&self) -> f64 {
        self.sigma_y * self.frequency
    }

    /// Its picture, of this height and width.
    pub fn draw(&self, shape: [usize; 2]) -> Array2<f64> {
        if self.amplitude == 0.0 {
            return Array2::from_elem(shape, self.offset);
        }
        let (sin, cos) = self.orientation.sin_cos();
        Array2::from_shape_fn(shape, |(row, column)| {
            let (right, down) = (column as f64 - self.x, row as f64 - self.y);
            let (u, v) = (right * cos + down * sin, down * cos - right * sin);
            let envelope = (-0.5 * ((u / self.sigma_x).powi(2) + (v / self.sigma_y).powi(2))).exp();
            self.offset + self.amplitude * envelope * (TAU * self.frequency * u + self.phase).cos()
        })
    }

    fn flat(offset: f64) -> Self {
        let [x, y, sigma_x, sigma_y, orientation, frequency, phase] = [f64::NAN; 7];
        Self { x, y, sigma_x, sigma_y, orientation, frequency, phase, amplitude: 0.0, offset }
    }

    /// The same function, with its parameters in their ranges.
    fn canonical(mut self) -> Self {
        if self.frequency < 0.0 {
            (self.frequency, self.phase) = (-self.frequency, -self.phase);
        }
        // A blob is taken for one stripe, which runs along its length.
        if self.frequency == 0.0 && self.sigma_x > self.sigma_y {
            (self.sigma_x, self.sigma_y) = (self.sigma_y, self.sigma_x);
            self.orientation += FRAC_PI_2;
        }
        (self.orientation, self.phase) = folded(self.orientation, self.phase);
        self
    }
}

/// The same wave, with its orientation from 0 up to pi and its phase above -pi and up to pi.
pub(super) fn folded(orientation: f64, phase: f64) -> (f64, f64) {
    // Rounding must not carry an angle to the far end of its range.
    const SLACK: f64 = 1e-5;
    let half_turns = ((orientation + SLACK) / PI).floor();
    let phase = if half_turns % 2.0 == 0.0 { phase } else { -phase };
    let turns = ((phase - PI - SLACK) / TAU).ceil();
    ((orientation - half_turns * PI).clamp(0.0, PI) + 0.0, (phase - turns * TAU).clamp(-PI, PI) + 0.0)
}

/// The fits to a stack of fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Gabors {
    /// The fields' height and width.
    pub shape: [usize; 2],
    /// One for each field. Where there is nothing to fit, the amplitude is 0 and the form is NaN.
    pub fits: Vec<Gabor>,
    /// The share of each field's variance that its fit explains, from 0 to 1.
    pub r2: Array1<f64>,
}

impl Gabors {
    /// The fits' pictures.
    pub fn draw(&self) -> Array3<f64> {
        let mut pictures = Array3::zeros((self.fits.len(), self.shape[0], self.shape[1]));
        for (picture, fit) in pictures.outer_iter_mut().zip(&self.fits) {
            fit.draw(self.shape).move_into(picture);
        }
        pictures
    }

    /// The population's summary.
    pub fn table(&self) -> Table {
        let names = [
            "r2",
            "x",
            "y",
            "sigma_x",
            "sigma_y",
            "orientation",
            "frequency",
            "phase",
            "nx",
            "ny",
            "amplitude",
            "offset",
        ];
        let row = |(fit, &r2): (&Gabor, &f64)| {
            let Gabor { x, y, sigma_x, sigma_y, orientation, frequency, phase, amplitude, offset } = *fit;
            [r2, x, y, sigma_x, sigma_y, orientation, frequency, phase, fit.nx(), fit.ny(), amplitude, offset]
        };
        Table::numbered("field", names, self.fits.iter().zip(&self.r2).map(row).collect())
    }

    /// The fits that have these values in their [`Self::table`].
    pub fn from_table(shape: [usize; 2], values: ArrayView2<f64>) -> Result<Self> {
        let (mut fits, mut shares) = (Vec::new(), Vec::new());
        for row in values.outer_iter() {
            let [_, r2, x, y, sigma_x, sigma_y, orientation, frequency, phase, _, _, amplitude, offset] =
                row.to_vec()[..]
            else {
                return Err(Error::Data(format!(
                    "a table of {} columns is not one of Gabor fits",
                    row.len()
                )));
            };
            fits.push(Gabor { x, y, sigma_x, sigma_y, orientation, frequency, phase, amplitude, offset });
            shares.push(r2);
        }
        Ok(Self { shape, fits, r2: shares.into() })
    }
}

/// Refuses a height and width that cannot be fitted, before work is spent on making such fields.
pub fn check_gabor_shape([height, width]: [usize; 2]) -> Result<()> {
    if !GABOR_SIDES.contains(&height) || !GABOR_SIDES.contains(&width) {
        return Err(Error::Data(format!(
            "the fields are {height} x {width}, but a Gabor fit needs from {} to {} pixels a side",
            GABOR_SIDES.start(),
            GABOR_SIDES.end()
        )));
    }
    Ok(())
}

/// Fits each of `fields`, whose axes are field, row and column. Pixels that are NaN are left out.
pub fn fit_gabors(fields: ArrayView3<f64>, run: &Run) -> Result<Gabors> {
    let (count, height, width) = fields.dim();
    check_gabor_shape([height, width])?;
    refuse_infinite(fields, &["field", "row", "column"])?;
    let scout = Scout::new([height, width]);
    let (mut fits, mut shares) = (Vec::with_capacity(count), Vec::with_capacity(count));
    run.install_for(fields.len().saturating_mul(1000), || {
        let work = |block: std::ops::Range<usize>| fit(fields.index_axis(Axis(0), block.start), &scout, run);
        run.for_blocks("fitting Gabors", count, 1, work, |_, (gabor, r2)| {
            fits.push(gabor);
            shares.push(r2);
        })
    })?;
    Ok(Gabors { shape: [height, width], fits, r2: shares.into() })
}

fn fit(field: ArrayView2<f64>, scout: &Scout, run: &Run) -> Result<(Gabor, f64)> {
    let mut target = match Target::new(field) {
        Ok(target) => target,
        Err(level) => return Ok((Gabor::flat(level), 0.0)),
    };
    let starts = scout.starts(target.picture());
    let mut racing: Vec<_> = starts.into_iter().map(|start| Descent::new(start, &mut target)).collect();
    for (steps, kept) in ROUNDS {
        for descent in &mut racing {
            run.proceed()?;
            descent.advance(steps, &mut target);
        }
        racing.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
        // Starts that have met would crowd out those in other valleys.
        racing.dedup_by(|later, earlier| later.has_met(earlier));
        racing.truncate(kept);
    }
    let best = settled(racing.swap_remove(0), &mut target);
    let (gabor, r2) = target.gabor(&best);
    Ok((gabor.canonical(), r2))
}

/// With few stripes, frequency trades against width and amplitude, and phase against position.
fn settled(mut best: Descent, target: &mut Target) -> Descent {
    let finish = |mut descent: Descent, target: &mut Target| {
        descent.advance(LAST_STEPS, target);
        descent
    };
    if best.form().nx() >= FEW_STRIPES {
        return best;
    }
    let crosswise = finish(Descent::new(best.form().crosswise().with_nx(FEW_STRIPES), target), target);
    if crosswise.cost() < best.cost() {
        best = crosswise;
    }
    let by_chance = (2.0 * best.cost() / target.observed()).clamp(1e-8, 0.002);
    let slight = (0.1 * best.cost()).min(0.005);
    for (nx, below, price) in [(0.0, FEW_STRIPES, by_chance), (FEWEST_STRIPES, FEWEST_STRIPES, slight)] {
        if best.form().nx() < below {
            let plainer = finish(Descent::new(best.form().with_nx(nx), target).at_fixed_frequency(), target);
            if plainer.cost() < best.cost() + price {
                return plainer;
            }
        }
    }
    best
}

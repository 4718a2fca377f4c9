//! Where to start looking for a field's Gabor.
//!
//! ```text
//! part = field x window        centre, covariance: the moments of part^2
//! wave = a peak of |sum part exp(-2 pi i (fx column + fy row))|
//! ```
//!
//! One window is the whole field. The others, of doubling sizes, lie where the field has most energy at
//! that size, so a small feature is found among noise, and the stronger of two features apart from the other.

use std::f64::consts::{FRAC_PI_2, TAU};

use barlow_kernels::linalg::product;
use ndarray::{Array2, ArrayView2, Axis, s};

use super::descent::Form;

/// The waves that are tried in each window.
const PEAKS: usize = 3;

/// What fields of one shape share.
pub(super) struct Scout {
    /// Cosines above sines, at twice the usual density of frequencies. Those down the rows go from 0 to
    /// 1, and those along them to 0.5, as a real field's spectrum is symmetric.
    waves: [Array2<f64>; 2],
    /// For each size, a Gaussian around each row and around each column.
    windows: Vec<[Array2<f64>; 2]>,
}

/// Where some energy lies.
struct Moments {
    centre: [f64; 2],
    xx: f64,
    xy: f64,
    yy: f64,
}

impl Moments {
    fn of(part: ArrayView2<f64>) -> Self {
        let mut sums = [0.0; 6];
        for ((row, column), value) in part.indexed_iter() {
            let (x, y) = (column as f64, row as f64);
            for (sum, term) in sums.iter_mut().zip([1.0, x, y, x * x, x * y, y * y]) {
                *sum += value * value * term;
            }
        }
        let [_, x, y, xx, xy, yy] = sums.map(|sum| sum / sums[0].max(f64::MIN_POSITIVE));
        Self { centre: [x, y], xx: xx - x * x, xy: xy - x * y, yy: yy - y * y }
    }

    /// The width in this direction of an envelope whose square has these moments.
    fn width(&self, direction: f64) -> f64 {
        let (sin, cos) = direction.sin_cos();
        (2.0 * (self.xx * cos * cos + 2.0 * self.xy * sin * cos + self.yy * sin * sin)).max(0.3).sqrt()
    }

    fn form(&self, orientation: f64, frequency: f64) -> Form {
        let widths = [self.width(orientation), self.width(orientation + FRAC_PI_2)];
        // At zero frequency, and at Nyquist's, a descent would have no slope to follow.
        Form::new(self.centre, orientation, frequency.max(0.08 / widths[0]) * 0.97, widths)
    }

    fn long_axis(&self) -> f64 {
        0.5 * (2.0 * self.xy).atan2(self.xx - self.yy)
    }
}

fn greatest(values: ArrayView2<f64>) -> (usize, usize) {
    values.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).map_or((0, 0), |(place, _)| place)
}

impl Scout {
    pub fn new([height, width]: [usize; 2]) -> Self {
        let waves = |side: usize, count: usize| {
            Array2::from_shape_fn((2 * count, side), |(wave, place)| {
                let angle = TAU * (wave % count * place) as f64 / (2 * side) as f64;
                if wave < count { angle.cos() } else { angle.sin() }
            })
        };
        let window = |size: f64| {
            [height, width].map(|side| {
                Array2::from_shape_fn((side, side), |(i, j)| {
                    let distance = i.abs_diff(j) as f64 / size;
                    // Far tails would give subnormal products, which are slow.
                    if distance < 8.0 { (-0.5 * distance * distance).exp() } else { 0.0 }
                })
            })
        };
        let sizes = std::iter::successors(Some(1.5), |size| Some(2.0 * size));
        Self {
            waves: [waves(height, 2 * height), waves(width, width + 1)],
            windows: sizes.take_while(|&size| size < 0.4 * height.max(width) as f64).map(window).collect(),
        }
    }

    pub fn starts(&self, field: ArrayView2<f64>) -> Vec<Form> {
        let mut starts = Vec::new();
        self.add_starts(field, &mut starts);
        for (level, [down, along]) in self.windows.iter().enumerate() {
            let mut energy = field.pow2();
            // The smallest window is tried again, away from where it first lay.
            for _ in 0..if level == 0 { 2 } else { 1 } {
                let nearby = product(product(down.view(), energy.view()).view(), along.view());
                let (row, column) = greatest(nearby.view());
                let window = &down.row(row).insert_axis(Axis(1)) * &along.row(column);
                self.add_starts((&field * &window).view(), &mut starts);
                energy *= &(1.0 - window).pow2();
            }
        }
        starts
    }

    fn add_starts(&self, part: ArrayView2<f64>, starts: &mut Vec<Form>) {
        let moments = Moments::of(part);
        starts.extend(self.peaks(part).map(|[fx, fy]| moments.form(fy.atan2(fx), fx.hypot(fy))));
        // A field of one or two lobes has a broad spectrum, and its outline says more.
        for orientation in [moments.long_axis(), moments.long_axis() + FRAC_PI_2] {
            starts.push(moments.form(orientation, 0.2 / moments.width(orientation)));
        }
    }

    /// The frequencies along the rows and down them at the highest peaks of the spectrum.
    fn peaks(&self, part: ArrayView2<f64>) -> impl Iterator<Item = [f64; 2]> {
        let sums = product(self.waves[0].view(), product(part, self.waves[1].t()).view());
        let (rows, columns) = (sums.nrows() / 2, sums.ncols() / 2);
        let real = &sums.slice(s![..rows, ..columns]) - &sums.slice(s![rows.., columns..]);
        let imaginary = &sums.slice(s![..rows, columns..]) + &sums.slice(s![rows.., ..columns]);
        let power = real.pow2() + imaginary.pow2();
        let floor = 0.1 * power[greatest(power.view())];
        let is_peak = |&((row, column), &height): &((usize, usize), &f64)| {
            let is_mirrored = (column == 0 || column == columns - 1) && row > rows / 2;
            let beside = column.saturating_sub(1)..columns.min(column + 2);
            let tops = |row: usize| beside.clone().all(|column| power[(row % rows, column)] <= height);
            height > floor && !is_mirrored && (row + rows - 1..=row + rows + 1).all(tops)
        };
        let mut peaks: Vec<_> =
            power.indexed_iter().filter(is_peak).map(|(place, &height)| (place, height)).collect();
        peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
        peaks.into_iter().take(PEAKS).map(move |((row, column), _)| {
            let down = row as f64 / rows as f64;
            [0.5 * column as f64 / (columns - 1) as f64, if down > 0.5 { down - 1.0 } else { down }]
        })
    }
}

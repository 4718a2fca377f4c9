//! Distances from listed rows to many centres, with a centre in each lane.
//!
//! Differences are taken before they are squared, so that nothing cancels, however far the centres are
//! from the origin. Working from lists lets callers leave out the pairs that cannot matter.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::{ArrayView1, ArrayView2};

use crate::Real;

/// For each panel of `T::WIDTH` outputs: a line of starting values, then `STREAMS` lines for each input.
struct Panels<T, const STREAMS: usize> {
    inputs: usize,
    values: Vec<T>,
    /// Where the first cache line begins.
    first: usize,
}

impl<T: Real, const STREAMS: usize> Panels<T, STREAMS> {
    /// Lanes past the last output start at `padding`.
    fn new(
        outputs: usize,
        inputs: usize,
        padding: f64,
        start: impl Fn(usize) -> f64,
        entry: impl Fn(usize, usize) -> [f64; STREAMS],
    ) -> Self {
        let length = (1 + STREAMS * inputs) * T::WIDTH;
        let mut values = vec![T::of(0.0); outputs.div_ceil(T::WIDTH) * length + T::WIDTH];
        let first = values.as_ptr().align_offset(64) % T::WIDTH;
        for output in 0..outputs.next_multiple_of(T::WIDTH) {
            let lane = &mut values[first + output / T::WIDTH * length + output % T::WIDTH..];
            lane[0] = T::of(if output < outputs { start(output) } else { padding });
            for input in 0..if output < outputs { inputs } else { 0 } {
                for (stream, value) in entry(output, input).into_iter().enumerate() {
                    lane[(1 + input * STREAMS + stream) * T::WIDTH] = T::of(value);
                }
            }
        }
        Self { inputs, values, first }
    }

    #[inline(always)]
    fn advance<S: Simd, const ROWS: usize>(
        simd: S,
        sums: &mut [T::Line<S>; ROWS],
        (inputs, place): ([&[T]; ROWS], usize),
        lines: &[T],
        step: &impl Fn(T::Line<S>, T::Line<S>, [T::Line<S>; STREAMS]) -> T::Line<S>,
    ) {
        let mut entries = [sums[0]; STREAMS];
        for (stream, entry) in entries.iter_mut().enumerate() {
            *entry = T::Line::from_slice(simd, &lines[(place * STREAMS + stream) * T::WIDTH..][..T::WIDTH]);
        }
        for (sum, input) in sums.iter_mut().zip(inputs) {
            *sum = (*step)(*sum, T::Line::splat(simd, input[place]), entries);
        }
    }

    /// Folds the first `used` inputs of each listed row through one panel, `ROWS` rows at a time.
    #[inline(always)]
    fn sweep<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        (panel, used): (usize, usize),
        (rows, list): (&[T], &[u32]),
        step: impl Fn(T::Line<S>, T::Line<S>, [T::Line<S>; STREAMS]) -> T::Line<S>,
        mut finish: impl FnMut(usize, T::Line<S>),
    ) {
        let (start, lines) =
            self.values[self.first + panel * (1 + STREAMS * self.inputs) * T::WIDTH..].split_at(T::WIDTH);
        let start = T::Line::from_slice(simd, start);
        for some in list.chunks(ROWS) {
            let mut inputs = [&rows[..used]; ROWS];
            for (input, &row) in inputs.iter_mut().zip(some) {
                *input = &rows[row as usize * self.inputs..];
            }
            for input in &mut inputs {
                *input = &input[..used];
            }
            let mut sums = [start; ROWS];
            // Four inputs a turn, or the compiler keeps one of the sums in memory.
            let (stride, mut place) = (STREAMS * T::WIDTH, 0);
            while place + 4 <= used {
                let (lines, mut values) = (&lines[place * stride..][..4 * stride], [&rows[..0]; ROWS]);
                for (values, input) in values.iter_mut().zip(inputs) {
                    *values = &input[place..place + 4];
                }
                for offset in 0..4 {
                    Self::advance(simd, &mut sums, (values, offset), lines, &step);
                }
                place += 4;
            }
            for place in place..used {
                Self::advance(simd, &mut sums, (inputs, place), lines, &step);
            }
            for (&row, sum) in some.iter().zip(sums) {
                finish(row as usize, sum);
            }
        }
    }
}

/// What is done with the distances from each row to one panel's centres.
pub trait Sink<T> {
    /// A lane that the least distance is not to count.
    fn ignored(&self, _panel: usize, _row: usize) -> Option<usize> {
        None
    }

    /// Takes the squared distances, infinite where a lane is ignored or has no centre, and their least.
    fn take(&mut self, panel: usize, row: usize, distances: &[T], least: T);
}

impl<T, F: FnMut(usize, usize, &[T], T)> Sink<T> for F {
    #[inline(always)]
    fn take(&mut self, panel: usize, row: usize, distances: &[T], least: T) {
        self(panel, row, distances, least);
    }
}

/// Points, for Euclidean distances.
pub struct Centres<T>(Panels<T, 1>);

impl<T: Real> Centres<T> {
    /// `count` centres, whose coordinates `value(centre, column)` gives.
    pub fn new(count: usize, columns: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        Self(Panels::new(count, columns, f64::INFINITY, |_| 0.0, |centre, column| [value(centre, column)]))
    }

    /// Measures the listed `rows`, which lie one after another, against some panels of `T::WIDTH` centres.
    pub fn distances(&self, panels: Range<usize>, rows: &[T], list: &[u32], sink: &mut impl Sink<T>) {
        // A window on this puts infinity in one lane, or in none.
        let mut penalties = [T::of(0.0); 33];
        penalties[16] = T::of(f64::INFINITY);
        dispatch!(Level::new(), simd => for panel in panels {
            self.0.sweep::<_, 4>(simd, (panel, self.0.inputs), (rows, list),
                #[inline(always)] |sum, x, [centre]| (x - centre).mul_add(x - centre, sum),
                #[inline(always)] |row, sum| {
                    let window = sink.ignored(panel, row).map_or(0, |lane| 16 - lane);
                    let sum = sum + T::Line::from_slice(simd, &penalties[window..][..T::WIDTH]);
                    sink.take(panel, row, sum.as_slice(), sum.reduce_min());
                },
            );
        });
    }
}

/// Axis-aligned Gaussians, for `cost + sum of ((x - mean) / sd)^2`.
pub struct Ellipsoids<T>(Panels<T, 2>);

impl<T: Real> Ellipsoids<T> {
    /// Each array has a row for each Gaussian.
    pub fn new(costs: ArrayView1<f64>, means: ArrayView2<f64>, variances: ArrayView2<f64>) -> Self {
        let entry = |at: (usize, usize)| [means[at], variances[at].sqrt().recip()];
        Self(Panels::new(
            costs.len(),
            means.ncols(),
            f64::INFINITY,
            |one| costs[one],
            |one, column| entry((one, column)),
        ))
    }

    /// As [`Centres::distances`], but no lane is ignored.
    pub fn distances(&self, panels: Range<usize>, rows: &[T], list: &[u32], sink: &mut impl Sink<T>) {
        dispatch!(Level::new(), simd => for panel in panels {
            self.0.sweep::<_, 4>(simd, (panel, self.0.inputs), (rows, list),
                #[inline(always)] |sum, x, [mean, inverse_sd]| {
                    let z = (x - mean) * inverse_sd;
                    z.mul_add(z, sum)
                },
                #[inline(always)] |row, sum| sink.take(panel, row, sum.as_slice(), sum.reduce_min()),
            );
        });
    }
}

/// Vectors, for their scalar products with many rows. A row's products do not depend on its company, to the last bit.
pub struct Filters<T>(Panels<T, 1>);

impl<T: Real> Filters<T> {
    /// `vectors` has a row for each.
    pub fn new(vectors: ArrayView2<T>) -> Self {
        Self(Panels::new(
            vectors.nrows(),
            vectors.ncols(),
            0.0,
            |_| 0.0,
            |vector, column| [vectors[(vector, column)].wide()],
        ))
    }

    /// Writes the products of `rows`, which lie one after another, to rows of `out` that are `stride` long: whole lines.
    pub fn apply(&self, rows: &[T], out: &mut [T], stride: usize) {
        let list: Vec<u32> = (0..(rows.len() / self.0.inputs) as u32).collect();
        dispatch!(Level::new(), simd => for list in list.chunks(Self::ROWS) {
            for panel in 0..stride / T::WIDTH {
                self.0.sweep::<_, 6>(simd, (panel, self.0.inputs), (rows, list),
                    #[inline(always)] |sum, x, [weight]| x.mul_add(weight, sum),
                    #[inline(always)] |row, sum| sum.store_slice(&mut out[row * stride + panel * T::WIDTH..][..T::WIDTH]),
                );
            }
        });
    }

    /// Rows that stay in the nearest caches while every panel passes over them.
    pub const ROWS: usize = 48;
}

/// A lower-triangular `L` and a mean, for `|L (x - mean)|^2` a panel of terms at a time.
pub struct Whitener<T>(Panels<T, 1>);

impl<T: Real> Whitener<T> {
    /// Only the lower triangle is used.
    pub fn new(lower: ArrayView2<f64>, mean: ArrayView1<f64>) -> Self {
        let shift = lower.dot(&mean);
        Self(Panels::new(
            mean.len(),
            mean.len(),
            0.0,
            |output| -shift[output],
            |output, input| [lower[(output, input)]],
        ))
    }

    /// Adds each listed row's distance to its `totals`. A row leaves the list as soon as its total
    /// passes its limit, which saves most of the work for rows that lie far off.
    pub fn add_distances(&self, rows: &[T], list: &mut Vec<u32>, totals: &mut [T], limits: &[T]) {
        let columns = self.0.inputs;
        dispatch!(Level::new(), simd => for panel in 0..columns.div_ceil(T::WIDTH) {
            self.0.sweep::<_, 6>(simd, (panel, columns.min((panel + 1) * T::WIDTH)), (rows, list),
                #[inline(always)] |sum, x, [weight]| x.mul_add(weight, sum),
                #[inline(always)] |row, sum| totals[row] += (sum * sum).reduce_sum(),
            );
            let mut kept = 0;
            for place in 0..list.len() {
                list[kept] = list[place];
                kept += usize::from(totals[list[place] as usize] <= limits[list[place] as usize]);
            }
            list.truncate(kept);
        });
    }
}

//! Each column's mean, spread and range, from one reading of the data.

use barlow_kernels::vectorised;
use ndarray::{Array1, ArrayView2, Zip, azip};

/// Weighted sums over each column's observed values.
pub(super) struct Totals {
    pub weight: Array1<f64>,
    pub mean: Array1<f64>,
    /// Of deviations from the mean.
    squares: Array1<f64>,
    pub low: Array1<f64>,
    pub high: Array1<f64>,
}

/// A value for each column, repeated so that a loop along it is worth vectorising.
pub(super) fn repeated(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let values: Vec<f64> = values.collect();
    values.repeat(if values.len() < 64 { 16 } else { 1 })
}

#[inline(always)]
fn add_runs(
    runs: [&[f64]; 4],
    first: &[f64],
    sum: &mut [f64],
    squares: &mut [f64],
    low: &mut [f64],
    high: &mut [f64],
) {
    let length = first.len();
    let (sum, squares, low, high) =
        (&mut sum[..length], &mut squares[..length], &mut low[..length], &mut high[..length]);
    let runs = [&runs[0][..length], &runs[1][..length], &runs[2][..length], &runs[3][..length]];
    for place in 0..length {
        let values = [runs[0][place], runs[1][place], runs[2][place], runs[3][place]];
        let (mut own_sum, mut own_squares, mut least, mut most) =
            (sum[place], squares[place], low[place], high[place]);
        for x in values {
            own_sum += x - first[place];
            own_squares += (x - first[place]) * (x - first[place]);
            least = if least < x { least } else { x };
            most = if most > x { most } else { x };
        }
        (sum[place], squares[place], low[place], high[place]) = (own_sum, own_squares, least, most);
    }
}

impl Totals {
    pub fn empty(columns: usize) -> Self {
        let all = |value| Array1::from_elem(columns, value);
        Self {
            weight: all(0.0),
            mean: all(0.0),
            squares: all(0.0),
            low: all(f64::INFINITY),
            high: all(f64::NEG_INFINITY),
        }
    }

    pub fn of(block: ArrayView2<f64>, weights: Option<&[f64]>) -> Self {
        if let Some(totals) = block
            .to_slice()
            .filter(|_| weights.is_none())
            .and_then(|flat| Self::of_complete(flat, block.ncols()))
        {
            return totals;
        }
        let mut totals = Self::empty(block.ncols());
        for (index, row) in block.outer_iter().enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[index]);
            for (column, &x) in row.iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                let deviation = x - totals.mean[column];
                totals.weight[column] += weight;
                totals.mean[column] += deviation * (weight / totals.weight[column]);
                totals.squares[column] += weight * deviation * (x - totals.mean[column]);
                (totals.low[column], totals.high[column]) =
                    (totals.low[column].min(x), totals.high[column].max(x));
            }
        }
        totals
    }

    /// Sums about the first row, which is near enough to the mean that little cancels. `None` at a NaN.
    fn of_complete(flat: &[f64], columns: usize) -> Option<Self> {
        let first = repeated(flat[..columns].iter().copied());
        let (mut low, mut high, mut sum, mut squares) =
            (first.clone(), first.clone(), vec![0.0; first.len()], vec![0.0; first.len()]);
        vectorised(
            #[inline(always)]
            || {
                // Four runs at once save loads and stores. The first row pads, since it changes no total.
                let (length, mut runs) = (first.len(), flat.chunks_exact(4 * first.len()));
                let mut last = runs.remainder().to_vec();
                last.extend(flat[..columns].iter().cycle().take(4 * length - last.len()));
                for four in runs.by_ref().chain([&last[..]]) {
                    let runs = [0, 1, 2, 3].map(|run| &four[run * length..][..length]);
                    add_runs(runs, &first, &mut sum, &mut squares, &mut low, &mut high);
                }
            },
        );
        let joined = |parts: Vec<f64>, join: fn(f64, f64) -> f64| {
            Array1::from_shape_fn(columns, |column| {
                parts[column + columns..].iter().step_by(columns).copied().fold(parts[column], join)
            })
        };
        let joined =
            |parts: Vec<f64>, join| if parts.len() == columns { parts.into() } else { joined(parts, join) };
        let (rows, sum): (_, Array1<f64>) = ((flat.len() / columns) as f64, joined(sum, |a, b| a + b));
        (!sum.sum().is_nan()).then(|| Self {
            weight: Array1::from_elem(columns, rows),
            squares: joined(squares, |a, b| a + b) - &sum * &sum / rows,
            mean: sum / rows + ndarray::aview1(&flat[..columns]),
            low: joined(low, f64::min),
            high: joined(high, f64::max),
        })
    }

    pub fn merge(&mut self, other: &Self) {
        azip!((weight in &mut self.weight, mean in &mut self.mean, squares in &mut self.squares, &more in &other.weight, &theirs in &other.mean, &their_squares in &other.squares) {
            if more > 0.0 {
                let (gap, share) = (theirs - *mean, more / (*weight + more));
                *squares += their_squares + gap * *weight * share * gap;
                (*mean, *weight) = (*mean + gap * share, *weight + more);
            }
        });
        self.low.zip_mut_with(&other.low, |low, &other| *low = low.min(other));
        self.high.zip_mut_with(&other.high, |high, &other| *high = high.max(other));
    }

    /// Zero for a constant column. Where squares vanish, half the range stands in.
    pub fn sd(&self) -> Array1<f64> {
        Zip::from(&self.squares).and(&self.weight).and(&(&self.high - &self.low)).map_collect(
            |squares, weight, &range| {
                if range > 1e-140 && *squares > 0.0 {
                    (squares / weight).sqrt()
                } else {
                    range.max(0.0) / 2.0
                }
            },
        )
    }
}

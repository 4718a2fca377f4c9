//! Reverse correlation, as a regression of responses on stimuli.
//!
//! ```text
//! response[t] ~ intercept + sum over lags of w[lag] . stimulus[t - lag]
//! w = (X'X + ridge I)^+ X'y                    X and y are centred; ^+ leaves out what X never varies
//! automatic ridge = argmin |y - X w|^2 / (trials - 1 - trace of the hat matrix)^2
//! ```
//!
//! The last is generalised cross-validation. It goes to zero where responses are linear and free of noise.

use std::{collections::BTreeMap, ops::Range};

use barlow_kernels::linalg::{gram, product, symmetric_eigen};
use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis, s};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{magnitude, refuse_infinite};
use crate::{
    Error, Result, Run,
    model::{check_result_size, options::Declared},
};

/// The most weights of one unit that are solved for together, since they need a square matrix.
pub(super) const MOST_WEIGHTS: usize = 4096;

/// A direction with less than this share of the greatest variance was not explored.
const EMPTY: f64 = 1e-11;

const TASK: &str = "reverse correlation";

/// How responses are regressed on stimuli.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Regression {
    /// How many stimuli a response depends on: its own, and those just before it.
    #[schemars(range(min = 1, max = 4096))]
    pub lags: usize,
    /// What is added to the stimuli's variance in every direction, as a share of their mean variance.
    /// Auto chooses for each unit by generalised cross-validation.
    #[schemars(range(min = 0.0, max = 1e12), extend("auto" = true))]
    pub ridge: Option<f64>,
    /// Take the stimuli for white noise, and regress on each value alone. This is the spike-triggered
    /// average over the variance, and has no limit on size.
    pub white: bool,
}

impl Default for Regression {
    fn default() -> Self {
        Self { lags: 1, ridge: None, white: false }
    }
}

impl Declared for Regression {
    fn check_together(&self) -> Result<()> {
        if self.white && self.ridge.is_some() {
            return Err(Error::option("ridge", "does not apply with white"));
        }
        Ok(())
    }
}

impl Regression {
    fn check_size(&self, pixels: usize) -> Result<()> {
        if self.white || pixels.saturating_mul(self.lags) <= MOST_WEIGHTS {
            return Ok(());
        }
        Err(Error::Data(format!(
            "{pixels} values at {} lags are more than the {MOST_WEIGHTS} weights that can be solved for; \
             crop the stimuli, or set white if they are white noise",
            self.lags
        )))
    }
}

/// The linear function of the stimuli that best predicts each unit. A unit with fewer than two
/// responses has NaN throughout.
#[derive(Clone, Debug, PartialEq)]
pub struct Filters {
    /// With axes of unit, lag and stimulus value. Lag 0 is the stimulus of the response's own row.
    pub weights: Array3<f64>,
    /// The response to stimuli of zero.
    pub intercept: Array1<f64>,
    /// The share of the responses' variance that is explained, on the trials that were fitted.
    pub r2: Array1<f64>,
    /// The ridge that was used, as [`Regression::ridge`] measures it.
    pub ridge: Array1<f64>,
    /// The independent directions in which the stimuli varied. In the others, the weights are zero.
    pub rank: Vec<usize>,
}

/// The stimuli that precede each trial, scaled and roughly centred, made a block at a time.
struct Design<'a> {
    stimuli: ArrayView2<'a, f64>,
    lags: usize,
    unit: f64,
    centre: Array1<f64>,
    white: bool,
}

/// Sums over trials. Of the products, a white design keeps only the diagonal, as one row.
struct Sums {
    values: Array1<f64>,
    products: Array2<f64>,
}

impl Design<'_> {
    fn width(&self) -> usize {
        self.lags * self.stimuli.ncols()
    }

    fn rows(&self, trials: &[usize]) -> Array2<f64> {
        let mut rows = Array2::zeros((trials.len(), self.width()));
        for (mut row, trial) in rows.outer_iter_mut().zip(trials) {
            for (lag, part) in row.exact_chunks_mut(self.centre.len()).into_iter().enumerate() {
                ndarray::Zip::from(part)
                    .and(self.stimuli.row(trial - lag))
                    .and(&self.centre)
                    .for_each(|out, value, centre| *out = value / self.unit - centre);
            }
        }
        rows
    }

    /// Adds up what `work` makes of each block of trials and its rows.
    fn total(
        &self,
        trials: &[usize],
        shape: (usize, usize),
        run: &Run,
        work: impl Fn(&[usize], Array2<f64>) -> Array2<f64> + Sync,
    ) -> Result<Array2<f64>> {
        let mut total = Array2::zeros(shape);
        let of_block = |block: Range<usize>| Ok(work(&trials[block.clone()], self.rows(&trials[block])));
        // Blocks grow with the sums, so that those waiting to be added stay smaller than the data.
        let block_rows = ((1 << 18) / self.width()).clamp(16, 1024).max(2 * shape.0.min(shape.1));
        run.for_blocks(TASK, trials.len(), block_rows, of_block, |_, part| total += &part)?;
        Ok(total)
    }

    fn sums(&self, trials: &[usize], run: &Run) -> Result<Sums> {
        let lines = if self.white { 1 } else { self.width() };
        let both = self.total(trials, (lines + 1, self.width()), run, |_, rows| {
            let products = match self.white {
                true => rows.pow2().sum_axis(Axis(0)).insert_axis(Axis(0)),
                false => gram(rows.t()),
            };
            ndarray::concatenate![Axis(0), products, rows.sum_axis(Axis(0)).insert_axis(Axis(0))]
        })?;
        Ok(Sums { values: both.row(lines).to_owned(), products: both.slice_move(s![..lines, ..]) })
    }
}

/// The stimuli's scatter about their mean, along its principal axes. Those of a white design are its own.
struct Scatter {
    trials: f64,
    mean: Array1<f64>,
    /// Zero where nothing varies.
    variances: Array1<f64>,
    axes: Option<Array2<f64>>,
}

impl Scatter {
    fn new(Sums { values, mut products }: Sums, trials: usize, white: bool) -> Result<Self> {
        let mean = &values / trials as f64;
        let (mut variances, axes) = if white {
            (&products.row(0) - &values * &mean, None)
        } else {
            products.outer_iter_mut().zip(&values).for_each(|(mut row, &sum)| row.scaled_add(-sum, &mean));
            let (variances, axes) = symmetric_eigen(products.view())
                .ok_or_else(|| Error::Failed("the stimuli's covariance could not be diagonalised".into()))?;
            (variances, Some(axes))
        };
        // The second floor is the rounding of the stimuli themselves, which are at most 1.
        let floor = (EMPTY * magnitude(variances.view())).max(1e-28 * trials as f64);
        variances.mapv_inplace(|variance| if variance > floor { variance } else { 0.0 });
        Ok(Self { trials: trials as f64, mean, variances, axes })
    }

    fn rank(&self) -> usize {
        self.variances.iter().filter(|&&variance| variance > 0.0).count()
    }

    /// The weights and their ridge, for centred responses with this `X'y` and this `y'y`.
    fn solve(&self, cross: ArrayView1<f64>, square: f64, ridge: Option<f64>) -> (Array1<f64>, f64) {
        let typical = self.variances.mean().unwrap_or(0.0);
        let mut along = self.axes.as_ref().map_or_else(|| cross.to_owned(), |axes| axes.t().dot(&cross));
        let ridge = ridge.unwrap_or_else(|| self.best_ridge(along.view(), square, typical));
        along.zip_mut_with(&self.variances, |value, &variance| {
            *value = if variance > 0.0 { *value / (variance + ridge * typical) } else { 0.0 }
        });
        (self.axes.as_ref().map_or(along.clone(), |axes| axes.dot(&along)), ridge)
    }

    fn best_ridge(&self, cross: ArrayView1<f64>, square: f64, typical: f64) -> f64 {
        let explored = self.variances.iter().zip(cross).filter(|(variance, _)| **variance > 0.0);
        let parts: Vec<_> = explored.map(|(variance, cross)| (variance, cross * cross / variance)).collect();
        let spare = (self.trials - 1.0 - parts.len() as f64).max(0.0);
        let unexplained = (square - parts.iter().map(|part| part.1).sum::<f64>()).max(0.0);
        let score = |ridge: f64| {
            let (mut error, mut freedom) = (if spare > 0.0 { unexplained } else { 0.0 }, spare);
            for &(variance, explained) in &parts {
                let lost = ridge * typical / (variance + ridge * typical);
                error += lost * lost * explained;
                freedom += lost;
            }
            if freedom > 0.0 { error / (freedom * freedom) } else { f64::INFINITY }
        };
        let ridges = [0.0].into_iter().chain((-48..=16).map(|step| 10_f64.powf(0.25 * f64::from(step))));
        ridges
            .map(|ridge| (score(ridge), ridge))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(0.0, |best| best.1)
    }
}

/// Regresses each column of `responses` on the rows of `stimuli`, which are in order of time if there
/// are lags. A response is left out if it is NaN, or if a stimulus that it depends on has a NaN or
/// would come before the first. So a row of NaN parts one recording from the next.
pub fn reverse_correlate(
    stimuli: ArrayView2<f64>,
    responses: ArrayView2<f64>,
    options: &Regression,
    run: &Run,
) -> Result<Filters> {
    options.check()?;
    let ((count, pixels), units) = (stimuli.dim(), responses.ncols());
    if count != responses.nrows() {
        return Err(Error::Data(format!(
            "there are {count} stimuli and {} rows of responses; each stimulus needs one row",
            responses.nrows()
        )));
    }
    if pixels == 0 || units == 0 {
        return Err(Error::Data(format!("the stimuli have {pixels} values and the responses {units} units")));
    }
    options.check_size(pixels)?;
    check_result_size(units, pixels.saturating_mul(options.lags))?;
    refuse_infinite(stimuli, &["stimulus", "value"])?;
    refuse_infinite(responses, &["response", "unit"])?;

    let mut unbroken = 0;
    let mut has_history = |trial: &usize| {
        unbroken = if stimuli.row(*trial).iter().any(|value| value.is_nan()) { 0 } else { unbroken + 1 };
        unbroken >= options.lags
    };
    let trials: Vec<usize> = (0..count).filter(|trial| has_history(trial)).collect();
    if trials.len() < 2 {
        return Err(Error::Data(format!(
            "reverse correlation needs at least 2 trials, and {} of the {count} have whole stimuli at all {} lags",
            trials.len(),
            options.lags
        )));
    }
    let (unit, mut centre) = (magnitude(stimuli), Array1::zeros(pixels));
    trials
        .iter()
        .for_each(|&trial| centre.zip_mut_with(&stimuli.row(trial), |sum, value| *sum += value / unit));
    centre /= trials.len() as f64;
    let design = Design { stimuli, lags: options.lags, unit, centre, white: options.white };
    let work = count.saturating_mul(design.width()).saturating_mul(design.width() + units);
    run.install_for(work, || regress(&design, &Responses::new(responses, &trials), &trials, options, run))
}

/// Responses, each unit's with a scale and a centre of its own.
struct Responses<'a> {
    values: ArrayView2<'a, f64>,
    units: Array1<f64>,
    means: Array1<f64>,
    squares: Array1<f64>,
    /// The units that lack each set of trials. They share a scatter.
    groups: BTreeMap<Vec<usize>, Vec<usize>>,
}

impl<'a> Responses<'a> {
    fn new(values: ArrayView2<'a, f64>, trials: &[usize]) -> Self {
        let (mut moments, mut groups) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (index, column) in values.columns().into_iter().enumerate() {
            let mut own: Vec<f64> = trials.iter().map(|&trial| column[trial]).collect();
            let gaps = trials.iter().zip(&own).filter(|(_, value)| value.is_nan()).map(|(&trial, _)| trial);
            groups.entry(gaps.collect()).or_default().push(index);
            own.retain(|value| !value.is_nan());
            let unit = magnitude(ArrayView1::from(&own));
            let own = Array1::from(own) / unit;
            let mean = own.mean().unwrap_or(0.0);
            moments.push([unit, mean, (own - mean).pow2().sum()]);
        }
        let [units, means, squares] = [0, 1, 2].map(|place| moments.iter().map(|all| all[place]).collect());
        Self { values, units, means, squares, groups }
    }

    fn standard(&self, trials: &[usize]) -> Array2<f64> {
        self.values.select(Axis(0), trials) / &self.units - &self.means
    }
}

fn zero_gaps(values: Array2<f64>) -> Array2<f64> {
    values.mapv_into(|value| if value.is_nan() { 0.0 } else { value })
}

fn regress(
    design: &Design,
    responses: &Responses,
    trials: &[usize],
    options: &Regression,
    run: &Run,
) -> Result<Filters> {
    let (units, width) = (responses.values.ncols(), design.width());
    let cross = design.total(trials, (units, width), run, |block, rows| {
        product(zero_gaps(responses.standard(block)).t(), rows.view())
    })?;
    let all = design.sums(trials, run)?;
    let mut weights = Array2::from_elem((units, width), f64::NAN);
    let [mut levels, mut ridges] = [(); 2].map(|()| Array1::from_elem(units, f64::NAN));
    let mut rank = vec![0; units];
    for (gaps, members) in responses.groups.iter().filter(|(gaps, _)| gaps.len() + 2 <= trials.len()) {
        run.proceed()?;
        let sums = if 4 * gaps.len() <= trials.len() {
            let lost = design.sums(gaps, run)?;
            Sums { values: &all.values - lost.values, products: &all.products - lost.products }
        } else {
            let kept: Vec<_> =
                trials.iter().copied().filter(|trial| gaps.binary_search(trial).is_err()).collect();
            design.sums(&kept, run)?
        };
        let scatter = Scatter::new(sums, trials.len() - gaps.len(), design.white)?;
        let ridge = if design.white { Some(0.0) } else { options.ridge };
        let solve = |block: Range<usize>| {
            let unit = members[block.start];
            Ok((unit, scatter.solve(cross.row(unit), responses.squares[unit], ridge)))
        };
        run.for_blocks(TASK, members.len(), 1, solve, |_, (unit, (own, ridge))| {
            (levels[unit], ridges[unit], rank[unit]) = (-own.dot(&scatter.mean), ridge, scatter.rank());
            weights.row_mut(unit).assign(&own);
        })?;
    }
    if rank.iter().all(|&rank| rank == 0) {
        return Err(Error::Data("no unit has responses to two different stimuli".into()));
    }

    let errors = design.total(trials, (1, units), run, |block, rows| {
        let residuals = responses.standard(block) - product(rows.view(), weights.t()) - &levels;
        zero_gaps(residuals).pow2().sum_axis(Axis(0)).insert_axis(Axis(0))
    })?;
    let r2 = Array1::from_shape_fn(units, |unit| match responses.squares[unit] {
        _ if levels[unit].is_nan() => f64::NAN,
        0.0 => 0.0,
        square => 1.0 - errors[(0, unit)] / square,
    });
    let weights =
        weights.into_shape_with_order((units, design.lags, design.centre.len())).expect("whole lags");
    let intercept =
        (levels + &responses.means - weights.sum_axis(Axis(1)).dot(&design.centre)) * &responses.units;
    let gains = (&responses.units / design.unit).insert_axis(Axis(1)).insert_axis(Axis(2));
    Ok(Filters { weights: weights * gains, intercept, r2, ridge: ridges, rank })
}

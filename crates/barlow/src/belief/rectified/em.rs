//! Stochastic EM. Persistent Gibbs chains give running statistics, and each layer is then a ridge
//! regression on the one above.
//!
//! Plain maximum likelihood drives the noise to zero and the upper weights to infinity, where the
//! chains freeze and the features stay random. The constants below keep it from there.

use barlow_kernels::{
    Key, LANES,
    linalg::{Cholesky, gram},
};
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::{
    Options, Unit,
    fit::{LEAST_NOISE, Task},
    guess::{Guess, Guesser},
    moments::Moments,
    net::{Layer, Net},
    sampler::{Affine, Sampler, lane_streams},
    visit::Visited,
};
use crate::{
    Result,
    learn::{Block, Learner, Phase, Plan, Score},
};

/// While warming, only the lowest weights learn: the units stay sparse, and the noise stays high.
const WARMING_PASSES: usize = 70;
pub(super) const SETTLING_PASSES: usize = 15;

/// A map takes this many times as long to order itself.
const MAP_WARMING: usize = 3;

/// The least noise at the start and end of warming, as a share of the data's variance.
const WARM_NOISE: [f64; 2] = [0.35, 0.2];

/// The noise keeps this share of the variance of a column that the other columns leave unexplained.
/// It binds only where the units could explain anything at all, so that the noise is not identified.
const UNIQUE_NOISE: f64 = 0.2;

/// The ridge on the weights to the data, and on those between hidden layers. Each is a share of the
/// cause's mean square, so that a unit that is seldom active is not shrunk the more for it.
const RIDGE: [f64; 2] = [3e-4, 0.025];

/// A Markov field makes neighbours active together, and this ridge, which fades with it, makes them share their weights.
const FIELD_RIDGE: f64 = 4.0;

/// The share of the running statistics that one full batch replaces.
const RATE: f64 = 0.5;

/// A pass has at least this many rows, which is also how a stream is counted in passes.
pub(super) const PASS_ROWS: usize = 1000;

/// The pool for large data has at least this many rows.
const POOL_ROWS: usize = 12_288;

/// Units whose weights are this much alike share one cause between them.
const TWIN_COSINE: f64 = 0.97;

impl Options {
    pub(super) fn warming_passes(&self) -> usize {
        WARMING_PASSES * if self.topographic { MAP_WARMING } else { 1 }
    }
}

pub(super) struct Em<'a> {
    task: Task<'a>,
    sampler: Sampler<'a>,
    running: Vec<Moments<f64>>,
    batch_rows: usize,
    /// Whether rows are seen only once.
    streaming: bool,
    /// Where a stream's chains start.
    guesser: Option<Guesser>,
    steps: usize,
    /// Grows while settling, so that the running statistics become a long average.
    inverse_rate: f64,
    least_noise: Array1<f64>,
    /// Units of the lowest hidden layer that are switched off.
    silent: Vec<usize>,
}

impl<'a> Em<'a> {
    pub fn new(task: Task<'a>, net: Net, key: Key) -> Self {
        // A regression needs several rows for each cause.
        let batch_rows = (5 * net.hidden().into_iter().fold(1, usize::max)).next_multiple_of(128);
        let least_noise = Array1::from_elem(net.layers[0].bias.len(), LEAST_NOISE);
        let sampler = Sampler::new(net, task.preparation);
        let running = expected_moments(&sampler, batch_rows.max(PASS_ROWS), key);
        Self {
            task,
            sampler,
            running,
            batch_rows,
            streaming: false,
            guesser: None,
            steps: 0,
            inverse_rate: RATE.recip(),
            least_noise,
            silent: Vec::new(),
        }
    }

    /// For one batch of a stream, with steps that shrink once the stream is past warming.
    pub fn streaming(mut self, phase: Phase, guess: Option<&Guess>) -> Result<Self> {
        let age = self.task.rows / (self.task.options.warming_passes() * PASS_ROWS) as f64;
        self.lay_field(phase);
        let guesser = guess.map(|guess| Guesser::new(guess, &self.sampler)).transpose()?;
        Ok(Self { streaming: true, guesser, inverse_rate: self.inverse_rate * age.max(1.0).sqrt(), ..self })
    }

    /// A topographic net has its Markov field for as long as it is warming.
    fn lay_field(&mut self, phase: Phase) {
        let options = self.task.options;
        if let (Phase::Warming(done), Some(sheet)) = (phase, options.sheet().filter(|_| options.topographic))
        {
            let root = sheet.field_root(done);
            self.sampler.field = Some(Affine::new(root.view(), Array1::zeros(root.nrows()).view()));
        }
    }

    pub fn finish(self) -> Net {
        self.sampler.net.with_unit_variances()
    }

    fn learn_data_layer(&mut self, layer: &mut Layer, phase: Phase) -> Result<()> {
        let (running, options) = (&self.running[0], self.task.options);
        let ridge = match phase {
            Phase::Warming(done) if options.topographic => RIDGE[0] + FIELD_RIDGE * (1.0 - done),
            _ => RIDGE[0],
        };
        let mut coefficients = if options.nonnegative || self.task.fields.is_some() {
            let lowest = if options.nonnegative { 0.0 } else { f64::NEG_INFINITY };
            running.regress_within(ridge, layer.coefficients(), lowest, self.task.fields)
        } else {
            running.regress(ridge)?
        };
        self.silent.iter().for_each(|&unit| coefficients.row_mut(unit).fill(0.0));
        layer.set_coefficients(&coefficients);
        if options.noise.is_some() {
            return Ok(());
        }
        match phase {
            Phase::Warming(done) => {
                self.least_noise.fill(WARM_NOISE[0] + done * (WARM_NOISE[1] - WARM_NOISE[0]))
            }
            // This costs as much as the regression, and changes slowly.
            _ if self.steps.is_multiple_of(8) => {
                self.least_noise = unique_variance(layer, running.cause_variance().view()) * UNIQUE_NOISE
            }
            _ => {}
        }
        layer.variance = running.residual(&coefficients);
        layer.variance.zip_mut_with(&self.least_noise, |variance, least| {
            *variance = variance.max(*least).max(LEAST_NOISE)
        });
        if options.preprocessing.whitens().is_some() {
            // Whitened axes are arbitrary, so none may have a noise of its own.
            let shared = layer.variance.sum() / layer.variance.len() as f64;
            layer.variance.fill(shared);
        }
        Ok(())
    }

    /// Switches off the weakest unit that is spare: one whose gain in likelihood does not pay for its
    /// weights (by BIC), or one that copies a stronger unit.
    fn silence_one(&mut self, data: &Layer) {
        let overlaps = gram((&data.weights / &data.variance.sqrt()).view());
        let signal = &overlaps.diag() * self.running[0].cause_variance();
        let live = || (0..signal.len()).filter(|unit| !self.silent.contains(unit));
        let (rows, columns) = (self.task.rows, data.bias.len());
        let is_faint = |unit: usize| {
            let weights = self.task.fields.map_or(columns as f64, |fields| fields.row(unit).sum().max(1.0));
            0.5 * rows * (signal[unit] - signal[unit].ln_1p()) < (0.5 * rows.ln()).max(2.0) * weights
        };
        let copies = |unit: usize, other: usize| {
            signal[other] > signal[unit]
                && overlaps[(unit, other)]
                    > TWIN_COSINE * (overlaps[(unit, unit)] * overlaps[(other, other)]).sqrt()
        };
        // With few columns, units point the same way by chance.
        let is_twin = |unit: usize| columns >= 10 && (0..signal.len()).any(|other| copies(unit, other));
        let spare = live()
            .filter(|&unit| is_faint(unit) || is_twin(unit))
            .min_by(|&a, &b| signal[a].total_cmp(&signal[b]));
        if self.silent.len() + 1 < signal.len() {
            self.silent.extend(spare);
        }
    }
}

/// The statistics that the net expects of its own samples. Learning from them changes nothing.
fn expected_moments(sampler: &Sampler, rows: usize, key: Key) -> Vec<Moments<f64>> {
    let mut streams = lane_streams(key);
    let tiles: Vec<_> = (0..rows.div_ceil(LANES)).map(|_| sampler.imagine(&mut streams)).collect();
    let expected = |(level, layer): (usize, &Layer)| {
        let above = layer.weights.nrows();
        let cause = |(unit, row): (usize, usize)| {
            if unit < above { tiles[row / LANES][level].outputs[unit][row % LANES].into() } else { 1.0 }
        };
        Moments::expected(
            layer,
            RIDGE[level.min(1)],
            gram(Array2::from_shape_fn((above + 1, rows), cause).view()) / rows as f64,
        )
    };
    sampler.net.layers.iter().enumerate().map(expected).collect()
}

/// Each column's variance given all the others, under the model's covariance, by Woodbury's identity.
fn unique_variance(data: &Layer, cause_variance: ArrayView1<f64>) -> Array1<f64> {
    let loadings = &data.weights / &data.variance.sqrt() * cause_variance.sqrt().insert_axis(Axis(1));
    let Some(inner) = Cholesky::new((gram(loadings.view()) + Array2::<f64>::eye(loadings.nrows())).view())
    else {
        return data.variance.clone();
    };
    &data.variance / (1.0 - inner.solve_lower(loadings.view()).pow2().sum_axis(Axis(0)))
}

impl Learner for Em<'_> {
    type State = Visited;
    type Statistics = Vec<Moments<f32>>;

    fn plan(&self) -> Plan {
        let block_rows = (self.batch_rows / 8).next_power_of_two().clamp(64, 256);
        let (fewest_rows, most_rows) = if self.streaming {
            (1, usize::MAX)
        } else {
            (PASS_ROWS.max(self.batch_rows), (4 * self.batch_rows).max(POOL_ROWS))
        };
        Plan {
            block_rows,
            blocks_per_step: self.batch_rows / block_rows,
            fewest_rows,
            most_rows,
            lifetime: 10,
            persistent: !self.streaming,
        }
    }

    fn adopt(&self, block: Block) -> Visited {
        Visited::new(&self.sampler, block, if self.streaming { 100 } else { 12 })
    }

    fn visit(&self, state: &mut Visited, key: Key, score: Option<&mut Score>) -> Result<Self::Statistics> {
        let draws = state.advance(
            &self.sampler,
            self.guesser.as_ref(),
            self.task.options.sweeps(),
            key,
            score,
            self.task.run,
        )?;
        Ok(draws.iter().map(Moments::of).collect())
    }

    fn update(&mut self, batch: Self::Statistics, phase: Phase) -> Result<()> {
        if phase == Phase::Settling {
            self.inverse_rate += 0.25;
        }
        for (running, batch) in self.running.iter_mut().zip(&batch) {
            running.blend(batch, self.inverse_rate * self.batch_rows as f64);
        }
        let mut net = self.sampler.net.clone();
        self.learn_data_layer(&mut net.layers[0], phase)?;
        if !matches!(phase, Phase::Warming(_)) {
            for (layer, running) in net.layers.iter_mut().zip(&self.running).skip(1) {
                layer.set_coefficients(&running.regress(RIDGE[1])?);
            }
            // A unit's scale trades off against its weights, and EM crawls along that valley unless
            // the variance is free too. `finish` folds it back into the weights.
            for level in (1..net.layers.len()).filter(|level| net.units[level - 1].has_free_scale()) {
                let residual = self.running[level].residual(&net.layers[level].coefficients());
                net.layers[level].variance = residual.mapv(|variance| variance.max(0.01));
            }
            // An upper unit that is always active is a linear one, and crowds out those that group.
            for (layer, _) in net.layers[1..]
                .iter_mut()
                .zip(&net.units)
                .skip(1)
                .filter(|(_, unit)| **unit == Unit::Rectified)
            {
                layer.bias.mapv_inplace(|bias| bias.min(0.0));
            }
            if phase == Phase::Climbing
                && self.steps.is_multiple_of(4)
                && !self.streaming
                && !self.task.options.topographic
            {
                self.silence_one(&net.layers[0]);
            }
        }
        net.tie();
        self.silent.iter().for_each(|&unit| net.switch_off(unit));
        self.steps += 1;
        self.sampler = Sampler::new(net, self.task.preparation);
        self.lay_field(phase);
        Ok(())
    }
}

//! Learned bottom-up weights, which guess each layer's outputs in one pass (section 10).
//!
//! ```text
//! guess  =  clip([input, max(last stage's guess, 0), last frame's outputs, 1] A)
//! ```
//!
//! The paper has one stage. Two more let the units that it finds active explain the others away.
//!
//! The input is the guess at the layer below. For the lowest layer it is `(M + S_1^-1)^-1 r`, the code that linear units
//! would give. That holds all that the data says of the layer, in terms that change little as the net learns.

use barlow_kernels::{
    Lanes, LayerState,
    linalg::{Cholesky, gram, product},
};
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use rayon::prelude::*;

use super::{
    net::Net,
    sampler::{Affine, Sampler},
};
use crate::{Error, Result, Run, model::Arrays};

const STAGES: usize = 3;

/// Steps of the delta rule for each stage, and the units whose weights take them together.
const STEPS: usize = 12;
const UNITS_AT_ONCE: usize = 64;

/// `A` for each hidden layer and stage, with a column for each unit.
#[derive(Clone, Debug)]
pub(super) struct Guess(Vec<Vec<Array2<f64>>>);

/// What a guess is taught from, with a row for each case.
pub(super) struct Examples {
    pub codes: Array2<f32>,
    /// Each layer's mean outputs under the posterior.
    pub targets: Vec<Array2<f32>>,
    /// Each layer's outputs in the frame before. Empty if there is none.
    pub previous: Vec<Array2<f32>>,
}

/// From modelled values to their linear code. `sampler` has the computed connections.
pub(super) fn linear_code(sampler: &Sampler) -> Result<Affine> {
    let (wires, layers) = (&sampler.wiring.0[0], &sampler.net.layers);
    let prior = Array2::from_diag(&layers[1].variance.slice(s![..wires.lateral.nrows()]).recip());
    let weights = factor(prior + &wires.lateral)?.solve(wires.recognition.view());
    Ok(Affine::new(weights.view(), (-weights.dot(&layers[0].bias)).view()))
}

fn factor(matrix: Array2<f64>) -> Result<Cholesky> {
    Cholesky::new(matrix.view())
        .ok_or_else(|| Error::Failed("the model's parameters are too extreme to guess from".into()))
}

impl Guess {
    /// `stage` makes each `A` from its place in a file and its shape, which leaves out the last frame's rows.
    fn build(net: &Net, stage: impl Fn(String, (usize, usize)) -> Result<Array2<f64>>) -> Result<Self> {
        let hidden = net.hidden();
        let layer = |(level, &units): (usize, &usize)| {
            let inputs = |index: usize| hidden[level.saturating_sub(1)] + index.min(1) * units + 1;
            (0..STAGES).map(|index| stage(format!("{level}.{index}"), (inputs(index), units))).collect()
        };
        hidden.iter().enumerate().map(layer).collect::<Result<_>>().map(Self)
    }

    /// Each stage passes on what it is given, except that upper layers start silent.
    pub fn untaught(net: &Net) -> Result<Self> {
        let mut guess = Self::build(net, |_, shape| Ok(Array2::zeros(shape)))?;
        guess.0[0][0].diag_mut().fill(1.0);
        for stage in guess.0.iter_mut().flat_map(|stages| &mut stages[1..]) {
            let first = stage.nrows() - 1 - stage.ncols();
            stage.slice_mut(s![first.., ..]).diag_mut().fill(1.0);
        }
        Ok(guess)
    }

    /// The same guess, with weights of zero from the last frame.
    pub fn with_memory(&self) -> Self {
        let widen = |weights: &Array2<f64>| {
            let memory = Array2::zeros((weights.ncols(), weights.ncols()));
            concatenate![Axis(0), weights.slice(s![..-1, ..]), memory, weights.slice(s![-1.., ..])]
        };
        Self(self.0.iter().map(|stages| stages.iter().map(widen).collect()).collect())
    }

    /// Goes this `share` of the way to the weights that the delta rule would settle at, a stage at a time.
    pub fn teach(&mut self, net: &Net, examples: Examples, share: f64, run: &Run) -> Result<()> {
        let (mut input, ones) = (examples.codes, Array2::ones((examples.targets[0].nrows(), 1)));
        for (level, (stages, targets)) in self.0.iter_mut().zip(&examples.targets).enumerate() {
            let (mut guess, [low, high]) =
                (Array2::<f32>::zeros((ones.nrows(), 0)), net.units[level].range());
            for weights in stages {
                guess.mapv_inplace(|guess| guess.max(0.0));
                let parts = [&input, &guess].into_iter().chain(examples.previous.get(level)).chain([&ones]);
                let inputs = concatenate(Axis(1), &parts.map(|part| part.view()).collect::<Vec<_>>())
                    .expect("a row for each case");
                let taught = delta_rule(inputs.view(), targets.view(), weights.view(), [low, high], run)?;
                weights.zip_mut_with(&taught, |weight, &taught| {
                    *weight += share * (f64::from(taught) - *weight)
                });
                guess = product(inputs.view(), weights.mapv(|weight| weight as f32).view())
                    .mapv(|guess| guess.clamp(low, high));
            }
            input = guess;
        }
        Ok(())
    }

    pub fn save(&self, name: &str, arrays: &mut Arrays) {
        for (level, stages) in self.0.iter().enumerate() {
            stages
                .iter()
                .enumerate()
                .for_each(|(stage, weights)| arrays.put(format!("{name}.{level}.{stage}"), weights.clone()));
        }
    }

    /// The guess of this name, if the arrays have one.
    pub fn load(name: &str, arrays: &Arrays, net: &Net, has_memory: bool) -> Result<Option<Self>> {
        let stage = |place, (inputs, units)| {
            arrays.get(&format!("{name}.{place}"), (inputs + if has_memory { units } else { 0 }, units))
        };
        arrays.has(&format!("{name}.0.0")).then(|| Self::build(net, stage)).transpose()
    }
}

/// The delta rule on all cases at once, with inputs decorrelated and with momentum. A ridge holds it near `start`.
fn delta_rule(
    inputs: ArrayView2<f32>,
    targets: ArrayView2<f32>,
    start: ArrayView2<f64>,
    [low, high]: [f32; 2],
    run: &Run,
) -> Result<Array2<f32>> {
    let (count, mut products) = (inputs.nrows() as f64, gram(inputs.t()).mapv(f64::from));
    let ridge = products.diag().mapv(|sum| (sum / count + 1e-3) * (1.0 + 1e-4 * count));
    products.diag_mut().scaled_add(1.0, &ridge);
    let [inverse, ridge, start] =
        [gram(factor(products)?.inverse_lower().t()), ridge.insert_axis(Axis(1)), start.to_owned()]
            .map(|matrix| matrix.mapv(|x| x as f32));
    // Where nothing is clipped, the first step is exact.
    let steps = if low.is_finite() { STEPS } else { 1 };
    let learn = |first: usize| {
        let units = s![.., first..start.ncols().min(first + UNITS_AT_ONCE)];
        let (mut weights, mut ahead) = (start.slice(units).to_owned(), start.slice(units).to_owned());
        for step in 0..steps {
            run.proceed()?;
            let mut errors = product(inputs, ahead.view());
            errors.zip_mut_with(&targets.slice(units), |guess, target| {
                *guess = target - guess.max(low).min(high)
            });
            let gradient = product(inputs.t(), errors.view()) - (&ahead - &start.slice(units)) * &ridge;
            let next = product(inverse.view(), gradient.view()) + ahead;
            ahead = (&next - &weights) * (step as f32 / (step + 3) as f32) + &next;
            weights = next;
        }
        Ok(weights)
    };
    let parts =
        (0..start.ncols()).into_par_iter().step_by(UNITS_AT_ONCE).map(learn).collect::<Result<Vec<_>>>()?;
    Ok(concatenate(Axis(1), &parts.iter().map(|part| part.view()).collect::<Vec<_>>())
        .expect("a row for each input"))
}

/// A guess, laid out for lanes.
pub(super) struct Guesser {
    code: Affine,
    /// Each layer's stages, and the range of its guesses.
    layers: Vec<(Vec<Affine>, [f32; 2])>,
}

impl Guesser {
    /// `sampler` has the computed connections.
    pub fn new(guess: &Guess, sampler: &Sampler) -> Result<Self> {
        let lay_out =
            |weights: &Array2<f64>| Affine::new(weights.slice(s![..-1, ..]).t(), weights.slice(s![-1, ..]));
        let layers = guess
            .0
            .iter()
            .zip(&sampler.net.units)
            .map(|(stages, kind)| (stages.iter().map(lay_out).collect(), kind.range()));
        Ok(Self { code: linear_code(sampler)?, layers: layers.collect() })
    }

    /// Sets the outputs of as many layers as there are. `previous` is empty unless the guess has a memory.
    pub fn start(&self, visible: &[Lanes], previous: &[LayerState], layers: &mut [LayerState]) {
        let clipped =
            |lanes: &Lanes, [low, high]: [f32; 2]| Lanes::from_fn(|lane| lanes[lane].max(low).min(high));
        let mut input = self.code.of(visible);
        for (level, (layer, (stages, range))) in layers.iter_mut().zip(&self.layers).enumerate() {
            let mut guess = Vec::new();
            for stage in stages {
                let mut inputs = input.clone();
                inputs.extend(guess.iter().map(|lanes| clipped(lanes, [0.0, f32::INFINITY])));
                inputs.extend(previous.get(level).into_iter().flat_map(|layer| &layer.outputs));
                guess = stage.of(&inputs).iter().map(|lanes| clipped(lanes, *range)).collect();
            }
            layer.outputs.clone_from(&guess);
            input = guess;
        }
    }
}

//! Learned bottom-up weights, which guess each layer's outputs in one pass (section 10).
//!
//! ```text
//! guess_l  =  clip([input_l, last frame's outputs_l, 1] A_l)
//! ```
//!
//! The input is the guess at the layer below. For the lowest layer it is `(M + S_1^-1)^-1 r`, the code that linear units
//! would give. That holds all that the data says of the layer, in terms that change little as the net learns.

use barlow_kernels::{
    Lanes, LayerState,
    linalg::{Cholesky, gram, product},
};
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate, s};
use rayon::prelude::*;

use super::{
    net::Net,
    sampler::{Affine, Sampler},
    sheet::knob,
};
use crate::{Error, Result, Run, model::Arrays};

/// Units whose weights are learned together.
const UNITS_AT_ONCE: usize = 64;

/// `A` for each hidden layer, with a column for each unit.
#[derive(Clone, Debug)]
pub(super) struct Guess(Vec<Array2<f64>>);

/// What a guess is taught from, with a row for each case.
#[derive(Default)]
pub(super) struct Examples {
    pub codes: Array2<f32>,
    /// Each layer's mean outputs under the posterior.
    pub targets: Vec<Array2<f32>>,
    /// Each layer's outputs in the frame before. Empty if there is none.
    pub previous: Vec<Array2<f32>>,
}

/// The weights and offsets that make the linear code of modelled values.
pub(super) fn linear_code(sampler: &Sampler) -> Result<(Array2<f64>, Array1<f64>)> {
    let (wires, layers) = (&sampler.wiring.0[0], &sampler.net.layers);
    let prior = Array2::from_diag(&layers[1].variance.slice(s![..wires.lateral.nrows()]).recip());
    let weights = factor(prior + &wires.lateral)?.solve(wires.recognition.view());
    let offsets = -weights.dot(&layers[0].bias);
    Ok((weights, offsets))
}

fn factor(matrix: Array2<f64>) -> Result<Cholesky> {
    Cholesky::new(matrix.view())
        .ok_or_else(|| Error::Failed("the model's parameters are too extreme to guess from".into()))
}

/// The shape of each layer's `A`, without the last frame's rows.
fn shapes(net: &Net) -> Vec<(usize, usize)> {
    let hidden = net.hidden();
    (0..hidden.len()).map(|level| (hidden[level.saturating_sub(1)] + 1, hidden[level])).collect()
}

impl Guess {
    /// Takes the linear code as it is, and the upper layers to be silent.
    pub fn untaught(net: &Net) -> Self {
        let mut layers: Vec<_> = shapes(net).into_iter().map(Array2::zeros).collect();
        layers[0].diag_mut().fill(1.0);
        Self(layers)
    }

    /// The same guess, with weights of zero from the last frame.
    pub fn with_memory(&self) -> Self {
        let widen = |weights: &Array2<f64>| {
            let memory = Array2::zeros((weights.ncols(), weights.ncols()));
            concatenate![Axis(0), weights.slice(s![..-1, ..]), memory, weights.slice(s![-1.., ..])]
        };
        Self(self.0.iter().map(widen).collect())
    }

    /// Goes this `share` of the way to the weights that the delta rule would settle at.
    pub fn teach(&mut self, net: &Net, examples: Examples, share: f64, run: &Run) -> Result<()> {
        let (mut input, ones) = (examples.codes, Array2::ones((examples.targets[0].nrows(), 1)));
        for (level, (weights, targets)) in self.0.iter_mut().zip(&examples.targets).enumerate() {
            let parts: Vec<_> = [&input]
                .into_iter()
                .chain(examples.previous.get(level))
                .chain([&ones])
                .map(|part| part.view())
                .collect();
            let (inputs, [low, high]) =
                (concatenate(Axis(1), &parts).expect("a row for each case"), net.units[level].range());
            let taught = delta_rule(inputs.view(), targets.view(), weights.view(), [low, high], run)?;
            weights.zip_mut_with(&taught, |weight, &taught| *weight += share * (f64::from(taught) - *weight));
            input = product(inputs.view(), taught.view()).mapv(|guess| guess.clamp(low, high));
        }
        Ok(())
    }

    pub fn save(&self, name: &str, arrays: &mut Arrays) {
        self.0
            .iter()
            .enumerate()
            .for_each(|(level, weights)| arrays.put(format!("{name}.{level}"), weights.clone()));
    }

    /// The guess of this name, if the arrays have one.
    pub fn load(name: &str, arrays: &Arrays, net: &Net, has_memory: bool) -> Result<Option<Self>> {
        let load = |(level, (inputs, units)): (usize, (usize, usize))| {
            arrays.get(&format!("{name}.{level}"), (inputs + if has_memory { units } else { 0 }, units))
        };
        let layers = || shapes(net).into_iter().enumerate().map(load).collect::<Result<_>>().map(Self);
        arrays.has(&format!("{name}.0")).then(layers).transpose()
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
    let ridge = products.diag().mapv(|sum| (sum / count + 1e-3) * knob("GR", 1.0) * (1.0 + 1e-4 * count));
    products.diag_mut().scaled_add(1.0, &ridge);
    let [inverse, ridge, start] =
        [gram(factor(products)?.inverse_lower().t()), ridge.insert_axis(Axis(1)), start.to_owned()]
            .map(|matrix| matrix.mapv(|x| x as f32));
    // Where nothing is clipped, the first step is exact.
    let steps = if low.is_finite() { knob("GS", 16.0) as usize } else { 1 };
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
pub(super) struct Guesser(Vec<(Affine, [f32; 2])>);

impl Guesser {
    /// `sampler` has the computed connections.
    pub fn new(guess: &Guess, sampler: &Sampler) -> Result<Self> {
        let (code, offsets) = linear_code(sampler)?;
        let lay_out = |(level, weights): (usize, &Array2<f64>)| {
            let (mut matrix, mut bias) =
                (weights.slice(s![..-1, ..]).to_owned(), weights.slice(s![-1, ..]).to_owned());
            if level == 0 {
                let (from_code, memory) = matrix.view().split_at(Axis(0), offsets.len());
                bias += &offsets.dot(&from_code);
                matrix = concatenate![Axis(0), product(code.t(), from_code), memory];
            }
            (Affine::new(matrix.t(), bias.view()), sampler.net.units[level].range())
        };
        Ok(Self(guess.0.iter().enumerate().map(lay_out).collect()))
    }

    /// Sets the outputs of as many layers as there are. `previous` is empty unless the guess has a memory.
    pub fn start(&self, visible: &[Lanes], previous: &[LayerState], layers: &mut [LayerState]) {
        let mut inputs = visible.to_vec();
        for (level, (layer, (weights, [low, high]))) in layers.iter_mut().zip(&self.0).enumerate() {
            inputs.extend(previous.get(level).into_iter().flat_map(|layer| &layer.outputs));
            weights.apply(&inputs, &mut layer.outputs);
            layer
                .outputs
                .iter_mut()
                .flat_map(|lanes| &mut lanes.0)
                .for_each(|guess| *guess = guess.max(*low).min(*high));
            inputs.clone_from(&layer.outputs);
        }
    }
}

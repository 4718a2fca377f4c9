//! Wake-sleep for the rate model (section 3 of the poster): in each phase, `dw = rate input (target - output)`.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};

use super::{
    Prior,
    rate::{MIDDLE, REACH, Rates, modes},
};
use crate::{
    Result,
    belief::stack::{Course, LEAST_NOISE, Layers, Pupil, Step},
};

pub(super) struct Learner {
    rates: Rates,
    /// The causes and the data about which the weights turn.
    pivots: [Array1<f64>; 2],
    has_biases: bool,
}

fn pivots(modes: &Array2<f64>, through_origin: bool, course: &Course) -> [Array1<f64>; 2] {
    if through_origin {
        [Array1::zeros(modes.ncols()), course.job.preparation.modelled_zero()]
    } else {
        [modes.sum_axis(Axis(0)) / modes.nrows() as f64, Array1::zeros(course.job.width())]
    }
}

pub(super) fn begin(prior: Prior, through_origin: bool, layers: &mut Layers, course: &Course) {
    let units = layers.biases[1].len();
    layers.biases[1].fill(MIDDLE);
    let modes = modes(prior, &layers.biases[1]);
    let ([causes, data], mean) = (pivots(&modes, through_origin, course), modes.sum() / modes.len() as f64);
    // Without biases, the weights must carry the means.
    let mut filters = &layers.weights[0] * 0.0;
    layers.weights[0] /= REACH;
    if through_origin {
        layers.weights[0] -= &(&data / (mean * units as f64));
        filters -= &(&data * (mean / data.dot(&data).max(1.0)));
    }
    layers.biases[0] = &data - causes.dot(&layers.weights[0]);
    layers.set_recognition(0, filters.clone(), causes - filters.dot(&data));
    layers.extras.put("recognition_variances", Array1::from_elem(units, REACH.powi(2) / 3.0));
}

impl Learner {
    pub fn new(rates: Rates, through_origin: bool, course: &Course) -> Self {
        Self { pivots: pivots(&rates.modes, through_origin, course), rates, has_biases: !through_origin }
    }

    /// One step towards `targets`, in which NaN is missing, and the errors before it.
    fn follow(
        &mut self,
        phase: usize,
        inputs: ArrayView2<f64>,
        targets: ArrayView2<f64>,
        step: &Step,
    ) -> Array2<f64> {
        let (weights, biases, variances) =
            if phase == 0 { &mut self.rates.generative } else { &mut self.rates.recognition };
        let errors = &targets - (inputs.dot(weights) + &*biases);
        let known = errors.mapv(|error| if error.is_nan() { 0.0 } else { error });
        let (centred, rate, rows) = (&inputs - &self.pivots[phase], f64::from(step.rate), step.len() as f64);
        // Dividing by the inputs' power keeps a step from overshooting.
        let change = centred.t().dot(&known) * (rate / centred.pow2().sum().max(1e-9));
        *biases -= &self.pivots[phase].dot(&change);
        *weights += &change;
        if self.has_biases {
            biases.scaled_add(rate / rows, &known.sum_axis(Axis(0)));
        }
        let excess = (errors.pow2() - &*variances).mapv(|excess| if excess.is_nan() { 0.0 } else { excess });
        variances.scaled_add((0.1 * rate).min(1.0) / rows, &excess.sum_axis(Axis(0)));
        variances.mapv_inplace(|variance| variance.max(LEAST_NOISE.into()));
        errors
    }
}

impl Pupil for Learner {
    fn step(&mut self, step: &Step) -> Result<Vec<f32>> {
        let (blocks, mut rng) = (step.blocks(usize::MAX, |block| Ok(block.rows.wide()))?, step.key.rng());
        let rows = concatenate(Axis(0), &blocks.iter().map(|block| block.view()).collect::<Vec<_>>())
            .expect("equal widths");
        let causes =
            self.rates.recognise(rows.mapv(|x| if x.is_nan() { 0.0 } else { x }).view(), Some(&mut rng));
        let errors = self.follow(0, causes.view(), rows.view(), step);
        let [dreams, causes] = self.rates.dream(step.len(), &mut rng);
        self.follow(1, dreams.view(), causes.view(), step);

        let variances = &self.rates.generative.2;
        let terms = errors.pow2() / variances + (variances * TAU).ln();
        let observed = |(terms, row): (ndarray::ArrayView1<f64>, ndarray::ArrayView1<f64>)| {
            -0.5 * terms.iter().zip(row).filter(|(_, x)| !x.is_nan()).map(|(term, _)| term).sum::<f64>()
                as f32
        };
        Ok(terms.outer_iter().zip(rows.outer_iter()).map(observed).collect())
    }

    fn write(&self, layers: &mut Layers) {
        let Rates { generative, recognition, .. } = self.rates.clone();
        (layers.weights[0], layers.biases[0], layers.variances) =
            (generative.0, generative.1, Some(generative.2));
        layers.set_recognition(0, recognition.0.t().as_standard_layout().into_owned(), recognition.1);
        layers.extras.put("recognition_variances", recognition.2);
    }
}

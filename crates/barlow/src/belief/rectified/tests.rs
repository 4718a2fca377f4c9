use barlow_kernels::{Key, LANES};
use ndarray::{Array1, Array2, Axis};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{
    Options, Unit,
    chains::{Chains, Tile},
    net::Net,
    sampler::{Sampler, lane_streams},
};
use crate::{
    Data, InferOptions, Run, datasets::Bars, learn::Stop, model::Move, prelude::*, prepare::Preparation,
};

/// Geweke's test. Redrawing the data given the causes, and the causes by one sweep given the data, must leave the
/// joint distribution as ancestral sampling makes it.
fn geweke(units: &[Unit], moves: &[Move], missing_share: f64) {
    const STEPS: usize = 4000;
    let key = Key::new(7);
    let options = Options {
        hidden: [6, 3, 3][..units.len()].into(),
        units: Some(units.into()),
        knots: Some(vec![-0.5, 0.3, 1.0]),
        slopes: Some(vec![0.1, 1.0, 0.0, -0.4]),
        intercepts: Some(vec![-0.2, 0.0, 1.0, 1.2]),
        n_experts: 3,
        ..Options::default()
    };
    let mut net = Net::random(4, &options, key);
    for (layer, variance) in net.layers.iter_mut().zip([0.5, 1.3, 0.7, 1.0]) {
        layer.weights *= 3.0;
        layer.bias += 0.8;
        layer.variance.fill(variance);
    }
    let preparation = Preparation::scaling(Array1::zeros(4), Array1::ones(4));
    let (sampler, mut rng) = (Sampler::new(net.clone(), &preparation), key.named("data").rng());

    // Each lane's mean of the products of all pairs among 1, the data, the states and the outputs.
    let mut moments = |gibbs: bool| {
        let mut streams = lane_streams(key.with(gibbs.into()));
        let (mut layers, mut sums) = (sampler.imagine(&mut streams), Vec::new());
        for step in 0..STEPS {
            let outputs =
                Array2::from_shape_fn((LANES, 6), |(lane, unit)| f64::from(layers[0].outputs[unit][lane]));
            let noise = Array2::from_shape_simple_fn((LANES, 4), || {
                rng.sample::<f64, _>(StandardNormal) * 0.5f64.sqrt()
            });
            let data = outputs.dot(&net.layers[0].weights) + &net.layers[0].bias + noise;
            let observed = data.mapv(|x| if rng.random_bool(missing_share) { f64::NAN } else { x });
            if gibbs {
                let mut tile =
                    Tile::new(&sampler, observed.view(), preparation.project(observed.view()).view(), 1);
                tile.layers = layers;
                let streams = lane_streams(key.named("sweep").with(step as u64));
                let mut chains = Chains::new(&sampler, &mut tile, streams).unwrap();
                chains.moves = moves;
                chains.advance(1, &Run::seeded(0)).unwrap();
                layers = tile.layers;
            }
            for lane in 0..LANES {
                let hidden = layers
                    .iter()
                    .flat_map(|layer| layer.states.iter().chain(&layer.outputs))
                    .map(|unit| f64::from(unit[lane]));
                let seen = observed.row(lane).mapv(|x| if x.is_nan() { 0.0 } else { x });
                let all: Vec<f64> = [1.0].into_iter().chain(seen).chain(hidden).collect();
                sums.resize(LANES * all.len().pow(2), 0.0);
                let products = all.iter().flat_map(|a| all.iter().map(move |b| a * b));
                sums[lane * all.len().pow(2)..]
                    .iter_mut()
                    .zip(products)
                    .for_each(|(sum, product)| *sum += product);
            }
            if !gibbs {
                layers = sampler.imagine(&mut streams);
            }
        }
        Array2::from_shape_vec((LANES, sums.len() / LANES), sums).unwrap() / STEPS as f64
    };
    let difference = moments(true) - moments(false);
    let errors = difference.std_axis(Axis(0), 1.0) / (LANES as f64).sqrt();
    for (mean, error) in difference.mean_axis(Axis(0)).unwrap().into_iter().zip(errors) {
        assert!(
            mean.abs() <= 5.5 * error,
            "{units:?}, {moves:?}: a moment is off by {mean}, with standard error {error}"
        );
    }
}

#[test]
fn every_kind_of_unit_passes_gewekes_test() {
    use Unit::*;
    for units in [
        [Rectified; 3],
        [Saturating, Probit, Linear],
        [Probit, Linear, Saturating],
        [Linear, Saturating, Probit],
        [Piecewise, Gated, Experts],
        [Gated, Experts, SoftRectified],
        [Experts, SoftRectified, Piecewise],
        [SoftRectified, Piecewise, Gated],
    ] {
        geweke(&units, &[], 0.0);
    }
}

#[test]
fn missing_values_pass_gewekes_test() {
    for lowest in [Unit::Rectified, Unit::Gated, Unit::Experts] {
        geweke(&[lowest, Unit::Probit], &[Move::Pairs], 0.4);
    }
}

#[test]
fn the_further_moves_pass_gewekes_test() {
    use Unit::*;
    for units in [
        [Rectified; 3],
        [Probit, Saturating, Linear],
        [Saturating, Rectified, Probit],
        [Piecewise, Probit, Piecewise],
    ] {
        geweke(&units, &[Move::Collapse], 0.0);
        geweke(&units, &[Move::Pairs], 0.0);
    }
}

#[test]
fn threads_do_not_change_a_bit() {
    let (mut images, _) = Bars::default().generate(3000, 1).unwrap();
    images.iter_mut().step_by(50).for_each(|value| *value = f64::NAN);
    let data = Data::rows(images).unwrap();
    let results = [1, 2, 5].map(|threads| {
        let run = Run { threads: Some(threads), ..Run::seeded(3) };
        let net = Options { hidden: vec![60, 2], max_iter: Some(12), ..Options::default() }
            .fit(&data, &run)
            .unwrap();
        assert_eq!(net.outcome().unwrap().stop, Stop::PassLimit);
        let brief =
            InferOptions { n_draws: 16, thin: 1, warmup: 4, keep_draws: true, ..InferOptions::default() };
        (
            net.save(),
            net.infer(&data, &brief, &run).unwrap(),
            net.impute(&data, &brief, &run).unwrap(),
            net.sample(999, &run).unwrap(),
        )
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn options_written_as_a_struct_are_checked_too() {
    let data = Data::rows(Bars::default().generate(10, 0).unwrap().0).unwrap();
    let refusal = |options: Options| options.fit(&data, &Run::seeded(0)).unwrap_err().to_string();
    assert!(refusal(Options { hidden: vec![], ..Options::default() }).starts_with("hidden must be"));
    assert!(refusal(Options { n_init: 0, ..Options::default() }).starts_with("n_init must be"));
    assert!(
        refusal(Options { weight_decay: f64::NAN, ..Options::default() }).starts_with("weight_decay must be")
    );
}

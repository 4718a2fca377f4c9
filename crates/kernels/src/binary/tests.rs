use ndarray::{Array2, Axis};
use rand::RngExt;

use super::*;
use crate::{Key, Streams};

fn uniform(shape: (usize, usize), reach: f64, seed: u64) -> Array2<f64> {
    let mut rng = Key::new(seed).rng();
    Array2::from_shape_simple_fn(shape, || f64::from(rng.random_range(-reach..reach) as f32))
}

fn log_odds(values: &Array2<f64>) -> Padded {
    let rows: Vec<_> = values.outer_iter().map(|row| Padded::single(row, ABSENT)).collect();
    Padded::stacked(&rows.iter().collect::<Vec<_>>(), 0)
}

fn softplus(a: f64) -> f64 {
    a.max(0.0) + (-a.abs()).exp().ln_1p()
}

const WIDTHS: [usize; 7] = [1, 17, 33, 64, 100, 128, 4100];

#[test]
fn sparse_products_and_transposes_match_dense_ones() {
    for width in WIDTHS {
        let (left, right) = (uniform((7, 70), 1.0, 0).mapv(|x| x.max(0.0)), uniform((70, width), 1.0, 1));
        let (list, mut out) = (Sparse::of(&Padded::of(left.view())), Padded::zeros(7, width));
        list.add_product(&Padded::of(right.view()), &mut out);
        assert!((out.wide() - left.dot(&right)).abs().iter().all(|&error| error < 1e-5));
        assert_eq!(Padded::of(right.view()).transposed().wide(), right.t());

        let (errors, mut out) = (uniform((8, width), 1.0, 2), Padded::zeros(70, width));
        Sparse::centred_transpose(&[&list], &[0.25; 70], &[2.0; 70])
            .add_product(&Padded::of(errors.view()), &mut out);
        let inputs = ndarray::concatenate![Axis(0), left, Array2::from_elem((1, 70), -0.25)];
        assert!((out.wide() - inputs.t().dot(&errors) * 2.0).abs().iter().all(|&error| error < 1e-5));
    }
}

#[test]
fn log_probabilities_match_double_precision() {
    for (width, reach) in WIDTHS.into_iter().flat_map(|width| [(width, 1.0), (width, 90.0)]) {
        let a = uniform((1, width), reach, 3);
        let states =
            uniform((1, width), 1.0, 4).mapv(|x| if x > 0.8 { f64::NAN } else { f64::from(x > 0.0) });
        let expected: f64 =
            a.iter().zip(&states).map(|(a, s)| s * a - softplus(*a)).filter(|x| !x.is_nan()).sum();
        let is_near =
            |found: f32, expected: f64| (f64::from(found) - expected).abs() < 1e-5 * (1.0 + expected.abs());
        assert!(is_near(log_chance(&log_odds(&a), &Padded::of(states.view()))[0], expected));
        assert!(is_near(log_partition(&log_odds(&a), 0), a.mapv(softplus).sum()));
    }
}

#[test]
fn a_flips_growth_is_the_change_in_the_log_partition_function() {
    for (width, reach) in WIDTHS.into_iter().flat_map(|width| [(width, 1.0), (width, 40.0)]) {
        let (a, weights, mut chances) =
            (uniform((1, width), 2.0 * reach, 5), uniform((1, width), reach, 6), Vec::new());
        Growth::chances(&log_odds(&a), 0, &mut chances);
        for (is_on, sign) in [(false, 1.0), (true, -1.0)] {
            let terms = (&a + &weights * sign).mapv(softplus) - a.mapv(softplus);
            let found = Growth::new(&Padded::of(weights.view())).of_flip(0, is_on, &chances);
            assert!((f64::from(found) - terms.sum()).abs() < 1e-5 * (1.0 + terms.abs().sum()));
        }
    }
}

#[test]
fn draws_have_the_right_chances_and_survive_packing() {
    let (a, count) = (uniform((1, 37), 5.0, 7), 20_000);
    let states = draw(&log_odds(&a), count, &mut [Streams::of(Key::new(0))]);
    let mut chances = log_odds(&a);
    logistic(&mut chances);
    for ((share, &chance), a) in states.wide().mean_axis(Axis(0)).unwrap().iter().zip(&chances.wide()).zip(&a)
    {
        assert!((chance * (1.0 + (-a).exp()) - 1.0).abs() < 1e-5);
        assert!((share - chance).abs() < 4.5 * (chance * (1.0 - chance) / count as f64).sqrt());
    }
    let (mut words, mut again) = ([0; 2], Padded::zeros(1, 37));
    pack(&states, 5, &mut words);
    unpack(&words, &mut again, 0);
    assert_eq!(again.row(0), states.row(5));
}

/// The sums of `inputs` through the coarse copy of some weights, and through that of their mirror.
fn coarse_sums(weights: &Array2<f64>, inputs: &Array2<f64>, has_mirror: bool) -> Array2<f64> {
    let (mut wiring, other) = (Wiring::from(Padded::of(weights.view())), Padded::of(weights.t()));
    if has_mirror {
        wiring.gauge_mirror(&other);
        wiring.mirror(&other, 2).into_iter().for_each(Stale::refresh);
    } else {
        wiring.gauge();
        wiring.coarsen(3).into_iter().for_each(Stale::refresh);
    }
    let mut out = Padded::zeros(inputs.nrows(), weights.ncols());
    wiring.add_to(&Sparse::of(&Padded::of(inputs.view())), &mut out);
    out.wide()
}

#[test]
fn coarse_sums_are_those_of_the_rounded_weights() {
    for width in [33, 64, 100, 128, 4100] {
        let (weights, mut inputs) = (uniform((500, width), 0.3, 8), uniform((7, 500), 1.4, 9).round());
        let expected = inputs.dot(&((&weights * 256.0).mapv(f64::round_ties_even) / 256.0));
        assert_eq!(coarse_sums(&weights, &inputs, false), expected);
        assert_eq!(coarse_sums(&weights, &inputs, true), expected);

        inputs[(0, 0)] = 0.5;
        let found = coarse_sums(&weights, &inputs, false);
        assert!((&found.row(0) - inputs.row(0).dot(&weights)).abs().iter().all(|&error| error < 1e-4));
        assert_eq!(found.row(1), expected.row(1));
    }
}

#[test]
fn coarse_sums_never_overflow() {
    for (reach, has_mirror) in [(1.5, false), (1.5, true), (100.0, false), (100.0, true)] {
        let (weights, inputs) = (uniform((500, 40), reach, 8).abs(), Array2::ones((1, 500)));
        let errors = coarse_sums(&weights, &inputs, has_mirror) - inputs.dot(&weights);
        assert!(errors.abs().iter().all(|&error| error < 0.5));
    }
}

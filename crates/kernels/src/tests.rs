use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, array, s};
use rand::RngExt;

use crate::{
    Activation::{Linear, Piecewise, Probit, Rectified},
    reference::{Unit, normal_cdf},
    *,
};

/// Kolmogorov's statistic times `sqrt(n)` passes this with probability 1e-6.
const KOLMOGOROV_LIMIT: f64 = 2.7;

fn streams(seed: u64) -> Streams {
    Streams::new(|lane| Key::new(seed).with(lane as u64))
}

fn kinds() -> [Activation; 5] {
    // It rises, jumps, lies flat and falls.
    let lines = vec![[0.2, -0.3], [1.5, 0.0], [0.0, 2.0], [-0.5, 2.6]];
    let uneven = Regimes { knots: vec![-0.75, 0.5, 1.25], lines };
    [Rectified, Piecewise(Regimes::saturating()), Probit, Linear, Piecewise(uneven)]
}

/// Sorted draws of one unit, each with its surprise.
fn vector_draws(level: Level, unit: Unit, count: usize) -> Vec<(f64, f64)> {
    let couplings = Couplings::new(unit.activation.clone(), vec![unit.s as f32], array![[unit.a]].view());
    let sweep = Sweep {
        couplings: &couplings,
        missing: &LowRank::default(),
        means: &[Lanes::splat(unit.m as f32)],
        drive: &[Lanes::splat(unit.b as f32)],
        heed: 1.0,
    };
    let mut streams =
        Streams::new(|lane| Key::new(lane as u64).with_values([unit.m, unit.s, unit.a, unit.b]));
    let mut layer = couplings.silent();
    let mut draws = Vec::new();
    while draws.len() < count {
        let mut surprise = Lanes::default();
        sweep.run_at(level, &mut layer, &mut streams, Some(&mut surprise));
        for lane in 0..LANES {
            let output = unit.output(layer.states[0][lane].into());
            assert!((f64::from(layer.outputs[0][lane]) - output).abs() <= 1e-6 * (1.0 + output.abs()));
            draws.push((layer.states[0][lane].into(), surprise[lane].into()));
        }
    }
    draws.sort_by(|a: &(f64, f64), b| a.0.total_cmp(&b.0));
    draws
}

fn assert_matches_quadrature(level: Level, unit: Unit, count: usize) {
    let (draws, exact) = (vector_draws(level, unit, count), unit.quadrature());
    let n = draws.len() as f64;
    for (rank, &(y, surprise)) in draws.iter().enumerate() {
        // A draw stands for every real number that rounds to it.
        let rounding = y.abs() * f64::from(f32::EPSILON);
        let (low, high) = (exact.cdf(y - rounding), exact.cdf(y + rounding));
        let gap = (low - rank as f64 / n).max(rank as f64 / n - high);
        assert!(gap * n.sqrt() < KOLMOGOROV_LIMIT, "{unit:?}: off by {gap} at {y}");
        let expected = exact.log_normaliser - unit.log_density(y);
        // Draws at the ends of a piece rest on the last few bits of their uniform number.
        let from_end = low.min(1.0 - high).min((low - exact.cdf(0.0)).abs()).max(0.0);
        let coarseness = 4.0 * f64::from(f32::EPSILON) / from_end;
        assert!(
            (surprise - expected).abs() < 0.01 + coarseness,
            "{unit:?}: surprise {surprise}, not {expected}, at {y}"
        );
    }
}

#[test]
fn draws_match_quadrature_from_the_far_left_tail_to_the_far_right() {
    for activation in &kinds() {
        for (s, a) in [(1.0, 1e-9), (1.0, 3.0), (0.3, 100.0), (5.0, 0.1)] {
            for m in [-60.0, -9.0, -2.0, 0.0, 0.5, 3.0, 8.5, 60.0] {
                for b in [-3000.0, -90.0, -12.0, -1.0, 0.0, 2.0, 50.0, 300.0] {
                    assert_matches_quadrature(Level::new(), Unit { activation, m: m * s, s, a, b }, 10_000);
                }
            }
        }
    }
}

#[test]
fn draws_are_right_when_two_far_pieces_compete() {
    // Both pieces hold their means, at depths where their masses overflow f32 and f64.
    let both_deep = Unit { activation: &Rectified, m: -40.0, s: 1.0, a: 3.0, b: 120.0 };
    // Neither does, on either side of the change of method.
    let both_tails =
        [6.4, 6.6, 12.0, 300.0].map(|m| Unit { activation: &Rectified, m, s: 1.0, a: 3.0, b: -3.0 * m });
    for unit in both_tails.into_iter().chain([both_deep]) {
        let below = unit.quadrature().cdf(0.0);
        assert!((0.2..0.8).contains(&below));
        assert_matches_quadrature(Level::new(), unit, 1_000_000);
    }
}

#[test]
fn the_oldest_instruction_set_is_right_too() {
    for activation in &kinds() {
        assert_matches_quadrature(
            Level::baseline(),
            Unit { activation, m: -0.5, s: 1.0, a: 4.0, b: 3.0 },
            100_000,
        );
    }
}

#[test]
fn the_vector_path_agrees_with_the_appendix() {
    const COUNT: usize = 100_000;
    let mut rng = Key::new(0).rng();
    for m in [-3.0, -0.3, 0.2, 4.0] {
        for b in [-20.0, -1.0, 2.0, 12.0] {
            let unit = Unit { activation: &Rectified, m, s: 1.2, a: 5.0, b };
            let mut scalar: Vec<f64> = (0..COUNT).map(|_| unit.appendix_draw(&mut rng)).collect();
            scalar.sort_by(f64::total_cmp);
            for (rank, (y, _)) in vector_draws(Level::new(), unit, COUNT).into_iter().enumerate() {
                let gap = rank.abs_diff(scalar.partition_point(|&other| other < y)) as f64;
                assert!(gap / (2.0 * COUNT as f64).sqrt() < KOLMOGOROV_LIMIT, "{unit:?} at {y}");
            }
        }
    }
}

#[test]
fn special_functions_match_double_precision() {
    for step in 1..4000 {
        let x = step as f32 / 100.0;
        let p = normal_cdf(-f64::from(x) / 3.2 + 4.0) as f32;
        let [exp, ln, mills, quantile] = dispatch!(Level::new(), simd => {
            let (x, p) = (Lanes::splat(x).load(simd), Lanes::splat(p).load(simd));
            [special::exp2_negative(-x), special::ln(x), special::mills_ratio(x * 0.5, 1.0), special::upper_quantile(p)]
                .map(|result| { let mut lanes = Lanes::default(); lanes.store(result); f64::from(lanes[0]) })
        });
        let x = f64::from(x);
        assert!((exp * x.exp2() - 1.0).abs() < 4e-6);
        assert!((ln - x.ln()).abs() < 5e-7);
        assert!((mills / (normal_cdf(-x / 2.0) * TAU.sqrt() * (x * x / 8.0).exp()) - 1.0).abs() < 6e-6);
        assert!((normal_cdf(-quantile) / f64::from(p) - 1.0).abs() < 5e-6 * (1.0 + quantile * quantile));
    }
}

#[test]
fn lanes_are_independent_standard_normals() {
    const COUNT: usize = 100_000;
    let mut draws = vec![Lanes::default(); COUNT + 1];
    streams(1).fill_normal(&mut draws);
    // Each lane beside its own next draw, so that lag one is covered too.
    let table =
        Array2::from_shape_fn((2 * LANES, COUNT), |(row, i)| f64::from(draws[i + row / LANES][row % LANES]));
    for ((i, j), sum) in linalg::gram(table.view()).indexed_iter() {
        assert!((sum / COUNT as f64 - f64::from(i == j)).abs() < 6.0 / (COUNT as f64).sqrt());
    }
}

#[test]
fn keys_depend_on_order_and_contents() {
    let key = Key::new(0);
    assert_ne!(key.with(1).with(2), key.with(2).with(1));
    assert_ne!(key.with_values([1.0, 0.0]), key.with_values([0.0, 1.0]));
    assert_eq!(key.with_values([f64::NAN, 0.0]), key.with_values([-f64::NAN, -0.0]));
}

fn random_matrix(rows: usize, columns: usize) -> Array2<f64> {
    let mut rng = Key::new(rows as u64).with(columns as u64).rng();
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0))
}

#[test]
fn packed_weights_match_a_plain_product() {
    for (outputs, inputs) in [(1, 1), (3, 7), (4, 4), (13, 30)] {
        let (matrix, values) = (random_matrix(outputs, inputs), random_matrix(inputs, LANES));
        let lanes: Vec<Lanes> =
            values.outer_iter().map(|row| Lanes::from_fn(|lane| row[lane] as f32)).collect();
        let mut sums = vec![Lanes::default(); outputs];
        Weights::new(matrix.view()).apply(&lanes, &vec![1.0; outputs], &mut sums);
        for ((output, lane), expected) in matrix.dot(&values).indexed_iter() {
            assert!((f64::from(sums[output][lane]) - 1.0 - expected).abs() < 1e-5);
        }
    }
}

#[test]
fn linear_algebra_takes_any_layout() {
    let close = |a: Array2<f64>, b: Array2<f64>| assert!((a - b).iter().all(|gap| gap.abs() < 1e-9));
    let source = random_matrix(12, 14);
    for a in [source.view(), source.slice(s![..;-2, 1..]), source.slice(s![..7, ..5]).reversed_axes()] {
        let square = a.dot(&a.t());
        close(linalg::product(a, a.t()), square.clone());
        close(linalg::gram(a), square.clone());
        close(square.dot(&linalg::Cholesky::new(square.view()).unwrap().solve(a)), a.to_owned());
        let (values, vectors) = linalg::symmetric_eigen(square.view()).unwrap();
        assert!(values[0] > values[1]);
        close((&vectors * &values).dot(&vectors.t()), square);
    }
    assert!(linalg::Cholesky::new(array![[1.0, 2.0], [2.0, 1.0]].view()).is_none());
}

#[test]
fn a_wide_layer_gives_the_draws_of_a_plain_sweep() {
    const UNITS: usize = 150;
    let mut weights = random_matrix(UNITS, 20) * 0.3;
    weights.row_mut(40).fill(0.0);
    let lateral = linalg::gram(weights.view());
    let drive: Vec<_> =
        weights.outer_iter().map(|row| Lanes::from_fn(|lane| 5.0 * row[lane % 20] as f32)).collect();
    let (means, complete) = (vec![Lanes::splat(-0.5); UNITS], LowRank::default());
    let couplings = Couplings::new(Rectified, vec![1.0; UNITS], lateral.view());
    let wide = Sweep { couplings: &couplings, missing: &complete, means: &means, drive: &drive, heed: 1.0 };
    let mut layer = couplings.silent();
    wide.run(&mut layer, &mut streams(0), None);
    let (mut outputs, mut same_streams) = (layer.outputs.clone(), streams(1));
    wide.run(&mut layer, &mut streams(1), None);

    for unit in 0..UNITS {
        let others = |lane: usize| {
            (0..UNITS)
                .filter(|&k| k != unit)
                .map(|k| lateral[(unit, k)] as f32 * outputs[k][lane])
                .sum::<f32>()
        };
        let drive = [Lanes::from_fn(|lane| drive[unit][lane] - others(lane))];
        let couplings = Couplings::new(Rectified, vec![1.0], lateral.slice(s![unit..=unit, unit..=unit]));
        let mut alone = couplings.silent();
        Sweep { couplings: &couplings, drive: &drive, ..wide }.run(&mut alone, &mut same_streams, None);
        for lane in 0..LANES {
            assert!((alone.states[0][lane] - layer.states[unit][lane]).abs() < 1e-3, "unit {unit}");
        }
        outputs[unit] = layer.outputs[unit];
    }
}

fn assert_panels_match_plain_sums<T: Real>() {
    let (rows, centres) = (random_matrix(13, 37), random_matrix(21, 37) + 0.25);
    let (flat, mut list) = (rows.mapv(T::of).into_flat().to_vec(), (0..13).rev().collect::<Vec<u32>>());
    let (panels, mut seen) = (0..21_usize.div_ceil(T::WIDTH), 0);
    let mut check = |scale: f64, panel: usize, row: usize, distances: &[T], least: T| {
        for (distance, centre) in distances.iter().zip(centres.outer_iter().skip(panel * T::WIDTH)) {
            assert!(
                (distance.wide() * scale / (&rows.row(row) - &centre).pow2().sum() - 1.0).abs()
                    < 50.0 * T::ROUNDING
            );
            assert!(least <= *distance && distances.contains(&least));
            seen += 1;
        }
    };
    Centres::new(21, 37, |one, column| centres[(one, column)]).distances(
        panels.clone(),
        &flat,
        &list,
        &mut |a, b, c: &[T], d| check(1.0, a, b, c, d),
    );
    let ellipsoids = Ellipsoids::new(
        ndarray::Array1::zeros(21).view(),
        centres.view(),
        Array2::from_elem((21, 37), 4.0).view(),
    );
    ellipsoids.distances(panels, &flat, &list, &mut |a, b, c: &[T], d| check(4.0, a, b, c, d));
    assert_eq!(seen, 2 * 13 * 21);

    let lower =
        random_matrix(37, 37) * Array2::from_shape_fn((37, 37), |(row, column)| f64::from(column <= row));
    let (mut totals, mut limits) = ([T::of(0.0); 13], [T::of(1e9); 13]);
    limits[4] = T::of(0.0);
    Whitener::new(lower.view(), centres.row(0)).add_distances(&flat, &mut list, &mut totals, &limits);
    assert!(list.len() == 12 && !list.contains(&4));
    for row in list.into_iter().map(|row| row as usize) {
        assert!(
            (totals[row].wide() / lower.dot(&(&rows.row(row) - &centres.row(0))).pow2().sum() - 1.0).abs()
                < 200.0 * T::ROUNDING
        );
    }
}

#[test]
fn panels_match_plain_sums() {
    assert_panels_match_plain_sums::<f32>();
    assert_panels_match_plain_sums::<f64>();
}

#[test]
fn leading_eigenvectors_are_those_of_the_whole_spectrum() {
    let axes = linalg::more_columns(Array2::zeros((300, 0)).view(), 300, None);
    // A decaying spectrum with a triple eigenvalue, and one of rank two.
    for spectrum in [|i: usize| 1.0 / (i.max(2) as f64), |i: usize| f64::from(i < 2)] {
        let matrix = linalg::gram((&axes * &ndarray::Array1::from_shape_fn(300, spectrum).sqrt()).view());
        let (values, vectors) = linalg::leading_eigen(matrix.view(), 5, 1e-10).unwrap();
        assert!(values.iter().enumerate().all(|(i, value)| (value - spectrum(i)).abs() < 1e-12));
        assert!((matrix.dot(&vectors) - &vectors * &values).abs().sum() < 1e-8);
        assert!((vectors.t().dot(&vectors) - Array2::<f64>::eye(5)).abs().sum() < 1e-10);
    }
}

#[test]
fn single_precision_decay_and_logarithm_are_good_to_rounding() {
    use crate::Real;
    for x in (0..5000).map(|step| step as f32 / 100.0) {
        // The argument's own rounding grows with it.
        assert!((x.decay().wide() / x.wide().decay() - 1.0).abs() < 4e-7 * (1.0 + x.wide()), "{x}");
        let y = (x - 25.0).exp();
        assert!((y.logarithm().wide() - y.wide().ln()).abs() < 2e-7 * (1.0 + y.wide().ln().abs()), "{y}");
    }
}

//! Which terms join each pool, and their weights.
//!
//! ```text
//! correlation of a term with the response = sin(pi/2 mean of (sign term) (sign response))
//! ```
//!
//! This is exact for a Gaussian and for mixtures of its scales. A filter that overlaps the response's own is
//! nearly a copy of it, so its square predicts well even on white noise, and dividing by it would leave little
//! but a sign. Such terms stay out.

use std::{f64::consts::FRAC_PI_2, ops::Range};

use barlow_kernels::{paired_sum, vectorised};
use ndarray::{Array1, Array2, Axis, s};

use super::{
    Pooling, Weights,
    likelihood::Problem,
    terms::{Census, Terms},
};
use crate::{Result, Run, analysis::Responses, model::check_result_size};

/// A square below this share of its mean counts as zero, as single precision would be slow with it.
const NEGLIGIBLE: f64 = 1e-20;

/// The terms at sites drawn from all recordings alike.
fn sample(
    recordings: &[Responses],
    level: usize,
    pooling: &Pooling,
    energy: &Array1<f64>,
    census: Census,
    run: &Run,
) -> Result<Array2<f64>> {
    let sites = |recording: &Responses| recording.levels[level].len() / census.channels;
    let all: usize = recordings.iter().map(sites).sum();
    let (count, mut rng) = (all.min(pooling.samples), run.key("normalisation").with(level as u64).rng());
    check_result_size(count, census.len())?;
    let mut drawn = rand::seq::index::sample(&mut rng, all, count).into_vec();
    drawn.sort_unstable();
    let (mut values, mut start) = (Array2::zeros((census.len(), count)), 0);
    let mut wanted = drawn.into_iter().enumerate().peekable();
    for recording in recordings {
        run.proceed()?;
        let (terms, end) = (Terms::new(recording, level, pooling, energy)?, start + sites(recording));
        while let Some((column, site)) = wanted.next_if(|&(_, site)| site < end) {
            values.slice_mut(s![.., column..=column]).assign(&terms.read(site - start..site - start + 1));
        }
        start = end;
    }
    Ok(values)
}

/// Each channel's mean square.
fn energies(recordings: &[Responses], level: usize, channels: usize) -> Array1<f64> {
    let of_channel = |channel: usize| {
        let maps = || recordings.iter().map(|recording| recording.levels[level].index_axis(Axis(0), channel));
        let sum: f64 = maps().map(|map| map.fold(0.0, |sum, x| sum + x * x)).sum();
        sum / maps().map(|map| map.len()).sum::<usize>() as f64
    };
    (0..channels).map(of_channel).collect()
}

fn row(array: &Array2<f32>, index: usize) -> &[f32] {
    array.row(index).to_slice().expect("made row by row")
}

pub(super) fn learn(recordings: &[Responses], level: usize, pooling: &Pooling, run: &Run) -> Result<Weights> {
    let channels = |level: usize| recordings[0].levels.get(level).map(|level| level.dim().0);
    let census = Census::new(pooling, channels(level).unwrap_or(0), channels(level + 1))?;
    let energy = energies(recordings, level, census.channels);
    let mut values = sample(recordings, level, pooling, &energy, census, run)?;
    let signs = values.slice(s![..census.linear(), ..]).mapv(|x| f32::from(x > 0.0) - f32::from(x < 0.0));
    values.mapv_inplace(|x| x * x);
    let means = values.mean_axis(Axis(1)).expect("at least one site");
    let squares = Array2::from_shape_fn(values.dim(), |(term, site)| {
        Some(values[(term, site)] / means[term]).filter(|&share| share > NEGLIGIBLE).unwrap_or(0.0) as f32
    });
    let correlation = |a: usize, b: usize| {
        let agreement = vectorised(
            #[inline(always)]
            || paired_sum(row(&signs, a), row(&signs, b), |a, b| a * b),
        );
        (FRAC_PI_2 * f64::from(agreement) / signs.ncols() as f64).sin()
    };
    let of_channel = |channel: Range<usize>| {
        let (own, mut found) = (census.own(channel.start), Array2::zeros((2, census.len())));
        if !means[own].is_normal() {
            // A silent channel stays silent, whatever it is divided by.
            found[(0, census.len() - 1)] = energy.mean().filter(|mean| mean.is_normal()).unwrap_or(1.0);
            return Ok(found);
        }
        let is_apart =
            |term: usize| term >= census.linear() || correlation(term, own).abs() <= pooling.overlap;
        let pooled: Vec<_> = (0..census.len())
            .filter(|&term| term != own && means[term].is_normal() && is_apart(term))
            .collect();
        let terms = pooled.iter().map(|&term| row(&squares, term)).collect();
        let [weights, exposure] = Problem { terms, target: row(&squares, own) }.solve(run)?;
        for (place, &term) in pooled.iter().enumerate() {
            let units = means[own] / means[term];
            [found[(0, term)], found[(1, term)]] = [weights[place] * units, exposure[place] / units];
        }
        Ok(found)
    };
    let [mut weights, mut exposure] = [(); 2].map(|()| Array2::zeros((census.channels, census.len())));
    run.for_blocks("learning pools", census.channels, 1, of_channel, |channel, found| {
        weights.row_mut(channel.start).assign(&found.row(0));
        exposure.row_mut(channel.start).assign(&found.row(1));
    })?;
    Ok(Weights { weights, exposure, energy })
}

//! Annealing from a standard normal to any smooth density, by Hamiltonian moves with a chain in each lane.
//!
//! ```text
//! f_b(u)  =  N(u; 0, I) exp(b e(u))
//! ```
//!
//! A move kicks the momentum by the slope of `b e`, follows the Gaussian's own circles exactly, and kicks again. Most of
//! the momentum carries over to the next temperature, so that one slope a step is enough.

use barlow_kernels::{Key, LANES, Lanes, Streams, vectorised};

use super::anneal::{Path, log_weights, round_trip};
use crate::{
    Result, Run,
    model::{Estimate, Method, ScoreOptions},
};

/// Moves that tune the step before any are weighed, and the share of them that should be kept. A refusal turns the
/// momentum round, so it must be rare.
const TUNING_MOVES: usize = 12;
const KEPT: f32 = 0.8;

/// The widest turn of one move, in radians.
const WIDEST: f32 = 1.2;

/// The function `e`.
pub(crate) trait Tilt {
    fn dimensions(&self) -> usize;

    /// Its value in each lane. It sets `slopes` to its gradient.
    fn at(&mut self, position: &[Lanes], slopes: &mut [Lanes]) -> Lanes;
}

#[derive(Clone)]
struct Point {
    position: Vec<Lanes>,
    momentum: Vec<Lanes>,
    slopes: Vec<Lanes>,
    tilt: Lanes,
}

struct Particles<'a, T> {
    tilt: &'a mut T,
    streams: Streams,
    point: Point,
    proposal: Point,
    step: f32,
}

impl<T: Tilt> Particles<'_, T> {
    fn scatter(&mut self) {
        let Point { position, momentum, slopes, tilt } = &mut self.point;
        self.streams.fill_normal(position);
        self.streams.fill_normal(momentum);
        *tilt = self.tilt.at(position, slopes);
    }

    /// One move, and the share of the lanes that took it.
    #[inline(always)]
    fn advance(&mut self, coldness: f32) -> f32 {
        let Self { point, proposal, .. } = self;
        let ((sin, cos), kick, keep) =
            (self.step.sin_cos(), 0.5 * self.step * coldness, (-0.5 * self.step).exp());
        let (renew, mut heat) = ((1.0 - keep * keep).sqrt(), Lanes::default());
        self.streams.fill_normal(&mut proposal.momentum);
        for index in 0..point.position.len() {
            let (position, slope, noise) =
                (point.position[index], point.slopes[index], proposal.momentum[index]);
            let momentum = Lanes::from_fn(|lane| keep * point.momentum[index][lane] + renew * noise[lane]);
            let kicked = Lanes::from_fn(|lane| momentum[lane] + kick * slope[lane]);
            heat = Lanes::from_fn(|lane| heat[lane] + kick * slope[lane] * (momentum[lane] + kicked[lane]));
            proposal.position[index] = Lanes::from_fn(|lane| cos * position[lane] + sin * kicked[lane]);
            proposal.momentum[index] = Lanes::from_fn(|lane| cos * kicked[lane] - sin * position[lane]);
            point.momentum[index] = momentum;
        }
        proposal.tilt = self.tilt.at(&proposal.position, &mut proposal.slopes);
        for (momentum, slope) in proposal.momentum.iter_mut().zip(&proposal.slopes) {
            let kicked = Lanes::from_fn(|lane| momentum[lane] + kick * slope[lane]);
            heat = Lanes::from_fn(|lane| heat[lane] + kick * slope[lane] * (momentum[lane] + kicked[lane]));
            *momentum = kicked;
        }

        let mut kept = Lanes::default();
        for (lane, uniform) in self.streams.uniforms(LANES).enumerate() {
            let gain = coldness * (proposal.tilt[lane] - point.tilt[lane]) - 0.5 * heat[lane];
            kept[lane] = f32::from(gain > 0.0 || uniform < gain.exp());
        }
        take(std::slice::from_mut(&mut point.tilt), &[proposal.tilt], &kept, 1.0);
        take(&mut point.position, &proposal.position, &kept, 1.0);
        take(&mut point.slopes, &proposal.slopes, &kept, 1.0);
        take(&mut point.momentum, &proposal.momentum, &kept, -1.0);
        kept.iter().sum::<f32>() / LANES as f32
    }

    fn moved(&mut self, coldness: f32) -> f32 {
        vectorised(
            #[inline(always)]
            || self.advance(coldness),
        )
    }
}

/// The new values where they are kept, and the old ones times `sign` elsewhere.
#[inline(always)]
fn take(old: &mut [Lanes], new: &[Lanes], kept: &Lanes, sign: f32) {
    for (old, new) in old.iter_mut().zip(new) {
        for lane in 0..LANES {
            old[lane] = if kept[lane] > 0.0 { new[lane] } else { sign * old[lane] };
        }
    }
}

impl<T: Tilt> Path for Particles<'_, T> {
    fn chain_count(&self) -> usize {
        LANES
    }

    /// The start is already near the end.
    fn coldness(&self, share: f64) -> f64 {
        share
    }

    fn weigh(&mut self, from: f64, to: f64, log_weights: &mut [f64]) {
        log_weights
            .iter_mut()
            .zip(self.point.tilt.0)
            .for_each(|(sum, tilt)| *sum += (to - from) * f64::from(tilt));
    }

    fn sweep(&mut self, coldness: f64) {
        self.moved(coldness as f32);
    }

    fn resample(&mut self, chains: &[usize]) {
        let Point { position, slopes, tilt, .. } = &mut self.point;
        for lanes in position.iter_mut().chain(slopes).chain([tilt]) {
            *lanes = Lanes::from_fn(|lane| lanes[chains[lane]]);
        }
    }
}

/// `ln Z_1`
pub(crate) fn log_mass(
    tilt: &mut impl Tilt,
    options: &ScoreOptions,
    key: Key,
    run: &Run,
) -> Result<Estimate> {
    let zeros = vec![Lanes::default(); tilt.dimensions()];
    let (steps, is_reversed) =
        (options.n_steps.unwrap_or(30 + zeros.len()), options.method == Some(Method::Reverse));
    let point =
        Point { position: zeros.clone(), momentum: zeros.clone(), slopes: zeros, tilt: Lanes::default() };
    let mut particles =
        Particles { tilt, streams: Streams::of(key), proposal: point.clone(), point, step: 0.5 };
    particles.scatter();
    for _ in 0..TUNING_MOVES {
        particles.step = (particles.step * (particles.moved(1.0) - KEPT).exp()).min(WIDEST);
    }
    let mut logs = Vec::new();
    while logs.len() < options.n_samples.unwrap_or(LANES) {
        particles.scatter();
        logs.extend(if is_reversed {
            round_trip(&mut particles, LANES, steps, run)
        } else {
            log_weights(&mut particles, steps, false, run)
        }?);
    }
    Ok(Estimate::annealed(&logs, is_reversed))
}

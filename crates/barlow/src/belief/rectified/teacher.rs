//! Examples for the bottom-up guesses: what Gibbs sampling makes of some rows, and the net's own dreams.

use barlow_kernels::{Key, LANES, Lanes, LayerState};
use ndarray::{Array2, Axis, s};

use super::{
    chains::{Chains, Tile},
    guess::{Examples, Guess, Guesser, linear_code},
    sampler::{Affine, Sampler, lane_streams},
};
use crate::{Result, Run, learn::Population};

/// A guess learns from this many cases for each unit of the widest layer, within these limits. A later batch of a stream gives a quarter as many.
const CASES_PER_UNIT: usize = 32;
const CASES: [usize; 2] = [1024, 16_384];

/// Sweeps from the prior or from a guess, and then those that are averaged.
const WARM_UP: [usize; 2] = [40, 12];
const AVERAGED: usize = 8;

/// How far one batch of a stream moves a guess.
const STREAM_SHARE: f64 = 0.25;

/// What a net has learned of where to start its chains.
#[derive(Clone, Debug)]
pub(super) struct Guesses {
    pub from_data: Guess,
    /// From the data and the frame before.
    pub from_previous: Option<Guess>,
}

/// A case in each of the first `count` lanes.
struct Cases {
    count: usize,
    codes: Vec<Lanes>,
    targets: Vec<Vec<Lanes>>,
    previous: Vec<LayerState>,
}

pub(super) struct Teacher<'a> {
    sampler: &'a Sampler<'a>,
    code: Affine,
    /// Where chains start, if not at the prior.
    guesser: Option<Guesser>,
    wanted: usize,
    key: Key,
    run: &'a Run<'a>,
}

impl<'a> Teacher<'a> {
    /// `known` is what earlier batches taught.
    pub fn new(sampler: &'a Sampler, known: Option<&Guesses>, key: Key, run: &'a Run) -> Result<Self> {
        let widest = sampler.net.hidden().into_iter().fold(1, usize::max);
        let guesser = known.map(|known| Guesser::new(&known.from_data, sampler)).transpose()?;
        let wanted =
            (CASES_PER_UNIT * widest).clamp(CASES[0], CASES[1]) / if known.is_some() { 4 } else { 1 };
        Ok(Self { sampler, code: linear_code(sampler)?, guesser, wanted, key, run })
    }

    /// A guess for a net that has seen no data.
    pub fn in_sleep(&self) -> Result<Guess> {
        let (net, mut guess) = (&self.sampler.net, Guess::untaught(&self.sampler.net)?);
        guess.teach(net, examples(&self.dreams(self.wanted)), 1.0, self.run)?;
        Ok(guess)
    }

    /// Better guesses than the `known` ones.
    pub fn teach(
        &self,
        known: Option<&Guesses>,
        population: &Population,
        is_temporal: bool,
    ) -> Result<Guesses> {
        let (net, rows) = (&self.sampler.net, population.rows());
        let share = if known.is_some() { STREAM_SHARE } else { 1.0 };
        let mut chosen = if population.len() > self.wanted {
            population.draw(self.wanted, self.key)
        } else {
            population.all()
        };
        let is_whole = |row: &usize| !self.sampler.preparation.has_gaps(rows.read(&[*row]).row(0));
        chosen.retain(is_whole);
        let mut cases =
            self.each(chosen.len(), |some, key| Ok(self.settle(population, &chosen[some], key)?.0))?;
        cases.extend(self.dreams(self.wanted - chosen.len()));
        let mut from_data =
            known.map_or_else(|| Guess::untaught(net), |known| Ok(known.from_data.clone()))?;
        from_data.teach(net, examples(&cases), share, self.run)?;
        if !is_temporal {
            return Ok(Guesses { from_data, from_previous: None });
        }

        let pair = |&row: &usize| Some((row, rows.successor(row).filter(is_whole)?));
        let (earlier, later): (Vec<usize>, Vec<usize>) = chosen.iter().filter_map(pair).unzip();
        let cases = self.each(earlier.len(), |some, key| {
            let previous = self.settle(population, &earlier[some.clone()], key.named("earlier"))?.1;
            Ok(Cases { previous, ..self.settle(population, &later[some], key.named("later"))?.0 })
        })?;
        let mut guess =
            known.and_then(|known| known.from_previous.clone()).unwrap_or_else(|| from_data.with_memory());
        if !cases.is_empty() {
            guess.teach(net, examples(&cases), share, self.run)?;
        }
        Ok(Guesses { from_data, from_previous: Some(guess) })
    }

    fn each(
        &self,
        count: usize,
        work: impl Fn(std::ops::Range<usize>, Key) -> Result<Cases> + Sync,
    ) -> Result<Vec<Cases>> {
        let (mut all, work) =
            (Vec::new(), |some: std::ops::Range<usize>| work(some.clone(), self.key.with(some.start as u64)));
        self.run.for_blocks("learning to guess", count, LANES, work, |_, cases| all.push(cases))?;
        Ok(all)
    }

    /// The cases of some rows, and their chains' last states.
    fn settle(&self, population: &Population, rows: &[usize], key: Key) -> Result<(Cases, Vec<LayerState>)> {
        let Self { sampler, run, .. } = self;
        let standard = sampler.preparation.standardise(population.rows(), rows)?;
        let mut tile =
            Tile::new(sampler, standard.view(), sampler.preparation.project(standard.view()).view(), 1);
        let mut targets: Vec<_> = tile.layers.iter().map(|layer| layer.outputs.clone()).collect();
        let mut chains = Chains::new(sampler, &mut tile, lane_streams(key))?;
        chains.begin(self.guesser.as_ref(), WARM_UP[usize::from(self.guesser.is_some())], run)?;
        for _ in 0..AVERAGED {
            chains.advance(1, run)?;
            for (mean, output) in
                targets.iter_mut().flatten().zip(chains.tile.layers.iter().flat_map(|layer| &layer.outputs))
            {
                *mean = Lanes::from_fn(|lane| mean[lane] + output[lane] / AVERAGED as f32);
            }
        }
        Ok((
            Cases { count: rows.len(), codes: self.code.of(&tile.visible), targets, previous: Vec::new() },
            tile.layers,
        ))
    }

    /// A dream's causes are a draw from its posterior.
    fn dreams(&self, count: usize) -> Vec<Cases> {
        let mut streams = lane_streams(self.key.named("dreams"));
        let dream = |_| {
            let layers = self.sampler.imagine(&mut streams);
            let codes = self.code.of(&self.sampler.dream(&layers, &mut streams));
            Cases {
                count: LANES,
                codes,
                targets: layers.into_iter().map(|layer| layer.outputs).collect(),
                previous: Vec::new(),
            }
        };
        (0..count.div_ceil(LANES)).map(dream).collect()
    }
}

fn examples(all: &[Cases]) -> Examples {
    let table = |part: &dyn Fn(&Cases) -> &[Lanes]| {
        let (mut table, mut first) =
            (Array2::zeros((all.iter().map(|cases| cases.count).sum(), part(&all[0]).len())), 0);
        for cases in all {
            let mut rows = table.slice_mut(s![first..first + cases.count, ..]);
            for (mut column, lanes) in rows.axis_iter_mut(Axis(1)).zip(part(cases)) {
                column.assign(&ndarray::aview1(&lanes[..cases.count]));
            }
            first += cases.count;
        }
        table
    };
    Examples {
        codes: table(&|cases| &cases.codes),
        targets: (0..all[0].targets.len()).map(|level| table(&|cases| &cases.targets[level])).collect(),
        previous: (0..all[0].previous.len())
            .map(|level| table(&|cases| &cases.previous[level].outputs))
            .collect(),
    }
}

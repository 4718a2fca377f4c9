//! Running four chains on each of many rows.

use barlow_kernels::{LayerState, Streams};
use ndarray::Array2;

use super::{
    RectifiedGaussianNet,
    chains::{Chains, Tile},
    gaps::Gap,
    guess::Guesser,
    sampler::Sampler,
    teacher::Teacher,
    wires::Wiring,
};
use crate::{
    Data, Error, Result, Run,
    data::{Rows, Sampling},
    model::{InferOptions, Move, Start, Traces, options::Declared},
};

/// The most draws times units, which holds each thread to 1 GB.
const MOST_TRACED: usize = 1 << 25;

/// A shorter warm-up starts from a guess. In a longer one, scattered starts give R-hat more to go on.
const SHORT_WARM_UP: usize = 30;

/// A sequence is cut into runs of this many frames, which are sampled side by side.
const RUN_FRAMES: usize = 64;

/// Draws of every hidden unit for a few rows.
pub(super) struct Drawn {
    pub traces: Traces,
    pub gaps: Vec<(usize, Gap)>,
}

/// What is the same for every row of one call.
pub(super) struct Query<'a> {
    /// With the computed connections, which rows with missing values always use.
    pub sampler: Sampler<'a>,
    /// With connections that were learned or cut short.
    rewired: Option<Sampler<'a>>,
    pub guesser: Option<Guesser>,
    predictor: Option<Guesser>,
    pub rows: Rows<'a>,
    moves: &'a [Move],
    options: &'a InferOptions,
    run: &'a Run<'a>,
}

impl<'a> Query<'a> {
    pub fn new(
        model: &'a RectifiedGaussianNet,
        data: &'a Data,
        options: &'a InferOptions,
        run: &'a Run,
    ) -> Result<Self> {
        options.check()?;
        let RectifiedGaussianNet { net, preparation, guesses, .. } = model;
        let most_draws = MOST_TRACED / model.options.hidden.iter().sum::<usize>();
        if options.n_draws > most_draws {
            return Err(Error::option(
                "n_draws",
                format!("can be at most {most_draws} for a net of this size"),
            ));
        }
        let (rows, sampler) =
            (preparation.rows(data, Sampling::Tiled)?, Sampler::new(net.clone(), preparation));

        let memory = guesses.as_ref().and_then(|guesses| guesses.from_previous.as_ref());
        let quick = if memory.is_some() { Start::Previous } else { Start::Learned };
        let start =
            options.start.unwrap_or(if options.warmup < SHORT_WARM_UP { quick } else { Start::Prior });
        let no_memory =
            || Error::option("start", "can be previous only for a net that was fitted with temporal");
        let predictor = (start == Start::Previous)
            .then(|| Guesser::new(memory.ok_or_else(no_memory)?, &sampler))
            .transpose()?;
        let guesser = (start != Start::Prior).then(|| match guesses {
            Some(guesses) => Guesser::new(&guesses.from_data, &sampler),
            None => run.install(|| {
                Guesser::new(&Teacher::new(&sampler, None, run.key("guess"), run)?.in_sleep()?, &sampler)
            }),
        });

        let cut = model.options.sheet().zip(model.options.lateral_radius);
        let rewired = (cut.is_some() || model.wiring.is_some()).then(|| {
            let mut wiring: Wiring = model.wiring.as_ref().unwrap_or(&sampler.wiring).clone();
            cut.iter().for_each(|(sheet, radius)| sheet.cut(&mut wiring.0[0].lateral, *radius));
            wiring.check_stable(net).map(|()| Sampler::wired(wiring, net.clone(), preparation))
        });
        let rewired = rewired.transpose()?;
        let moves =
            options.moves.as_deref().unwrap_or(if rewired.is_some() { &[] } else { sampler.usual_moves() });
        if rewired.is_some() && moves.iter().any(|&other| matches!(other, Move::Collapse | Move::Tempering)) {
            let problem = "cannot be collapse or tempering, which bypass learned or short-range connections";
            return Err(Error::option("moves", problem));
        }
        Ok(Self { guesser: guesser.transpose()?, sampler, rewired, predictor, rows, moves, options, run })
    }

    /// The rows with nothing missing, and the others.
    pub fn sorted(&self) -> [Vec<usize>; 2] {
        let (all, mut sorted) = ((0..self.rows.len()).collect::<Vec<_>>(), [Vec::new(), Vec::new()]);
        for some in all.chunks(256) {
            for (values, &row) in self.rows.read(some).outer_iter().zip(some) {
                sorted[usize::from(self.sampler.preparation.has_gaps(values))].push(row);
            }
        }
        sorted
    }

    pub fn standard_and_modelled(&self, rows: &[usize]) -> Result<[Array2<f64>; 2]> {
        let standard = self.sampler.preparation.standardise(&self.rows, rows)?;
        let modelled = self.sampler.preparation.project(standard.view());
        Ok([standard, modelled])
    }

    /// Runs the chains of up to [`Traces::ROWS`] rows. `last` has their states in the frame before, if there was one,
    /// and is left with those in this.
    fn draw(&self, rows: &[usize], last: &mut Vec<LayerState>) -> Result<Drawn> {
        let (Self { options, run, .. }, [standard, modelled]) = (self, self.standard_and_modelled(rows)?);
        let mut tile = Tile::new(&self.sampler, standard.view(), modelled.view(), Traces::CHAINS);
        // Keyed by its contents, a row gets the same answer in any company.
        let keys: Vec<_> =
            standard.outer_iter().map(|row| run.key("infer").with_values(row.iter().copied())).collect();
        let streams = Streams::new(|lane| {
            keys[lane / Traces::CHAINS % keys.len()].with((lane % Traces::CHAINS) as u64)
        });
        let is_complete = tile.is_complete();
        let sampler = self.rewired.as_ref().filter(|_| is_complete).unwrap_or(&self.sampler);

        let mut chains = Chains::new(sampler, &mut tile, streams)?;
        chains.moves = self.moves;
        match self.predictor.as_ref().filter(|_| !last.is_empty()) {
            Some(predictor) => {
                predictor.start(&chains.tile.visible, last, &mut chains.tile.layers);
                chains.advance(options.warmup, run)?;
            }
            None => chains.begin(self.guesser.as_ref().filter(|_| is_complete), options.warmup, run)?,
        }
        let mut traces =
            Traces::new(sampler.net.hidden().iter().sum(), options.n_draws.div_ceil(Traces::CHAINS));
        for time in 0..traces.length() {
            chains.advance(options.thin, run)?;
            traces.record(time, chains.tile.layers.iter().flat_map(|layer| &layer.outputs));
        }
        let gaps = chains.gaps;
        *last = tile.layers;
        Ok(Drawn { traces, gaps })
    }

    /// Complete rows as runs of frames, longest first.
    fn runs(&self, complete: &[usize]) -> Vec<Vec<usize>> {
        let mut order = self.rows.in_sequences();
        order.retain(|row| complete.binary_search(row).is_ok());
        let sequences = order.chunk_by(|&a, &b| self.rows.successor(a) == Some(b));
        let mut runs: Vec<_> =
            sequences.flat_map(|rows| rows.chunks(RUN_FRAMES)).map(<[usize]>::to_vec).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
        runs
    }

    /// Draws for the rows in parallel, and gathers what `reduce` makes of each few.
    pub fn each<T: Send>(
        &self,
        [complete, incomplete]: [&[usize]; 2],
        reduce: impl Fn(Drawn) -> T + Sync,
        mut gather: impl FnMut(&[usize], T) + Send,
    ) -> Result<()> {
        let (run, is_temporal) = (self.run, self.predictor.is_some());
        run.install(|| {
            for rows in [if is_temporal { &[] } else { complete }, incomplete] {
                let work =
                    |some: std::ops::Range<usize>| self.draw(&rows[some], &mut Vec::new()).map(&reduce);
                run.for_blocks("inferring", rows.len(), Traces::ROWS, work, |some, result| {
                    gather(&rows[some], result)
                })?;
            }
            let runs = if is_temporal { self.runs(complete) } else { Vec::new() };
            let work = |some: std::ops::Range<usize>| {
                let (runs, mut last) = (&runs[some], Vec::new());
                let frame = |time: usize| {
                    let rows: Vec<usize> = runs.iter().filter_map(|run| run.get(time).copied()).collect();
                    self.draw(&rows, &mut last).map(|drawn| (rows, reduce(drawn)))
                };
                (0..runs[0].len()).map(frame).collect::<Result<Vec<_>>>()
            };
            run.for_blocks("inferring", runs.len(), Traces::ROWS, work, |_, frames| {
                frames.into_iter().for_each(|(rows, result)| gather(&rows, result))
            })
        })
    }
}

//! Putting rows to a stack: in one pass where that serves, and else by Markov chains.

use barlow_kernels::{Lanes, Real, binary::Padded};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use rand::{Rng, RngExt};

use super::{Chains, Scores, Stack, row_key};
use crate::{
    Error, Result,
    learn::anneal::cool,
    model::{Completion, Estimate, Latent, Reader, Request, Sampled, Traces},
    prepare::{Batch, Preparation},
};

/// The most draws times units, which holds each thread to 1 GB.
const MOST_TRACED: usize = 1 << 26;

pub(super) struct Sampler<'a> {
    stack: &'a Stack,
    preparation: &'a Preparation,
    request: &'a Request<'a>,
    scores: Option<Scores<'a>>,
}

impl<'a> Sampler<'a> {
    pub fn new(stack: &'a Stack, preparation: &'a Preparation, request: &'a Request) -> Result<Self> {
        let most_draws = MOST_TRACED / stack.units();
        if request.infer.n_draws > most_draws {
            return Err(Error::option(
                "n_draws",
                format!("can be at most {most_draws} for a net of this size"),
            ));
        }
        Ok(Self { stack, preparation, request, scores: None })
    }

    fn rows<T: Real>(&self, batch: &Batch<T>) -> Result<Padded> {
        Ok(Padded::of(batch.with_gaps(self.preparation)?.view()))
    }

    fn draws_in_chain(&self) -> usize {
        self.request.infer.n_draws.div_ceil(Traces::CHAINS)
    }

    /// Shows `record` the chains of one row at each draw.
    fn follow(
        &self,
        rows: &Padded,
        row: usize,
        mut record: impl FnMut(usize, &mut dyn Chains),
    ) -> Result<()> {
        let Request { run, infer, .. } = self.request;
        let (engine, key, row) = (&self.stack.engine, row_key(run, rows.row(row)), rows.select(row..row + 1));
        if let Some(draw) = engine.exact_draws(&row)? {
            (0..self.draws_in_chain())
                .for_each(|time| record(time, &mut *draw(Traces::CHAINS, key.with(time as u64))));
            return run.proceed();
        }
        let mut chains = engine.chains(&row, Traces::CHAINS, key);
        let cooling = 2 * infer.warmup / 3;
        cool(&mut *chains, cooling, run)?;
        for time in 0..self.draws_in_chain() {
            for _ in 0..infer.thin + if time == 0 { infer.warmup - cooling } else { 0 } {
                run.proceed()?;
                chains.sweep(1.0);
            }
            record(time, &mut *chains);
        }
        Ok(())
    }

    fn summarise(&self, rows: &Padded, row: usize) -> Result<Sampled> {
        // A trace's lanes hold the chains of several units.
        let (units, infer) = (self.stack.units(), &self.request.infer);
        let mut now = vec![Lanes::default(); units.div_ceil(Traces::ROWS)];
        let mut traces = Traces::new(now.len(), self.draws_in_chain());
        self.follow(rows, row, |time, chains| {
            for chain in 0..Traces::CHAINS {
                for (unit, &state) in chains.causes().iter().flat_map(|layer| layer.row(chain)).enumerate() {
                    now[unit / Traces::ROWS][unit % Traces::ROWS * Traces::CHAINS + chain] = state;
                }
            }
            traces.record(time, now.iter());
        })?;
        let draw = |(draw, unit): (usize, usize)| traces.draw(unit % Traces::ROWS, unit / Traces::ROWS, draw);
        Ok(Sampled {
            row,
            units: (0..now.len()).flat_map(|group| traces.summarise(group)).take(units).collect(),
            draws: Array2::from_shape_fn((if infer.keep_draws { infer.n_draws } else { 0 }, units), draw),
        })
    }
}

impl<T: Real> Reader<T> for Sampler<'_> {
    fn normalise(&mut self, some: &(dyn Fn(usize) -> Result<Batch<T>> + Sync)) -> Result<f64> {
        let (Stack { layers, engine }, Request { run, score, .. }) = (self.stack, self.request);
        let (scores, error) = engine.scores(layers, score, &|count| self.rows(&some(count)?), run)?;
        self.scores = Some(scores);
        Ok(error)
    }

    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>> {
        let rows = batch.with_gaps(self.preparation)?;
        if let Some(value) =
            rows.iter().find(|&&x| x > 0.0 && x < 1.0).filter(|_| self.stack.layers.variances.is_none())
        {
            return Err(Error::Model(format!(
                "the data holds {value}, but only 0 and 1 have a likelihood; round it, or fit with binarize"
            )));
        }
        let mut estimates = self.scores.as_ref().expect("normalised first")(rows.view())?;
        for (row, _) in batch.gaps.iter().filter(|gap| gap.1.iter().all(|x| x.is_nan())) {
            estimates[*row] = Estimate::exact(0.0);
        }
        Ok(estimates)
    }

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        let rows = self.rows(batch)?;
        let passed = self.stack.engine.one_pass(&rows);
        let mut codes =
            passed.as_ref().map_or_else(|| Array2::zeros((batch.len(), self.stack.code_len())), Padded::wide);
        for row in (0..batch.len()).filter(|&row| passed.is_none() || batch.gap(row).is_some()) {
            let mut code = codes.row_mut(row);
            code.fill(0.0);
            self.follow(&rows, row, |_, chains| {
                for chain in 0..Traces::CHAINS {
                    code.iter_mut()
                        .zip(chains.causes()[0].row(chain))
                        .for_each(|(sum, &state)| *sum += f64::from(state));
                }
            })?;
            code /= (Traces::CHAINS * self.draws_in_chain()) as f64;
        }
        Ok(codes)
    }

    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        let (engine, rows) = (&self.stack.engine, self.rows(batch)?);
        let exact = engine.is_factorial().then(|| engine.one_pass(&rows)).flatten();
        let chances =
            exact.map_or_else(|| Array2::zeros((batch.len(), self.stack.units())), |chances| chances.wide());
        Ok([chances.clone(), chances.mapv(|chance| (chance * (1.0 - chance)).sqrt()), chances])
    }

    fn sampled(&self, batch: &Batch<T>) -> Result<Vec<Sampled>> {
        let (rows, is_factorial) = (self.rows(batch)?, self.stack.engine.is_factorial());
        (0..batch.len())
            .filter(|&row| !is_factorial || batch.gap(row).is_some())
            .map(|row| self.summarise(&rows, row))
            .collect()
    }

    fn draws(
        &self,
        _: &Batch<T>,
        _: usize,
        [chances, _]: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        Ok(Array2::from_shape_fn((count, chances.len()), |(_, unit)| {
            f64::from(rng.random::<f64>() < chances[unit])
        }))
    }

    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        let (rows, draws) = (self.rows(batch)?, (Traces::CHAINS * self.draws_in_chain()) as f64);
        let complete = |(row, standard): &(usize, Array1<f64>)| {
            let (places, mut all): (Vec<_>, _) =
                ((0..standard.len()).filter(|&place| standard[place].is_nan()).collect(), Vec::new());
            self.follow(&rows, *row, |_, chains| {
                let predictions = chains.predictions();
                (0..Traces::CHAINS).for_each(|chain| {
                    all.extend(places.iter().map(|&place| f64::from(predictions.row(chain)[place])))
                });
            })?;
            let part = |means: ArrayView1<f64>| Completion {
                share: draws.recip(),
                variances: match &self.stack.layers.variances {
                    Some(variances) => places.iter().map(|&place| variances[place]).collect(),
                    None => means.mapv(|chance| chance * (1.0 - chance)),
                },
                means: means.to_owned(),
            };
            let all = ArrayView2::from_shape((draws as usize, places.len()), &all).expect("sized to fit");
            Ok(all.outer_iter().map(part).collect())
        };
        batch.gaps.iter().map(complete).collect()
    }
}

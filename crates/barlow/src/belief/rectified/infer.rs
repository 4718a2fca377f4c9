//! Using a fitted net: posteriors, imputation and generated rows.

use std::ops::Range;

use barlow_kernels::{LANES, Lanes, Streams, linalg::product};
use ndarray::{Array2, Array3, ArrayView2, Axis, s};

use super::{
    RectifiedGaussianNet,
    gaps::Gap,
    sampler::{Sampler, Tile, lane_streams},
};
use crate::{
    Data, Error, Result, Run,
    data::{Rows, Sampling},
    model::{
        Impute, Imputed, Infer, InferOptions, LayerPosterior, Posterior, Sample, Samples, Traces,
        check_result_size, options::Declared,
    },
};

/// The most draws times units, which holds each thread to 1 GB.
const MOST_TRACED: usize = 1 << 25;

/// Draws of every hidden unit for a few rows.
struct Drawn {
    traces: Traces,
    gaps: Vec<(usize, Gap)>,
}

/// What is the same for every row of one call.
struct Query<'a> {
    sampler: Sampler<'a>,
    rows: Rows<'a>,
    options: &'a InferOptions,
    run: &'a Run<'a>,
}

impl Query<'_> {
    /// Runs the chains of up to [`Traces::ROWS`] rows.
    fn draw(&self, indices: &[usize]) -> Result<Drawn> {
        let Self { sampler, options, run, .. } = self;
        let standard = sampler.preparation().standardise(&self.rows, indices)?;
        let modelled = sampler.preparation().project(standard.view());
        let mut tile = Tile::new(sampler, standard.view(), modelled.view(), Traces::CHAINS);
        // Keyed by its contents, a row gets the same answer in any company.
        let keys: Vec<_> =
            standard.outer_iter().map(|row| run.key("infer").with_values(row.iter().copied())).collect();
        let streams = Streams::new(|lane| {
            keys[lane / Traces::CHAINS % keys.len()].with((lane % Traces::CHAINS) as u64)
        });

        let mut chains = sampler.chains(&mut tile, streams)?;
        chains.warm_up(options.warmup, run)?;
        let mut traces =
            Traces::new(sampler.net.hidden().iter().sum(), options.n_draws.div_ceil(Traces::CHAINS));
        for time in 0..traces.length() {
            run.proceed()?;
            (0..options.thin).for_each(|_| chains.sweep());
            traces.record(time, chains.tile.layers.iter().flat_map(|layer| &layer.outputs));
        }
        Ok(Drawn { traces, gaps: chains.gaps })
    }

    /// Draws for the rows at `indices`, in parallel, and gathers what `reduce` makes of them.
    fn each<T: Send>(
        &self,
        indices: &[usize],
        reduce: impl Fn(Drawn) -> T + Sync,
        gather: impl FnMut(Range<usize>, T) + Send,
    ) -> Result<()> {
        let work = |block: Range<usize>| self.draw(&indices[block]).map(&reduce);
        self.run.install(|| self.run.for_blocks("inferring", indices.len(), Traces::ROWS, work, gather))
    }

    fn all(&self) -> Vec<usize> {
        (0..self.rows.len()).collect()
    }
}

/// Extreme parameters can overflow single precision, and that must not pass for an answer.
fn check_finite<'a>(values: impl IntoIterator<Item = &'a f64>) -> Result<()> {
    let finite = values.into_iter().all(|value| value.is_finite());
    finite
        .then_some(())
        .ok_or_else(|| Error::Failed("the model's parameters are too extreme to sample from".into()))
}

impl RectifiedGaussianNet {
    fn query<'a>(&'a self, data: &'a Data, options: &'a InferOptions, run: &'a Run) -> Result<Query<'a>> {
        options.check()?;
        let most_draws = MOST_TRACED / self.options.hidden.iter().sum::<usize>();
        if options.n_draws > most_draws {
            return Err(Error::option(
                "n_draws",
                format!("can be at most {most_draws} for a net of this size"),
            ));
        }
        let rows = self.preparation.rows(data, Sampling::Tiled)?;
        Ok(Query { sampler: Sampler::new(self.net.clone(), &self.preparation), rows, options, run })
    }

    pub(super) fn lowest_means(&self, data: &Data, run: &Run) -> Result<Array2<f64>> {
        let (options, units) = (InferOptions::default(), self.options.hidden[0]);
        let query = self.query(data, &options, run)?;
        check_result_size(query.rows.len(), units)?;
        let mut codes = Array2::zeros((query.rows.len(), units));
        let means =
            |drawn: Drawn| Array2::from((0..units).map(|unit| drawn.traces.means(unit)).collect::<Vec<_>>());
        query.each(&query.all(), means, |block, means| {
            codes.slice_mut(s![block.clone(), ..]).assign(&means.t().slice(s![..block.len(), ..]))
        })?;
        check_finite(&codes)?;
        Ok(codes)
    }

    /// The mean of the modelled values, given the lowest hidden outputs.
    pub(super) fn predict(&self, codes: ArrayView2<f64>) -> Array2<f64> {
        product(codes, self.net.layers[0].weights.view()) + &self.net.layers[0].bias
    }
}

impl Infer for RectifiedGaussianNet {
    fn infer(&self, data: &Data, options: &InferOptions, run: &Run) -> Result<Posterior> {
        let query = self.query(data, options, run)?;
        let (count, units) = (query.rows.len(), self.options.hidden.iter().sum::<usize>());
        check_result_size(count, units * (5 + if options.keep_draws { options.n_draws } else { 0 }))?;
        let blank = |&size: &usize| {
            let [mean, sd, active, ess, r_hat] = std::array::from_fn(|_| Array2::zeros((count, size)));
            LayerPosterior {
                mean,
                sd,
                active,
                ess,
                r_hat,
                draws: options.keep_draws.then(|| Array3::zeros((options.n_draws, count, size))),
            }
        };
        let mut layers: Vec<_> = self.options.hidden.iter().map(blank).collect();

        let summarise = |Drawn { traces, .. }| {
            let summaries: Vec<_> = (0..units).map(|unit| traces.summarise(unit)).collect();
            (summaries, options.keep_draws.then_some(traces))
        };
        query.each(&query.all(), summarise, |block, (summaries, traces)| {
            let mut first = 0;
            for layer in &mut layers {
                for (offset, row) in block.clone().enumerate() {
                    for unit in 0..layer.mean.ncols() {
                        let (summary, at) = (summaries[first + unit][offset], (row, unit));
                        (layer.mean[at], layer.sd[at], layer.active[at]) =
                            (summary.mean, summary.sd, summary.active);
                        (layer.ess[at], layer.r_hat[at]) = (summary.ess, summary.r_hat);
                    }
                }
                if let (Some(draws), Some(traces)) = (&mut layer.draws, &traces) {
                    for ((draw, row, unit), value) in
                        draws.slice_mut(s![.., block.clone(), ..]).indexed_iter_mut()
                    {
                        *value = traces.draw(row, first + unit, draw);
                    }
                }
                first += layer.mean.ncols();
            }
        })?;
        check_finite(layers.iter().flat_map(|layer| &layer.mean))?;
        Ok(Posterior { layers })
    }
}

impl Impute for RectifiedGaussianNet {
    fn impute(&self, data: &Data, options: &InferOptions, run: &Run) -> Result<Imputed> {
        let (query, preparation) = (self.query(data, options, run)?, &self.preparation);
        check_result_size(query.rows.len(), 2 * query.rows.width())?;
        let mut values = query.rows.read(&query.all());
        let mut sd = Array2::zeros(values.dim());
        let incomplete: Vec<usize> =
            query.all().into_iter().filter(|&row| values.row(row).iter().any(|x| x.is_nan())).collect();

        let fill = |Drawn { traces, gaps }| {
            let mut filled = Vec::new();
            for (row, gap) in gaps {
                let shape = (self.options.hidden[0], traces.length() * Traces::CHAINS);
                let outputs =
                    Array2::from_shape_fn(shape, |(unit, draw)| f64::from(traces.draw(row, unit, draw)));
                // Each draw of the causes gives a whole Gaussian, which is less noisy than a draw from it.
                for ((means, variance), &place) in
                    gap.values(outputs.view(), None).outer_iter().zip(gap.variances()).zip(&gap.places)
                {
                    let column = preparation.varying()[place];
                    let moments = Array2::from(
                        means
                            .iter()
                            .map(|&mean| preparation.raw_moments(column, mean, variance).into())
                            .collect::<Vec<[f64; 2]>>(),
                    );
                    let draws = moments.nrows() as f64;
                    let variance = moments.column(0).var(0.0) + moments.column(1).sum() / draws;
                    filled.push((row, column, moments.column(0).sum() / draws, variance.sqrt()));
                }
            }
            filled
        };
        query.each(&incomplete, fill, |block, filled| {
            for (row, column, mean, spread) in filled {
                let at = (incomplete[block.start + row], column);
                (values[at], sd[at]) = (mean, spread);
            }
        })?;
        preparation.fill_constants(&mut values);
        check_finite(&values)?;
        Ok(Imputed { values, sd })
    }
}

impl Sample for RectifiedGaussianNet {
    fn sample(&self, count: usize, run: &Run) -> Result<Samples> {
        const BLOCK_ROWS: usize = 8 * LANES;
        let (preparation, hidden) = (&self.preparation, &self.options.hidden);
        check_result_size(count, preparation.layout().columns + hidden.iter().sum::<usize>())?;
        let sampler = Sampler::new(self.net.clone(), preparation);
        let noise_sd = self.net.layers[0].variance.sqrt();
        let blank = |rows| Samples {
            data: Array2::zeros((rows, preparation.layout().columns)),
            causes: hidden.iter().map(|&size| Array2::zeros((rows, size))).collect(),
        };

        let generate = |block: Range<usize>| {
            let mut streams = lane_streams(run.key("sample").with(block.start as u64));
            let rows = block.len().next_multiple_of(LANES);
            let (mut causes, mut points) =
                (blank(rows).causes, Array2::zeros((rows, preparation.varying().len())));
            let mut noise = vec![Lanes::default(); points.ncols()];
            for first in (0..rows).step_by(LANES) {
                let copy = |from: &[Lanes], to: &mut Array2<f64>| {
                    for (lane, mut row) in to.outer_iter_mut().skip(first).take(LANES).enumerate() {
                        row.iter_mut().zip(from).for_each(|(to, from)| *to = from[lane].into());
                    }
                };
                sampler
                    .imagine(&mut streams)
                    .iter()
                    .zip(&mut causes)
                    .for_each(|(layer, causes)| copy(&layer.outputs, causes));
                streams.fill_normal(&mut noise);
                copy(&noise, &mut points);
            }
            // Directions that were set aside keep their standard normal draws.
            let mut modelled = points.slice_mut(s![.., ..noise_sd.len()]);
            modelled *= &noise_sd;
            modelled += &self.predict(causes[0].view());
            Ok(Samples { data: preparation.restore(points.view()), causes })
        };
        let mut all = blank(count);
        run.install(|| {
            run.for_blocks("sampling", count, BLOCK_ROWS, generate, |block, part| {
                let wholes = [&mut all.data].into_iter().chain(&mut all.causes);
                for (whole, part) in wholes.zip([&part.data].into_iter().chain(&part.causes)) {
                    whole
                        .slice_mut(s![block.clone(), ..])
                        .assign(&part.slice_axis(Axis(0), (..block.len()).into()));
                }
            })
        })?;
        check_finite(&all.data)?;
        Ok(all)
    }
}

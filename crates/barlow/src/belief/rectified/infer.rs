//! Using a fitted net: posteriors, imputation and generated rows.

use std::ops::Range;

use barlow_kernels::{LANES, linalg::product};
use ndarray::{Array2, Array3, ArrayView2, s};

use super::{
    Inference, RectifiedGaussianNet,
    query::{Drawn, Query},
    sampler::{Sampler, lane_streams, to_lanes, to_rows},
};
use crate::{
    Data, Error, Result, Run,
    model::{
        Impute, Imputed, Infer, InferOptions, LayerPosterior, Posterior, Sample, Samples, Start, Traces,
        check_result_size,
    },
};

/// Extreme parameters can overflow single precision, and that must not pass for an answer.
pub(super) fn check_finite<'a>(values: impl IntoIterator<Item = &'a f64>) -> Result<()> {
    let finite = values.into_iter().all(|value| value.is_finite());
    finite
        .then_some(())
        .ok_or_else(|| Error::Failed("the model's parameters are too extreme to sample from".into()))
}

impl RectifiedGaussianNet {
    pub(super) fn lowest_means(&self, data: &Data, run: &Run) -> Result<Array2<f64>> {
        let (is_guessed, units) = (self.options.inference == Inference::OnePass, self.options.hidden[0]);
        let options = InferOptions { start: is_guessed.then_some(Start::Learned), ..InferOptions::default() };
        let query = Query::new(self, data, &options, run)?;
        check_result_size(query.rows.len(), units)?;
        let (mut codes, [mut complete, incomplete]) =
            (Array2::zeros((query.rows.len(), units)), query.sorted());
        let mut place = |rows: &[usize], means: Array2<f64>| {
            rows.iter().zip(means.outer_iter()).for_each(|(&row, means)| codes.row_mut(row).assign(&means))
        };
        if let Some(guesser) = query.guesser.as_ref().filter(|_| is_guessed) {
            let guessed = std::mem::take(&mut complete);
            let guess = |some: Range<usize>| {
                let mut lowest = [query.sampler.hidden[0].lateral.silent()];
                let [_, modelled] = query.standard_and_modelled(&guessed[some])?;
                guesser.start(&to_lanes(modelled.view(), 1), &[], &mut lowest);
                Ok(to_rows(&lowest[0].outputs, modelled.nrows()))
            };
            run.install(|| {
                run.for_blocks("inferring", guessed.len(), LANES, guess, |some, means| {
                    place(&guessed[some], means)
                })
            })?;
        }
        let means = |drawn: Drawn| {
            Array2::from((0..units).map(|unit| drawn.traces.means(unit)).collect::<Vec<_>>()).reversed_axes()
        };
        query.each([&complete, &incomplete], means, place)?;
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
        let query = Query::new(self, data, options, run)?;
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

        let kinds = self.net.activations.iter().zip(&self.options.hidden);
        let has_gates: Vec<bool> = kinds.flat_map(|(kind, &size)| vec![kind.has_gates(); size]).collect();
        let summarise = |Drawn { traces, .. }| {
            let summaries: Vec<_> = has_gates
                .iter()
                .enumerate()
                .map(|(unit, &has_gate)| traces.summarise_by(unit, has_gate))
                .collect();
            (summaries, options.keep_draws.then_some(traces))
        };
        query.each(
            query.sorted().each_ref().map(Vec::as_slice),
            summarise,
            |rows, (summaries, traces)| {
                let mut first = 0;
                for layer in &mut layers {
                    for (offset, &row) in rows.iter().enumerate() {
                        for unit in 0..layer.mean.ncols() {
                            let (summary, at) = (summaries[first + unit][offset], (row, unit));
                            (layer.mean[at], layer.sd[at], layer.active[at]) =
                                (summary.mean, summary.sd, summary.active);
                            (layer.ess[at], layer.r_hat[at]) = (summary.ess, summary.r_hat);
                        }
                        if let (Some(draws), Some(traces)) = (&mut layer.draws, &traces) {
                            for ((draw, unit), value) in draws.slice_mut(s![.., row, ..]).indexed_iter_mut() {
                                *value = traces.draw(offset, first + unit, draw);
                            }
                        }
                    }
                    first += layer.mean.ncols();
                }
            },
        )?;
        check_finite(layers.iter().flat_map(|layer| &layer.mean))?;
        Ok(Posterior { layers })
    }
}

impl Impute for RectifiedGaussianNet {
    fn impute(&self, data: &Data, options: &InferOptions, run: &Run) -> Result<Imputed> {
        let (query, preparation) = (Query::new(self, data, options, run)?, &self.preparation);
        check_result_size(query.rows.len(), 2 * query.rows.width())?;
        let (mut values, [_, incomplete]) = (preparation.raw_rows(data, None)?, query.sorted());
        let mut sd = Array2::zeros(values.dim());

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
        query.each([&[], &incomplete], fill, |rows, filled| {
            for (row, column, mean, spread) in filled {
                let at = (rows[row], column);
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
        let (preparation, hidden) = (&self.preparation, &self.options.hidden);
        check_result_size(count, preparation.layout().columns + hidden.iter().sum::<usize>())?;
        let sampler = Sampler::new(self.net.clone(), preparation);
        let generate = |block: Range<usize>| {
            let mut streams = lane_streams(run.key("sample").with(block.start as u64));
            let layers = sampler.imagine(&mut streams);
            let mut points = sampler.dream(&layers, &mut streams);
            // Directions that were set aside are standard normal.
            let modelled = points.len();
            points.resize(preparation.varying().len(), Default::default());
            streams.fill_normal(&mut points[modelled..]);
            let data = preparation.restore(to_rows(&points, block.len()).view());
            Ok(Samples {
                data,
                causes: layers.iter().map(|layer| to_rows(&layer.outputs, block.len())).collect(),
            })
        };
        let mut all = Samples {
            data: Array2::zeros((count, preparation.layout().columns)),
            causes: hidden.iter().map(|&size| Array2::zeros((count, size))).collect(),
        };
        run.install(|| {
            run.for_blocks("sampling", count, LANES, generate, |block, part| {
                let wholes = [&mut all.data].into_iter().chain(&mut all.causes);
                for (whole, part) in wholes.zip([&part.data].into_iter().chain(&part.causes)) {
                    whole.slice_mut(s![block.clone(), ..]).assign(part);
                }
            })
        })?;
        check_finite(&all.data)?;
        Ok(all)
    }
}

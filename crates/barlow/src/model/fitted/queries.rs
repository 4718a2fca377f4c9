//! Putting rows to a fitted model, a batch at a time.

use std::ops::Range;

use barlow_kernels::Real;
use ndarray::{Array1, Array2, Array3, ArrayView1, Axis, concatenate, s};

use super::{Fitted, WORK};
use crate::{
    Data, Error, Result, Run,
    data::{Rows, Sampling},
    mixture::Clusters,
    model::{
        Accuracy, Arrays, Family, Impute, Imputed, Infer, InferOptions, Latent, LayerPosterior, Likelihood,
        Posterior, Predict, Reader, Request, Sample, Sampled, Samples, ScoreOptions, ScoreSamples, Scoring,
        SparseCodes, check_result_size, normals, options::Declared,
    },
    prepare::{Batch, Preparation},
};

struct Query<'a> {
    rows: Rows<'a>,
    preparation: &'a Preparation,
    units: usize,
    is_sampled: bool,
    /// For a model of time, the rows in the order in which they follow each other.
    order: Option<Vec<usize>>,
    run: &'a Run<'a>,
}

impl<'a> Query<'a> {
    /// `per_row` is the size of the result.
    fn new<O: Family>(model: &'a Fitted<O>, data: &'a Data, per_row: usize, run: &'a Run) -> Result<Self> {
        let rows = model.preparation.rows(data, Sampling::Tiled)?;
        check_result_size(rows.len(), per_row)?;
        let order = model.parameters.is_temporal().then(|| rows.in_sequences());
        let (units, is_sampled) = (model.parameters.units(), model.parameters.is_sampled());
        Ok(Self { rows, order, preparation: &model.preparation, units, is_sampled, run })
    }

    fn indices(&self, block: Range<usize>) -> Vec<usize> {
        self.order.as_ref().map_or_else(|| block.clone().collect(), |order| order[block.clone()].to_vec())
    }

    /// `gather` is told which rows each result is for. They come in order, except for a model of time.
    fn each<T: Real, R: Send>(
        &self,
        work: impl Fn(&Batch<T>) -> Result<R> + Sync,
        mut gather: impl FnMut(&[usize], R) + Send,
    ) -> Result<()> {
        let (count, width) = (self.rows.len(), self.rows.width());
        let prepare = if self.order.is_some() { Preparation::sequences } else { Preparation::batch };
        let work = |block| work(&prepare(self.preparation, &self.rows, &self.indices(block))?);
        let batch_rows = if self.order.is_some() {
            SEQUENCE_ROWS
        } else if self.is_sampled {
            SAMPLED_ROWS
        } else {
            (65_536 / width.max(self.units)).clamp(64, 2048)
        };
        self.run.install_for(
            count.saturating_mul(width * self.units.max(if self.is_sampled { SAMPLED_WORK } else { WORK })),
            || {
                self.run.for_blocks("inferring", count, batch_rows, work, |block, result| {
                    gather(&self.indices(block), result)
                })
            },
        )
    }

    fn table<T: Real>(
        &self,
        columns: usize,
        work: impl Fn(&Batch<T>) -> Result<Array2<f64>> + Sync,
    ) -> Result<Array2<f64>> {
        let mut all = Array2::zeros((self.rows.len(), columns));
        self.each(work, |rows, part| scatter(&part, rows, &mut all))?;
        Ok(all)
    }
}

/// A model of time takes this many rows together.
const SEQUENCE_ROWS: usize = 512;

/// And one that samples, this many, at about this cost for each value.
const SAMPLED_ROWS: usize = 32;
const SAMPLED_WORK: usize = 256;

fn scatter(part: &Array2<f64>, rows: &[usize], all: &mut Array2<f64>) {
    let mut done = 0;
    for run in rows.chunk_by(|&a, &b| b == a + 1) {
        all.slice_mut(s![run[0]..run[0] + run.len(), ..]).assign(&part.slice(s![done..done + run.len(), ..]));
        done += run.len();
    }
}

/// The columns that belong to each hidden layer.
fn layers(parameters: &impl Latent) -> Vec<Range<usize>> {
    let (mut layers, mut end) = (Vec::new(), parameters.units());
    for weights in parameters.upper_weights().iter().rev() {
        layers.insert(0, end - weights.nrows()..end);
        end -= weights.nrows();
    }
    layers.insert(0, 0..end);
    layers
}

/// Evaluates `$body` with `$type` as the precision that the query's rows call for.
macro_rules! in_precision {
    ($query:expr, $type:ident => $body:expr) => {
        if $query.rows.are_single() {
            type $type = f32;
            $body
        } else {
            type $type = f64;
            $body
        }
    };
}

pub(super) fn codes<O: Family>(model: &Fitted<O>, data: &Data, run: &Run) -> Result<Array2<f64>> {
    let (columns, preparation) = (model.parameters.code_len(), &model.preparation);
    let (query, request) = (Query::new(model, data, columns, run)?, Request::usual(run));
    in_precision!(query, T => {
        let reader = model.parameters.reader::<T>(preparation, &request)?;
        query.table(columns, |batch| reader.codes(batch))
    })
}

pub(super) fn sparse_codes<O: Family>(model: &Fitted<O>, data: &Data, run: &Run) -> Result<SparseCodes<f64>> {
    if model.parameters.is_temporal() {
        return Ok(SparseCodes::from_dense(codes(model, data, run)?.view()));
    }
    let (query, request, mut all) =
        (Query::new(model, data, 1, run)?, Request::usual(run), SparseCodes::default());
    in_precision!(query, T => {
        let reader = model.parameters.reader::<T>(&model.preparation, &request)?;
        query.each(|batch| reader.sparse_codes(batch), |_, part| all.append(&part, |value| value))
    })?;
    Ok(all)
}

pub(super) fn clusters<O: Family>(model: &Fitted<O>) -> Result<&Clusters> {
    model.parameters.clusters().ok_or_else(|| Error::Model(format!("{} has no clusters", O::NAME)))
}

impl<O: Family> ScoreSamples for Fitted<O> {
    fn covariance(&self) -> Result<Array2<f64>> {
        let modelled = self
            .parameters
            .covariance()
            .ok_or_else(|| Error::Model(format!("{} is not one Gaussian", O::NAME)))??;
        Ok(self.preparation.raw_covariance(modelled.view()))
    }

    fn likelihood_by(&self, data: &Data, options: &ScoreOptions, run: &Run) -> Result<Likelihood> {
        options.check()?;
        let scoring = self.parameters.scoring();
        if scoring == Scoring::OneWay && *options != ScoreOptions::default() {
            return Err(Error::option(
                "method",
                format!("and its settings do not apply: {} has one way to score", O::NAME),
            ));
        }
        let query = Query { is_sampled: scoring == Scoring::Sampled, ..Query::new(self, data, 2, run)? };
        let request = Request { score: options.clone(), ..Request::usual(run) };
        let (count, parameters) = (query.rows.len(), self.options.free_parameters(&self.parameters));
        let (mut values, mut errors, mut kind) =
            (Array1::zeros(count), Array1::zeros(count), Accuracy::Exact);
        let shared_error = in_precision!(query, T => {
            let mut reader = self.parameters.reader::<T>(&self.preparation, &request)?;
            let spread = |wanted: usize| (0..wanted).map(|index| index * count / wanted).collect::<Vec<_>>();
            let shared_error = reader.normalise(&|wanted| self.preparation.batch(&query.rows, &spread(wanted)))?;
            let work = |batch: &Batch<T>| {
                let mut estimates = reader.estimates(batch)?;
                estimates.iter_mut().enumerate().for_each(|(row, estimate)| estimate.value += batch.offset(row));
                Ok(estimates)
            };
            query.each(work, |rows, estimates| {
                for (&row, estimate) in rows.iter().zip(estimates) {
                    (values[row], errors[row], kind) = (estimate.value, estimate.error, kind.max(estimate.kind));
                }
            })?;
            shared_error
        });
        Ok(Likelihood { values, errors, shared_error, kind, parameters })
    }
}

impl<O: Family> Predict for Fitted<O> {
    fn predict(&self, data: &Data, run: &Run) -> Result<(Vec<usize>, Vec<f64>)> {
        let (clusters, query, mut all) =
            (clusters(self)?, Query::new(self, data, 2, run)?, (Vec::new(), Vec::new()));
        in_precision!(query, T => {
            let reader = clusters.laid_out::<T>(&self.preparation);
            query.each(|batch| reader.winners(batch), |_, winners| all.extend(winners))
        })?;
        Ok(all)
    }

    fn training_labels(&self) -> Option<&[u32]> {
        self.labels.as_deref()
    }

    fn condition(&self, row: ArrayView1<f64>) -> Result<Arrays> {
        let data = Data::rows(row.insert_axis(Axis(0)))?;
        let batch: Batch<f64> =
            self.preparation.batch(&self.preparation.rows(&data, Sampling::Tiled)?, &[0])?;
        let wanted = row.iter().filter(|x| x.is_nan()).count();
        let gap = batch.gaps.first().filter(|gap| gap.1.iter().filter(|x| x.is_nan()).count() == wanted);
        let gap = gap.ok_or_else(|| {
            Error::Data("mark the columns that are left to vary with NaN; none may be a constant one".into())
        })?;
        clusters(self)?.conditioned(gap.1.view(), &self.preparation)
    }
}

impl<O: Family> Infer for Fitted<O> {
    fn infer(&self, data: &Data, options: &InferOptions, run: &Run) -> Result<Posterior> {
        options.check_plain()?;
        let (units, count) = (self.parameters.units(), if options.keep_draws { options.n_draws } else { 0 });
        let query = Query::new(self, data, units * (5 + count), run)?;
        let shape = (query.rows.len(), units);
        let (mut summaries, mut draws) =
            ([(); 3].map(|()| Array2::zeros(shape)), Array3::zeros((count, shape.0, units)));
        let (mut ess, mut r_hat) = (Array2::from_elem(shape, f64::INFINITY), Array2::ones(shape));
        let request = Request { infer: options.clone(), ..Request::usual(run) };
        in_precision!(query, T => {
            let reader = self.parameters.reader::<T>(&self.preparation, &request)?;
            let work = |batch: &Batch<T>| {
                let summaries = reader.posterior(batch)?;
                let draw = |row: usize| {
                    // Keyed by its contents, a row gets the same draws in any company.
                    let mut rng = run.key("infer").with_values(batch.row(row).iter().map(|x| x.wide())).rng();
                    Ok(reader.draws(batch, row, [summaries[0].row(row), summaries[1].row(row)], count, &mut rng)?.mapv(|x| x as f32))
                };
                let draws = (0..if count > 0 { batch.len() } else { 0 }).map(draw).collect::<Result<Vec<_>>>()?;
                Ok((summaries, draws, reader.sampled(batch)?))
            };
            query.each(work, |rows, (parts, drawn, sampled)| {
                summaries.iter_mut().zip(&parts).for_each(|(all, part)| scatter(part, rows, all));
                rows.iter().zip(&drawn).for_each(|(&row, drawn)| draws.index_axis_mut(Axis(1), row).assign(drawn));
                for Sampled { row, units, draws: drawn } in sampled {
                    draws.index_axis_mut(Axis(1), rows[row]).assign(&drawn);
                    for (unit, found) in units.iter().enumerate() {
                        let (at, [mean, sd, active]) = ((rows[row], unit), &mut summaries);
                        (mean[at], sd[at], active[at]) = (found.mean, found.sd, found.active);
                        (ess[at], r_hat[at]) = (found.ess, found.r_hat);
                    }
                }
            })
        })?;
        let layer = |units: Range<usize>| {
            let [mean, sd, active] = &summaries;
            let [mean, sd, active, ess, r_hat] =
                [mean, sd, active, &ess, &r_hat].map(|all| all.slice(s![.., units.clone()]).to_owned());
            LayerPosterior {
                ess,
                r_hat,
                draws: options.keep_draws.then(|| draws.slice(s![.., .., units]).to_owned()),
                mean,
                sd,
                active,
            }
        };
        Ok(Posterior { layers: layers(&self.parameters).into_iter().map(layer).collect() })
    }
}

impl<O: Family> Impute for Fitted<O> {
    fn impute(&self, data: &Data, options: &InferOptions, run: &Run) -> Result<Imputed> {
        options.check_plain()?;
        let (preparation, request) =
            (&self.preparation, Request { infer: options.clone(), ..Request::usual(run) });
        let (query, reader) = (
            Query::new(self, data, 2 * preparation.layout().columns, run)?,
            self.parameters.reader::<f64>(preparation, &request)?,
        );
        let mut values = preparation.raw_rows(data, None)?;
        let mut sd = Array2::zeros(values.dim());
        let fill = |batch: &Batch<f64>| {
            let mut filled = Vec::new();
            for ((row, standard), parts) in batch.gaps.iter().zip(reader.completions(batch)?) {
                let missing = preparation.varying().iter().zip(standard).filter(|(_, value)| value.is_nan());
                for (index, (&column, _)) in missing.enumerate() {
                    let moments: Vec<_> = parts
                        .iter()
                        .map(|part| {
                            (
                                part.share,
                                preparation.raw_moments(column, part.means[index], part.variances[index]),
                            )
                        })
                        .collect();
                    let mean: f64 = moments.iter().map(|(share, (mean, _))| share * mean).sum();
                    let variance: f64 = moments
                        .iter()
                        .map(|(share, (own, variance))| share * (variance + (own - mean).powi(2)))
                        .sum();
                    filled.push((*row, column, mean, variance.sqrt()));
                }
            }
            Ok(filled)
        };
        query.each(fill, |rows, filled| {
            for (row, column, mean, spread) in filled {
                (values[(rows[row], column)], sd[(rows[row], column)]) = (mean, spread);
            }
        })?;
        preparation.fill_constants(&mut values);
        Ok(Imputed { values, sd })
    }
}

impl<O: Family> Sample for Fitted<O> {
    fn sample(&self, count: usize, run: &Run) -> Result<Samples> {
        let (preparation, units, generate) =
            (&self.preparation, self.parameters.units(), self.parameters.generator(&self.preparation)?);
        let columns = preparation.layout().columns;
        check_result_size(count, columns + units)?;
        let (mut data, mut causes) = (Array2::zeros((count, columns)), Array2::zeros((count, units)));
        let work = |block: Range<usize>| {
            let mut rng = run.key("sample").with(block.start as u64).rng();
            let [modelled, causes] = generate(block.len(), &mut rng);
            let aside = normals((block.len(), preparation.varying().len() - modelled.ncols()), &mut rng);
            Ok([
                preparation.restore(
                    if aside.is_empty() { modelled } else { concatenate![Axis(1), modelled, aside] }.view(),
                ),
                causes,
            ])
        };
        let (block_rows, cost) =
            if self.parameters.is_sampled() { (SAMPLED_ROWS, SAMPLED_WORK) } else { (512, WORK) };
        run.install_for(count * columns * cost, || {
            run.for_blocks("sampling", count, block_rows, work, |block, [rows, their_causes]| {
                data.slice_mut(s![block.clone(), ..]).assign(&rows);
                causes.slice_mut(s![block, ..]).assign(&their_causes);
            })
        })?;
        Ok(Samples {
            data,
            causes: layers(&self.parameters)
                .into_iter()
                .map(|units| causes.slice(s![.., units]).to_owned())
                .collect(),
        })
    }
}

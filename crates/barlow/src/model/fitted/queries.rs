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
        Posterior, Predict, Reader, Sample, Samples, ScoreSamples, SparseCodes, check_result_size, normals,
        options::Declared,
    },
    prepare::{Batch, Preparation},
};

struct Query<'a> {
    rows: Rows<'a>,
    preparation: &'a Preparation,
    units: usize,
    run: &'a Run<'a>,
}

impl<'a> Query<'a> {
    /// `per_row` is the size of the result.
    fn new<O: Family>(model: &'a Fitted<O>, data: &'a Data, per_row: usize, run: &'a Run) -> Result<Self> {
        let rows = model.preparation.rows(data, Sampling::Tiled)?;
        check_result_size(rows.len(), per_row)?;
        Ok(Self { rows, preparation: &model.preparation, units: model.parameters.units(), run })
    }

    fn each<T: Real, R: Send>(
        &self,
        work: impl Fn(&Batch<T>) -> Result<R> + Sync,
        gather: impl FnMut(Range<usize>, R) + Send,
    ) -> Result<()> {
        let (count, width) = (self.rows.len(), self.rows.width());
        let work =
            |block: Range<usize>| work(&self.preparation.batch(&self.rows, &block.collect::<Vec<_>>())?);
        let batch_rows = (65_536 / width.max(self.units)).clamp(64, 2048);
        self.run.install_for(count.saturating_mul(width * self.units.max(WORK)), || {
            self.run.for_blocks("inferring", count, batch_rows, work, gather)
        })
    }

    fn table<T: Real>(
        &self,
        columns: usize,
        work: impl Fn(&Batch<T>) -> Result<Array2<f64>> + Sync,
    ) -> Result<Array2<f64>> {
        let mut all = Array2::zeros((self.rows.len(), columns));
        self.each(work, |block, part| all.slice_mut(s![block, ..]).assign(&part))?;
        Ok(all)
    }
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
    let query = Query::new(model, data, columns, run)?;
    in_precision!(query, T => {
        let reader = model.parameters.reader::<T>(preparation)?;
        query.table(columns, |batch| reader.codes(batch))
    })
}

pub(super) fn sparse_codes<O: Family>(model: &Fitted<O>, data: &Data, run: &Run) -> Result<SparseCodes<f64>> {
    let (query, mut all) = (Query::new(model, data, 1, run)?, SparseCodes::default());
    in_precision!(query, T => {
        let reader = model.parameters.reader::<T>(&model.preparation)?;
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

    fn likelihood(&self, data: &Data, run: &Run) -> Result<Likelihood> {
        let query = Query::new(self, data, 1, run)?;
        let (mut values, mut kind) = (Vec::new(), Accuracy::Exact);
        in_precision!(query, T => {
            let reader = self.parameters.reader::<T>(&self.preparation)?;
            let work = |batch: &Batch<T>| {
                Ok((reader.log_density(batch)? + Array1::from_shape_fn(batch.len(), |row| batch.offset(row)), reader.accuracy(batch)))
            };
            query.each(work, |_, (part, accuracy)| {
                values.extend(part);
                kind = kind.max(accuracy);
            })
        })?;
        Ok(Likelihood {
            values: values.into(),
            kind,
            parameters: self.options.free_parameters(&self.parameters),
        })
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
        options.check()?;
        let (units, count) = (self.parameters.units(), if options.keep_draws { options.n_draws } else { 0 });
        let query = Query::new(self, data, units * (5 + count), run)?;
        let shape = (query.rows.len(), units);
        let (mut summaries, mut draws) =
            ([(); 3].map(|()| Array2::zeros(shape)), Array3::zeros((count, shape.0, units)));
        in_precision!(query, T => {
            let reader = self.parameters.reader::<T>(&self.preparation)?;
            let work = |batch: &Batch<T>| {
                let summaries = reader.posterior(batch)?;
                let draw = |row: usize| {
                    // Keyed by its contents, a row gets the same draws in any company.
                    let mut rng = run.key("infer").with_values(batch.row(row).iter().map(|x| x.wide())).rng();
                    Ok(reader.draws(batch, row, summaries[0].row(row), count, &mut rng)?.mapv(|x| x as f32))
                };
                let draws = (0..if count > 0 { batch.len() } else { 0 }).map(draw).collect::<Result<Vec<_>>>()?;
                Ok((summaries, draws))
            };
            query.each(work, |block, (parts, drawn)| {
                summaries.iter_mut().zip(&parts).for_each(|(all, part)| all.slice_mut(s![block.clone(), ..]).assign(part));
                block.zip(&drawn).for_each(|(row, drawn)| draws.index_axis_mut(Axis(1), row).assign(drawn));
            })
        })?;
        let ([mean, sd, active], ess, r_hat) =
            (summaries, Array2::from_elem(shape, f64::INFINITY), Array2::ones(shape));
        Ok(Posterior {
            layers: vec![LayerPosterior {
                mean,
                sd,
                active,
                ess,
                r_hat,
                draws: options.keep_draws.then_some(draws),
            }],
        })
    }
}

impl<O: Family> Impute for Fitted<O> {
    fn impute(&self, data: &Data, _: &InferOptions, run: &Run) -> Result<Imputed> {
        let preparation = &self.preparation;
        let (query, reader) = (
            Query::new(self, data, 2 * preparation.layout().columns, run)?,
            self.parameters.reader::<f64>(preparation)?,
        );
        let mut values = preparation.raw_rows(data, None)?;
        let mut sd = Array2::zeros(values.dim());
        let fill = |batch: &Batch<f64>| {
            let mut filled = Vec::new();
            for (row, standard) in &batch.gaps {
                let parts = reader.completions(standard.view())?;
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
        query.each(fill, |block, filled| {
            for (row, column, mean, spread) in filled {
                (values[(block.start + row, column)], sd[(block.start + row, column)]) = (mean, spread);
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
        run.install_for(count * columns * WORK, || {
            run.for_blocks("sampling", count, 512, work, |block, [rows, their_causes]| {
                data.slice_mut(s![block.clone(), ..]).assign(&rows);
                causes.slice_mut(s![block, ..]).assign(&their_causes);
            })
        })?;
        Ok(Samples { data, causes: vec![causes] })
    }
}

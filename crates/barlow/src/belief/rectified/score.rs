//! The likelihood, by annealing each row's chains from the prior to the posterior.
//!
//! ```text
//! f_b(y)  =  p(y) p(x | y)^b
//! ```

use std::{f64::consts::TAU, ops::Range};

use barlow_kernels::{LANES, Streams};
use ndarray::{Array1, Array2, Axis, s};

use super::{
    RectifiedGaussianNet, Unit,
    chains::{Chains, Tile},
    infer::check_finite,
    sampler::{Sampler, to_lanes},
};
use crate::{
    Data, Error, Result, Run,
    data::{Rows, Sampling},
    learn::anneal::{Path, log_weights, round_trip},
    model::{
        Accuracy, Estimate, Likelihood, Method, Sample, ScoreOptions, ScoreSamples, check_result_size,
        options::Declared,
    },
};

/// A row's chains come in groups of this many.
const GROUP: usize = 8;

struct Tempered<'a> {
    chains: Chains<'a>,
    /// The data's say at which it begins to rival the prior. The coldness doubles at a steady pace from there.
    faintest: f64,
}

impl Path for Tempered<'_> {
    fn chain_count(&self) -> usize {
        LANES
    }

    fn coldness(&self, share: f64) -> f64 {
        self.faintest * (share * self.faintest.recip().ln_1p()).exp_m1()
    }

    fn weigh(&mut self, from: f64, to: f64, log_weights: &mut [f64]) {
        log_weights
            .iter_mut()
            .zip(self.chains.log_likelihood().0)
            .for_each(|(sum, fit)| *sum += (to - from) * f64::from(fit));
    }

    fn sweep(&mut self, coldness: f64) {
        self.chains.sweep_heeding(coldness as f32, None);
    }

    fn resample(&mut self, chains: &[usize]) {
        self.chains.resample(chains);
    }
}

struct Scorer<'a> {
    sampler: Sampler<'a>,
    rows: Rows<'a>,
    steps: usize,
    is_reversed: bool,
    /// Each layer's outputs that caused the rows, where they are known. They are exact draws from the posteriors.
    causes: Option<&'a [Array2<f64>]>,
    run: &'a Run<'a>,
}

/// Each unit whose evidence outweighs its prior lengthens the path, and the weights' variance grows as its square.
fn usual_steps(sampler: &Sampler) -> usize {
    let evidence = &sampler.wiring.0[0].lateral.diag()
        * &sampler.net.layers[1].variance.slice(s![..sampler.net.hidden()[0]]);
    (100.0 + evidence.mapv(f64::ln_1p).pow2().sum()).min(10_000.0) as usize
}

impl Scorer<'_> {
    /// For a tile of groups, each given by its row and its number there: what the row's log density has besides its
    /// chains' weights, and their logarithms.
    fn anneal(&self, groups: &[(usize, usize)]) -> Result<Vec<(f64, Vec<f64>)>> {
        let (Self { sampler, run, .. }, preparation) = (self, self.sampler.preparation);
        let rows: Vec<usize> = groups.iter().map(|group| group.0).collect();
        let (batch, standard) =
            (preparation.batch::<f64>(&self.rows, &rows)?, preparation.standardise(&self.rows, &rows)?);
        let key = |(row, group): (ndarray::ArrayView1<f64>, &(usize, usize))| {
            run.key("score").with_values(row.iter().copied()).with(group.1 as u64)
        };
        let keys: Vec<_> = standard.outer_iter().zip(groups).map(key).collect();
        let streams = Streams::new(|lane| keys[lane / GROUP % keys.len()].with((lane % GROUP) as u64));
        let mut tile = Tile::new(sampler, standard.view(), batch.values.view(), GROUP);
        let faintest = f64::from(sampler.hidden[0].lateral.strongest_evidence().max(1.0)).recip();
        let mut path = Tempered { chains: Chains::new(sampler, &mut tile, streams)?, faintest };

        path.chains.moves = sampler.usual_moves();
        path.chains.forget();
        let logs = match self.causes {
            None if self.is_reversed => round_trip(&mut path, GROUP, self.steps, run)?,
            causes => {
                for (layer, outputs) in path.chains.tile.layers.iter_mut().zip(causes.unwrap_or_default()) {
                    layer.outputs = to_lanes(outputs.select(Axis(0), &rows).view(), GROUP);
                }
                log_weights(&mut path, self.steps, self.is_reversed, run)?
            }
        };

        let noise = -0.5 * (&sampler.net.layers[0].variance * TAU).ln().sum();
        let mut constants: Vec<f64> = (0..rows.len()).map(|row| batch.offset(row) + noise).collect();
        let mut logs: Vec<_> = logs.chunks(GROUP).map(<[f64]>::to_vec).collect();
        for (row, gap) in &path.chains.gaps {
            let aside = preparation.freedom(standard.row(*row)).point.slice_move(s![batch.values.ncols()..]);
            constants[*row] += gap.entropy() - 0.5 * gap.places.len() as f64
                + preparation.layout().log_volume
                - 0.5 * (aside.pow2() + TAU.ln()).sum();
            if gap.places.len() == standard.ncols() {
                (constants[*row], logs[*row]) = (0.0, vec![0.0; GROUP]);
            }
        }
        Ok(constants.into_iter().zip(logs).collect())
    }
}

impl RectifiedGaussianNet {
    fn annealed(
        &self,
        data: &Data,
        options: &ScoreOptions,
        causes: Option<&[Array2<f64>]>,
        run: &Run,
    ) -> Result<Likelihood> {
        options.check()?;
        if !matches!(options.method, None | Some(Method::Annealing | Method::Reverse)) {
            return Err(Error::option("method", "must be annealing or reverse for a rectified net"));
        }
        let (sampler, rows) = (
            Sampler::new(self.net.clone(), &self.preparation),
            self.preparation.rows(data, Sampling::Tiled)?,
        );
        check_result_size(rows.len(), 2)?;
        let (count, groups) = (rows.len(), options.n_samples.map_or(1, |chains| chains.div_ceil(GROUP)));
        let (steps, is_reversed) = (
            options.n_steps.unwrap_or_else(|| usual_steps(&sampler)),
            options.method == Some(Method::Reverse),
        );
        let scorer = Scorer { sampler, rows, steps, is_reversed, causes, run };

        let (mut values, mut errors, mut logs) = (Array1::zeros(count), Array1::zeros(count), Vec::new());
        let work = |some: Range<usize>| {
            scorer.anneal(&some.map(|index| (index / groups, index % groups)).collect::<Vec<_>>())
        };
        let gather = |some: Range<usize>, found: Vec<(f64, Vec<f64>)>| {
            for (index, (constant, more)) in some.zip(found) {
                logs.extend(more);
                if (index + 1) % groups == 0 {
                    let estimate = Estimate::annealed(&std::mem::take(&mut logs), is_reversed);
                    (values[index / groups], errors[index / groups]) =
                        (constant + estimate.value, estimate.error);
                }
            }
        };
        run.install(|| run.for_blocks("scoring", count * groups, LANES / GROUP, work, gather))?;
        check_finite(&values)?;
        Ok(Likelihood {
            values,
            errors,
            shared_error: 0.0,
            kind: Accuracy::Estimate,
            parameters: self.free_parameters(),
        })
    }

    /// The weights and biases that are not held at zero, the noise, and the variances of gates among experts.
    fn free_parameters(&self) -> usize {
        let (arrays, data) = (self.net.arrays(), &self.net.layers[0]);
        let learned = arrays.0.iter().filter(|(name, _)| !name.starts_with("variances"));
        let noise = if self.options.preprocessing.whitens().is_some() { 1 } else { data.variance.len() };
        let gates = if self.net.units[0] == Unit::Experts {
            self.options.hidden[0] / self.options.n_experts
        } else {
            0
        };
        learned
            .map(|(name, array)| {
                if name.starts_with("weights") {
                    array.iter().filter(|&&x| x != 0.0).count()
                } else {
                    array.len()
                }
            })
            .sum::<usize>()
            + if self.options.noise.is_some() { 0 } else { noise }
            + gates
    }
}

impl ScoreSamples for RectifiedGaussianNet {
    fn likelihood_by(&self, data: &Data, options: &ScoreOptions, run: &Run) -> Result<Likelihood> {
        self.annealed(data, options, None, run)
    }

    fn bracket(&self, count: usize, options: &ScoreOptions, run: &Run) -> Result<[Likelihood; 2]> {
        let samples = self.sample(count, run)?;
        let (data, by) = (Data::rows(samples.data.view())?, |method| ScoreOptions {
            method: Some(method),
            ..options.clone()
        });
        Ok([
            self.annealed(&data, &by(Method::Annealing), None, run)?,
            self.annealed(&data, &by(Method::Reverse), Some(&samples.causes), run)?,
        ])
    }

    fn covariance(&self) -> Result<Array2<f64>> {
        Err(Error::Model("a rectified net is not one Gaussian".into()))
    }
}

//! The likelihood of each row. Annealing starts with the multipliers at their variational posterior, and with
//! coefficients that have fixed variances.

use std::f64::consts::{LN_2, SQRT_2, TAU};

use barlow_kernels::{LANES, Lanes, Real, Weights, vectorised};
use ndarray::Array1;

use super::{
    Prior, ROUNDS,
    infer::{Packed, exp},
};
use crate::{
    Error, Result,
    model::{Estimate, Request},
    prepare::Batch,
    sparse::{self, Generative, Recogniser, annealing::Sources},
};

/// The joint prior of one row's coefficients and multipliers.
struct Joint<'a> {
    /// From the multipliers to the log variances, and their slopes back.
    fields: &'a [Weights; 2],
    bias: &'a [f32],
    is_sparse: bool,
    /// Where the multipliers start.
    means: &'a [f32],
    sd: Vec<f32>,
    zeros: Vec<f32>,
    multipliers: Vec<Lanes>,
    logs: Vec<Lanes>,
}

impl Sources for Joint<'_> {
    fn causes(&self) -> usize {
        self.sd.len()
    }

    fn constant(&self) -> f64 {
        let each = if self.is_sparse { 0.5 * (TAU.ln() - LN_2) } else { 0.0 };
        self.sd.iter().map(|&sd| f64::from(sd).ln() + each).sum::<f64>()
            - 0.5 * TAU.ln() * self.bias.len() as f64
    }

    fn log_density(
        &mut self,
        (codes, slopes): (&[Lanes], &mut [Lanes]),
        (position, pulls): (&[Lanes], &mut [Lanes]),
    ) -> Lanes {
        vectorised(
            #[inline(always)]
            || {
                let (mut total, root_two) = (Lanes::default(), SQRT_2 as f32);
                for (unit, multiplier) in self.multipliers.iter_mut().enumerate() {
                    *multiplier =
                        Lanes::from_fn(|lane| self.means[unit] + self.sd[unit] * position[unit][lane]);
                }
                self.fields[0].apply(&self.multipliers, self.bias, &mut self.logs);
                for ((log, code), slope) in self.logs.iter_mut().zip(codes).zip(slopes) {
                    for lane in 0..LANES {
                        slope[lane] = -code[lane] * exp(-log[lane]);
                        let surprise = -code[lane] * slope[lane];
                        total[lane] -= 0.5 * (surprise + log[lane]);
                        log[lane] = 0.5 * (surprise - 1.0);
                    }
                }
                self.fields[1].apply(&self.logs, &self.zeros, pulls);
                for (((pull, multiplier), start), sd) in
                    pulls.iter_mut().zip(&self.multipliers).zip(position).zip(&self.sd)
                {
                    for lane in 0..LANES {
                        let z = multiplier[lane];
                        let (cost, rise) = if self.is_sparse {
                            (root_two * z.abs(), root_two.copysign(z))
                        } else {
                            (0.5 * z * z, z)
                        };
                        total[lane] += 0.5 * start[lane] * start[lane] - cost;
                        pull[lane] = sd * (pull[lane] - rise) + start[lane];
                    }
                }
                total
            },
        )
    }
}

impl Packed<'_> {
    pub fn scores<T: Real>(&self, batch: &Batch<T>, request: &Request) -> Result<Vec<Estimate>> {
        let model = self.model;
        if model.options.temporal && request.anneals()? && request.score.method.is_some() {
            return Err(Error::option(
                "method",
                "must be bound for a temporal hierarchy, whose rows depend on each other",
            ));
        }
        if model.options.temporal || !request.anneals()? {
            return Ok(self.bounds(batch).into_iter().map(Estimate::bound).collect());
        }
        let (belief, (units, features)) = (self.infer(batch, 1.0, ROUNDS), model.weights.dim());
        let recogniser = self.recogniser.get_or_init(|| {
            // Only its noise and mixing are used, not these priors.
            let mean = Array1::zeros(model.basis.ncols());
            Recogniser::rough(
                Generative::noisy(mean, model.basis.view(), sparse::Prior::Cosh, model.noise.sqrt()),
                self.preparation,
            )
        });
        let fields = [model.weights.t(), model.weights.view()].map(Weights::new);
        let score = |row: usize| {
            let joint = Joint {
                fields: &fields,
                bias: &self.bias[..features],
                is_sparse: model.options.prior == Prior::Laplace,
                means: belief.multipliers.row(row),
                sd: belief.chains.variances.row(row)[..units]
                    .iter()
                    .map(|variance| variance.sqrt())
                    .collect(),
                zeros: vec![0.0; units],
                multipliers: vec![Lanes::default(); units],
                logs: vec![Lanes::default(); features],
            };
            let scales: Array1<f64> = belief.precisions.row(row)[..features]
                .iter()
                .map(|precision| precision.wide().powf(-0.5))
                .collect();
            recogniser.annealed((batch, row), scales.view(), joint, request)
        };
        (0..batch.len()).map(score).collect()
    }
}

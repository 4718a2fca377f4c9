//! A fitted directed net, with or without recognition weights, and its likelihoods.

use std::sync::OnceLock;

use barlow_kernels::{
    Key, Streams,
    binary::{Growth, Padded},
};
use ndarray::ArrayView2;

use super::{
    Generative, States,
    exact::Enumeration,
    gibbs::{Chains, Table},
};
use crate::{
    Error, Result, Run,
    belief::{
        helmholtz::Recognition,
        stack::{self, Dreams, Engine, Layers, Scores, SomeRows, annealed_row, row_key},
    },
    model::{Accuracy, Estimate, Method, ScoreOptions},
};

/// What [`Enumeration::costs`] may come to: unasked, and at most.
const QUICK: [f64; 2] = [(1 << 20) as f64, (1 << 22) as f64];
const LARGEST: [f64; 2] = [(1 << 26) as f64, (1 << 30) as f64];

/// Draws from the recognition weights that are weighed together.
const DRAWS: usize = 50;

pub(in crate::belief) struct Directed {
    net: Generative,
    recognition: Option<Recognition>,
    tables: OnceLock<Vec<Table>>,
}

impl Directed {
    pub fn new(layers: &Layers, recognition: Option<Recognition>) -> Result<Self> {
        let (into_binary, limit) =
            (&layers.weights[usize::from(layers.variances.is_some())..], Growth::LARGEST_WEIGHT);
        if let Some(weight) = into_binary.iter().flatten().find(|weight| weight.abs() > limit.into()) {
            return Err(Error::Model(format!(
                "a weight is {weight}, and those to binary units must lie from -{limit} to {limit}"
            )));
        }
        Ok(Self { net: Generative::new(layers), recognition, tables: OnceLock::new() })
    }

    fn weighed(
        &self,
        recognition: &Recognition,
        row: &Padded,
        options: &ScoreOptions,
        run: &Run,
    ) -> Result<Estimate> {
        let (count, mut log_weights) = (options.n_samples.unwrap_or(1000), Vec::new());
        let (mut streams, seen) = ([Streams::of(row_key(run, row.row(0)))], States::new(row, 1));
        while log_weights.len() < count {
            run.proceed()?;
            let particles = recognition.propose(
                &self.net,
                &seen,
                DRAWS.min(count - log_weights.len()),
                &mut streams,
                |_, _| (),
            );
            log_weights.extend(particles.log_weights(&self.net, row).into_iter().map(f64::from));
        }
        Ok(match options.method {
            Some(Method::Bound) => Estimate { kind: Accuracy::Bound, ..Estimate::of_mean(&log_weights) },
            _ => Estimate::of_mean_weight(&log_weights),
        })
    }
}

impl Engine for Directed {
    fn chains(&self, row: &Padded, count: usize, key: Key) -> Box<dyn stack::Chains + '_> {
        let tables = self
            .tables
            .get_or_init(|| (0..self.net.depth()).map(|level| Table::new(&self.net, level)).collect());
        let mut streams = vec![Streams::of(key)];
        let states = self.net.imagine(count, &mut streams).0;
        Box::new(Chains::new(&self.net, tables, row.repeated(count), states, streams))
    }

    fn one_pass(&self, rows: &Padded) -> Option<Padded> {
        self.recognition.as_ref().map(|recognition| recognition.lowest_chances(rows))
    }

    fn dreams<'a>(&'a self, _: &Layers) -> Result<Dreams<'a>> {
        Ok(Box::new(|count, key| self.net.dream(count, &mut [Streams::of(key)]).0))
    }

    fn scores<'a>(
        &'a self,
        layers: &'a Layers,
        options: &'a ScoreOptions,
        _: SomeRows,
        run: &'a Run,
    ) -> Result<(Scores<'a>, f64)> {
        let is_within = |limits: [f64; 2]| {
            Enumeration::costs(layers).iter().zip(limits).all(|(&cost, limit)| cost <= limit)
        };
        match options.method {
            Some(Method::Exact) if !is_within(LARGEST) => return Err(stack::too_many_states()),
            Some(Method::Importance | Method::Bound) if self.recognition.is_none() => {
                return Err(stack::no_recognition());
            }
            method if method == Some(Method::Exact) || (method.is_none() && is_within(QUICK)) => {
                let sum = Enumeration::new(layers, run)?;
                return Ok((
                    Box::new(move |rows| {
                        Ok(sum.log_density(rows).into_iter().map(Estimate::exact).collect())
                    }),
                    0.0,
                ));
            }
            _ => {}
        }
        let score = move |row: Padded| {
            // Recognition weights make poor guesses at a row with gaps.
            let is_weighed = options.method.map_or_else(
                || !row.has_gaps(),
                |method| matches!(method, Method::Importance | Method::Bound),
            );
            match self.recognition.as_ref().filter(|_| is_weighed) {
                Some(recognition) => self.weighed(recognition, &row, options, run),
                None => annealed_row(self, &row, options, run),
            }
        };
        Ok((Box::new(move |rows: ArrayView2<f64>| stack::each_row(rows).map(score).collect()), 0.0))
    }
}

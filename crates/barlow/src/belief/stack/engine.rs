//! What each kind of stack does once it is fitted, and the parts of scoring that all kinds share.

use barlow_kernels::{Key, binary::Padded};
use ndarray::{ArrayView2, Axis};

use super::Layers;
use crate::{
    Error, Result, Run,
    learn::anneal::{Path, log_mass},
    model::{Estimate, Method, ScoreOptions},
};

/// One row's likelihood takes this many chains and steps of annealing, unless others are asked for.
const ROW_CHAINS: usize = 8;
pub(in crate::belief) const ROW_STEPS: usize = 200;

/// Keyed by its contents, a row gets the same answer in any company.
pub(in crate::belief) fn row_key(run: &Run, row: &[f32]) -> Key {
    run.key("infer").with_values(row.iter().map(|&x| x.into()))
}

/// Markov chains over the causes of one row. Annealing takes them to its posterior.
pub(crate) trait Chains: Path {
    /// Each hidden layer, with a row for each chain.
    fn causes(&self) -> &[Padded];

    /// The mean of each visible unit, given the rest of each chain.
    fn predictions(&mut self) -> Padded;
}

/// The likelihoods of rows, in which NaN is missing.
pub(crate) type Scores<'a> = Box<dyn Fn(ArrayView2<f64>) -> Result<Vec<Estimate>> + Sync + 'a>;

/// So many of the rows that are to be scored.
pub(crate) type SomeRows<'a> = &'a (dyn Fn(usize) -> Result<Padded> + Sync);

/// New states of every layer, from a count and a key.
pub(crate) type Dreams<'a> = Box<dyn Fn(usize, Key) -> Vec<Padded> + Sync + 'a>;

/// So many exact draws from one row's posterior, for each key.
pub(crate) type Draws<'a> = Box<dyn Fn(usize, Key) -> Box<dyn Chains + 'a> + 'a>;

/// A stack, laid out for its own kind of sampling.
pub(crate) trait Engine: Send + Sync {
    /// `row` is one row.
    fn chains(&self, row: &Padded, count: usize, key: Key) -> Box<dyn Chains + '_>;

    /// What stands in for chains, where this row's states are few enough to count.
    fn exact_draws(&self, _row: &Padded) -> Result<Option<Draws<'_>>> {
        Ok(None)
    }

    /// The lowest hidden layer's means for complete rows, if one pass upwards gives them.
    fn one_pass(&self, rows: &Padded) -> Option<Padded>;

    /// Whether those means are the whole posterior.
    fn is_factorial(&self) -> bool {
        false
    }

    fn dreams<'a>(&'a self, layers: &'a Layers) -> Result<Dreams<'a>>;

    /// With the error that all rows share.
    fn scores<'a>(
        &'a self,
        layers: &'a Layers,
        options: &'a ScoreOptions,
        some: SomeRows,
        run: &'a Run,
    ) -> Result<(Scores<'a>, f64)>;
}

pub(in crate::belief) fn each_row(rows: ArrayView2<f64>) -> impl Iterator<Item = Padded> {
    (0..rows.nrows()).map(move |row| Padded::of(rows.row(row).insert_axis(Axis(0))))
}

/// The log mass of one row's states.
pub(in crate::belief) fn annealed_row(
    engine: &dyn Engine,
    row: &Padded,
    options: &ScoreOptions,
    run: &Run,
) -> Result<Estimate> {
    let mut chains = engine.chains(row, options.n_samples.unwrap_or(ROW_CHAINS), row_key(run, row.row(0)));
    log_mass(&mut *chains, options.n_steps.unwrap_or(ROW_STEPS), options.method == Some(Method::Reverse), run)
}

pub(in crate::belief) fn too_many_states() -> Error {
    Error::option("method", "cannot be exact, as the net has too many states; annealing gives an estimate")
}

pub(in crate::belief) fn no_recognition() -> Error {
    Error::option("method", "must be exact, annealing or reverse, as this model has no recognition weights")
}

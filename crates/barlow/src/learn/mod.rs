//! The one driver behind every fit.
//!
//! A model turns a block of rows into statistics, statistics add up, and the model updates from
//! their sum. The driver owns the blocks, threads, restarts, stopping, progress and cancellation.
//! Stochastic learners take small steps through a pool of rows; exact ones sum over a whole table.

pub(crate) mod anneal;
mod ascent;
pub(crate) mod hamiltonian;
mod pool;
mod population;
mod run;
mod stopping;
mod table;

pub(crate) use ascent::{Ascent, Climb, Extrapolate};
use ndarray::{Array1, Array2};
pub(crate) use pool::{Plan, Pool};
pub(crate) use population::Population;
pub use run::{MOST_THREADS, Monitor, Progress, Run};
use serde::{Deserialize, Serialize};
pub use stopping::Stop;
pub(crate) use stopping::{Phase, Stopping};
pub(crate) use table::{Job, Table};

use crate::{Key, Result, prepare::Preparation};

/// How a fit went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    /// The seed that repeats it.
    pub seed: u64,
    /// How many rows, or possible patches, it learned from.
    pub rows: u64,
    /// Why it stopped.
    pub stop: Stop,
    /// What `history` measures.
    pub objective: String,
    /// The objective at each pass.
    pub history: Vec<f64>,
    /// What the user should know about the data or the result.
    pub notices: Vec<String>,
}

/// Some rows at the standard stage of preprocessing, with their weights.
pub(crate) struct Block {
    pub standard: Array2<f64>,
    pub weights: Array1<f64>,
}

/// Statistics that add up.
pub(crate) trait Merge: Send {
    fn merge(&mut self, other: Self);
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

impl Merge for Array2<f64> {
    fn merge(&mut self, other: Self) {
        *self += &other;
    }
}

impl Merge for f64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

/// Items from all blocks, in order.
pub(crate) struct Listed<T>(pub Vec<T>);

impl<T> FromIterator<T> for Listed<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<T: Send> Merge for Listed<T> {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// Visits slots in parallel. The tree of sums depends only on how many there are.
fn merged<S: Send, T: Merge>(slots: &mut [S], visit: &(impl Fn(&mut S) -> Result<T> + Sync)) -> Result<T> {
    if let [slot] = slots {
        return visit(slot);
    }
    let (left, right) = slots.split_at_mut(slots.len() / 2);
    let (left, right) = match rayon::current_thread_index() {
        Some(_) => rayon::join(|| merged(left, visit), || merged(right, visit)),
        None => (merged(left, visit), merged(right, visit)),
    };
    let mut left = left?;
    left.merge(right?);
    Ok(left)
}

/// A weighted sum of the objective over rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Score {
    pub sum: f64,
    pub weight: f64,
}

impl Merge for Score {
    fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.weight += other.weight;
    }
}

/// A model while it learns.
pub(crate) trait Learner: Send + Sync {
    /// What stays with a block from one visit to the next.
    type State: Send;
    type Statistics: Merge;

    fn plan(&self) -> Plan;

    /// Takes on a block that is new.
    fn adopt(&self, block: Block) -> Self::State;

    /// What a block says about the parameters, and its objective if `score` is there to take it.
    fn visit(&self, state: &mut Self::State, key: Key, score: Option<&mut Score>)
    -> Result<Self::Statistics>;

    /// Learns from one step's blocks.
    fn update(&mut self, statistics: Self::Statistics, phase: Phase) -> Result<()>;
}

/// What the driver works on.
#[derive(Clone, Copy)]
pub(crate) struct Driver<'a> {
    pub population: &'a Population<'a>,
    pub preparation: &'a Preparation,
    pub run: &'a Run<'a>,
}

/// A learner that has stopped.
pub(crate) struct Finished<L> {
    pub learner: L,
    pub history: Vec<f64>,
    pub stop: Stop,
}

impl Driver<'_> {
    /// Runs `starts` learners until each stops, and keeps the one with the best objective.
    pub fn best_of<L: Learner>(
        &self,
        starts: usize,
        stopping: &Stopping,
        begin: impl Fn(Key) -> L,
    ) -> Result<Finished<L>> {
        let attempt = |start: usize| {
            let key = self.run.key("fit").with(start as u64);
            self.until_stopped(begin(key.named("start")), stopping.clone(), key)
        };
        (1..starts).try_fold(attempt(0)?, |best, start| {
            let other = attempt(start)?;
            Ok(if stopping::level(&other.history) > stopping::level(&best.history) { other } else { best })
        })
    }

    /// One pass in a given phase, and its objective.
    pub fn one_pass<L: Learner>(&self, learner: &mut L, phase: Phase, key: Key) -> Result<f64> {
        Pool::new(*self, learner.plan(), key).pass(learner, phase)
    }

    fn until_stopped<L: Learner>(
        &self,
        mut learner: L,
        mut stopping: Stopping,
        key: Key,
    ) -> Result<Finished<L>> {
        let mut pool = Pool::new(*self, learner.plan(), key);
        let mut history = Vec::new();
        loop {
            let phase = match stopping.next(&history) {
                Ok(phase) => phase,
                Err(stop) => return Ok(Finished { learner, history, stop }),
            };
            history.push(pool.pass(&mut learner, phase)?);
            let (done, total) = (history.len(), stopping.expected_passes(&history));
            self.run.monitor.progress(Progress {
                task: "learning",
                done,
                total,
                objective: history.last().copied(),
            });
        }
    }
}

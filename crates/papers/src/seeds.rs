//! Many small fits, side by side.

use std::sync::atomic::{AtomicUsize, Ordering};

use barlow::{
    Result, Run,
    learn::{Monitor, Progress},
};
use rayon::prelude::*;

use crate::Effort;

/// Passes on cancellation, but not the progress of each small fit.
struct Quiet<'a>(&'a dyn Monitor);

impl Monitor for Quiet<'_> {
    fn cancelled(&self) -> bool {
        self.0.cancelled()
    }
}

pub(crate) struct Seeds<'a> {
    run: &'a Run<'a>,
    count: usize,
    done: AtomicUsize,
    total: usize,
}

impl<'a> Seeds<'a> {
    /// For so many kinds of fit.
    pub fn new(effort: Effort, kinds: usize, run: &'a Run) -> Self {
        Self { run, count: effort.seeds, done: AtomicUsize::new(0), total: kinds * effort.seeds }
    }

    /// One kind's result for each seed.
    pub fn each<T: Send>(&self, trial: impl Fn(&Run) -> Result<T> + Sync) -> Result<Vec<T>> {
        let Self { run, total, .. } = *self;
        let counted = |index: usize| {
            let result = trial(&Run {
                seed: run.seed.wrapping_add(index as u64),
                threads: None,
                monitor: &Quiet(run.monitor),
            });
            let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
            run.monitor.progress(Progress { task: "fitting and judging", done, total, objective: None });
            result
        };
        run.install(|| (0..self.count).into_par_iter().map(counted).collect())
    }
}

//! What a caller controls in any long computation: the seed, threads, progress and cancellation.

use std::{
    num::NonZero,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use rayon::prelude::*;

use crate::{Error, Key, Result};

/// The most threads that a call may ask for.
pub const MOST_THREADS: usize = 1024;

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// What is being done.
    pub task: &'static str,
    /// Parts done.
    pub done: usize,
    /// Parts in all, as far as is known now.
    pub total: usize,
    /// The latest value of the objective, while learning.
    pub objective: Option<f64>,
}

/// Watches a computation, from any of its threads.
pub trait Monitor: Sync {
    /// Hears how far it has come.
    fn progress(&self, _progress: Progress) {}

    /// Whether to give up with [`Error::Cancelled`].
    fn cancelled(&self) -> bool {
        false
    }
}

impl Monitor for () {}

/// How to run a computation. The same seed gives the same bits on any number of threads.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The source of all randomness.
    pub seed: u64,
    /// `None` means `OMP_NUM_THREADS` if that is set, and otherwise every core.
    pub threads: Option<usize>,
    /// Who is told of progress and can cancel.
    pub monitor: &'a dyn Monitor,
}

impl Run<'_> {
    /// On every core, unwatched.
    pub fn seeded(seed: u64) -> Self {
        Self { seed, threads: None, monitor: &() }
    }

    pub(crate) fn key(&self, purpose: &str) -> Key {
        Key::new(self.seed).named(purpose)
    }

    pub(crate) fn proceed(&self) -> Result<()> {
        if self.monitor.cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs `job` with rayon limited to this run's threads. They end with the job, so a process may
    /// fork between calls.
    pub fn install<T: Send>(&self, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.threads.is_none() && rayon::current_thread_index().is_some() {
            return job();
        }
        let from_environment =
            || std::env::var("OMP_NUM_THREADS").ok()?.parse().ok().map(NonZero::<usize>::get);
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = self.threads.or_else(from_environment).unwrap_or_else(cores);
        if !(1..=MOST_THREADS).contains(&threads) {
            return Err(Error::option("threads", format!("must be from 1 to {MOST_THREADS}, not {threads}")));
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| Error::Failed(format!("cannot start {threads} threads: {error}")))?.install(job)
    }

    /// As [`Self::install`], but a job of few multiplications stays on this thread, as starting others
    /// would cost more than they save.
    pub(crate) fn install_for<T: Send>(
        &self,
        multiplications: usize,
        job: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let is_valid = self.threads.is_none_or(|threads| (1..=MOST_THREADS).contains(&threads));
        if is_valid && multiplications < 500_000 { job() } else { self.install(job) }
    }

    /// Does `work` on consecutive blocks of `0..rows` in parallel, and hands the results to `gather`
    /// in order. Only a few results wait at a time. Outside [`Self::install`] it uses one thread.
    pub(crate) fn for_blocks<T: Send>(
        &self,
        task: &'static str,
        rows: usize,
        block_rows: usize,
        work: impl Fn(Range<usize>) -> Result<T> + Sync,
        mut gather: impl FnMut(Range<usize>, T),
    ) -> Result<()> {
        let blocks: Vec<_> =
            (0..rows).step_by(block_rows).map(|start| start..rows.min(start + block_rows)).collect();
        let done = AtomicUsize::new(0);
        let watched = |block: &Range<usize>| {
            self.proceed()?;
            let result = work(block.clone());
            let done = done.fetch_add(block.len(), Ordering::Relaxed) + block.len();
            self.monitor.progress(Progress { task, done, total: rows, objective: None });
            result
        };
        if rayon::current_thread_index().is_none() {
            return blocks
                .into_iter()
                .try_for_each(|block| watched(&block).map(|result| gather(block, result)));
        }
        for wave in blocks.chunks(32 * rayon::current_num_threads()) {
            let results: Vec<_> = wave.par_iter().with_max_len(1).map(watched).collect();
            for (block, result) in wave.iter().zip(results) {
                gather(block.clone(), result?);
            }
        }
        Ok(())
    }
}

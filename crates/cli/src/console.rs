//! Results go to standard output; progress and warnings to standard error.

use std::io::Write;

use anyhow::Result;
use barlow::{
    Run,
    learn::{Monitor, Progress},
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub(crate) struct Common {
    /// The same seed gives the same result, on any number of threads
    #[arg(long, global = true, default_value_t = 0)]
    seed: u64,
    /// Threads to use [default: OMP_NUM_THREADS, or every core]
    #[arg(long, global = true, value_parser = clap::value_parser!(u16).range(1..=barlow::learn::MOST_THREADS as i64))]
    threads: Option<u16>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// A progress bar on standard error. It stays hidden unless that is a terminal.
pub struct Bar(ProgressBar);

impl Default for Bar {
    fn default() -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} {elapsed} {msg}")
            .expect("a valid template");
        Self(ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear))
    }
}

impl Monitor for Bar {
    fn progress(&self, progress: Progress) {
        self.0.update(|state| {
            state.set_len(progress.total as u64);
            state.set_pos(progress.done as u64);
        });
        self.0.set_prefix(progress.task);
        self.0.set_message(
            progress.objective.map_or(String::new(), |objective| format!("objective {objective:.2}")),
        );
    }
}

pub(crate) struct Console {
    pub common: Common,
    bar: Bar,
}

impl Console {
    pub fn new(common: Common) -> Self {
        Self { common, bar: Bar::default() }
    }

    pub fn run(&self) -> Run<'_> {
        Run { seed: self.common.seed, threads: self.common.threads.map(usize::from), monitor: &self.bar }
    }

    /// Takes the bar off the screen. Later progress brings it back.
    pub fn clear(&self) {
        self.bar.0.finish_and_clear();
        self.bar.0.reset();
    }

    pub fn tell(&self, kind: &str, message: &str) {
        // With standard error closed, there is nobody left to tell.
        self.bar.0.suspend(|| writeln!(std::io::stderr(), "{kind}: {message}").ok());
    }

    pub fn result(&self, text: &str, json: &Value) -> Result<()> {
        self.clear();
        let mut out = std::io::stdout();
        Ok(if self.common.json { writeln!(out, "{json}") } else { writeln!(out, "{text}") }?)
    }
}

/// Rows of cells, in aligned columns.
pub(crate) fn aligned<R: AsRef<[String]>>(rows: &[R]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row.as_ref()[column].chars().count()).max().unwrap_or(0);
    let line = |row: &R| {
        row.as_ref()
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell}{}  ", " ".repeat(width(column) - cell.chars().count())))
            .collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

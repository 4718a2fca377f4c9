//! `demo` and `fit`.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Result;
use barlow::{
    learn::{Outcome, Stop},
    model::{
        Kind, MODELS, Model,
        options::{Declared, Settings},
    },
    prelude::Fit as _,
    prepare::Preprocessing,
    rectified,
};
use barlow_formats::{Input, PHOTOGRAPH_CREDITS, model_file, photographs};
use barlow_report::model_report;
use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use serde_json::json;

use crate::{
    console::Console,
    files::{Reading, check_output, read, write_page},
    flags,
    present::listed,
};

/// Passes on what a new fit has to say.
pub(crate) fn tell_outcome<'a>(model: &'a dyn Model, console: &Console) -> &'a Outcome {
    let outcome = model.outcome().expect("a fit has an outcome");
    outcome.notices.iter().for_each(|notice| console.tell("note", notice));
    if outcome.stop == Stop::PassLimit {
        console.tell("warning", "learning had not converged; a larger --max-iter lets it go on");
    }
    outcome
}

/// A fit, and where its results go.
struct Job<'a> {
    kind: &'static Kind,
    settings: Settings,
    output: &'a Path,
    report: Option<&'a Path>,
    source: String,
    credits: &'a str,
}

impl Job<'_> {
    fn run(self, read: impl FnOnce() -> Result<Input>, console: &Console) -> Result<()> {
        (self.kind.check)(&self.settings)?;
        check_output(self.output, &[model_file::EXTENSION], [])?;
        self.report.iter().try_for_each(|report| check_output(report, &["html"], []))?;
        let (input, run) = (read()?, console.run());
        let (data, start) = (input.data()?, Instant::now());
        let model = (self.kind.fit)(&self.settings, &Default::default(), &data, &run)?;
        let seconds = start.elapsed().as_secs_f64();
        model_file::save(&*model, self.output)?;

        let outcome = tell_outcome(&*model, console);
        let mut text = format!(
            "Learning {} at pass {}, after {seconds:.1} s\nModel:  {}",
            outcome.stop,
            outcome.history.len(),
            self.output.display()
        );
        if let Some(path) = self.report {
            let mut page = model_report(
                &*model,
                (!self.settings.contains_key("covariance_rows")).then_some(&data),
                &run,
            )?;
            (page.lead, page.credits) = (format!("Learned from {}.", self.source), self.credits.into());
            write_page(&page, path)?;
            text += &format!("\nReport: {}", path.display());
        }
        let summary = json!({
            "model": self.output.to_string_lossy(), "report": self.report.map(Path::to_string_lossy), "stop": outcome.stop,
            "passes": outcome.history.len(), "objective": outcome.history.last(), "seconds": seconds, "notices": outcome.notices,
        });
        console.result(&text, &summary)
    }
}

#[derive(Args)]
pub(crate) struct Demo {
    /// The report. The model is saved beside it
    #[arg(short, long, value_name = "FILE", default_value = "barlow-demo.html")]
    output: PathBuf,
}

impl Demo {
    pub fn run(self, console: &Console) -> Result<()> {
        let preprocessing =
            Preprocessing { patch: Some(12), remove_mean: true, whiten: true, ..Preprocessing::default() };
        let job = Job {
            kind: Kind::named(rectified::Options::NAME)?,
            settings: rectified::Options { hidden: vec![144, 16], preprocessing, ..Default::default() }
                .settings(),
            output: &self.output.with_extension(model_file::EXTENSION),
            report: Some(&self.output),
            source: "patches of six photographs".into(),
            credits: PHOTOGRAPH_CREDITS,
        };
        job.run(|| Ok(photographs()), console)
    }
}

#[derive(Args)]
struct Files {
    /// Arrays, tables, images or sounds, or folders of them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The model file to write, ending in .safetensors
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Also write an HTML report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

/// A subcommand for each model in the list, with a flag for each of its options.
pub(crate) struct Fit {
    kind: &'static Kind,
    settings: Settings,
    files: Files,
}

impl Fit {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { kind, settings, files } = self;
        let job = Job {
            kind,
            settings,
            output: &files.output,
            report: files.report.as_deref(),
            source: listed(&files.inputs),
            credits: "",
        };
        job.run(|| read(&files.inputs, &files.reading.options(None)?, console), console)
    }
}

impl FromArgMatches for Fit {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (name, matches) = matches.subcommand().expect("a model is required");
        let kind = Kind::named(name).expect("subcommands come from the list");
        Ok(Self {
            kind,
            settings: flags::settings((kind.fields)(), matches),
            files: Files::from_arg_matches(matches)?,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Subcommand for Fit {
    fn augment_subcommands(command: Command) -> Command {
        let model = |kind: &Kind| {
            let command = Files::augment_args(Command::new(kind.name)).about(kind.summary);
            command.next_help_heading("Model").args((kind.fields)().iter().map(flags::argument))
        };
        command
            .subcommands(MODELS.iter().map(model))
            .subcommand_value_name("MODEL")
            .subcommand_help_heading("Models")
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Kind::named(name).is_ok()
    }
}

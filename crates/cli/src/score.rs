//! `score`.

use std::path::PathBuf;

use anyhow::Result;
use barlow::model::{
    ScoreOptions,
    options::{Declared, spell},
};
use barlow_formats::{Output, model_file};
use ndarray::Axis;
use serde_json::json;

use crate::{
    console::{Console, aligned},
    destination::{Axes, Destination},
    files::{Reading, read},
    flags::Flags,
};

#[derive(clap::Args)]
#[command(mut_arg("output", |output| output.help("Also write each row's log-likelihood")))]
pub(crate) struct Score {
    /// The model file
    model: PathBuf,
    /// Raw data
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: Destination,
    #[command(flatten)]
    effort: Flags<ScoreOptions>,
    #[command(flatten)]
    reading: Reading,
}

impl Score {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check(None, &self.inputs)?;
        let (options, model) =
            (ScoreOptions::from_settings(&self.effort.settings)?, model_file::load(&self.model)?);
        let (scorer, input) =
            (model.as_score()?, read(&self.inputs, &self.reading.options(Some(&*model))?, console)?);
        let likelihood = scorer.likelihood_by(&input.data()?, &options, &console.run())?;
        if let Some(path) = &self.output.output {
            let (names, values) =
                (["log_likelihood".to_owned()], likelihood.values.view().insert_axis(Axis(1)).into_dyn());
            self.output.save(
                path,
                Output { names: Some(&names), ..Output::new(values) },
                Axes::Table,
                model.preparation().layout(),
                console,
            )?;
        }
        let facts = json!({
            "log_likelihood": likelihood.mean(), "standard_error": likelihood.standard_error(), "shared_error": likelihood.shared_error,
            "kind": likelihood.kind, "unit": "nats per row",
            "rows": likelihood.values.len(), "parameters": likelihood.parameters, "aic": likelihood.aic(), "bic": likelihood.bic(),
        });
        let lines: Vec<_> = facts
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| [name.clone(), spell(value)])
            .collect();
        console.result(&aligned(&lines), &facts)
    }
}

//! `report` and `show`.

use std::path::PathBuf;

use anyhow::Result;
use barlow::model::options::spell;
use barlow_formats::{Input, model_file, variables};
use barlow_report::{model_report, summary_facts};
use clap::Args;
use serde_json::{Map, json};

use crate::{
    console::{Console, aligned},
    files::{Reading, check_output, read, write_page},
};

/// Files by name alone, so that a shared report does not give away where they are kept.
pub(crate) fn listed(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 4;
    let names: Vec<_> = paths
        .iter()
        .take(SHOWN)
        .map(|path| path.file_name().unwrap_or("a folder".as_ref()).to_string_lossy())
        .collect();
    names.join(", ")
        + &if paths.len() > SHOWN { format!(" and {} more", paths.len() - SHOWN) } else { String::new() }
}

#[derive(Args)]
pub(crate) struct Report {
    /// The model file
    model: PathBuf,
    /// Data to show beside the model's reconstructions
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The HTML file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Report {
    pub fn run(self, console: &Console) -> Result<()> {
        check_output(&self.output, &["html"], [])?;
        let model = model_file::load(&self.model)?;
        let input = (!self.inputs.is_empty())
            .then(|| read(&self.inputs, &self.reading.options(Some(&*model))?, console))
            .transpose()?;
        let mut page =
            model_report(&*model, input.as_ref().map(Input::data).transpose()?.as_ref(), &console.run())?;
        page.lead = listed(&[self.model])
            + &input.map_or(String::new(), |_| format!(", shown on {}", listed(&self.inputs)));
        write_page(&page, &self.output)?;
        console.result(
            &format!("Report: {}", self.output.display()),
            &json!({"report": self.output.to_string_lossy()}),
        )
    }
}

#[derive(Args)]
pub(crate) struct Show {
    /// A model file, a data file or a folder
    file: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Show {
    pub fn run(self, console: &Console) -> Result<()> {
        if self
            .file
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(model_file::EXTENSION))
        {
            let model = model_file::load(&self.file)?;
            let header = model.header();
            let mut lines = vec![["Model".into(), header.model.clone()]];
            lines.extend(summary_facts(&*model).into_iter().map(Into::<[String; 2]>::into));
            lines.extend(
                header
                    .preprocessing
                    .column_names
                    .iter()
                    .map(|names| ["Columns".into(), json!(names).to_string()]),
            );
            lines.extend(
                header.spelled_options()?.into_iter().map(|(name, value)| [format!("  {name}"), value]),
            );
            lines.extend(
                header.fit.iter().flat_map(|fit| &fit.notices).map(|notice| ["Note".into(), notice.clone()]),
            );
            return console.result(&aligned(&lines), &serde_json::to_value(header)?);
        }
        let options = self.reading.options(None)?;
        let facts = match read(std::slice::from_ref(&self.file), &options, console) {
            Ok(input) => input.describe()?,
            Err(error) => {
                let several = variables(&self.file)
                    .ok()
                    .filter(|all| all.len() > 1 && options.variable.is_none())
                    .ok_or(error)?;
                console.tell("note", "--variable picks one of these");
                let by_name: Map<_, _> =
                    several.iter().map(|[name, what]| (name.clone(), what.as_str().into())).collect();
                return console
                    .result(&aligned(&several), &json!({"kind": "variables", "variables": by_name}));
            }
        };
        let lines: Vec<_> = facts
            .iter()
            .map(|(name, value)| {
                [
                    name.clone(),
                    if name == "names" && value.is_array() { value.to_string() } else { spell(value) },
                ]
            })
            .collect();
        console.result(&aligned(&lines), &facts.into())
    }
}

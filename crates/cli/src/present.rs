//! `report`, `show` and `reproduce`.

use std::{io::Write, path::PathBuf};

use anyhow::{Result, anyhow};
use barlow::model::options::spell;
use barlow_formats::{Input, model_file, photographs, variables, write_atomically};
use barlow_papers::{EXPERIMENTS, Effort};
use barlow_report::{model_report, summary_facts};
use clap::{Args, builder::PossibleValuesParser, value_parser};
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

#[derive(Args)]
pub(crate) struct Reproduce {
    /// The experiments to run
    #[arg(default_value = "all", value_name = "NAME", value_parser = PossibleValuesParser::new(EXPERIMENTS.iter().map(|experiment| experiment.name).chain(["all"])))]
    names: Vec<String>,
    /// The folder for the figures
    #[arg(short, long, value_name = "FOLDER", default_value = "reproductions")]
    output: PathBuf,
    /// Independent fits of each kind
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=1000))]
    seeds: u32,
    /// New images on which each fit is judged
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(100..=1_000_000))]
    images: u32,
    /// Photographs of natural scenes, such as van Hateren's, or a folder that holds them in images/vanhateren
    /// [default: the built-in photographs]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
}

impl Reproduce {
    pub fn run(self, console: &Console) -> Result<()> {
        std::fs::create_dir_all(&self.output)
            .map_err(|error| anyhow!("{}: {error}", self.output.display()))?;
        let folder = self.data.map(|folder| {
            Some(folder.join("images/vanhateren")).filter(|inner| inner.is_dir()).unwrap_or(folder)
        });
        let (input, name) = match folder {
            Some(folder) => {
                (read(std::slice::from_ref(&folder), &Default::default(), console)?, listed(&[folder]))
            }
            None => (photographs(), "the built-in photographs".into()),
        };
        let effort = Effort {
            seeds: self.seeds as usize,
            images: self.images as usize,
            scenes: &input.data()?,
            scenes_name: &name,
        };
        let (mut texts, mut summary) = (Vec::new(), Map::new());
        for experiment in EXPERIMENTS
            .iter()
            .filter(|experiment| self.names.iter().any(|name| name == "all" || name == experiment.name))
        {
            let page = self.output.join(experiment.name).with_extension("html");
            check_output(&page, &["html"], [])?;
            let findings = (experiment.run)(effort, &console.run())?;
            write_page(&findings.page, &page)?;
            for (name, bytes) in &findings.files {
                write_atomically(&self.output.join(name), |out| out.write_all(bytes))?;
            }
            texts.push(format!(
                "{}\n\n{}\n\n{}\nFigures: {}",
                findings.page.title,
                aligned(&findings.table),
                findings.method,
                page.display()
            ));
            summary.insert(
                experiment.name.into(),
                json!({"table": findings.table, "method": findings.method, "page": page.to_string_lossy()}),
            );
        }
        console.result(&texts.join("\n\n"), &summary.into())
    }
}

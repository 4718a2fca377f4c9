//! `report`, `show` and `reproduce`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use barlow::model::options::spell;
use barlow_formats::{Contents, Input, model_file, write_atomically};
use barlow_papers::{EXPERIMENTS, Effort};
use barlow_report::{model_report, summary_facts};
use clap::{Args, builder::PossibleValuesParser, value_parser};
use ndarray::Array2;
use serde_json::{Map, Value, json};

use crate::{
    console::{Console, aligned},
    files::{Reading, check_output, write_page},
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
            .then(|| self.reading.read(&self.inputs, Some(&*model), console))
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
    /// A model file, a data file or a folder of images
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
        let facts = match self.reading.read(&[self.file], None, console)?.contents {
            Contents::Table { values, names } => described(
                json!({"kind": "table", "rows": values.nrows(), "columns": values.ncols(), "names": names}),
                &[values],
            ),
            Contents::Images { images, .. } => {
                let sizes: std::collections::BTreeSet<_> =
                    images.iter().map(|image| format!("{} x {}", image.nrows(), image.ncols())).collect();
                described(json!({"kind": "grey images", "images": images.len(), "sizes": sizes}), &images)
            }
        };
        let lines: Vec<_> = facts
            .iter()
            .map(|(name, value)| {
                [name.clone(), if value.is_array() { value.to_string() } else { spell(value) }]
            })
            .collect();
        console.result(&aligned(&lines), &facts.into())
    }
}

/// `facts`, and a summary of the values.
fn described(facts: Value, arrays: &[Array2<f64>]) -> Map<String, Value> {
    let all = || arrays.iter().flatten().copied();
    let observed = || all().filter(|value| !value.is_nan());
    let summary = json!({
        "missing": all().filter(|value| value.is_nan()).count(), "least": observed().reduce(f64::min),
        "mean": observed().sum::<f64>() / observed().count() as f64, "greatest": observed().reduce(f64::max),
    });
    [facts, summary].iter().filter_map(Value::as_object).flat_map(Map::clone).collect()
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
}

impl Reproduce {
    pub fn run(self, console: &Console) -> Result<()> {
        std::fs::create_dir_all(&self.output)
            .map_err(|error| anyhow!("{}: {error}", self.output.display()))?;
        let effort = Effort { seeds: self.seeds as usize, images: self.images as usize };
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

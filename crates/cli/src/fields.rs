//! `fields`.

use std::path::PathBuf;

use anyhow::Result;
use barlow::{
    analysis::{Gratings, Probe, Subject, Table, check_gabor_shape, fit_gabors, stacked_fields},
    model::options::{Declared, spell},
    prepare::Layout,
};
use barlow_formats::{Format, Output, model_file};
use barlow_report::{gabor_facts, gabor_report};
use ndarray::{Array3, Axis};
use serde_json::json;

use crate::{
    console::{Console, aligned},
    destination::{Axes, Destination},
    files::{Reading, WrongCall, check_output, read, write_page},
    flags::Flags,
    present::listed,
};

const TABLES: [&str; 5] = ["csv", "tsv", "npy", "npz", "mat"];

#[derive(clap::Args)]
#[command(
    mut_arg("output", |output| output.help(
        "A .csv, .tsv, .npy, .npz or .mat file for the fits [default: CSV on standard output]"
    )),
    mut_arg("sample_rate", |rate| rate.hide(true))
)]
pub(crate) struct Fields {
    /// A model file, or fields: a stack of images, or a table with one in each row
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: Destination,
    /// Also write the fields themselves, as arrays or pictures
    #[arg(long, value_name = "FILE")]
    save_fields: Option<PathBuf>,
    /// Also write an HTML report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The height and width of a field, where the input does not say [default: square]
    #[arg(long, value_name = "H,W", value_parser = shape)]
    image_shape: Option<[usize; 2]>,
    /// Also write a table of each unit's tuning to gratings
    #[arg(long, value_name = "FILE", help_heading = "Probing a model")]
    tuning: Option<PathBuf>,
    /// Fit receptive fields, not projective ones. --stimulus and --count imply it
    #[arg(long, help_heading = "Probing a model")]
    receptive: bool,
    #[command(flatten, next_help_heading = "Probing a model")]
    probe: Flags<Probe>,
    #[command(flatten)]
    reading: Reading,
}

fn shape(text: &str) -> Result<[usize; 2], &'static str> {
    let sides: Option<Vec<_>> = text.split(',').map(|side| side.trim().parse().ok()).collect();
    sides.and_then(|sides| sides.try_into().ok()).ok_or("give a height and a width, as in 12,16")
}

/// The fields to fit, what they are, and any tuning.
struct Found {
    fields: Array3<f64>,
    title: String,
    tuning: Option<Table>,
}

impl Fields {
    pub fn run(self, console: &Console) -> Result<()> {
        let stacks: Vec<_> = Format::extensions().into_iter().filter(|&kind| kind != "wav").collect();
        let outputs = [
            ("output", &self.output.output, &TABLES[..]),
            ("fields", &self.save_fields, &stacks),
            ("tuning", &self.tuning, &TABLES),
            ("report", &self.report, &["html"]),
        ];
        let mut in_use = self.inputs.clone();
        for (path, extensions) in outputs.iter().filter_map(|&(_, path, kinds)| Some((path.as_ref()?, kinds)))
        {
            check_output(path, extensions, &in_use)?;
            in_use.push(path.clone());
        }

        let Found { fields, title, tuning } = self.find(console)?;
        let gabors = fit_gabors(fields.view(), &console.run())?;
        let (table, layout) = (gabors.table(), layout_of(gabors.shape));
        if let Some(path) = &self.save_fields {
            let images = Output::new(fields.view().insert_axis(Axis(3)).into_dyn());
            self.output.save(path, images, Axes::Images, &layout, console)?;
        }
        if let Some((path, tuning)) = self.tuning.as_ref().zip(tuning) {
            self.output.save(path, named(&tuning), Axes::Table, &layout, console)?;
        }
        if let Some(path) = &self.report {
            let mut page = gabor_report(&title, fields.view(), &gabors);
            page.lead = listed(&self.inputs);
            write_page(&page, path)?;
        }
        let Some(path) = &self.output.output else {
            return self.output.write(named(&table), Axes::Table, &layout, console);
        };
        let shape = self.output.save(path, named(&table), Axes::Table, &layout, console)?;
        let mut lines: Vec<[String; 2]> = gabor_facts(&gabors).into_iter().map(Into::into).collect();
        let mut facts = json!({"shape": shape});
        for (name, path) in outputs.iter().filter_map(|&(name, path, _)| Some((name, path.as_ref()?))) {
            lines.push(["Wrote".into(), path.display().to_string()]);
            facts[name] = path.to_string_lossy().into();
        }
        console.result(&aligned(&lines), &facts)
    }

    fn find(&self, console: &Console) -> Result<Found> {
        let (probe, given) = (Probe::from_settings(&self.probe.settings)?, &self.probe.settings);
        let is_receptive = self.receptive || given.contains_key("stimulus") || given.contains_key("count");
        let is_model = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(model_file::EXTENSION))
        };
        let wrong = |problem: &str| Err(WrongCall(problem.into()).into());
        if !self.inputs.iter().any(is_model) {
            if is_receptive || self.tuning.is_some() || !given.is_empty() {
                return wrong("only a model file can be shown stimuli, and this input holds fields");
            }
            let input = read(&self.inputs, &self.reading.options(None)?, console)?;
            let fields = stacked_fields(&input.data()?, self.image_shape)?;
            if !input.has_images() && self.image_shape.is_none() {
                let (count, height, width) = fields.dim();
                let taken =
                    format!("took the table for {count} of {height} x {width}; --image-shape changes that");
                console.tell("note", &taken);
            }
            return Ok(Found { fields, title: "Fields".into(), tuning: None });
        }
        if self.inputs.len() > 1 {
            return wrong("a model file must be the only input");
        }
        if !given.is_empty() && !is_receptive && self.tuning.is_none() {
            return wrong("--contrast applies only with --receptive or --tuning");
        }
        let model = model_file::load(&self.inputs[0])?;
        let (subject, run) = (Subject::new(&*model, self.image_shape)?, console.run());
        check_gabor_shape(subject.shape())?;
        if subject.planes() > 1 {
            console.tell(
                "note",
                &format!("each unit has {} fields, by frame and then channel", subject.planes()),
            );
        }
        let (fields, title) = if is_receptive {
            let title = format!("Receptive fields, mapped with {}", spell(&json!(probe.stimulus)));
            (subject.receptive_fields(&probe, &run)?, title)
        } else {
            (subject.projective_fields(), "Projective fields".into())
        };
        let gratings = Gratings { contrast: probe.contrast, ..Gratings::default() };
        let tuning = self.tuning.as_ref().map(|_| subject.tuning(&gratings, &run)).transpose()?;
        Ok(Found { fields, title, tuning: tuning.map(|tuning| tuning.table()) })
    }
}

fn named(table: &Table) -> Output<'_> {
    Output { names: Some(&table.names), ..Output::new(table.values.view().into_dyn()) }
}

/// A destination shapes results by their model's layout, and a stack of fields has no model.
fn layout_of([height, width]: [usize; 2]) -> Layout {
    Layout {
        columns: height * width,
        column_names: None,
        window: 1,
        image_shape: Some([height, width]),
        encoding: None,
        binary: None,
        log_offset: None,
        modelled: height * width,
        log_volume: 0.0,
        log_density: 0.0,
    }
}

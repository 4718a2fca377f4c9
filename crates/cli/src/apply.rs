//! `infer`, `impute` and `sample`.

use std::path::PathBuf;

use anyhow::Result;
use barlow::{
    InferOptions, Posterior,
    model::{
        LayerPosterior,
        options::{Declared, Field, Settings},
    },
};
use barlow_formats::{model_file, write_array};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use ndarray::{Array2, Axis, concatenate};

use crate::{
    console::Console,
    files::{Reading, TableOutput, WrongCall},
    flags,
};

/// The flags of [`InferOptions`].
struct Effort(Settings);

impl Effort {
    fn fields() -> Vec<Field> {
        InferOptions::fields().into_iter().filter(|field| field.name != "keep_draws").collect()
    }
}

impl FromArgMatches for Effort {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(flags::settings(&Self::fields(), matches)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Args for Effort {
    fn augment_args(command: Command) -> Command {
        command.args(Self::fields().iter().map(flags::argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

#[derive(Args)]
struct Query {
    /// The model file
    model: PathBuf,
    /// Raw data. For a model of patches, each whole tile of an image is a row
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: TableOutput,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    effort: Effort,
}

/// Blocks of units side by side, each with its layer and what it holds, and names for the columns.
fn side_by_side(blocks: &[(usize, &str, &Array2<f64>)]) -> Result<(Array2<f64>, Vec<String>)> {
    let names = blocks.iter().flat_map(|&(layer, what, block)| {
        (1..=block.ncols()).map(move |unit| format!("layer{layer}_unit{unit}_{what}"))
    });
    Ok((
        concatenate(Axis(1), &blocks.iter().map(|block| block.2.view()).collect::<Vec<_>>())?,
        names.collect(),
    ))
}

#[derive(Args)]
pub(crate) struct Infer {
    #[command(flatten)]
    query: Query,
    /// Hidden layers to write, counting from 1 above the data
    #[arg(long, value_delimiter = ',', default_value = "1", value_name = "N,...")]
    layer: Vec<usize>,
    /// What to write about each unit's output
    #[arg(long, value_delimiter = ',', default_value = "mean", value_parser = LayerPosterior::SUMMARIES, value_name = "WORD,...")]
    summary: Vec<String>,
}

impl Infer {
    pub fn run(self, console: &Console) -> Result<()> {
        let Query { model, inputs, output, reading, effort } = &self.query;
        let options = InferOptions::from_settings(&effort.0)?;
        output.check(None, inputs)?;
        let model = model_file::load(model)?;
        let layers = model.upper_weights().len() + 1;
        if let Some(layer) = self.layer.iter().find(|layer| !(1..=layers).contains(layer)) {
            return Err(
                WrongCall(format!("--layer must be from 1 to {layers} for this model, not {layer}")).into()
            );
        }
        let input = reading.read(inputs, Some(&*model), console)?;
        let posterior = model.as_infer()?.infer(&input.data()?, &options, &console.run())?;
        if posterior.unmixed_share() > 0.05 {
            let (share, limit) = (100.0 * posterior.unmixed_share(), Posterior::R_HAT_LIMIT);
            console.tell("warning", &format!("R-hat is above {limit} for {share:.0}% of rows and units; a larger --thin runs the chains longer"));
        }
        let mut blocks = Vec::new();
        for &layer in &self.layer {
            for wanted in &self.summary {
                let summaries = posterior.layers[layer - 1].summaries();
                blocks.extend(
                    summaries.filter(|(name, _)| name == wanted).map(|(name, values)| (layer, name, values)),
                );
            }
        }
        let (values, names) = side_by_side(&blocks)?;
        output.write(values.view(), Some(&names), console)
    }
}

#[derive(Args)]
pub(crate) struct Impute {
    #[command(flatten)]
    query: Query,
    /// Also write each value's posterior standard deviation
    #[arg(long, value_name = "FILE")]
    sd: Option<PathBuf>,
}

impl Impute {
    pub fn run(self, console: &Console) -> Result<()> {
        let Query { model, inputs, output, reading, effort } = &self.query;
        let options = InferOptions::from_settings(&effort.0)?;
        output.check(self.sd.as_ref(), inputs)?;
        let model = model_file::load(model)?;
        let input = reading.read(inputs, Some(&*model), console)?;
        let data = input.data()?;
        let imputed = model.as_impute()?.impute(&data, &options, &console.run())?;
        let names = model.preparation().layout().column_names.as_deref().or(data.column_names());
        self.sd.iter().try_for_each(|path| write_array(path, imputed.sd.view(), names))?;
        output.write(imputed.values.view(), names, console)
    }
}

#[derive(Args)]
pub(crate) struct Sample {
    /// The model file
    model: PathBuf,
    /// How many rows
    #[arg(short = 'n', long, default_value_t = 100, value_name = "N")]
    count: usize,
    #[command(flatten)]
    output: TableOutput,
    /// Also write the outputs of the hidden units that caused them
    #[arg(long, value_name = "FILE")]
    causes: Option<PathBuf>,
}

impl Sample {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check(self.causes.as_ref(), &[])?;
        let model = model_file::load(&self.model)?;
        let samples = model.as_sample()?.sample(self.count, &console.run())?;
        if let Some(path) = &self.causes {
            let blocks: Vec<_> =
                samples.causes.iter().zip(1..).map(|(outputs, layer)| (layer, "output", outputs)).collect();
            let (values, names) = side_by_side(&blocks)?;
            write_array(path, values.view(), Some(&names))?;
        }
        self.output.write(samples.data.view(), model.preparation().layout().column_names.as_deref(), console)
    }
}

//! `infer` and `sample`.

use std::path::PathBuf;

use anyhow::Result;
use barlow::{
    Data, InferOptions, Posterior, Run, k_means,
    model::{Fit, LayerPosterior, Model, options::Declared},
    rectified,
};
use barlow_formats::{Output, model_file};
use clap::Args;
use ndarray::{Array2, Axis, concatenate};

use crate::{
    console::Console,
    destination::{Axes, Destination},
    files::{Reading, WrongCall, read},
    flags::Flags,
};

#[derive(Args)]
pub(crate) struct Query {
    /// The model file
    pub model: PathBuf,
    /// Raw data. A model of patches or windows cuts it into tiles, and each is a row
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Destination,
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

pub(crate) fn named<'a>(values: &'a Array2<f64>, names: &'a [String]) -> Output<'a> {
    Output { names: Some(names), ..Output::new(values.view().into_dyn()) }
}

/// The usual result of a model that infers without sampling, and names for its columns.
fn codes(model: &dyn Model, data: &Data, run: &Run) -> Result<(Array2<f64>, Vec<String>)> {
    if model.header().model == <k_means::Options as Fit>::NAME {
        let clusters = model.as_predict()?.predict(data, run)?.0;
        return Ok((
            Array2::from_shape_fn((clusters.len(), 1), |(row, _)| (clusters[row] + 1) as f64),
            vec!["cluster".into()],
        ));
    }
    let codes = model.transform(data, run)?;
    let is_map = codes.ncols() <= 2 && model.parameters().has("places");
    let names =
        (0..codes.ncols())
            .map(|unit| {
                if is_map { ["map_row", "map_column"][unit].into() } else { format!("component{}", unit + 1) }
            })
            .collect();
    Ok((codes, names))
}

#[derive(Args)]
pub(crate) struct Infer {
    #[command(flatten)]
    query: Query,
    #[command(flatten)]
    effort: Flags<InferOptions>,
    /// Hidden layers to write, counting from 1 above the data
    #[arg(long, value_delimiter = ',', default_value = "1", value_name = "N,...")]
    layer: Vec<usize>,
    /// What to write about each unit's posterior [default: its mean; for pca the scores, for sparse-coding the code, for k-means the
    /// cluster, and for a map the place on it]
    #[arg(long, value_delimiter = ',', value_parser = LayerPosterior::SUMMARIES, value_name = "WORD,...")]
    summary: Vec<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Infer {
    pub fn run(self, console: &Console) -> Result<()> {
        let Query { model, inputs, output } = &self.query;
        let options = InferOptions::from_settings(&self.effort.settings)?;
        output.check(None, inputs)?;
        let model = model_file::load(model)?;
        let layers = model.upper_weights().len() + 1;
        if let Some(layer) = self.layer.iter().find(|layer| !(1..=layers).contains(layer)) {
            return Err(
                WrongCall(format!("--layer must be from 1 to {layers} for this model, not {layer}")).into()
            );
        }
        let layout = model.preparation().layout();
        output.check_rate(None, layout)?;
        let input = read(inputs, &self.reading.options(Some(&*model))?, console)?;
        let (data, run) = (input.data()?, console.run());
        let header = model.header();
        let is_sampled = header.model == rectified::Options::NAME && header.options["inference"] == "gibbs";
        if self.summary.is_empty() && self.layer == [1] && self.effort.settings.is_empty() && !is_sampled {
            let (values, names) = codes(&*model, &data, &run)?;
            return output.write(named(&values, &names), Axes::Table, layout, console);
        }
        let posterior = model.as_infer()?.infer(&data, &options, &run)?;
        if posterior.unmixed_share() > 0.05 {
            let (share, limit) = (100.0 * posterior.unmixed_share(), Posterior::R_HAT_LIMIT);
            console.tell("warning", &format!("R-hat is above {limit} for {share:.0}% of rows and units; a larger --thin runs the chains longer"));
        }
        let mut blocks = Vec::new();
        for &layer in &self.layer {
            for wanted in
                self.summary.iter().map(String::as_str).chain(self.summary.is_empty().then_some("mean"))
            {
                let summaries = posterior.layers[layer - 1].summaries();
                blocks.extend(
                    summaries.filter(|(name, _)| *name == wanted).map(|(name, values)| (layer, name, values)),
                );
            }
        }
        let (values, names) = side_by_side(&blocks)?;
        output.write(named(&values, &names), Axes::Table, layout, console)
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
    output: Destination,
    /// Also write the outputs of the hidden units that caused them
    #[arg(long, value_name = "FILE")]
    causes: Option<PathBuf>,
}

impl Sample {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check(self.causes.as_ref(), &[])?;
        let model = model_file::load(&self.model)?;
        let layout = model.preparation().layout();
        self.output.check_rate(self.causes.as_ref(), layout)?;
        let samples = model.as_sample()?.sample(self.count, &console.run())?;
        if let Some(path) = &self.causes {
            let blocks: Vec<_> =
                samples.causes.iter().zip(1..).map(|(outputs, layer)| (layer, "output", outputs)).collect();
            let (values, names) = side_by_side(&blocks)?;
            self.output.save(path, named(&values, &names), Axes::Table, layout, console)?;
        }
        let names = layout.value_names();
        let rows = Output {
            names: names.as_deref(),
            encoding: layout.encoding,
            ..Output::new(samples.data.view().into_dyn())
        };
        self.output.write(rows, Axes::ModelRows, layout, console)
    }
}

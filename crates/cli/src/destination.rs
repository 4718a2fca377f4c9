//! Where arrays of results go, in the shape that suits each format.

use std::path::{Path, PathBuf};

use anyhow::Result;
use barlow::prepare::Layout;
use barlow_formats::{Format, Output};
use ndarray::Axis;
use serde_json::json;

use crate::{
    console::Console,
    files::{WrongCall, check_output},
};

#[derive(clap::Args)]
pub(crate) struct Destination {
    /// A .npy, .npz, .mat, .csv, .tsv, .png, .tif or .wav file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Samples a second in a .wav output [default: that of the model's sounds]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    sample_rate: Option<u32>,
}

/// What the axes of a result mean.
#[derive(Clone, Copy)]
pub(crate) enum Axes {
    Table,
    /// Each row is one of the model's, and can be drawn or played.
    ModelRows,
    /// Frame, height, width and channel.
    Images,
}

fn reshape<'a>(output: Output<'a>, axes: Axes, layout: &Layout, format: Format) -> Result<Output<'a>> {
    let (mut values, is_picture) = (output.values.clone(), matches!(format, Format::Png | Format::Tiff));
    let [_, height, width, channels] = layout.row_shape();
    let (step, steps) = (height * width * channels, values.len() / (height * width * channels));
    match axes {
        Axes::ModelRows if format == Format::Wav => {
            values = values.into_shape_with_order(vec![steps, step])?
        }
        Axes::ModelRows if is_picture && layout.image_shape.is_some() => {
            values = values.into_shape_with_order(vec![steps, height, width, channels])?
        }
        Axes::Images if !is_picture => {
            if values.shape()[3] == 1 {
                values.index_axis_inplace(Axis(3), 0);
            }
            if values.shape()[0] == 1 {
                values.index_axis_inplace(Axis(0), 0);
            } else if format == Format::Mat {
                (1..values.ndim()).for_each(|axis| values.swap_axes(axis - 1, axis));
            }
        }
        _ => return Ok(output),
    }
    Ok(Output { values, names: None, ..output })
}

impl Destination {
    /// Checks this output, and a `second` one of the same command.
    pub fn check(&self, second: Option<&PathBuf>, inputs: &[PathBuf]) -> Result<()> {
        self.output.iter().try_for_each(|output| check_output(output, &Format::extensions(), inputs))?;
        second.iter().try_for_each(|second| {
            check_output(second, &Format::extensions(), inputs.iter().chain(&self.output))
        })
    }

    /// Refuses a sound of unknown rate, before the work of making it.
    pub fn check_rate(&self, second: Option<&PathBuf>, layout: &Layout) -> Result<()> {
        let is_sound = self
            .output
            .iter()
            .chain(second)
            .any(|path| Format::of(path).is_ok_and(|format| format == Format::Wav));
        if is_sound && self.rate(layout).is_none() {
            return Err(WrongCall(
                "the model did not learn from sound files, so a .wav output needs --sample-rate".into(),
            )
            .into());
        }
        Ok(())
    }

    fn rate(&self, layout: &Layout) -> Option<u32> {
        self.sample_rate.or(layout.encoding.and_then(|encoding| encoding.sample_rate))
    }

    /// Writes one file, and returns the shape that it has there.
    pub fn save(
        &self,
        path: &Path,
        results: Output,
        axes: Axes,
        layout: &Layout,
        console: &Console,
    ) -> Result<Vec<usize>> {
        let output =
            Output { sample_rate: self.rate(layout), ..reshape(results, axes, layout, Format::of(path)?)? };
        output.save(path)?.iter().for_each(|note| console.tell("note", note));
        Ok(output.values.shape().to_vec())
    }

    /// Writes the command's main result.
    pub fn write(&self, results: Output, axes: Axes, layout: &Layout, console: &Console) -> Result<()> {
        if let Some(path) = &self.output {
            let shape = self.save(path, results, axes, layout, console)?;
            let lengths: Vec<_> = shape.iter().map(usize::to_string).collect();
            let text = format!("Wrote {} values to {}", lengths.join(" x "), path.display());
            return console.result(&text, &json!({"output": path.to_string_lossy(), "shape": shape}));
        }
        let output = reshape(results, axes, layout, Format::Text(b','))?;
        if console.common.json {
            let rows: Vec<Vec<f64>> =
                output.values.outer_iter().map(|row| row.iter().copied().collect()).collect();
            return console.result("", &json!({"columns": output.names, "rows": rows}));
        }
        console.clear();
        Ok(output.write_text(b',', std::io::stdout().lock())?)
    }
}

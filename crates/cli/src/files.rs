//! The inputs and outputs that commands share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use barlow::model::Model;
use barlow_formats::{
    ArrayFormat, Input, ReadOptions, check_writable, write_array, write_atomically, write_csv,
};
use barlow_report::Page;
use ndarray::ArrayView2;
use serde_json::json;

use crate::console::Console;

/// A mistake in the command line that only shows once it is parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct WrongCall(pub String);

#[derive(clap::Args)]
pub(crate) struct Reading {
    /// Read only these columns of a CSV file, by name or counting from 1
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    columns: Option<Vec<String>>,
    /// Whether a CSV file's first row holds names [default: judged from the file]
    #[arg(long)]
    header: Option<bool>,
}

impl Reading {
    pub fn read(&self, paths: &[PathBuf], model: Option<&dyn Model>, console: &Console) -> Result<Input> {
        let expected = model.and_then(|model| model.preparation().layout().column_names.clone());
        let options = ReadOptions { columns: self.columns.clone(), expected, header: self.header };
        let input = console.run().install(|| Ok(Input::read(paths, &options)))??;
        input.notes.iter().for_each(|note| console.tell("note", note));
        Ok(input)
    }
}

/// Refuses, before any work is done, an output that cannot be written or would replace another file
/// of the same call.
pub(crate) fn check_output<'a>(
    output: &Path,
    extensions: &[&str],
    others: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    if !extensions
        .iter()
        .any(|known| output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known)))
    {
        return Err(
            WrongCall(format!("{} must end in .{}", output.display(), extensions.join(" or ."))).into()
        );
    }
    let identity = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    if others.into_iter().any(|other| identity(other) == identity(output)) {
        return Err(WrongCall(format!(
            "{} is already in use in this command; choose another name for the output",
            output.display()
        ))
        .into());
    }
    Ok(check_writable(output)?)
}

pub(crate) fn write_page(page: &Page, path: &Path) -> Result<()> {
    Ok(write_atomically(path, |out| out.write_all(page.html().as_bytes()))?)
}

/// Where a table of results goes.
#[derive(clap::Args)]
pub(crate) struct TableOutput {
    /// A .npy, .csv or .tsv file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl TableOutput {
    /// Checks this output, and a `second` one of the same command.
    pub fn check(&self, second: Option<&PathBuf>, inputs: &[PathBuf]) -> Result<()> {
        self.output.iter().try_for_each(|output| check_output(output, &ArrayFormat::EXTENSIONS, inputs))?;
        second.iter().try_for_each(|second| {
            check_output(second, &ArrayFormat::EXTENSIONS, inputs.iter().chain(&self.output))
        })
    }

    pub fn write(&self, values: ArrayView2<f64>, names: Option<&[String]>, console: &Console) -> Result<()> {
        let (rows, columns) = values.dim();
        match &self.output {
            Some(path) => {
                write_array(path, values, names)?;
                let text = format!("Wrote {rows} rows of {columns} values to {}", path.display());
                console.result(
                    &text,
                    &json!({"output": path.to_string_lossy(), "rows": rows, "columns": columns}),
                )
            }
            None if console.common.json => {
                let rows: Vec<_> = values.outer_iter().map(|row| row.to_vec()).collect();
                console.result("", &json!({"columns": names, "rows": rows}))
            }
            None => {
                console.clear();
                Ok(write_csv(values, names, b',', std::io::stdout().lock())?)
            }
        }
    }
}

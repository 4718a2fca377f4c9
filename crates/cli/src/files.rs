//! Reading inputs, and guarding files from being overwritten.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use barlow::{model::Model, model::options::Declared};
use barlow_formats::{Input, ReadOptions, check_writable, write_atomically};
use barlow_report::Page;

use crate::{console::Console, flags::Flags};

/// A mistake in the command line that only shows once it is parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct WrongCall(pub String);

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub(crate) struct Reading {
    #[command(flatten)]
    flags: Flags<ReadOptions>,
}

impl Reading {
    /// The options for data that `model` is to see.
    pub fn options(&self, model: Option<&dyn Model>) -> Result<ReadOptions> {
        let expected = model.and_then(|model| model.preparation().layout().column_names.clone());
        Ok(ReadOptions { expected, ..ReadOptions::from_settings(&self.flags.settings)? })
    }
}

pub(crate) fn read(paths: &[PathBuf], options: &ReadOptions, console: &Console) -> Result<Input> {
    let input = console.run().install(|| Ok(Input::read(paths, options)))??;
    input.notes.iter().for_each(|note| console.tell("note", note));
    Ok(input)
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
    // A file that is already in an input folder may be one of the inputs.
    let holds = |folder: &Path| {
        output.exists()
            && identity(output).is_some_and(|output| output.parent() == identity(folder).as_deref())
    };
    let is_data = barlow_formats::Format::of(output).is_ok();
    if others.into_iter().any(|other| identity(other) == identity(output) || (is_data && holds(other))) {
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

//! Results, in the format that an extension picks.

mod arrays;
mod atomic;
mod samples;
mod text;

use std::path::Path;

pub use atomic::{check_writable, write_atomically};
use barlow::Encoding;
use ndarray::ArrayViewD;
pub(crate) use text::unguarded;

use crate::{Error, Result, Sheet};

/// The formats that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// NumPy's, in double precision.
    Npy,
    /// NumPy's archive, with `data` and any names in `columns`.
    Npz,
    /// MATLAB's version 5, with the same variables.
    Mat,
    /// Text with this delimiter.
    Text(u8),
    /// One picture. Several images are tiled.
    Png,
    /// A page for each image.
    Tiff,
    /// Sound, with a channel for each column.
    Wav,
}

impl Format {
    const BY_EXTENSION: [(&'static str, Self); 9] = [
        ("npy", Self::Npy),
        ("npz", Self::Npz),
        ("mat", Self::Mat),
        ("csv", Self::Text(b',')),
        ("tsv", Self::Text(b'\t')),
        ("png", Self::Png),
        ("tif", Self::Tiff),
        ("tiff", Self::Tiff),
        ("wav", Self::Wav),
    ];

    /// The extensions that pick a format.
    pub fn extensions() -> [&'static str; 9] {
        Self::BY_EXTENSION.map(|entry| entry.0)
    }

    /// The format that a file's extension picks.
    pub fn of(path: &Path) -> Result<Self> {
        let found = Self::BY_EXTENSION
            .iter()
            .find(|entry| path.extension().is_some_and(|given| given.eq_ignore_ascii_case(entry.0)));
        found.map(|entry| entry.1).ok_or_else(|| {
            Error::contents(path, format!("its name must end in .{}", Self::extensions().join(" or .")))
        })
    }
}

/// An array to be written.
#[derive(Clone, Debug)]
pub struct Output<'a> {
    /// A table, or images as [`barlow::StackAxis::First`] lays them out.
    pub values: ArrayViewD<'a, f64>,
    /// The names of a table's columns.
    pub names: Option<&'a [String]>,
    /// The text table that these rows came from. In text, its other columns are written around them.
    pub sheet: Option<&'a Sheet>,
    /// The depth to round an image or sound to. Without it, values are kept as well as the format allows.
    pub encoding: Option<Encoding>,
    /// Samples a second in a sound, unless `encoding` says.
    pub sample_rate: Option<u32>,
}

impl<'a> Output<'a> {
    /// Bare values.
    pub fn new(values: ArrayViewD<'a, f64>) -> Self {
        Self { values, names: None, sheet: None, encoding: None, sample_rate: None }
    }

    /// Writes the file atomically, and returns a note on anything that it could not hold.
    pub fn save(&self, path: &Path) -> Result<Option<String>> {
        let (format, mut note) = (Format::of(path)?, None);
        if self.names.is_some_and(|names| self.values.ndim() != 2 || names.len() != self.values.shape()[1]) {
            return Err(Error::contents(path, "names need a table, with one name for each column"));
        }
        write_atomically(path, |out| {
            let written = match format {
                Format::Npy => arrays::npy(&self.values, out).map(|()| None),
                Format::Npz => arrays::npz(self, out).map(|()| None),
                Format::Mat => arrays::mat(self, out).map(|()| None),
                Format::Text(delimiter) => return self.write_text(delimiter, out),
                Format::Png => samples::png(self, out),
                Format::Tiff => samples::tiff(self, out),
                Format::Wav => samples::wav(self, out),
            };
            let as_io = |problem: Box<dyn std::error::Error + Send + Sync>| {
                problem.downcast().map_or_else(
                    |problem| std::io::Error::new(std::io::ErrorKind::InvalidInput, problem),
                    |error| *error,
                )
            };
            note = written.map_err(as_io)?;
            Ok(())
        })?;
        Ok(note.map(|note| format!("{}: {note}", path.display())))
    }
}

//! What can go wrong with a file.

use std::path::{Path, PathBuf};

use crate::bytes::Bytes;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused.
    #[error("{path}: {cause}")]
    System {
        /// The file.
        path: PathBuf,
        /// The refusal.
        cause: std::io::Error,
    },
    /// The contents cannot be used.
    #[error("{path}: {problem}")]
    Contents {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
}

impl Error {
    pub(crate) fn system(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::System { path: path.into(), cause }
    }

    pub(crate) fn contents(path: &Path, problem: impl ToString) -> Self {
        Self::Contents { path: path.into(), problem: problem.to_string() }
    }
}

/// A result with a file's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What a parser returns, before the file's name is attached.
pub(crate) type Parsed<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Opens a file and parses it.
pub(crate) fn parse_file<T>(path: &Path, parse: impl FnOnce(Bytes) -> Parsed<T>) -> Result<T> {
    let bytes = Bytes::open(path).map_err(Error::system(path))?;
    let parsed = if bytes.is_empty() { Err("the file is empty".into()) } else { parse(bytes) };
    parsed.map_err(|problem| Error::contents(path, problem))
}

//! What can go wrong.

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// An option is unknown, out of range or at odds with another.
    #[error("{name} {problem}")]
    Option {
        /// The option, as Rust and Python spell it.
        name: String,
        /// The rest of a sentence that starts with the name.
        problem: String,
    },
    /// The data cannot be used as it is.
    #[error("{0}")]
    Data(String),
    /// Saved or supplied parameters do not make a model.
    #[error("{0}")]
    Model(String),
    /// The computation could not go on.
    #[error("{0}")]
    Failed(String),
    /// The caller asked to stop.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// An [`Error::Option`].
    pub fn option(name: &str, problem: impl Into<String>) -> Self {
        Self::Option { name: name.into(), problem: problem.into() }
    }
}

/// A result with Barlow's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

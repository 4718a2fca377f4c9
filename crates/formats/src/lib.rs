//! Data files and model files, in and out.

mod array;
mod bytes;
mod columns;
mod error;
mod folder;
mod input;
pub mod model_file;
mod part;
mod photographs;
mod read;
mod table;
mod write;

pub use array::{Array, Element};
pub use bytes::{Buffer, MOST_BYTES};
pub use error::{Error, Result};
pub use folder::folder_files;
pub use input::Input;
pub use photographs::{PHOTOGRAPH_CREDITS, photographs};
pub use read::{Decimal, Delimiter, ReadOptions, Reading, read, variables};
pub use table::Sheet;
pub use write::{Format, Output, check_writable, write_atomically};

//! Data files and model files, in and out.

mod error;
mod images;
mod input;
pub mod model_file;
mod npy;
mod output;
mod photographs;
mod table;

pub use error::{Error, Result};
pub use input::{Contents, Input, ReadOptions, read_array};
pub use output::{ArrayFormat, check_writable, write_array, write_atomically};
pub use photographs::{PHOTOGRAPH_CREDITS, photographs};
pub use table::write_csv;

//! Writing files so that a failure or an interruption leaves the old one whole.

use std::{
    io::BufWriter,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A file on its way to replacing another.
pub type Draft = BufWriter<NamedTempFile>;

/// A new file beside `path`, and the file that it is to replace.
fn draft(path: &Path) -> std::io::Result<(NamedTempFile, PathBuf)> {
    // Through a link, the file that it names is the one to replace.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let existing = std::fs::metadata(&target).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file() || existing.permissions().readonly()) {
        return Err(std::io::Error::other("it is there already, and is not a file that may be replaced"));
    }
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        return Err(std::io::Error::new(std::io::ErrorKind::NotFound, "its folder does not exist"));
    }
    // Made as any new file is, rather than private to its owner.
    let file = tempfile::Builder::new()
        .prefix(".barlow-")
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok((file, target))
}

/// Fails now if `path` could not be written later.
pub fn check_writable(path: &Path) -> Result<()> {
    draft(path).map(drop).map_err(Error::system(path))
}

/// Replaces `path` with what `write` produces, all at once or not at all.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut Draft) -> std::io::Result<()>) -> Result<()> {
    let attempt = || {
        let (file, target) = draft(path)?;
        let mut buffered = BufWriter::new(file);
        write(&mut buffered)?;
        let file = buffered.into_inner()?;
        file.as_file().sync_all()?;
        file.persist(target)?;
        Ok(())
    };
    attempt().map_err(Error::system(path))
}

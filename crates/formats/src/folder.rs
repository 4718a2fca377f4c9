//! The data files in a folder.

use std::path::{Path, PathBuf};

use crate::{
    Error, Result,
    read::{SORTS, extension},
};

/// Sorts `frame2` before `frame10`.
fn natural_order(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let key = |run: &[u8]| {
        let digits: Vec<u8> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
        if run[0].is_ascii_digit() { (digits.len(), digits) } else { (usize::MAX, run.to_vec()) }
    };
    name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(key).collect()
}

/// The files of the commonest sort, in order of name. A .txt file counts only where there is nothing else.
pub fn folder_files(folder: &Path, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let entries =
        std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(Error::system(folder))?;
    entries.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    entries.sort_by_cached_key(|path| (natural_order(path), path.clone()));

    let is_in =
        |path: &Path, extensions: &[&str]| path.is_file() && extensions.contains(&extension(path).as_str());
    let count = |extensions: &[&str]| entries.iter().filter(|path| is_in(path, extensions)).count();
    let sorts = SORTS.map(|(_, extensions)| extensions.strip_suffix(&["txt"]).unwrap_or(extensions));
    let mut choices =
        sorts.into_iter().rev().max_by_key(|extensions| count(extensions)).into_iter().chain([&["txt"][..]]);
    let extensions = choices.find(|extensions| count(extensions) > 0).ok_or_else(|| {
        Error::contents(
            folder,
            "the folder has no images, sounds, arrays or tables; folders inside it are not searched",
        )
    })?;
    let (files, strays): (Vec<_>, Vec<_>) = entries.into_iter().partition(|path| is_in(path, extensions));
    if !strays.is_empty() {
        notes.push(format!(
            "in {}, read {} and passed over {}",
            folder.display(),
            listed(&files),
            listed(&strays)
        ));
    } else if files.len() > 1 && ![sorts[0], sorts[1]].contains(&extensions) {
        notes.push(format!("in {}, joined {}", folder.display(), listed(&files)));
    }
    Ok(files)
}

fn listed(paths: &[PathBuf]) -> String {
    let names: Vec<_> =
        paths.iter().take(3).map(|path| path.file_name().unwrap_or_default().to_string_lossy()).collect();
    names.join(", ")
        + &if paths.len() > names.len() {
            format!(" and {} more", paths.len() - names.len())
        } else {
            String::new()
        }
}

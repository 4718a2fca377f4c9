//! From paths to data.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use barlow::Data;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use crate::{
    Array, Error, ReadOptions, Result, Sheet,
    bytes::Bytes,
    columns,
    error::{Parsed, parse_file},
    folder_files,
    part::Part,
    read::{extension, parse},
};

/// What some files hold, ready for a model.
#[derive(Clone, Debug)]
pub struct Input {
    /// Each with the name of its file. They are all tables or all images.
    parts: Vec<(String, Part)>,
    /// Whatever was left out or assumed.
    pub notes: Vec<String>,
}

impl Part {
    /// Brings this in line with the `first`, or says how it differs.
    fn follow(&mut self, first: &Self, name: &str) -> Parsed<()> {
        if self.images.is_some() != first.images.is_some() {
            return Err(format!(
                "tables and images cannot be mixed, and it is not of the same sort as {name}"
            )
            .into());
        }
        if self.images.is_some()
            || (self.names == first.names && self.array.shape()[1] == first.array.shape()[1])
        {
            return Ok(());
        }
        let differ = |detail: String| {
            format!("its columns differ from those of {name}{detail}; pick shared ones with --columns")
        };
        let (own, wanted) = self
            .names
            .as_deref()
            .zip(first.names.as_deref())
            .filter(|(own, wanted)| own.len() == wanted.len())
            .ok_or_else(|| differ(String::new()))?;
        let known: HashSet<_> = own.iter().collect();
        if let Some(absent) = wanted.iter().find(|name| !known.contains(name)) {
            return Err(differ(format!(", as it has no {absent:?}")).into());
        }
        self.array = self.array.select(&columns::choose(wanted, Some(own), own.len())?)?;
        self.names.clone_from(&first.names);
        Ok(())
    }
}

fn parts(bytes: Bytes, path: &Path, options: &ReadOptions) -> Parsed<Vec<(String, Part)>> {
    let part = |reading| Ok((path.display().to_string(), Part::new(reading, options)?));
    parse(bytes, &extension(path), options)?.into_iter().map(part).collect()
}

impl Input {
    /// Reads files, and the files in folders.
    pub fn read(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Self> {
        let (mut files, mut notes) = (Vec::<PathBuf>::new(), Vec::new());
        for path in paths.iter().map(AsRef::as_ref) {
            files.extend(if path.is_dir() { folder_files(path, &mut notes)? } else { vec![path.to_owned()] });
        }
        let of_file = |path: &PathBuf| parse_file(path, |bytes| parts(bytes, path, options));
        let read: Vec<_> = files.par_iter().map(of_file).collect();
        Self::of(read.into_iter().collect::<Result<Vec<_>>>()?.concat(), notes)
    }

    /// Reads files that are already in memory, each given with its name.
    pub fn from_bytes(files: &[(&str, &[u8])], options: &ReadOptions) -> Result<Self> {
        let of_file = |(name, bytes): &(&str, &[u8])| {
            parts(bytes.to_vec().into(), name.as_ref(), options)
                .map_err(|problem| Error::contents(name.as_ref(), problem))
        };
        Self::of(files.iter().map(of_file).collect::<Result<Vec<_>>>()?.concat(), Vec::new())
    }

    fn of(mut parts: Vec<(String, Part)>, mut notes: Vec<String>) -> Result<Self> {
        let ((first_name, first), rest) = parts
            .split_first_mut()
            .ok_or_else(|| Error::contents(Path::new("input"), "no files were given"))?;
        let mut encoded = first.encoding.map(|encoding| (encoding, &*first_name));
        for (name, part) in rest {
            part.follow(first, first_name).map_err(|problem| Error::contents(Path::new(name), problem))?;
            if let Some(own) = part.encoding
                && let (usual, other) = *encoded.get_or_insert((own, name))
                && own != usual
            {
                let problem =
                    format!("it is {own} and {other} is {usual}, so their values are not on one scale");
                return Err(Error::contents(Path::new(name), problem));
            }
        }
        let mut seen = HashSet::new();
        notes.extend(
            parts.iter().flat_map(|(_, part)| &part.notes).filter(|&note| seen.insert(note)).cloned(),
        );
        Ok(Self { parts, notes })
    }

    /// Whether it holds images rather than tables or sound.
    pub fn has_images(&self) -> bool {
        self.parts[0].1.images.is_some()
    }

    /// Each file's array.
    pub fn into_arrays(self) -> impl Iterator<Item = Array> {
        self.parts.into_iter().map(|(_, part)| part.array)
    }

    /// Whether a text table has columns that were kept only as text.
    pub fn has_other_columns(&self) -> bool {
        self.parts.iter().any(|(_, part)| part.sheet.as_ref().is_some_and(|sheet| !sheet.others.is_empty()))
    }

    /// For text tables that all have the same columns: what lay around the numbers.
    pub fn sheet(&self) -> Option<Sheet> {
        let mut sheets = self.parts.iter().map(|(_, part)| part.sheet.clone());
        let first = sheets.next()??;
        sheets.try_fold(first, |all, sheet| all.stacked(sheet?))
    }

    /// The contents, for a model.
    pub fn data(&self) -> barlow::Result<Data<'_>> {
        let arrays = self.parts.iter().map(|(_, part)| part.view().expect("widened if need be")).collect();
        let data = if self.has_images() {
            Data::images(arrays, Some(self.parts.iter().map(|(name, _)| name.clone()).collect()))
        } else {
            Data::tables(arrays, self.parts[0].1.names.clone())
        };
        Ok(data?.encoded(self.parts.iter().find_map(|(_, part)| part.encoding)))
    }

    /// What it holds, as named facts.
    pub fn describe(&self) -> barlow::Result<Map<String, Value>> {
        let data = self.data()?;
        let (total, summary) =
            (|axis: usize| data.shapes().map(|shape| shape[axis]).sum::<usize>(), data.summary());
        let columns = data.shapes().next().map(|shape| shape[2]);
        let form = match data.encoding().and_then(|encoding| encoding.sample_rate) {
            _ if self.has_images() => {
                let sizes: BTreeSet<_> =
                    data.shapes().map(|[_, height, width, _]| format!("{height} x {width}")).collect();
                let channels: BTreeSet<_> = data.shapes().map(|shape| shape[3]).collect();
                json!({"kind": "images", "images": total(0), "sizes": sizes, "channels": channels})
            }
            Some(rate) => json!({"kind": "sound", "rows": total(1), "columns": columns, "sample_rate": rate}),
            None => {
                json!({"kind": "table", "rows": total(1), "columns": columns, "names": data.column_names()})
            }
        };
        let types: BTreeSet<_> = self.parts.iter().map(|(_, part)| part.stored.to_string()).collect();
        let values = json!({
            "stored_as": types, "missing": summary.missing, "least": summary.least, "mean": summary.mean, "greatest": summary.greatest,
        });
        Ok([form, values].iter().filter_map(Value::as_object).flat_map(Map::clone).collect())
    }
}

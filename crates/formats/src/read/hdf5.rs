//! HDF5 files, and MATLAB's version 7.3, which is HDF5 with its axes reversed.

use hdf5_reader::{Dataset, Datatype, Hdf5File, OpenOptions, group::Group};

use super::{
    matlab::dense,
    variable::{Content, Variable, check_nesting},
};
use crate::{
    Array, Element, MOST_BYTES,
    array::byte_count,
    bytes::{Bytes, check_claim},
    error::Parsed,
};

/// Deflate reaches 1032 to 1, and a chunk that was never written takes no room at all.
const BEST_RATIO: u64 = 4096;

const NUMBER_CLASSES: [&str; 11] =
    ["double", "single", "logical", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"];

#[derive(Clone)]
struct Source {
    bytes: Bytes,
    matlab: bool,
}

pub(super) fn variables(bytes: Bytes, matlab: bool) -> Parsed<Vec<Variable>> {
    let (source, mut found) = (Source { bytes: with_old_layouts_renumbered(bytes), matlab }, Vec::new());
    let listed = source.open().and_then(|file| source.walk(&file.root_group()?, &[], &mut found));
    listed.map_err(|problem| format!("cannot read it as HDF5: {problem}"))?;
    Ok(found)
}

impl Source {
    fn open(&self) -> Parsed<Hdf5File> {
        let most = MOST_BYTES.min(BEST_RATIO * self.bytes.len() as u64).try_into().unwrap_or(usize::MAX);
        let options = OpenOptions::default()
            .with_chunk_cache_bytes(0)
            .with_max_chunk_bytes(most)
            .with_max_read_bytes(most);
        Ok(Hdf5File::from_owner(self.bytes.clone(), options)?)
    }

    fn walk(&self, group: &Group, path: &[&str], found: &mut Vec<Variable>) -> Parsed<()> {
        let (groups, datasets) = group.members()?;
        let add = |name: &str, content, found: &mut Vec<Variable>| {
            let name = [path, &[name]].concat().join(if self.matlab { "." } else { "/" });
            found.push(Variable { name, nested: self.matlab && !path.is_empty(), content });
            check_nesting(path.len(), found)
        };
        for dataset in datasets {
            let name = dataset.name().to_owned();
            add(&name, self.clone().content(dataset)?, found)?;
        }
        // MATLAB keeps the contents of cells and objects under names such as #refs#.
        for group in groups.iter().filter(|group| !(self.matlab && group.name().starts_with('#'))) {
            if let Ok(rows) = group.attribute("MATLAB_sparse") {
                add(group.name(), self.clone().sparse(group.clone(), rows.read_as_f64()? as usize)?, found)?;
                continue;
            }
            add(
                group.name(),
                Content::Other(if self.matlab { "a struct" } else { "a group" }.into()),
                found,
            )?;
            self.walk(group, &[path, &[group.name()]].concat(), found)?;
        }
        Ok(())
    }

    fn content(self, dataset: Dataset) -> Parsed<Content> {
        let class = dataset.attribute("MATLAB_class").and_then(|class| class.read_string()).ok();
        let what = match (class.as_deref(), dataset.dtype()) {
            (Some("char"), _) | (_, Datatype::String { .. }) => "text",
            (Some("cell"), _) => "a cell array, which can be opened only if saved with -v7",
            (Some(class), _) if !NUMBER_CLASSES.contains(&class) => "an object, such as a table or string",
            (Some(_), Datatype::Compound { .. }) => "complex",
            _ if dataset.attribute("MATLAB_empty").is_ok() => {
                // What it stores is its shape.
                let shape: Vec<usize> =
                    self.load(&dataset)?.floats()?.iter().map(|&length| length as usize).collect();
                let array = Array::decoded(Vec::<f64>::new(), Element::Float(8), shape.clone())?;
                return Ok(Content::Numbers(shape, Box::new(|| Ok(array))));
            }
            (_, Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. }) => {
                let mut shape = shape(&dataset);
                if self.matlab {
                    shape.reverse();
                }
                let load = move || {
                    let array = self.load(&dataset)?;
                    Ok(if self.matlab { array.transposed() } else { array })
                };
                return Ok(Content::Numbers(shape, Box::new(load)));
            }
            _ => "records or references",
        };
        Ok(Content::Other(what.into()))
    }

    fn sparse(self, group: Group, rows: usize) -> Parsed<Content> {
        let starts = self.load(&group.dataset("jc")?)?.floats()?;
        if group.dataset("data").is_ok_and(|data| matches!(data.dtype(), Datatype::Compound { .. })) {
            return Ok(Content::Other("complex".into()));
        }
        let shape = vec![rows, starts.len().saturating_sub(1)];
        let load = move || {
            // A matrix of zeros has neither list.
            let list = |name| group.dataset(name).map_or(Ok(Vec::new()), |list| self.load(&list)?.floats());
            dense(vec![rows, starts.len().saturating_sub(1)], &list("ir")?, &starts, &list("data")?)
        };
        Ok(Content::Numbers(shape, Box::new(load)))
    }

    fn load(&self, dataset: &Dataset) -> Parsed<Array> {
        let element = match *dataset.dtype() {
            Datatype::FloatingPoint { size, .. } => Element::Float(size.into()),
            Datatype::FixedPoint { size, signed: true, .. } => Element::Signed(size.into()),
            Datatype::FixedPoint { size, .. } => Element::Unsigned(size.into()),
            _ => return Err("it does not hold numbers".into()),
        };
        check_claim(byte_count(&shape(dataset), element)? as u64, &self.bytes, BEST_RATIO)?;
        Array::decoded(dataset.read_native_bytes()?, element, shape(dataset))
    }
}

/// MATLAB's earliest files have version 2 of the layout message, which the library misreads. The format
/// defines it alike with version 1, so a copy of such a file gets that number instead.
fn with_old_layouts_renumbered(bytes: Bytes) -> Bytes {
    if memchr::memmem::find(&bytes[..bytes.len().min(128)], b"HDF5 schema 0.").is_none() {
        return bytes;
    }
    let mut copy = bytes.to_vec();
    for start in (0..copy.len()).step_by(8) {
        // The message's type, size and flags; then its version, axes and class.
        if let [8, 0, _, 0, _, 0, 0, 0, version @ 2, 1..=33, 1 | 2, 0, 0, 0, 0, 0, ..] = &mut copy[start..] {
            *version = 1;
        }
    }
    copy.into()
}

fn shape(dataset: &Dataset) -> Vec<usize> {
    dataset.shape().iter().map(|&length| length as usize).collect()
}

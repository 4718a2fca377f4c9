//! The model file: safetensors, with one JSON entry in its metadata.

use std::{collections::HashMap, io::Write, path::Path};

use barlow::model::{Arrays, Header, Model, Saved};
use ndarray::ArrayD;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    error::{Parsed, parse_file},
    write_atomically,
};

/// The format that this release writes.
pub const VERSION: u64 = 1;

/// The extension of model files.
pub const EXTENSION: &str = "safetensors";

/// One key only, since safetensors writes several in a random order.
const KEY: &str = "barlow";

#[derive(Serialize, Deserialize)]
struct Entry {
    format_version: u64,
    /// Of the arrays' bytes, in order of name.
    crc32: u32,
    #[serde(flatten)]
    header: Header,
}

fn checksum<'a>(arrays: impl Iterator<Item = &'a [u8]>) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    arrays.for_each(|bytes| hasher.update(bytes));
    hasher.finalize()
}

/// The bytes of a model's file.
pub fn to_bytes(model: &dyn Model) -> Vec<u8> {
    let Saved { header, arrays } = model.save();
    let bytes: Vec<Vec<u8>> =
        arrays.0.values().map(|array| array.iter().flat_map(|x| x.to_le_bytes()).collect()).collect();
    let entry = Entry { format_version: VERSION, crc32: checksum(bytes.iter().map(Vec::as_slice)), header };
    let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&entry).expect("plain values"))]);
    let views = arrays.0.iter().zip(&bytes).map(|((name, array), bytes)| {
        (name, TensorView::new(Dtype::F64, array.shape().to_vec(), bytes).expect("eight bytes a value"))
    });
    safetensors::serialize(views, Some(metadata)).expect("valid tensors")
}

/// The model in a file's bytes.
pub fn from_bytes(bytes: &[u8]) -> barlow::Result<Box<dyn Model>> {
    let saved = parse(bytes).map_err(|problem| barlow::Error::Model(problem.to_string()))?;
    saved.restore().map_err(|error| barlow::Error::Model(format!("the model file cannot be used: {error}")))
}

fn parse(bytes: &[u8]) -> Parsed<Saved> {
    let unreadable = |error| format!("not a model file, or one that is damaged or cut short ({error})");
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
    let entry = metadata
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(KEY))
        .ok_or("a safetensors file, but not one of Barlow's")?;
    let bad_header = |error| format!("the model file's header is damaged ({error})");
    let entry: serde_json::Value = serde_json::from_str(entry).map_err(bad_header)?;
    if let Some(version) = entry["format_version"].as_u64()
        && version != VERSION
    {
        return Err(format!(
            "the model file has format {version}, and this release reads format {VERSION}; upgrade Barlow"
        )
        .into());
    }
    let entry: Entry = serde_json::from_value(entry).map_err(bad_header)?;

    let mut tensors = SafeTensors::deserialize(bytes).map_err(unreadable)?.tensors();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    if checksum(tensors.iter().map(|(_, tensor)| tensor.data())) != entry.crc32 {
        return Err("the model file is damaged: its arrays do not match their checksum".into());
    }
    let mut arrays = Arrays::default();
    for (name, tensor) in tensors {
        let values = tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
        let array =
            ArrayD::from_shape_vec(tensor.shape(), values).ok().filter(|_| tensor.dtype() == Dtype::F64);
        arrays.put(&name, array.ok_or_else(|| format!("the model file's {name} is not an array of F64"))?);
    }
    Ok(Saved { header: entry.header, arrays })
}

/// Writes a model's file atomically.
pub fn save(model: &dyn Model, path: &Path) -> Result<()> {
    write_atomically(path, |out| out.write_all(&to_bytes(model)))
}

/// Reads a model's file.
pub fn load(path: &Path) -> Result<Box<dyn Model>> {
    parse_file(path, |bytes| Ok(from_bytes(&bytes)?))
}

//! One file, as it is stored.

mod hdf5;
mod idx;
mod images;
pub(crate) mod matlab;
mod numpy;
mod options;
mod sound;
mod tiff;
pub(crate) mod variable;

use std::path::Path;

use barlow::StackAxis;
use flate2::bufread::MultiGzDecoder;
pub use options::{Decimal, Delimiter, ReadOptions};
use variable::Variable;

use crate::{
    Array, Result, Sheet,
    bytes::Bytes,
    columns,
    error::{Parsed, parse_file},
    table,
};

/// How a pixel's samples become grey or red, green and blue.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Colours {
    /// This many leading samples are used as they are. The others are transparency.
    Leading(usize),
    Cmyk,
    Palette(Vec<[u8; 3]>),
}

/// What an array stands for.
#[derive(Clone, Debug)]
pub(crate) enum Meaning {
    /// Whatever its shape suggests, given where its format usually counts images.
    Numbers(StackAxis),
    Text(Sheet),
    Images {
        stack: StackAxis,
        colours: Colours,
    },
    Sound {
        sample_rate: u32,
    },
}

/// An array from a file.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The values, with their stored type and shape.
    pub array: Array,
    /// The names of a table's columns.
    pub names: Option<Vec<String>>,
    /// Whatever was left out or assumed.
    pub notes: Vec<String>,
    pub(crate) meaning: Meaning,
}

impl Reading {
    pub(crate) fn new(array: Array, meaning: Meaning) -> Self {
        Self { array, names: None, notes: Vec::new(), meaning }
    }

    /// Transposes, and chooses columns.
    fn arranged(mut self, options: &ReadOptions) -> Parsed<Self> {
        let wanted = options
            .columns
            .as_ref()
            .filter(|_| options.transpose || !matches!(self.meaning, Meaning::Text(_)));
        if !options.transpose && wanted.is_none() {
            return Ok(self);
        }
        if self.array.shape().len() > 2 || matches!(self.meaning, Meaning::Images { .. }) {
            return Err(
                "it holds images, but --transpose and --columns are for tables; see --stack-axis".into()
            );
        }
        self.array = self.array.padded(2);
        if options.transpose {
            (self.array, self.names) = (self.array.transposed(), None);
            if let Meaning::Text(sheet) =
                std::mem::replace(&mut self.meaning, Meaning::Numbers(StackAxis::First))
            {
                self.names = sheet.row_labels();
            }
        }
        if let Some(wanted) = wanted {
            let chosen = columns::choose(wanted, self.names.as_deref(), self.array.shape()[1])?;
            self.array = self.array.select(&chosen)?;
            self.names = self.names.map(|names| chosen.iter().map(|&place| names[place].clone()).collect());
        }
        Ok(self)
    }
}

/// The sorts of file, each with its extensions. A folder yields one sort, and prefers the earlier.
pub(crate) const SORTS: [(&str, &[&str]); 4] = [
    ("images", &["png", "jpg", "jpeg", "tif", "tiff", "btf", "pgm", "ppm", "pbm", "pnm", "iml", "imc"]),
    ("sounds", &["wav", "flac"]),
    ("arrays", &["npy", "npz", "mat", "h5", "hdf5", "idx"]),
    ("tables", &["csv", "tsv", "tab", "txt"]),
];

/// In lower case, and looking through `.gz`.
pub(crate) fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    if name.ends_with("-ubyte") { "idx" } else { name.rsplit_once('.').unwrap_or_default().1 }.into()
}

enum Opened {
    Variables(Vec<Variable>, StackAxis),
    /// More than one only for a TIFF whose pages differ.
    Readings(Vec<Reading>),
}

/// Formats that announce themselves are known by their first bytes, and the others by extension.
fn open(mut bytes: Bytes, extension: &str, options: &ReadOptions) -> Parsed<Opened> {
    if bytes.starts_with(b"\x1f\x8b\x08") && !matches!(extension, "iml" | "imc") {
        bytes = Bytes::unpack(MultiGzDecoder::new(&*bytes))?;
    }
    let numbers = |array| Reading::new(array, Meaning::Numbers(StackAxis::First));
    let wanted = options.variable.as_deref();
    let reading = match (extension, &*bytes) {
        ("iml" | "imc", _) => images::van_hateren(bytes)?,
        (_, [b'P', b'K', 3 | 5, 4 | 6, ..]) if extension != "npz" => {
            return Err("it is a zip archive or a workbook; unpack it, or save the sheet as CSV".into());
        }
        ("npz", [b'P', b'K', ..]) => return Ok(Opened::Variables(numpy::archive(&bytes)?, StackAxis::First)),
        (_, [0x93, b'N', b'U', b'M', ..]) => numbers(numpy::array(bytes)?),
        (_, [0x89, b'H', b'D', b'F', ..]) => {
            return Ok(Opened::Variables(hdf5::variables(bytes, false)?, StackAxis::First));
        }
        (_, [0x89, b'P', b'N', b'G', ..]) => images::png(&bytes)?,
        (_, [0xff, 0xd8, 0xff, ..]) => images::jpeg(&bytes)?,
        (_, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..]) => {
            return tiff::pages(bytes, wanted).map(Opened::Readings);
        }
        ("mat", _) => return Ok(Opened::Variables(matlab::variables(bytes, wanted)?, StackAxis::Last)),
        _ if SORTS[3].1.contains(&extension) || extension == "dat" => table::parse(&bytes, options)?,
        (_, [b'R', b'I', b'F', b'F' | b'X', ..] | [b'R', b'F', b'6', b'4', ..]) => sound::wav(bytes)?,
        (_, [b'f', b'L', b'a', b'C', ..]) => sound::flac(&bytes)?,
        (_, [b'P', b'1'..=b'7', b'\n' | b'\r' | b' ' | b'\t', ..]) => images::pnm(&bytes)?,
        (_, [0, 0, 8..=14, ..]) => numbers(idx::array(bytes)?),
        _ if SORTS.iter().any(|sort| sort.1.contains(&extension)) => {
            return Err(format!(
                "it does not start as a .{extension} file does, so it is damaged or misnamed"
            )
            .into());
        }
        _ => {
            return Err(format!(
                "it is in none of the formats that can be read ({})",
                SORTS.map(|sort| sort.1.join(", ")).join(", ")
            )
            .into());
        }
    };
    match wanted {
        Some(name) => {
            Err(format!("it holds a single array with no name, so there is no variable {name:?}").into())
        }
        None => Ok(Opened::Readings(vec![reading])),
    }
}

pub(crate) fn parse(bytes: Bytes, extension: &str, options: &ReadOptions) -> Parsed<Vec<Reading>> {
    let readings = match open(bytes, extension, options)? {
        Opened::Variables(variables, usual) => {
            vec![variable::choose(variables, options.variable.as_deref(), usual)?]
        }
        Opened::Readings(readings) => readings,
    };
    readings.into_iter().map(|reading| reading.arranged(options)).collect()
}

/// One file's array. The pages of an image file lie along the first axis, and colours along the last.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Reading> {
    parse_file(path, |bytes| {
        let [reading] = parse(bytes, &extension(path), options)?
            .try_into()
            .map_err(|_| "its pages differ in size or type; choose one with --variable, as in page0")?;
        Ok(reading)
    })
}

/// The name and description of each variable, in a file that has any.
pub fn variables(path: &Path) -> Result<Vec<[String; 2]>> {
    if !SORTS[2].1.contains(&extension(path).as_str()) {
        return Ok(Vec::new());
    }
    parse_file(path, |bytes| match open(bytes, &extension(path), &ReadOptions::default())? {
        Opened::Variables(variables, _) => {
            Ok(variables.iter().map(|variable| [variable.name.clone(), variable.description()]).collect())
        }
        Opened::Readings(_) => Ok(Vec::new()),
    })
}

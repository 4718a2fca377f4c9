//! NumPy's .npy and .npz files.

use std::io::{Cursor, Read};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use zip::ZipArchive;

use super::variable::{Content, NAMES, Variable, check_nesting};
use crate::{
    Array, Element,
    bytes::{Bytes, check_size},
    error::Parsed,
};

/// NumPy's own limit. The header's parser slows sharply on deep nesting, so that is bounded too.
const LONGEST_HEADER: usize = 10_000;
const MOST_BRACKETS: usize = 4;

struct Header {
    /// `None` for records.
    dtype: Option<TypeStr>,
    shape: Vec<usize>,
    fortran: bool,
}

impl Header {
    fn take(bytes: &mut Bytes) -> Parsed<Self> {
        let whole = bytes.clone();
        let [0x93, b'N', b'U', b'M', b'P', b'Y', version, _] = *bytes.take(8)? else {
            return Err("it is not a .npy file".into());
        };
        // The library would believe this length, and allocate it.
        let length = bytes.take_number(if version == 1 { 2 } else { 4 }, false)?;
        let text = bytes.take(length)?;
        if length > LONGEST_HEADER || text.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS
        {
            return Ok(Self { dtype: None, shape: Vec::new(), fortran: false });
        }
        let header =
            NpyHeader::from_reader(&*whole).map_err(|error| format!("its header is damaged ({error})"))?;
        Ok(Self {
            dtype: if let DType::Plain(dtype) = header.dtype() { Some(dtype) } else { None },
            shape: header.shape().iter().map(|&length| length as usize).collect(),
            fortran: header.order() == Order::Fortran,
        })
    }

    /// The element and whether it is big-endian, or else what the array holds.
    fn element(&self) -> Result<(Element, bool), &'static str> {
        let dtype = self.dtype.as_ref().ok_or("records")?;
        let size = dtype.size_field() as usize;
        let element = match dtype.type_char() {
            TypeChar::Bool => Element::Bool,
            TypeChar::Uint => Element::Unsigned(size),
            TypeChar::Int => Element::Signed(size),
            TypeChar::Float => Element::Float(size),
            TypeChar::Complex => return Err("complex"),
            TypeChar::Object => return Err("pickled objects"),
            TypeChar::DateTime | TypeChar::TimeDelta => return Err("dates or times"),
            _ => return Err("text"),
        };
        Ok((element, dtype.endianness() == Endianness::Big))
    }
}

pub(super) fn array(mut bytes: Bytes) -> Parsed<Array> {
    let header = Header::take(&mut bytes)?;
    let (element, big_endian) =
        header.element().map_err(|what| format!("its array is {what}, not plain real numbers"))?;
    let array = Array::take(&mut bytes, element, header.shape, big_endian)?;
    Ok(if header.fortran { array.by_columns() } else { array })
}

fn strings(mut bytes: Bytes) -> Parsed<Vec<String>> {
    let dtype = Header::take(&mut bytes)?
        .dtype
        .filter(|dtype| dtype.to_string().starts_with("<U") && dtype.size_field() > 0);
    let letter = |&code: &[u8; 4]| char::from_u32(u32::from_le_bytes(code)).filter(|&letter| letter != '\0');
    let split = |dtype: TypeStr| {
        bytes
            .as_chunks()
            .0
            .chunks_exact(dtype.size_field() as usize)
            .map(|codes| codes.iter().filter_map(letter).collect())
            .collect()
    };
    Ok(dtype.map(split).unwrap_or_default())
}

pub(super) fn archive(bytes: &Bytes) -> Parsed<Vec<Variable>> {
    let damaged = |error| format!("the archive is damaged or cut short ({error})");
    let mut archive = ZipArchive::new(Cursor::new(bytes.clone())).map_err(damaged)?;
    let mut variables = Vec::new();
    for index in 0..archive.len() {
        check_nesting(0, &variables)?;
        let mut copy = archive.clone();
        let file = archive.by_index(index).map_err(damaged)?;
        let Some(name) = file.name().map_err(damaged)?.strip_suffix(".npy").map(str::to_owned) else {
            continue;
        };
        let size = file.size();
        let mut unpack = move || {
            check_size(size)?;
            Bytes::unpack(copy.by_index(index)?)
        };
        let header = Header::take(&mut Bytes::unpack(file.take(12 + LONGEST_HEADER as u64))?)?;
        let content = match header.element() {
            Ok(_) => Content::Numbers(header.shape, Box::new(move || array(unpack()?))),
            Err("text") if name == NAMES => Content::Text(strings(unpack()?)?),
            Err(what) => Content::Other(what.into()),
        };
        variables.push(Variable { name, nested: false, content });
    }
    Ok(variables)
}

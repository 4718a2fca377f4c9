//! MATLAB's .mat files. Version 4 is a run of plain matrices, versions 5 to 7 are a tree of tagged
//! elements, and version 7.3 is HDF5.

use std::io::Read;

use flate2::bufread::ZlibDecoder;

use super::{
    hdf5,
    variable::{Content, NAMES, Variable, check_nesting},
};
use crate::{
    Array,
    Element::{self, Float, Signed, Unsigned},
    array::{MOST_AXES, byte_count},
    bytes::{Bytes, check_size, zeros},
    error::Parsed,
};

// The kinds of element.
pub(crate) const MATRIX: usize = 14;
const COMPRESSED: usize = 15;
pub(crate) const UTF8: usize = 16;

// The classes of matrix. Those of numbers run from `DOUBLE`, in the order of `CLASS_ELEMENTS`.
pub(crate) const CELL: usize = 1;
const STRUCT: usize = 2;
pub(crate) const CHAR: usize = 4;
const SPARSE: usize = 5;
pub(crate) const DOUBLE: usize = 6;
const OPAQUE: usize = 17;
const CLASS_ELEMENTS: [Element; 10] = [
    Float(8),
    Float(4),
    Signed(1),
    Unsigned(1),
    Signed(2),
    Unsigned(2),
    Signed(4),
    Unsigned(4),
    Signed(8),
    Unsigned(8),
];

const COMPLEX: usize = 0x800;
const LOGICAL: usize = 0x200;

/// A matrix's flags, shape and name lie within this many bytes of its start.
const HEAD: u64 = 4096;

const DAMAGED: &str = "it is not a MATLAB file, or it is damaged";

/// With `wanted`, other structs and cells are not opened.
pub(super) fn variables(mut bytes: Bytes, wanted: Option<&str>) -> Parsed<Vec<Variable>> {
    if bytes.iter().take(4).any(|&byte| byte == 0) {
        return version_four(bytes);
    }
    let big_endian = match bytes.get(124..128) {
        Some(b"\0\x02IM" | b"\x02\0MI") => return hdf5::variables(bytes, true),
        Some(b"\0\x01IM") => false,
        Some(b"\x01\0MI") => true,
        _ => {
            return Err(format!(
                "{DAMAGED}; if it is text, rename it to .txt, and from Octave, save with -v7"
            )
            .into());
        }
    };
    bytes.take(128)?;
    let (mut file, mut found) = (Elements { bytes, big_endian }, Vec::new());
    while !file.bytes.is_empty() {
        let (kind, body) = file.next()?;
        let open = move |most: u64| -> Parsed<Elements> {
            match kind {
                MATRIX => Ok(body.clone()),
                COMPRESSED => {
                    let mut inner = Elements {
                        bytes: Bytes::unpack(ZlibDecoder::new(&*body.bytes).take(most))?,
                        big_endian,
                    };
                    inner.bytes.take(8)?;
                    Ok(inner)
                }
                _ => Err(DAMAGED.into()),
            }
        };
        let head = Head::take(&mut open(HEAD)?)?;
        let is_named = head.name == NAMES;
        let is_wanted =
            wanted.and_then(|name| name.split(['.', '{', '(']).next()).is_none_or(|name| name == head.name);
        match head.class {
            // MATLAB's own notes on objects have no name.
            _ if head.name.is_empty() => {}
            CELL | STRUCT | CHAR if is_named || (is_wanted && head.class != CHAR) => {
                walk(open(u64::MAX)?, head.name, 0, &mut found)?
            }
            _ => found.push(Variable {
                content: head.content(move || open(u64::MAX)),
                name: head.name,
                nested: false,
            }),
        }
        check_nesting(0, &found)?;
    }
    Ok(found)
}

/// A run of elements.
#[derive(Clone)]
struct Elements {
    bytes: Bytes,
    big_endian: bool,
}

impl Elements {
    fn word(&mut self) -> Parsed<usize> {
        self.bytes.take_number(4, self.big_endian)
    }

    /// The next one's kind and contents.
    fn next(&mut self) -> Parsed<(usize, Self)> {
        let tag = self.word()?;
        // Up to four bytes can share a tag's eight, with their count in the first word's high half.
        let (length, unit) = if tag >> 16 == 0 { (self.word()?, 8) } else { (tag >> 16, 4) };
        let bytes = self.bytes.take(length)?;
        if tag != COMPRESSED {
            self.bytes.take((length.next_multiple_of(unit) - length).min(self.bytes.len()))?;
        }
        Ok((tag & 0xffff, Self { bytes, big_endian: self.big_endian }))
    }

    /// The next one as numbers, of this shape or else as a list.
    fn numbers(&mut self, shape: Option<&[usize]>) -> Parsed<Array> {
        let (kind, mut body) = self.next()?;
        let element = match kind {
            1 | 3 | 5 => Signed(1 << (kind / 2)),
            2 | 4 | 6 => Unsigned(1 << (kind / 2 - 1)),
            7 => Float(4),
            9 => Float(8),
            12 => Signed(8),
            13 => Unsigned(8),
            _ => return Err(DAMAGED.into()),
        };
        let shape = shape.map_or_else(|| vec![body.bytes.len() / element.size()], <[usize]>::to_vec);
        let array = Array::take(&mut body.bytes, element, shape, self.big_endian)?;
        if body.bytes.is_empty() { Ok(array.by_columns()) } else { Err(DAMAGED.into()) }
    }
}

fn name(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

struct Head {
    class: usize,
    flags: usize,
    shape: Vec<usize>,
    name: String,
}

impl Head {
    fn take(matrix: &mut Elements) -> Parsed<Self> {
        let flags = matrix.next()?.1.word()?;
        let mut shape = Vec::new();
        if flags & 0xff != OPAQUE {
            let mut lengths = matrix.next()?.1;
            while !lengths.bytes.is_empty() && shape.len() <= MOST_AXES {
                shape.push(lengths.word()?);
            }
            byte_count(&shape, Float(8))?;
        }
        Ok(Self { class: flags & 0xff, flags, shape, name: name(&matrix.next()?.1.bytes) })
    }

    /// `open` gives the whole matrix.
    fn content(&self, open: impl FnOnce() -> Parsed<Elements> + 'static) -> Content {
        Content::Other(String::from(match self.class {
            CELL => "a cell array",
            STRUCT => "a struct",
            CHAR => "text",
            SPARSE..16 if self.flags & COMPLEX != 0 => "complex",
            SPARSE..16 => return Content::Numbers(self.shape.clone(), Box::new(|| load(open()?))),
            _ => "an object, such as a table or string",
        }))
    }
}

fn load(mut matrix: Elements) -> Parsed<Array> {
    let Head { class, flags, shape, .. } = Head::take(&mut matrix)?;
    if class == SPARSE {
        let (rows, starts) = (matrix.numbers(None)?.floats()?, matrix.numbers(None)?.floats()?);
        // A logical one's values are all true, and MATLAB mislabels their type.
        let values =
            if flags & LOGICAL == 0 { matrix.numbers(None)?.floats()? } else { vec![1.0; rows.len()] };
        return dense(shape, &rows, &starts, &values);
    }
    // MATLAB stores whole numbers in the narrowest type that holds them.
    let array = matrix.numbers(Some(&shape))?;
    if array.element() == CLASS_ELEMENTS[class - DOUBLE] { Ok(array) } else { array.widened() }
}

/// A matrix from its entries' rows and values, and where each column's entries start.
pub(super) fn dense(shape: Vec<usize>, rows: &[f64], starts: &[f64], values: &[f64]) -> Parsed<Array> {
    let &[height, width] = &shape[..] else { return Err(DAMAGED.into()) };
    let entries = starts
        .last()
        .filter(|_| starts.len() == width + 1 && starts.is_sorted())
        .map(|&count| count as usize);
    if entries.is_none_or(|count| {
        count > values.len()
            || rows.get(..count).is_none_or(|rows| rows.iter().any(|&row| row as usize >= height))
    }) {
        return Err(DAMAGED.into());
    }
    check_size(byte_count(&shape, Float(8))? as u64)?;
    let mut matrix: Vec<f64> = zeros(height * width)?;
    for (column, bounds) in starts.windows(2).enumerate() {
        (bounds[0] as usize..bounds[1] as usize)
            .for_each(|entry| matrix[column * height + rows[entry] as usize] = values[entry]);
    }
    Ok(Array::decoded(matrix, Float(8), shape)?.by_columns())
}

/// Lists a matrix and all that it holds.
fn walk(whole: Elements, path: String, depth: usize, found: &mut Vec<Variable>) -> Parsed<()> {
    check_nesting(depth, found)?;
    if path.len() > HEAD as usize {
        return Err(DAMAGED.into());
    }
    let (mut matrix, nested) = (whole.clone(), depth > 0);
    if matrix.bytes.is_empty() {
        found.push(Variable { name: path, nested, content: Content::Other("empty".into()) });
        return Ok(());
    }
    let head = Head::take(&mut matrix)?;
    let is_names = head.class == CHAR && path.split('{').next() == Some(NAMES);
    let content =
        if is_names { Content::Text(lines(&mut matrix, &head.shape)?) } else { head.content(|| Ok(whole)) };
    found.push(Variable { name: path.clone(), nested, content });

    let count: usize = head.shape.iter().product();
    if head.class == CELL {
        (1..=count)
            .try_for_each(|place| walk(matrix.next()?.1, format!("{path}{{{place}}}"), depth + 1, found))?;
    } else if head.class == STRUCT {
        let (length, fields) = (matrix.next()?.1.word()?.max(1), matrix.next()?.1.bytes);
        for place in 1..=if fields.is_empty() { 0 } else { count } {
            let stem = if count == 1 { path.clone() } else { format!("{path}({place})") };
            fields.chunks(length).try_for_each(|field| {
                walk(matrix.next()?.1, format!("{stem}.{}", name(field)), depth + 1, found)
            })?;
        }
    }
    Ok(())
}

/// The rows of a matrix of characters.
fn lines(matrix: &mut Elements, shape: &[usize]) -> Parsed<Vec<String>> {
    let (kind, mut body) = matrix.next()?;
    let letters: Vec<char> = if matches!(kind, 1 | 2 | UTF8) {
        String::from_utf8_lossy(&body.bytes).chars().collect()
    } else {
        let codes =
            std::iter::from_fn(|| body.bytes.take_number(2, body.big_endian).ok().map(|code| code as u16));
        char::decode_utf16(codes).flatten().collect()
    };
    let height = shape.first().map_or(1, |&height| height.min(letters.len()).max(1));
    Ok((0..height)
        .map(|row| letters.iter().skip(row).step_by(height).collect::<String>().trim_end().into())
        .collect())
}

fn version_four(mut bytes: Bytes) -> Parsed<Vec<Variable>> {
    let mut found = Vec::new();
    while !bytes.is_empty() {
        check_nesting(0, &found)?;
        // The first word's decimal digits give the byte order, nothing, the type and the class.
        let big_endian = bytes.clone().take_number(4, false)? > 99;
        let [code, rows, columns, complex, length] = [(); 5].map(|()| bytes.take_number(4, big_endian));
        let (code, shape, complex, name) =
            (code?, vec![rows?, columns?], complex? != 0, name(&bytes.take(length?)?));
        let elements = [Float(8), Float(4), Signed(4), Signed(2), Unsigned(2), Unsigned(1)];
        let element = *elements
            .get(code / 10 % 100)
            .filter(|_| code / 1000 == usize::from(big_endian))
            .ok_or(DAMAGED)?;
        let array = Array::take(&mut bytes, element, shape.clone(), big_endian)?.by_columns();
        if complex {
            bytes.take(byte_count(&shape, element)?)?;
        }
        let content = match code % 10 {
            0 if complex => Content::Other("complex".into()),
            0 => Content::Numbers(shape, Box::new(|| Ok(array))),
            1 => Content::Other("text".into()),
            _ => Content::Other("sparse, in version 4".into()),
        };
        found.push(Variable { name, nested: false, content });
    }
    Ok(found)
}

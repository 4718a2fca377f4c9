//! NumPy's .npy files.

use std::io::Write;

use ndarray::{ArrayD, ArrayViewD, IxDyn, ShapeBuilder};
use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder, half::f16};

use crate::error::Parsed;

/// NumPy's own limit. The header's parser slows sharply on deep nesting, so that is bounded too.
const LONGEST_HEADER: usize = 10_000;
const MOST_BRACKETS: usize = 8;

pub(crate) fn parse(bytes: &[u8]) -> Parsed<ArrayD<f64>> {
    let damaged = |error: std::io::Error| format!("not a valid .npy file ({error})");
    check_header(bytes)?;
    let file = NpyFile::new(bytes).map_err(damaged)?;
    let shape: Vec<usize> = file.shape().iter().map(|&length| length as usize).collect();
    let (fortran, DType::Plain(kind)) = (file.order() == Order::Fortran, file.dtype()) else {
        return Err("it holds records; save a plain array of numbers".into());
    };
    macro_rules! values {
        ($type:ty, $widen:expr) => {
            file.data::<$type>()
                .map_err(|error| error.to_string())?
                .map(|value| value.map($widen))
                .collect::<Result<Vec<f64>, _>>()
        };
    }
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 8) => values!(f64, f64::from),
        (TypeChar::Float, 4) => values!(f32, f64::from),
        (TypeChar::Float, 2) => values!(f16, f64::from),
        (TypeChar::Int, 8) => values!(i64, |x| x as f64),
        (TypeChar::Int, 4) => values!(i32, f64::from),
        (TypeChar::Int, 2) => values!(i16, f64::from),
        (TypeChar::Int, 1) => values!(i8, f64::from),
        (TypeChar::Uint, 8) => values!(u64, |x| x as f64),
        (TypeChar::Uint, 4) => values!(u32, f64::from),
        (TypeChar::Uint, 2) => values!(u16, f64::from),
        (TypeChar::Uint, 1) => values!(u8, f64::from),
        (TypeChar::Bool, 1) => values!(bool, f64::from),
        _ => return Err(format!("its dtype is {kind}, and only real numbers of up to 64 bits can be read")),
    };
    let values = values.map_err(|error| {
        format!("it does not hold the {shape:?} values that its header promises ({error})")
    })?;
    ArrayD::from_shape_vec(IxDyn(&shape).set_f(fortran), values)
        .map_err(|_| format!("its shape {shape:?} is impossible"))
}

/// The header's length is believed, and allocated, by the library that parses it.
fn check_header(bytes: &[u8]) -> Parsed<()> {
    let (length, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err("not a .npy file".into()),
    };
    let header = rest.get(..length as usize).ok_or("it ends inside its header")?;
    if header.len() > LONGEST_HEADER
        || header.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS
    {
        return Err("its header is not that of a plain array of numbers".into());
    }
    Ok(())
}

pub(crate) fn write(array: ArrayViewD<f64>, out: impl Write) -> std::io::Result<()> {
    let shape: Vec<u64> = array.shape().iter().map(|&length| length as u64).collect();
    let mut writer = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(array.iter().copied())?;
    writer.finish()
}

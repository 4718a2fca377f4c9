//! .npy, .npz and .mat, all in double precision.

use std::io::{BufWriter, Seek, Write};

use ndarray::ArrayViewD;
use npyz::{DType, WriterBuilder};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::Output;
use crate::{
    error::Parsed,
    read::{
        matlab::{CELL, CHAR, DOUBLE, MATRIX, UTF8},
        variable::NAMES,
    },
};

const VALUES: &str = "data";

pub(super) fn npy(values: &ArrayViewD<f64>, out: impl Write) -> Parsed<()> {
    let shape: Vec<u64> = values.shape().iter().map(|&length| length as u64).collect();
    let mut writer = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(values.iter().copied())?;
    Ok(writer.finish()?)
}

pub(super) fn npz(output: &Output, out: impl Write + Seek) -> Parsed<()> {
    let (mut archive, options) = (
        ZipWriter::new(out),
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true),
    );
    archive.start_file(format!("{VALUES}.npy"), options)?;
    npy(&output.values, BufWriter::new(&mut archive))?;
    if let Some(names) = output.names {
        archive.start_file(format!("{NAMES}.npy"), options)?;
        let longest = names.iter().map(|name| name.chars().count()).fold(1, usize::max);
        let options = npyz::WriteOptions::<str>::new()
            .dtype(DType::Plain(format!("<U{longest}").parse()?))
            .shape(&[names.len() as u64]);
        let mut writer = options.writer(&mut archive).begin_nd()?;
        names.iter().try_for_each(|name| writer.push(name))?;
        writer.finish()?;
    }
    archive.finish()?;
    Ok(())
}

// The kinds of element that hold a name, a shape, flags and numbers.
const INT8: usize = 1;
const INT32: usize = 5;
const UINT32: usize = 6;
const FLOAT64: usize = 9;

/// MATLAB's own limit on one variable in this version.
const MOST_MAT_BYTES: usize = i32::MAX as usize - 1024;

fn words(words: &[usize]) -> Vec<u8> {
    words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect()
}

fn element(kind: usize, body: &[u8]) -> Vec<u8> {
    [&words(&[kind, body.len()]), body, &[0; 8][..body.len().next_multiple_of(8) - body.len()]].concat()
}

/// The start of a matrix, which `length` bytes of contents are to follow.
fn matrix(class: usize, shape: &[usize], name: &str, length: usize) -> Vec<u8> {
    let head =
        [element(UINT32, &words(&[class, 0])), element(INT32, &words(shape)), element(INT8, name.as_bytes())]
            .concat();
    [words(&[MATRIX, head.len() + length]), head].concat()
}

pub(super) fn mat(output: &Output, mut out: impl Write) -> Parsed<()> {
    let (mut shape, length) = (output.values.shape().to_vec(), 8 * output.values.len());
    if length > MOST_MAT_BYTES {
        return Err("a .mat file of version 5 holds at most 2 GB; write .npy instead".into());
    }
    shape.resize(shape.len().max(2), 1);
    write!(out, "{:116}\0\0\0\0\0\0\0\0\0\x01IM", "MATLAB 5.0 MAT-file, written by Barlow")?;
    out.write_all(&[matrix(DOUBLE, &shape, VALUES, 8 + length), words(&[FLOAT64, length])].concat())?;
    output.values.t().iter().try_for_each(|value| out.write_all(&value.to_le_bytes()))?;
    if let Some(names) = output.names {
        let cell = |name: &String| {
            let text = element(UTF8, name.as_bytes());
            [matrix(CHAR, &[1, name.chars().count()], "", text.len()), text].concat()
        };
        let cells: Vec<u8> = names.iter().flat_map(cell).collect();
        out.write_all(&[matrix(CELL, &[1, names.len()], NAMES, cells.len()), cells].concat())?;
    }
    Ok(())
}

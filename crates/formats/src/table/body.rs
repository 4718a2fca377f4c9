//! A table's rows, read in parallel straight into their places.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    Sheet,
    dialect::{Dialect, tidy},
    line_at,
    plain::Plain,
};
use crate::{
    ReadOptions,
    bytes::{check_size, zeros},
    columns::listing,
    error::Parsed,
    write::unguarded,
};

/// The text that one thread takes at a time.
const CHUNK: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Rows {
    pub values: Vec<f64>,
    pub text: Vec<String>,
    pub blank_rows: usize,
}

/// Some whole lines.
struct Chunk {
    range: Range<usize>,
    quotes: usize,
    /// At least as many as there are records.
    lines: usize,
}

pub(super) struct Body<'a> {
    pub text: &'a str,
    pub dialect: Dialect,
    pub width: usize,
    pub sheet: &'a Sheet,
    pub options: &'a ReadOptions,
}

impl Body<'_> {
    pub fn read(&self, whole: Range<usize>) -> Parsed<Rows> {
        let (chunks, kept) = (self.chunks(whole), self.sheet.chosen.len());
        // A row takes at least a byte for each cell, however many blank lines there are.
        let room = |chunk: &Chunk| chunk.lines.min(chunk.range.len() / self.width + 1) * kept;
        check_size(8 * chunks.iter().map(room).sum::<usize>() as u64)?;
        let mut all = Rows { values: zeros(chunks.iter().map(room).sum())?, ..Rows::default() };
        let mut rest = &mut all.values[..];
        let places: Vec<_> =
            chunks.iter().map(|chunk| rest.split_off_mut(..room(chunk)).expect("sized to fit")).collect();

        let plain = Plain::new(self.dialect, self.width, self.sheet);
        let read = |(chunk, place): (&Chunk, &mut [f64])| {
            if let Some(count) =
                plain.as_ref().and_then(|plain| plain.read(&self.text[chunk.range.clone()], place))
            {
                return Ok((count, Rows::default()));
            }
            let mut rows = self.any_rows(chunk)?;
            place[..rows.values.len()].copy_from_slice(&rows.values);
            Ok((std::mem::take(&mut rows.values).len(), rows))
        };
        let parts: Vec<Parsed<_>> = chunks.par_iter().zip(places).with_max_len(1).map(read).collect();
        let (mut from, mut to) = (0, 0);
        for (chunk, part) in chunks.iter().zip(parts) {
            let (count, rows) = part?;
            if to < from {
                all.values.copy_within(from..from + count, to);
            }
            (from, to) = (from + room(chunk), to + count);
            all.text.extend(rows.text);
            all.blank_rows += rows.blank_rows;
        }
        all.values.truncate(to);
        Ok(all)
    }

    fn chunks(&self, whole: Range<usize>) -> Vec<Chunk> {
        let (bytes, mut ranges, mut start) = (&self.text.as_bytes()[..whole.end], Vec::new(), whole.start);
        while start < whole.end {
            let from = whole.end.min(start + CHUNK);
            let end =
                memchr::memchr2(b'\n', b'\r', &bytes[from..]).map_or(whole.end, |length| from + length + 1);
            let end = end + usize::from(bytes.get(end) == Some(&b'\n'));
            ranges.push(std::mem::replace(&mut start, end)..end);
        }
        let survey = |range: Range<usize>| {
            let (text, count) =
                (&bytes[range.clone()], |byte| memchr::memchr_iter(byte, &bytes[range.clone()]).count());
            let returns =
                memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
            let lines = count(b'\n') + returns + usize::from(!matches!(text.last(), Some(b'\n' | b'\r')));
            Chunk { quotes: count(b'"'), lines, range }
        };
        let mut chunks: Vec<Chunk> = Vec::new();
        for chunk in ranges.into_par_iter().map(survey).collect::<Vec<_>>() {
            // A line break inside quotes does not end a record.
            match chunks.last_mut().filter(|last| last.quotes % 2 == 1) {
                Some(last) => {
                    (last.range.end, last.quotes, last.lines) =
                        (chunk.range.end, last.quotes + chunk.quotes, last.lines + chunk.lines)
                }
                None => chunks.push(chunk),
            }
        }
        chunks
    }

    /// Reads whatever CSV allows, or says what is wrong.
    fn any_rows(&self, chunk: &Chunk) -> Parsed<Rows> {
        let (mut rows, width) = (Rows::default(), self.width);
        let are_blank = |cells: &[&str]| cells.iter().all(|cell| cell.trim().is_empty());
        self.dialect.each_record(&self.text[chunk.range.clone()], |offset, cells| {
            let line = || line_at(self.text, chunk.range.start + offset, self.options);
            if width > 1 && are_blank(cells) {
                rows.blank_rows += usize::from(cells.len() > 1);
                return Ok(true);
            }
            if cells.get(width..).is_none_or(|extra| !are_blank(extra)) {
                return Err(
                    format!("line {} has {} cells, but most rows have {width}", line(), cells.len()).into()
                );
            }
            for &column in &self.sheet.chosen {
                match self.dialect.number(cells[column]) {
                    Some(value) => rows.values.push(value),
                    None => return Err(self.complaint(line(), column, tidy(cells[column])).into()),
                }
            }
            rows.text
                .extend(self.sheet.others.iter().map(|&column| unguarded(tidy(cells[column])).to_owned()));
            Ok(true)
        })?;
        Ok(rows)
    }

    #[cold]
    fn complaint(&self, line: usize, column: usize, cell: &str) -> String {
        let header = self.sheet.header.as_deref();
        let name = header.map_or((column + 1).to_string(), |names| format!("{:?}", names[column]));
        let remedy = if Dialect::could_be_number(cell) {
            "whose value depends on the decimal mark; give --decimal point or --decimal comma".into()
        } else {
            format!(
                "which is not a plain number; correct it, or pick columns with --columns{}",
                listing(header)
            )
        };
        format!("line {line}, column {name} holds {:?}, {remedy}", cell.chars().take(40).collect::<String>())
    }
}

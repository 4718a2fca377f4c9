//! CSV and other text tables. The layout is judged from the top, and then the rows are read in parallel.

mod dialect;
mod outline;
mod roles;

use std::{collections::HashSet, ops::Range};

use dialect::{Dialect, tidy};
use encoding_rs::{Encoding, UTF_8};
use outline::Outline;
use rayon::prelude::*;

use crate::{
    Array, Element, ReadOptions, Reading,
    bytes::check_size,
    columns::{self, listing},
    error::Parsed,
    read::Meaning,
    write::unguarded,
};

/// The text that one thread takes at a time.
const CHUNK: usize = 1 << 20;

/// What lay around a text table's numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Sheet {
    /// The names of all columns.
    pub(crate) header: Option<Vec<String>>,
    /// The places of those that were read as numbers, and of the others if their text was kept.
    pub(crate) chosen: Vec<usize>,
    pub(crate) others: Vec<usize>,
    /// That text, row by row.
    pub(crate) text: Vec<String>,
}

impl Sheet {
    /// The first column, if it was not read as numbers.
    pub(crate) fn row_labels(&self) -> Option<Vec<String>> {
        (self.others.first() == Some(&0))
            .then(|| self.text.iter().step_by(self.others.len()).cloned().collect())
    }

    /// With the rows of another below, if that has the same columns.
    pub(crate) fn stacked(mut self, below: Self) -> Option<Self> {
        self.text.extend(below.text);
        ((&self.header, &self.chosen, &self.others) == (&below.header, &below.chosen, &below.others))
            .then_some(self)
    }
}

/// The line of the file at an offset into what follows the skipped lines.
fn line_at(text: &str, offset: usize, options: &ReadOptions) -> usize {
    let count = |end: u8| memchr::memchr_iter(end, &text.as_bytes()[..offset]).count();
    1 + options.skip + count(b'\n').max(count(b'\r'))
}

pub(crate) fn parse(bytes: &[u8], options: &ReadOptions) -> Parsed<Reading> {
    let named = |label: &String| {
        Encoding::for_label(label.as_bytes()).ok_or_else(|| format!("there is no encoding called {label:?}"))
    };
    let (text, encoding, malformed) = options.encoding.as_ref().map_or(Ok(UTF_8), named)?.decode(bytes);
    if malformed || text.as_bytes().iter().take(CHUNK).any(|&byte| byte == 0) {
        return Err(format!(
            "it is not {} text; name its character set with --encoding, as in windows-1252 or utf-16le",
            encoding.name()
        )
        .into());
    }
    let line_end = if options.skip > 0 && !text.contains('\n') { '\r' } else { '\n' };
    let text = text
        .splitn(options.skip.saturating_add(1), line_end)
        .nth(options.skip)
        .ok_or("it has no rows after those that are skipped")?;
    // DOS ended files with this character.
    let text = text.trim_end_matches('\x1a');

    let mut notes = Vec::new();
    let (dialect, preview) = Dialect::of(text, options)?;
    let outline = Outline::of(text, dialect, preview, options, &mut notes)?;
    let (names, width) = (outline.names.as_deref(), outline.width);
    if width == 1 && text[outline.body.clone()].trim().lines().any(|line| line.is_empty()) {
        return Err(
            "it has one column and blank lines; write NA for missing values, or delete those lines".into()
        );
    }
    let known: HashSet<_> = names.unwrap_or_default().iter().collect();
    let expected = options
        .expected
        .as_ref()
        .filter(|expected| known.len() == width && expected.iter().all(|name| known.contains(name)));
    let chosen = match options.columns.as_ref().or(expected).filter(|_| !options.transpose) {
        Some(wanted) if options.columns.is_some() => columns::choose(wanted, names, width)?,
        Some(wanted) => {
            let mut in_file_order = columns::choose(wanted, names, width)?;
            in_file_order.sort_unstable();
            in_file_order
        }
        None => roles::data_columns(&outline, dialect, &mut notes),
    };
    if chosen.is_empty() {
        return Err(format!("it has no columns of data: {}", notes.join("; ")).into());
    }
    let is_chosen: HashSet<_> = chosen.iter().collect();
    let others = (0..width)
        .filter(|column| (options.keep_text || options.transpose) && !is_chosen.contains(column))
        .collect();
    let mut sheet = Sheet { header: outline.names.clone(), chosen, others, text: Vec::new() };

    let body = Body { text, dialect, width, sheet: &sheet, options }.read(outline.body)?;
    if body.blank_rows > 0 {
        notes.push(format!(
            "skipped {} rows of empty cells; write NA in one cell to keep such a row",
            body.blank_rows
        ));
    }
    sheet.text = body.text;
    let shape = vec![body.values.len() / sheet.chosen.len(), sheet.chosen.len()];
    let names = names.map(|names| sheet.chosen.iter().map(|&column| names[column].clone()).collect());
    Ok(Reading {
        array: Array::decoded(body.values, Element::Float(8), shape)?,
        names,
        notes,
        meaning: Meaning::Text(sheet),
    })
}

#[derive(Default)]
struct Block {
    values: Vec<f64>,
    text: Vec<String>,
    blank_rows: usize,
}

struct Body<'a> {
    text: &'a str,
    dialect: Dialect,
    width: usize,
    sheet: &'a Sheet,
    options: &'a ReadOptions,
}

impl Body<'_> {
    fn read(&self, mut rest: Range<usize>) -> Parsed<Block> {
        let mut all = Block::default();
        while !rest.is_empty() {
            let chunks = std::iter::from_fn(|| (!rest.is_empty()).then(|| self.take_chunk(&mut rest)));
            let wave: Vec<_> = chunks.take(8 * rayon::current_num_threads()).collect();
            for block in wave.into_par_iter().map(|chunk| self.block(chunk)).collect::<Vec<_>>() {
                let block = block?;
                all.values.try_reserve(block.values.len())?;
                all.values.extend(block.values);
                all.text.extend(block.text);
                all.blank_rows += block.blank_rows;
            }
            check_size(8 * all.values.len() as u64)?;
        }
        Ok(all)
    }

    /// Whole records from the start of `rest`, and whether they hold a quote.
    fn take_chunk(&self, rest: &mut Range<usize>) -> (Range<usize>, bool) {
        let (bytes, start) = (&self.text.as_bytes()[..rest.end], rest.start);
        let (mut quotes, mut step) = (0, CHUNK);
        // A line break inside quotes does not end a record.
        while rest.start < rest.end && (rest.start == start || quotes % 2 == 1) {
            let from = rest.end.min(rest.start + step);
            let end =
                memchr::memchr2(b'\n', b'\r', &bytes[from..]).map_or(rest.end, |length| from + length + 1);
            quotes += memchr::memchr_iter(b'"', &bytes[rest.start..end]).count();
            (rest.start, step) = (end, 0);
        }
        (start..rest.start, quotes > 0)
    }

    fn block(&self, (chunk, quoted): (Range<usize>, bool)) -> Parsed<Block> {
        let (mut block, width) = (Block::default(), self.width);
        let are_blank = |cells: &[&str]| cells.iter().all(|cell| cell.trim().is_empty());
        self.dialect.each_record(&self.text[chunk.clone()], quoted, |offset, cells| {
            let line = || line_at(self.text, chunk.start + offset, self.options);
            if width > 1 && are_blank(cells) {
                block.blank_rows += usize::from(cells.len() > 1);
                return Ok(true);
            }
            if cells.get(width..).is_none_or(|extra| !are_blank(extra)) {
                return Err(
                    format!("line {} has {} cells, but most rows have {width}", line(), cells.len()).into()
                );
            }
            for &column in &self.sheet.chosen {
                match self.dialect.number(cells[column]) {
                    Some(value) => block.values.push(value),
                    None => return Err(self.complaint(line(), column, tidy(cells[column])).into()),
                }
            }
            block
                .text
                .extend(self.sheet.others.iter().map(|&column| unguarded(tidy(cells[column])).to_owned()));
            Ok(true)
        })?;
        Ok(block)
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

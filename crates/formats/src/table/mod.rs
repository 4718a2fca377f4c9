//! CSV and other text tables. The layout is judged from the top, and then the rows are read in parallel.

mod body;
mod dialect;
mod digits;
mod outline;
mod plain;
mod roles;

use std::collections::HashSet;

use body::Body;
use dialect::Dialect;
use encoding_rs::{Encoding, UTF_8};
use outline::Outline;

use crate::{Array, Element, ReadOptions, Reading, columns, error::Parsed, read::Meaning};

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
    if malformed || text.as_bytes().iter().take(4096).any(|&byte| byte == 0) {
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

//! Telling a table's rows from the titles, names and totals around them.

use std::{collections::HashSet, ops::Range};

use super::{
    dialect::{Dialect, Record},
    line_at,
};
use crate::{ReadOptions, error::Parsed, write::unguarded};

/// A last row that starts with one of these sums up the others.
const SUMMARIES: [&str; 10] =
    ["total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "stdev", "count"];

pub(super) struct Outline {
    pub names: Option<Vec<String>>,
    pub width: usize,
    /// The first few rows of data.
    pub rows: Vec<Record>,
    /// Where in the text all the rows lie.
    pub body: Range<usize>,
}

/// The lower median.
fn typical(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}

impl Outline {
    pub fn of(
        text: &str,
        dialect: Dialect,
        mut records: Vec<Record>,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Parsed<Self> {
        let most_numbers =
            records.iter().map(|record| dialect.numbers(record)).max().ok_or("it has no rows")?;
        let data_like = || records.iter().filter(|record| 2 * dialect.numbers(record) >= most_numbers);
        let width = typical(data_like().map(|record| usize::MAX - record.cells.len())) ^ usize::MAX;
        let usual_words = typical(data_like().map(|record| dialect.words(record)));
        let is_title = |record: &Record| {
            let (lead, length) = (
                record.cells.iter().find(|cell| !cell.is_empty()).map_or("", |cell| cell),
                record.cells.len(),
            );
            let is_comment = lead.starts_with(['#', '%']) && (length != width || dialect.delimiter == b' ');
            let is_lone = record.filled() == 1 && width > 1 + usize::from(record.cells[0].is_empty());
            dialect.is_word(lead) && (is_comment || is_lone || length + 1 < width || record.filled() > width)
        };
        let titles = records.iter().take_while(|record| is_title(record)).count();
        let first = records.get(titles).ok_or("it has no rows")?;

        // Of several rows of words, such as names and then units, the fullest holds the names.
        let last = &records[records.len() - 1].cells;
        let is_wordy = |record: &Record| {
            let tops_a_number = |(cell, below): (&String, &String)| dialect.is_word(cell) && Dialect::could_be_number(below);
            dialect.words(record) > usual_words || record.cells.iter().zip(last).any(tops_a_number)
        };
        let wordy = records[titles..].iter().take_while(|record| is_wordy(record)).count();
        let wordy = records[titles..][..wordy]
            .iter()
            .rposition(|record| dialect.numbers(record) == 0)
            .map_or(0, |last| last + 1);
        let (header, start) = match options.header {
            Some(false) => (None, titles),
            _ if wordy > 0 => {
                let fullness = |&place: &usize| {
                    (dialect.words(&records[place]), if width == 1 { place } else { usize::MAX - place })
                };
                ((titles..titles + wordy).max_by_key(fullness), titles + wordy)
            }
            Some(true) => (Some(titles), titles + 1),
            None => match is_header(first, &records[titles + 1..], dialect, usual_words) {
                Some(is) => (is.then_some(titles), titles + usize::from(is)),
                None => {
                    let line = line_at(text, first.offset, options);
                    return Err(format!("line {line} could be column names or data; say which with --header true or --header false").into());
                }
            },
        };
        let mut rows = records.split_off(start);
        let offset = rows.first().filter(|_| most_numbers > 0).ok_or("it has no rows of numbers")?.offset;
        if start > usize::from(header.is_some()) {
            let (but, line) = (
                if header.is_some() { "all but the column names" } else { "the title" },
                line_at(text, offset, options),
            );
            notes.push(format!("skipped {but} above line {line}"));
        }
        let is_digits =
            |cell: &String| cell.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        if dialect.delimiter == b','
            && options.delimiter.is_none()
            && width <= 2
            && header.is_none()
            && records.last().is_some_and(|title| title.cells.len() == 1)
            && rows.iter().all(|row| row.cells.iter().all(is_digits))
        {
            return Err("it could be two columns, or one with decimal commas; say which with --delimiter comma or --decimal comma".into());
        }

        // Rows of missing values look blank, so the body starts straight after the row above it.
        let after = |record: &Record| record.offset + text[record.offset..].find(['\n', '\r']).unwrap_or(0);
        let blank_start = text[..offset]
            .trim_end_matches(|c: char| c.is_whitespace() || c == '"' || c == char::from(dialect.delimiter))
            .len();
        let start =
            if width == 1 { records.last().map_or(0, after).max(blank_start).min(offset) } else { offset };
        let end = body_end(text, offset, dialect, width, dialect.is_word(&rows[0].cells[0]))?;
        if !text[end..]
            .trim_matches(|c: char| c.is_whitespace() || c == char::from(dialect.delimiter))
            .is_empty()
        {
            notes.push(format!("skipped the totals or notes below line {}", line_at(text, end, options)));
        }
        rows.retain(|row| row.offset < end);
        let names = header.map(|place| names(&records[place], &rows, width)).transpose()?;
        Ok(Self { names, width, rows, body: start..end })
    }
}

/// Where the rows end, before any totals, notes and blank rows.
fn body_end(text: &str, first_row: usize, dialect: Dialect, width: usize, has_labels: bool) -> Parsed<usize> {
    let mut end = text.len();
    loop {
        end = text[..end].trim_end_matches(['\n', '\r']).len();
        let start = text[..end].rfind(['\n', '\r']).map_or(0, |before| before + 1);
        let line = &text[start..end];
        let is_footer = dialect.preview(line)?.first().map_or(width > 1, |record| {
            let lead = &record.cells[0];
            let is_note = dialect.is_word(lead)
                && dialect.numbers(record) == 0
                && (record.cells.len() != width || (record.filled() == 1 && !has_labels));
            (is_note && width > 1)
                || lead.starts_with("# ")
                || SUMMARIES.contains(&lead.trim_end_matches(':').to_lowercase().as_str())
        });
        // An odd number of quotes belongs to a cell that spans lines.
        if start <= first_row || !is_footer || line.matches('"').count() % 2 == 1 {
            return Ok(end);
        }
        end = start;
    }
}

/// For a first row that holds numbers. `None` if it could be either.
fn is_header(first: &Record, rest: &[Record], dialect: Dialect, usual_words: usize) -> Option<bool> {
    let labelled = usize::from(first.cells[0].is_empty() || dialect.is_word(&first.cells[0]));
    let counts_from = |start: usize| {
        first.cells[labelled..].iter().zip(start..).all(|(cell, place)| *cell == place.to_string())
    };
    let counts_up = first.cells.len() > labelled + 1 && (counts_from(0) || counts_from(1));
    // Wavelengths or years rise from column to column, far from the values below them.
    let value =
        |record: &Record, column: usize| dialect.number(record.cells.get(column)?).filter(|x| x.is_finite());
    let apart = |column: usize| {
        let below = || rest.iter().filter_map(|record| value(record, column));
        let (name, low, high) = (value(first, column)?, below().reduce(f64::min)?, below().reduce(f64::max)?);
        ((name - low.midpoint(high)).abs() > 5.0 * (high - low)).then_some(name)
    };
    let values = (labelled..first.cells.len()).map(|column| value(first, column)).collect::<Option<Vec<_>>>();
    let rises = values.is_some_and(|values| values.len() > 2 && values.is_sorted_by(|a, b| a < b));
    let is_axis = rises
        && rest.len() > 1
        && (first.cells.len() > 10 || (labelled..first.cells.len()).all(|column| apart(column).is_some()));
    // pandas and R leave the corner empty above row names.
    let has_corner = first.cells[0].is_empty() && rest.iter().all(|record| !record.cells[0].is_empty());
    if has_corner && (counts_up || is_axis || usual_words > 0) {
        return Some(true);
    }
    let has_more_words = dialect.words(first) > usual_words;
    let is_mostly_numbers = has_more_words && dialect.numbers(first) > dialect.words(first);
    (!(counts_up || is_axis || is_mostly_numbers)).then_some(has_more_words)
}

fn names(header: &Record, rows: &[Record], width: usize) -> Parsed<Vec<String>> {
    let mut names: Vec<String> = header.cells.iter().map(|name| unguarded(name).to_owned()).collect();
    // NumPy writes its header as a comment.
    names[0] = names[0].trim_start_matches("# ").into();
    while names.len() > width && names.pop_if(|name| name.is_empty()).is_some() {}
    if names.len() + 1 == width {
        let ends_empty = rows.iter().all(|row| row.cells.last().is_some_and(String::is_empty));
        // Either the rows end in a delimiter, or R has left out the name of its row names.
        let distinct: HashSet<_> = rows.iter().map(|row| &row.cells[0]).collect();
        let are_row_names = distinct.len() == rows.len()
            && distinct.iter().all(|cell| cell.parse::<u64>().is_ok() || !Dialect::could_be_number(cell));
        if ends_empty || are_row_names {
            names.insert(if ends_empty { names.len() } else { 0 }, String::new());
        }
    }
    if names.len() != width {
        return Err(format!("its header has {} names, but its rows have {width} cells; correct it, or pass over it with --skip", names.len()).into());
    }
    Ok(names)
}

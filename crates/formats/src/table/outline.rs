//! Telling a table's rows from the titles, names and totals around them.

use std::{collections::HashSet, ops::Range};

use super::{
    dialect::{Dialect, Record, typical, usual_width},
    line_at,
};
use crate::{ReadOptions, error::Parsed, write::unguarded};

/// A last row that starts with one of these sums up the others.
const SUMMARIES: [&str; 8] = ["total", "totals", "grand total", "sum", "mean", "average", "avg", "median"];

/// These do so only below one of those, since they are also names of things.
const LESSER_SUMMARIES: [&str; 11] =
    ["sd", "se", "sem", "std", "stdev", "std dev", "variance", "min", "max", "n", "count"];

pub(super) struct Outline {
    pub names: Option<Vec<String>>,
    pub width: usize,
    /// The first few rows of data.
    pub rows: Vec<Record>,
    /// Where in the text all the rows lie.
    pub body: Range<usize>,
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
        let width = usual_width(data_like());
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
            let tops_a_number =
                |(cell, below): (&String, &String)| dialect.is_word(cell) && Dialect::could_be_number(below);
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
        let is_blank = |line: &&str| {
            line.chars().all(|c| c.is_whitespace() || c == '"' || c == char::from(dialect.delimiter))
        };
        let above = text[..offset].split_inclusive(['\n', '\r']).rev().take_while(is_blank);
        let start = offset - above.map(str::len).sum::<usize>();
        let end = body_end(text, offset, dialect, width, dialect.is_word(&rows[0].cells[0]))?;
        if end < text.len() {
            notes.push(format!("skipped the totals or notes below line {}", line_at(text, end, options)));
        }
        rows.retain(|row| row.offset < end);
        let mut names = header.map(|place| names(&records[place], &rows, width)).transpose()?;
        if let Some((names, place)) = names.as_mut().zip(header) {
            // Names that repeat are told apart by the rows below them, as in "nose_x" and "nose_y".
            for record in records[place + 1..].iter().filter(|record| record.cells.len() == width) {
                if names.iter().collect::<HashSet<_>>().len() < width {
                    names
                        .iter_mut()
                        .zip(&record.cells)
                        .filter(|(name, cell)| !name.is_empty() && !cell.is_empty())
                        .for_each(|(name, cell)| *name += &format!("_{cell}"));
                }
            }
        }
        Ok(Self { names, width, rows, body: start..end })
    }
}

/// Where the rows end, before any totals and notes.
fn body_end(text: &str, first_row: usize, dialect: Dialect, width: usize, has_labels: bool) -> Parsed<usize> {
    let (mut body, mut rest) = (text.len(), text);
    loop {
        rest = rest.trim_end_matches(['\n', '\r']);
        let (above, line) = rest.split_at(rest.rfind(['\n', '\r']).map_or(0, |before| before + 1));
        // An odd number of quotes belongs to a cell that spans lines.
        if above.len() <= first_row || line.matches('"').count() % 2 == 1 {
            return Ok(body);
        }
        if let Some(record) = dialect.preview(line)?.first() {
            let (lead, word) = (&record.cells[0], record.cells[0].trim_end_matches(':').to_lowercase());
            let is_note = dialect.is_word(lead)
                && dialect.numbers(record) == 0
                && (record.cells.len() != width || (record.filled() == 1 && !has_labels));
            if (is_note && width > 1)
                || lead.starts_with("# ")
                || lead == "All"
                || SUMMARIES.contains(&word.as_str())
            {
                body = above.trim_end_matches(['\n', '\r']).len();
            } else if !LESSER_SUMMARIES.contains(&word.as_str()) {
                return Ok(body);
            }
        }
        rest = above;
    }
}

/// Whether a row's numbers could be times, angles, years or wavelengths that name the columns.
fn is_axis(first: &[f64], rest: &[Vec<f64>]) -> bool {
    let is_monotone = |row: &[f64]| row.is_sorted_by(|a, b| a < b) || row.is_sorted_by(|a, b| a > b);
    let is_even = |row: &[f64]| {
        row.windows(3)
            .all(|three| (three[0] + three[2] - 2.0 * three[1]).abs() < 1e-6 * (three[1] - three[0]).abs())
    };
    let alone = |test: &dyn Fn(&[f64]) -> bool| test(first) && !rest.iter().take(5).all(|row| test(row));
    let is_apart = |(column, name): (usize, &f64)| {
        let below = || rest.iter().filter_map(|row| row.get(column)).copied();
        let (low, high) = (below().fold(f64::NAN, f64::min), below().fold(f64::NAN, f64::max));
        (name - low.midpoint(high)).abs() > 5.0 * (high - low)
    };
    let is_whole = |row: &[f64]| row.iter().all(|value| value.fract() == 0.0);
    let are_distinct = first.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len() == first.len();
    let counts_up = [0, 1]
        .into_iter()
        .any(|start| first.iter().zip(start..).all(|(&value, place)| value == f64::from(place)));
    let is_only_whole = rest.len() >= 10
        && is_whole(first)
        && rest.iter().all(|row| row.iter().all(|value| value.fract() != 0.0));
    let is_ordered = alone(&is_even)
        || (first.len() > 10 && alone(&is_monotone))
        || (rest.len() > 1 && is_monotone(first) && first.iter().enumerate().all(is_apart));
    first.len() > 1 && are_distinct && (counts_up || is_only_whole || (first.len() > 2 && is_ordered))
}

/// For a first row that holds numbers. `None` if it could be either.
fn is_header(first: &Record, rest: &[Record], dialect: Dialect, usual_words: usize) -> Option<bool> {
    // pandas and R leave the corner empty above row names.
    let labels: HashSet<_> = rest.iter().map(|record| &record.cells[0]).collect();
    let is_label = |cell: &&String| dialect.is_word(cell) || cell.parse::<u64>().is_ok();
    let starts_counting = rest.first().is_some_and(|second| ["0", "1"].contains(&second.cells[0].as_str()));
    if first.cells[0].is_empty()
        && labels.len() == rest.len()
        && labels.iter().all(is_label)
        && (usual_words > 0 || starts_counting || rest.len() >= 10)
    {
        return Some(true);
    }
    let labelled = usize::from(first.cells[0].is_empty() || dialect.is_word(&first.cells[0]));
    let values = |record: &Record| {
        record
            .cells
            .iter()
            .skip(labelled)
            .map(|cell| dialect.number(cell).unwrap_or(f64::NAN))
            .collect::<Vec<_>>()
    };
    let has_more_words = dialect.words(first) > usual_words;
    let is_mostly_numbers = has_more_words && dialect.numbers(first) > dialect.words(first);
    (!is_mostly_numbers && !is_axis(&values(first), &rest.iter().map(values).collect::<Vec<_>>()))
        .then_some(has_more_words)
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

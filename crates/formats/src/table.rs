//! CSV and TSV tables.

use std::io::Write;

use csv::{ReaderBuilder, StringRecord, Trim};
use ndarray::{Array2, ArrayView2};

use crate::{Contents, Input, ReadOptions, error::Parsed};

pub(crate) const EXTENSIONS: [&str; 3] = ["csv", "tsv", "txt"];

const MISSING: [&str; 7] = ["", "na", "n/a", "#n/a", "<na>", "null", "none"];

/// The layout is judged from this many records.
const PREVIEW: usize = 200;

/// Whole numbers that count up under one of these names label the rows.
const ROW_LABELS: [&str; 5] = ["id", "index", "row", "unnamed: 0", "#"];

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Parsed<StringRecord>> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    reader.into_records().map(|record| record.map_err(|error| error.to_string()))
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.is_empty()).count()
}

/// The text with tabs between its cells, if it has numbers apart by spaces, as NumPy and MATLAB write.
fn with_tabs_for_spaces(text: &str) -> Option<String> {
    let last = text.lines().rfind(|line| !line.trim().is_empty())?.trim();
    let spaced = last.contains(' ')
        && !last.contains('\t')
        && last.split_whitespace().all(|cell| cell.parse::<f64>().is_ok());
    let tabbed = |line: &str| {
        if line.starts_with('#') {
            line.into()
        } else {
            line.split_whitespace().collect::<Vec<_>>().join("\t")
        }
    };
    spaced.then(|| text.lines().map(tabbed).collect::<Vec<_>>().join("\n"))
}

fn line(record: &StringRecord) -> u64 {
    record.position().map_or(0, csv::Position::line)
}

/// How a file writes its numbers.
#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    decimal_comma: bool,
}

impl Dialect {
    /// Commas are tried last, since they also turn up inside numbers.
    fn of(text: &str) -> Self {
        let preview =
            |delimiter| records(text, delimiter).take(PREVIEW).flatten().filter(|record| filled(record) > 0);
        let splits = |&delimiter: &u8| {
            preview(delimiter).filter(|record| record.len() > 1).count() * 2 > preview(delimiter).count()
        };
        let delimiter = [b'\t', b';'].into_iter().find(splits).unwrap_or(b',');
        let (point, comma) =
            (Self { delimiter, decimal_comma: false }, Self { delimiter, decimal_comma: true });
        // A comma before exactly three digits might group thousands, so it settles nothing.
        let telling = |cell: &str| {
            cell.rsplit_once(',')
                .is_some_and(|(whole, fraction)| fraction.len() != 3 || whole.trim_start_matches('-') == "0")
        };
        let commas = preview(delimiter)
            .any(|record| record.iter().any(|cell| telling(cell) && comma.number(cell).is_some()));
        if commas { comma } else { point }
    }

    fn number(self, cell: &str) -> Option<f64> {
        let parsed = if self.decimal_comma {
            cell.replace(',', ".").parse().ok().filter(|_| !cell.contains('.'))
        } else {
            cell.parse().ok()
        };
        parsed.or_else(|| MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word)).then_some(f64::NAN))
    }

    fn words(self, record: &StringRecord) -> usize {
        record.iter().filter(|cell| self.number(cell).is_none()).count()
    }
}

pub(crate) fn parse(bytes: &[u8], options: &ReadOptions) -> Parsed<Input> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        return Err("it is not UTF-8 text, or UTF-16 with a byte-order mark; save it as CSV UTF-8".into());
    }
    let text = with_tabs_for_spaces(&text).map_or(text, Into::into);
    let dialect = Dialect::of(&text);
    let single_column =
        records(&text, dialect.delimiter).take(PREVIEW).flatten().all(|record| record.len() == 1);
    let lines = || {
        records(&text, dialect.delimiter)
            .filter(|record| record.as_ref().map_or(true, |record| single_column || filled(record) > 0))
    };
    let preview = lines().take(PREVIEW).collect::<Parsed<Vec<_>>>()?;
    let is_title = |record: &&StringRecord| {
        record[0].starts_with("# ") || (filled(record) == 1 && dialect.number(&record[0]).is_none())
    };
    let titles = preview.iter().take_while(is_title).count();
    // In a table of one column, the lone word is its name.
    let titles = if single_column { titles.saturating_sub(1) } else { titles };
    let first = preview.get(titles).ok_or("it has no rows")?;

    if single_column && text.trim().lines().any(|line| line.is_empty()) {
        return Err(
            "it has one column and blank lines; write NA for missing values, or delete those lines".into()
        );
    }
    let mut notes = Vec::new();
    if titles > 0 {
        notes.push(format!("skipped the title above line {}", line(first)));
    }
    let has_header =
        options.header.map_or_else(|| looks_like_header(first, &preview[titles + 1..], dialect), Ok)?;
    let body = &preview[titles + usize::from(has_header)..];
    let width = body.first().ok_or("it has a header but no rows")?.len();
    let names = has_header.then(|| header_names(first, body)).transpose()?;
    let chosen = choose_columns(names.as_deref(), body, options, &mut notes)?;

    let mut values = Vec::new();
    for record in lines().skip(titles + usize::from(has_header)) {
        let record = record?;
        if record.len() != width {
            return Err(format!(
                "line {} has {} cells, but the first row has {width}",
                line(&record),
                record.len()
            ));
        }
        for &column in &chosen {
            let cell = &record[column];
            values.push(dialect.number(cell).ok_or_else(|| {
                let name = names.as_ref().map_or((column + 1).to_string(), |names| format!("{:?}", names[column]));
                let shown: String = cell.chars().take(40).collect();
                format!("line {}, column {name} holds {shown:?}, which is not a plain number; correct it, or pick columns with --columns (columns= in Python){}", line(&record), listing(names.as_deref()))
            })?);
        }
    }
    let values =
        Array2::from_shape_vec((values.len() / chosen.len(), chosen.len()), values).expect("whole rows");
    let names = names.map(|names| chosen.iter().map(|&column| names[column].clone()).collect());
    Ok(Input { contents: Contents::Table { values, names }, notes })
}

fn listing(names: Option<&[String]>) -> String {
    names.map_or(String::new(), |names| format!("; its columns begin {:?}", &names[..names.len().min(30)]))
}

fn looks_like_header(first: &StringRecord, rest: &[StringRecord], dialect: Dialect) -> Parsed<bool> {
    let counts_from = |start: usize| {
        first
            .iter()
            .skip_while(|cell| cell.is_empty())
            .zip(start..)
            .all(|(cell, place)| cell == place.to_string())
    };
    let has_more_words = dialect.words(first) > rest.first().map_or(0, |second| dialect.words(second));
    let numbers = first.iter().filter(|cell| dialect.number(cell).is_some_and(f64::is_finite)).count();
    let counts_up = filled(first) > 1 && (counts_from(0) || counts_from(1));
    // Wavelengths or years rise from column to column, far from the values below them.
    let value =
        |record: &StringRecord, column: usize| dialect.number(record.get(column)?).filter(|x| x.is_finite());
    let apart = |column: usize| {
        let below = || rest.iter().filter_map(|record| value(record, column));
        let (name, low, high) = (value(first, column)?, below().reduce(f64::min)?, below().reduce(f64::max)?);
        ((name - low.midpoint(high)).abs() > 5.0 * (high - low)).then_some(name)
    };
    let labels = (0..first.len()).map(apart).collect::<Option<Vec<_>>>();
    let is_axis =
        rest.len() > 1 && labels.is_some_and(|labels| labels.len() > 2 && labels.is_sorted_by(|a, b| a < b));
    if counts_up || is_axis || (has_more_words && numbers > dialect.words(first)) {
        let line = line(first);
        return Err(format!(
            "line {line} could be column names or data; say which with --header true or --header false"
        ));
    }
    Ok(has_more_words)
}

fn header_names(header: &StringRecord, body: &[StringRecord]) -> Parsed<Vec<String>> {
    let mut names: Vec<String> = header.iter().map(|name| unguarded(name).to_owned()).collect();
    let width = body[0].len();
    if names.len() + 1 == width {
        let ends_empty = body.iter().all(|record| record.iter().next_back() == Some(""));
        // Either the rows end in a delimiter, or R has left out the name of its row names.
        let distinct: std::collections::HashSet<_> = body.iter().map(|record| &record[0]).collect();
        if ends_empty || distinct.len() == body.len() {
            names.insert(if ends_empty { names.len() } else { 0 }, String::new());
        }
    }
    if names.len() != width {
        return Err(format!(
            "the header on line {} has {} names, but the rows have {width} cells",
            line(header),
            names.len()
        ));
    }
    Ok(names)
}

fn choose_columns(
    names: Option<&[String]>,
    body: &[StringRecord],
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Parsed<Vec<usize>> {
    let width = body[0].len();
    if let Some(wanted) = options
        .columns
        .as_ref()
        .or(names.and(options.expected.as_ref()).filter(|&expected| names != Some(expected)))
    {
        let places: std::collections::HashMap<_, _> =
            names.unwrap_or_default().iter().zip(0..width).rev().collect();
        let place = |name: &String| {
            let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < width);
            places
                .get(name)
                .copied()
                .or_else(numbered)
                .ok_or_else(|| format!("it has no column {name:?}{}", listing(names)))
        };
        return if wanted.is_empty() {
            Err("no columns were chosen".into())
        } else {
            wanted.iter().map(place).collect()
        };
    }
    let mut chosen: Vec<usize> = (0..width).collect();
    if let Some(names) = names {
        let whole = |record: &StringRecord| record[0].parse::<i64>().ok();
        let counts_up =
            body.windows(2).all(|pair| whole(&pair[0]).is_some() && whole(&pair[0]) < whole(&pair[1]));
        if names[0].is_empty() || (counts_up && ROW_LABELS.contains(&names[0].to_lowercase().as_str())) {
            notes.push("left out the first column, which labels the rows".into());
            chosen.remove(0);
        }
        chosen.retain(|&column| {
            !names[column].is_empty() || body.iter().any(|record| record.get(column) != Some(""))
        });
    }
    if chosen.is_empty() { Err("it has no columns of data".into()) } else { Ok(chosen) }
}

/// A spreadsheet runs text that starts with one of these as a formula.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

fn unguarded(name: &str) -> &str {
    name.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(name)
}

/// Writes a table. A name that a spreadsheet would run gets a leading apostrophe, which reading
/// takes off again.
pub fn write_csv(
    values: ArrayView2<f64>,
    names: Option<&[String]>,
    delimiter: u8,
    out: impl Write,
) -> std::io::Result<()> {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(out);
    if let Some(names) = names {
        writer.write_record(
            names.iter().map(|name| if is_formula(name) { format!("'{name}") } else { name.clone() }),
        )?;
    }
    for row in values.outer_iter() {
        // Keeps the kind of an I/O error, so that a closed pipe can be told from a full disk.
        writer.serialize(row.to_vec()).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => std::io::Error::other(format!("{other:?}")),
        })?;
    }
    writer.flush()
}

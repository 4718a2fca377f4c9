//! CSV and TSV.

use std::io::Write;

use serde::Serialize;

use super::Output;

/// A spreadsheet runs text that starts with one of these as a formula.
fn is_formula(text: &str) -> bool {
    let bare = text.trim_start_matches(['\'', ' ']);
    bare.starts_with(['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'])
        && !bare.parse().is_ok_and(f64::is_finite)
}

fn guarded(text: &str) -> String {
    if is_formula(text) { format!("'{text}") } else { text.into() }
}

pub(crate) fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

#[derive(Clone, Copy)]
enum Source {
    Number(usize),
    Text(usize),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Cell {
    Number(f64),
    Text(String),
}

impl Output<'_> {
    /// Each written column's name and source. Those of a sheet go back where they were.
    fn columns(&self, width: usize) -> Vec<(Option<&String>, Source)> {
        let numbers =
            (0..width).map(|column| (self.names.map(|names| &names[column]), Source::Number(column)));
        let Some(sheet) = self.sheet.filter(|sheet| sheet.chosen.len() == width) else {
            return numbers.collect();
        };
        let name = |place: usize| sheet.header.as_ref().map(|header| &header[place]);
        let text = sheet.others.iter().enumerate().map(|(index, &place)| (place, Source::Text(index)));
        let mut all: Vec<_> =
            sheet.chosen.iter().copied().zip(numbers.map(|column| column.1)).chain(text).collect();
        all.sort_by_key(|column| column.0);
        all.into_iter().map(|(place, source)| (name(place), source)).collect()
    }

    /// Writes a line for each entry along the first axis. Text that a spreadsheet would run gets a
    /// leading apostrophe, which reading takes off again.
    pub fn write_text(&self, delimiter: u8, out: impl Write) -> std::io::Result<()> {
        let rows = self.values.shape().first().copied().unwrap_or(1);
        let table =
            self.values.to_shape((rows, self.values.len() / rows.max(1))).map_err(std::io::Error::other)?;
        let columns = self.columns(self.names.map_or(table.ncols(), <[String]>::len));
        // Quotes keep text whole even in a spreadsheet that expects another delimiter.
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .quote_style(csv::QuoteStyle::NonNumeric)
            .from_writer(out);
        // Keeps the kind of an I/O error, so that a closed pipe can be told from a full disk.
        let mut put = |cells: &[Cell]| {
            writer.serialize(cells).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => std::io::Error::other(format!("{other:?}")),
            })
        };
        if let Some(names) =
            columns.iter().map(|column| Some(Cell::Text(guarded(column.0?)))).collect::<Option<Vec<_>>>()
        {
            put(&names)?;
        }
        for (index, row) in table.outer_iter().enumerate() {
            let cell = |&(_, source): &(_, Source)| match source {
                Source::Number(column) => Cell::Number(row[column]),
                Source::Text(column) => Cell::Text(guarded(
                    self.sheet.map_or("", |sheet| &sheet.text[index * sheet.others.len() + column]),
                )),
            };
            put(&columns.iter().map(cell).collect::<Vec<_>>())?;
        }
        writer.flush()
    }
}

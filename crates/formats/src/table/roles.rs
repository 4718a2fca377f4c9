//! Telling a table's data from its text and identifiers.

use super::{dialect::Dialect, outline::Outline};

/// Whole numbers under one of these names are identifiers, also with "number" or the like after it.
const IDENTIFIERS: [&str; 22] = [
    "index",
    "idx",
    "row",
    "rownames",
    "row.names",
    "rowid",
    "#",
    "no",
    "unnamed: 0",
    "...1",
    "pid",
    "sid",
    "uid",
    "ppt",
    "subject",
    "subj",
    "participant",
    "patient",
    "mouse",
    "animal",
    "record",
    "trial",
];

/// Fewer rows than this may rise by chance.
const TELLING_ROWS: usize = 20;

fn names_an_identifier(name: &str) -> bool {
    let lower = name.to_lowercase();
    let bare = ["number", "num", "nr", "no"]
        .iter()
        .find_map(|end| lower.trim_end_matches('.').strip_suffix(end).filter(|stem| !stem.is_empty()));
    let bare = bare.unwrap_or(&lower).trim_end_matches([' ', '_', '.']);
    let is_suffix = name
        .strip_suffix("ID")
        .or(name.strip_suffix("Id"))
        .is_some_and(|stem| stem.ends_with(char::is_lowercase));
    is_suffix
        || IDENTIFIERS.contains(&bare)
        || lower.split(|c: char| !c.is_alphanumeric()).any(|word| word == "id")
}

/// A number with a unit, sign or bracket, such as `12%`, `$5` or `3 kg`. Dates and times are not.
fn is_dressed_number(cell: &str) -> bool {
    let core = cell
        .trim_start_matches(['$', '€', '£', '¥', '<', '>', '(', '-', ' '])
        .trim_end_matches(|c: char| !c.is_ascii_digit());
    Dialect::could_be_number(core)
}

/// The columns that hold data. `notes` hears of the others.
pub(super) fn data_columns(outline: &Outline, dialect: Dialect, notes: &mut Vec<String>) -> Vec<usize> {
    let (mut chosen, mut text, mut identifiers) = (Vec::new(), Vec::new(), Vec::new());
    for column in 0..outline.width {
        let name = outline.names.as_ref().map(|names| names[column].as_str());
        let label = || {
            name.filter(|name| !name.is_empty()).map_or((column + 1).to_string(), |name| format!("{name:?}"))
        };
        let cells = || outline.rows.iter().map(|row| row.cells.get(column).map_or("", |cell| cell));
        let values: Vec<f64> =
            cells().filter_map(|cell| dialect.number(cell)).filter(|value| !value.is_nan()).collect();
        let rises = outline.rows.len() >= TELLING_ROWS
            && values.len() == outline.rows.len()
            && values.is_sorted_by(|a, b| a < b);
        let are_whole = !values.is_empty() && values.iter().all(|value| value.fract() == 0.0);
        let counts = rises && are_whole && values[values.len() - 1] - values[0] == (values.len() - 1) as f64;
        let is_text = values.is_empty() && cells().any(|cell| dialect.is_word(cell));

        if name == Some("") && cells().all(str::is_empty)
            || (name.is_none() && column + 1 == outline.width && cells().all(str::is_empty))
        {
            continue;
        } else if (column == 0 && name == Some(""))
            || name.is_some_and(|name| {
                (counts && outline.width > 1) || ((are_whole || is_text) && names_an_identifier(name))
            })
        {
            identifiers.push(label());
        } else if is_text && !cells().filter(|cell| dialect.number(cell).is_none()).all(is_dressed_number) {
            text.push(label());
        } else {
            if rises && outline.width > 1 {
                notes.push(format!("took column {} as data, though it only rises, as times and identifiers do; --columns can leave it out", label()));
            }
            chosen.push(column);
        }
    }
    for (labels, what) in [(identifiers, "labelling the rows"), (text, "holding text")] {
        if !labels.is_empty() {
            let more =
                if labels.len() > 20 { format!(" and {} more", labels.len() - 20) } else { String::new() };
            notes.push(format!(
                "left out column {}{more} as {what}; --columns chooses others",
                labels[..labels.len().min(20)].join(", ")
            ));
        }
    }
    chosen
}

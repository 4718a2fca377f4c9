//! What settles a file that is ambiguous.

use barlow::{StackAxis, model::options::Declared};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What parts the cells of a text table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delimiter {
    /// As in TSV.
    Tab,
    /// As spreadsheets use beside decimal commas.
    Semicolon,
    /// The vertical bar.
    Bar,
    /// As in CSV.
    Comma,
    /// Any run of spaces.
    Space,
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    /// As in 1,234.5
    Point,
    /// As in 1.234,5
    Comma,
}

/// How to read a file. Whatever is automatic is judged from the file, which is refused if that leaves doubt.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The array to take from a file that holds several, as in X, trial.rates or a TIFF's page0.
    pub variable: Option<String>,
    /// Swap a table's rows and columns, as for a recording of cells by time.
    pub transpose: bool,
    /// The columns to read, after any transposing: names, numbers from 1, or ranges such as 2:5.
    #[schemars(extend("auto" = true))]
    pub columns: Option<Vec<String>>,
    /// Where an array of 3 or 4 axes counts its images or frames.
    #[schemars(extend("auto" = true))]
    pub stack_axis: Option<StackAxis>,
    /// Whether a text table's first row holds names.
    #[schemars(extend("auto" = true))]
    pub header: Option<bool>,
    /// Lines to pass over at the top of a text table.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub skip: usize,
    /// What parts a text table's cells.
    #[schemars(extend("auto" = true))]
    pub delimiter: Option<Delimiter>,
    /// A text table's decimal mark.
    #[schemars(extend("auto" = true))]
    pub decimal: Option<Decimal>,
    /// A text table's character set, if it is not UTF-8 and has no byte-order mark, as in windows-1252.
    pub encoding: Option<String>,
    /// The columns to read if none are chosen and a text table has them all: those of a model, say.
    #[serde(skip)]
    pub expected: Option<Vec<String>>,
    /// Whether to keep the text of the columns that are not read, for writing them out again.
    #[serde(skip)]
    pub keep_text: bool,
}

impl Declared for ReadOptions {}

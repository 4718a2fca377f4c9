//! Summaries of a population, as they go into a file.

use ndarray::Array2;

/// A row for each member of a population. The first column counts them from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The columns' names.
    pub names: Vec<String>,
    /// NaN marks what is not defined.
    pub values: Array2<f64>,
}

impl Table {
    pub(super) fn numbered<const N: usize>(noun: &str, names: [&str; N], rows: Vec<[f64; N]>) -> Self {
        let cell = |(row, column): (usize, usize)| match column {
            0 => (row + 1) as f64,
            _ => rows[row][column - 1],
        };
        Self {
            names: [noun].into_iter().chain(names).map(String::from).collect(),
            values: Array2::from_shape_fn((rows.len(), N + 1), cell),
        }
    }
}

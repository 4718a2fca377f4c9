//! Sparse codes of rows over a dictionary, found from the atoms' scalar products alone.

mod lasso;
mod lines;
mod pursuit;
mod root;

use std::sync::OnceLock;

pub use lasso::Lasso;
use lines::Lines;
use ndarray::{Array2, ArrayView2, s};

use crate::{Real, paired_sum, panels::Filters};

/// Codes as compressed sparse rows. Within a row, units are in no particular order.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseCodes<T> {
    /// Where each row begins, and where the last ends.
    pub starts: Vec<usize>,
    /// The unit of each nonzero.
    pub units: Vec<u32>,
    /// Its value.
    pub values: Vec<T>,
}

impl<T> Default for SparseCodes<T> {
    fn default() -> Self {
        Self { starts: vec![0], units: Vec::new(), values: Vec::new() }
    }
}

impl<T: Real> SparseCodes<T> {
    /// The nonzeros of a table.
    pub fn from_dense(codes: ArrayView2<T>) -> Self {
        let mut sparse = Self::default();
        codes.outer_iter().for_each(|row| sparse.push((0..).zip(row.iter().copied())));
        sparse
    }

    /// The table, with a column for each of `units`.
    pub fn to_dense(&self, units: usize) -> Array2<T> {
        let mut dense = Array2::zeros((self.starts.len() - 1, units));
        for (row, mut out) in dense.outer_iter_mut().enumerate() {
            self.row(row).for_each(|(unit, value)| out[unit as usize] = value);
        }
        dense
    }

    /// A row's units and values.
    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (u32, T)> + Clone {
        let places = self.starts[row]..self.starts[row + 1];
        self.units[places.clone()].iter().copied().zip(self.values[places].iter().copied())
    }

    /// Adds a row.
    #[inline(always)]
    pub fn push(&mut self, entries: impl Iterator<Item = (u32, T)>) {
        for (unit, value) in entries.filter(|entry| entry.1 != T::of(0.0)) {
            self.units.push(unit);
            self.values.push(value);
        }
        self.starts.push(self.units.len());
    }

    /// Adds the rows of `other`, with their values changed.
    pub fn append<U: Real>(&mut self, other: &SparseCodes<U>, change: impl Fn(U) -> T) {
        self.starts.extend(other.starts[1..].iter().map(|start| start + self.units.len()));
        self.units.extend(&other.units);
        self.values.extend(other.values.iter().map(|&value| change(value)));
    }
}

/// Codes, and the rows that have none because rounding defeated them.
type Attempt<T> = (SparseCodes<T>, Vec<usize>);

/// Atoms of any length, with their scalar products.
pub struct Gram<T> {
    atoms: Array2<T>,
    filters: Filters<T>,
    products: Lines<T>,
    /// Each atom's squared length.
    squares: Lines<T>,
    /// No more atoms than this can be independent.
    rank: usize,
    double: OnceLock<Box<Gram<f64>>>,
}

impl<T: Real> Gram<T> {
    /// `atoms` has a row for each.
    pub fn new(atoms: ArrayView2<T>) -> Self {
        let (count, width) = atoms.dim();
        let (mut products, mut squares) = (Lines::new(count, count), Lines::new(1, count));
        let (filters, stride) = (Filters::new(atoms), products.stride());
        filters.apply(
            atoms.as_standard_layout().as_slice().expect("made row by row"),
            products.all_mut(),
            stride,
        );
        (0..count).for_each(|atom| squares.row_mut(0)[atom] = products.row(atom)[atom]);
        Self {
            atoms: atoms.to_owned(),
            filters,
            products,
            squares,
            rank: count.min(width),
            double: OnceLock::new(),
        }
    }

    /// The codes of an attempt, with each row that it failed on tried again in double precision.
    fn mended(
        &self,
        rows: ArrayView2<T>,
        (codes, failures): Attempt<T>,
        retry: impl Fn(&Gram<f64>, ArrayView2<f64>) -> Option<Attempt<f64>>,
    ) -> SparseCodes<T> {
        if failures.is_empty() {
            return codes;
        }
        let double = self.double.get_or_init(|| Box::new(Gram::new(self.atoms.mapv(T::wide).view())));
        let mut dense = codes.to_dense(self.atoms.nrows());
        for row in failures {
            let again = retry(double, rows.slice(s![row..=row, ..]).mapv(T::wide).view());
            again
                .iter()
                .flat_map(|attempt| attempt.0.row(0))
                .for_each(|(atom, value)| dense[(row, atom as usize)] = T::of(value));
        }
        SparseCodes::from_dense(dense.view())
    }

    /// Hands `visit` each row's squared length, and its scalar products with every atom, in whole lines.
    #[inline(always)]
    fn for_each_row(&self, rows: ArrayView2<T>, mut visit: impl FnMut(T, &mut [T])) {
        let (width, rows, stride) = (rows.ncols(), rows.as_standard_layout(), self.products.stride());
        let mut drives = Lines::new(rows.nrows().min(Filters::<T>::ROWS), stride);
        for some in rows.as_slice().expect("made row by row").chunks(Filters::<T>::ROWS * width) {
            self.filters.apply(some, drives.all_mut(), stride);
            for (index, row) in some.chunks_exact(width).enumerate() {
                visit(paired_sum(row, row, |a, b| a * b), drives.row_mut(index));
            }
        }
    }
}

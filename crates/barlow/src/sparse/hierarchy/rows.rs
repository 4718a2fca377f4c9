//! Single-precision tables whose rows are padded with zeros to whole cache lines.

use barlow_kernels::{Filters, Real, paired_sum};
use ndarray::{Array2, ArrayView2, s};

/// Runs a closure over some slices side by side. The first is changed, and the loop vectorises.
macro_rules! zip {
    ($out:expr $(, $input:expr)* => |$target:ident $(, &$name:ident)*| $body:expr) => {{
        let out: &mut [f32] = $out;
        $(let $name: &[f32] = $input;)*
        $(let $name = &$name[..out.len()];)*
        for (index, $target) in out.iter_mut().enumerate() {
            $(let $name = $name[index];)*
            $body;
        }
    }};
}
pub(super) use zip;

fn padded(length: usize) -> usize {
    length.next_multiple_of(f32::WIDTH)
}

#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    paired_sum(a, b, |a, b| a * b)
}

#[derive(Clone)]
pub(super) struct Rows {
    values: Vec<f32>,
    stride: usize,
}

impl Rows {
    pub fn zeros(rows: usize, length: usize) -> Self {
        Self { values: vec![0.0; rows * padded(length)], stride: padded(length) }
    }

    pub fn of<T: Real>(table: ArrayView2<T>) -> Self {
        let mut rows = Self::zeros(table.nrows(), table.ncols());
        for (index, row) in table.outer_iter().enumerate() {
            rows.row_mut(index).iter_mut().zip(row).for_each(|(out, x)| *out = x.wide() as f32);
        }
        rows
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.stride
    }

    /// The first columns.
    pub fn view(&self, columns: usize) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape((self.len(), self.stride), &self.values)
            .expect("whole rows")
            .slice_move(s![.., ..columns])
    }

    #[inline(always)]
    pub fn all(&self) -> &[f32] {
        &self.values
    }

    #[inline(always)]
    pub fn all_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    #[inline(always)]
    pub fn span(&self, rows: &std::ops::Range<usize>) -> &[f32] {
        &self.values[rows.start * self.stride..rows.end * self.stride]
    }

    #[inline(always)]
    pub fn span_mut(&mut self, rows: &std::ops::Range<usize>) -> &mut [f32] {
        &mut self.values[rows.start * self.stride..rows.end * self.stride]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        self.span(&(row..row + 1))
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        self.span_mut(&(row..row + 1))
    }

    /// The row before `row`, and that one.
    #[inline(always)]
    pub fn pair_mut(&mut self, row: usize) -> [&mut [f32]; 2] {
        let stride = self.stride;
        self.span_mut(&(row - 1..row + 1)).split_at_mut(stride).into()
    }
}

/// A matrix, packed for multiplying such rows.
pub(super) struct Matrix(Filters<f32>);

impl Matrix {
    /// `weights` has a row for each input.
    pub fn new(weights: ArrayView2<f64>) -> Self {
        let mut outputs = Array2::zeros((padded(weights.ncols()), padded(weights.nrows())));
        // A multiplier that has faded away would otherwise slow every product with subnormal numbers.
        outputs
            .slice_mut(s![..weights.ncols(), ..weights.nrows()])
            .zip_mut_with(&weights.t(), |out, &x| *out = if x.abs() > 1e-15 { x as f32 } else { 0.0 });
        Self(Filters::new(outputs.view()))
    }

    pub fn apply(&self, rows: &Rows, out: &mut Rows) {
        self.0.apply(&rows.values, &mut out.values, out.stride);
    }
}

//! Dense linear algebra on ndarray views, done by faer on the calling thread.
//!
//! Callers split work into fixed blocks themselves, which keeps results the same on any number of
//! threads.

use faer::{
    Accum, MatMut, MatRef, Par, Side,
    linalg::{
        matmul::{
            matmul,
            triangular::{self, BlockStructure},
        },
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
    traits::RealField,
};
use ndarray::{Array1, Array2, ArrayView2, CowArray, Ix2};

/// A matrix that lies in memory row by row or column by column.
struct Contiguous<'a, T>(CowArray<'a, T, Ix2>);

impl<'a, T: Clone> Contiguous<'a, T> {
    fn new(view: ArrayView2<'a, T>) -> Self {
        let as_it_lies = view.is_standard_layout() || view.t().is_standard_layout();
        Self(if as_it_lies { view.into() } else { view.as_standard_layout().into_owned().into() })
    }

    fn matrix(&self) -> MatRef<'_, T> {
        let (rows, columns) = self.0.dim();
        let values = self.0.as_slice_memory_order().expect("contiguous by construction");
        if self.0.is_standard_layout() {
            MatRef::from_row_major_slice(values, rows, columns)
        } else {
            MatRef::from_column_major_slice(values, rows, columns)
        }
    }
}

fn writable<T>(array: &mut Array2<T>) -> MatMut<'_, T> {
    let (rows, columns) = array.dim();
    MatMut::from_row_major_slice_mut(array.as_slice_mut().expect("made row by row"), rows, columns)
}

fn owned(matrix: MatRef<f64>) -> Array2<f64> {
    Array2::from_shape_fn(matrix.shape(), |index| matrix[index])
}

fn multiply<T: RealField + Copy + From<f32>>(
    a: ArrayView2<T>,
    b: ArrayView2<T>,
    symmetric: bool,
) -> Array2<T> {
    let mut out = Array2::from_elem((a.nrows(), b.ncols()), T::from(0.0));
    let (a, b, one) = (Contiguous::new(a), Contiguous::new(b), T::from(1.0));
    if !symmetric {
        matmul(writable(&mut out), Accum::Replace, a.matrix(), b.matrix(), one, Par::Seq);
        return out;
    }
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(
        writable(&mut out),
        lower,
        Accum::Replace,
        a.matrix(),
        full,
        b.matrix(),
        full,
        one,
        Par::Seq,
    );
    for row in 0..out.nrows() {
        for column in 0..row {
            out[(column, row)] = out[(row, column)];
        }
    }
    out
}

/// `a b`
pub fn product(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    multiply(a, b, false)
}

/// `a b` in single precision.
pub fn product_f32(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    multiply(a, b, false)
}

/// `a a'`, exactly symmetric.
pub fn gram(a: ArrayView2<f64>) -> Array2<f64> {
    multiply(a.view(), a.t(), true)
}

/// `a a'` in single precision.
pub fn gram_f32(a: ArrayView2<f32>) -> Array2<f32> {
    multiply(a.view(), a.t(), true)
}

/// The eigenvalues of a symmetric matrix, largest first, and its eigenvectors as columns.
pub fn symmetric_eigen(a: ArrayView2<f64>) -> Option<(Array1<f64>, Array2<f64>)> {
    let eigen = Contiguous::new(a).matrix().self_adjoint_eigen(Side::Lower).ok()?;
    let values = eigen.S().column_vector().iter().rev().copied().collect();
    Some((values, owned(eigen.U().reverse_cols())))
}

/// As many rows of a tall matrix as it has columns, in order, picked to be far from dependent.
pub fn independent_rows(a: ArrayView2<f64>) -> Vec<usize> {
    let mut rows = Contiguous::new(a.t()).matrix().col_piv_qr().P().arrays().0[..a.ncols()].to_vec();
    rows.sort_unstable();
    rows
}

/// The factor `L` of a positive definite matrix `L L'`.
#[derive(Clone, Debug)]
pub struct Cholesky(faer::linalg::solvers::Llt<f64>);

impl Cholesky {
    /// `None` unless `a` is positive definite.
    pub fn new(a: ArrayView2<f64>) -> Option<Self> {
        Contiguous::new(a).matrix().llt(Side::Lower).ok().map(Self)
    }

    /// `L^-1 b`
    pub fn solve_lower(&self, b: ArrayView2<f64>) -> Array2<f64> {
        let mut out = b.as_standard_layout().into_owned();
        solve_lower_triangular_in_place(self.0.L(), writable(&mut out), Par::Seq);
        out
    }

    /// `L'^-1 b`
    pub fn solve_upper(&self, b: ArrayView2<f64>) -> Array2<f64> {
        let mut out = b.as_standard_layout().into_owned();
        solve_upper_triangular_in_place(self.0.L().transpose(), writable(&mut out), Par::Seq);
        out
    }

    /// `(L L')^-1 b`
    pub fn solve(&self, b: ArrayView2<f64>) -> Array2<f64> {
        self.solve_upper(self.solve_lower(b).view())
    }

    /// `ln det L`
    pub fn half_log_determinant(&self) -> f64 {
        self.0.L().diagonal().column_vector().iter().map(|x| x.ln()).sum()
    }
}

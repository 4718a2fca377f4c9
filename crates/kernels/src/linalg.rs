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
};
use ndarray::{Array1, Array2, ArrayView2, Axis, CowArray, Ix2, concatenate, s};
use rand::RngExt;

use crate::{Key, Real, paired_sum, vectorised};

/// A matrix that lies in memory row by row or column by column.
struct Contiguous<'a, T>(CowArray<'a, T, Ix2>);

impl<'a, T: Clone> Contiguous<'a, T> {
    fn new(view: ArrayView2<'a, T>) -> Self {
        let as_it_lies = view.is_standard_layout() || view.t().is_standard_layout();
        Self(if as_it_lies { view.into() } else { view.as_standard_layout().into_owned().into() })
    }

    fn matrix(&self) -> MatRef<'_, T> {
        let (rows, columns) = self.0.dim();
        let values =
            self.0.as_slice().or(self.0.as_slice_memory_order()).expect("contiguous by construction");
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

/// `a b`
pub fn product<T: Real>(a: ArrayView2<T>, b: ArrayView2<T>) -> Array2<T> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    matmul(
        writable(&mut out),
        Accum::Replace,
        Contiguous::new(a).matrix(),
        Contiguous::new(b).matrix(),
        T::of(1.0),
        Par::Seq,
    );
    out
}

/// `a a'`, exactly symmetric.
pub fn gram<T: Real>(a: ArrayView2<T>) -> Array2<T> {
    let mut out = Array2::zeros((a.nrows(), a.nrows()));
    let (a, b, one) = (Contiguous::new(a), Contiguous::new(a.t()), T::of(1.0));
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

/// `count` more orthonormal columns, at right angles to those of `basis`: the parts of `wanted` that
/// are new, or else fixed but arbitrary ones.
pub fn more_columns(basis: ArrayView2<f64>, count: usize, wanted: Option<Array2<f64>>) -> Array2<f64> {
    let mut rng = Key::new(basis.ncols() as u64).rng();
    let mut fresh = wanted.unwrap_or_else(|| {
        Array2::from_shape_simple_fn((basis.nrows(), count), || rng.random::<f64>() - 0.5)
    });
    // The second round takes out what rounding left of the basis.
    for _ in 0..2 {
        fresh -= &product(basis, product(basis.t(), fresh.view()).view());
        fresh = owned(Contiguous::new(fresh.view()).matrix().qr().compute_thin_Q().as_ref());
    }
    fresh
}

/// The `count` largest eigenvalues of a positive semidefinite matrix and their eigenvectors, each with a
/// residual below `tolerance` times its eigenvalue. Block Lanczos is tried where it may be faster.
pub fn leading_eigen(a: ArrayView2<f64>, count: usize, tolerance: f64) -> Option<(Array1<f64>, Array2<f64>)> {
    let (size, block) = (a.nrows(), count + 2);
    let (mut basis, mut images) = (Array2::zeros((size, 0)), Array2::zeros((size, 0)));
    let mut latest = None;
    for step in 1..=if size >= 256.max(16 * block) { size / block / 2 } else { 0 } {
        let fresh = more_columns(basis.view(), block, latest.take());
        let image = latest.insert(product(a, fresh.view()));
        basis = concatenate![Axis(1), basis, fresh];
        images = concatenate![Axis(1), images, *image];
        if step >= 4 && step % 2 == 0 {
            let (values, within) = symmetric_eigen(product(basis.t(), images.view()).view())?;
            let (values, within) = (values.slice_move(s![..count]), within.slice(s![.., ..count]));
            let vectors = product(basis.view(), within);
            let residuals =
                (product(images.view(), within) - &vectors * &values).pow2().sum_axis(Axis(0)).sqrt();
            if residuals
                .iter()
                .zip(&values)
                .all(|(residual, value)| *residual <= tolerance * value + 1e-14 * values[0])
            {
                return Some((values, vectors));
            }
        }
    }
    symmetric_eigen(a)
        .map(|(values, vectors)| (values.slice_move(s![..count]), vectors.slice(s![.., ..count]).to_owned()))
}

/// The inverse of a square matrix.
pub fn inverse(a: ArrayView2<f64>) -> Array2<f64> {
    use faer::linalg::solvers::DenseSolveCore;
    owned(Contiguous::new(a).matrix().partial_piv_lu().inverse().as_ref())
}

/// `ln |det a|`
pub fn log_determinant(a: ArrayView2<f64>) -> f64 {
    let factors = Contiguous::new(a).matrix().partial_piv_lu();
    factors.U().diagonal().column_vector().iter().map(|x| x.abs().ln()).sum()
}

/// Makes independent rows orthonormal, and returns the logarithm of the volume that they spanned.
pub fn orthonormalise(rows: &mut Array2<f64>) -> f64 {
    // For a few rows, setting up the matrix products would take longer than doing without.
    if let Some(factor) = (rows.nrows() > 32).then(|| Cholesky::new(gram(rows.view()).view())).flatten() {
        solve_lower_triangular_in_place(factor.0.L(), writable(rows), Par::Seq);
        return factor.half_log_determinant();
    }
    let ((count, length), values) = (rows.dim(), rows.as_slice_mut().expect("made row by row"));
    vectorised(
        #[inline(always)]
        || {
            let mut log_volume = 0.0;
            for index in 0..count {
                let (row, later) = values[index * length..].split_at_mut(length);
                let size = paired_sum(row, row, |a, b| a * b).sqrt().max(f64::MIN_POSITIVE);
                log_volume += size.ln();
                row.iter_mut().for_each(|x| *x *= size.recip());
                for other in later.chunks_exact_mut(length) {
                    let overlap = paired_sum(row, other, |a, b| a * b);
                    other.iter_mut().zip(&*row).for_each(|(x, along)| *x -= overlap * along);
                }
            }
            log_volume
        },
    )
}

/// The orthogonal matrix nearest to a square one.
pub fn nearest_orthogonal(a: ArrayView2<f64>) -> Option<Array2<f64>> {
    let svd = Contiguous::new(a).matrix().svd().ok()?;
    Some(product(owned(svd.U()).view(), owned(svd.V()).t()))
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

    /// `L`
    pub fn lower(&self) -> Array2<f64> {
        owned(self.0.L())
    }

    /// `L^-1`
    pub fn inverse_lower(&self) -> Array2<f64> {
        self.solve_lower(Array2::eye(self.0.L().nrows()).view())
    }

    /// `ln det L`
    pub fn half_log_determinant(&self) -> f64 {
        self.0.L().diagonal().column_vector().iter().map(|x| x.ln()).sum()
    }
}

//! The most probable code of each row, whatever is missing from it.

use std::collections::BTreeMap;

use barlow_kernels::{
    Real,
    coding::{Gram, Lasso, SparseCodes},
    linalg::{orthonormalise, product},
    vectorised,
};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::smooth::{Descent, Penalty};
use crate::{
    gaussian::Marginals,
    prepare::{Batch, Preparation},
};

/// How a code is chosen.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    Lasso(Lasso),
    /// With this many nonzeros.
    Pursuit(usize),
    Smooth {
        penalty: Penalty,
        positive: bool,
        tolerance: f64,
    },
}

impl Rule {
    pub fn penalty(self, value: f64) -> f64 {
        match self {
            Self::Lasso(lasso) => lasso.alpha * value.abs(),
            Self::Pursuit(_) => 0.0,
            Self::Smooth { penalty, .. } => penalty.of(value),
        }
    }

    fn solver<'a, T: Real>(self, atoms: ArrayView2<T>) -> Solver<'a, T> {
        match self {
            Self::Lasso(lasso) => {
                let gram = Gram::new(atoms);
                Box::new(move |rows| lasso.solve(&gram, rows))
            }
            Self::Pursuit(count) => {
                let gram = Gram::new(atoms);
                Box::new(move |rows| gram.pursue(rows, count))
            }
            Self::Smooth { penalty, positive, tolerance } => {
                let descent = Descent::new(atoms, penalty, positive, tolerance);
                Box::new(move |rows| SparseCodes::from_dense(descent.solve(rows).view()))
            }
        }
    }
}

type Solver<'a, T> = Box<dyn Fn(ArrayView2<T>) -> SparseCodes<T> + Send + Sync + 'a>;

pub(super) struct Coder<'a, T> {
    atoms: Array2<T>,
    mean: Array1<T>,
    rule: Rule,
    solver: Solver<'a, T>,
    preparation: &'a Preparation,
    /// What an error counts for in a direction that preprocessing sets aside.
    aside_weight: f64,
}

/// Codes, and what they leave of the modelled values.
pub(super) struct Coded<T> {
    pub codes: SparseCodes<T>,
    pub residuals: Array2<T>,
}

/// Subtracts from each row what its code stands for.
fn subtract<T: Real>(rows: &mut Array2<T>, codes: &SparseCodes<T>, atoms: &Array2<T>) {
    let (width, atoms) = (rows.ncols(), atoms.as_slice().expect("made row by row"));
    vectorised(
        #[inline(always)]
        || {
            for (index, row) in
                rows.as_slice_mut().expect("made row by row").chunks_exact_mut(width).enumerate()
            {
                for (atom, value) in codes.row(index) {
                    row.iter_mut()
                        .zip(&atoms[atom as usize * width..][..width])
                        .for_each(|(x, &part)| *x -= value * part);
                }
            }
        },
    );
}

impl<'a, T: Real> Coder<'a, T> {
    pub fn new(dictionary: &super::Dictionary, rule: Rule, preparation: &'a Preparation) -> Self {
        let (atoms, mean) = (dictionary.atoms.as_standard_layout().mapv(T::of), dictionary.mean.mapv(T::of));
        Self {
            solver: rule.solver(atoms.view()),
            atoms,
            mean,
            rule,
            preparation,
            aside_weight: dictionary.noise.sqrt(),
        }
    }

    /// Without `wants_residuals`, the residuals mean nothing.
    pub fn code(&self, batch: &Batch<T>, wants_residuals: bool) -> Coded<T> {
        let mut residuals = &batch.values - &self.mean;
        batch.gaps.iter().for_each(|gap| residuals.row_mut(gap.0).fill(T::of(0.0)));
        let mut codes = (self.solver)(residuals.view());
        if wants_residuals {
            subtract(&mut residuals, &codes, &self.atoms);
        }
        if batch.gaps.is_empty() {
            return Coded { codes, residuals };
        }
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        batch.gaps.iter().for_each(|(row, standard)| {
            groups.entry(Marginals::places(standard.view())).or_default().push(*row)
        });
        let mut dense = codes.to_dense(self.atoms.nrows());
        for rows in groups.into_values() {
            let coded = self.code_without(batch, &rows);
            for (index, &row) in rows.iter().enumerate() {
                coded.codes.row(index).for_each(|(atom, value)| dense[(row, atom as usize)] = value);
                residuals.row_mut(row).assign(&coded.residuals.slice(s![index, ..self.mean.len()]));
            }
        }
        codes = SparseCodes::from_dense(dense.view());
        Coded { codes, residuals }
    }

    /// Rows that lack the same values. These are free to be whatever fits best, so the directions in which they
    /// move a row are taken out of it and of the atoms.
    fn code_without(&self, batch: &Batch<T>, rows: &[usize]) -> Coded<T> {
        let ((count, width), size) = (self.atoms.dim(), self.preparation.varying().len());
        let weights =
            Array1::from_shape_fn(size, |place| if place < width { 1.0 } else { self.aside_weight });
        let (mut all, mut free) = (Array2::zeros((count + rows.len(), size)), Array2::zeros((0, size)));
        all.slice_mut(s![..count, ..width]).assign(&self.atoms.mapv(T::wide));
        for (index, &row) in rows.iter().enumerate() {
            let freedom = self.preparation.freedom(batch.gap(row).expect("a row with gaps"));
            all.row_mut(count + index).assign(&(freedom.point * &weights));
            free = freedom.directions * &weights;
        }
        all.slice_mut(s![count.., ..width]).zip_mut_with(&self.mean, |x, mean| *x -= mean.wide());
        let before = all.pow2().sum_axis(Axis(1));
        orthonormalise(&mut free);
        all -= &product(product(all.view(), free.t()).view(), free.view());
        for (mut row, before) in all.outer_iter_mut().zip(before) {
            // What rounding leaves of an atom that is wholly hidden must not be mistaken for a direction.
            row *= f64::from(row.dot(&row) > 1e-16 * before);
        }
        let part = |rows: ArrayView2<f64>| rows.as_standard_layout().mapv(T::of);
        let (atoms, mut residuals) = (part(all.slice(s![..count, ..])), part(all.slice(s![count.., ..])));
        let codes = self.rule.solver(atoms.view())(residuals.view());
        subtract(&mut residuals, &codes, &atoms);
        Coded { codes, residuals }
    }
}

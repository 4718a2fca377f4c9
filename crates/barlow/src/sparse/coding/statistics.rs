//! The steps of zero-temperature EM: what codes say about the atoms, and the atoms that suit them best.

use std::ops::Range;

use barlow_kernels::{linalg::product, paired_sum, vectorised};
use ndarray::{Array1, Array2, s};

use super::{
    Dictionary,
    coder::{Coded, Coder, Rule},
};
use crate::{
    Result,
    learn::{Listed, Table},
};

/// Atoms that are updated one by one between two matrix products.
const BLOCK: usize = 32;

/// Weighted sums over rows, with `z` a code and `r` its residual.
pub(super) struct Statistics {
    /// Of `z'z`.
    pub second: Array2<f32>,
    /// Of `z'r`.
    pulls: Array2<f32>,
    /// Of `|z|`.
    pub sizes: Array1<f64>,
    /// Of `|r|^2`, of the observed values less the nonzeros, of the nonzeros, and of the penalty.
    pub error: f64,
    pub freedom: f64,
    pub nonzeros: f64,
    pub penalty: f64,
    pub weight: f64,
    /// The longest residual in each batch, with its squared length.
    pub worst: Vec<(f32, Array1<f32>)>,
}

impl Statistics {
    pub fn of(
        dictionary: &Dictionary,
        rule: Rule,
        table: &Table<f32>,
        batches: Range<usize>,
    ) -> Result<Self> {
        let ((count, width), coder) =
            (dictionary.atoms.dim(), Coder::<f32>::new(dictionary, rule, table.job.preparation));
        let mut sums = Self {
            second: Array2::zeros((count, count)),
            pulls: Array2::zeros((count, width)),
            sizes: Array1::zeros(count),
            error: 0.0,
            freedom: 0.0,
            nonzeros: 0.0,
            penalty: 0.0,
            weight: 0.0,
            worst: Vec::new(),
        };
        // Codes are far smaller than their sums, so threads hand over the codes.
        for first in batches.clone().step_by(64) {
            let Listed(parts) = table.sum_over(first..batches.end.min(first + 64), |batch, _| {
                let observed = |row| {
                    batch.gap(row).map_or(1.0, |gap| {
                        gap.iter().filter(|x| !x.is_nan()).count() as f64 / gap.len() as f64
                    })
                };
                let rows: Vec<_> = (0..batch.len())
                    .map(|row| (table.job.relative(batch.weight(row)), observed(row) * width as f64))
                    .collect();
                Ok(Listed(vec![(coder.code(batch, true), rows)]))
            })?;
            parts.iter().for_each(|(coded, rows)| {
                vectorised(
                    #[inline(always)]
                    || sums.add(coded, rows, rule),
                )
            });
        }
        Ok(sums)
    }

    /// `rows` has the weight of each, and how many of its values are observed.
    #[inline(always)]
    fn add(&mut self, Coded { codes, residuals }: &Coded<f32>, rows: &[(f64, f64)], rule: Rule) {
        let ((count, width), mut worst) = (self.pulls.dim(), (0.0, 0));
        let [second, pulls] =
            [&mut self.second, &mut self.pulls].map(|sums| sums.as_slice_mut().expect("made row by row"));
        for (row, (residual, &(weight, observed))) in
            residuals.as_slice().expect("made row by row").chunks_exact(width).zip(rows).enumerate()
        {
            let (error, code) = (paired_sum(residual, residual, |a, b| a * b), codes.row(row));
            for (atom, value) in code.clone() {
                let (atom, weighted) = (atom as usize, weight as f32 * value);
                pulls[atom * width..][..width]
                    .iter_mut()
                    .zip(residual)
                    .for_each(|(pull, r)| *pull += weighted * r);
                let products = &mut second[atom * count..][..count];
                code.clone().for_each(|(other, z)| products[other as usize] += weighted * z);
                self.sizes[atom] += f64::from(weighted.abs());
                self.penalty += weight * rule.penalty(value.into());
            }
            self.error += weight * f64::from(error);
            let nonzeros = code.count() as f64;
            self.nonzeros += weight * nonzeros;
            self.freedom += weight * (observed - nonzeros).max(0.0);
            self.weight += weight;
            worst = if error > worst.0 { (error, row) } else { worst };
        }
        self.worst.push((worst.0, residuals.row(worst.1).to_owned()));
    }

    /// The mean of what the codes minimise.
    pub fn cost(&self) -> f64 {
        (0.5 * self.error + self.penalty) / self.weight
    }

    /// Moves each atom in turn to its best direction. It is held back as if by earlier rows of total weight `memory`,
    /// which all agreed with where it is.
    pub fn update(mut self, dictionary: &mut Dictionary, memory: f64) {
        let ((count, width), positive) = (self.pulls.dim(), dictionary.options.positive_dict);
        let mut changes = Array2::<f32>::zeros((count, width));
        for first in (0..count).step_by(BLOCK) {
            let block = first..count.min(first + BLOCK);
            let earlier =
                product(self.second.slice(s![block.clone(), ..first]), changes.slice(s![..first, ..]));
            let (changes, pulls) = (changes.as_slice_mut().expect("made row by row"), &mut self.pulls);
            vectorised(
                #[inline(always)]
                || {
                    for (atom, earlier) in block.zip(earlier.outer_iter()) {
                        let pull = pulls.row_mut(atom).into_slice().expect("made row by row");
                        let old = dictionary.atoms.row_mut(atom).into_slice().expect("made row by row");
                        let (before, change) = changes[..(atom + 1) * width].split_at_mut(atom * width);
                        change.iter_mut().zip(&*old).for_each(|(change, &old)| *change = old as f32);
                        let (own, usage) = (self.second[(atom, atom)], &mut dictionary.usage[atom]);
                        let (stiffness, used) = (
                            own + (memory * *usage) as f32,
                            own + paired_sum(pull, change, |a, b| a * b).max(0.0),
                        );
                        *usage = (memory * *usage + f64::from(used)) / (memory + self.weight);
                        for ((pull, earlier), old) in
                            pull.iter_mut().zip(earlier.to_slice().expect("made row by row")).zip(&*change)
                        {
                            *pull += stiffness * old - earlier;
                        }
                        for (other, moved) in (first..atom).zip(before[first * width..].chunks_exact(width)) {
                            let product = self.second[(atom, other)];
                            pull.iter_mut().zip(moved).for_each(|(pull, moved)| *pull -= product * moved);
                        }
                        if positive {
                            pull.iter_mut().for_each(|pull| *pull = pull.max(0.0));
                        }
                        let length = paired_sum(pull, pull, |a, b| a * b).sqrt();
                        if !length.is_normal() {
                            change.fill(0.0);
                            continue;
                        }
                        for ((old, change), pull) in old.iter_mut().zip(change).zip(pull) {
                            (*old, *change) = (f64::from(*pull / length), *pull / length - *change);
                        }
                    }
                },
            );
        }
    }
}

//! The sum of the rows nearest each centre, kept up to date as the centres move.

use std::sync::OnceLock;

use barlow_kernels::{Real, paired_sum, vectorised};
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::{
    least,
    nearest::{Bounds, Grouping, Layout, NONE, squared_distance},
};
use crate::{
    Result,
    gaussian::{Marginals, Mixture},
    learn::{Listed, Merge, Table},
    prepare::Batch,
};

/// The weight and the sum of each centre's rows.
#[derive(Clone)]
pub(super) struct Tally {
    pub counts: Array1<f64>,
    pub sums: Array2<f64>,
    /// The sum of their squared lengths.
    squares: f64,
    /// Rows that have changed centre.
    pub moved: usize,
}

impl Tally {
    fn zeros(shape: (usize, usize)) -> Self {
        Self { counts: Array1::zeros(shape.0), sums: Array2::zeros(shape), squares: 0.0, moved: 0 }
    }

    #[inline(always)]
    fn add<T: Real>(&mut self, centre: usize, weight: f64, row: &[T]) {
        self.counts[centre] += weight;
        let sums = &mut self.sums.as_slice_mut().expect("made row by row")[centre * row.len()..];
        sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += weight * x.wide());
    }

    /// Whether a centre has no rows, apart from what rounding leaves of those that it had.
    pub fn empty(&self) -> Vec<usize> {
        let trace = 1e-13 * self.counts.sum();
        (0..self.counts.len()).filter(|&centre| self.counts[centre] <= trace).collect()
    }

    /// The mean of each centre's rows. One without any stays.
    pub fn means(&self, centres: ArrayView2<f64>) -> Array2<f64> {
        let mut means = &self.sums / &self.counts.view().insert_axis(Axis(1));
        self.empty().into_iter().for_each(|centre| means.row_mut(centre).assign(&centres.row(centre)));
        means
    }

    /// The mean squared distance to the centres. Much cancels, so it serves only to show progress.
    pub fn distortion(&self, centres: ArrayView2<f64>) -> f64 {
        let pull = &centres * &self.counts.view().insert_axis(Axis(1)) - &self.sums * 2.0;
        (self.squares + (pull * centres).sum()).max(0.0) / self.counts.sum()
    }
}

impl Merge for Option<Tally> {
    fn merge(&mut self, other: Self) {
        match (self.as_mut(), other) {
            (Some(own), Some(other)) => {
                own.counts += &other.counts;
                own.sums += &other.sums;
                (own.squares, own.moved) = (own.squares + other.squares, own.moved + other.moved);
            }
            (None, other) => *self = other,
            _ => {}
        }
    }
}

#[derive(Clone, Default)]
struct State<T> {
    bounds: Bounds<T>,
    /// The centre of each row with missing values, and its squared distance.
    incomplete: Vec<(usize, f64)>,
}

pub(super) struct Assignment<'a, T> {
    table: &'a Table<'a, T>,
    grouping: Grouping,
    states: Vec<State<T>>,
    /// The latest centres, in the grouping's order.
    centres: Option<Array2<T>>,
    /// Of the complete rows. Only those that move need be added and taken away.
    complete: Option<Tally>,
}

impl<'a, T: Real> Assignment<'a, T> {
    pub fn batch_rows(columns: usize) -> usize {
        (131_072 / columns).clamp(256, 8192)
    }

    pub fn new(table: &'a Table<'a, T>, centres: ArrayView2<f64>) -> Self {
        let (grouping, states) = (
            Grouping::new::<T>(centres, if table.kept { 32 } else { 1 }),
            vec![State::default(); table.batch_count()],
        );
        Self { table, grouping, states, centres: None, complete: None }
    }

    /// Gives each row to its nearest centre. A missing value counts as that centre's own.
    pub fn assign(&mut self, centres: ArrayView2<f64>) -> Result<Tally> {
        let (layout, order) =
            (Layout::new(&self.grouping, centres, self.centres.as_ref()), &self.grouping.order);
        let (preparation, marginals) = (self.table.job.preparation, OnceLock::new());
        let (change, mut all): (Option<Tally>, Option<Tally>) =
            self.table.sum_with(&mut self.states, |batch, state| {
                let moved = state.bounds.update(batch, &layout);
                let mut change =
                    (!moved.is_empty()).then(|| Tally { moved: moved.len(), ..Tally::zeros(centres.dim()) });
                change.iter_mut().for_each(|change| {
                    vectorised(
                        #[inline(always)]
                        || {
                            for &(row, old) in &moved {
                                let (weight, values) = (batch.weight(row as usize), batch.row(row as usize));
                                change.add(order[state.bounds.labels[row as usize] as usize], weight, values);
                                match old {
                                    NONE => {
                                        change.squares +=
                                            weight * paired_sum(values, values, |a, b| a * b).wide()
                                    }
                                    _ => change.add(order[old as usize], -weight, values),
                                }
                            }
                        },
                    )
                });

                let mut incomplete = (!batch.gaps.is_empty()).then(|| Tally::zeros(centres.dim()));
                state.incomplete.clear();
                for (row, standard) in &batch.gaps {
                    let marginals = marginals
                        .get_or_init(|| Marginals::new(&Mixture::even(centres.to_owned(), 1.0), preparation))
                        .as_ref()
                        .map_err(Clone::clone)?;
                    let nearest = least(marginals.distances(standard.view())?);
                    let filled = marginals
                        .condition(nearest.0, standard.view(), &Marginals::places(standard.view()))?
                        .modelled(preparation);
                    if let Some(tally) = &mut incomplete {
                        tally.add(nearest.0, batch.weight(*row), &filled.to_vec());
                        (tally.squares, tally.moved) =
                            (tally.squares + batch.weight(*row) * filled.dot(&filled), 1);
                    }
                    state.incomplete.push(nearest);
                }
                Ok((change, incomplete))
            })?;
        self.centres = Some(layout.rows);
        self.complete.iter_mut().for_each(|tally| tally.moved = 0);
        self.complete.merge(change);
        all.merge(self.complete.clone());
        Ok(all.unwrap_or_else(|| Tally::zeros(centres.dim())))
    }

    /// What `reduce` makes of each batch, given each of its rows' centre and squared distance.
    fn reduce<M: Merge>(&self, reduce: impl Fn(&Batch<T>, Vec<(usize, f64)>) -> M + Sync) -> Result<M> {
        let centres =
            self.centres.as_ref().and_then(|centres| centres.as_slice()).expect("rows have been assigned");
        self.table.sum(|batch, number| {
            let (state, columns) = (&self.states[number], batch.values.ncols());
            let (mut incomplete, mut nearest) =
                (state.incomplete.iter().copied(), Vec::with_capacity(batch.len()));
            vectorised(
                #[inline(always)]
                || {
                    for (&label, row) in state.bounds.labels.iter().zip(batch.flat().chunks_exact(columns)) {
                        nearest.extend(match label {
                            NONE => incomplete.next(),
                            _ => Some((
                                self.grouping.order[label as usize],
                                squared_distance(row, &centres[label as usize * columns..][..columns]).wide(),
                            )),
                        });
                    }
                },
            );
            Ok(reduce(batch, nearest))
        })
    }

    /// The weighted sum of squared distances, and each row's centre.
    pub fn finish(&self) -> Result<(f64, Vec<u32>)> {
        self.reduce(|batch, nearest| {
            let inertia =
                nearest.iter().enumerate().map(|(row, nearest)| batch.weight(row) * nearest.1).sum::<f64>();
            (inertia, nearest.iter().map(|nearest| nearest.0 as u32).collect::<Listed<_>>())
        })
        .map(|(inertia, labels)| (inertia, labels.0))
    }

    /// Up to `count` rows that are farthest from their centres, leaving out those that sit on one.
    pub fn strays(&self, count: usize) -> Result<Vec<Array1<f64>>> {
        let Listed(mut strays) = self.reduce(|batch, nearest| {
            let mut rows: Vec<usize> = (0..batch.len())
                .filter(|&row| nearest[row].1 > 100.0 * super::least_variance::<T>())
                .collect();
            rows.sort_by(|&a, &b| nearest[b].1.total_cmp(&nearest[a].1));
            rows.into_iter()
                .take(count)
                .map(|row| (nearest[row].1, batch.values.row(row).mapv(T::wide)))
                .collect()
        })?;
        strays.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(strays.into_iter().take(count).map(|stray| stray.1).collect())
    }
}

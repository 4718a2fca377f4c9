//! The responsibilities of components for complete rows.
//!
//! A component's cost is `-2 ln(weight density)`. One whose share would vanish in rounding is left out,
//! so most rows have only a few entries.

use std::f64::consts::TAU;

use barlow_kernels::{Ellipsoids, Real, Whitener};
use ndarray::{Array1, Axis};

use super::{Mixture, Spread, cholesky};
use crate::{Result, prepare::Batch};

/// One component's share in one row.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub row: u32,
    pub component: u32,
    pub share: f64,
}

pub(crate) struct Explained {
    /// Zero for rows with missing values, which have no entries either.
    pub log_density: Array1<f64>,
    pub entries: Vec<Entry>,
}

enum Kernel<T> {
    Diagonal(Ellipsoids<T>),
    Dense(Vec<Whitener<T>>),
}

pub(crate) struct Density<T> {
    /// The cost of each component at its own mean.
    costs: Array1<f64>,
    kernel: Kernel<T>,
}

impl<T: Real> Density<T> {
    pub fn new(Mixture { weights, means, spread }: &Mixture) -> Result<Self> {
        let mut costs = weights.ln() * -2.0 + means.ncols() as f64 * TAU.ln();
        let kernel = match spread {
            Spread::Diagonal(variances) => {
                costs += &variances.ln().sum_axis(Axis(1));
                Kernel::Diagonal(Ellipsoids::new(costs.view(), means.view(), variances.view()))
            }
            Spread::Dense(matrices) => {
                let root = |matrix| {
                    cholesky(matrix).map(|factor| (factor.inverse_lower(), factor.half_log_determinant()))
                };
                let roots = matrices.outer_iter().map(root).collect::<Result<Vec<_>>>()?;
                costs.iter_mut().zip(roots.iter().cycle()).for_each(|(cost, root)| *cost += 2.0 * root.1);
                Kernel::Dense(
                    means
                        .outer_iter()
                        .zip(roots.iter().cycle())
                        .map(|(mean, root)| Whitener::new(root.0.view(), mean))
                        .collect(),
                )
            }
        };
        Ok(Self { costs, kernel })
    }

    /// `favourites` holds each row's best component from last time, and is brought up to date.
    pub fn explain(&self, batch: &Batch<T>, favourites: &mut Vec<u32>) -> Explained {
        let (rows, margin) = (batch.complete(), -2.0 * T::ROUNDING.ln());
        favourites.resize(batch.len(), 0);
        // At first an entry's share holds its cost.
        let (mut entries, mut least) =
            (Vec::with_capacity(2 * rows.len()), vec![T::of(f64::INFINITY); batch.len()]);
        match &self.kernel {
            Kernel::Diagonal(ellipsoids) => {
                self.diagonal_costs(ellipsoids, batch, &rows, (margin, &mut least), &mut entries)
            }
            Kernel::Dense(whiteners) => {
                self.dense_costs(whiteners, batch, (&rows, favourites), (margin, &mut least), &mut entries)
            }
        }

        let mut totals = Array1::<f64>::zeros(batch.len());
        entries.retain_mut(|entry| {
            let (row, excess) = (entry.row as usize, entry.share - least[entry.row as usize].wide());
            if excess == 0.0 {
                (favourites[row], entry.share) = (entry.component, 1.0);
            } else {
                entry.share = if excess <= margin { T::of(-0.5 * excess).exp().wide() } else { 0.0 };
            }
            totals[row] += entry.share;
            entry.share > 0.0
        });
        entries.iter_mut().for_each(|entry| entry.share /= totals[entry.row as usize]);
        for row in rows.into_iter().map(|row| row as usize) {
            totals[row] = if totals[row] == 1.0 { 0.0 } else { totals[row].ln() } - 0.5 * least[row].wide();
        }
        Explained { log_density: totals, entries }
    }

    fn diagonal_costs(
        &self,
        ellipsoids: &Ellipsoids<T>,
        batch: &Batch<T>,
        rows: &[u32],
        (margin, least): (f64, &mut [T]),
        entries: &mut Vec<Entry>,
    ) {
        let (count, panels) = (self.costs.len(), self.costs.len().div_ceil(T::WIDTH));
        // Only a strip of rows has all its costs at once.
        let strip = (8192 / (panels * T::WIDTH)).max(8);
        let (mut costs, mut floors) =
            (vec![T::of(0.0); strip * panels * T::WIDTH], vec![T::of(0.0); strip * panels]);
        for some in rows.chunk_by(|&a, &b| a as usize / strip == b as usize / strip) {
            let first = some[0] as usize / strip * strip;
            ellipsoids.distances(
                0..panels,
                batch.flat(),
                some,
                &mut |panel: usize, row: usize, line: &[T], floor: T| {
                    costs[((row - first) * panels + panel) * T::WIDTH..][..T::WIDTH].copy_from_slice(line);
                    floors[(row - first) * panels + panel] = floor;
                    least[row] = if floor < least[row] { floor } else { least[row] };
                },
            );
            for &row in some {
                let (limit, start) = (least[row as usize] + T::of(margin), (row as usize - first) * panels);
                for panel in (0..panels).filter(|panel| floors[start + panel] <= limit) {
                    let line = &costs[(start + panel) * T::WIDTH..][..T::WIDTH];
                    let mut near = line
                        .iter()
                        .enumerate()
                        .fold(0_u32, |near, (lane, &cost)| near | u32::from(cost <= limit) << lane);
                    while near != 0 {
                        let (lane, component) = (
                            near.trailing_zeros() as usize,
                            panel * T::WIDTH + near.trailing_zeros() as usize,
                        );
                        entries.extend((component < count).then(|| Entry {
                            row,
                            component: component as u32,
                            share: line[lane].wide(),
                        }));
                        near &= near - 1;
                    }
                }
            }
        }
    }

    /// Each row's favourite goes first, so that the others can be dropped as soon as they fall behind it.
    fn dense_costs(
        &self,
        whiteners: &[Whitener<T>],
        batch: &Batch<T>,
        (rows, favourites): (&[u32], &[u32]),
        (margin, least): (f64, &mut [T]),
        entries: &mut Vec<Entry>,
    ) {
        let (mut totals, mut limits, mut list) = (least.to_vec(), least.to_vec(), Vec::new());
        for some in rows.chunks((32_768 / batch.values.ncols()).clamp(192, 2048)) {
            for is_favourite in [true, false] {
                for (whitener, component) in whiteners.iter().zip(0..) {
                    let cost = T::of(self.costs[component as usize]);
                    list.resize(some.len(), 0);
                    let mut kept = 0;
                    for &row in some {
                        (list[kept], totals[row as usize]) = (row, cost);
                        kept += usize::from(
                            (favourites[row as usize] == component) == is_favourite
                                && cost <= limits[row as usize],
                        );
                    }
                    list.truncate(kept);
                    whitener.add_distances(batch.flat(), &mut list, &mut totals, &limits);
                    for &row in &list {
                        let (at, total) = (row as usize, totals[row as usize]);
                        entries.push(Entry { row, component, share: total.wide() });
                        least[at] = if total < least[at] { total } else { least[at] };
                        limits[at] = least[at] + T::of(margin);
                    }
                }
            }
        }
    }
}

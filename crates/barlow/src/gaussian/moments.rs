//! The E-step: each component's sufficient statistics.
//!
//! They are sums of deviations from the component's present mean, so that nothing cancels when a
//! covariance is taken from them.

use std::sync::OnceLock;

use barlow_kernels::{Real, linalg::gram, vectorised};
use ndarray::{Array1, Array2, Array3, Axis};

use super::{Conditioned, Density, Marginals, Mixture, Spread, density::Entry};
use crate::{
    Result,
    learn::{Merge, Table},
    prepare::{Batch, Preparation},
};

/// Which second moments to gather.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Diagonal,
    /// One matrix, summed over the components.
    Pooled,
    Full,
}

pub(crate) struct Moments {
    pub counts: Array1<f64>,
    pub first: Array2<f64>,
    pub second: Spread,
    /// The weighted sum of the raw rows' log-likelihoods.
    pub log_likelihood: f64,
}

impl Merge for Moments {
    fn merge(&mut self, other: Self) {
        self.counts += &other.counts;
        self.first += &other.first;
        self.second.values_mut().zip_mut_with(&other.second.values(), |sum, more| *sum += more);
        self.log_likelihood += other.log_likelihood;
    }
}

impl Moments {
    fn zeros((count, columns): (usize, usize), form: Form) -> Self {
        let second = match form {
            Form::Diagonal => Spread::Diagonal(Array2::zeros((count, columns))),
            _ => Spread::Dense(Array3::zeros((if form == Form::Full { count } else { 1 }, columns, columns))),
        };
        Self {
            counts: Array1::zeros(count),
            first: Array2::zeros((count, columns)),
            second,
            log_likelihood: 0.0,
        }
    }

    /// Enough rows for a batch's work to outweigh the adding of its statistics.
    pub fn batch_rows(columns: usize, form: Form) -> usize {
        if form == Form::Diagonal { (131_072 / columns).clamp(256, 4096) } else { (4 * columns).max(4096) }
    }

    /// `favourites` is state to be kept from one call to the next.
    pub fn of<T: Real>(
        mixture: &Mixture,
        form: Form,
        table: &Table<T>,
        favourites: &mut Vec<Vec<u32>>,
    ) -> Result<Self> {
        let (preparation, density, marginals) =
            (table.job.preparation, Density::new(mixture)?, OnceLock::new());
        let means = mixture.means.as_standard_layout().mapv(T::of);
        favourites.resize(table.batch_count(), Vec::new());
        let mut moments = table.sum_with(favourites, |batch, favourites| {
            let (mut moments, explained) =
                (Self::zeros(means.dim(), form), density.explain(batch, favourites));
            moments.add_complete(batch, &explained.entries, means.as_slice().expect("made row by row"));
            let mut log_density = explained.log_density;
            for (row, standard) in &batch.gaps {
                let marginals = marginals
                    .get_or_init(|| Marginals::new(mixture, preparation))
                    .as_ref()
                    .map_err(Clone::clone)?;
                let explained = marginals.explain(standard.view())?;
                log_density[*row] = explained.log_density;
                for part in &explained.parts {
                    let deviation = part.modelled(preparation) - means.row(part.component).mapv(T::wide);
                    moments.add_incomplete(
                        part,
                        &explained.places,
                        deviation,
                        batch.weight(*row),
                        preparation,
                    );
                }
            }
            moments.log_likelihood = log_density
                .indexed_iter()
                .map(|(row, value)| batch.weight(row) * (value + batch.offset(row)))
                .sum();
            Ok(moments)
        })?;
        // The sums were about the means as rounded.
        moments.first +=
            &((means.mapv(T::wide) - &mixture.means) * moments.counts.view().insert_axis(Axis(1)));
        Ok(moments)
    }

    fn add_complete<T: Real>(&mut self, batch: &Batch<T>, entries: &[Entry], means: &[T]) {
        let (count, columns) = self.first.dim();
        let (flat, counts, mut first) = (batch.flat(), &mut self.counts, vec![T::of(0.0); count * columns]);
        let parts = |entry: &Entry| {
            let (row, component) = (entry.row as usize, entry.component as usize);
            (
                entry.share * batch.weight(row),
                component * columns..(component + 1) * columns,
                &flat[row * columns..][..columns],
            )
        };
        match &mut self.second {
            Spread::Diagonal(second) => {
                let mut squares = first.clone();
                vectorised(
                    #[inline(always)]
                    || {
                        for entry in entries {
                            let (weight, own, row) = parts(entry);
                            counts[entry.component as usize] += weight;
                            for (((&x, &mean), first), square) in row
                                .iter()
                                .zip(&means[own.clone()])
                                .zip(&mut first[own.clone()])
                                .zip(&mut squares[own])
                            {
                                *first += T::of(weight) * (x - mean);
                                *square += T::of(weight) * (x - mean) * (x - mean);
                            }
                        }
                    },
                );
                second.iter_mut().zip(squares).for_each(|(sum, square)| *sum += square.wide());
            }
            Spread::Dense(second) => {
                let mut members = vec![Vec::new(); count];
                entries.iter().for_each(|entry| members[entry.component as usize].push(*entry));
                for (component, members) in members.iter().enumerate() {
                    for some in members.chunks(Self::batch_rows(columns, Form::Full) / 4) {
                        let mut deviations = vec![T::of(0.0); some.len() * columns];
                        vectorised(
                            #[inline(always)]
                            || {
                                for (entry, out) in some.iter().zip(deviations.chunks_exact_mut(columns)) {
                                    let (weight, own, row) = parts(entry);
                                    let root = T::of(weight.sqrt());
                                    counts[component] += weight;
                                    for (((&x, &mean), first), out) in
                                        row.iter().zip(&means[own.clone()]).zip(&mut first[own]).zip(out)
                                    {
                                        *out = root * (x - mean);
                                        *first += root * *out;
                                    }
                                }
                            },
                        );
                        let deviations =
                            Array2::from_shape_vec((some.len(), columns), deviations).expect("sized to fit");
                        let own = component % second.dim().0;
                        second
                            .index_axis_mut(Axis(0), own)
                            .zip_mut_with(&gram(deviations.t()), |sum, more| *sum += more.wide());
                    }
                }
            }
        }
        self.first.iter_mut().zip(first).for_each(|(sum, more)| *sum += more.wide());
    }

    fn add_incomplete(
        &mut self,
        part: &Conditioned,
        places: &[usize],
        deviation: Array1<f64>,
        weight: f64,
        preparation: &Preparation,
    ) {
        let (component, weight) = (part.component, weight * part.share);
        self.counts[component] += weight;
        self.first.row_mut(component).scaled_add(weight, &deviation);
        let rotated = preparation.rotation().map(|_| part.modelled_root(places, preparation));
        match &mut self.second {
            Spread::Diagonal(second) => {
                let mut squares = deviation.pow2();
                match rotated {
                    Some(root) => squares += &root.pow2().sum_axis(Axis(0)),
                    None => places
                        .iter()
                        .zip(part.variances())
                        .for_each(|(&place, variance)| squares[place] += variance),
                }
                second.row_mut(component).scaled_add(weight, &squares);
            }
            Spread::Dense(second) => {
                let own = component % second.dim().0;
                let mut second = second.index_axis_mut(Axis(0), own);
                second
                    .outer_iter_mut()
                    .zip(&deviation)
                    .for_each(|(mut row, x)| row.scaled_add(weight * x, &deviation));
                match rotated {
                    Some(root) => second.scaled_add(weight, &gram(root.t())),
                    None => gram(part.root().t())
                        .indexed_iter()
                        .for_each(|((i, j), value)| second[(places[i], places[j])] += weight * value),
                }
            }
        }
    }

    pub fn mean_log_likelihood(&self) -> f64 {
        self.log_likelihood / self.counts.sum()
    }

    /// How far each mean is from that of its rows. A component with none stays.
    pub fn shifts(&self) -> Array2<f64> {
        &self.first / &self.counts.mapv(|count| count.max(1e-300)).insert_axis(Axis(1))
    }

    /// The second moments about means that have moved by `shifts`.
    pub fn scatter(&self, shifts: &Array2<f64>) -> Spread {
        let (mut scatter, pulled) = (self.second.clone(), shifts * &self.counts.view().insert_axis(Axis(1)));
        match &mut scatter {
            Spread::Diagonal(squares) => *squares += &((pulled - &self.first * 2.0) * shifts),
            Spread::Dense(matrices) => {
                for (component, (shift, first)) in
                    shifts.outer_iter().zip(self.first.outer_iter()).enumerate()
                {
                    let (own, half) = (component % matrices.dim().0, &pulled.row(component) * 0.5 - first);
                    for ((i, j), value) in matrices.index_axis_mut(Axis(0), own).indexed_iter_mut() {
                        *value += shift[i] * half[j] + half[i] * shift[j];
                    }
                }
            }
        }
        scatter
    }

    /// Mixes in the statistics that `mixture` was made from, so that these keep only `share` of the weight.
    /// `shifts` are how far those rows' means lay from its own.
    pub fn blend(&mut self, share: f64, mixture: &Mixture, shifts: Option<&Array2<f64>>) {
        let old = &mixture.weights * (self.counts.sum() * (1.0 / share - 1.0));
        self.log_likelihood /= share;
        self.counts += &old;
        if let Some(shifts) = shifts {
            self.first += &(shifts * &old.view().insert_axis(Axis(1)));
        }
        for (component, &weight) in old.iter().enumerate() {
            match &mut self.second {
                Spread::Diagonal(squares) => {
                    squares.row_mut(component).scaled_add(weight, &mixture.spread.diagonal(component))
                }
                Spread::Dense(matrices) => {
                    let own = component % matrices.dim().0;
                    matrices
                        .index_axis_mut(Axis(0), own)
                        .scaled_add(weight, &mixture.spread.matrix(component));
                }
            }
        }
    }
}

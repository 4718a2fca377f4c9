//! Which component made each row, and at what scale.

use std::f64::consts::TAU;

use barlow_kernels::{Real, Whitener};
use ndarray::{Array1, Array2, ArrayView1};
use rand::Rng;

use super::{
    Scaled,
    gaps::Gap,
    scale::{Nodes, Scale, Student, normalise, pick},
};
use crate::{
    Result,
    gaussian::cholesky,
    model::{Completion, Estimate, Reader},
    prepare::{Batch, Preparation},
};

pub(super) struct LaidOut<'a, T> {
    pub model: &'a Scaled,
    preparation: &'a Preparation,
    roots: Vec<Array2<f64>>,
    whiteners: Vec<Whitener<T>>,
    /// The logarithm of each component's weight and its Gaussian's constant.
    peaks: Vec<f64>,
    pub students: Vec<Option<Student>>,
}

pub(super) struct Explained {
    pub log_density: Array1<f64>,
    /// With a column for each component.
    pub shares: Array2<f64>,
    pub distances: Array2<f64>,
    /// For each row with gaps, each component's account of it.
    pub gaps: Vec<Vec<Gap>>,
}

impl<'a, T: Real> LaidOut<'a, T> {
    pub fn new(model: &'a Scaled, preparation: &'a Preparation) -> Result<Self> {
        let (mixture, dims) = (&model.mixture, model.mixture.means.ncols() as f64);
        let factors = (0..model.scales.len())
            .map(|component| cholesky(mixture.spread.matrix(component).view()))
            .collect::<Result<Vec<_>>>()?;
        let roots: Vec<_> = factors.iter().map(|factor| factor.inverse_lower()).collect();
        let student = |scale: &Scale| {
            if let Scale::Student(freedom) = scale { Some(Student::new(*freedom, dims)) } else { None }
        };
        Ok(Self {
            whiteners: roots
                .iter()
                .zip(mixture.means.outer_iter())
                .map(|(root, mean)| Whitener::new(root.view(), mean))
                .collect(),
            peaks: factors
                .iter()
                .zip(&mixture.weights)
                .map(|(factor, weight)| weight.ln() - factor.half_log_determinant() - 0.5 * dims * TAU.ln())
                .collect(),
            students: model.scales.iter().map(student).collect(),
            model,
            preparation,
            roots,
        })
    }

    fn accounts(&self, standard: ArrayView1<f64>) -> Result<Vec<Gap>> {
        let (freedom, parts) =
            (self.preparation.freedom(standard), self.roots.iter().zip(&self.model.scales));
        parts
            .zip(self.model.mixture.means.outer_iter())
            .map(|((root, scale), mean)| Gap::new(&freedom, mean, root.view(), scale))
            .collect()
    }

    pub fn nodes(&self, component: usize, distance: f64) -> Nodes {
        self.model.scales[component].posterior(self.model.mixture.means.ncols() as f64, distance)
    }

    pub fn explain(&self, batch: &Batch<T>) -> Result<Explained> {
        let [mut shares, mut distances] = [(); 2].map(|()| Array2::zeros((batch.len(), self.peaks.len())));
        let (rows, limits) = (batch.complete(), vec![T::infinity(); batch.len()]);
        for (component, whitener) in self.whiteners.iter().enumerate() {
            let mut totals = vec![T::of(0.0); batch.len()];
            whitener.add_distances(batch.flat(), &mut rows.clone(), &mut totals, &limits);
            for row in rows.iter().map(|&row| row as usize) {
                let (distance, student) = (totals[row].wide(), self.students[component].as_ref());
                let evidence = student.map_or_else(
                    || self.nodes(component, distance).log_evidence,
                    |student| student.at(distance)[0],
                );
                (distances[(row, component)], shares[(row, component)]) =
                    (distance, self.peaks[component] + evidence);
            }
        }
        let gaps = batch.gaps.iter().map(|gap| self.accounts(gap.1.view())).collect::<Result<Vec<_>>>()?;
        for ((row, _), accounts) in batch.gaps.iter().zip(&gaps) {
            for ((share, account), peak) in shares.row_mut(*row).iter_mut().zip(accounts).zip(&self.peaks) {
                *share = peak + account.nodes.log_evidence + self.preparation.layout().log_volume;
            }
        }
        let log_density = shares.outer_iter_mut().map(|row| normalise(row.into_iter().collect())).collect();
        Ok(Explained { log_density, shares, distances, gaps })
    }
}

/// `lambda`
fn scale_at(t: f64) -> f64 {
    (-0.5 * t).exp()
}

impl<T: Real> Reader<T> for LaidOut<'_, T> {
    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>> {
        Ok(Estimate::all_exact(self.explain(batch)?.log_density))
    }

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        self.posterior(batch).map(|[mean, ..]| mean)
    }

    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        let Explained { shares, distances, gaps, .. } = self.explain(batch)?;
        let [mut mean, mut sd] = [(); 2].map(|()| Array2::zeros(shares.dim()));
        let moments = |nodes: &Nodes| (nodes.expect(scale_at), nodes.expect(|t| (-t).exp()));
        for (at @ (row, component), &share) in shares.indexed_iter().filter(|entry| *entry.1 > 0.0) {
            let (first, second) = match batch.gaps.binary_search_by_key(&row, |gap| gap.0) {
                Ok(index) => moments(&gaps[index][component].nodes),
                Err(_) => moments(&self.nodes(component, distances[at])),
            };
            (mean[at], sd[at]) = (share * first, (share * second - (share * first).powi(2)).max(0.0).sqrt());
        }
        Ok([mean, sd, shares])
    }

    fn draws(
        &self,
        batch: &Batch<T>,
        row: usize,
        _: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        let mut alone = Batch::weighted(batch.values.select(ndarray::Axis(0), &[row]), Vec::new());
        alone.gaps.extend(batch.gap(row).map(|standard| (0, standard.to_owned())));
        let Explained { shares, distances, mut gaps, .. } = self.explain(&alone)?;
        let nodes: Vec<Nodes> = match gaps.pop() {
            Some(accounts) => accounts.into_iter().map(|account| account.nodes).collect(),
            None => distances
                .iter()
                .enumerate()
                .map(|(component, &distance)| self.nodes(component, distance))
                .collect(),
        };
        let mut draws = Array2::zeros((count, nodes.len()));
        for mut draw in draws.outer_iter_mut() {
            let component = pick(shares.iter().copied(), rng);
            draw[component] = scale_at(self.model.scales[component].draw_from(&nodes[component], rng));
        }
        Ok(draws)
    }

    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        let Explained { shares, gaps, .. } = self.explain(batch)?;
        let complete = |((row, _), accounts): (&(usize, _), Vec<Gap>)| {
            accounts
                .iter()
                .zip(shares.row(*row))
                .filter(|part| *part.1 > 0.0)
                .map(|(account, &share)| account.completion(share))
                .collect()
        };
        Ok(batch.gaps.iter().zip(gaps).map(complete).collect())
    }
}

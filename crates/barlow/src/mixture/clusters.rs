//! Fitted clusters, and what they make of rows.

use std::sync::OnceLock;

use barlow_kernels::{Centres, Real, linalg::product};
use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis, Ix2, Ix3};
use rand::{Rng, RngExt};
use rand_distr::weighted::WeightedIndex;

use super::{MOST_CLUSTERS, least, map::Sheet};
use crate::{
    Error, Result,
    gaussian::{Density, Marginals, Mixture, Spread, cholesky},
    model::{Arrays, Completion, Estimate, Latent, Reader, Request, normals},
    prepare::{Batch, Preparation},
};

/// What `transform` gives.
#[derive(Clone)]
pub(crate) enum Code {
    /// The responsibilities.
    Shares,
    /// The distance to each centre.
    Distances,
    /// The nearest unit's place on a sheet.
    Winner(Sheet),
    /// The posterior mean of that place.
    MeanPlace(Sheet),
}

#[derive(Clone)]
pub(crate) struct Clusters {
    pub mixture: Mixture,
    pub code: Code,
    /// For a map: the weight and the mean of the rows that each unit won, which further batches add to.
    pub hits: Option<(Array1<f64>, Array2<f64>)>,
    /// The weighted sum of squared distances to the nearest centre, where learning found it.
    pub inertia: Option<f64>,
}

impl Clusters {
    pub fn new(mixture: Mixture, code: Code) -> Self {
        Self { mixture, code, hits: None, inertia: None }
    }

    /// `dense` is the number of full covariances, if they are not diagonal.
    pub fn load(arrays: &Arrays, shape: (usize, usize), dense: Option<usize>, code: Code) -> Result<Self> {
        let spread = match dense {
            Some(count) => Spread::Dense(arrays.get("covariances", (count, shape.1, shape.1))?),
            None => Spread::Diagonal(arrays.get("covariances", shape)?),
        };
        let mixture = checked(Mixture {
            weights: arrays.get("weights", shape.0)?,
            means: arrays.get("means", shape)?,
            spread,
        })?;
        let hits = arrays
            .has("hits")
            .then(|| Ok((arrays.get("hits", shape.0)?, arrays.get("centroids", shape)?)))
            .transpose()?;
        Ok(Self {
            mixture,
            code,
            hits,
            inertia: arrays.has("inertia").then(|| arrays.number("inertia")).transpose()?,
        })
    }

    /// A preparation that suits these raw centres, and the centres under it.
    pub fn adopt_centres(given: &Arrays, name: &str, variance: f64) -> Result<(Preparation, Array2<f64>)> {
        let centres = given.any::<Ix2>(name)?;
        let middle =
            centres.mean_axis(Axis(0)).filter(|_| !centres.is_empty() && centres.nrows() <= MOST_CLUSTERS);
        let middle = middle.ok_or_else(|| {
            Error::Model(format!("{name} must have from 1 to {MOST_CLUSTERS} rows, and a column"))
        })?;
        let centred = centres - &middle;
        let scale = Some((centred.pow2().sum() / centred.len() as f64 + variance).sqrt())
            .filter(|scale| scale.is_normal())
            .unwrap_or(1.0);
        Ok((Preparation::scaling(middle, Array1::from_elem(centred.ncols(), scale)), centred / scale))
    }

    /// Round clusters of equal weight, from raw centres and an optional `noise_variance`.
    pub fn adopt_round(given: &Arrays, name: &str, code: Code) -> Result<(Preparation, Self)> {
        given.expect_only(&[name, "noise_variance"])?;
        let variance = if given.has("noise_variance") { given.number("noise_variance")? } else { 1.0 };
        let (preparation, means) = Self::adopt_centres(given, name, 0.0)?;
        let mixture = checked(Mixture::even(means, variance / preparation.unit().powi(2)))?;
        Ok((preparation, Self::new(mixture, code)))
    }

    pub fn publish_round(&self, name: &str, preparation: &Preparation) -> Arrays {
        let (mut arrays, unit) = (Arrays::default(), preparation.unit().powi(2));
        arrays.put(name, self.components(preparation));
        arrays.put("weights", self.mixture.weights.clone());
        arrays.put_number("noise_variance", self.mixture.spread.diagonal(0)[0] * unit);
        self.inertia.iter().for_each(|inertia| arrays.put_number("inertia", inertia * unit));
        if let Code::Winner(sheet) | Code::MeanPlace(sheet) = &self.code {
            arrays.put("places", sheet.places());
        }
        arrays
    }

    pub fn laid_out<'a, T: Real>(&'a self, preparation: &'a Preparation) -> LaidOut<'a, T> {
        let (density, centres, marginals, plain) =
            (OnceLock::new(), OnceLock::new(), OnceLock::new(), OnceLock::new());
        LaidOut { clusters: self, preparation, unit: preparation.unit(), density, centres, marginals, plain }
    }

    pub fn conditioned(&self, standard: ArrayView1<f64>, preparation: &Preparation) -> Result<Arrays> {
        if preparation.layout().log_offset.is_some() {
            return Err(Error::Model(
                "after logarithms, the missing values do not follow a mixture of Gaussians".into(),
            ));
        }
        let explained = Marginals::new(&self.mixture, preparation)?.explain(standard)?;
        let (parts, places) = (&explained.parts, &explained.places);
        let raw =
            |place: usize, value: f64| preparation.raw_moments(preparation.varying()[place], value, 1.0);
        let scales: Array1<f64> = places.iter().map(|&place| raw(place, 0.0).1.sqrt()).collect();
        let mut covariances = Array3::zeros((parts.len(), places.len(), places.len()));
        for (mut covariance, part) in covariances.outer_iter_mut().zip(parts) {
            covariance.assign(&barlow_kernels::linalg::gram((part.root() * &scales).t()));
        }
        let mut arrays = Arrays::default();
        arrays.put("weights", parts.iter().map(|part| part.share).collect::<Array1<_>>());
        arrays.put(
            "means",
            Array2::from_shape_fn((parts.len(), places.len()), |(part, index)| {
                raw(places[index], parts[part].filled[places[index]]).0
            }),
        );
        arrays.put::<Ix3>("covariances", covariances);
        Ok(arrays)
    }
}

pub(super) fn checked(mixture: Mixture) -> Result<Mixture> {
    if !mixture.is_in_range() || (mixture.weights.sum() - 1.0).abs() > 1e-6 {
        return Err(Error::Model(
            "the weights must sum to 1 and not be negative, and the variances must be above zero".into(),
        ));
    }
    if let Spread::Dense(matrices) = &mixture.spread {
        let is_symmetric = |matrix: ArrayView2<f64>| {
            matrix.indexed_iter().all(|((i, j), x)| {
                (x - matrix[(j, i)]).abs() <= 1e-6 * (matrix[(i, i)] * matrix[(j, j)]).sqrt()
            })
        };
        if !matrices.outer_iter().all(|matrix| is_symmetric(matrix) && cholesky(matrix).is_ok()) {
            return Err(Error::Model("the covariances must be symmetric and positive definite".into()));
        }
    }
    Ok(mixture)
}

fn one_hot(choices: &[usize], count: usize) -> Array2<f64> {
    let mut rows = Array2::zeros((choices.len(), count));
    choices.iter().enumerate().for_each(|(row, &choice)| rows[(row, choice)] = 1.0);
    rows
}

fn chooser(weights: ArrayView1<f64>) -> Result<WeightedIndex<f64>> {
    WeightedIndex::new(weights).map_err(|_| Error::Failed("a row lies too far from every cluster".into()))
}

impl Latent for Clusters {
    fn units(&self) -> usize {
        self.mixture.weights.len()
    }

    fn save(&self, arrays: &mut Arrays) {
        arrays.put("weights", self.mixture.weights.clone());
        arrays.put("means", self.mixture.means.clone());
        arrays.put("covariances", self.mixture.spread.values().to_owned());
        self.inertia.iter().for_each(|&inertia| arrays.put_number("inertia", inertia));
        if let Some((hits, centroids)) = self.hits.clone() {
            arrays.put("hits", hits);
            arrays.put("centroids", centroids);
        }
    }

    fn components(&self, preparation: &Preparation) -> Array2<f64> {
        preparation.restore(self.mixture.means.view())
    }

    fn code_len(&self) -> usize {
        match &self.code {
            Code::Winner(sheet) | Code::MeanPlace(sheet) => sheet.shape.len(),
            _ => self.units(),
        }
    }

    fn decode(&self, codes: ArrayView2<f64>, _: &Preparation) -> Array2<f64> {
        let means = &self.mixture.means;
        match &self.code {
            Code::Shares => product(codes, means.view()),
            Code::Distances => means.select(
                Axis(0),
                &codes.outer_iter().map(|row| least(row.iter().copied()).0).collect::<Vec<_>>(),
            ),
            Code::Winner(sheet) | Code::MeanPlace(sheet) => sheet.interpolate(means.view(), codes),
        }
    }

    fn generator(&self, _: &Preparation) -> Result<impl Fn(usize, &mut dyn Rng) -> [Array2<f64>; 2] + Sync> {
        let Mixture { weights, means, spread } = &self.mixture;
        let roots = match spread {
            Spread::Dense(matrices) => {
                matrices.outer_iter().map(|matrix| Ok(cholesky(matrix)?.lower())).collect::<Result<_>>()?
            }
            Spread::Diagonal(_) => Vec::new(),
        };
        let chooser = chooser(weights.view())?;
        Ok(move |count: usize, rng: &mut dyn Rng| {
            let (choices, mut rows) = (
                (0..count).map(|_| rng.sample(&chooser)).collect::<Vec<_>>(),
                normals((count, means.ncols()), rng),
            );
            for (mut row, &choice) in rows.outer_iter_mut().zip(&choices) {
                let noise = if roots.is_empty() {
                    spread.diagonal(choice).sqrt() * &row
                } else {
                    roots[choice % roots.len()].dot(&row)
                };
                row.assign(&(noise + means.row(choice)));
            }
            [rows, one_hot(&choices, weights.len())]
        })
    }

    fn reader<'a, T: Real>(
        &'a self,
        preparation: &'a Preparation,
        _: &Request,
    ) -> Result<impl Reader<T> + 'a> {
        Ok(self.laid_out(preparation))
    }

    fn clusters(&self) -> Option<&Clusters> {
        Some(self)
    }
}

/// Each part is made when it is first needed.
pub(crate) struct LaidOut<'a, T> {
    clusters: &'a Clusters,
    preparation: &'a Preparation,
    unit: f64,
    density: OnceLock<Result<Density<T>>>,
    centres: OnceLock<Centres<T>>,
    marginals: OnceLock<Result<Marginals>>,
    /// With unit variances, for Euclidean distances.
    plain: OnceLock<Result<Marginals>>,
}

impl<T: Real> LaidOut<'_, T> {
    fn marginals(&self) -> Result<&Marginals> {
        self.marginals
            .get_or_init(|| Marginals::new(&self.clusters.mixture, self.preparation))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Gives `share` each row, component and responsibility, and returns the rows' log densities.
    fn explain(&self, batch: &Batch<T>, mut share: impl FnMut(usize, usize, f64)) -> Result<Array1<f64>> {
        let density = self
            .density
            .get_or_init(|| Density::new(&self.clusters.mixture))
            .as_ref()
            .map_err(Clone::clone)?;
        let mut explained = density.explain(batch, &mut Vec::new());
        explained
            .entries
            .iter()
            .for_each(|entry| share(entry.row as usize, entry.component as usize, entry.share));
        for (row, standard) in &batch.gaps {
            let incomplete = self.marginals()?.explain(standard.view())?;
            incomplete.parts.iter().for_each(|part| share(*row, part.component, part.share));
            explained.log_density[*row] = incomplete.log_density;
        }
        Ok(explained.log_density)
    }

    fn shares(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        let mut shares = Array2::zeros((batch.len(), self.clusters.units()));
        self.explain(batch, |row, component, share| shares[(row, component)] = share)?;
        Ok(shares)
    }

    /// Squared, and over a row's observed values.
    fn distances(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        let (means, mut distances) =
            (&self.clusters.mixture.means, Array2::zeros((batch.len(), self.clusters.units())));
        let centres = self
            .centres
            .get_or_init(|| Centres::new(means.nrows(), means.ncols(), |one, column| means[(one, column)]));
        let (count, flat) = (means.nrows(), distances.as_slice_mut().expect("made row by row"));
        centres.distances(
            0..count.div_ceil(T::WIDTH),
            batch.flat(),
            &batch.complete(),
            &mut |panel: usize, row: usize, line: &[T], _| {
                flat[row * count + panel * T::WIDTH..(row + 1) * count]
                    .iter_mut()
                    .zip(line)
                    .for_each(|(out, distance)| *out = distance.wide());
            },
        );
        for (row, standard) in &batch.gaps {
            let plain = self
                .plain
                .get_or_init(|| Marginals::new(&Mixture::even(means.clone(), 1.0), self.preparation));
            distances
                .row_mut(*row)
                .assign(&plain.as_ref().map_err(Clone::clone)?.distances(standard.view())?);
        }
        Ok(distances)
    }

    /// Each row's cluster, and its squared distance from it in raw units.
    pub fn winners(&self, batch: &Batch<T>) -> Result<Vec<(usize, f64)>> {
        let distances = self.distances(batch)?;
        let mut winners: Vec<_> = distances.outer_iter().map(|row| least(row.iter().copied())).collect();
        if matches!(self.clusters.code, Code::Shares) {
            let mut best = vec![0.0; batch.len()];
            self.explain(batch, |row, component, share| {
                if share > best[row] {
                    (best[row], winners[row]) = (share, (component, distances[(row, component)]));
                }
            })?;
        }
        Ok(winners.into_iter().map(|(winner, distance)| (winner, distance * self.unit * self.unit)).collect())
    }
}

impl<T: Real> Reader<T> for LaidOut<'_, T> {
    fn estimates(&self, batch: &Batch<T>) -> Result<Vec<Estimate>> {
        self.explain(batch, |_, _, _| ()).map(Estimate::all_exact)
    }

    fn codes(&self, batch: &Batch<T>) -> Result<Array2<f64>> {
        Ok(match &self.clusters.code {
            Code::Shares => self.shares(batch)?,
            Code::Distances => {
                self.distances(batch)?.mapv_into(|distance| distance.max(0.0).sqrt() * self.unit)
            }
            Code::Winner(sheet) => sheet
                .places()
                .select(Axis(0), &self.winners(batch)?.iter().map(|winner| winner.0).collect::<Vec<_>>()),
            Code::MeanPlace(sheet) => {
                let (places, mut codes) = (sheet.places(), Array2::zeros((batch.len(), sheet.shape.len())));
                self.explain(batch, |row, unit, share| {
                    codes.row_mut(row).scaled_add(share, &places.row(unit))
                })?;
                codes
            }
        })
    }

    fn posterior(&self, batch: &Batch<T>) -> Result<[Array2<f64>; 3]> {
        let shares = self.shares(batch)?;
        Ok([shares.clone(), shares.mapv(|share| (share * (1.0 - share)).sqrt()), shares])
    }

    fn draws(
        &self,
        _: &Batch<T>,
        _: usize,
        [mean, _]: [ArrayView1<f64>; 2],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Array2<f64>> {
        let chooser = chooser(mean)?;
        Ok(one_hot(&(0..count).map(|_| rng.sample(&chooser)).collect::<Vec<_>>(), mean.len()))
    }

    fn completions(&self, batch: &Batch<T>) -> Result<Vec<Vec<Completion>>> {
        batch.gaps.iter().map(|gap| self.marginals()?.completions(gap.1.view())).collect()
    }
}

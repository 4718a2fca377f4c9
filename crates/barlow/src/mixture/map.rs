//! What the topographic maps share: a sheet of units, and the steps that fit round Gaussians to it.

use barlow_kernels::{
    Real,
    linalg::{more_columns, product},
};
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::{Clusters, clusters::Code, least_variance};
use crate::{
    Error, Result,
    gaussian::{Form, Mixture, Moments},
    learn::{Climb, Job, Stop, Table},
    model::{Arrays, Family, Latent, Learned, options::Declared},
    prepare::{Preparation, Preprocessing, Scaling},
};

/// The most units, since two of the maps solve a system with a row for each.
const MOST_UNITS: usize = 4096;

/// A line or a rectangle of units, numbered row by row.
#[derive(Clone)]
pub(crate) struct Sheet {
    pub shape: Vec<usize>,
}

impl Sheet {
    pub fn check(&self) -> Result<()> {
        if self.shape.len() > 2 || self.len() > MOST_UNITS {
            return Err(Error::option(
                "shape",
                format!("must be a length, or a height and a width, with at most {MOST_UNITS} units in all"),
            ));
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// A line is one column.
    pub fn sides(&self) -> [usize; 2] {
        [self.shape[0], self.len() / self.shape[0]]
    }

    /// Each unit's row and column.
    pub fn places(&self) -> Array2<f64> {
        let width = self.sides()[1];
        Array2::from_shape_fn((self.len(), self.shape.len()), |(unit, axis)| {
            [unit / width, unit % width][axis] as f64
        })
    }

    /// The points at these places, between the units' own.
    pub fn interpolate(&self, means: ArrayView2<f64>, places: ArrayView2<f64>) -> Array2<f64> {
        let (sides, mut points) = (self.sides(), Array2::zeros((places.nrows(), means.ncols())));
        for (mut point, place) in points.outer_iter_mut().zip(places.outer_iter()) {
            let [down, across] = [0, 1].map(|axis| {
                let at = place.get(axis).map_or(0.0, |at| at.clamp(0.0, (sides[axis] - 1) as f64));
                [(at as usize, 1.0 - at.fract()), (at.ceil() as usize, at.fract())]
            });
            for ((row, high), (column, wide)) in
                down.into_iter().flat_map(|down| across.map(|across| (down, across)))
            {
                point.scaled_add(high * wide, &means.row(row * sides[1] + column));
            }
        }
        points
    }

    /// The sheet laid flat along the data's two greatest spreads, and the greater's variance. A `ring`
    /// is a circle in that plane.
    pub fn laid_flat<T: Real>(&self, table: &Table<T>, ring: bool) -> Result<(Array2<f64>, f64)> {
        let (batch, columns) = (table.gathered()?, table.job.width());
        let weights = Array1::from_shape_fn(batch.len(), |row| batch.weight(row) / table.job.weight)
            .insert_axis(Axis(1));
        let (none, count) = (Array2::zeros((columns, 0)), columns.min(2));
        let (mut axes, mut variances) = (more_columns(none.view(), count, None), Array1::zeros(count));
        for _ in 0..8 {
            let along = product(batch.values.view(), axes.mapv(T::of).view()).mapv(T::wide);
            variances = (along.pow2() * &weights).sum_axis(Axis(0));
            axes = more_columns(
                none.view(),
                count,
                Some(product(batch.values.t(), (along * &weights).mapv(T::of).view()).mapv(T::wide)),
            );
        }
        let ([height, width], turn) = (self.sides(), std::f64::consts::TAU / self.len() as f64);
        let place = |(unit, axis): (usize, usize)| {
            // The longer side takes the greater spread.
            let (at, length) =
                [(unit / width, height), (unit % width, width)][axis ^ usize::from(width > height)];
            let flat = (2.0 * at as f64 + 1.0 - length as f64) / length as f64 * 3_f64.sqrt();
            variances[axis].sqrt()
                * if ring {
                    (unit as f64 * turn - axis as f64 * std::f64::consts::FRAC_PI_2).cos()
                } else {
                    flat
                }
        };
        Ok((
            product(Array2::from_shape_fn((self.len(), count), place).view(), axes.t()),
            variances.fold(0.0, |a: f64, &b| a.max(b)),
        ))
    }
}

/// A map that is an even mixture of round Gaussians, whose means are tied together.
pub(super) trait Soft {
    /// The best means for units that have won these weights and sums of rows, at this noise variance.
    fn means(&self, counts: &Array1<f64>, sums: Array2<f64>, variance: f64) -> Result<Array2<f64>>;

    fn maximise<T: Real>(&self, old: &Mixture, moments: &Moments, scale: f64) -> Result<Mixture> {
        let sums = &old.means * &moments.counts.view().insert_axis(Axis(1)) + &moments.first;
        let means = self.means(&(&moments.counts * scale), sums * scale, old.spread.diagonal(0)[0])?;
        let variance = moments.scatter(&(&means - &old.means)).values().sum()
            / moments.counts.sum()
            / means.ncols() as f64;
        Ok(Mixture::even(means, variance.max(least_variance::<T>())))
    }

    /// One step of EM, and the objective before it.
    fn step<T: Real>(&self, table: &Table<T>, mixture: &Mixture) -> Result<(f64, Mixture)> {
        let moments = Moments::of(mixture, Form::Diagonal, table, &mut Vec::new())?;
        Ok((
            moments.mean_log_likelihood(),
            self.maximise::<T>(mixture, &moments, table.job.observations / table.job.weight)?,
        ))
    }

    /// The fitted map, with what a further batch needs to know of the rows so far.
    fn finish<T: Real>(
        &self,
        table: &Table<T>,
        climb: Climb<Mixture>,
        code: Code,
    ) -> Result<Climb<Clusters>> {
        let moments = Moments::of(&climb.parameters, Form::Diagonal, table, &mut Vec::new())?;
        let hits = (&moments.counts / moments.counts.sum(), moments.shifts() + &climb.parameters.means);
        Ok(climb.map(|mixture| Clusters { hits: Some(hits), ..Clusters::new(mixture, code) }))
    }

    fn one_more_batch(&self, job: &Job, old: &Clusters, seen: f64) -> Result<Climb<Clusters>> {
        let (mixture, table) =
            (&old.mixture, job.table::<f64>(Moments::batch_rows(job.width(), Form::Diagonal), false));
        let mut moments = Moments::of(mixture, Form::Diagonal, &table, &mut Vec::new())?;
        if let Some((weights, centroids)) = old.hits.clone() {
            moments.blend(
                job.observations / (job.observations + seen),
                &Mixture { weights, ..mixture.clone() },
                Some(&(centroids - &mixture.means)),
            );
        }
        let hits = Some((&moments.counts / moments.counts.sum(), moments.shifts() + &mixture.means));
        let parameters = Clusters {
            mixture: self.maximise::<f64>(mixture, &moments, job.observations / job.weight)?,
            hits,
            ..old.clone()
        };
        Ok(Climb { parameters, history: vec![moments.mean_log_likelihood()], stop: Stop::Completed })
    }
}

/// What is particular to one kind of map.
pub(crate) trait Map: Declared + Clone + Send + Sync {
    /// Its name on the command line, its Python class, its summary and its objective.
    const NAMES: [&'static str; 4];

    fn shape(&self) -> &[usize];

    fn preprocessing(&self) -> &Preprocessing;

    fn code(&self) -> Code {
        Code::Winner(self.sheet())
    }

    fn sheet(&self) -> Sheet {
        Sheet { shape: self.shape().to_vec() }
    }

    /// The map is put in order on a `sample` of the table, and finished on all of it.
    fn learn<T: Real>(&self, table: &Table<T>, sample: &Table<T>) -> Result<Learned<Clusters>>;

    fn learn_more(&self, job: &Job, old: &Clusters, seen: f64) -> Result<Climb<Clusters>>;

    /// Points that are free to move.
    fn free_points(&self) -> usize {
        self.sheet().len()
    }
}

impl<M: Map> Family for M {
    type Parameters = Clusters;
    const NAME: &'static str = M::NAMES[0];
    const CLASS: &'static str = M::NAMES[1];
    const SUMMARY: &'static str = M::NAMES[2];
    const OBJECTIVE: &'static str = M::NAMES[3];

    fn preprocessing(&self) -> Preprocessing {
        Map::preprocessing(self).clone()
    }

    fn scaling(&self) -> Scaling {
        Scaling::Shared
    }

    fn learn<T: Real>(&self, job: &Job, _: &Arrays, _: bool) -> Result<Learned<Clusters>> {
        let table = job.table::<T>(Moments::batch_rows(job.width(), Form::Diagonal), true);
        let sample = table.sample((16 * self.sheet().len()).max(2048), job.run.key("sample"))?;
        Map::learn(self, &table, sample.as_ref().unwrap_or(&table))
    }

    fn learn_batch(&self, job: &Job, old: Option<&Clusters>, seen: f64) -> Result<Learned<Clusters>> {
        old.map_or_else(
            || Family::learn::<f64>(self, job, &Arrays::default(), false),
            |old| self.learn_more(job, old, seen).map(Into::into),
        )
    }

    fn adopt(&self, given: &Arrays) -> Result<(Self, Preparation, Clusters)> {
        self.check()?;
        let (preparation, clusters) = Clusters::adopt_round(given, "prototypes", self.code())?;
        if clusters.units() != self.sheet().len() {
            return Err(Error::Model(format!(
                "there are {} prototypes for a shape of {:?}",
                clusters.units(),
                self.shape()
            )));
        }
        Ok((self.clone(), preparation, clusters))
    }

    fn publish(&self, clusters: &Clusters, preparation: &Preparation) -> Arrays {
        clusters.publish_round("prototypes", preparation)
    }

    fn load(&self, arrays: &Arrays, preparation: &Preparation) -> Result<Clusters> {
        Clusters::load(arrays, (self.sheet().len(), preparation.layout().modelled), None, self.code())
    }

    fn free_parameters(&self, clusters: &Clusters) -> usize {
        self.free_points() * clusters.mixture.means.ncols() + 1
    }
}

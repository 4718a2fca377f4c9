//! Learning the preprocessing from the training data.

use barlow_kernels::linalg::{Cholesky, gram};
use ndarray::{Array1, Array2, ArrayViewMut1};

use super::{Binary, Layout, Preparation, Preprocessing, Rotation, logged, totals::Totals};
use crate::{
    Data, Error, Result, Run,
    data::{Rows, Sampling},
    learn::Population,
};

/// Overlapping patches say little that this many random ones do not.
const MOST_PATCHES: usize = 65_536;

/// The most columns that whitening or mean removal takes, since each needs a square matrix.
const MOST_ROTATED: usize = 4096;

const BLOCK_ROWS: usize = 512;

/// Preprocessing, and what was noticed while learning it.
pub(crate) struct Survey {
    pub preparation: Preparation,
    pub notices: Vec<String>,
    pub has_gaps: bool,
}

/// The rows that a survey reads.
struct Sample<'a> {
    population: &'a Population<'a>,
    indices: Vec<usize>,
    run: &'a Run<'a>,
}

/// How a model wants its columns scaled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scaling {
    /// Its answer does not depend on any column's units.
    Each,
    /// It measures distances, so the columns keep their relative sizes.
    Shared,
    /// The same, but constant columns are modelled too if fewer than this many vary.
    SharedAtLeast(usize),
    /// Its values are 0 or 1, and stay so. With a threshold, they become so.
    Binary(Option<f64>),
}

impl Sample<'_> {
    /// Of the values, or of their logarithms.
    fn totals(&self, log_offset: Option<f64>) -> Result<Totals> {
        let rows = self.population.rows();
        let mut all = Totals::empty(rows.width());
        let work = |block: std::ops::Range<usize>| {
            let (indices, mut values) = (&self.indices[block.clone()], rows.read(&self.indices[block]));
            if log_offset.is_some() {
                values.mapv_inplace(|x| logged(x, log_offset));
            }
            let weights = rows
                .is_weighted()
                .then(|| indices.iter().map(|&index| self.population.weight(index)).collect::<Vec<_>>());
            Ok(Totals::of(values.view(), weights.as_deref()))
        };
        self.run.for_blocks(
            "preparing",
            self.indices.len(),
            (16_384 / rows.width()).max(32),
            work,
            |_, totals| all.merge(&totals),
        )?;
        Ok(all)
    }

    fn binary(&self, threshold: Option<f64>, raw: &Totals, notices: &mut Vec<String>) -> Result<Binary> {
        let (binary, rows) = (Binary::new(threshold), self.population.rows());
        notices.extend(binary.check_range(
            raw.low.fold(f64::MAX, |low, &x| low.min(x)),
            raw.high.fold(f64::MIN, |high, &x| high.max(x)),
        )?);
        let Some(threshold) = threshold else { return Ok(binary) };
        // For each side, a sum and a weight.
        let mut sides = Array2::<f64>::zeros((2, 2));
        let work = |block: std::ops::Range<usize>| {
            let (indices, mut sides) = (&self.indices[block], [[0.0; 2]; 2]);
            for (row, &index) in rows.read(indices).outer_iter().zip(indices) {
                let weight = self.population.weight(index);
                for &x in row.iter().filter(|x| !x.is_nan()) {
                    let [sum, total] = &mut sides[usize::from(x > threshold)];
                    (*sum, *total) = (*sum + weight * x, *total + weight);
                }
            }
            Ok(ndarray::arr2(&sides))
        };
        self.run.for_blocks(
            "preparing",
            self.indices.len(),
            (16_384 / rows.width()).max(32),
            work,
            |_, part| sides += &part,
        )?;
        let level = |side| {
            if sides[(side, 1)] > 0.0 { sides[(side, 0)] / sides[(side, 1)] } else { binary.levels[side] }
        };
        Ok(Binary { levels: [0, 1].map(level), ..binary })
    }

    /// The covariance of the standard columns. Missing values are handled by EM for a Gaussian.
    fn covariance(&self, preparation: &Preparation, has_gaps: bool) -> Result<Array2<f64>> {
        const ROUNDS: usize = 10;
        let size = preparation.varying.len();
        let mut precision = Array2::eye(size);
        // All rounds but the last need only a rough answer.
        let few: Vec<usize> =
            self.indices.iter().copied().step_by(self.indices.len().div_ceil(4096.max(20 * size))).collect();
        for _ in 0..if has_gaps { ROUNDS } else { 0 } {
            let steadied =
                self.expected_covariance(preparation, &few, &precision)? + Array2::<f64>::eye(size) * 1e-7;
            precision = Cholesky::new(steadied.view()).ok_or_else(singular)?.solve(Array2::eye(size).view());
        }
        self.expected_covariance(preparation, &self.indices, &precision)
    }

    fn expected_covariance(
        &self,
        preparation: &Preparation,
        indices: &[usize],
        precision: &Array2<f64>,
    ) -> Result<Array2<f64>> {
        let size = precision.nrows();
        let (mut sum, mut total) = (Array2::zeros((size, size)), 0.0);
        let work = |block: std::ops::Range<usize>| {
            let weights: Array1<f64> =
                indices[block.clone()].iter().map(|&index| self.population.weight(index)).collect();
            let mut standard = preparation.standardise(self.population.rows(), &indices[block])?;
            let mut doubt = Array2::zeros((size, size));
            for (mut row, &weight) in standard.outer_iter_mut().zip(&weights) {
                complete(row.view_mut(), precision, weight, &mut doubt)?;
                row *= weight.sqrt();
            }
            Ok((gram(standard.t()) + doubt, weights.sum()))
        };
        // Blocks grow with the matrix, so that those waiting to be added stay smaller than the data.
        self.run.for_blocks(
            "preparing",
            indices.len(),
            BLOCK_ROWS.max(4 * size),
            work,
            |_, (part, weight)| {
                sum += &part;
                total += weight;
            },
        )?;
        Ok(sum / total)
    }
}

fn singular() -> Error {
    Error::Failed("the covariance of the incomplete rows could not be estimated".into())
}

/// Puts their conditional means in place of a row's NaNs, and adds their covariance to `doubt`.
fn complete(
    mut row: ArrayViewMut1<f64>,
    precision: &Array2<f64>,
    weight: f64,
    doubt: &mut Array2<f64>,
) -> Result<()> {
    let places: Vec<usize> = (0..row.len()).filter(|&place| row[place].is_nan()).collect();
    if places.is_empty() {
        return Ok(());
    }
    places.iter().for_each(|&place| row[place] = 0.0);
    let block =
        Array2::from_shape_fn((places.len(), places.len()), |(i, j)| precision[(places[i], places[j])]);
    let covariance =
        Cholesky::new(block.view()).ok_or_else(singular)?.solve(Array2::eye(places.len()).view());
    let pull: Array1<f64> = places.iter().map(|&place| precision.row(place).dot(&row)).collect();
    for (&place, covariances) in places.iter().zip(covariance.outer_iter()) {
        row[place] = -covariances.dot(&pull);
        places.iter().zip(covariances).for_each(|(&other, value)| doubt[(place, other)] += weight * value);
    }
    Ok(())
}

impl Survey {
    pub fn new(data: &Data, options: &Preprocessing, scaling: Scaling, run: &Run) -> Result<Self> {
        let rows = Rows::new(data, options, Sampling::Overlapping, None)?;
        let columns = rows.width();
        let image_shape = picture(&rows, options)?;
        if options.rotates() && columns > MOST_ROTATED {
            let name = if options.whitens().is_some() { "whiten" } else { "remove_mean" };
            return Err(Error::option(
                name,
                format!("takes at most {MOST_ROTATED} columns, and the data has {columns}"),
            ));
        }
        if options.log {
            data.refuse(|x| x < 0.0, "log needs values that are not negative")?;
        }
        let population = Population::new(&rows);
        if population.distinct() < 2 {
            let hint = if rows.picture().is_some() && options.patch.is_none() {
                "; to learn from an image's patches, give a patch size"
            } else {
                "; if it is a recording that runs along one row, transpose it"
            };
            return Err(Error::Data(format!("learning needs at least 2 rows, and there is 1 sample{hint}")));
        }
        let sampled = !rows.are_plain()
            && options.patch.or(options.window).is_some()
            && population.len() > MOST_PATCHES;
        let indices =
            if sampled { population.draw(MOST_PATCHES, run.key("survey")) } else { population.all() };
        let sample = Sample { population: &population, indices, run };

        let (raw, mut notices) = (sample.totals(None)?, Vec::new());
        let binary = if let Scaling::Binary(threshold) = scaling {
            Some(sample.binary(threshold, &raw, &mut notices)?)
        } else {
            None
        };
        let log_offset = options.log.then(|| raw.mean.dot(&raw.weight) / raw.weight.sum() / 100.0);
        let logs = log_offset.map(|_| sample.totals(log_offset)).transpose()?;
        let totals = logs.as_ref().unwrap_or(&raw);
        let (mean, mut scale) = (&totals.mean, totals.sd());
        let constant: Vec<usize> = (0..columns).filter(|&column| scale[column] == 0.0).collect();
        let varying = columns - constant.len();
        let keeps_all = matches!(scaling, Scaling::SharedAtLeast(needed) if varying < needed)
            && !(options.rotates() || options.standardize);
        if (scaling != Scaling::Each || image_shape.is_some() || options.remove_mean) && !options.standardize
        {
            // Pixels share their units, and one that is seldom lit must not be magnified.
            let largest = scale.fold(0.0, |largest: f64, &sd| largest.max(sd));
            let shared = largest
                * ((&scale / largest).pow2().sum() / if keeps_all { columns } else { varying } as f64).sqrt();
            scale.mapv_inplace(|sd| if sd > 0.0 || keeps_all { shared } else { 0.0 });
        }

        let mut centre =
            Array1::from_shape_fn(
                columns,
                |column| if scale[column] > 0.0 { mean[column] } else { raw.low[column] },
            );
        if binary.is_some() {
            (centre, scale) = (Array1::zeros(columns), Array1::ones(columns));
        }
        let mut preparation = Preparation { options: options.clone(), ..Preparation::scaling(centre, scale) };
        let window = options.window.unwrap_or(1);
        preparation.layout = Layout {
            // Windows that are already cut have names for more than one time step.
            column_names: data
                .column_names()
                .filter(|names| names.len() * window == columns)
                .map(<[String]>::to_vec),
            window,
            image_shape,
            encoding: data.encoding(),
            log_offset,
            binary,
            ..preparation.layout
        };
        if let Some(column) = raw.weight.iter().position(|&weight| weight == 0.0) {
            return Err(Error::Data(format!(
                "{} has no values at all; leave it out",
                preparation.layout.column_label(column)
            )));
        }
        if varying == 0 {
            return Err(Error::Data("every row is the same, so there is nothing to learn".into()));
        }

        let weight: f64 = if rows.is_weighted() {
            sample.indices.iter().map(|&index| population.weight(index)).sum()
        } else {
            sample.indices.len() as f64
        };
        let has_gaps = raw.weight.iter().any(|&observed| observed < weight * (1.0 - 1e-9));
        let stretch = |&column: &usize| {
            totals.weight[column] * preparation.scale[column].ln()
                + logs.as_ref().map_or(0.0, |logs| logs.mean[column] * logs.weight[column])
        };
        preparation.layout.log_density = -preparation.varying.iter().map(stretch).sum::<f64>() / weight;
        let fate =
            if binary.is_some() { "constant, and expected to stay so" } else { "constant, and kept as such" };
        notices.extend(preparation.notice(&constant, fate).filter(|_| !keeps_all));
        if !options.colour && data.shapes().any(|[.., channels]| channels > 1) {
            notices.push("The data's colours were turned grey; the option colour keeps them.".into());
        }
        let mut survey = Self { preparation, notices, has_gaps };
        if options.rotates() {
            survey.rotate(&sample, has_gaps, options)?;
        }
        Ok(survey)
    }

    fn rotate(&mut self, sample: &Sample, has_gaps: bool, options: &Preprocessing) -> Result<()> {
        let found = Rotation::find(
            sample.covariance(&self.preparation, has_gaps)?.view(),
            sample.population.distinct(),
            options,
            &self.preparation.layout,
        )?;
        if found.empty > 0 {
            self.notices.push(format!(
                "The data does not vary in {} of its directions; {} are modelled.",
                found.empty, found.modelled
            ));
        }
        self.preparation.layout.modelled = found.modelled;
        self.preparation.rotation = Some(found.rotation);
        let set_aside = (self.preparation.varying.len() - found.modelled) as f64;
        self.preparation.layout.log_volume = found.log_volume;
        self.preparation.layout.log_density +=
            found.log_volume - set_aside * 0.5 * (std::f64::consts::TAU.ln() + 1.0);
        Ok(())
    }
}

impl Preparation {
    /// A sentence that says `what` of these raw columns, if there are any.
    pub(crate) fn notice(&self, columns: &[usize], what: &str) -> Option<String> {
        const LISTED: usize = 5;
        let mut list = columns
            .iter()
            .take(LISTED)
            .map(|&column| self.layout.column_label(column))
            .collect::<Vec<_>>()
            .join(", ");
        if columns.len() > LISTED {
            list += &format!(" and {} more", columns.len() - LISTED);
        }
        (!columns.is_empty())
            .then(|| format!("The data's {list} {} {what}.", if columns.len() == 1 { "is" } else { "are" }))
    }
}

fn picture(rows: &Rows, options: &Preprocessing) -> Result<Option<[usize; 2]>> {
    let stated = options
        .image_shape
        .as_ref()
        .map(|shape| [shape[0], shape[1]])
        .or(options.patch.map(|side| [side, side]));
    let depth = options.window.unwrap_or(1) * rows.channels().unwrap_or(if options.colour { 3 } else { 1 });
    match stated {
        Some([height, width])
            if height * width * depth != rows.width()
                || rows.picture().is_some_and(|shape| shape != [height, width]) =>
        {
            Err(Error::option(
                "image_shape",
                format!("is {height} x {width}, which does not suit rows of {} values", rows.width()),
            ))
        }
        _ => Ok(stated.or(rows.picture())),
    }
}

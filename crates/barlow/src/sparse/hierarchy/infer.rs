//! The posterior of each row, by turns of conjugate gradients on the coefficients and on the multipliers.
//!
//! With `q(x) = N(mu, diag c)` and `q(z) = N(m, diag s)`, `v = bias + m H`, and `w = (mu^2 + c) pi`:
//!
//! ```text
//! pi = exp(-v + s H^2 / 2)        c = 1 / (pi + |g|^2 / noise)        s = 1 / (1 + w H^2' / 2)
//! bound = E ln N(y; x G, noise) + sum of (ln c + 1 - v - w) / 2 - KL(q(z), prior)
//! ```
//!
//! At zero temperature `c` and `s` are zero, and the objective is the joint density.

use std::{f64::consts::TAU, sync::OnceLock};

use barlow_kernels::{
    Real,
    linalg::{gram, orthonormalise, product},
    paired_sum, vectorised,
};
use ndarray::{Array1, Array2, Axis, s};

use super::{
    Hierarchy, Prior,
    chains::Chains,
    rows::{Matrix, Rows, dot, zip},
};
use crate::{
    Result,
    gaussian::cholesky,
    prepare::{Batch, Preparation},
    sparse::Recogniser,
};

/// No step changes a log variance by more than this.
const LONGEST_STEP: f32 = 1.5;

pub(super) struct Packed<'a> {
    pub model: &'a Hierarchy,
    pub preparation: &'a Preparation,
    /// From multipliers to features and back, by the weights and by their squares.
    down: [Matrix; 2],
    up: [Matrix; 2],
    /// From the data to the features' drive, and from that to a first guess at the coefficients.
    drive: Matrix,
    guess: Matrix,
    /// `G G' / noise` and `G`.
    products: Matrix,
    basis: Matrix,
    pub bias: Vec<f32>,
    /// `|g|^2 / noise`
    lengths: Vec<f32>,
    rho: Vec<f32>,
    /// The coefficients as the sources of a linear model, for annealing.
    pub recogniser: OnceLock<Recogniser<'a>>,
}

/// What missing values hide of a row, in units of the noise.
pub(super) struct Hidden {
    pub row: usize,
    /// The modelled part of the orthonormal directions in which the row is free, and the features' parts along them.
    pub free: Array2<f32>,
    pub parts: Array2<f32>,
    /// The row's own part along them. Then the directions' and the row's coordinates that are set aside.
    along: Array1<f32>,
    aside: Array2<f32>,
    aside_point: Array1<f32>,
    log_volume: f64,
}

pub(super) struct Belief<'a> {
    pub means: Rows,
    pub variances: Rows,
    /// `pi`, `w` and `|g|^2 / noise`, which is less in a row with gaps.
    pub precisions: Rows,
    pub surprises: Rows,
    pub lengths: Rows,
    pub residuals: Rows,
    pub multipliers: Rows,
    pub chains: Chains<'a>,
    pub hidden: Vec<Hidden>,
    /// For each row, without the batch's offsets.
    pub objective: Array1<f64>,
}

/// Conjugate directions, for each row or sequence.
struct Search {
    gradient: Rows,
    scaled: Rows,
    last_scaled: Rows,
    direction: Rows,
    last_slopes: Vec<f32>,
}

impl Search {
    fn new(rows: usize, length: usize) -> Self {
        let [gradient, scaled, last_scaled, direction] = [(); 4].map(|()| Rows::zeros(rows, length));
        Self { gradient, scaled, last_scaled, direction, last_slopes: vec![f32::INFINITY; rows] }
    }

    /// Turns each group's direction by Polak and Ribiere's rule, once the gradient and its scaled form are set.
    #[inline(always)]
    fn turn(&mut self, groups: &[std::ops::Range<usize>]) {
        for rows in groups {
            let slope = dot(self.gradient.span(rows), self.scaled.span(rows));
            let keep = ((slope - dot(self.gradient.span(rows), self.last_scaled.span(rows)))
                / self.last_slopes[rows.start])
                .clamp(0.0, 0.9);
            self.last_slopes[rows.start] = slope.max(1e-20);
            zip!(self.direction.span_mut(rows), self.scaled.span(rows) => |direction, &scaled| *direction = scaled + keep * *direction);
        }
        std::mem::swap(&mut self.scaled, &mut self.last_scaled);
    }
}

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    let small = (if x.abs() < 30.0 { x.abs() } else { 30.0 }).decay();
    if x > 0.0 { small.recip() } else { small }
}

impl<'a> Packed<'a> {
    pub fn new(model: &'a Hierarchy, preparation: &'a Preparation) -> Result<Self> {
        let (weights, squares, products) =
            (model.weights.view(), model.weights.pow2(), gram(model.basis.view()) / model.noise);
        let padded_vector = |values: Array1<f64>| Rows::of(values.insert_axis(Axis(0)).view()).all().to_vec();
        let root = cholesky((Array2::from_diag(&(-&model.bias).exp()) + &products).view())?.inverse_lower();
        Ok(Self {
            model,
            preparation,
            down: [weights, squares.view()].map(Matrix::new),
            up: [weights.t(), squares.t()].map(Matrix::new),
            drive: Matrix::new((&model.basis.t() / model.noise).view()),
            guess: Matrix::new(gram(root.t()).view()),
            products: Matrix::new(products.view()),
            basis: Matrix::new(model.basis.view()),
            bias: padded_vector(model.bias.clone()),
            lengths: padded_vector(products.diag().to_owned()),
            rho: padded_vector(model.persistence.clone()),
            recogniser: OnceLock::new(),
        })
    }

    fn hidden<T: Real>(&self, batch: &Batch<T>, data: &mut Rows) -> Vec<Hidden> {
        let (width, sd, narrow) = (self.model.basis.ncols(), self.model.noise.sqrt(), |x: f64| x as f32);
        let hide = |(row, standard): &(usize, Array1<f64>)| {
            let freedom = self.preparation.freedom(standard.view());
            let weights =
                Array1::from_shape_fn(standard.len(), |place| if place < width { sd.recip() } else { 1.0 });
            let (point, mut free) = (freedom.point * &weights, freedom.directions * &weights);
            let log_volume = orthonormalise(&mut free);
            data.row_mut(*row)
                .iter_mut()
                .zip(point.iter().take(width))
                .for_each(|(value, x)| *value = (x * sd) as f32);
            let (inner, aside) = free.view().split_at(Axis(1), width);
            Hidden {
                row: *row,
                parts: (product(inner, self.model.basis.t()) / sd).mapv(narrow),
                free: inner.mapv(narrow),
                along: free.dot(&point).mapv(narrow),
                aside: aside.mapv(narrow),
                aside_point: point.slice(s![width..]).mapv(narrow),
                log_volume,
            }
        };
        batch.gaps.iter().map(hide).collect()
    }

    /// Multiplies by each row's own `G G' / noise`.
    fn multiply(&self, rows: &Rows, out: &mut Rows, hidden: &[Hidden]) {
        self.products.apply(rows, out);
        for gap in hidden {
            for part in gap.parts.outer_iter().map(|part| part.to_slice().expect("made row by row")) {
                let overlap = dot(part, &rows.row(gap.row)[..part.len()]);
                zip!(&mut out.row_mut(gap.row)[..part.len()], part => |out, &part| *out -= overlap * part);
            }
        }
    }

    pub fn infer<T: Real>(&self, batch: &Batch<T>, temperature: f32, rounds: usize) -> Belief<'_> {
        let (count, (features, width), units) =
            (batch.len(), self.model.basis.dim(), self.model.weights.nrows());
        let mut data = Rows::of(batch.values.view());
        let hidden = self.hidden(batch, &mut data);
        let [
            mut means,
            mut variances,
            mut precisions,
            mut surprises,
            mut lengths,
            mut pulls,
            mut logs,
            mut spreads,
            mut images,
        ] = [(); 9].map(|()| Rows::zeros(count, features));
        let [mut multipliers, mut prior_pulls] = [(); 2].map(|()| Rows::zeros(count, units));
        let mut chains =
            Chains::new(count, &batch.follows, &self.rho, self.model.options.prior == Prior::Laplace);
        let (sequences, singles): (_, Vec<_>) =
            (chains.sequences(), (0..count).map(|row| row..row + 1).collect());
        let (mut lower, mut upper) = (Search::new(count, features), Search::new(count, units));

        self.drive.apply(&data, &mut pulls);
        for row in 0..count {
            logs.row_mut(row).copy_from_slice(&self.bias);
            lengths.row_mut(row).copy_from_slice(&self.lengths);
        }
        for gap in &hidden {
            zip!(&mut pulls.row_mut(gap.row)[..features], &gap.along.dot(&gap.parts).to_vec() => |pull, &hidden| *pull -= hidden);
            zip!(&mut lengths.row_mut(gap.row)[..features], &gap.parts.pow2().sum_axis(Axis(0)).to_vec() => |length, &hidden| *length = (*length - hidden).max(0.0));
        }
        self.guess.apply(&pulls, &mut means);
        self.multiply(&means, &mut images, &hidden);
        zip!(pulls.all_mut(), images.all() => |pull, &image| *pull -= image);
        chains.variances.all_mut().fill(1.0);

        vectorised(
            #[inline(always)]
            || {
                for round in 0..=rounds {
                    zip!(precisions.all_mut(), logs.all(), spreads.all() => |precision, &log, &spread| *precision = exp(0.5 * spread - log));
                    zip!(variances.all_mut(), precisions.all(), lengths.all() => |variance, &precision, &length| *variance = (precision + length).recip());

                    zip!(lower.gradient.all_mut(), pulls.all(), precisions.all(), means.all() => |slope, &pull, &precision, &mean| *slope = pull - precision * mean);
                    zip!(lower.scaled.all_mut(), lower.gradient.all(), variances.all() => |scaled, &slope, &variance| *scaled = slope * variance);
                    lower.turn(&singles);
                    self.multiply(&lower.direction, &mut images, &hidden);
                    for row in 0..count {
                        let (direction, image) = (lower.direction.row(row), images.row(row));
                        let bend = dot(direction, image)
                            + paired_sum(direction, precisions.row(row), |direction, precision| {
                                direction * direction * precision
                            });
                        let step = dot(direction, lower.gradient.row(row)) / bend.max(1e-20);
                        zip!(means.row_mut(row), direction => |mean, &direction| *mean += step * direction);
                        zip!(pulls.row_mut(row), image => |pull, &image| *pull -= step * image);
                    }
                    zip!(surprises.all_mut(), means.all(), variances.all(), precisions.all() => |surprise, &mean, &variance, &precision| {
                        *surprise = (mean * mean + temperature * variance) * precision
                    });
                    if round == rounds {
                        break;
                    }

                    self.up[1].apply(&surprises, &mut chains.evidence);
                    chains.evidence.all_mut().iter_mut().for_each(|evidence| *evidence *= 0.5);
                    chains.update(&multipliers, temperature);
                    if temperature > 0.0 {
                        self.down[1].apply(&chains.variances, &mut spreads);
                    }
                    zip!(images.all_mut(), surprises.all() => |excess, &surprise| *excess = 0.5 * (surprise - 1.0));
                    self.up[0].apply(&images, &mut upper.gradient);
                    chains.pull(&multipliers, &mut prior_pulls);
                    zip!(upper.gradient.all_mut(), prior_pulls.all() => |slope, &pull| *slope -= pull);
                    upper.scaled.all_mut().copy_from_slice(upper.gradient.all());
                    chains.solve(&mut upper.scaled);
                    upper.turn(&sequences);
                    self.down[0].apply(&upper.direction, &mut images);
                    chains.pull(&upper.direction, &mut prior_pulls);
                    // A coefficient that is lost in the noise follows its variance, and so holds it back less.
                    zip!(surprises.all_mut(), precisions.all(), variances.all() => |surprise, &precision, &variance| *surprise *= 1.0 - 0.6 * temperature * precision * variance);
                    for rows in &sequences {
                        let (direction, image) = (upper.direction.span(rows), images.span(rows));
                        let bend = dot(direction, prior_pulls.span(rows))
                            + 0.5
                                * paired_sum(image, surprises.span(rows), |image, surprise| {
                                    image * image * surprise
                                });
                        let step = dot(direction, upper.gradient.span(rows)) / bend.max(1e-20);
                        for row in rows.clone() {
                            // The bits of a size are in the order of the sizes, and integers' maximum vectorises.
                            let longest = f32::from_bits(
                                images.row(row).iter().map(|image| image.abs().to_bits()).max().unwrap_or(0),
                            );
                            let step = step * (LONGEST_STEP / (step.abs() * longest)).min(1.0);
                            zip!(multipliers.row_mut(row), upper.direction.row(row) => |multiplier, &direction| *multiplier += step * direction);
                            zip!(logs.row_mut(row), images.row(row) => |log, &image| *log += step * image);
                        }
                    }
                }
            },
        );

        let (mut residuals, noise) = (Rows::zeros(count, width), self.model.noise);
        self.basis.apply(&means, &mut residuals);
        zip!(residuals.all_mut(), data.all() => |residual, &value| *residual = value - *residual);
        let mut objective = Array1::from_elem(count, -0.5 * width as f64 * (TAU * noise).ln());
        for gap in &hidden {
            let (mut residual, sd) =
                (ndarray::ArrayViewMut1::from(&mut residuals.row_mut(gap.row)[..width]), noise.sqrt() as f32);
            let along = gap.free.dot(&residual) / sd + gap.aside.dot(&gap.aside_point);
            residual.scaled_add(-sd, &along.dot(&gap.free));
            let (aside, spare) = (
                &gap.aside_point - along.dot(&gap.aside),
                gap.aside.nrows() as f64 - gap.aside.ncols() as f64,
            );
            objective[gap.row] += 0.5 * (spare * TAU.ln() - f64::from(aside.dot(&aside))) - gap.log_volume
                + self.preparation.layout().log_volume;
        }
        vectorised(
            #[inline(always)]
            || {
                for (row, objective) in objective.iter_mut().enumerate() {
                    let (terms, cold) =
                        (&mut images.row_mut(row)[..features], (1.0 - temperature) * TAU.ln() as f32);
                    zip!(terms, variances.row(row), lengths.row(row), logs.row(row), surprises.row(row) => |term, &variance, &length, &log, &surprise| {
                        *term = temperature * (variance.logarithm() + 1.0 - variance * length) - cold - log - surprise
                    });
                    let (terms, error) =
                        (&images.row(row)[..features], dot(residuals.row(row), residuals.row(row)));
                    *objective += 0.5
                        * (f64::from(paired_sum(terms, terms, |term, _| term)) - f64::from(error) / noise)
                        - chains.cost(&multipliers, row, units, temperature);
                }
            },
        );
        Belief {
            means,
            variances,
            precisions,
            surprises,
            lengths,
            residuals,
            multipliers,
            chains,
            hidden,
            objective,
        }
    }
}

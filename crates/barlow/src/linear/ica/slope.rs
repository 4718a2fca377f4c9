//! The cost of an unmixing matrix, and how it changes as `W` becomes `(I + E) W`.
//!
//! ```text
//! y = W x         cost = sum of E[cost_i(y_i)] - ln |det W|         G_ij = E[cost_i'(y_i) y_j] - I_ij
//! ```
//!
//! If the sources were independent, the Hessian would couple `E_ij` with `E_ji` alone, by the matrix
//! `[h_ij, 1; 1, h_ji]`, where `h_ij = E[cost_i''(y_i) y_j^2]`.

use std::ops::Range;

use barlow_kernels::{
    linalg::{log_determinant, product},
    paired_sum, vectorised,
};
use ndarray::{Array1, Array2};

use crate::{
    Result,
    learn::{Job, Merge, Table},
    prepare::Batch,
    sparse::Prior,
};

/// Laplace's corner is rounded over this width while learning, which gives it a curvature.
const ROUNDING: f64 = 0.03;

/// The Hessian only guides the steps, so this many rows are enough for it.
const CURVATURE_ROWS: usize = 8192;

/// Weighted sums over rows.
struct Sums {
    cost: f64,
    weight: f64,
    products: Array2<f64>,
    /// Of each source's square, and of its cost's second derivative.
    squares: Array1<f64>,
    bends: Array1<f64>,
    /// Of `h`, with the weight that it covers.
    curvature: Option<(Array2<f64>, f64)>,
}

impl Merge for Sums {
    fn merge(&mut self, other: Self) {
        self.cost += other.cost;
        self.weight += other.weight;
        self.products += &other.products;
        self.squares += &other.squares;
        self.bends += &other.bends;
        if let (Some(own), Some(other)) = (&mut self.curvature, other.curvature) {
            own.0 += &other.0;
            own.1 += other.1;
        }
    }
}

impl Sums {
    fn of(
        job: &Job,
        batch: &Batch<f32>,
        unmixing: &Array2<f32>,
        priors: &[Prior],
        wants_curvature: bool,
    ) -> Self {
        let (count, rows) = (priors.len(), batch.len());
        let weights: Vec<f32> = (0..rows).map(|row| job.relative(batch.weight(row)) as f32).collect();
        let sources = product(unmixing.view(), batch.values.t());
        let (mut slopes, mut costs) = (Array2::zeros((count, rows)), vec![0.0; rows]);
        let mut curvatures = Array2::zeros((if wants_curvature { count } else { 1 }, rows));
        let (mut cost, mut squares, mut bends) = (0.0, Array1::zeros(count), Array1::zeros(count));
        vectorised(
            #[inline(always)]
            || {
                for (source, &prior) in priors.iter().enumerate() {
                    let values = sources.row(source).to_slice().expect("made row by row");
                    let [slopes, curvatures] = [
                        slopes.row_mut(source),
                        curvatures.row_mut(if wants_curvature { source } else { 0 }),
                    ]
                    .map(|row| row.into_slice().expect("made row by row"));
                    let prior = if let Prior::Laplace(_) = prior { Prior::Laplace(ROUNDING) } else { prior };
                    prior.evaluate(values, [&mut costs, slopes, curvatures]);
                    if batch.is_weighted() {
                        for terms in [slopes, &mut *curvatures] {
                            terms.iter_mut().zip(&weights).for_each(|(term, weight)| *term *= weight);
                        }
                    }
                    cost += f64::from(paired_sum(&costs, &weights, |cost, weight| cost * weight));
                    squares[source] = paired_sum(values, &weights, |y, weight| y * y * weight).into();
                    bends[source] = paired_sum(curvatures, curvatures, |bend, _| bend).into();
                }
            },
        );
        let (weight, products) = (
            weights.iter().copied().map(f64::from).sum(),
            product(slopes.view(), sources.t()).mapv(f64::from),
        );
        let curvature = wants_curvature
            .then(|| (product(curvatures.view(), sources.mapv_into(|y| y * y).t()).mapv(f64::from), weight));
        Self { cost, weight, products, squares, bends, curvature }
    }
}

pub(super) struct Slope {
    pub cost: f64,
    pub gradient: Array2<f64>,
    /// `h`
    curvature: Array2<f64>,
    /// Positive for a source whose prior keeps it apart from the others, and negative for one with the wrong tails.
    pub fitness: Array1<f64>,
    /// Each source's mean square.
    pub squares: Array1<f64>,
}

impl Slope {
    /// On some of the table's batches.
    pub fn of(
        table: &Table<f32>,
        batches: Range<usize>,
        unmixing: &Array2<f64>,
        priors: &[Prior],
    ) -> Result<Self> {
        let (single, curved) =
            (unmixing.mapv(|x| x as f32), batches.start + CURVATURE_ROWS.div_ceil(table.batch_rows()));
        let sums = table.sum_over(batches, |batch, number| {
            Ok(Sums::of(table.job, batch, &single, priors, number < curved))
        })?;
        let (products, squares, bends) =
            (sums.products / sums.weight, sums.squares / sums.weight, sums.bends / sums.weight);
        let (curvature, covered) = sums.curvature.expect("the first batch gives it");
        Ok(Self {
            cost: sums.cost / sums.weight + priors.iter().map(|prior| prior.constant()).sum::<f64>()
                - log_determinant(unmixing.view()),
            fitness: bends * &squares - products.diag(),
            gradient: products - Array2::<f64>::eye(priors.len()),
            curvature: curvature / covered,
            squares,
        })
    }

    /// The approximate Hessian's inverse times `vector`, with no eigenvalue taken to be under `floor`.
    pub fn precondition(&self, vector: &Array2<f64>, floor: f64) -> Array2<f64> {
        Array2::from_shape_fn(vector.dim(), |(i, j)| {
            let (a, b) = (self.curvature[(i, j)], self.curvature[(j, i)]);
            if i == j {
                return vector[(i, i)] / (a + 1.0).max(0.3);
            }
            let lift = (floor - 0.5 * (a + b - ((a - b) * (a - b) + 4.0).sqrt())).max(0.0);
            ((b + lift) * vector[(i, j)] - vector[(j, i)]) / ((a + lift) * (b + lift) - 1.0)
        })
    }
}

//! One component's account of a row with missing values `u`.
//!
//! Whitened by the component, the row's modelled part is `a + u A`, and the part that preprocessing sets aside is
//! `b + u B`. Only the first is scaled:
//!
//! ```text
//! cost = exp(t) |a + u A|^2 + |b + u B|^2
//! ```
//!
//! In coordinates that make both `A A'` and `B B'` diagonal, each missing value integrates out on its own at any `t`.

use std::f64::consts::TAU;

use barlow_kernels::linalg::{gram, product, symmetric_eigen};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, concatenate, s};

use super::scale::{Nodes, Scale};
use crate::{Error, Result, gaussian::cholesky, model::Completion, prepare::Freedom};

pub(super) struct Gap {
    /// The missing values are the new coordinates times this.
    basis: Array2<f64>,
    /// The modelled deviation from the mean with zeros in the gaps, and then how each new coordinate moves it.
    deviations: Array2<f64>,
    /// `A A'`, `A a` and `B b` in those coordinates, where `B B'` is one less the first.
    scaled: Array1<f64>,
    pulls: [Array1<f64>; 2],
    distance: f64,
    /// With the logarithm of the density of the observed values, less the component's constant.
    pub nodes: Nodes,
}

impl Gap {
    pub fn new(
        freedom: &Freedom,
        mean: ArrayView1<f64>,
        whitener: ArrayView2<f64>,
        scale: &Scale,
    ) -> Result<Self> {
        let (width, count) = (mean.len(), freedom.directions.nrows());
        let (moves, aside) = freedom.directions.view().split_at(Axis(1), width);
        let (deviation, rest) = (&freedom.point.slice(s![..width]) - &mean, freedom.point.slice(s![width..]));
        let (point, whitened) = (whitener.dot(&deviation), product(moves, whitener.t()));
        let inner = gram(whitened.view());
        let factor = cholesky((gram(aside) + &inner).view())?;
        let (mut basis, mut scaled) = (factor.inverse_lower(), Array1::ones(count));
        if !rest.is_empty() {
            let within = product(product(basis.view(), inner.view()).view(), basis.t());
            let (values, turn) = symmetric_eigen(within.view())
                .ok_or_else(|| Error::Failed("a row's gaps could not be resolved".into()))?;
            (basis, scaled) = (product(turn.t(), basis.view()), values.mapv(|value| value.clamp(0.0, 1.0)));
        }
        let pulls = [basis.dot(&whitened.dot(&point)), basis.dot(&aside.dot(&rest))];
        let (distance, constant) = (
            point.dot(&point),
            0.5 * (count as f64 - rest.len() as f64) * TAU.ln()
                - factor.half_log_determinant()
                - 0.5 * rest.dot(&rest),
        );
        let log_likelihood = |t: f64| {
            let precision = t.exp();
            let terms = scaled.iter().zip(&pulls[0]).zip(&pulls[1]).map(|((scaled, inner), outer)| {
                let stiffness = precision * scaled + (1.0 - scaled);
                (precision * inner + outer).powi(2) / stiffness - stiffness.ln()
            });
            constant + 0.5 * (width as f64 * t + terms.sum::<f64>() - precision * distance)
        };
        let left = (distance - pulls[0].dot(&pulls[0])).max(0.0);
        let nodes = scale.nodes((width as f64 - scaled.sum()).max(0.0), left, log_likelihood);
        let deviations = concatenate![Axis(0), deviation.insert_axis(Axis(0)), product(basis.view(), moves)];
        Ok(Self { basis, deviations, scaled, pulls, distance, nodes })
    }

    /// The means and variances of the new coordinates.
    fn at(&self, t: f64) -> (Array1<f64>, Array1<f64>) {
        let variances = self.scaled.mapv(|scaled| (t.exp() * scaled + (1.0 - scaled)).recip());
        ((&self.pulls[0] * -t.exp() - &self.pulls[1]) * &variances, variances)
    }

    /// The expected squared distance of the modelled row, at one node.
    pub fn distance(&self, node: usize) -> f64 {
        let (means, variances) = self.at(self.nodes.values[node].0);
        self.distance + 2.0 * means.dot(&self.pulls[0]) + self.scaled.dot(&(means.pow2() + variances))
    }

    /// The expectations of `exp t`, and of that times the deviation and times its outer product.
    pub fn moments(&self) -> (f64, Array1<f64>, Array2<f64>) {
        let count = self.scaled.len();
        let (mut rows, mut doubt) =
            (Array2::ones((self.nodes.values.len(), count + 1)), Array1::zeros(count + 1));
        for (mut row, &(t, share)) in rows.outer_iter_mut().zip(&self.nodes.values) {
            let (means, variances) = self.at(t);
            row.slice_mut(s![1..]).assign(&means);
            row *= (share * t.exp()).sqrt();
            doubt.slice_mut(s![1..]).scaled_add(share * t.exp(), &variances);
        }
        let second = gram(rows.t()) + Array2::from_diag(&doubt);
        let mixed = product(second.view(), self.deviations.view());
        (second[(0, 0)], mixed.row(0).to_owned(), product(self.deviations.t(), mixed.view()))
    }

    pub fn completion(&self, share: f64) -> Completion {
        let ([mut means, mut squares], spread) =
            ([(); 2].map(|()| Array1::zeros(self.scaled.len())), self.basis.pow2());
        for &(t, weight) in self.nodes.values.iter().filter(|node| node.1 > 0.0) {
            let (centres, variances) = self.at(t);
            let centres = centres.dot(&self.basis);
            squares.scaled_add(weight, &(centres.pow2() + variances.dot(&spread)));
            means.scaled_add(weight, &centres);
        }
        Completion {
            share,
            variances: (squares - means.pow2()).mapv(|variance: f64| variance.max(0.0)),
            means,
        }
    }
}

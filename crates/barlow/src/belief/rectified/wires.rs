//! The recognition weights `R = G S^-1` and lateral weights `M = G S^-1 G'` into a layer, worked out or learned.
//!
//! In units of the lower layer's noise, the local rules of section 7.4 are
//!
//! ```text
//! r_jk  +=  rate (y_j y_k - r_jk)      noise in the layer drives the one below through G       (25)
//! m_kl  +=  rate (y_k y_l - m_kl)      noise in the layer below drives this one through R      (24)
//! ```
//!
//! The paper's lateral weights are `-M`. Our rate is one over the number of steps so far.

use barlow_kernels::{
    Key, Streams,
    linalg::{Cholesky, gram, product},
};
use ndarray::{Array2, s};

use super::net::{Layer, Net};
use crate::{Error, Result, Run, model::Arrays};

/// Steps whose changes are added up before they are applied.
const BATCH: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Wires {
    pub recognition: Array2<f64>,
    pub lateral: Array2<f64>,
}

/// What a rule learns in `steps`, when `sources` units are noise. `products` sums its products of two states over a
/// batch of that noise, which has a column for each step.
fn hebbian(
    sources: usize,
    products: impl Fn(&Array2<f32>) -> Array2<f32> + Sync,
    steps: usize,
    key: Key,
    run: &Run,
) -> Result<Array2<f64>> {
    let mut weights = products(&Array2::zeros((sources, 1))).mapv(f64::from);
    let work = |batch: std::ops::Range<usize>| {
        let count = sources * batch.len();
        let noise = Streams::of(key.with(batch.start as u64)).normals(count).take(count).collect();
        Ok(products(&Array2::from_shape_vec((sources, batch.len()), noise).expect("sized to fit")))
    };
    run.for_blocks("learning connections", steps, BATCH, work, |batch, sums| {
        let (count, rate) = (batch.len() as f64, (batch.end as f64).recip());
        weights.zip_mut_with(&sums, |weight, &sum| *weight += rate * (f64::from(sum) - count * *weight));
    })?;
    Ok(weights)
}

impl Wires {
    fn computed(below: &Layer) -> Self {
        let lateral = gram((&below.weights / &below.variance.sqrt()).view());
        Self { recognition: &below.weights / &below.variance, lateral }
    }

    fn learned(below: &Layer, steps: usize, key: Key, run: &Run) -> Result<Self> {
        let ((units, states), sd) = (below.weights.dim(), below.variance.sqrt());
        let down = (&below.weights / &sd).mapv(|weight| weight as f32);
        let with_children =
            |noise: &Array2<f32>| product(noise.view(), product(noise.t(), down.view()).view());
        let recognition = hebbian(units, with_children, steps, key.named("recognition"), run)?;
        let up = recognition.mapv(|weight| weight as f32);
        let with_each_other = |noise: &Array2<f32>| gram(product(up.view(), noise.view()).view());
        let lateral = hebbian(states, with_each_other, steps, key.named("lateral"), run)?;
        Ok(Self { recognition: recognition / &sd, lateral })
    }
}

/// Those of every hidden layer.
#[derive(Clone, Debug)]
pub(super) struct Wiring(pub Vec<Wires>);

impl Wiring {
    pub fn computed(net: &Net) -> Self {
        Self(net.layers[..net.units.len()].iter().map(Wires::computed).collect())
    }

    pub fn learned(net: &Net, steps: usize, run: &Run) -> Result<Self> {
        let learn = |level: usize| {
            Wires::learned(&net.layers[level], steps, run.key("wires").with(level as u64), run)
        };
        (0..net.units.len()).map(learn).collect::<Result<_>>().map(Self)
    }

    /// Refuses lateral weights under which units could excite each other without end.
    pub fn check_stable(&self, net: &Net) -> Result<()> {
        for (level, Wires { lateral, .. }) in self.0.iter().enumerate() {
            let prior =
                Array2::from_diag(&net.layers[level + 1].variance.slice(s![..lateral.nrows()]).recip());
            let holds = |lateral: &Array2<f64>| Cholesky::new((&prior + lateral).view()).is_some();
            // Outputs that are never negative cannot turn inhibition into excitation.
            let excitation = || {
                Array2::from_shape_fn(lateral.dim(), |(j, k)| {
                    if j == k { lateral[(j, k)] } else { lateral[(j, k)].min(0.0) }
                })
            };
            let [low, high] = net.units[level].range();
            if !(high.is_finite() || holds(lateral) || (low == 0.0 && holds(&excitation()))) {
                let problem = "leaves lateral weights under which units could excite each other without end; use a longer one, or nonnegative";
                return Err(Error::option("lateral_radius", problem));
            }
        }
        Ok(())
    }

    pub fn save(&self, arrays: &mut Arrays) {
        for (level, wires) in self.0.iter().enumerate() {
            arrays.put(format!("recognition_weights.{level}"), wires.recognition.clone());
            arrays.put(format!("lateral.{level}"), wires.lateral.clone());
        }
    }

    pub fn load(arrays: &Arrays, net: &Net) -> Result<Self> {
        let load = |level: usize| {
            let (units, states) = net.layers[level].weights.dim();
            let lateral: Array2<f64> = arrays.get(&format!("lateral.{level}"), (units, units))?;
            if lateral != lateral.t() {
                return Err(Error::Model(format!("lateral.{level} must be symmetric")));
            }
            Ok(Wires {
                recognition: arrays.get(&format!("recognition_weights.{level}"), (units, states))?,
                lateral,
            })
        };
        (0..net.units.len()).map(load).collect::<Result<_>>().map(Self)
    }
}

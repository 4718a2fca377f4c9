//! A machine's energy in its natural parameters, in which a Gaussian unit adds `precision v^2 / 2`.

use std::ops::Range;

use barlow_kernels::{
    Key,
    binary::{ABSENT, Padded, Wiring},
};
use ndarray::{Array1, Array2, Axis};

use super::chains::Chains;
use crate::{
    Error, Result, Run,
    belief::stack::{Layers, MEMORY, chance, log_odds, widened},
    learn::anneal::cool,
};

/// In double precision, for sums over states.
pub(super) struct Energy {
    /// Between each layer and the next: with a row for each upper unit, and for each lower one.
    pub down: Vec<Array2<f64>>,
    pub up: Vec<Array2<f64>>,
    pub lateral: Vec<Option<Array2<f64>>>,
    pub biases: Vec<Array1<f64>>,
    pub precisions: Option<Array1<f64>>,
}

impl Energy {
    /// `joined` are the layers that have lateral weights.
    pub fn new(layers: &Layers, joined: Range<usize>) -> Result<Self> {
        let (mut down, mut biases) = (layers.weights.clone(), layers.biases.clone());
        let precisions = layers.variances.as_ref().map(|variances| variances.recip());
        if let Some(precisions) = &precisions {
            down[0] *= precisions;
            biases[1] -= &down[0].dot(&layers.biases[0]);
            biases[0] *= precisions;
        }
        let lateral = |(level, units): (usize, usize)| {
            let name = format!("lateral.{level}");
            if !joined.contains(&level) {
                return if layers.extras.has(&name) {
                    Err(Error::Model(format!("{name} joins Gaussian units, which cannot be")))
                } else {
                    Ok(None)
                };
            }
            let weights = layers.extras.get(&name, (units, units))?;
            if weights != weights.t() || weights.diag().iter().any(|&weight| weight != 0.0) {
                return Err(Error::Model(format!("{name} must be symmetric, with zeros on its diagonal")));
            }
            Ok(Some(weights))
        };
        let lateral = layers.sizes().into_iter().enumerate().map(lateral).collect::<Result<_>>()?;
        Ok(Self {
            up: down.iter().map(|weights| weights.t().as_standard_layout().into_owned()).collect(),
            down,
            lateral,
            biases,
            precisions,
        })
    }

    pub fn write(mut self, layers: &mut Layers) {
        if let Some(precisions) = &self.precisions {
            self.biases[0] /= precisions;
            let heard = self.down[0].dot(&self.biases[0]);
            self.biases[1] += &heard;
            self.down[0] /= precisions;
        }
        for (level, weights) in self.lateral.into_iter().enumerate() {
            weights.into_iter().for_each(|weights| layers.extras.put(format!("lateral.{level}"), weights));
        }
        (layers.weights, layers.biases, layers.variances) =
            (self.down, self.biases, self.precisions.map(|precisions| precisions.recip()));
    }
}

/// The same in single precision, for sampling.
pub(super) struct Machine {
    pub down: Vec<Wiring>,
    pub up: Vec<Wiring>,
    pub lateral: Vec<Option<Wiring>>,
    pub biases: Vec<Padded>,
    pub precisions: Option<Vec<f32>>,
    /// Each unit's mean. Annealing starts from independent units that have them.
    pub means: Vec<Vec<f32>>,
}

impl Machine {
    pub fn new(energy: &Energy, layers: &Layers) -> Result<Self> {
        let padded = |weights: &Array2<f64>| Wiring::from(Padded::of(weights.view()));
        let means = |(level, biases): (usize, &Array1<f64>)| {
            let is_gaussian = level == 0 && energy.precisions.is_some();
            layers.recall(
                &format!("means.{level}"),
                biases.iter().map(|&bias| if is_gaussian { bias } else { chance(bias) } as f32).collect(),
            )
        };
        let mut machine = Self {
            down: energy.down.iter().map(padded).collect(),
            up: energy.up.iter().map(padded).collect(),
            lateral: energy.lateral.iter().map(|weights| weights.as_ref().map(padded)).collect(),
            biases: energy
                .biases
                .iter()
                .enumerate()
                .map(|(level, biases)| layers.padded(level, biases))
                .collect(),
            precisions: energy
                .precisions
                .as_ref()
                .map(|precisions| precisions.iter().map(|&x| x as f32).collect()),
            means: layers.biases.iter().enumerate().map(means).collect::<Result<_>>()?,
        };
        if !layers.extras.has(&format!("{MEMORY}means.0")) {
            // A start that is far from the machine's own states would flatter its likelihood.
            let mut pilots = Chains::fresh(&machine, None, 64, Key::new(0));
            cool(&mut pilots, 200, &Run::seeded(0))?;
            let means = |states: &Padded| {
                (states.wide().sum_axis(Axis(0)) / 64.0).iter().map(|&mean| mean as f32).collect()
            };
            machine.means = pilots.states.iter().map(means).collect();
        }
        Ok(machine)
    }

    pub fn energy(&self) -> Energy {
        Energy {
            down: self.up.iter().map(|weights| weights.exact.transposed().wide()).collect(),
            up: self.up.iter().map(|weights| weights.exact.wide()).collect(),
            lateral: self
                .lateral
                .iter()
                .map(|weights| weights.as_ref().map(|weights| weights.exact.wide()))
                .collect(),
            biases: self.biases.iter().map(|biases| widened(biases.row(0))).collect(),
            precisions: self.precisions.as_deref().map(widened),
        }
    }

    pub fn is_gaussian(&self, level: usize) -> bool {
        level == 0 && self.precisions.is_some()
    }

    pub fn is_full(&self) -> bool {
        self.lateral.iter().any(Option::is_some)
    }

    /// Whether the hidden units are independent, given the data.
    pub fn is_restricted(&self) -> bool {
        self.up.len() == 1 && !self.is_full()
    }

    /// The biases of one layer where annealing starts. Gaussian units have unit variance there.
    pub fn base(&self, level: usize) -> Padded {
        let means = widened(&self.means[level]);
        if self.is_gaussian(level) {
            return Padded::single(means.view(), 0.0);
        }
        Padded::single(means.mapv(|mean| log_odds(mean.clamp(1e-3, 1.0 - 1e-3))).view(), ABSENT)
    }
}

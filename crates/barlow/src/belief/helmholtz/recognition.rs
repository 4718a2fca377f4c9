//! The recognition weights, and their weighted guesses at a row's causes.

use barlow_kernels::{
    Streams,
    binary::{ABSENT, Padded, draw, log_chance, logistic},
};

use crate::{
    Result,
    belief::{
        logistic::{Generative, Link, States},
        stack::{Layers, widened},
    },
};

pub(in crate::belief) struct Recognition {
    /// Into each hidden layer.
    pub links: Vec<Link>,
}

/// Several guesses for each row, one after another.
#[derive(Default)]
pub(in crate::belief) struct Particles {
    /// The hidden layers.
    pub states: Vec<Padded>,
    /// The recognition log-odds of each. A row's guesses share those of the lowest.
    pub upward: Vec<Padded>,
    /// What drives every layer but the top in the generative net.
    pub downward: Vec<Padded>,
}

impl Recognition {
    pub fn new(layers: &Layers) -> Result<Self> {
        let link = |level| {
            let (weights, biases) = layers.recognition(level)?;
            Ok(Link {
                weights: Padded::of(weights.view()).transposed().into(),
                biases: Padded::single(biases.view(), ABSENT),
            })
        };
        Ok(Self { links: (0..layers.weights.len()).map(link).collect::<Result<_>>()? })
    }

    pub fn write(&self, layers: &mut Layers) {
        for (level, link) in self.links.iter().enumerate() {
            layers.set_recognition(
                level,
                link.weights.exact.transposed().wide(),
                widened(link.biases.row(0)),
            );
        }
    }

    pub fn lowest_chances(&self, rows: &Padded) -> Padded {
        let mut chances = self.links[0].drive(&States::new(rows, 1));
        logistic(&mut chances);
        chances
    }

    /// `count` guesses for each row that is `seen`. `impose` may overwrite some in each layer.
    pub fn propose(
        &self,
        net: &Generative,
        seen: &States,
        count: usize,
        streams: &mut [Streams],
        impose: impl Fn(usize, &mut Padded),
    ) -> Particles {
        let (mut all, mut below) = (Particles::default(), None);
        for (level, link) in self.links.iter().enumerate() {
            let upward = link.drive(below.as_ref().unwrap_or(seen));
            let mut states = draw(&upward, if level == 0 { count } else { 1 }, streams);
            impose(level, &mut states);
            all.downward.push(net.links[level].drive(below.insert(States::new(&states, count))));
            all.states.push(states);
            all.upward.push(upward);
        }
        all
    }
}

impl Particles {
    /// Each guess's `ln p(x, h) - ln q(h | x)`.
    pub fn log_weights(&self, net: &Generative, rows: &Padded) -> Vec<f32> {
        let mut sums = net.log_likelihood(&self.downward[0], rows);
        let priors = self.downward[1..].iter().chain([&net.links[net.depth()].biases]);
        for ((states, upward), downward) in self.states.iter().zip(&self.upward).zip(priors) {
            let ratios = log_chance(downward, states).into_iter().zip(log_chance(upward, states));
            sums.iter_mut().zip(ratios).for_each(|(sum, (generated, guessed))| *sum += generated - guessed);
        }
        sums
    }
}

//! The generative net in single precision.

use barlow_kernels::{
    Streams,
    binary::{Padded, Sparse, Wiring, draw, log_chance},
    vectorised,
};

use crate::belief::stack::{Layers, gaussian_log_density, jitter};

/// The states of one layer, as lists. Where several rows are alike, only their differences are listed.
pub(in crate::belief) struct States {
    /// A row for each group.
    pub common: Sparse,
    /// The size of a group, and what each of its rows adds to the common one.
    changes: Option<(usize, Sparse)>,
}

impl States {
    pub fn new(states: &Padded, group: usize) -> Self {
        if group < 3 {
            return Self { common: Sparse::of(states), changes: None };
        }
        let mut majority = Padded::zeros(states.rows() / group, states.columns());
        vectorised(
            #[inline(always)]
            || {
                for row in 0..states.rows() {
                    majority
                        .row_mut(row / group)
                        .iter_mut()
                        .zip(states.row(row))
                        .for_each(|(sum, state)| *sum += state);
                }
                majority.flat_mut().iter_mut().for_each(|sum| *sum = f32::from(2.0 * *sum > group as f32));
            },
        );
        Self { common: Sparse::of(&majority), changes: Some((group, Sparse::changes(&majority, states))) }
    }
}

/// What drives one layer.
#[derive(Clone)]
pub(in crate::belief) struct Link {
    /// A row for each input.
    pub weights: Wiring,
    pub biases: Padded,
}

impl Link {
    /// The log-odds, or a Gaussian layer's means, for each row of `inputs`.
    pub fn drive(&self, inputs: &States) -> Padded {
        let mut sums = self.biases.repeated(inputs.common.rows());
        self.weights.add_to(&inputs.common, &mut sums);
        let Some((group, changes)) = &inputs.changes else { return sums };
        let mut sums = sums.repeated(*group);
        self.weights.add_to(changes, &mut sums);
        sums
    }
}

#[derive(Clone)]
pub(in crate::belief) struct Generative {
    /// Into each layer, from the data upwards. The last has no inputs.
    pub links: Vec<Link>,
    pub variances: Option<Vec<f32>>,
}

impl Generative {
    pub fn new(layers: &Layers) -> Self {
        let link = |(level, biases): (usize, &ndarray::Array1<f64>)| Link {
            weights: layers
                .weights
                .get(level)
                .map_or_else(|| Padded::zeros(0, biases.len()), |weights| Padded::of(weights.view()))
                .into(),
            biases: layers.padded(level, biases),
        };
        Self {
            links: layers.biases.iter().enumerate().map(link).collect(),
            variances: layers
                .variances
                .as_ref()
                .map(|variances| variances.iter().map(|&x| x as f32).collect()),
        }
    }

    /// The number of hidden layers.
    pub fn depth(&self) -> usize {
        self.links.len() - 1
    }

    /// Draws of the hidden layers from the prior, lowest first, with their lists.
    pub fn imagine(&self, count: usize, streams: &mut [Streams]) -> (Vec<Padded>, Vec<States>) {
        let (mut states, mut lists) = (Vec::new(), Vec::new());
        for link in self.links[1..].iter().rev() {
            let drawn = match lists.first() {
                Some(above) => draw(&link.drive(above), 1, streams),
                None => draw(&link.biases, count, streams),
            };
            lists.insert(0, States::new(&drawn, 1));
            states.insert(0, drawn);
        }
        (states, lists)
    }

    /// Draws of every layer, the data too.
    pub fn dream(&self, count: usize, streams: &mut [Streams]) -> (Vec<Padded>, Vec<States>) {
        let (mut states, mut lists) = self.imagine(count, streams);
        let means = self.links[0].drive(&lists[0]);
        let data = match &self.variances {
            Some(variances) => jitter(means, variances, streams),
            None => draw(&means, 1, streams),
        };
        lists.insert(0, States::new(&data, 1));
        states.insert(0, data);
        (states, lists)
    }

    /// The log-probability of the observed values under each row of `drives`. A row of data serves equally many.
    pub fn log_likelihood(&self, drives: &Padded, rows: &Padded) -> Vec<f32> {
        match &self.variances {
            Some(variances) => gaussian_log_density(drives, variances, rows),
            None => log_chance(drives, rows),
        }
    }
}

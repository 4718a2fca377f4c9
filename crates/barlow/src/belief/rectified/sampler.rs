//! A net, laid out for sampling with a chain in each lane.

use std::sync::OnceLock;

use barlow_kernels::{Children, Couplings, Key, Lanes, LayerState, Rivals, Streams, Weights};
use ndarray::{Array2, ArrayView1, ArrayView2};

use super::{
    Unit,
    gaps::Visible,
    net::Net,
    wires::{Wires, Wiring},
};
use crate::{model::Move, prepare::Preparation};

/// `matrix * inputs + offset`, in every lane.
pub(super) struct Affine {
    weights: Weights,
    offset: Vec<f32>,
}

impl Affine {
    pub fn new(matrix: ArrayView2<f64>, offset: ArrayView1<f64>) -> Self {
        Self { weights: Weights::new(matrix), offset: offset.iter().map(|&x| x as f32).collect() }
    }

    pub fn apply(&self, inputs: &[Lanes], outputs: &mut Vec<Lanes>) {
        outputs.resize(self.offset.len(), Lanes::default());
        self.weights.apply(inputs, &self.offset, outputs);
    }

    pub fn of(&self, inputs: &[Lanes]) -> Vec<Lanes> {
        let mut outputs = Vec::new();
        self.apply(inputs, &mut outputs);
        outputs
    }
}

/// The three sets of connections into a hidden layer (section 7.3).
pub(super) struct Hidden {
    pub top_down: Affine,
    pub bottom_up: Affine,
    pub lateral: Couplings,
    rivals: OnceLock<Rivals>,
    children: OnceLock<Children>,
}

/// What is in a [`OnceLock`] is made when it is first needed.
pub(super) struct Sampler<'a> {
    pub net: Net,
    pub preparation: &'a Preparation,
    pub wiring: Wiring,
    pub hidden: Vec<Hidden>,
    /// The root `L` of the Markov field over the lowest hidden layer, while there is one.
    pub field: Option<Affine>,
    prediction: OnceLock<Affine>,
    visible: OnceLock<Visible>,
}

impl<'a> Sampler<'a> {
    pub fn new(net: Net, preparation: &'a Preparation) -> Self {
        Self::wired(Wiring::computed(&net), net, preparation)
    }

    pub fn wired(wiring: Wiring, net: Net, preparation: &'a Preparation) -> Self {
        let connect = |(level, Wires { recognition, lateral }): (usize, &Wires)| {
            let (below, own) = (&net.layers[level], &net.layers[level + 1]);
            let sd = own.variance.iter().map(|variance| variance.sqrt() as f32).collect();
            Hidden {
                top_down: Affine::new(own.weights.t(), own.bias.view()),
                bottom_up: Affine::new(recognition.view(), (-recognition.dot(&below.bias)).view()),
                lateral: Couplings::new(net.activations[level].clone(), sd, lateral.view()),
                rivals: OnceLock::new(),
                children: OnceLock::new(),
            }
        };
        let hidden = wiring.0.iter().enumerate().map(connect).collect();
        Self {
            net,
            preparation,
            wiring,
            hidden,
            field: None,
            prediction: OnceLock::new(),
            visible: OnceLock::new(),
        }
    }

    /// From the lowest hidden outputs to the mean of the modelled values.
    pub fn prediction(&self) -> &Affine {
        let data = &self.net.layers[0];
        self.prediction.get_or_init(|| Affine::new(data.weights.t(), data.bias.view()))
    }

    pub fn visible(&self) -> &Visible {
        self.visible.get_or_init(|| Visible::new(&self.net.layers[0], self.preparation.rotation()))
    }

    /// A hidden layer's pairs of rivals, unless it has gates.
    pub fn rivals(&self, level: usize) -> Option<&Rivals> {
        let Hidden { lateral, rivals, .. } = &self.hidden[level];
        let find = || Rivals::new(self.wiring.0[level].lateral.view(), lateral.sd());
        (!lateral.activation().has_gates()).then(|| rivals.get_or_init(find))
    }

    /// A hidden layer's weights to its children, if it has no gates and they can be silent.
    pub fn children(&self, level: usize) -> Option<&Children> {
        let (Hidden { lateral, children, .. }, below) =
            (&self.hidden[level], &self.hidden[level.checked_sub(1)?].lateral);
        let lay_out = || Children::new(self.net.layers[level].weights.view(), below);
        (!lateral.activation().has_gates() && below.activation().is_flat_below_zero())
            .then(|| children.get_or_init(lay_out))
    }

    /// Plain sweeps give the most draws a second, unless an upper unit is a switch. Its children then hold it fast.
    pub fn usual_moves(&self) -> &'static [Move] {
        if self.net.units[1..].contains(&Unit::Probit) { &[Move::Collapse] } else { &[] }
    }

    pub fn silent_layers(&self) -> Vec<LayerState> {
        self.hidden.iter().map(|layer| layer.lateral.silent()).collect()
    }

    /// A draw of every hidden unit from the prior, in each lane.
    pub fn imagine(&self, streams: &mut Streams) -> Vec<LayerState> {
        let mut layers = self.silent_layers();
        for (level, hidden) in self.hidden.iter().enumerate().rev() {
            let means = hidden.top_down.of(outputs_above(&layers, level));
            let LayerState { states, outputs } = &mut layers[level];
            *states = scattered(means, hidden.lateral.sd().iter().copied(), streams);
            hidden.lateral.activation().apply(states, outputs);
        }
        layers
    }

    /// A draw of the modelled values, given the hidden layers.
    pub fn dream(&self, layers: &[LayerState], streams: &mut Streams) -> Vec<Lanes> {
        let sd = self.net.layers[0].variance.iter().map(|variance| variance.sqrt() as f32);
        scattered(self.prediction().of(&layers[0].outputs), sd, streams)
    }
}

/// Gaussian draws about these means.
pub(super) fn scattered(
    mut means: Vec<Lanes>,
    sd: impl Iterator<Item = f32>,
    streams: &mut Streams,
) -> Vec<Lanes> {
    let mut noise = vec![Lanes::default(); means.len()];
    streams.fill_normal(&mut noise);
    for ((mean, noise), sd) in means.iter_mut().zip(noise).zip(sd) {
        *mean = Lanes::from_fn(|lane| mean[lane] + sd * noise[lane]);
    }
    means
}

pub(super) fn outputs_above(layers: &[LayerState], level: usize) -> &[Lanes] {
    layers.get(level + 1).map_or(&[], |layer| &layer.outputs)
}

/// Independent streams for all lanes, from one key.
pub(super) fn lane_streams(key: Key) -> Streams {
    Streams::new(|lane| key.with(lane as u64))
}

/// Each row in so many neighbouring lanes. Lanes past the last row get zeros.
pub(super) fn to_lanes(rows: ArrayView2<f64>, copies: usize) -> Vec<Lanes> {
    let mut columns = vec![Lanes::default(); rows.ncols()];
    for (row, values) in rows.outer_iter().enumerate() {
        for (lanes, &value) in columns.iter_mut().zip(values) {
            lanes[row * copies..][..copies].fill(value as f32);
        }
    }
    columns
}

/// The first lanes, as rows.
pub(super) fn to_rows(columns: &[Lanes], count: usize) -> Array2<f64> {
    Array2::from_shape_fn((count, columns.len()), |(lane, column)| columns[column][lane].into())
}

//! What both learners do with a block of rows: run its chains, and read off a draw of every unit.

use barlow_kernels::{Key, LANES, Lanes};
use ndarray::{Array1, Array2, Axis};

use super::{
    chains::{Chains, Tile},
    guess::Guesser,
    sampler::{Sampler, lane_streams},
};
use crate::{
    Result, Run,
    learn::{Block, Score},
};

/// A chain that starts from a guess needs this many times less warming up.
const GUESS_SAVING: usize = 4;

/// A block's rows and their chains.
pub(super) struct Visited {
    tiles: Vec<Tile>,
    weights: Array1<f64>,
    /// Sweeps of warm-up that are still owed.
    warm_up: Option<usize>,
}

/// One layer's states and their causes, with a column for each row, times the root of its weight.
pub(super) struct LayerDraw {
    /// The outputs of the layer above, and then a constant 1 for the bias.
    pub causes: Array2<f32>,
    pub states: Array2<f32>,
}

impl Visited {
    pub fn new(sampler: &Sampler, block: Block, warm_up: usize) -> Self {
        let modelled = sampler.preparation.project(block.standard.view());
        let tiles =
            block.standard.axis_chunks_iter(Axis(0), LANES).zip(modelled.axis_chunks_iter(Axis(0), LANES));
        let tiles = tiles.map(|(standard, modelled)| Tile::new(sampler, standard, modelled, 1)).collect();
        Self { tiles, weights: block.weights, warm_up: Some(warm_up) }
    }

    /// Runs `sweeps` more, and returns the last one's draw of each layer. New chains on whole rows start from the
    /// guess, if there is one, and then need only a share of their warm-up.
    ///
    /// The score is `ln p(x, y) - sum_j ln p(y_j | rest)`. A joint entropy is at least the sum of the
    /// conditional ones, so in equilibrium its mean is a lower bound on `ln p(x)`.
    pub fn advance(
        &mut self,
        sampler: &Sampler,
        guesser: Option<&Guesser>,
        sweeps: usize,
        key: Key,
        mut score: Option<&mut Score>,
        run: &Run,
    ) -> Result<Vec<LayerDraw>> {
        let (roots, warm_up) = (self.weights.mapv(|weight| weight.sqrt() as f32), self.warm_up.take());
        let blank = |layer: &super::net::Layer| {
            let mut causes = Array2::zeros((layer.weights.nrows() + 1, roots.len()));
            causes.row_mut(layer.weights.nrows()).assign(&roots);
            LayerDraw { causes, states: Array2::zeros((layer.bias.len(), roots.len())) }
        };
        let mut draws: Vec<_> = sampler.net.layers.iter().map(blank).collect();

        for (index, tile) in self.tiles.iter_mut().enumerate() {
            let rows = index * LANES..roots.len().min((index + 1) * LANES);
            let guesser = guesser.filter(|_| tile.is_complete());
            let mut chains = Chains::new(sampler, tile, lane_streams(key.with(index as u64)))?;
            if let Some(sweeps) = warm_up {
                chains.begin(guesser, if guesser.is_some() { sweeps / GUESS_SAVING } else { sweeps }, run)?;
            }
            chains.advance(sweeps - 1, run)?;
            let mut surprise = score.is_some().then(Lanes::default);
            chains.sweep_heeding(1.0, surprise.as_mut());
            let visible = chains.completed();
            if let (Some(score), Some(surprise)) = (&mut score, surprise) {
                for ((row, joint), surprise) in rows.clone().zip(chains.log_joint(&visible)).zip(surprise.0) {
                    score.sum += self.weights[row] * (joint + f64::from(surprise));
                    score.weight += self.weights[row];
                }
            }

            let roots = &roots.as_slice().expect("contiguous")[rows.clone()];
            let copy = |from: &[Lanes], to: &mut Array2<f32>| {
                for (lanes, to) in from
                    .iter()
                    .zip(to.as_slice_mut().expect("contiguous").chunks_exact_mut(self.weights.len()))
                {
                    to[rows.clone()]
                        .iter_mut()
                        .zip(lanes.iter().zip(roots))
                        .for_each(|(to, (value, root))| *to = value * root);
                }
            };
            copy(&visible, &mut draws[0].states);
            for (level, layer) in chains.tile.layers.iter().enumerate() {
                copy(&layer.outputs, &mut draws[level].causes);
                copy(&layer.states, &mut draws[level + 1].states);
            }
        }
        Ok(draws)
    }
}

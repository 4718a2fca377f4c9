//! A weight matrix applied to every lane alike.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::ArrayView2;

use crate::{Lanes, vector::PARTS};

/// Outputs summed together: enough independent sums to keep the multipliers busy, in few enough
/// registers for AVX2.
pub(crate) const PANEL: usize = 4;

/// A matrix laid out for [`Weights::apply`].
#[derive(Clone, Debug)]
pub struct Weights {
    inputs: usize,
    panels: Vec<[f32; PANEL]>,
}

impl Weights {
    /// Packs a matrix with a row for each output.
    pub fn new(matrix: ArrayView2<f64>) -> Self {
        let inputs = matrix.ncols();
        let mut panels = vec![[0.0; PANEL]; matrix.nrows().div_ceil(PANEL) * inputs];
        for (output, row) in matrix.outer_iter().enumerate() {
            for (packed, &weight) in panels[output / PANEL * inputs..].iter_mut().zip(row) {
                packed[output % PANEL] = weight as f32;
            }
        }
        Self { inputs, panels }
    }

    /// `outputs = matrix * inputs + offsets` in every lane.
    pub fn apply(&self, inputs: &[Lanes], offsets: &[f32], outputs: &mut [Lanes]) {
        assert_eq!((inputs.len(), offsets.len()), (self.inputs, outputs.len()));
        dispatch!(Level::new(), simd => {
            for (index, (outputs, offsets)) in outputs.chunks_mut(PANEL).zip(offsets.chunks(PANEL)).enumerate() {
                let sums = self.panel_product(simd, index, inputs);
                for ((output, &offset), sum) in outputs.iter_mut().zip(offsets).zip(&sums) {
                    output.store(sum.load(simd) + offset);
                }
            }
        });
    }

    /// The weights from every input to the outputs of one panel.
    #[inline(always)]
    pub(crate) fn panel(&self, index: usize) -> &[[f32; PANEL]] {
        &self.panels[index * self.inputs..][..self.inputs]
    }

    #[inline(always)]
    pub(crate) fn panel_product<S: Simd>(&self, simd: S, index: usize, inputs: &[Lanes]) -> [Lanes; PANEL] {
        let mut product = [Lanes::default(); PANEL];
        for part in 0..PARTS {
            let mut sums = [f32x16::splat(simd, 0.0); PANEL];
            for (weights, input) in self.panel(index).iter().zip(inputs) {
                let input = input.load_part(simd, part);
                for (sum, &weight) in sums.iter_mut().zip(weights) {
                    *sum = input.mul_add(weight, *sum);
                }
            }
            for (lanes, sum) in product.iter_mut().zip(sums) {
                lanes.store_part(part, sum);
            }
        }
        product
    }
}

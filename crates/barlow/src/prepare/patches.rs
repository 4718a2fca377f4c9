//! Cutting patches and windows, and putting them back, apart from any model.

use ndarray::{Array2, Array4, ArrayView2};

use super::Preprocessing;
use crate::{
    Data, Error, Key, Result,
    data::{Rows, Sampling},
    model::{check_result_size, options::Declared},
};

impl Preprocessing {
    /// The raw rows that `patch`, `window`, `stride` and `colour` cut from `data`, in order.
    pub fn patches(&self, data: &Data) -> Result<Array2<f64>> {
        let rows = self.cut(data, Sampling::Tiled)?;
        check_result_size(rows.len(), rows.width())?;
        Ok(rows.read(&(0..rows.len()).collect::<Vec<_>>()))
    }

    /// `count` such rows, from different positions drawn at random.
    pub fn random_patches(&self, data: &Data, count: usize, seed: u64) -> Result<Array2<f64>> {
        let rows = self.cut(data, Sampling::Overlapping)?;
        check_result_size(count, rows.width())?;
        if count > rows.len() {
            return Err(Error::Data(format!(
                "{count} patches were asked for, and there are only {}",
                rows.len()
            )));
        }
        let mut rng = Key::new(seed).named("patches").rng();
        Ok(rows.read(&rand::seq::index::sample(&mut rng, rows.len(), count).into_vec()))
    }

    /// The inverse of [`Self::patches`]: arrays like those of `data`, with axes of frame, height, width
    /// and channel. Where patches overlap, it takes their mean.
    pub fn assemble(&self, patches: ArrayView2<f64>, like: &Data) -> Result<Vec<Array4<f64>>> {
        self.cut(like, Sampling::Tiled)?.assemble(patches)
    }

    fn cut<'a>(&self, data: &'a Data, sampling: Sampling) -> Result<Rows<'a>> {
        self.check()?;
        Rows::new(data, self, sampling, None)
    }
}

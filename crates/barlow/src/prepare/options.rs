//! The preprocessing options that every model takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What is done to raw data before a model sees it, in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Preprocessing {
    /// Learn from square patches of this many pixels a side, cut from images as they are needed.
    #[schemars(range(min = 1, max = 256))]
    pub patch: Option<usize>,
    /// The height and width of the picture that each row holds, if it is one.
    #[schemars(inner(range(min = 1, max = 65_536)))]
    pub image_shape: Option<Vec<usize>>,
    /// Take ln(x + c) of every value, where c is a hundredth of the training data's mean.
    pub log: bool,
    /// Subtract each row's own mean, and treat it as independent of the rest of the row.
    pub remove_mean: bool,
    /// Decorrelate the columns and give every direction the same variance.
    pub whiten: bool,
    /// When whitening, model only this many of the strongest directions. Auto means all, or for
    /// patches 4/9 of them, since the finest detail of photographs is mostly noise.
    #[schemars(range(min = 1, max = 4096), extend("auto" = true))]
    pub whiten_dims: Option<usize>,
}

impl Preprocessing {
    pub(crate) fn check(&self) -> Result<()> {
        if self.whiten_dims.is_some() && !self.whiten {
            return Err(Error::option("whiten_dims", "applies only with whiten"));
        }
        match (&self.image_shape, self.patch) {
            (Some(shape), _) if shape.len() != 2 => {
                Err(Error::option("image_shape", "must be a height and a width"))
            }
            (Some(shape), Some(side)) if *shape != [side, side] => {
                Err(Error::option("image_shape", "must agree with patch"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn most_directions(&self) -> usize {
        let for_patches = self.patch.filter(|_| self.whiten).map(|side| (4 * side * side).div_ceil(9));
        self.whiten_dims.or(for_patches).unwrap_or(usize::MAX)
    }

    /// Whether each modelled value mixes many raw ones.
    pub(crate) fn rotates(&self) -> bool {
        self.whiten || self.remove_mean
    }
}

//! The preprocessing options that every model takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, model::options::Declared};

/// A way to whiten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Whitening {
    /// Along the principal components, strongest first.
    Pca,
    /// Then turned back, so that each value stays as like its own column as it can.
    Zca,
    /// Olshausen and Field's fixed filter for images, f exp(-(f / 0.4)^4) at f cycles a pixel.
    OlshausenField,
}

/// What is done to raw data before a model sees it, in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Preprocessing {
    /// Learn from square patches of this many pixels a side, cut from images as they are needed.
    #[schemars(range(min = 1, max = 256))]
    pub patch: Option<usize>,
    /// Learn from runs of this many time steps: frames of a video, samples of a sound or rows of a table.
    #[schemars(range(min = 1, max = 65_536))]
    pub window: Option<usize>,
    /// The step from one patch or window to the next, up to its size. Auto learns from every position,
    /// and otherwise tiles.
    #[schemars(range(min = 1, max = 65_536), extend("auto" = true))]
    pub stride: Option<usize>,
    /// Keep the channels of colour images, rather than turn them grey.
    pub colour: bool,
    /// The height and width of the picture that each row holds, if it is one.
    #[schemars(inner(range(min = 1, max = 65_536)))]
    pub image_shape: Option<Vec<usize>>,
    /// Take ln(x + c) of every value, where c is a hundredth of the training data's mean.
    pub log: bool,
    /// Scale each column to unit variance, even where columns share their units, as pixels do.
    pub standardize: bool,
    /// Subtract each row's own mean, and treat it as independent of the rest of the row.
    pub remove_mean: bool,
    /// Decorrelate the columns and give every direction the same variance.
    pub whiten: bool,
    /// How to whiten; giving it turns whitening on. Auto means pca.
    #[schemars(extend("auto" = true))]
    pub whitening: Option<Whitening>,
    /// When whitening, model only this many directions. Auto means all, except that pca keeps 4/9 for
    /// patches, whose finest detail is mostly noise, and olshausen_field keeps up to 0.4 cycles a pixel.
    #[schemars(range(min = 1, max = 4096), extend("auto" = true))]
    pub whiten_dims: Option<usize>,
}

impl Declared for Preprocessing {
    fn check_together(&self) -> Result<()> {
        if self.whiten_dims.is_some() && self.whitens().is_none() {
            return Err(Error::option("whiten_dims", "applies only with whiten"));
        }
        if self.stride.is_some() && self.patch.or(self.window).is_none() {
            return Err(Error::option("stride", "applies only with patch or window"));
        }
        if let Some(stride) = self.stride.filter(|&stride| Some(stride) > self.patch.max(self.window)) {
            return Err(Error::option(
                "stride",
                format!("of {stride} would leave gaps; it can be at most the size of a patch or window"),
            ));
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
}

impl Preprocessing {
    pub(crate) fn whitens(&self) -> Option<Whitening> {
        self.whitening.or(self.whiten.then_some(Whitening::Pca))
    }

    /// Whether each modelled value mixes many raw ones.
    pub(crate) fn rotates(&self) -> bool {
        self.whitens().is_some() || self.remove_mean
    }
}

//! What a model knows of its data's form.

use serde::{Deserialize, Serialize};

use super::Binary;
use crate::{Encoding, data::label};

/// The shape and names of a model's data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    /// Values in a raw row.
    pub columns: usize,
    /// The names of the values in one time step, if the training data had any.
    pub column_names: Option<Vec<String>>,
    /// Time steps in a row.
    pub window: usize,
    /// The height and width of a time step's picture, if it is one.
    pub image_shape: Option<[usize; 2]>,
    /// How the training files stored their samples, if they were images or sound.
    pub encoding: Option<Encoding>,
    /// The `c` of `ln(x + c)`, if logarithms are taken.
    pub log_offset: Option<f64>,
    /// How values become 0 and 1, if they must.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary: Option<Binary>,
    /// Values in a row as the model sees it.
    pub modelled: usize,
    /// The logarithm of the factor by which whitening and mean removal change volumes.
    pub log_volume: f64,
    /// What turns the mean log density of modelled training rows into that of the raw ones.
    pub log_density: f64,
}

impl Layout {
    /// A row's time steps, height, width and channels. A step that is no picture is one pixel.
    pub fn row_shape(&self) -> [usize; 4] {
        let [height, width] = self.image_shape.unwrap_or([1, 1]);
        [self.window, height, width, self.columns / (self.window * height * width)]
    }

    /// A name for every value in a row. In a window, each carries its time step, as in `pupil_t3`.
    pub fn value_names(&self) -> Option<Vec<String>> {
        let names = self.column_names.as_ref()?;
        let named = |step| {
            names
                .iter()
                .map(move |name| if self.window > 1 { format!("{name}_t{step}") } else { name.clone() })
        };
        Some((1..=self.window).flat_map(named).collect())
    }

    pub(crate) fn column_label(&self, column: usize) -> String {
        label("column", self.value_names().as_deref(), column)
    }

    pub(super) fn is_consistent(&self) -> bool {
        let [height, width] = self.image_shape.unwrap_or([1, 1]);
        let pixels = self.window.saturating_mul(height).saturating_mul(width);
        self.columns.is_multiple_of(pixels)
            && self
                .column_names
                .as_ref()
                .is_none_or(|names| names.len().checked_mul(self.window) == Some(self.columns))
    }
}

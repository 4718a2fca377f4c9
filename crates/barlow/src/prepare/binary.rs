//! Data for binary units.

use barlow_kernels::vectorised;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::{Data, Error, Result};

/// How raw values become 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binary {
    /// Values above this are 1. Without it, values must lie from 0 to 1, and count as the chance of a 1.
    pub threshold: Option<f64>,
    /// What 0 and 1 stand for in samples and imputations: the mean training value on each side of the threshold.
    pub levels: [f64; 2],
}

impl Binary {
    /// With no data to go by.
    pub(crate) fn new(threshold: Option<f64>) -> Self {
        let off = threshold.filter(|threshold| !(0.0..1.0).contains(threshold)).unwrap_or(0.0);
        Self { threshold, levels: [off, off + 1.0] }
    }

    /// The raw mean of a unit that has this chance of being on.
    pub(super) fn raw(self, chance: f64) -> f64 {
        (1.0 - chance) * self.levels[0] + chance * self.levels[1]
    }

    /// For training data with this least and greatest value. It may give a notice.
    pub(super) fn check_range(self, low: f64, high: f64) -> Result<Option<String>> {
        let range = format!("the data runs from {low} to {high}");
        match self.threshold {
            None if low < 0.0 || high > 1.0 => Err(Error::Data(format!(
                "{range}, but binary units take values from 0 to 1; set binarize to a threshold, such as {}, or visible to gaussian",
                low.midpoint(high)
            ))),
            Some(threshold) if !(low..high).contains(&threshold) => {
                Ok(Some(format!("With binarize at {threshold}, every value is the same, as {range}.")))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn check(self, data: &Data) -> Result<()> {
        if self.threshold.is_some() {
            return Ok(());
        }
        data.refuse(
            |x| x.max(1.0 - x) > 1.0,
            "a model that was fitted without binarize takes values from 0 to 1",
        )
    }

    /// NaN stays.
    pub(super) fn applied(self, mut raw: Array2<f64>) -> Array2<f64> {
        if let (Some(threshold), Some(values)) = (self.threshold, raw.as_slice_mut()) {
            vectorised(
                #[inline(always)]
                || {
                    values
                        .iter_mut()
                        .for_each(|x| *x = if x.is_nan() { *x } else { f64::from(*x > threshold) })
                },
            );
        }
        raw
    }
}

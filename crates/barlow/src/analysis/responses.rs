//! The responses of a bank of filters, and the pairs of them that can be compared.
//!
//! ```text
//! levels[level][channel, step, y, x]
//! parent of (y, x) = (y H' / H, x W' / W), rounded down        in the next level, of H' x W'
//! ```
//!
//! A pyramid has a level for each scale and a channel for each orientation. A sound has one level, in which
//! each map is a single place.

use ndarray::{Array1, Array2, Array4, Axis};

use super::{Pyramid, refuse_unfit};
use crate::{Error, Result};

/// The most places that are compared, which is enough to measure a thousandth of a bit.
const MOST_COMPARED: usize = 100_000;

/// Places this near a map's edge also answer to the opposite edge, so they are not compared.
const MARGIN: usize = 6;

/// Filters' responses to one image, film or recording.
#[derive(Clone, Debug, PartialEq)]
pub struct Responses {
    /// Each in its standard layout.
    pub(super) levels: Vec<Array4<f64>>,
}

/// Two filters of a bank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pair {
    /// The level of the response.
    pub level: usize,
    /// Its channel.
    pub channel: usize,
    /// Where the given one lies.
    pub separation: Separation,
}

/// The way from one filter to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Separation {
    /// This many places to the right.
    Shift(usize),
    /// This many channels on, going round from the last to the first.
    Channels(usize),
    /// In the next level.
    #[default]
    Parent,
}

/// The place in a line of `coarse` places that lies over `place` in one of `fine`.
pub(super) fn parent_place(place: usize, fine: usize, coarse: usize) -> usize {
    if fine == 2 * coarse { place / 2 } else { place * coarse / fine }
}

impl Responses {
    /// From levels, finest first, with axes of channel, time step, row and column.
    pub fn new(levels: Vec<Array4<f64>>) -> Result<Self> {
        if levels.is_empty() || levels.iter().any(|level| level.is_empty()) {
            return Err(Error::Data("there are no responses".into()));
        }
        for (index, level) in levels.iter().enumerate() {
            let (name, steps) = (format!("scale {}", index + 1), levels[0].dim().1);
            if level.dim().1 != steps {
                return Err(Error::Data(format!(
                    "{name} has {} steps and scale 1 has {steps}",
                    level.dim().1
                )));
            }
            let (name, axes) = (
                if levels.len() > 1 { &name } else { "the responses" },
                ["channel", "step", "row", "column"],
            );
            refuse_unfit(name, level.view(), &axes[..if level.shape()[2..] == [1, 1] { 2 } else { 4 }])?;
        }
        let ordered = |level: Array4<f64>| {
            if level.is_standard_layout() { level } else { level.as_standard_layout().into_owned() }
        };
        Ok(Self { levels: levels.into_iter().map(ordered).collect() })
    }

    /// From a table with a row for each time step and a column for each channel.
    pub fn of_table(table: Array2<f64>) -> Result<Self> {
        Self::new(vec![table.reversed_axes().insert_axis(Axis(2)).insert_axis(Axis(3))])
    }

    /// From the pyramids of a film's frames, or of one image.
    pub fn of_pyramids(frames: &[Pyramid]) -> Result<Self> {
        let uneven = || Error::Data("the frames' pyramids differ in shape".into());
        let level = |scale: usize| {
            let bands: Option<Vec<_>> =
                frames.iter().map(|frame| Some(frame.bands.get(scale)?.view())).collect();
            ndarray::stack(Axis(1), &bands.ok_or_else(uneven)?).map_err(|_| uneven())
        };
        let scales = frames.iter().map(|frame| frame.bands.len()).max().unwrap_or(0);
        Self::new((0..scales).map(level).collect::<Result<_>>()?)
    }

    /// Each level, with axes of channel, time step, row and column.
    pub fn levels(&self) -> &[Array4<f64>] {
        &self.levels
    }

    /// The same, owned.
    pub fn into_levels(self) -> Vec<Array4<f64>> {
        self.levels
    }

    /// Whether each channel has a map of places, as in a pyramid.
    pub fn has_maps(&self) -> bool {
        self.levels[0].shape()[2..].iter().all(|&side| side > 1)
    }

    /// The given responses and the others, at up to 100,000 evenly spread places and times, away from the
    /// maps' edges.
    pub fn pair(&self, Pair { level, channel, separation }: Pair) -> Result<[Array1<f64>; 2]> {
        let absent = || Error::Data("the responses do not have that pair of filters".into());
        let own = self.levels.get(level).filter(|own| channel < own.dim().0).ok_or_else(absent)?;
        let (channels, steps, height, width) = own.dim();
        let (other, other_channel, shift) = match separation {
            Separation::Shift(places) => (Some(own), channel, places),
            Separation::Channels(apart) => (Some(own), (channel + apart % channels) % channels, 0),
            Separation::Parent => (self.levels.get(level + 1), channel, 0),
        };
        let other = other.filter(|other| other_channel < other.dim().0).ok_or_else(absent)?;
        let [top, left] = [height, width].map(|side| MARGIN.min(side / 8));
        let (rows, columns) = (height - 2 * top, (width - 2 * left).saturating_sub(shift));
        let (all, (_, _, other_height, other_width)) = (steps * rows * columns, other.dim());
        let count = all.min(MOST_COMPARED);
        let values = |index: usize| {
            let site = index * all / count;
            let (step, y, x) = (site / columns / rows, top + site / columns % rows, left + site % columns);
            let there = [parent_place(y, height, other_height), parent_place(x + shift, width, other_width)];
            (other[(other_channel, step, there[0], there[1])], own[(channel, step, y, x)])
        };
        let (given, response): (Vec<_>, Vec<_>) = (0..count).map(values).unzip();
        Ok([given.into(), response.into()])
    }
}

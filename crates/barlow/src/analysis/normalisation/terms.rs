//! What may predict the variance of a level's responses. In order:
//!
//! ```text
//! neighbours   response[channel, step, y + spacing dy, x + spacing dx]      dy and dx within the reach
//! parents      the next level's response[channel, step] over (y, x)
//! memories     root of the mean of response[channel, earlier steps, y, x]^2, weighted by exp(-age / span)
//! constant     1
//! ```

use std::ops::Range;

use ndarray::{Array1, Array2, Array4, ArrayView2, Axis, s};

use super::Pooling;
use crate::{
    Error, Result,
    analysis::{Responses, responses::parent_place},
    model::check_result_size,
};

/// The most terms in a pool, since learning needs a square matrix of them.
const MOST_TERMS: usize = 1024;

/// How many terms there are of each kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Census {
    pub channels: usize,
    /// Of the square of neighbours.
    pub side: usize,
    pub parents: usize,
    pub spans: usize,
}

impl Census {
    pub fn new(pooling: &Pooling, channels: usize, parents: Option<usize>) -> Result<Self> {
        let (side, parents) = (2 * pooling.reach.unwrap_or(0) + 1, parents.unwrap_or(0));
        let census = Self { channels, side, parents, spans: pooling.spans().len() };
        if census.len() > MOST_TERMS {
            return Err(Error::Data(format!(
                "{channels} channels would give each pool {} terms, and the most is {MOST_TERMS}; use fewer channels \
                 (a table has one in each column), less reach or less memory",
                census.len()
            )));
        }
        Ok(census)
    }

    pub fn neighbours(self) -> usize {
        self.channels * self.side * self.side
    }

    /// The terms that are linear in the signal.
    pub fn linear(self) -> usize {
        self.neighbours() + self.parents
    }

    pub fn len(self) -> usize {
        self.linear() + self.spans * self.channels + 1
    }

    /// The term that is a channel's own response.
    pub fn own(self, channel: usize) -> usize {
        channel * self.side * self.side + self.side * self.side / 2
    }
}

/// The terms at every site of a level. Sites count steps, rows and columns, in that order.
pub(super) struct Terms<'a> {
    pub census: Census,
    own: &'a Array4<f64>,
    parent: Option<&'a Array4<f64>>,
    spacing: usize,
    /// Axes of span and channel together, and site.
    memories: Array2<f64>,
}

fn by_site(level: &Array4<f64>) -> ArrayView2<'_, f64> {
    let channels = level.dim().0;
    level.view().into_shape_with_order((channels, level.len() / channels)).expect("in standard layout")
}

impl<'a> Terms<'a> {
    /// `energy` is each channel's usual square, which stands for its past at the first step.
    pub fn new(
        responses: &'a Responses,
        level: usize,
        pooling: &Pooling,
        energy: &Array1<f64>,
    ) -> Result<Self> {
        let (own, parent) = (&responses.levels[level], responses.levels.get(level + 1));
        let (channels, steps, height, width) = own.dim();
        let census = Census::new(pooling, channels, parent.map(|parent| parent.dim().0))?;
        let (places, distance) = (height * width, census.side / 2 * pooling.spacing);
        if distance >= height.min(width) {
            return Err(Error::option(
                "reach",
                format!(
                    "times spacing is {distance} places, which is too far for maps of {height} x {width}"
                ),
            ));
        }
        check_result_size(steps * places, census.spans * channels)?;
        let (mut memories, values) = (Array2::zeros((census.spans * channels, steps * places)), by_site(own));
        for (index, memory) in memories.outer_iter_mut().enumerate() {
            let (decay, channel) = ((-1.0 / pooling.spans()[index / channels]).exp(), index % channels);
            let past = values.row(channel).to_slice().expect("in order").chunks_exact(places);
            let (mut means, mut weight) = (vec![energy[channel]; places], 0.0);
            for (roots, past) in memory.into_slice().expect("in order").chunks_exact_mut(places).zip(past) {
                weight = decay * weight + 1.0;
                let share = 1.0 / weight;
                for ((root, mean), x) in roots.iter_mut().zip(&mut means).zip(past) {
                    *root = mean.sqrt();
                    *mean = (1.0 - share) * *mean + share * x * x;
                }
            }
        }
        Ok(Self { census, own, parent, spacing: pooling.spacing, memories })
    }

    /// A row for each channel.
    pub fn responses(&self) -> ArrayView2<'a, f64> {
        by_site(self.own)
    }

    /// A row for each term, and a column for each of these `sites`.
    pub fn read(&self, sites: Range<usize>) -> Array2<f64> {
        let (Census { side, .. }, (_, _, height, width)) = (self.census, self.own.dim());
        let mut terms = Array2::ones((self.census.len(), sites.len()));
        terms
            .slice_mut(s![self.census.linear()..self.census.len() - 1, ..])
            .assign(&self.memories.slice(s![.., sites.clone()]));
        if side == 1 && self.parent.is_none() {
            terms.slice_mut(s![..self.census.channels, ..]).assign(&self.responses().slice(s![.., sites]));
            return terms;
        }
        let (out, own) = (terms.as_slice_mut().expect("just made"), self.responses());
        let wrapped = |place: usize, offset: usize, length: usize| {
            (place + length + offset * self.spacing - side / 2 * self.spacing) % length
        };
        for line in sites.start / width..sites.end.div_ceil(width) {
            let (start, end) = (sites.start.max(line * width), sites.end.min((line + 1) * width));
            let (step, y, x) = (line / height, line % height, start % width);
            let mut outs = out
                .chunks_exact_mut(sites.len())
                .map(|term| &mut term[start - sites.start..end - sites.start]);
            for channel in own.axis_iter(Axis(0)).map(|channel| channel.to_slice().expect("in order")) {
                for dy in 0..side {
                    let row = &channel[(step * height + wrapped(y, dy, height)) * width..][..width];
                    for (dx, out) in (0..side).zip(&mut outs) {
                        let first = wrapped(x, dx, width);
                        let (before, after) = out.split_at_mut((width - first).min(end - start));
                        before.copy_from_slice(&row[first..first + before.len()]);
                        after.copy_from_slice(&row[..after.len()]);
                    }
                }
            }
            for (map, out) in self.parent.into_iter().flat_map(|parent| parent.outer_iter()).zip(outs) {
                let (_, high, wide) = map.dim();
                let row = map.slice(s![step, parent_place(y, height, high), ..]);
                out.iter_mut().zip(x..).for_each(|(out, x)| *out = row[parent_place(x, width, wide)]);
            }
        }
        terms
    }
}

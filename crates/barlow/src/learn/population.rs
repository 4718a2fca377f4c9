//! The rows that take part in learning.

use rand::RngExt;

use crate::{Key, data::Rows};

/// A heavier row is split into copies, so that no one draw can swamp a step.
const HEAVIEST: f64 = 2.0;

fn copies(weight: f64) -> f64 {
    (weight / HEAVIEST).ceil()
}

/// The rows of positive weight, with weights scaled to a mean of one.
pub(crate) struct Population<'a> {
    rows: &'a Rows<'a>,
    /// With an entry for each copy. `None` where every row takes part once.
    members: Option<Vec<usize>>,
    distinct: usize,
    mean_weight: f64,
    effective_len: f64,
}

impl<'a> Population<'a> {
    pub fn new(rows: &'a Rows<'a>) -> Self {
        if !rows.is_weighted() {
            return Self {
                rows,
                members: None,
                distinct: rows.len(),
                mean_weight: 1.0,
                effective_len: rows.len() as f64,
            };
        }
        let weights = || (0..rows.len()).map(|row| rows.weight(row));
        let (distinct, largest) =
            (weights().filter(|&weight| weight > 0.0).count(), weights().fold(0.0, f64::max));
        let mean_weight = weights().map(|weight| weight / largest).sum::<f64>() / distinct as f64 * largest;
        let relative = || weights().map(|weight| weight / mean_weight);
        let members = relative()
            .enumerate()
            .flat_map(|(row, weight)| std::iter::repeat_n(row, copies(weight) as usize))
            .collect();
        let effective_len = (distinct as f64).powi(2) / relative().map(|weight| weight * weight).sum::<f64>();
        Self { rows, members: Some(members), distinct, mean_weight, effective_len }
    }

    /// Rows, counting a split one once.
    pub fn distinct(&self) -> usize {
        self.distinct
    }

    pub fn rows(&self) -> &'a Rows<'a> {
        self.rows
    }

    pub fn len(&self) -> usize {
        self.members.as_ref().map_or(self.rows.len(), Vec::len)
    }

    /// How many equally weighted rows would say as much (Kish's formula).
    pub fn effective_len(&self) -> f64 {
        self.effective_len
    }

    /// The weight of each copy of a row.
    pub fn weight(&self, row: usize) -> f64 {
        let whole = self.rows.weight(row) / self.mean_weight;
        whole / copies(whole)
    }

    pub fn all(&self) -> Vec<usize> {
        self.members.clone().unwrap_or_else(|| (0..self.rows.len()).collect())
    }

    /// `count` rows, drawn with replacement.
    pub fn draw(&self, count: usize, key: Key) -> Vec<usize> {
        let mut rng = key.rng();
        let places = std::iter::repeat_with(|| rng.random_range(0..self.len())).take(count);
        places.map(|place| self.members.as_ref().map_or(place, |members| members[place])).collect()
    }
}

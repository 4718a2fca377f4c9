//! The rows that take part in learning.

use rand::RngExt;

use crate::{Key, data::Rows};

/// The rows of positive weight, with weights scaled to a mean of one.
pub(crate) struct Population<'a> {
    rows: &'a Rows<'a>,
    /// `None` where every row takes part.
    members: Option<Vec<usize>>,
    mean_weight: f64,
    effective_len: f64,
}

impl<'a> Population<'a> {
    pub fn new(rows: &'a Rows<'a>) -> Self {
        let mut population = Self { rows, members: None, mean_weight: 1.0, effective_len: rows.len() as f64 };
        if rows.is_weighted() {
            let members: Vec<usize> = (0..rows.len()).filter(|&row| rows.weight(row) > 0.0).collect();
            let count = members.len() as f64;
            let largest = members.iter().map(|&row| rows.weight(row)).fold(0.0, f64::max);
            population.mean_weight = members.iter().map(|&row| rows.weight(row) / largest).sum::<f64>() / count * largest;
            population.effective_len =
                count * count / members.iter().map(|&row| population.weight(row).powi(2)).sum::<f64>();
            population.members = Some(members);
        }
        population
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

    pub fn weight(&self, row: usize) -> f64 {
        self.rows.weight(row) / self.mean_weight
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

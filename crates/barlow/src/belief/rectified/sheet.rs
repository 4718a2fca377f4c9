//! The lowest hidden layer on a sheet: local connections (section 7.5), and the Markov field of Ghahramani and
//! Hinton (1998).
//!
//! The field multiplies the prior by `exp(y' D y / 2)`, where `D` is a difference of Gaussians over the sheet. With
//! `D = L L`, that is what a further Gaussian layer would do, so a sweep needs only
//!
//! ```text
//! h | y  ~  N(L y, I)            m  +=  L h
//! ```

use std::f64::consts::TAU;

use ndarray::Array2;

use super::{Learning, Options};
use crate::{Error, Result, prepare::Preparation};

/// The width of the field's centre at first and at last, as shares of the sheet's longer side, and in units.
const WIDTHS: [f64; 2] = [0.15, 0.035];
const NARROWEST: f64 = 0.8;

/// Its surround is this many times as wide.
const SURROUND: f64 = 3.0;

/// Its strongest wave at first. At one, the field would have no bounds.
const STRENGTH: f64 = 0.98;

#[derive(Clone, Copy)]
pub(super) struct Sheet {
    shape: [usize; 2],
}

impl Sheet {
    fn len(self) -> usize {
        self.shape[0] * self.shape[1]
    }

    fn place(self, unit: usize) -> [usize; 2] {
        [unit / self.shape[1], unit % self.shape[1]]
    }

    /// The steps from one unit to another, the shorter way round.
    fn offset(self, from: usize, to: usize) -> [usize; 2] {
        [0, 1].map(|axis| {
            let apart = self.place(from)[axis].abs_diff(self.place(to)[axis]);
            apart.min(self.shape[axis] - apart)
        })
    }

    /// Sets the lateral weights between distant units to zero.
    pub fn cut(self, lateral: &mut Array2<f64>, radius: f64) {
        for ((from, to), weight) in lateral.indexed_iter_mut() {
            let [down, across] = self.offset(from, to);
            *weight *= f64::from((down as f64).hypot(across as f64) <= radius);
        }
    }

    /// One where a unit (row) reaches a modelled value, and zero elsewhere. Rows that are no pictures are lines.
    pub fn fields(self, radius: f64, preparation: &Preparation) -> Array2<f64> {
        let layout = preparation.layout();
        let [_, height, width, channels] =
            if layout.image_shape.is_some() { layout.row_shape() } else { [1, 1, layout.columns, 1] };
        Array2::from_shape_fn((self.len(), layout.modelled), |(unit, place)| {
            let pixel = preparation.varying()[place] / channels % (height * width);
            let [down, across] =
                [(0, pixel / width, height), (1, pixel % width, width)].map(|(axis, at, length)| {
                    (self.place(unit)[axis] as f64 + 0.5) * length as f64 / self.shape[axis] as f64
                        - 0.5
                        - at as f64
                });
            f64::from(down.hypot(across) <= radius)
        })
    }

    /// `L`, at this share of the way through the field's life.
    pub fn field_root(self, done: f64) -> Array2<f64> {
        let longest = self.shape[0].max(self.shape[1]) as f64;
        let (first, last) = (WIDTHS[0] * longest, (WIDTHS[1] * longest).max(NARROWEST));
        let width = first * (last / first).powf(done);
        let strength = STRENGTH * (1.0 - done.powi(4));
        let frequencies = |wave: usize| {
            [0, 1].map(|axis| TAU * self.offset(0, wave)[axis] as f64 / self.shape[axis] as f64)
        };
        let spectrum: Vec<f64> = (0..self.len())
            .map(|wave| {
                let [down, across] = frequencies(wave);
                let bell = |width: f64| (-0.5 * width * width * (down * down + across * across)).exp();
                bell(width) - bell(SURROUND * width)
            })
            .collect();
        let gain = strength / spectrum.iter().fold(f64::MIN_POSITIVE, |most, &power| most.max(power));
        let profile = Array2::from_shape_fn(self.shape, |(down, across)| {
            let wave = |(wave, power): (usize, &f64)| {
                let frequencies = frequencies(wave);
                (gain * power).sqrt()
                    * (frequencies[0] * down as f64).cos()
                    * (frequencies[1] * across as f64).cos()
            };
            spectrum.iter().enumerate().map(wave).sum::<f64>() / self.len() as f64
        });
        Array2::from_shape_fn((self.len(), self.len()), |(from, to)| profile[self.offset(from, to)])
    }
}

impl Options {
    pub(super) fn sheet(&self) -> Option<Sheet> {
        self.sheet.as_ref().map(|shape| Sheet { shape: [shape[0], shape[1]] })
    }

    pub(super) fn check_sheet(&self) -> Result<()> {
        let Some(shape) = &self.sheet else {
            let given = [
                ("topographic", self.topographic),
                ("field_radius", self.field_radius.is_some()),
                ("lateral_radius", self.lateral_radius.is_some()),
            ];
            let name = given.iter().find(|option| option.1);
            return name
                .map_or(Ok(()), |(name, _)| Err(Error::option(name, "needs a sheet to lay the units on")));
        };
        if shape.len() != 2 || shape[0] * shape[1] != self.hidden[0] {
            let problem = format!(
                "must be a height and a width whose product is the lowest layer's {} units",
                self.hidden[0]
            );
            return Err(Error::option("sheet", problem));
        }
        if self.topographic && (self.learning != Learning::Em || self.activation(self.units()[0]).has_gates())
        {
            return Err(Error::option(
                "topographic",
                "needs learning by em, and a lowest layer without gates",
            ));
        }
        if self.topographic && self.preprocessing.whitens().is_some() {
            return Err(Error::option(
                "topographic",
                "orders units by the data's correlations, which whitening removes",
            ));
        }
        if self.field_radius.is_some() && self.preprocessing.rotates() {
            return Err(Error::option(
                "field_radius",
                "cannot hold after whitening or mean removal, which mix the pixels",
            ));
        }
        Ok(())
    }
}

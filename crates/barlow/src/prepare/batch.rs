//! Rows as a model with a density sees them, and its parameters back in raw units.

use std::f64::consts::TAU;

use barlow_kernels::{Real, linalg::product, vectorised};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use super::{FARTHEST, Preparation, totals::repeated};
use crate::{Data, Error, Result, data::Rows};

/// Some prepared rows.
#[derive(Clone)]
pub(crate) struct Batch<T> {
    /// The modelled values. Missing ones count as their columns' means.
    pub values: Array2<T>,
    /// Empty if they are all one.
    weights: Vec<f64>,
    /// What turns a row's log density into that of the raw row: of the modelled values if it is complete,
    /// and else of the observed standard ones. There is one for all rows, or one for each.
    offsets: Vec<f64>,
    /// The rows with missing values, in order, with their standard forms.
    pub gaps: Vec<(usize, Array1<f64>)>,
    /// Whether each row follows the one before in time. Empty unless that was asked for.
    pub follows: Vec<bool>,
}

/// Where a row with gaps may lie: at `point`, plus each missing standard value times its direction.
pub(crate) struct Freedom {
    pub point: Array1<f64>,
    pub directions: Array2<f64>,
}

impl<T: Real> Batch<T> {
    pub fn weighted(values: Array2<T>, weights: Vec<f64>) -> Self {
        Self { values, weights, offsets: vec![0.0], gaps: Vec::new(), follows: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.values.nrows()
    }

    pub fn flat(&self) -> &[T] {
        self.values.as_slice().expect("made row by row")
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.flat()[row * self.values.ncols()..][..self.values.ncols()]
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    pub fn is_weighted(&self) -> bool {
        !self.weights.is_empty()
    }

    pub fn offset(&self, row: usize) -> f64 {
        self.offsets[row.min(self.offsets.len() - 1)]
    }

    /// A row's standard form, if it has missing values.
    pub fn gap(&self, row: usize) -> Option<ArrayView1<'_, f64>> {
        self.gaps.binary_search_by_key(&row, |gap| gap.0).ok().map(|index| self.gaps[index].1.view())
    }

    /// The modelled values, with NaN where they are missing.
    pub fn with_gaps(&self, preparation: &Preparation) -> Result<Array2<f64>> {
        let mut values = self.values.mapv(T::wide);
        for (row, standard) in &self.gaps {
            if preparation.rotation.is_some() {
                return Err(Error::Data(
                    "this model cannot take missing values after whitening or mean removal, which mix them into every column".into(),
                ));
            }
            values.row_mut(*row).assign(standard);
        }
        Ok(values)
    }

    /// The same rows with other values, no offsets and nothing missing.
    pub fn with_values<U>(self, values: Array2<U>) -> Batch<U> {
        Batch { values, weights: self.weights, offsets: vec![0.0], gaps: Vec::new(), follows: Vec::new() }
    }

    /// The numbers of the rows with nothing missing.
    pub fn complete(&self) -> Vec<u32> {
        let mut gaps = self.gaps.iter().map(|gap| gap.0).peekable();
        (0..self.len()).filter(|row| gaps.next_if_eq(row).is_none()).map(|row| row as u32).collect()
    }
}

impl Preparation {
    pub(crate) fn batch<T: Real>(&self, rows: &Rows, indices: &[usize]) -> Result<Batch<T>> {
        let weights = if rows.is_weighted() {
            indices.iter().map(|&row| rows.weight(row)).collect()
        } else {
            Vec::new()
        };
        let farthest = if T::ROUNDING > f64::EPSILON { FARTHEST } else { 1e100 };
        let stretch = |column: usize| self.scale[column].ln();
        if let Some(values) = self.scaled(rows, indices, farthest) {
            let offsets = vec![-self.varying.iter().map(|&column| stretch(column)).sum::<f64>()];
            return Ok(Batch { values, weights, offsets, gaps: Vec::new(), follows: Vec::new() });
        }

        let standard = self.standardise_within(rows, indices, farthest)?;
        let filled = standard.mapv(|x| if x.is_nan() { 0.0 } else { x });
        let all = match &self.rotation {
            Some(rotation) => product(filled.view(), rotation.forward.view()),
            None => filled,
        };
        let (modelled, aside) = all.view().split_at(Axis(1), self.layout.modelled);
        let (stretches, mut gaps) =
            (self.varying.iter().map(|&column| stretch(column)).collect::<Vec<_>>(), Vec::new());
        let offset = |(row, standard): (usize, ArrayView1<f64>)| {
            let logged = |column: usize, x: f64| {
                self.layout.log_offset.map_or(0.0, |_| self.centre[column] + self.scale[column] * x)
            };
            let observed =
                standard.iter().zip(&self.varying).zip(&stretches).filter(|((x, _), _)| !x.is_nan());
            let jacobian = -observed.map(|((&x, &column), stretch)| stretch + logged(column, x)).sum::<f64>();
            if standard.iter().any(|x| x.is_nan()) {
                gaps.push((row, standard.to_owned()));
                return jacobian;
            }
            jacobian + self.layout.log_volume
                - 0.5 * aside.row(row).iter().map(|x| TAU.ln() + x * x).sum::<f64>()
        };
        let offsets = standard.outer_iter().enumerate().map(offset).collect();
        Ok(Batch {
            values: modelled.as_standard_layout().mapv(T::of),
            weights,
            offsets,
            gaps,
            follows: Vec::new(),
        })
    }

    /// The modelled values alone, with NaN where they are missing.
    pub(crate) fn with_gaps(&self, rows: &Rows, indices: &[usize]) -> Result<Array2<f64>> {
        match self.layout.binary {
            Some(_) => self.standardise(rows, indices),
            None => self.batch::<f32>(rows, indices)?.with_gaps(self),
        }
    }

    /// A batch with a note of which rows follow each other.
    pub(crate) fn sequences<T: Real>(&self, rows: &Rows, indices: &[usize]) -> Result<Batch<T>> {
        let follows = [false]
            .into_iter()
            .chain(indices.windows(2).map(|pair| rows.successor(pair[0]) == Some(pair[1])))
            .collect();
        Ok(Batch { follows, ..self.batch(rows, indices)? })
    }

    /// A standard row with gaps, over the modelled coordinates and then those set aside.
    pub(crate) fn freedom(&self, standard: ArrayView1<f64>) -> Freedom {
        let missing: Vec<usize> = (0..standard.len()).filter(|&place| standard[place].is_nan()).collect();
        let filled = standard.mapv(|x| if x.is_nan() { 0.0 } else { x });
        let direction = |(gap, place): (usize, usize)| {
            self.rotation
                .as_ref()
                .map_or(f64::from(missing[gap] == place), |rotation| rotation.forward[(missing[gap], place)])
        };
        Freedom {
            directions: Array2::from_shape_fn((missing.len(), standard.len()), direction),
            point: self.rotation.as_ref().map(|rotation| filled.dot(&rotation.forward)).unwrap_or(filled),
        }
    }

    /// The modelled part of directions that are given as [`Self::raw_directions`] gives them.
    pub(crate) fn modelled_directions(&self, raw: ArrayView2<f64>) -> Array2<f64> {
        self.project((raw.select(Axis(1), &self.varying) / self.standard_scales()).view())
    }

    /// The usual case, quickly: nothing but centring and scaling, and nothing amiss.
    fn scaled<T: Real>(&self, rows: &Rows, indices: &[usize], farthest: f64) -> Option<Array2<T>> {
        if self.rotation.is_some() || self.layout.log_offset.is_some() {
            return None;
        }
        let centre = repeated(self.varying.iter().map(|&column| self.centre[column]));
        let shrink = repeated(self.varying.iter().map(|&column| self.scale[column].recip()));
        let mut values = Vec::with_capacity(indices.len() * self.varying.len());
        for some in indices.chunks((8192 / rows.width()).max(1)) {
            let mut raw = rows.read(some);
            if let Some(binary) = self.layout.binary {
                raw = binary.applied(raw);
            }
            if self.varying.len() < raw.ncols() {
                raw = Array2::from_shape_fn((some.len(), self.varying.len()), |(row, place)| {
                    raw[(row, self.varying[place])]
                });
            }
            let start = values.len();
            values.resize(start + raw.len(), T::of(0.0));
            let runs = values[start..].chunks_mut(centre.len()).zip(raw.as_slice()?.chunks(centre.len()));
            let in_range = vectorised(
                #[inline(always)]
                || {
                    let mut in_range = true;
                    for (out, raw) in runs {
                        for (((out, x), centre), shrink) in out.iter_mut().zip(raw).zip(&centre).zip(&shrink)
                        {
                            let z = (x - centre) * shrink;
                            in_range &= z.abs() <= farthest;
                            *out = T::of(z);
                        }
                    }
                    in_range
                },
            );
            in_range.then_some(())?;
        }
        Array2::from_shape_vec((indices.len(), self.varying.len()), values).ok()
    }

    /// The raw length of one modelled unit where the columns keep their relative sizes, and else 1.
    pub(crate) fn unit(&self) -> f64 {
        if self.options.standardize || self.options.whitens().is_some() { 1.0 } else { self.raw_lengths()[0] }
    }

    /// Where the raw row of zeros (or of zero logarithms) lies among the modelled values.
    pub(crate) fn modelled_zero(&self) -> Array1<f64> {
        let standard: Array1<f64> =
            self.varying.iter().map(|&column| -self.centre[column] / self.scale[column]).collect();
        self.project(standard.view().insert_axis(Axis(0))).remove_axis(Axis(0))
    }

    /// Given raw points, as the model sees them.
    pub(crate) fn modelled_points(&self, name: &str, raw: ArrayView2<f64>) -> Result<Array2<f64>> {
        let prepared = Data::rows(raw)
            .and_then(|data| self.apply(&data))
            .map_err(|error| Error::Model(format!("{name}: {error}")))?;
        Ok(prepared.slice(s![.., ..self.layout.modelled]).to_owned())
    }

    /// The standard deviation that each modelled column was divided by, unless columns are mixed.
    pub(crate) fn column_scales(&self) -> Option<Array1<f64>> {
        self.rotation.is_none().then(|| self.raw_lengths())
    }

    /// The covariance of raw rows (or their logarithms), given that of the modelled values.
    pub(crate) fn raw_covariance(&self, covariance: ArrayView2<f64>) -> Array2<f64> {
        let mut all = Array2::eye(self.varying.len());
        all.slice_mut(s![..covariance.nrows(), ..covariance.ncols()]).assign(&covariance);
        self.raw_directions(self.raw_directions(all.view()).t())
    }

    /// Weights on raw rows (or their logarithms) that do what these do on the modelled values.
    pub(crate) fn raw_filters(&self, filters: ArrayView2<f64>) -> Array2<f64> {
        let rotated = self
            .rotation
            .as_ref()
            .map(|rotation| product(filters, rotation.forward.slice(s![.., ..filters.ncols()]).t()));
        let standard = rotated.as_ref().map_or(filters.view(), |rotated| rotated.view());
        let mut raw = Array2::zeros((filters.nrows(), self.layout.columns));
        for (place, &column) in self.varying.iter().enumerate() {
            raw.column_mut(column).assign(&(&standard.column(place) / self.scale[column]));
        }
        raw
    }
}

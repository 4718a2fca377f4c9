//! A model in the place of an animal: it is shown stimuli, and its code is its response.
//!
//! ```text
//! projective field = components        receptive field = argmin_w sum (code - b - w . stimulus)^2
//! ```
//!
//! For a model of logarithms, stimuli and both kinds of field are in log units.

use ndarray::{Array2, Array3, ArrayView2, Axis, s};

use super::{
    Gratings, Probe, Regression, Screen, Tuning, picture_shape, regression::MOST_WEIGHTS, reverse_correlate,
};
use crate::{
    Data, Error, Result, Run,
    model::{Model, check_result_size},
};

/// The most stimulus values that a model is shown at once.
const BATCH_VALUES: usize = 1 << 22;

/// A model whose rows are seen as pictures.
pub struct Subject<'a> {
    model: &'a dyn Model,
    screen: Screen<'a>,
}

impl<'a> Subject<'a> {
    /// `shape` is the height and width of the pictures, for a model that did not learn it. Without
    /// it, a window has a line for each time step, and other rows follow [`picture_shape`].
    pub fn new(model: &'a dyn Model, shape: Option<[usize; 2]>) -> Result<Self> {
        let layout = model.preparation().layout();
        let shape = match (layout.image_shape, shape) {
            (Some(own @ [height, width]), Some(given)) if own != given => {
                return Err(Error::option(
                    "image_shape",
                    format!("differs from the model's {height} x {width}"),
                ));
            }
            (Some(_), _) => layout.row_shape(),
            (None, None) if layout.window > 1 => [1, layout.window, layout.columns / layout.window, 1],
            (None, _) => picture_shape(layout.columns, shape).map(|[height, width]| [1, height, width, 1])?,
        };
        Ok(Self { model, screen: Screen::of_model(model.preparation(), shape) })
    }

    /// The pictures' height and width.
    pub fn shape(&self) -> [usize; 2] {
        [self.screen.shape[1], self.screen.shape[2]]
    }

    /// The pictures that each unit has: one for each frame and, within it, each channel.
    pub fn planes(&self) -> usize {
        self.screen.shape[0] * self.screen.shape[3]
    }

    /// As [`projective_fields`].
    pub fn projective_fields(&self) -> Array3<f64> {
        self.pictures(self.model.components().view())
    }

    /// As [`receptive_fields`].
    pub fn receptive_fields(&self, probe: &Probe, run: &Run) -> Result<Array3<f64>> {
        let columns = self.screen.blank().len();
        if columns > MOST_WEIGHTS {
            return Err(Error::Data(format!(
                "receptive fields are mapped for rows of at most {MOST_WEIGHTS} values, and the model's have {columns}"
            )));
        }
        let regression = Regression { ridge: Some(0.0), ..Regression::default() };
        let stimuli = self.screen.stimuli(probe, run)?;
        let responses = self.respond(stimuli.view(), run)?;
        let filters = reverse_correlate(stimuli.view(), responses.view(), &regression, run)?;
        Ok(self.pictures(filters.weights.index_axis(Axis(1), 0)))
    }

    /// As [`tuning`].
    pub fn tuning(&self, gratings: &Gratings, run: &Run) -> Result<Tuning> {
        let (stimuli, conditions) = self.screen.gratings(gratings)?;
        let at_rest = self.respond(self.screen.blank().insert_axis(Axis(0)), run)?;
        Tuning::new(&conditions, self.respond(stimuli.view(), run)?.view(), at_rest.row(0))
    }

    fn pictures(&self, rows: ArrayView2<f64>) -> Array3<f64> {
        let [frames, height, width, channels] = self.screen.shape;
        Array3::from_shape_fn((rows.nrows() * self.planes(), height, width), |(picture, row, column)| {
            let (unit, frame, channel) =
                (picture / self.planes(), picture / channels % frames, picture % channels);
            rows[(unit, ((frame * height + row) * width + column) * channels + channel)]
        })
    }

    fn respond(&self, stimuli: ArrayView2<f64>, run: &Run) -> Result<Array2<f64>> {
        let (count, batch) = (stimuli.nrows(), BATCH_VALUES.div_ceil(stimuli.ncols()));
        check_result_size(count, self.model.components().nrows())?;
        let mut responses = None;
        for (index, stimuli) in stimuli.axis_chunks_iter(Axis(0), batch).enumerate() {
            let raw = match self.model.preparation().layout().log_offset {
                Some(offset) => stimuli.mapv(|value| (value.exp() - offset).max(0.0)),
                None => stimuli.to_owned(),
            };
            let codes = Data::rows(raw.view()).and_then(|data| self.model.transform(&data, run));
            let codes = codes.map_err(|error| match error {
                Error::Data(problem) => {
                    Error::Data(format!("the model cannot take stimuli of this contrast: {problem}"))
                }
                other => other,
            })?;
            let all = responses.get_or_insert_with(|| Array2::zeros((count, codes.ncols())));
            all.slice_mut(s![index * batch..index * batch + codes.nrows(), ..]).assign(&codes);
        }
        Ok(responses.unwrap_or_default())
    }
}

/// What each unit of the lowest layer adds to the data, with axes of field, row and column. A unit of a
/// model of colour or video has several fields in a row, as [`Subject::planes`] says.
pub fn projective_fields(model: &dyn Model) -> Result<Array3<f64>> {
    Ok(Subject::new(model, None)?.projective_fields())
}

/// The change in each unit's code for a unit change in each pixel, by reverse correlation, laid out as
/// [`projective_fields`] are. A linear model gives its filters exactly.
pub fn receptive_fields(model: &dyn Model, probe: &Probe, run: &Run) -> Result<Array3<f64>> {
    Subject::new(model, None)?.receptive_fields(probe, run)
}

/// Each unit's tuning to gratings, relative to its response to the mean picture.
pub fn tuning(model: &dyn Model, gratings: &Gratings, run: &Run) -> Result<Tuning> {
    Subject::new(model, None)?.tuning(gratings, run)
}

//! Arrays of numbers in the types that recordings and images come in, so that none need be copied.

use barlow_kernels::vectorised;
use ndarray::{Array, ArrayBase, ArrayView, ArrayView4, CowRepr, Dimension, Ix4, IxDyn, RawData};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The weights of red, green and blue in ITU-R BT.601, in thousandths so that grey stays exact.
const LUMA: [f64; 3] = [299.0, 587.0, 114.0];

// The `CowArray` alias would make the lifetime invariant.
type Cow<'a, T, D> = ArrayBase<CowRepr<'a, T>, D, T>;

/// An array, owned or borrowed, in any memory layout.
#[derive(Clone, Debug)]
pub enum Values<'a, D: Dimension = IxDyn> {
    /// Bytes.
    U8(Cow<'a, u8, D>),
    /// Unsigned 16-bit samples.
    U16(Cow<'a, u16, D>),
    /// Signed 16-bit samples.
    I16(Cow<'a, i16, D>),
    /// Single precision.
    F32(Cow<'a, f32, D>),
    /// Double precision.
    F64(Cow<'a, f64, D>),
}

macro_rules! values_from {
    ($($variant:ident: $type:ty),*) => {$(
        impl<D: Dimension> From<Array<$type, D>> for Values<'_> {
            fn from(array: Array<$type, D>) -> Self {
                Self::$variant(array.into_dyn().into())
            }
        }

        impl<'a, D: Dimension> From<ArrayView<'a, $type, D>> for Values<'a> {
            fn from(array: ArrayView<'a, $type, D>) -> Self {
                Self::$variant(array.into_dyn().into())
            }
        }
    )*};
}
values_from!(U8: u8, U16: u16, I16: i16, F32: f32, F64: f64);

/// Evaluates `$body` for the array of whichever type. `$same` is the constructor of that variant.
macro_rules! typed {
    ($values:expr, $array:ident $(, $same:ident)? => $body:expr) => {
        match $values {
            Values::U8($array) => { $(let $same = Values::U8;)? $body }
            Values::U16($array) => { $(let $same = Values::U16;)? $body }
            Values::I16($array) => { $(let $same = Values::I16;)? $body }
            Values::F32($array) => { $(let $same = Values::F32;)? $body }
            Values::F64($array) => { $(let $same = Values::F64;)? $body }
        }
    };
}

/// Where an array counts its images or video frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StackAxis {
    /// Count x height x width, as in NumPy. Colours come last.
    First,
    /// Height x width x count, as in MATLAB. Colours come before the count.
    Last,
    /// Nowhere: the array is one image, with any colours last.
    None,
}

impl StackAxis {
    /// The axis for an array of this shape, where `self` is the custom. `None` if the shape belies it.
    pub fn judge(self, shape: &[usize]) -> Option<Self> {
        let aspect = |a: usize, b: usize| a.max(b) as f64 / a.min(b) as f64;
        let (usual, other) = match (self, shape) {
            (_, [_, _]) | (_, [(16..), (16..), 3 | 4]) => return Some(Self::None),
            (Self::First, &[a, b, c]) => (aspect(b, c), aspect(a, b)),
            (Self::Last, &[a, b, c]) => (aspect(a, b), aspect(b, c)),
            (Self::First, [_, _, 1..=4, (5..)]) | (Self::Last, [_, _, (5..), 1..=4]) => return None,
            _ => return Some(self),
        };
        (usual <= other || (other > 1.0 && usual <= 4.0)).then_some(self)
    }

    /// The array with axes of frame, height, width and channel. `None` unless it has 2 to 4 axes.
    pub fn frames<S: RawData>(self, mut array: ArrayBase<S, IxDyn>) -> Option<ArrayBase<S, Ix4>> {
        match (self, array.ndim()) {
            (_, 2) | (Self::None, 3) => array.insert_axis_inplace(ndarray::Axis(0)),
            (Self::Last, 3) => array = array.permuted_axes(&[2, 0, 1][..]),
            (Self::Last, 4) => array = array.permuted_axes(&[3, 0, 1, 2][..]),
            _ => {}
        }
        if array.ndim() == 3 {
            array.insert_axis_inplace(ndarray::Axis(3));
        }
        array.into_dimensionality().ok()
    }
}

impl<D: Dimension> Values<'_, D> {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        typed!(self, array => array.shape())
    }
}

impl<'a> Values<'a> {
    /// As one frame, with a row for each row.
    pub(super) fn into_table(self) -> Result<Frames<'a>> {
        if self.shape().len() != 2 {
            return Err(Error::Data(format!("a table has 2 axes, and this has {}", self.shape().len())));
        }
        self.into_images()
    }

    pub(super) fn into_images(self) -> Result<Frames<'a>> {
        let shape = self.shape().to_vec();
        let axis = StackAxis::First.judge(&shape).ok_or_else(|| {
            Error::Data(format!(
                "an array of shape {shape:?} seems to count its images along its last axis; move that axis first, or give the images as a list"
            ))
        });
        // Four axes leave no doubt here, since they are the form that everything is brought to.
        let axis = if shape.len() == 4 { StackAxis::First } else { axis? };
        typed!(self, array, same => axis.frames(array).map(same))
            .ok_or_else(|| Error::Data(format!("images have 2 to 4 axes, and this has {}", shape.len())))
    }
}

/// Axes of frame, height, width and channel.
pub(crate) type Frames<'a> = Values<'a, Ix4>;

impl Frames<'_> {
    pub(super) fn dim(&self) -> [usize; 4] {
        typed!(self, array => array.dim().into())
    }

    /// Copies a rectangle of one frame into `out`, line by line. With `to_grey`, three channels become one.
    pub(super) fn read(&self, corner: [usize; 3], width: usize, to_grey: bool, out: &mut [f64]) {
        fn copy<T: Copy + Into<f64>>(
            array: ArrayView4<T>,
            [frame, top, left]: [usize; 3],
            width: usize,
            to_grey: bool,
            out: &mut [f64],
        ) {
            let (_, height, full_width, channels) = array.dim();
            let flat = array.to_slice().filter(|_| !to_grey);
            if let Some(flat) = flat.filter(|_| width == full_width) {
                let values = &flat[(frame * height + top) * width * channels..];
                return vectorised(
                    #[inline(always)]
                    || out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into()),
                );
            }
            for (line, y) in out.chunks_exact_mut(if to_grey { width } else { width * channels }).zip(top..) {
                let at = |x: usize, channel: usize| array[(frame, y, left + x, channel)].into();
                if let Some(flat) = flat {
                    let values = &flat[((frame * height + y) * full_width + left) * channels..];
                    line.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
                } else if to_grey {
                    let grey = |x| (0..3).map(|channel| at(x, channel) * LUMA[channel]).sum::<f64>() / 1000.0;
                    line.iter_mut().enumerate().for_each(|(x, out)| *out = grey(x));
                } else {
                    for (x, pixel) in line.chunks_exact_mut(channels).enumerate() {
                        pixel.iter_mut().enumerate().for_each(|(channel, out)| *out = at(x, channel));
                    }
                }
            }
        }
        typed!(self, array => copy(array.view(), corner, width, to_grey, out))
    }

    /// Folds all values, in the order in which they lie in memory.
    pub(super) fn fold<A>(&self, start: A, step: impl Fn(A, f64) -> A) -> A {
        fn fold<T: Copy + Into<f64>, A>(array: ArrayView4<T>, start: A, step: impl Fn(A, f64) -> A) -> A {
            match array.to_slice_memory_order() {
                Some(flat) => vectorised(
                    #[inline(always)]
                    || flat.iter().fold(start, |so_far, &x| step(so_far, x.into())),
                ),
                None => array.fold(start, |so_far, &x| step(so_far, x.into())),
            }
        }
        typed!(self, array => fold(array.view(), start, step))
    }

    /// The place and value of the first entry that is `wanted`.
    pub(super) fn find(&self, wanted: impl Fn(f64) -> bool) -> Option<([usize; 4], f64)> {
        fn find<T: Copy + Into<f64>>(
            array: ArrayView4<T>,
            wanted: impl Fn(f64) -> bool,
        ) -> Option<([usize; 4], f64)> {
            array.indexed_iter().map(|(place, &x)| (place.into(), x.into())).find(|entry| wanted(entry.1))
        }
        self.fold(false, |any, x| any | wanted(x))
            .then(|| typed!(self, array => find(array.view(), wanted)))?
    }
}

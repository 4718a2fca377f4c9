//! An array of numbers as a file stores them.

use bytemuck::{Pod, pod_read_unaligned};
use ndarray::{ArrayD, ArrayViewD, IxDyn, Shape, ShapeBuilder};

use crate::{
    Buffer,
    bytes::{Bytes, check_size, zeros},
    error::Parsed,
};

/// The most axes, as in NumPy 1.
pub(crate) const MOST_AXES: usize = 32;

/// A type of number, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// One byte of 0 or 1.
    Bool,
    /// A whole number that is not negative.
    Unsigned(usize),
    /// A whole number.
    Signed(usize),
    /// Floating point.
    Float(usize),
}

type Widener = fn(&[u8], &mut [f64]);

use Element::{Bool, Float, Signed, Unsigned};

impl Element {
    pub(crate) fn size(self) -> usize {
        match self {
            Bool => 1,
            Unsigned(size) | Signed(size) | Float(size) => size,
        }
    }

    /// What turns elements into double precision, if this is a type that can be read.
    fn widener(self) -> Option<Widener> {
        macro_rules! widen {
            ($type:ty, $x:ident => $value:expr) => {
                |bytes, out| {
                    for (out, bytes) in out.iter_mut().zip(bytes.chunks_exact(size_of::<$type>())) {
                        let $x: $type = pod_read_unaligned(bytes);
                        *out = $value;
                    }
                }
            };
        }
        Some(match self {
            Bool | Unsigned(1) => widen!(u8, x => x.into()),
            Unsigned(2) => widen!(u16, x => x.into()),
            Unsigned(4) => widen!(u32, x => x.into()),
            Unsigned(8) => widen!(u64, x => x as f64),
            Signed(1) => widen!(i8, x => x.into()),
            Signed(2) => widen!(i16, x => x.into()),
            Signed(4) => widen!(i32, x => x.into()),
            Signed(8) => widen!(i64, x => x as f64),
            Float(2) => widen!(u16, x => half::f16::from_bits(x).into()),
            Float(4) => widen!(f32, x => x.into()),
            Float(8) => widen!(f64, x => x),
            _ => return None,
        })
    }
}

/// NumPy's name for it.
impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Bool => write!(f, "bool"),
            Unsigned(size) => write!(f, "uint{}", 8 * size),
            Signed(size) => write!(f, "int{}", 8 * size),
            Float(size) => write!(f, "float{}", 8 * size),
        }
    }
}

/// Numbers of their stored type, in this machine's byte order.
#[derive(Clone, Debug)]
pub struct Array {
    bytes: Bytes,
    element: Element,
    shape: Vec<usize>,
    column_major: bool,
}

/// The bytes that an array of this shape takes.
pub(crate) fn byte_count(shape: &[usize], element: Element) -> Parsed<usize> {
    if shape.len() > MOST_AXES {
        return Err(format!("it has {} axes, and the limit is {MOST_AXES}", shape.len()).into());
    }
    let largest =
        shape.iter().try_fold(8_isize, |count, &length| count.checked_mul(length.max(1).try_into().ok()?));
    largest.ok_or_else(|| format!("its shape {shape:?} is impossible"))?;
    Ok(shape.iter().product::<usize>() * element.size())
}

impl Array {
    /// The row-major array at the start of `bytes`.
    pub(crate) fn take(
        bytes: &mut Bytes,
        element: Element,
        shape: Vec<usize>,
        big_endian: bool,
    ) -> Parsed<Self> {
        element
            .widener()
            .ok_or_else(|| format!("its numbers are {element}; save them with 64 bits or fewer"))?;
        let mut bytes = bytes.take(byte_count(&shape, element)?)?;
        if big_endian != cfg!(target_endian = "big") && element.size() > 1 {
            check_size(bytes.len() as u64)?;
            let mut swapped = zeros(bytes.len())?;
            swapped.copy_from_slice(&bytes);
            swapped.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
            bytes = swapped.into();
        }
        Ok(Self { bytes, element, shape, column_major: false })
    }

    /// A row-major array that a decoder has left in this machine's byte order.
    pub(crate) fn decoded(bytes: impl Into<Bytes>, element: Element, shape: Vec<usize>) -> Parsed<Self> {
        Self::take(&mut bytes.into(), element, shape, cfg!(target_endian = "big"))
    }

    pub(crate) fn of_floats(values: ArrayD<f64>) -> Self {
        let (shape, values) = (values.shape().to_vec(), values.iter().copied().collect::<Vec<_>>());
        Self { bytes: values.into(), element: Float(8), shape, column_major: false }
    }

    /// The same bytes, with the first axis running fastest.
    pub(crate) fn by_columns(self) -> Self {
        Self { column_major: true, ..self }
    }

    /// With the axes in reverse order.
    pub(crate) fn transposed(mut self) -> Self {
        self.shape.reverse();
        Self { column_major: !self.column_major, ..self }
    }

    /// With more axes of length one, until there are `axes`.
    pub(crate) fn padded(mut self, axes: usize) -> Self {
        self.shape.resize(axes.max(self.shape.len()), 1);
        self
    }

    /// The type of its numbers.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the first axis runs fastest in memory.
    pub fn is_column_major(&self) -> bool {
        self.column_major
    }

    /// Its memory, which no file can change.
    pub fn into_buffer(self) -> std::io::Result<Buffer> {
        self.bytes.into_buffer()
    }

    fn layout(&self) -> Shape<IxDyn> {
        IxDyn(&self.shape).set_f(self.column_major)
    }

    /// The caller matches `T` to the element. `None` if the bytes are not aligned for it.
    pub(crate) fn view<T: Pod>(&self) -> Option<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(self.layout(), bytemuck::try_cast_slice(&self.bytes).ok()?).ok()
    }

    /// Its numbers in double precision, in the order of memory.
    pub(crate) fn floats(&self) -> Parsed<Vec<f64>> {
        let count = self.bytes.len() / self.element.size();
        check_size(8 * count as u64)?;
        let mut floats = zeros(count)?;
        self.element.widener().expect("checked when it was made")(&self.bytes, &mut floats);
        Ok(floats)
    }

    /// The same array in double precision.
    pub(crate) fn widened(self) -> Parsed<Self> {
        if self.element == Float(8) && self.view::<f64>().is_some() {
            return Ok(self);
        }
        Ok(Self { bytes: self.floats()?.into(), element: Float(8), ..self })
    }

    /// These columns of a table, as a copy of the same type.
    pub(crate) fn select(&self, columns: &[usize]) -> Parsed<Self> {
        let (size, shape) = (self.element.size(), vec![self.shape[0], columns.len()]);
        let [down, across] = if self.column_major { [1, self.shape[0]] } else { [self.shape[1], 1] };
        let count = byte_count(&shape, self.element)?;
        check_size(count as u64)?;
        let (mut picked, bytes) = (zeros::<u8>(count)?, &*self.bytes);
        for (row, line) in picked.chunks_exact_mut(size * columns.len()).enumerate() {
            for (cell, column) in line.chunks_exact_mut(size).zip(columns) {
                cell.copy_from_slice(&bytes[(row * down + column * across) * size..][..size]);
            }
        }
        Self::decoded(picked, self.element, shape)
    }
}

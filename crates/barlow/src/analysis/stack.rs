//! Fields and signals as users store them: as images, as the rows of a table, or as one table.

use ndarray::{Array3, Array4, Axis};

use super::gabor::GABOR_SIDES;
use crate::{
    Data, Error, Result,
    data::{Rows, Sampling},
    prepare::Preprocessing,
};

/// The height and width of the picture in a row of `columns` values: as `given`, or else a square if
/// they make one of a useful size, or else a single line.
pub fn picture_shape(columns: usize, given: Option<[usize; 2]>) -> Result<[usize; 2]> {
    let side = columns.isqrt();
    match given {
        Some([height, width]) if height.checked_mul(width) == Some(columns) => Ok([height, width]),
        Some([height, width]) => Err(Error::option(
            "image_shape",
            format!("is {height} x {width}, which does not suit rows of {columns} values"),
        )),
        None if side * side == columns && side >= *GABOR_SIDES.start() => Ok([side, side]),
        None => Ok([1, columns]),
    }
}

/// The fields in `data`, with axes of field, row and column. Colours become grey. A table has a field
/// in each row if [`picture_shape`] finds one there, and is otherwise a field itself.
pub fn stacked_fields(data: &Data, shape: Option<[usize; 2]>) -> Result<Array3<f64>> {
    let sizes: Vec<_> = data.shapes().map(|[_, height, width, _]| [height, width]).collect();
    let ([height, width], other) = (sizes[0], sizes.iter().find(|&&size| size != sizes[0]));
    let whole = Preprocessing::default();
    let uneven = |[rows, columns]: [usize; 2]| {
        Error::Data(format!(
            "fields must be of one size, but one is {height} x {width} and another {rows} x {columns}"
        ))
    };
    // The reader's own complaints would speak of options that only models have.
    let rows = Rows::new(data, &whole, Sampling::Tiled, None).map_err(|_| {
        other.copied().map_or_else(
            || {
                let [.., channels] = data.shapes().next().unwrap_or_default();
                Error::Data(format!(
                    "fields must be grey or RGB and at most {0} x {0}, but the data is {height} x {width} x {channels}",
                    GABOR_SIDES.end()
                ))
            },
            uneven,
        )
    })?;
    let shape = match (rows.picture(), shape) {
        (Some(own), Some(given)) if own != given => {
            return Err(Error::option("image_shape", format!("differs from the images' {height} x {width}")));
        }
        (Some(own), _) => own,
        (None, Some(given)) if given == sizes[0] => other.map_or(Ok(given), |&other| Err(uneven(other)))?,
        // A small square table is far more often one field than several tiny ones.
        (None, None) if other.is_none() && height == width && width < 36 => sizes[0],
        (None, _) => match picture_shape(width, shape)? {
            [1, _] if shape.is_none() => other.map_or(Ok(sizes[0]), |&other| Err(uneven(other)))?,
            found => found,
        },
    };
    let values = whole.patches(data)?;
    let count = values.len() / (shape[0] * shape[1]);
    Ok(values.into_shape_clone((count, shape[0], shape[1])).expect("whole fields"))
}

/// Each part of `data` whole, with axes of frame, row and column. Colours become grey, and a table is one frame.
pub fn grey_frames(data: &Data, are_images: bool) -> Result<Vec<Array3<f64>>> {
    if let Some([.., channels]) = data.shapes().find(|shape| ![1, 3].contains(&shape[3])) {
        return Err(Error::Data(format!("images must be grey or RGB, and one has {channels} channels")));
    }
    // A whole image is wider than a row may be, so it goes through in patches.
    let side = data.shapes().map(|[_, height, width, _]| height.min(width)).fold(64, usize::min);
    let cut = Preprocessing { patch: are_images.then_some(side), ..Preprocessing::default() };
    let blanks = data
        .shapes()
        .map(|[frames, height, width, _]| Array4::<u8>::zeros((frames, height, width, 1)).into());
    let grey = Data::images(blanks.collect(), None)?;
    let wholes = cut.assemble(cut.patches(data)?.view(), if are_images { &grey } else { data })?;
    Ok(wholes.into_iter().map(|whole| whole.remove_axis(Axis(3))).collect())
}

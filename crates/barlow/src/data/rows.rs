//! Data seen as numbered rows. A patch is cut from its image only when its row is read.

use std::collections::HashMap;

use ndarray::{Array2, Array4, ArrayView2, s};

use super::{Data, Grid};
use crate::{Error, Result, prepare::Preprocessing};

/// The most columns that a model takes.
pub(crate) const MOST_COLUMNS: usize = 65_536;

/// Which patches and windows count as rows, unless a stride is given.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sampling {
    /// Those at every position.
    Overlapping,
    /// Those that tile the data.
    Tiled,
}

/// Equal boxes, cut from one array or several.
pub(crate) struct Rows<'a> {
    data: &'a Data<'a>,
    /// A box's frames, height and width. In a table, time runs down the height.
    size: [usize; 3],
    channels: usize,
    is_table: bool,
    /// Whether the parts are the frames of one video, and share one grid.
    joined: bool,
    grids: Vec<Grid>,
    /// How many boxes, and how many frames, lie before each grid and after the last.
    starts: Vec<[usize; 2]>,
    /// Where to find each column, if they come in another order than the model's.
    order: Option<Vec<usize>>,
}

/// The channels that each pixel keeps.
fn channels(data: &Data, colour: bool) -> Result<usize> {
    let first = data.parts[0].dim()[3];
    for (index, [.., channels]) in data.shapes().enumerate() {
        let has = || format!("{} has {channels} channels", data.part_label(index));
        if colour && channels != first {
            return Err(Error::option(
                "colour",
                format!("needs images that are alike, but {} and {} has {first}", has(), data.part_label(0)),
            ));
        }
        if !colour && ![1, 3].contains(&channels) {
            return Err(Error::option(
                "colour",
                format!("is needed to keep them all, as {}; or drop the channel of transparency", has()),
            ));
        }
    }
    Ok(if colour { first } else { 1 })
}

impl<'a> Rows<'a> {
    /// `columns` is the length of a row, if a model has fixed it.
    pub fn new(
        data: &'a Data<'a>,
        options: &Preprocessing,
        sampling: Sampling,
        columns: Option<usize>,
    ) -> Result<Self> {
        let ([_, height, width, _], window) = (data.parts[0].dim(), options.window.unwrap_or(1));
        // A table as wide as a whole patch or window holds ones that are already cut.
        let of_patch = |side: usize| side * side * window * if options.colour { 3 } else { 1 };
        let is_cut = data.are_tables && columns.or(options.patch.map(of_patch)) == Some(width);
        let is_table = is_cut || (data.are_tables && options.patch.is_none());
        let size = match options.patch {
            _ if is_table => [1, if is_cut { 1 } else { window }, width],
            Some(side) => [window, side, side],
            None => [window, height, width],
        };
        if let Some(side) = options.patch.filter(|_| !is_table && data.column_names().is_some()) {
            return Err(Error::Data(format!(
                "the table has {width} columns, but a {side} x {side} patch has {}",
                of_patch(side)
            )));
        }
        if data.weights.is_some() && (is_table != data.are_tables || (window > 1 && !is_cut)) {
            return Err(Error::Data("only whole images, or rows that stand alone, can have weights".into()));
        }

        let joined = size[0] > 1 && data.shapes().all(|shape| shape[..3] == [1, height, width]);
        let stride = options.stride.unwrap_or(if sampling == Sampling::Tiled { usize::MAX } else { 1 });
        let grid = |(index, [frames, rows, columns, _]): (usize, [usize; 4])| {
            let (name, frames) = (|| data.part_label(index), if joined { data.parts.len() } else { frames });
            if options.patch.is_none() && !is_table && [rows, columns] != [height, width] {
                let sizes = format!(
                    "{} is {rows} x {columns} and {} is {height} x {width}",
                    name(),
                    data.part_label(0)
                );
                return Err(Error::option(
                    "patch",
                    format!("is needed for images of different sizes: {sizes}"),
                ));
            }
            Grid::new([frames, rows, columns], size, stride).ok_or_else(|| {
                Error::Data(match options.patch {
                    Some(side) if rows.min(columns) < side => {
                        let hint = if data.are_tables { "; a recording is cut by window" } else { "" };
                        format!(
                            "{} is {rows} x {columns}, too small for a {side} x {side} patch{hint}",
                            name()
                        )
                    }
                    _ if is_table => format!("{} has {rows} rows, too few for a window of {window}; if time runs along its rows, transpose it", name()),
                    _ => format!("{} has {frames} frames, too few for a window of {window}", name()),
                })
            })
        };
        let grids = data
            .shapes()
            .take(if joined { 1 } else { usize::MAX })
            .enumerate()
            .map(grid)
            .collect::<Result<Vec<_>>>()?;
        let mut starts = vec![[0, 0]];
        for (index, grid) in grids.iter().enumerate() {
            starts.push([starts[index][0] + grid.len(), starts[index][1] + grid.volume[0]]);
        }
        let rows = Self {
            data,
            size,
            channels: channels(data, options.colour)?,
            is_table,
            joined,
            grids,
            starts,
            order: None,
        };
        rows.check_width(options)?;
        Ok(rows)
    }

    fn check_width(&self, options: &Preprocessing) -> Result<()> {
        let [_, height, width] = self.size;
        match self.width() {
            ..=MOST_COLUMNS => Ok(()),
            _ if !self.is_table && options.patch.is_none() => Err(Error::option(
                "patch",
                format!(
                    "is needed for images of {height} x {width}, as a row holds at most {MOST_COLUMNS} values; 12 is a good size"
                ),
            )),
            columns => {
                let hint = if self.is_table && height == 1 {
                    "; if time runs along its rows, transpose it"
                } else {
                    ""
                };
                Err(Error::Data(format!(
                    "the data has {columns} columns, and the limit is {MOST_COLUMNS}{hint}"
                )))
            }
        }
    }

    /// Reads the columns called `wanted`, in that order, from those called `given`.
    pub fn match_names(&mut self, given: &[String], wanted: &[String]) -> Result<()> {
        if given == wanted {
            return Ok(());
        }
        let places: HashMap<_, _> = given.iter().zip(0..).collect();
        let repeats = places.len() < given.len()
            || wanted.iter().zip(0..).collect::<HashMap<_, _>>().len() < wanted.len();
        if repeats {
            return Err(Error::Data(
                "the columns differ from the model's, and repeated names keep them from being matched".into(),
            ));
        }
        let place = |name| {
            places
                .get(name)
                .copied()
                .ok_or_else(|| Error::Data(format!("the data has no column {name:?}, which the model needs")))
        };
        let order: Vec<usize> = wanted.iter().map(place).collect::<Result<_>>()?;
        let steps =
            (0..self.size[1]).flat_map(|step| order.iter().map(move |place| step * given.len() + place));
        self.order = Some(steps.collect());
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.starts[self.grids.len()][0]
    }

    fn box_len(&self) -> usize {
        self.size.iter().product::<usize>() * self.channels
    }

    pub fn width(&self) -> usize {
        self.order.as_ref().map_or(self.box_len(), Vec::len)
    }

    /// The height and width of a row's picture, if it was cut from an image.
    pub fn picture(&self) -> Option<[usize; 2]> {
        (!self.is_table).then_some([self.size[1], self.size[2]])
    }

    /// The channels of a row's picture, if it was cut from an image.
    pub fn channels(&self) -> Option<usize> {
        (!self.is_table).then_some(self.channels)
    }

    /// Whether each row is one row of a table.
    pub fn are_plain(&self) -> bool {
        self.is_table && self.size[1] == 1
    }

    /// A row's grid, and its corner there.
    fn locate(&self, row: usize) -> (usize, [usize; 3]) {
        let index = self.starts.partition_point(|start| start[0] <= row) - 1;
        (index, self.grids[index].corner(row - self.starts[index][0]))
    }

    /// The row that follows this one in time: down a table, or at the same place in later frames.
    pub fn successor(&self, row: usize) -> Option<usize> {
        let index = self.locate(row).0;
        let first = self.starts[index][0];
        Some(first + self.grids[index].successor(row - first, usize::from(self.is_table))?)
    }

    /// Every row, with each followed by its successor.
    pub fn in_sequences(&self) -> Vec<usize> {
        let (mut order, mut is_listed) = (Vec::with_capacity(self.len()), vec![false; self.len()]);
        for first in 0..self.len() {
            let rest = std::iter::successors(Some(first), |&row| self.successor(row));
            order.extend(rest.take_while(|&row| !std::mem::replace(&mut is_listed[row], true)));
        }
        order
    }

    pub fn weight(&self, row: usize) -> f64 {
        let frame = || {
            let (index, [frame, ..]) = self.locate(row);
            self.starts[index][1] + frame
        };
        self.data.weights.as_ref().map_or(1.0, |weights| weights[if self.is_table { row } else { frame() }])
    }

    /// Whether every value is in single precision, so that arithmetic may be too.
    pub fn are_single(&self) -> bool {
        self.data.parts.iter().all(|part| matches!(part, super::Values::F32(_)))
    }

    pub fn is_weighted(&self) -> bool {
        self.data.weights.is_some()
    }

    pub fn read(&self, indices: &[usize]) -> Array2<f64> {
        let length = self.box_len();
        let mut values = vec![0.0; indices.len() * length];
        let mut rest = &mut values[..];
        // Consecutive rows of one table are a single rectangle.
        for run in indices.chunk_by(|&a, &b| b == a + 1 && self.are_plain() && self.grids.len() == 1) {
            let (out, (index, [first, top, left])) =
                (rest.split_off_mut(..run.len() * length).expect("sized to fit"), self.locate(run[0]));
            for (out, time) in out.chunks_exact_mut(out.len() / self.size[0]).zip(first..) {
                let (part, frame) =
                    if self.joined { (&self.data.parts[time], 0) } else { (&self.data.parts[index], time) };
                part.read([frame, top, left], self.size[2], part.dim()[3] > self.channels, out);
            }
        }
        let block = Array2::from_shape_vec((indices.len(), length), values).expect("sized to fit");
        match &self.order {
            Some(order) => Array2::from_shape_fn((indices.len(), order.len()), |(row, column)| {
                block[(row, order[column])]
            }),
            None => block,
        }
    }

    /// The data's arrays, remade from a replacement for every row.
    pub fn assemble(&self, rows: ArrayView2<f64>) -> Result<Vec<Array4<f64>>> {
        if rows.dim() != (self.len(), self.width()) {
            let (count, width) = rows.dim();
            return Err(Error::Data(format!(
                "there are {count} rows of {width} values, but the whole has {} of {}",
                self.len(),
                self.width()
            )));
        }
        if self.data.shapes().any(|[.., channels]| channels > self.channels) {
            return Err(Error::Data(
                "the images are in colour, which rows of grey would lose; use the option colour".into(),
            ));
        }
        // Columns that were matched by name go back to the order in which they came.
        let mut back: Vec<usize> = (0..self.width()).collect();
        self.order.iter().for_each(|order| back.sort_by_key(|&column| order[column]));
        let reordered = self.order.as_ref().map(|_| rows.select(ndarray::Axis(1), &back));
        let (rows, mut wholes) =
            (reordered.as_ref().map_or(rows.view(), |reordered| reordered.view()), Vec::new());
        for (grid, bounds) in self.grids.iter().zip(self.starts.windows(2)) {
            let grid = if self.is_table { grid.with_width(self.width() / self.size[1]) } else { *grid };
            wholes.push(grid.assemble(rows.slice(s![bounds[0][0]..bounds[1][0], ..])));
        }
        if self.joined {
            wholes = wholes[0].axis_chunks_iter(ndarray::Axis(0), 1).map(|frame| frame.to_owned()).collect();
        }
        Ok(wholes)
    }
}

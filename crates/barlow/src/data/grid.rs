//! Where boxes lie in a volume of frames, height and width.

use ndarray::{Array4, ArrayView2, s};

/// Boxes at a regular stride, numbered frame by frame and line by line. Along each axis the last box
/// is moved back to end at the edge, so nothing is left out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub volume: [usize; 3],
    size: [usize; 3],
    stride: [usize; 3],
    counts: [usize; 3],
}

impl Grid {
    /// `None` if a box does not fit. A stride is cut down to the size, which leaves no gaps.
    pub fn new(volume: [usize; 3], size: [usize; 3], stride: usize) -> Option<Self> {
        let stride = size.map(|length| length.min(stride));
        let fits = (0..3).all(|axis| size[axis] <= volume[axis]);
        let count = |axis: usize| (volume[axis] - size[axis]).div_ceil(stride[axis]) + 1;
        fits.then(|| Self { volume, size, stride, counts: std::array::from_fn(count) })
    }

    /// For boxes that span the width, when only some of the columns are kept.
    pub fn with_width(mut self, width: usize) -> Self {
        (self.volume[2], self.size[2]) = (width, width);
        self
    }

    pub fn len(&self) -> usize {
        self.counts.iter().product()
    }

    /// The first box in the same place that starts where this one ends along `axis`, or nearly.
    pub fn successor(&self, index: usize, axis: usize) -> Option<usize> {
        let (between, steps) =
            (self.counts[axis + 1..].iter().product::<usize>(), self.size[axis].div_ceil(self.stride[axis]));
        (index / between % self.counts[axis] + steps < self.counts[axis]).then_some(index + steps * between)
    }

    pub fn corner(&self, index: usize) -> [usize; 3] {
        let [_, down, across] = self.counts;
        let steps = [index / across / down, index / across % down, index % across];
        std::array::from_fn(|axis| (steps[axis] * self.stride[axis]).min(self.volume[axis] - self.size[axis]))
    }

    /// The volume that has these boxes, a row each, with their mean where they overlap.
    pub fn assemble(&self, boxes: ArrayView2<f64>) -> Array4<f64> {
        let ([frames, height, width], [deep, high, wide]) = (self.volume, self.size);
        let mut whole = Array4::zeros((frames, height, width, boxes.ncols() / (deep * high * wide)));
        let mut counts = Array4::<u32>::zeros(whole.dim());
        for (index, values) in boxes.outer_iter().enumerate() {
            let [t, y, x] = self.corner(index);
            let place = s![t..t + deep, y..y + high, x..x + wide, ..];
            for ((mean, count), value) in
                whole.slice_mut(place).iter_mut().zip(counts.slice_mut(place)).zip(values)
            {
                // A running mean is exact where the boxes agree, which a sum is not.
                *count += 1;
                *mean += (value - *mean) / f64::from(*count);
            }
        }
        whole
    }
}

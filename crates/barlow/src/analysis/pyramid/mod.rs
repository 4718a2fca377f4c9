//! The steerable pyramid, built in the Fourier domain.
//!
//! ```text
//! bump(r)    = cos(pi/2 log2 r) from r = 1/2 to 2, and 0 elsewhere      r is 1 at 0.5 cycles a pixel
//! highpass   = bump(min(r, 1))
//! band(s, k) = bump(2^(s+1) r) c (-i cos(angle - pi k / K))^(K-1)       scale s of S, orientation k of K
//! lowpass    = bump(max(2^(S+1) r, 1))
//! ```
//!
//! `c` makes the squared gains add up to 1 at every frequency, so the same filters put the picture back
//! together. Scale `s` has nothing above `r = 2^-s`, so its sides are divided by `2^s` and rounded up, with
//! no aliasing. Frequencies are always those of the whole picture, which is why odd sizes invert too.

mod spectrum;

use std::{
    f64::consts::{FRAC_PI_2, LOG2_E, PI},
    ops::Range,
};

use barlow_kernels::vectorised;
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, s};

use rustfft::{
    FftDirection::{Forward, Inverse},
    FftPlanner,
    num_complex::Complex64,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spectrum::{Spectrum, Transform};

use super::{fill_chunks, refuse_unfit};
use crate::{
    Error, Result, Run,
    learn::Progress,
    model::{check_result_size, options::Declared},
};

/// The shortest side of the coarsest bands.
const LEAST_SIDE: usize = 8;
const MOST_ORIENTATIONS: usize = 16;

/// The filters of a steerable pyramid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Steerable {
    /// Octaves of oriented bands. Auto means as many as leave the coarsest 8 pixels a side.
    #[schemars(range(min = 1, max = 16), extend("auto" = true))]
    pub scales: Option<usize>,
    /// Bands at each scale.
    #[schemars(range(min = 1, max = MOST_ORIENTATIONS))]
    pub orientations: usize,
}

impl Default for Steerable {
    fn default() -> Self {
        Self { scales: None, orientations: 4 }
    }
}

impl Declared for Steerable {}

/// A picture, split by scale and orientation. It is taken to wrap around at its edges.
#[derive(Clone, Debug, PartialEq)]
pub struct Pyramid {
    /// The detail that is finer than any band.
    pub highpass: Array2<f64>,
    /// For each scale, finest first, axes of orientation, row and column. Of `K` bands, band `k` prefers
    /// the orientation `pi k / K`.
    pub bands: Vec<Array3<f64>>,
    /// What is coarser than any band, the mean included.
    pub lowpass: Array2<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    High,
    Bands { scale: usize, orientations: usize },
    Low { scales: usize },
}

impl Pass {
    fn all(scales: usize, orientations: usize) -> impl Iterator<Item = Self> {
        let bands = (0..scales).map(move |scale| Self::Bands { scale, orientations });
        [Self::High].into_iter().chain(bands).chain([Self::Low { scales }])
    }

    /// The orientations, height and width of its responses to a picture.
    fn shape(self, picture: [usize; 2]) -> [usize; 3] {
        let (count, halvings) = match self {
            Self::High => (1, 0),
            Self::Bands { scale, orientations } => (orientations, scale),
            Self::Low { scales } => (1, scales),
        };
        [count, picture[0].div_ceil(1 << halvings), picture[1].div_ceil(1 << halvings)]
    }

    /// The octaves from its corner or its peak up to 0.5 cycles a pixel.
    fn octaves(self) -> usize {
        match self {
            Self::High => 0,
            Self::Bands { scale: below, .. } | Self::Low { scales: below } => below + 1,
        }
    }

    /// Its gain where the radius, in units of its corner or its peak, has this square.
    fn radial(self, square: f64) -> f64 {
        match self {
            Self::High if square >= 1.0 => 1.0,
            Self::Low { .. } if square <= 1.0 => 1.0,
            _ if square <= 0.25 || square >= 4.0 => 0.0,
            _ => (0.5 * FRAC_PI_2 * LOG2_E * square.ln()).cos(),
        }
    }
}

/// The filters of one pass, at the frequencies that its responses keep.
struct Gains {
    shape: [usize; 3],
    /// The frequency of each `u`, and of each `v`.
    across: Vec<f64>,
    down: Vec<f64>,
    /// Divided by the radius once for each cosine, so that a dot product can stand for the cosine.
    radial: Array2<f64>,
    /// `c (-i)^(K-1)`
    factor: Complex64,
}

impl Gains {
    fn new(pass: Pass, picture: [usize; 2]) -> Self {
        let shape @ [count, height, width] = pass.shape(picture);
        let step = picture.map(|side| (2 << pass.octaves()) as f64 / side as f64);
        let across: Vec<_> = (0..=width / 2).map(|u| u as f64 * step[1]).collect();
        let signed = |v: usize| if 2 * v < height { v as f64 } else { v as f64 - height as f64 };
        let down: Vec<_> = (0..height).map(|v| signed(v) * step[0]).collect();
        let mut radial = Array2::zeros((across.len(), height));
        for (mut column, x) in radial.outer_iter_mut().zip(&across) {
            for (v, y) in down[..=height / 2].iter().enumerate() {
                let square = x * x + y * y;
                let gain = pass.radial(square);
                if gain != 0.0 {
                    column[v] = gain / square.sqrt().powi(count as i32 - 1);
                    column[if v == 0 { 0 } else { height - v }] = column[v];
                }
            }
        }
        let mean_square: f64 = (1..count).map(|k| 1.0 - 0.5 / k as f64).product();
        let factor = (-Complex64::I).powu(count as u32 - 1) / (count as f64 * mean_square).sqrt();
        Self { shape, across, down, radial, factor }
    }

    /// Visits each run of a band's frequencies. It gives their `u`, their first `v` both in the band and in
    /// a picture of `full_height`, and their gains without the `factor`.
    #[inline(always)]
    fn visit(&self, band: usize, full_height: usize, mut each: impl FnMut(usize, [usize; 2], &[f64])) {
        let [count, height, _] = self.shape;
        let (sin, cos) = (PI * band as f64 / count as f64).sin_cos();
        let (mut gains, positive) = (vec![0.0; height], height.div_ceil(2));
        for (u, (radial, x)) in self.radial.outer_iter().zip(&self.across).enumerate() {
            gains.copy_from_slice(radial.as_slice().expect("made row by row"));
            for _ in 1..count {
                gains.iter_mut().zip(&self.down).for_each(|(gain, y)| *gain *= x * cos + y * sin);
            }
            each(u, [0, 0], &gains[..positive]);
            each(u, [positive, full_height - height + positive], &gains[positive..]);
        }
    }

    /// Adds `factor` times the filtered `from` to `to`. One is a band's spectrum, and the other the picture's.
    fn add(&self, band: usize, factor: Complex64, from: &Spectrum, to: &mut Spectrum, is_analysis: bool) {
        let (from_height, to_height) = (from.ncols(), to.ncols());
        let (from, to) = (from.as_slice().expect("in order"), to.as_slice_mut().expect("in order"));
        vectorised(
            #[inline(always)]
            || {
                self.visit(
                    band,
                    from_height.max(to_height),
                    #[inline(always)]
                    |u, [own, full], gains| {
                        let (read, write) = if is_analysis { (full, own) } else { (own, full) };
                        let pairs =
                            to[u * to_height + write..].iter_mut().zip(&from[u * from_height + read..]);
                        pairs.zip(gains).for_each(|((to, from), gain)| *to += from * factor * gain);
                    },
                )
            },
        );
    }
}

fn blank([height, width]: [usize; 2]) -> Spectrum {
    Spectrum::zeros((width / 2 + 1, height))
}

/// Roughly the multiplications that threads could share.
fn work([height, width]: [usize; 2], orientations: usize) -> usize {
    4 * height * width * orientations
}

fn check_scales([height, width]: [usize; 2], given: Option<usize>) -> Result<usize> {
    let Some(most) = Steerable::most_scales(height.min(width)) else {
        return Err(Error::Data(format!(
            "the image is {height} x {width}, and a pyramid needs at least {LEAST_SIDE} pixels a side"
        )));
    };
    match given {
        Some(scales) if scales > most => Err(Error::option(
            "scales",
            format!("can be at most {most} for an image of {height} x {width}, not {scales}"),
        )),
        _ => Ok(given.unwrap_or(most)),
    }
}

impl Steerable {
    /// How many scales fit in an image whose shorter side is this long, if any do.
    pub fn most_scales(side: usize) -> Option<usize> {
        (side / LEAST_SIDE).checked_ilog2().map(|log| log as usize + 1)
    }

    /// The pyramid of each frame.
    pub fn pyramids(&self, frames: ArrayView3<f64>, run: &Run) -> Result<Vec<Pyramid>> {
        let (count, height, width) = frames.dim();
        if count == 0 {
            return Err(Error::Data("there are no frames".into()));
        }
        if count == 1 {
            return Ok(vec![self.pyramid(frames.index_axis(Axis(0), 0), run)?]);
        }
        self.check_size(count * height, width)?;
        refuse_unfit("the film", frames, &["frame", "row", "column"])?;
        let (mut pyramids, within) = (Vec::new(), Run { threads: None, monitor: &(), ..*run });
        let of_frame = |frame: Range<usize>| self.pyramid(frames.index_axis(Axis(0), frame.start), &within);
        run.install(|| run.for_blocks("pyramids", count, 1, of_frame, |_, pyramid| pyramids.push(pyramid)))?;
        Ok(pyramids)
    }

    fn check_size(&self, rows: usize, width: usize) -> Result<()> {
        self.check()?;
        check_result_size(rows, width.saturating_mul(2 + 4 * self.orientations / 3))
    }

    /// The pyramid of a grey picture.
    pub fn pyramid(&self, image: ArrayView2<f64>, run: &Run) -> Result<Pyramid> {
        let picture: [usize; 2] = image.dim().into();
        self.check_size(picture[0], picture[1])?;
        let scales = check_scales(picture, self.scales)?;
        refuse_unfit("the image", image, &["row", "column"])?;
        let mut parts = run.install_for(work(picture, self.orientations), || {
            let mut planner = FftPlanner::new();
            let whole = Transform::new(&mut planner, picture, Forward).spectrum_of(image);
            let respond = |(done, pass)| {
                run.monitor.progress(Progress { task: "pyramid", done, total: scales + 2, objective: None });
                let gains = Gains::new(pass, picture);
                let [_, height, width] = gains.shape;
                let (inverse, mut responses) =
                    (Transform::new(&mut planner, [height, width], Inverse), Array3::zeros(gains.shape));
                let fill = |(band, out): (usize, &mut [f64])| {
                    run.proceed()?;
                    let mut spectrum = blank([height, width]);
                    gains.add(band, gains.factor / out.len() as f64, &whole, &mut spectrum, true);
                    inverse.write(spectrum, out);
                    Ok(())
                };
                fill_chunks(responses.as_slice_mut().expect("just made"), height * width, fill)?;
                Ok(responses)
            };
            Pass::all(scales, self.orientations).enumerate().map(respond).collect::<Result<Vec<_>>>()
        })?;
        let [lowpass, highpass] = [scales + 1, 0].map(|end| parts.remove(end).remove_axis(Axis(0)));
        Ok(Pyramid { highpass, bands: parts, lowpass })
    }
}

impl Pyramid {
    /// The picture that has these responses. They may have been changed.
    pub fn reconstruct(&self, run: &Run) -> Result<Array2<f64>> {
        let bands: Vec<_> = self.bands.iter().map(|scale| scale.view()).collect();
        reconstruct(self.highpass.view(), &bands, self.lowpass.view(), run)
    }
}

/// [`Pyramid::reconstruct`], for parts that are borrowed.
pub fn reconstruct(
    highpass: ArrayView2<f64>,
    bands: &[ArrayView3<f64>],
    lowpass: ArrayView2<f64>,
    run: &Run,
) -> Result<Array2<f64>> {
    let (picture, orientations) = (highpass.dim().into(), bands.first().map_or(0, |b| b.dim().0));
    Steerable { scales: Some(bands.len()), orientations }.check()?;
    let scales = check_scales(picture, Some(bands.len()))?;
    let [high, low] = [highpass.view(), lowpass.view()].map(|part| part.insert_axis(Axis(0)));
    let bands = bands.iter().enumerate().map(|(scale, bands)| (format!("scale {}", scale + 1), bands.view()));
    let named = [("the highpass".into(), high)].into_iter().chain(bands).chain([("the lowpass".into(), low)]);
    let parts: Vec<_> = Pass::all(scales, orientations).zip(named).collect();
    for (pass, (name, part)) in &parts {
        let wanted = pass.shape(picture);
        if part.shape() != wanted {
            return Err(Error::Data(format!(
                "{name} has the shape {:?}, and the other parts of the pyramid call for {wanted:?}",
                part.shape()
            )));
        }
        refuse_unfit(name, part.view(), &["band", "row", "column"])?;
    }
    run.install_for(work(picture, orientations), || {
        let (mut planner, mut whole) = (FftPlanner::new(), blank(picture));
        for (pass, (_, part)) in &parts {
            let gains = Gains::new(*pass, picture);
            let forward = Transform::new(&mut planner, [gains.shape[1], gains.shape[2]], Forward);
            let factor = gains.factor.conj() / highpass.len() as f64;
            run.for_blocks(
                "reconstruction",
                gains.shape[0],
                1,
                |band| Ok(forward.spectrum_of(part.slice(s![band.start, .., ..]))),
                |band, spectrum| gains.add(band.start, factor, &spectrum, &mut whole, false),
            )?;
        }
        let mut image = Array2::zeros(picture);
        Transform::new(&mut planner, picture, Inverse).write(whole, image.as_slice_mut().expect("just made"));
        Ok(image)
    })
}

/// The response to a filter of any `orientation`, made exactly from the `bands` of one scale.
pub fn steer(bands: ArrayView3<f64>, orientation: f64) -> Result<Array2<f64>> {
    let (count, height, width) = bands.dim();
    Steerable { scales: None, orientations: count }.check()?;
    if !orientation.is_finite() {
        return Err(Error::option("orientation", format!("must be finite, not {orientation}")));
    }
    let mut steered = Array2::zeros((height, width));
    for (index, band) in bands.outer_iter().enumerate() {
        // A power of a cosine holds only every other harmonic up to that power.
        let turn = orientation - PI * index as f64 / count as f64;
        let harmonics = (0..count).map(|k| (((2 * k + 1) as f64 - count as f64) * turn).cos());
        steered.scaled_add(harmonics.sum::<f64>() / count as f64, &band);
    }
    Ok(steered)
}

//! PNG, TIFF and WAV, whose samples have a fixed depth.

use std::io::{Seek, Write};

use barlow::{Depth, StackAxis};
use image::{ExtendedColorType, ImageEncoder, codecs::png::PngEncoder};
use ndarray::{Array3, ArrayView4, Axis, s};
use tiff::encoder::{TiffEncoder, colortype};

use super::Output;
use crate::error::Parsed;

/// The largest TIFF or WAV file, less room for headers.
const MOST_BYTES: usize = u32::MAX as usize - (1 << 20);

impl Output<'_> {
    /// The depth that the data came in, if it was a sound or image as this file is.
    fn given_depth(&self, is_sound: bool) -> Option<Depth> {
        let depth = self
            .encoding
            .filter(|encoding| encoding.sample_rate.is_some() == is_sound)
            .map(|encoding| encoding.depth);
        depth.filter(|&depth| is_sound || depth != Depth::Float)
    }

    /// `depth`, if every value is one of its samples.
    fn exactly(&self, depth: Depth) -> Option<Depth> {
        let (low, high) = depth.range();
        self.values.iter().all(|value| value.fract() == 0.0 && (low..=high).contains(value)).then_some(depth)
    }

    fn refuse_gaps(&self) -> Parsed<()> {
        let whole = self.values.iter().all(|value| value.is_finite());
        if whole { Ok(()) } else { Err("this format cannot hold NaN or infinity; write .npy instead".into()) }
    }

    /// What rounding to `depth` loses, beyond fractions.
    fn clipping(&self, depth: Depth) -> Option<String> {
        let (low, high) = depth.range();
        let clipped = self.values.iter().filter(|value| !(low..=high).contains(&value.round())).count();
        (clipped > 0).then(|| {
            format!("clipped {clipped} of {} values to the range {low} to {high}", self.values.len())
        })
    }

    fn frames(&self) -> Parsed<ArrayView4<'_, f64>> {
        let axis = StackAxis::First.judge(self.values.shape()).unwrap_or(StackAxis::First);
        let frames = axis
            .frames(self.values.view())
            .filter(|frames| !frames.is_empty() && [1, 3].contains(&frames.len_of(Axis(3))));
        Ok(frames.ok_or_else(|| {
            format!("an array of shape {:?} is not grey or RGB images", self.values.shape())
        })?)
    }
}

fn rounded(value: f64, depth: Depth) -> f64 {
    value.round().clamp(depth.range().0, depth.range().1)
}

pub(super) fn png(output: &Output, out: impl Write) -> Parsed<Option<String>> {
    let frames = output.frames()?;
    output.refuse_gaps()?;
    let depth = output
        .given_depth(false)
        .or_else(|| output.exactly(Depth::U8))
        .or_else(|| output.exactly(Depth::U16));
    let (low, high) = frames.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    let level = |x: f64| {
        depth.map_or_else(|| ((x - low) / (high - low) * 65535.0).round(), |depth| rounded(x, depth)) as u16
    };

    let (count, height, width, channels) = frames.dim();
    let across = (((count * height) as f64 / width as f64).sqrt().ceil() as usize).min(count);
    let mut canvas = Array3::<u16>::zeros((count.div_ceil(across) * height, across * width, channels));
    for (index, frame) in frames.outer_iter().enumerate() {
        let (top, left) = (index / across * height, index % across * width);
        canvas
            .slice_mut(s![top..top + height, left..left + width, ..])
            .zip_mut_with(&frame, |sample, &x| *sample = level(x));
    }
    let (bytes, kinds): (Vec<u8>, _) = if depth == Some(Depth::U8) {
        (
            canvas.iter().map(|&sample| sample as u8).collect(),
            [ExtendedColorType::L8, ExtendedColorType::Rgb8],
        )
    } else {
        (
            canvas.iter().flat_map(|sample| sample.to_ne_bytes()).collect(),
            [ExtendedColorType::L16, ExtendedColorType::Rgb16],
        )
    };
    PngEncoder::new(out).write_image(
        &bytes,
        canvas.dim().1.try_into()?,
        canvas.dim().0.try_into()?,
        kinds[channels / 3],
    )?;
    Ok(depth.map_or(
        Some(format!("stretched values from {low} to {high} over 16 bits; .tif would keep them")),
        |depth| output.clipping(depth),
    ))
}

pub(super) fn tiff(output: &Output, out: impl Write + Seek) -> Parsed<Option<String>> {
    let frames = output.frames()?;
    let depth = output
        .given_depth(false)
        .filter(|_| output.refuse_gaps().is_ok())
        .or_else(|| output.exactly(Depth::U16));
    if frames.len() * if depth.is_some() { 2 } else { 4 } > MOST_BYTES {
        return Err("a TIFF holds at most 4 GB; write .npy instead".into());
    }
    if depth.is_none() && frames.iter().any(|&x| x.is_finite() && x.abs() > f32::MAX.into()) {
        return Err("its values are beyond single precision; write .npy instead".into());
    }
    let (mut encoder, (_, height, width, channels)) = (TiffEncoder::new(out)?, frames.dim());
    let (width, height) = (width.try_into()?, height.try_into()?);
    for frame in frames.outer_iter() {
        let whole = |depth| frame.iter().map(|&x| rounded(x, depth) as u16).collect::<Vec<_>>();
        let floats = || frame.iter().map(|&x| x as f32).collect::<Vec<_>>();
        let bytes = || whole(Depth::U8).into_iter().map(|sample| sample as u8).collect::<Vec<_>>();
        match (depth, channels) {
            (Some(Depth::U8), 1) => encoder.write_image::<colortype::Gray8>(width, height, &bytes()),
            (Some(Depth::U8), _) => encoder.write_image::<colortype::RGB8>(width, height, &bytes()),
            (Some(depth), 1) => encoder.write_image::<colortype::Gray16>(width, height, &whole(depth)),
            (Some(depth), _) => encoder.write_image::<colortype::RGB16>(width, height, &whole(depth)),
            (None, 1) => encoder.write_image::<colortype::Gray32Float>(width, height, &floats()),
            (None, _) => encoder.write_image::<colortype::RGB32Float>(width, height, &floats()),
        }?;
    }
    Ok(depth.map_or(
        Some("wrote 32-bit floating point, since 16 bits would not hold these values".into()),
        |depth| output.clipping(depth),
    ))
}

pub(super) fn wav(output: &Output, out: impl Write + Seek) -> Parsed<Option<String>> {
    let rate = output.sample_rate.or(output.encoding.and_then(|encoding| encoding.sample_rate));
    let sample_rate = rate.filter(|&rate| rate > 0).ok_or("a sound needs a rate; give --sample-rate")?;
    let channels = match *output.values.shape() {
        [_] => 1,
        [_, channels @ 1..=1024] => channels as u16,
        ref shape => {
            return Err(
                format!("a sound is time by up to 1024 channels, and this has shape {shape:?}").into()
            );
        }
    };
    output.refuse_gaps()?;
    let depth = output.given_depth(true).or_else(|| output.exactly(Depth::I16)).unwrap_or(Depth::Float);
    let bytes: u16 = match depth {
        Depth::U8 => 1,
        Depth::U16 | Depth::I16 => 2,
        Depth::I32 | Depth::Float => 4,
    };
    if output.values.len().max(sample_rate as usize * usize::from(channels)) * usize::from(bytes) > MOST_BYTES
    {
        return Err("a WAV file holds at most 4 GB; write .npy instead".into());
    }
    let sample_format =
        if depth == Depth::Float { hound::SampleFormat::Float } else { hound::SampleFormat::Int };
    let mut writer = hound::WavWriter::new(
        out,
        hound::WavSpec { channels, sample_rate, bits_per_sample: 8 * bytes, sample_format },
    )?;
    // The library takes every depth as signed.
    let zero = if depth.range().0 == 0.0 { (depth.range().1 + 1.0) / 2.0 } else { 0.0 };
    for &value in &output.values {
        if depth == Depth::Float {
            writer.write_sample(value as f32)
        } else {
            writer.write_sample((rounded(value, depth) - zero) as i32)
        }?;
    }
    writer.finalize()?;
    if depth != Depth::Float {
        return Ok(output.clipping(depth));
    }
    Ok(output
        .values
        .iter()
        .any(|value| value.abs() > 1.0)
        .then(|| "kept values beyond 1, which a player will clip".into()))
}

//! TIFF images and stacks, with their samples as stored.

use std::sync::Arc;

use barlow::StackAxis;
use tiff_reader::{
    ByteOrder, ColorModel, ExtraSample, Ifd, OpenOptions, ParseBudgets, TiffError, TiffFile,
    source::TiffSource,
};

use super::{Colours, Meaning, Reading};
use crate::{
    Array, Element, MOST_BYTES,
    array::byte_count,
    bytes::{Bytes, check_claim},
    error::Parsed,
};

const MOST_PAGES: usize = 1_000_000;

/// No compression that can be read does better than this.
const BEST_RATIO: u64 = 4096;

const UNCOMPRESSED: u16 = 1;
/// LZW, Deflate under both its numbers, and PackBits.
const COMPRESSIONS: [u16; 5] = [UNCOMPRESSED, 5, 8, 32946, 32773];
const SUBFILE_TYPE: u16 = 254;
const DESCRIPTION: u16 = 270;

impl TiffSource for Bytes {
    fn len(&self) -> u64 {
        self[..].len() as u64
    }

    fn read_exact_at(&self, offset: u64, len: usize) -> Result<Vec<u8>, TiffError> {
        let part = self.get(offset as usize..).and_then(|rest| rest.get(..len));
        part.map(<[u8]>::to_vec)
            .ok_or_else(|| TiffError::Io(std::io::ErrorKind::UnexpectedEof.into(), "past the end".into()))
    }

    fn as_slice(&self) -> Option<&[u8]> {
        Some(self)
    }
}

/// What pages must share to make a stack.
#[derive(PartialEq)]
struct Form {
    shape: Vec<usize>,
    element: Element,
    colours: Colours,
}

impl Form {
    fn of(page: &Ifd, from_imagej: bool) -> Parsed<Self> {
        if !COMPRESSIONS.contains(&page.compression()) {
            return Err(format!("it uses compression {}, such as JPEG, fax or Zstandard; save it plain, or with LZW or Deflate", page.compression()).into());
        }
        let layout = page.raster_layout()?;
        let element = match layout.sample_format {
            1 => Element::Unsigned,
            2 => Element::Signed,
            3 => Element::Float,
            _ => return Err("its samples are not real numbers".into()),
        }(layout.bytes_per_sample);
        let colours = match page.color_model()? {
            ColorModel::Grayscale { extra_samples, .. } => Colours::Leading(
                1 + extra_samples.iter().take_while(|&&extra| extra == ExtraSample::Unspecified).count(),
            ),
            // ImageJ's palette only tints measured values.
            ColorModel::Palette { .. } if from_imagej => Colours::Leading(1),
            ColorModel::Palette { color_map: map, .. } => {
                let colour = |index: usize| {
                    [map.red(), map.green(), map.blue()].map(|levels| (levels[index] >> 8) as u8)
                };
                Colours::Palette((0..map.red().len()).map(colour).collect())
            }
            ColorModel::Rgb { .. } => Colours::Leading(3),
            ColorModel::Cmyk { .. } if layout.bits_per_sample == 8 => Colours::Cmyk,
            _ => return Err("its pixels are not grey, RGB, 8-bit CMYK or from a palette".into()),
        };
        let mut shape = vec![layout.height, layout.width];
        shape.extend(Some(layout.samples_per_pixel).filter(|&channels| channels > 1));
        Ok(Self { shape, element, colours })
    }

    fn stack(&self, count: usize, array: impl FnOnce(Vec<usize>) -> Parsed<Array>) -> Parsed<Reading> {
        let (shape, stack) = if count == 1 {
            (self.shape.clone(), StackAxis::None)
        } else {
            ([&[count], &self.shape[..]].concat(), StackAxis::First)
        };
        Ok(Reading::new(array(shape)?, Meaning::Images { stack, colours: self.colours.clone() }))
    }
}

/// A stack for each run of pages that are alike.
pub(super) fn pages(bytes: Bytes, wanted: Option<&str>) -> Parsed<Vec<Reading>> {
    stacks(bytes, wanted).map_err(|problem| format!("cannot read the TIFF: {problem}").into())
}

fn stacks(mut bytes: Bytes, wanted: Option<&str>) -> Parsed<Vec<Reading>> {
    let options = OpenOptions {
        block_cache_bytes: 0,
        decode_output_bytes: MOST_BYTES.min(BEST_RATIO * bytes.len()).try_into().unwrap_or(usize::MAX),
        parse_budgets: ParseBudgets { max_ifds: MOST_PAGES, ..ParseBudgets::default() },
        ..OpenOptions::default()
    };
    let file = TiffFile::from_source_with_options(Arc::new(bytes.clone()), options)?;
    let first = file.ifd(0)?;
    let description = first.tag(DESCRIPTION).and_then(|tag| tag.value.as_str()).unwrap_or_default();
    let (from_imagej, axes) = (description.starts_with("ImageJ="), stack_axes(description, first));
    let stated = axes.iter().try_fold(1_usize, |count, &length| count.checked_mul(length));
    let is_thumbnail = |page: &Ifd| {
        page.tag(SUBFILE_TYPE).and_then(|tag| tag.value.as_u32()).is_some_and(|kind| kind & 1 == 1)
    };
    let mut pages: Vec<&Ifd> = file.ifds().iter().filter(|page| !is_thumbnail(page)).collect();

    let mut readings = Vec::new();
    if let Some(name) = wanted {
        let page = name.strip_prefix("page").and_then(|number| pages.get(number.parse::<usize>().ok()?));
        pages = vec![*page.ok_or_else(|| {
            format!("it has no variable {name:?}, only page0 to page{}", pages.len().saturating_sub(1))
        })?];
    } else if let Some(count) = stated.filter(|&count| {
        count > 1 && !description.contains("<OME") && pages.len() == 1 && first.compression() == UNCOMPRESSED
    }) {
        // Past 4 GB, ImageJ and tifffile describe the first page alone and the others follow its pixels.
        let (form, start) =
            (Form::of(first, from_imagej)?, first.strip_offsets().and_then(|starts| starts.first().copied()));
        bytes.take(start.ok_or("its first page has no pixels")?.try_into()?)?;
        readings.push(form.stack(count, |shape| {
            Array::take(&mut bytes, form.element, shape, file.byte_order() == ByteOrder::BigEndian)
        })?);
        pages.clear();
    }

    let (mut formed, mut claimed) = (Vec::new(), 0);
    for page in pages {
        let form = Form::of(page, from_imagej)?;
        claimed += byte_count(&form.shape, form.element)? as u64;
        check_claim(claimed, &bytes, if page.compression() == UNCOMPRESSED { 8 } else { BEST_RATIO })?;
        formed.push((form, page));
    }
    for run in formed.chunk_by(|a, b| a.0 == b.0) {
        let (form, mut samples) = (&run[0].0, Vec::new());
        for (_, page) in run {
            let pixels = file.read_image_bytes_from_ifd(page)?;
            samples.try_reserve(pixels.len())?;
            samples.extend(pixels);
        }
        readings.push(form.stack(run.len(), |shape| Array::decoded(samples, form.element, shape))?);
    }
    let reading = readings.first_mut().ok_or("it has only thumbnails")?;
    if axes.len() > 1 && wanted.is_none() {
        reading.notes.push(format!(
            "the pages run through {axes:?} times, slices and channels, and each counts as an image"
        ));
    }
    match first.color_model()? {
        ColorModel::Grayscale { white_is_zero: true, .. } => {
            reading.notes.push("kept the stored values, in which 0 is white".into())
        }
        ColorModel::Palette { .. } if !from_imagej => {
            reading.notes.push("the stored values are places in a palette".into())
        }
        _ => {}
    }
    Ok(readings)
}

/// The lengths above one of the axes that the pages run through, as ImageJ, OME or tifffile states them.
fn stack_axes(description: &str, first: &Ifd) -> Vec<usize> {
    let after =
        |key: &str| description.split_once(key)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let mut axes: Vec<usize> =
        ["\nframes=", "\nslices=", "\nchannels=", " SizeT=\"", " SizeZ=\"", " SizeC=\""]
            .into_iter()
            .filter_map(after)
            .collect();
    if axes.is_empty() {
        axes.extend(after("\nimages="));
    }
    if let Some(shape) =
        serde_json::from_str::<serde_json::Value>(description).unwrap_or_default()["shape"].as_array()
    {
        let of_page = 2 + usize::from(first.samples_per_pixel() > 1);
        axes = shape[..shape.len().saturating_sub(of_page)]
            .iter()
            .filter_map(|length| length.as_u64()?.try_into().ok())
            .collect();
    }
    axes.retain(|&length| length > 1);
    axes
}

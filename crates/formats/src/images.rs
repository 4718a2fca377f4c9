//! Image files, as grey pages that keep their stored values.

use std::io::Cursor;

use image::DynamicImage;
use ndarray::Array2;
use tiff::{
    ColorType,
    decoder::{Decoder, DecodingResult},
    tags::Tag,
};

use crate::error::Parsed;

pub(crate) const EXTENSIONS: [&str; 8] = ["png", "jpg", "jpeg", "tif", "tiff", "pgm", "ppm", "pnm"];

/// The weights of red, green and blue in ITU-R BT.601, in thousandths so that grey stays exact.
const LUMA: [f64; 3] = [299.0, 587.0, 114.0];

/// The most pixels in all pages of one file.
const MOST_PIXELS: usize = 1 << 30;

pub(crate) struct Page {
    pub pixels: Array2<f64>,
    pub was_colour: bool,
    pub bits: usize,
}

pub(crate) fn parse(bytes: &[u8]) -> Parsed<Vec<Page>> {
    let pages = if bytes.starts_with(b"II") || bytes.starts_with(b"MM") {
        tiff_pages(bytes)
    } else {
        single_page(bytes).map(|page| vec![page])
    };
    pages.map_err(|problem| format!("cannot read the image: {problem}"))
}

type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

fn single_page(bytes: &[u8]) -> Decoded<Page> {
    if bytes.starts_with(b"\xff\xd8") && !jpeg_is_whole(bytes) {
        return Err("it is cut short".into());
    }
    let image: DynamicImage = image::load_from_memory(bytes)?;
    let (size, channels) = ((image.width(), image.height()), image.color().channel_count().into());
    match (image.as_flat_samples_u8(), image.as_flat_samples_u16()) {
        (Some(flat), _) => grey(flat.samples, f64::from, size, channels),
        (_, Some(flat)) => grey(flat.samples, f64::from, size, channels),
        _ => Err("its samples are neither 8 nor 16 bits".into()),
    }
}

/// The decoder would paint the lost part grey. Segments are skipped whole, as one may hold a thumbnail.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    let mut rest = &bytes[2..];
    while let [0xff, 0xc0..=0xd7 | 0xdb..=0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|marker| marker == b"\xff\xd9")
}

fn tiff_pages(bytes: &[u8]) -> Decoded<Vec<Page>> {
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let (mut pages, mut pixels) = (Vec::new(), 0);
    loop {
        let size = decoder.dimensions()?;
        pixels += size.0 as usize * size.1 as usize;
        if pixels > MOST_PIXELS {
            return Err(format!("it has more than {MOST_PIXELS} pixels").into());
        }
        let channels = match decoder.colortype()? {
            ColorType::Gray(8..) => 1,
            ColorType::GrayA(8..) => 2,
            ColorType::RGB(8..) => 3,
            ColorType::RGBA(8..) => 4,
            other => {
                return Err(format!("its pixels are {other:?}, not grey or RGB of 8 bits or more").into());
            }
        };
        if channels > 1 && decoder.find_tag_unsigned::<u16>(Tag::PlanarConfiguration)? == Some(2) {
            return Err("its colours are stored in separate planes".into());
        }
        pages.push(match decoder.read_image()? {
            DecodingResult::U8(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::U16(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::U32(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::U64(samples) => grey(&samples, |x| x as f64, size, channels),
            DecodingResult::I8(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::I16(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::I32(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::I64(samples) => grey(&samples, |x| x as f64, size, channels),
            DecodingResult::F16(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::F32(samples) => grey(&samples, f64::from, size, channels),
            DecodingResult::F64(samples) => grey(&samples, f64::from, size, channels),
        }?);
        if !decoder.more_images() {
            return Ok(pages);
        }
        decoder.next_image()?;
    }
}

/// Transparency is ignored.
fn grey<T: Copy>(
    samples: &[T],
    widen: impl Fn(T) -> f64,
    (width, height): (u32, u32),
    channels: usize,
) -> Decoded<Page> {
    let was_colour = channels >= 3;
    let level = |pixel: &[T]| {
        if was_colour {
            pixel.iter().zip(LUMA).map(|(&sample, weight)| widen(sample) * weight).sum::<f64>() / 1000.0
        } else {
            widen(pixel[0])
        }
    };
    let pixels = Array2::from_shape_vec(
        (height as usize, width as usize),
        samples.chunks_exact(channels).map(level).collect(),
    )?;
    Ok(Page { pixels, was_colour, bits: 8 * size_of::<T>() })
}

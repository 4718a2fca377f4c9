//! PNG, JPEG, PNM and van Hateren images, with their samples as stored.

use std::io::Cursor;

use barlow::StackAxis;
use image::{
    ImageDecoder,
    codecs::{png::PngDecoder, pnm::PnmDecoder},
};
use zune_jpeg::{
    JpegDecoder,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

use super::{Colours, Meaning, Reading};
use crate::{
    Array, Element,
    bytes::{Bytes, check_claim, zeros},
    error::Parsed,
};

fn image(
    samples: Vec<u8>,
    size: usize,
    [height, width, channels]: [usize; 3],
    colours: Colours,
) -> Parsed<Reading> {
    let shape = if channels == 1 { vec![height, width] } else { vec![height, width, channels] };
    Ok(Reading::new(
        Array::decoded(samples, Element::Unsigned(size), shape)?,
        Meaning::Images { stack: StackAxis::None, colours },
    ))
}

fn unreadable(error: impl std::fmt::Display) -> String {
    format!("the image is damaged or cut short ({error})")
}

/// The decoder stretches samples from `greatest` to fill 8 or 16 bits, and this takes that back.
fn decode(decoder: impl ImageDecoder, greatest: Option<u32>) -> Parsed<Reading> {
    let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
    let (channels, size) =
        (usize::from(colour.channel_count()), usize::from(colour.bytes_per_pixel() / colour.channel_count()));
    let mut samples = zeros(decoder.total_bytes().try_into()?)?;
    decoder.read_image(&mut samples).map_err(unreadable)?;
    let full = (1 << (8 * size)) - 1;
    if let Some(greatest) = greatest.filter(|&greatest| greatest != full) {
        let shrink = |sample: u32| (sample * greatest + full / 2) / full;
        match size {
            1 => samples.iter_mut().for_each(|sample| *sample = shrink((*sample).into()) as u8),
            _ => samples
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|pair| *pair = (shrink(u16::from_ne_bytes(*pair).into()) as u16).to_ne_bytes()),
        }
    }
    image(
        samples,
        size,
        [height as usize, width as usize, channels],
        Colours::Leading(if colour.has_color() { 3 } else { 1 }),
    )
}

pub(super) fn png(bytes: &[u8]) -> Parsed<Reading> {
    let decoder = PngDecoder::new(Cursor::new(bytes)).map_err(unreadable)?;
    if decoder.is_apng()? {
        return Err("it is an animation; save its frames as a TIFF stack or as separate files".into());
    }
    // The header has been checked, and these are its bit depth and colour type.
    let (bits, is_grey) = (bytes[24], bytes[25] == 0);
    // Deflate reaches 1032 to 1, and an index of one bit can grow to four bytes.
    check_claim(decoder.total_bytes(), bytes, 1032 * if bits < 8 || bytes[25] == 3 { 32 } else { 2 })?;
    decode(decoder, is_grey.then(|| (1 << bits) - 1))
}

pub(super) fn pnm(bytes: &[u8]) -> Parsed<Reading> {
    let decoder = PnmDecoder::new(bytes).map_err(unreadable)?;
    check_claim(decoder.total_bytes(), bytes, 8)?;
    let greatest = decoder.header().maximal_sample();
    decode(decoder, Some(greatest))
}

pub(super) fn jpeg(bytes: &[u8]) -> Parsed<Reading> {
    if !jpeg_is_whole(bytes) {
        return Err("the image is cut short".into());
    }
    let options =
        DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX).set_strict_mode(true);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(unreadable)?;
    let info = decoder.info().ok_or("the image has no header")?;
    let (space, colours) = match info.components {
        1 => (ColorSpace::Luma, Colours::Leading(1)),
        4 => (ColorSpace::CMYK, Colours::Cmyk),
        _ => (ColorSpace::RGB, Colours::Leading(3)),
    };
    let shape = [info.height.into(), info.width.into(), space.num_components()];
    // A block of 64 pixels takes at least a bit.
    check_claim((shape[0] * shape[1]) as u64, bytes, 512)?;
    decoder.set_options(options.jpeg_set_out_colorspace(space));
    let mut samples = decoder.decode().map_err(unreadable)?;
    if samples.len() != shape.iter().product::<usize>() {
        return Err("its samples have more than 8 bits; save it as PNG or TIFF".into());
    }
    if colours == Colours::Cmyk {
        // Adobe's files store the absence of ink.
        samples.iter_mut().for_each(|sample| *sample = !*sample);
    }
    image(samples, 1, shape, colours)
}

/// The decoder would paint the lost part grey. Segments are skipped whole, as one may hold a thumbnail.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    let mut rest = &bytes[2..];
    while let [0xff, 0xc0..=0xd7 | 0xdb..=0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    memchr::memmem::find(rest, b"\xff\xd9").is_some()
}

pub(super) fn van_hateren(mut bytes: Bytes) -> Parsed<Reading> {
    const SHAPE: [usize; 2] = [1024, 1536];
    if bytes.len() != 2 * SHAPE[0] * SHAPE[1] {
        return Err(format!("a van Hateren image has 3145728 bytes, and this has {}", bytes.len()).into());
    }
    let array = Array::take(&mut bytes, Element::Unsigned(2), SHAPE.into(), true)?;
    Ok(Reading::new(array, Meaning::Images { stack: StackAxis::None, colours: Colours::Leading(1) }))
}

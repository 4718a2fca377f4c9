//! WAV and FLAC, as time by channels. As in SciPy, samples fill their type from the top: 24-bit ones
//! are multiplied by 256, and 8-bit ones are unsigned.

use claxon::{FlacReader, FlacReaderOptions};

use super::{Meaning, Reading};
use crate::{
    Array, Element,
    bytes::{Bytes, check_size},
    error::Parsed,
};

const PCM: usize = 1;
const FLOAT: usize = 3;
const EXTENSIBLE: usize = 0xfffe;

fn whole_numbers(size: usize) -> Element {
    if size == 1 { Element::Unsigned(1) } else { Element::Signed(size.next_power_of_two()) }
}

fn sound(
    mut samples: Bytes,
    element: Element,
    channels: usize,
    sample_rate: u32,
    big_endian: bool,
) -> Parsed<Reading> {
    let mut shape = vec![samples.len() / element.size() / channels];
    shape.extend(Some(channels).filter(|&channels| channels > 1));
    Ok(Reading::new(Array::take(&mut samples, element, shape, big_endian)?, Meaning::Sound { sample_rate }))
}

// The WAV crates read neither big-endian files nor RF64, and would copy what can be mapped.
pub(super) fn wav(mut bytes: Bytes) -> Parsed<Reading> {
    let start = bytes.take(12)?;
    if &start[8..] != b"WAVE" {
        return Err("it is a RIFF file, but not WAV".into());
    }
    let big_endian = start[3] == b'X';
    let (mut format, mut long_length) = (None, None);
    let mut samples = loop {
        let (name, length) = (bytes.take(4)?, bytes.take_number(4, big_endian)?);
        if *name == *b"data" {
            // A writer that could not go back, as into a pipe, leaves the length unset.
            let unset = length == 0 || length == u32::MAX as usize;
            break bytes.take(if unset { long_length.unwrap_or(bytes.len()) } else { length })?;
        }
        let mut chunk = bytes.take(length.next_multiple_of(2))?;
        match &*name {
            b"fmt " => format = Some(chunk),
            b"ds64" => long_length = Some(chunk.take(8).and_then(|_| chunk.take_number(8, false))?),
            _ => {}
        }
    };

    let mut format = format.ok_or("its samples come before their format")?;
    let [code, channels, rate, _, frame, bits, _, _, _, subcode] =
        [2, 2, 4, 4, 2, 2, 2, 2, 4, 4].map(|size| format.take_number(size, big_endian));
    let (code, channels, frame, bits) = (code?, channels?, frame?, bits?);
    if channels == 0
        || !frame.is_multiple_of(channels)
        || !(1..=8).contains(&(frame / channels))
        || bits > 8 * frame / channels
    {
        return Err("it is compressed, or its format is damaged; save it as PCM or floating-point WAV".into());
    }
    let size = frame / channels;
    let element = match if code == EXTENSIBLE { subcode? } else { code } {
        PCM => whole_numbers(size),
        FLOAT => Element::Float(size),
        other => {
            return Err(
                format!("it is compressed (format {other}); save it as PCM or floating-point WAV").into()
            );
        }
    };
    if element.size() > size {
        let low = if big_endian { 0 } else { element.size() - size };
        let mut padded = crate::bytes::zeros::<u8>(samples.len() / size * element.size())?;
        for (wide, sample) in padded.chunks_exact_mut(element.size()).zip(samples.chunks_exact(size)) {
            wide[low..][..size].copy_from_slice(sample);
        }
        samples = padded.into();
    }
    sound(samples, element, channels, rate? as u32, big_endian)
}

pub(super) fn flac(bytes: &[u8]) -> Parsed<Reading> {
    let damaged = |error| format!("the sound is damaged or cut short ({error})");
    let mut reader =
        FlacReader::new_ext(bytes, FlacReaderOptions { metadata_only: false, read_vorbis_comment: false })
            .map_err(damaged)?;
    let info = reader.streaminfo();
    let element = whole_numbers(info.bits_per_sample.div_ceil(8) as usize);
    let (size, channels) = (element.size(), info.channels as usize);
    check_size(info.samples.unwrap_or(0) * (size * channels) as u64)?;
    let (mut samples, mut blocks, mut spare) = (Vec::<u8>::new(), reader.blocks(), Vec::new());
    while let Some(block) = blocks.read_next_or_eof(spare).map_err(damaged)? {
        if block.channels() != info.channels {
            return Err("its number of channels changes partway".into());
        }
        samples.try_reserve(block.len() as usize * size)?;
        for (time, channel) in
            (0..block.duration()).flat_map(|time| (0..info.channels).map(move |channel| (time, channel)))
        {
            let filled = block.sample(channel, time) << (32 - info.bits_per_sample)
                ^ if size == 1 { i32::MIN } else { 0 };
            samples.extend(&filled.to_le_bytes()[4 - size..]);
        }
        check_size(samples.len() as u64)?;
        spare = block.into_buffer();
    }
    if info.samples.is_some_and(|count| count * (size * channels) as u64 != samples.len() as u64) {
        return Err("the sound is cut short: it does not have as many samples as its header says".into());
    }
    sound(samples.into(), element, channels, info.sample_rate, false)
}

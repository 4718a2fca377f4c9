//! Filters' responses to photographs, speech and white noise, and the mean dependence within them.

use barlow::{
    Data, Error, Key, Result, Run,
    analysis::{Dependence, Gammatones, Pair, Responses, Separation, Steerable, dependence, grey_frames},
};
use ndarray::{Array, Array3, ArrayView1, Axis, ShapeBuilder};
use rand_distr::{Distribution, StandardNormal};
use rayon::prelude::*;

use crate::Effort;

/// The two scales that are measured, and the parents of the second.
const SCALES: usize = 3;

/// The most photographs that are used, since all their pyramids are held at once.
const MOST_SCENES: usize = 24;

/// Enough for the widest shift at the second scale.
const LEAST_SIDE: usize = 128;

pub(crate) const MEASURE: &str = "Dependence is the mutual information, in bits, between the sizes of two responses once their \
    linear relation is taken out. The rank correlation is of the same sizes. Both are measured within each image or \
    recording, and then averaged.";

pub(crate) const NO_SPEECH: &str = "Speech was left out; --data can name a folder with audio/speech_*.wav.";

pub(crate) fn white_noise<S: ShapeBuilder>(shape: S, run: &Run) -> Array<f64, S::Dim> {
    let mut rng = Key::new(run.seed).named("white noise").rng();
    Array::from_shape_simple_fn(shape, || StandardNormal.sample(&mut rng))
}

pub(crate) fn pyramid(frames: &Array3<f64>, run: &Run) -> Result<Responses> {
    let steerable = Steerable { scales: Some(SCALES), ..Steerable::default() };
    Responses::of_pyramids(&steerable.pyramids(frames.view(), run)?)
}

/// The pyramid of each photograph's log intensity.
pub(crate) fn scenes(effort: Effort, run: &Run) -> Result<Vec<Responses>> {
    if let Some([_, height, width, _]) =
        effort.scenes.shapes().find(|shape| shape[1].min(shape[2]) < LEAST_SIDE)
    {
        return Err(Error::Data(format!(
            "photographs need {LEAST_SIDE} pixels a side here, and one is {height} x {width}"
        )));
    }
    let summary = effort.scenes.summary();
    if summary.least < 0.0 {
        return Err(Error::Data(format!("intensities cannot be negative, and one is {}", summary.least)));
    }
    let parts = grey_frames(effort.scenes, true)?;
    let logged = parts
        .iter()
        .flat_map(|part| part.outer_iter())
        .map(|image| image.mapv(|x| (x + summary.mean / 100.0).ln()));
    logged.take(MOST_SCENES).map(|image| pyramid(&image.insert_axis(Axis(0)), run)).collect()
}

pub(crate) fn sample_rate(speech: Option<&Data>) -> f64 {
    speech.and_then(|speech| speech.encoding()?.sample_rate).map_or(16_000.0, f64::from)
}

pub(crate) fn gammatones(sound: ArrayView1<f64>, rate: f64, run: &Run) -> Result<Responses> {
    Responses::of_table(Gammatones::default().filter(sound, rate, run)?.responses)
}

/// The gammatone responses to each recording's first channel. There are none without speech.
pub(crate) fn speech(effort: Effort, run: &Run) -> Result<Vec<Responses>> {
    let parts = effort.speech.map(|speech| grey_frames(speech, false)).transpose()?.unwrap_or_default();
    let rate = sample_rate(effort.speech);
    parts.iter().map(|part| gammatones(part.index_axis(Axis(0), 0).column(0), rate, run)).collect()
}

pub(crate) fn name(separation: Separation, in_image: bool) -> String {
    match separation {
        Separation::Shift(places) => format!("shifted by {places}"),
        Separation::Channels(apart) if in_image => format!("turned by {} degrees", 45 * apart),
        Separation::Channels(apart) => format!("{apart} apart in the bank"),
        Separation::Parent => "an octave coarser".into(),
    }
}

/// The dependence at one separation: for every orientation of a pyramid's two finest scales, or for every other
/// channel of a sound.
pub(crate) fn dependences(all: &[Responses], separation: Separation, run: &Run) -> Result<Vec<Dependence>> {
    let mut pairs = Vec::new();
    for responses in all {
        let channels = responses.levels()[0].dim().0;
        let (levels, channels) = match separation {
            Separation::Channels(apart) if !responses.has_maps() => (1, (0..channels - apart).step_by(2)),
            _ => (SCALES - 1, (0..channels).step_by(1)),
        };
        for level in 0..levels {
            pairs.extend(channels.clone().map(|channel| (responses, Pair { level, channel, separation })));
        }
    }
    let measure = |(responses, pair): &(&Responses, Pair)| {
        if run.monitor.cancelled() {
            return Err(Error::Cancelled);
        }
        let [given, response] = responses.pair(*pair)?;
        dependence(given.view(), response.view())
    };
    run.install(|| pairs.par_iter().map(measure).collect())
}

/// The mean bits, and the mean of `rank` of the rank correlation.
pub(crate) fn means(all: &[Dependence], rank: fn(f64) -> f64) -> [f64; 2] {
    let add =
        |sums: [f64; 2], each: &Dependence| [sums[0] + each.bits, sums[1] + rank(each.rank_correlation)];
    all.iter().fold([0.0; 2], add).map(|sum| sum / all.len() as f64)
}

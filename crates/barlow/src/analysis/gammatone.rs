//! A bank of fourth-order gammatone filters, the usual model of the cochlea.
//!
//! ```text
//! erb(f)   = 24.7 + f / 9.26449                          the ear's bandwidth at f hertz
//! pole     = exp(2 pi (i f - 1.019 erb(f)) / rate)
//! response = real part of  sound / (1 - pole z^-1)^4,    scaled to a gain of 1 at f
//! ```
//!
//! The four poles run one after another. Multiplied out, they would lose their digits at low frequencies.

use std::{
    f64::consts::TAU,
    sync::atomic::{AtomicUsize, Ordering},
};

use barlow_kernels::vectorised;
use ndarray::{Array2, ArrayView1, Axis};
use rustfft::num_complex::Complex64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{fill_chunks, refuse_unfit};
use crate::{
    Error, Result, Run,
    learn::Progress,
    model::{check_result_size, options::Declared},
};

const LEAST_ERB: f64 = 24.7;
const EAR_QUALITY: f64 = 9.26449;
const MOST_CHANNELS: usize = 1024;

/// Filters that advance together, one in each lane.
const LANES: usize = 8;

/// Samples between checks for cancellation, and for a ringing that has died.
const STRETCH: usize = 64;

/// A state below this is set to zero, before it reaches the subnormal numbers, which are slow.
const DEAD: f64 = 1e-250;

/// The filters of a gammatone bank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gammatones {
    /// How many filters, evenly spread on the scale of the ear's bandwidths. Auto means 32.
    #[schemars(range(min = 1, max = MOST_CHANNELS), extend("auto" = true))]
    pub channels: Option<usize>,
    /// The lowest centre frequency, in hertz. Auto means 100.
    #[schemars(range(min = 0.001, max = 1e7), extend("auto" = true))]
    pub lowest: Option<f64>,
    /// The highest centre frequency. Auto means 0.4 of the sample rate, up to 16,000.
    #[schemars(range(min = 0.001, max = 1e7), extend("auto" = true))]
    pub highest: Option<f64>,
    /// The centre frequencies themselves, in place of the three options above.
    #[schemars(inner(range(min = 0.001, max = 1e7)), extend("auto" = true))]
    pub frequencies: Option<Vec<f64>>,
    /// Give each response's envelope, rather than its wave.
    pub envelope: bool,
}

impl Declared for Gammatones {
    fn check_together(&self) -> Result<()> {
        let is_spread = self.channels.is_some() || self.lowest.or(self.highest).is_some();
        match self.frequencies.as_ref().map(Vec::len) {
            Some(_) if is_spread => {
                Err(Error::option("frequencies", "takes the place of channels, lowest and highest"))
            }
            Some(count) if count > MOST_CHANNELS => {
                Err(Error::option("frequencies", format!("can be at most {MOST_CHANNELS}, not {count}")))
            }
            _ => Ok(()),
        }
    }
}

/// What a gammatone bank makes of a sound.
#[derive(Clone, Debug, PartialEq)]
pub struct Cochleagram {
    /// Each filter's centre, in hertz.
    pub frequencies: Vec<f64>,
    /// A row for each sample, and a column for each filter.
    pub responses: Array2<f64>,
}

fn erb(frequency: f64) -> f64 {
    LEAST_ERB + frequency / EAR_QUALITY
}

/// The pole and the input's gain, for a centre frequency.
fn design(frequency: f64, rate: f64) -> (Complex64, f64) {
    let pole = (Complex64::new(-1.019 * erb(frequency), frequency) * TAU / rate).exp();
    let delay = Complex64::cis(-TAU * frequency / rate);
    let at_centre = |pole: Complex64| (1.0 - pole * delay).powi(-4);
    (pole, 2.0 / (at_centre(pole) + at_centre(pole.conj())).norm())
}

impl Gammatones {
    /// The centre frequencies for a sound of `sample_rate` samples a second.
    pub fn centres(&self, sample_rate: f64) -> Result<Vec<f64>> {
        self.check()?;
        if !(1.0..=1e8).contains(&sample_rate) {
            return Err(Error::option("sample_rate", format!("must be from 1 to 1e8, not {sample_rate}")));
        }
        let audible = |name: &str, frequency: f64| {
            let problem = || format!("must be below half the sample rate of {sample_rate}, not {frequency}");
            (2.0 * frequency < sample_rate).then_some(frequency).ok_or_else(|| Error::option(name, problem()))
        };
        if let Some(given) = &self.frequencies {
            return given.iter().map(|&frequency| audible("frequencies", frequency)).collect();
        }
        let lowest = audible("lowest", self.lowest.unwrap_or(100.0))?;
        let highest = audible("highest", self.highest.unwrap_or((0.4 * sample_rate).min(16_000.0)))?;
        if lowest > highest {
            return Err(Error::option(
                "lowest",
                format!("is {lowest}, which is above the highest, {highest}"),
            ));
        }
        // Equal steps in the number of bandwidths are equal ratios of the bandwidth.
        let (count, span) = (self.channels.unwrap_or(32), erb(highest) / erb(lowest));
        let growth = |index: usize| span.powf(index as f64 / (count - 1).max(1) as f64) - 1.0;
        Ok((0..count).map(|index| lowest + EAR_QUALITY * erb(lowest) * growth(index)).collect())
    }

    /// Filters a sound, from silence.
    pub fn filter(&self, sound: ArrayView1<f64>, sample_rate: f64, run: &Run) -> Result<Cochleagram> {
        let frequencies = self.centres(sample_rate)?;
        if sound.is_empty() {
            return Err(Error::Data("the sound has no samples".into()));
        }
        check_result_size(sound.len(), frequencies.len())?;
        refuse_unfit("the sound", sound, &["sample"])?;
        let mut responses = Array2::zeros((frequencies.len(), sound.len()));
        let (groups, finished): (Vec<_>, _) = (frequencies.chunks(LANES).collect(), AtomicUsize::new(0));
        let fill = |(group, rows): (usize, &mut [f64])| {
            self.ring(sound, groups[group], sample_rate, rows, run)?;
            let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
            run.monitor.progress(Progress { task: "gammatones", done, total: groups.len(), objective: None });
            Ok(())
        };
        let values = responses.as_slice_mut().expect("just made");
        run.install_for(4 * values.len(), || fill_chunks(values, LANES * sound.len(), fill))?;
        Ok(Cochleagram { frequencies, responses: responses.reversed_axes() })
    }

    /// Writes a row of responses for each of up to [`LANES`] filters.
    fn ring(
        &self,
        sound: ArrayView1<f64>,
        centres: &[f64],
        rate: f64,
        rows: &mut [f64],
        run: &Run,
    ) -> Result<()> {
        let [mut cos, mut sin, mut gain] = [[0.0; LANES]; 3];
        for (lane, &centre) in centres.iter().enumerate() {
            (Complex64 { re: cos[lane], im: sin[lane] }, gain[lane]) = design(centre, rate);
        }

        let (mut stages, mut outputs) = ([[[0.0; LANES]; 2]; 4], [[[0.0; LANES]; 2]; STRETCH]);
        for (start, samples) in (0..).step_by(STRETCH).zip(sound.axis_chunks_iter(Axis(0), STRETCH)) {
            run.proceed()?;
            vectorised(
                #[inline(always)]
                || {
                    for (output, sample) in outputs.iter_mut().zip(&samples) {
                        let mut input = [gain.map(|gain| gain * sample), [0.0; LANES]];
                        for stage in &mut stages {
                            let [re, im] = *stage;
                            for lane in 0..LANES {
                                input[0][lane] += cos[lane] * re[lane] - sin[lane] * im[lane];
                                input[1][lane] += sin[lane] * re[lane] + cos[lane] * im[lane];
                            }
                            *stage = input;
                        }
                        *output = input;
                    }
                },
            );
            stages
                .as_flattened_mut()
                .as_flattened_mut()
                .iter_mut()
                .filter(|x| x.abs() < DEAD)
                .for_each(|x| *x = 0.0);
            for (lane, row) in rows.chunks_exact_mut(sound.len()).enumerate() {
                for (to, [re, im]) in row[start..].iter_mut().zip(&outputs) {
                    *to = if self.envelope {
                        (re[lane] * re[lane] + im[lane] * im[lane]).sqrt()
                    } else {
                        re[lane]
                    };
                }
            }
        }
        Ok(())
    }
}

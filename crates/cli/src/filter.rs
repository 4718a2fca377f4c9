//! `filter`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use barlow::{
    analysis::{Gammatones, Pooling, Pyramid, Responses, Steerable, grey_frames},
    model::options::{Declared, Settings},
};
use barlow_formats::{Format, Output};
use barlow_report::{Comparison, filter_report};
use ndarray::{Array3, ArrayView2, Axis, CowArray, s, stack};
use serde_json::json;

use crate::{
    console::{Console, aligned},
    files::{Reading, WrongCall, check_output, read, write_page},
    flags::{Flags, flag},
    present::listed,
};

const NORMALISING: &str = "Normalising";

/// The share of a sound file's range that the loudest channel fills.
const PEAK: f64 = 0.9;

#[derive(clap::Args)]
pub(crate) struct Filter {
    /// An image, a film or a sound
    #[arg(value_name = "INPUT")]
    input: PathBuf,
    /// A file for the responses. A sound gives a table with a column for each filter. For an image, a name such
    /// as p.npy gives p-highpass.npy, p-scale1.npy and so on, and p-lowpass.npy
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Samples a second. It makes a sound of a table [default: the sound file's]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    sample_rate: Option<u32>,
    /// Write an HTML report of bow-ties before and after normalisation
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten, next_help_heading = "An image's pyramid")]
    pyramid: Flags<Steerable>,
    #[command(flatten, next_help_heading = "A sound's gammatones")]
    bank: Flags<Gammatones>,
    /// Write the normalised responses, not the filters' own
    #[arg(long, help_heading = NORMALISING, requires = "output")]
    normalise: bool,
    /// Learn the weights from these files or folders [default: the input itself]
    #[arg(long, value_name = "INPUT", num_args = 1.., help_heading = NORMALISING)]
    learn_from: Vec<PathBuf>,
    /// Let the weights adapt, forgetting half of the past in this many samples or frames
    #[arg(long, value_name = "X", help_heading = NORMALISING)]
    half_life: Option<f64>,
    #[command(flatten, next_help_heading = NORMALISING)]
    pooling: Flags<Pooling>,
    #[command(flatten)]
    reading: Reading,
}

/// Grey frames. A sound is one frame, with a row for each sample.
struct Signals {
    parts: Vec<Array3<f64>>,
    sample_rate: Option<u32>,
}

/// What a bank gives beside the responses that can be normalised.
enum Rest {
    /// The highpass and the lowpass, frames first.
    Residuals([Array3<f64>; 2]),
    /// A name for each channel, and the sample rate.
    Channels(Vec<String>, u32),
}

fn wrong<T>(problem: String) -> Result<T> {
    Err(WrongCall(problem).into())
}

fn refuse_given(settings: &Settings, reason: &str) -> Result<()> {
    settings.keys().next().map_or(Ok(()), |name| wrong(format!("--{} {reason}", flag(name))))
}

impl Filter {
    pub fn run(self, console: &Console) -> Result<()> {
        let inputs: Vec<_> = [self.input.clone()].into_iter().chain(self.learn_from.clone()).collect();
        let pooling = Pooling::from_settings(&self.pooling.settings)?;
        self.output.iter().try_for_each(|path| check_output(path, &Format::extensions(), &inputs))?;
        self.report.iter().try_for_each(|path| check_output(path, &["html"], &inputs))?;
        let only_filters = self.output.is_some() && self.report.is_none() && !self.normalise;
        if only_filters && (self.half_life.is_some() || inputs.len() > 1 || !self.pooling.settings.is_empty())
        {
            return wrong("the options for normalising need --normalise or --report".into());
        }
        if !only_filters && self.bank.settings.contains_key("envelope") {
            return wrong(
                "--envelope goes only with --output alone, as normalisation needs signed responses".into(),
            );
        }
        let Signals { parts, sample_rate } = self.signals(&inputs[..1], console)?;
        let [signal] = &parts[..] else {
            bail!(
                "{} holds {} images or sounds; give one, and any others to --learn-from",
                self.input.display(),
                parts.len()
            )
        };
        self.check_kind(sample_rate.is_some())?;
        if self.half_life.is_some() && sample_rate.is_none() && signal.dim().0 == 1 {
            return wrong("--half-life needs a sound or a film, and the input is one image".into());
        }
        let mut steerable = Steerable::from_settings(&self.pyramid.settings)?;
        let teachers = (inputs.len() > 1).then(|| self.signals(&inputs[1..], console)).transpose()?;
        if let Some(teachers) = &teachers {
            if teachers.sample_rate != sample_rate {
                let kind = |rate: Option<u32>| {
                    rate.map_or("an image".into(), |rate| format!("a sound at {rate} Hz"))
                };
                bail!(
                    "the input is {}, but --learn-from has {}",
                    kind(sample_rate),
                    kind(teachers.sample_rate)
                );
            }
            if sample_rate.is_none() {
                let side =
                    teachers.parts.iter().chain(&parts).map(|part| part.dim().1.min(part.dim().2)).min();
                steerable.scales = steerable.scales.or(side.and_then(Steerable::most_scales));
            }
        }
        let respond = |signal| self.respond(signal, sample_rate, &steerable, console);
        let (before, rest) = respond(signal)?;
        let paths = self.paths(&before, &rest);
        paths.iter().try_for_each(|path| check_output(path, &Format::extensions(), &inputs))?;

        let (mut texts, mut facts, mut after) = (Vec::new(), json!({}), None);
        if !only_filters {
            let taught =
                teachers.iter().flat_map(|teachers| &teachers.parts).map(|part| Ok(respond(part)?.0));
            let taught = taught.collect::<Result<Vec<_>>>()?;
            let lessons = if taught.is_empty() { std::slice::from_ref(&before) } else { &taught };
            let found =
                pooling.fit(lessons, &console.run())?.apply(&before, self.half_life, &console.run())?;
            let comparisons = Comparison::usual(&before, &found.responses)?;
            texts.push(aligned(&Comparison::table(&comparisons)));
            facts = json!({"log_likelihood": found.log_likelihood, "pairs": comparisons.iter().map(|pair| {
                let (before, after) = (pair.before.dependence, pair.after.dependence);
                json!({
                    "pair": pair.name, "bits_before": before.bits, "bits_after": after.bits,
                    "rank_correlation_before": before.rank_correlation, "rank_correlation_after": after.rank_correlation,
                })
            }).collect::<Vec<_>>()});
            if let Some(path) = &self.report {
                let mut page = filter_report("Filter statistics", &before, &found.responses, &comparisons);
                let teacher = if taught.is_empty() { "itself".into() } else { listed(&self.learn_from) };
                page.lead =
                    format!("{}, normalised with weights learned from {teacher}", listed(&inputs[..1]));
                write_page(&page, path)?;
                texts.push(format!("Report: {}", path.display()));
                facts["report"] = path.to_string_lossy().into();
            }
            after = self.normalise.then_some(found.responses);
        }
        if !paths.is_empty() {
            write(&paths, after.as_ref().unwrap_or(&before), &rest, console)?;
            let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            texts.push(format!("Wrote {}", names.join(", ")));
            facts["outputs"] = json!(names);
        }
        console.result(&texts.join("\n"), &facts)
    }

    fn signals(&self, paths: &[PathBuf], console: &Console) -> Result<Signals> {
        let input = read(paths, &self.reading.options(None)?, console)?;
        let data = input.data()?;
        let sample_rate = self.sample_rate.or(data.encoding().and_then(|encoding| encoding.sample_rate));
        let [.., columns, _] = data.shapes().next().unwrap_or_default();
        match (input.has_images(), sample_rate, columns) {
            (true, Some(_), _) => {
                return wrong("--sample-rate is for sounds, and this input holds images".into());
            }
            (false, None, 1) => {
                return wrong("a table of one column needs --sample-rate to be a sound".into());
            }
            (false, None, _) => {
                console.tell("note", "took the table for an image; --sample-rate makes it a sound")
            }
            (false, Some(_), 2..) => {
                console.tell("note", &format!("averaged the sound's {columns} channels"))
            }
            _ => {}
        }
        Ok(Signals { parts: grey_frames(&data, input.has_images())?, sample_rate })
    }

    /// Refuses the options and formats of the other kind of signal.
    fn check_kind(&self, is_sound: bool) -> Result<()> {
        let format = self.output.as_deref().map(Format::of).transpose()?;
        match (is_sound, format) {
            (true, Some(Format::Png | Format::Tiff)) => {
                wrong("a sound's responses are a table; --report draws them".into())
            }
            (false, Some(Format::Wav | Format::Text(_))) => {
                wrong("a pyramid's bands are pictures; write .npy, .npz, .mat, .tif or .png".into())
            }
            (true, _) => refuse_given(&self.pyramid.settings, "is for images, and the input is a sound"),
            (false, _) => refuse_given(&self.bank.settings, "is for sounds, and the input is an image"),
        }
    }

    fn respond(
        &self,
        signal: &Array3<f64>,
        sample_rate: Option<u32>,
        steerable: &Steerable,
        console: &Console,
    ) -> Result<(Responses, Rest)> {
        if let Some(rate) = sample_rate {
            let sound = signal.index_axis(Axis(0), 0).mean_axis(Axis(1)).expect("at least one channel");
            let heard = Gammatones::from_settings(&self.bank.settings)?.filter(
                sound.view(),
                rate.into(),
                &console.run(),
            )?;
            let names = heard.frequencies.iter().map(|frequency| format!("{frequency:.2} Hz")).collect();
            return Ok((Responses::of_table(heard.responses)?, Rest::Channels(names, rate)));
        }
        let frames = steerable.pyramids(signal.view(), &console.run())?;
        let stacked = |part: fn(&Pyramid) -> ArrayView2<f64>| {
            stack(Axis(0), &frames.iter().map(part).collect::<Vec<_>>())
        };
        let residuals = [stacked(|frame| frame.highpass.view())?, stacked(|frame| frame.lowpass.view())?];
        Ok((Responses::of_pyramids(&frames)?, Rest::Residuals(residuals)))
    }

    fn paths(&self, responses: &Responses, rest: &Rest) -> Vec<PathBuf> {
        let Some(path) = &self.output else { return Vec::new() };
        if let Rest::Channels(..) = rest {
            return vec![path.clone()];
        }
        let scales = (1..=responses.levels().len()).map(|scale| format!("scale{scale}"));
        let parts = ["highpass".into()].into_iter().chain(scales).chain(["lowpass".into()]);
        parts.map(|part| suffixed(path, &part)).collect()
    }
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{suffix}."));
    name.push(path.extension().unwrap_or_default());
    path.with_file_name(name)
}

fn write(paths: &[PathBuf], responses: &Responses, rest: &Rest, console: &Console) -> Result<()> {
    let save = |output: Output, path: &Path| {
        output.save(path)?.iter().for_each(|note| console.tell("note", note));
        Ok(())
    };
    let [high, low] = match rest {
        Rest::Residuals(residuals) => residuals,
        Rest::Channels(names, rate) => {
            let mut table =
                CowArray::from(responses.levels()[0].slice(s![.., .., 0, 0]).reversed_axes().into_dyn());
            if Format::of(&paths[0])? == Format::Wav {
                let peak = table.fold(f64::MIN_POSITIVE, |peak, x| peak.max(x.abs()));
                table.mapv_inplace(|x| x / peak * PEAK);
            }
            return save(
                Output { names: Some(names), sample_rate: Some(*rate), ..Output::new(table.view()) },
                &paths[0],
            );
        }
    };
    let bands = responses.levels().iter().map(|level| {
        let (channels, frames, height, width) = level.dim();
        let by_frame = level.view().permuted_axes([1, 0, 2, 3]);
        by_frame.to_shape((frames * channels, height, width)).expect("as many").into_owned()
    });
    for (path, images) in paths.iter().zip([high.clone()].into_iter().chain(bands).chain([low.clone()])) {
        let shaped = match Format::of(path)? {
            Format::Png | Format::Tiff => images.view().insert_axis(Axis(3)).into_dyn(),
            _ if images.dim().0 == 1 => images.index_axis(Axis(0), 0).into_dyn(),
            Format::Mat => images.view().permuted_axes([1, 2, 0]).into_dyn(),
            _ => images.view().into_dyn(),
        };
        save(Output::new(shaped), path)?;
    }
    Ok(())
}

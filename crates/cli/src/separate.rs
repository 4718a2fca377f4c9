//! `separate`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use barlow::{Data, ica, model::options::Declared, prelude::*, prepare::Preprocessing};
use barlow_formats::{Format, Output, model_file};
use ndarray::{Array2, Axis};
use serde_json::json;

use crate::{
    apply::named,
    console::Console,
    destination::{Axes, Destination},
    files::{Reading, WrongCall, check_output, read},
    flags::Flags,
    learn::tell_outcome,
};

/// The share of a sound file's range that a source's peak fills.
const PEAK: f64 = 0.9;

#[derive(clap::Args)]
#[command(mut_arg("output", |output| output.help(
    "A table of the sources. A name such as voice.wav gives voice-1.wav, voice-2.wav and so on [default: CSV on standard output]"
)))]
pub(crate) struct Separate {
    /// A recording with a column for each channel, or a file for each channel
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: Destination,
    /// Also write the model, ending in .safetensors
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<ica::Options>,
    #[command(flatten)]
    reading: Reading,
}

/// Recordings of one channel each, as the channels of one.
fn side_by_side<'a>(data: &Data) -> Result<Data<'a>> {
    let lengths: Vec<usize> = data.shapes().map(|shape| shape[1]).collect();
    if lengths.len() == 1 {
        bail!(
            "the input has one channel, and separating needs a channel from each of several microphones or electrodes"
        );
    }
    if let Some(other) = lengths.iter().find(|&&length| length != lengths[0]) {
        bail!(
            "one channel has {} samples and another has {other}; they must cover the same time",
            lengths[0]
        );
    }
    let channels =
        Preprocessing::default().patches(data)?.into_shape_with_order((lengths.len(), lengths[0]))?;
    Ok(Data::rows(channels.reversed_axes().as_standard_layout().into_owned())?.encoded(data.encoding()))
}

impl Separate {
    pub fn run(self, console: &Console) -> Result<()> {
        let options = ica::Options::from_settings(&self.options.settings)?;
        let sound = self
            .output
            .output
            .as_ref()
            .filter(|path| Format::of(path).is_ok_and(|format| format == Format::Wav));
        self.output.check(None, if sound.is_some() { &[] } else { &self.inputs })?;
        self.model.iter().try_for_each(|path| check_output(path, &[model_file::EXTENSION], []))?;
        if sound.is_some() && options.preprocessing.patch.or(options.preprocessing.window).is_some() {
            return Err(
                WrongCall("the sources of patches or windows are not sounds; write a table".into()).into()
            );
        }
        let input = read(&self.inputs, &self.reading.options(None)?, console)?;
        let mut data = input.data()?;
        if !input.has_images()
            && options.preprocessing.window.is_none()
            && data.shapes().all(|shape| shape[2] == 1)
        {
            data = side_by_side(&data)?;
        }
        let model = options.fit(&data, &console.run())?;
        let (sources, layout) = (model.transform(&data, &console.run())?, model.preparation().layout());
        self.output.check_rate(None, layout)?;
        tell_outcome(&model, console);
        self.model.iter().try_for_each(|path| model_file::save(&model, path))?;
        if let Some(path) = sound {
            return self.write_sounds(path, &sources, &model, console);
        }
        let names: Vec<_> = (1..=sources.ncols()).map(|source| format!("source{source}")).collect();
        self.output.write(named(&sources, &names), Axes::Table, layout, console)
    }

    fn write_sounds(
        &self,
        path: &Path,
        sources: &Array2<f64>,
        model: &dyn Model,
        console: &Console,
    ) -> Result<()> {
        let numbered = |source: usize| {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{source}.wav"));
            path.with_file_name(name)
        };
        let (paths, layout) =
            ((1..=sources.ncols()).map(numbered).collect::<Vec<_>>(), model.preparation().layout());
        paths.iter().try_for_each(|path| check_output(path, &["wav"], &self.inputs))?;
        let (low, high) = layout.encoding.map_or((-1.0, 1.0), |encoding| encoding.depth.range());
        for (path, source) in paths.iter().zip(sources.axis_iter(Axis(1))) {
            let peak = source.fold(f64::MIN_POSITIVE, |peak, x| peak.max(x.abs()));
            let samples = &source / peak * (0.5 * PEAK * (high - low)) + low.midpoint(high).ceil();
            let output = Output { encoding: layout.encoding, ..Output::new(samples.view().into_dyn()) };
            self.output.save(path, output, Axes::Table, layout, console)?;
        }
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        console.result(&format!("Wrote {}", names.join(", ")), &json!({"outputs": names}))
    }
}

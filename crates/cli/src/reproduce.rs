//! `reproduce`.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use barlow::StackAxis;
use barlow_formats::{Input, ReadOptions, folder_files, photographs, write_atomically};
use barlow_papers::{DIGIT_NETS, Digits, EXPERIMENTS, Effort};
use clap::{Args, builder::PossibleValuesParser, value_parser};
use serde_json::{Map, json};

use crate::{
    console::{Console, aligned},
    files::{check_output, read, write_page},
    present::listed,
};

#[derive(Args)]
pub(crate) struct Reproduce {
    /// The experiments to run
    #[arg(default_value = "all", value_name = "NAME", value_parser = PossibleValuesParser::new(EXPERIMENTS.iter().map(|experiment| experiment.name).chain(["all"])))]
    names: Vec<String>,
    /// The folder for the figures
    #[arg(short, long, value_name = "FOLDER", default_value = "reproductions")]
    output: PathBuf,
    /// Independent fits of each kind
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=1000))]
    seeds: u32,
    /// New images on which each fit is judged
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(100..=1_000_000))]
    images: u32,
    /// The side of the patches in variance-hierarchy
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(6..=32))]
    patch: u32,
    /// The nets that mnist fits
    #[arg(long, value_delimiter = ',', default_values = DIGIT_NETS, value_parser = PossibleValuesParser::new(DIGIT_NETS))]
    nets: Vec<String>,
    /// A quick look at mnist: this many passes, and brief annealing [default: enough for the records]
    #[arg(long, value_parser = value_parser!(u32).range(1..=100_000))]
    passes: Option<u32>,
    /// Photographs of natural scenes, such as van Hateren's, or a folder that holds any of images/vanhateren,
    /// audio/speech_*.wav, video/cockatoo_grey.npy and mnist_binarized [default: the built-in photographs]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
}

fn speech(data: &Path, console: &Console) -> Result<Option<Input>> {
    let folder = data.join("audio");
    let mut paths = if folder.is_dir() { folder_files(&folder, &mut Vec::new())? } else { Vec::new() };
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("speech_") && name.ends_with(".wav")
    });
    (!paths.is_empty()).then(|| read(&paths, &ReadOptions::default(), console)).transpose()
}

fn video(data: &Path, console: &Console) -> Result<Option<Input>> {
    let path = data.join("video/cockatoo_grey.npy");
    let options = ReadOptions { stack_axis: Some(StackAxis::First), ..ReadOptions::default() };
    path.is_file().then(|| read(&[path], &options, console)).transpose()
}

/// The training and test images, from the folder itself or one within it.
fn digits(data: &Path, console: &Console) -> Result<Option<[Input; 2]>> {
    let paths =
        |folder: PathBuf| ["train", "test"].map(|part| folder.join(format!("{part}-images-idx3-ubyte.gz")));
    let found = [data.join("mnist_binarized"), data.into()]
        .map(paths)
        .into_iter()
        .find(|paths| paths.iter().all(|path| path.is_file()));
    let read = |path| read(&[path], &ReadOptions::default(), console);
    found.map(|[training, test]| Ok([read(training)?, read(test)?])).transpose()
}

impl Reproduce {
    pub fn run(self, console: &Console) -> Result<()> {
        std::fs::create_dir_all(&self.output)
            .map_err(|error| anyhow!("{}: {error}", self.output.display()))?;
        let (speech, video, digits) = match &self.data {
            Some(folder) => (speech(folder, console)?, video(folder, console)?, digits(folder, console)?),
            None => (None, None, None),
        };
        let folder = self.data.and_then(|folder| {
            let inner = Some(folder.join("images/vanhateren")).filter(|inner| inner.is_dir());
            inner.or((speech.is_none() && video.is_none() && digits.is_none()).then_some(folder))
        });
        let (input, name) = match folder {
            Some(folder) => {
                (read(std::slice::from_ref(&folder), &Default::default(), console)?, listed(&[folder]))
            }
            None => (photographs(), "the built-in photographs".into()),
        };
        let (speech, video) =
            (speech.as_ref().map(Input::data).transpose()?, video.as_ref().map(Input::data).transpose()?);
        let digits = digits.iter().flatten().map(Input::data).collect::<Result<Vec<_>, _>>()?;
        let (nets, passes) = (&self.nets, self.passes.map(|passes| passes as usize));
        let effort = Effort {
            digits: digits.first_chunk().map(|[training, test]| Digits { training, test, nets, passes }),
            seeds: self.seeds as usize,
            images: self.images as usize,
            patch: self.patch as usize,
            scenes: &input.data()?,
            scenes_name: &name,
            speech: speech.as_ref(),
            video: video.as_ref(),
        };
        let (mut texts, mut summary) = (Vec::new(), Map::new());
        for experiment in EXPERIMENTS
            .iter()
            .filter(|experiment| self.names.iter().any(|name| name == "all" || name == experiment.name))
        {
            let page = self.output.join(experiment.name).with_extension("html");
            check_output(&page, &["html"], [])?;
            let findings = (experiment.run)(effort, &console.run())?;
            write_page(&findings.page, &page)?;
            for (name, bytes) in &findings.files {
                write_atomically(&self.output.join(name), |out| out.write_all(bytes))?;
            }
            texts.push(format!(
                "{}\n\n{}\n\n{}\nFigures: {}",
                findings.page.title,
                aligned(&findings.table),
                findings.method,
                page.display()
            ));
            summary.insert(
                experiment.name.into(),
                json!({"table": findings.table, "method": findings.method, "page": page.to_string_lossy()}),
            );
        }
        console.result(&texts.join("\n\n"), &summary.into())
    }
}

//! `impute` and `remove`, which write their input again with other values.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use barlow::{
    Data, InferOptions, Run,
    model::{Model, options::Declared},
    prepare::Preparation,
};
use barlow_formats::{Format, Output, ReadOptions, model_file};
use clap::Args;
use ndarray::{Array2, ArrayD, Axis, s};

use crate::{
    apply::Query,
    console::Console,
    destination::Axes,
    files::{Reading, WrongCall, read},
    flags::Flags,
};

#[derive(Args)]
pub(crate) struct Impute {
    #[command(flatten)]
    query: Query,
    #[command(flatten)]
    effort: Flags<InferOptions>,
    /// Also write each value's posterior standard deviation
    #[arg(long, value_name = "FILE")]
    sd: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Impute {
    pub fn run(self, console: &Console) -> Result<()> {
        let options = InferOptions::from_settings(&self.effort.settings)?;
        self.query.rewrite(self.sd.as_ref(), &self.reading, console, |model, data, run| {
            let imputed = model.as_impute()?.impute(data, &options, run)?;
            Ok((imputed.values, Some(imputed.sd)))
        })
    }
}

#[derive(Args)]
pub(crate) struct Remove {
    #[command(flatten)]
    query: Query,
    /// The components to take out, counting from 1 as the report does
    #[arg(long, required = true, value_delimiter = ',', value_name = "N,...")]
    components: Vec<usize>,
    #[command(flatten)]
    reading: Reading,
}

impl Remove {
    pub fn run(self, console: &Console) -> Result<()> {
        self.query.rewrite(None, &self.reading, console, |model, data, run| {
            let count = model.components().nrows();
            if let Some(wrong) = self.components.iter().find(|component| !(1..=count).contains(component)) {
                return Err(WrongCall(format!(
                    "--components must be from 1 to {count} for this model, not {wrong}"
                ))
                .into());
            }
            let units: Vec<_> = self.components.iter().map(|component| component - 1).collect();
            Ok((model.remove(data, &units, run)?, None))
        })
    }
}

impl Query {
    /// `change` gives a replacement for each row, and perhaps standard deviations for the file `sd`.
    fn rewrite(
        &self,
        sd: Option<&PathBuf>,
        reading: &Reading,
        console: &Console,
        change: impl FnOnce(&dyn Model, &Data, &Run) -> Result<(Array2<f64>, Option<Array2<f64>>)>,
    ) -> Result<()> {
        let Self { model, inputs, output } = self;
        output.check(sd, inputs)?;
        let model = model_file::load(model)?;
        let (preparation, layout) = (model.preparation(), model.preparation().layout());
        output.check_rate(sd, layout)?;
        let input =
            read(inputs, &ReadOptions { keep_text: true, ..reading.options(Some(&*model))? }, console)?;
        let (data, sheet, has_images) = (input.data()?, input.sheet(), input.has_images());
        let sizes: Vec<_> = data.shapes().map(|shape| [shape[1], shape[2]]).collect();
        if has_images && sizes.iter().any(|&size| size != sizes[0]) {
            return Err(anyhow!(
                "the images differ in size, so one output cannot hold them; give them one at a time"
            ));
        }
        let (rows, spreads) = change(&*model, &data, &console.run())?;
        let whole = |rows| reassembled(rows, preparation, &data, has_images);
        let values = whole(rows)?;

        let width = values.shape()[1];
        let names = match (data.column_names(), &layout.column_names) {
            (Some(given), Some(known)) if given.len() > width => {
                Some(given.iter().filter(|name| known.contains(name)).cloned().collect())
            }
            (given, known) => given
                .map(<[String]>::to_vec)
                .or(known.clone().filter(|names| !has_images && names.len() == width)),
        };
        let (names, is_text) = (
            names.as_deref(),
            output.output.as_ref().is_none_or(|path| matches!(Format::of(path), Ok(Format::Text(_)))),
        );
        if input.has_other_columns() && !(is_text && sheet.is_some())
            || data.column_names().is_some_and(|given| given.len() > width)
        {
            console.tell(
                "note",
                "wrote only the columns that the model knows; a CSV output of one table keeps them all",
            );
        }
        let filled =
            Output { names, sheet: sheet.as_ref(), encoding: data.encoding(), ..Output::new(values.view()) };
        let axes = if has_images {
            Axes::Images
        } else if width == layout.columns {
            Axes::ModelRows
        } else {
            Axes::Table
        };
        if let Some((path, spreads)) = sd.zip(spreads) {
            let sd = whole(spreads)?;
            output.save(
                path,
                Output { names, sheet: sheet.as_ref(), ..Output::new(sd.view()) },
                axes,
                layout,
                console,
            )?;
        }
        output.write(filled, axes, layout, console)
    }
}

/// The input again, from a replacement for each row: all its images, or its tables one below another.
fn reassembled(
    rows: Array2<f64>,
    preparation: &Preparation,
    data: &Data,
    has_images: bool,
) -> Result<ArrayD<f64>> {
    let mut wholes = preparation.assemble(rows.view(), data)?.into_iter();
    let mut all = wholes.next().expect("data is never empty");
    wholes.try_for_each(|whole| all.append(Axis(usize::from(!has_images)), whole.view()))?;
    Ok(if has_images { all.into_dyn() } else { all.slice_move(s![0, .., .., 0]).into_dyn() })
}

//! The report on a fitted model.

use barlow::{
    Data, InferOptions, Posterior, Result, Run,
    model::{Kind, Model, Samples},
};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};

use crate::{
    Cell, Chart, Contrast, Page, Panel, Section, Series,
    gallery::{Gallery, brief},
};

/// Statistics come from this many rows of the data, and of the model's own samples.
const ROWS: usize = 512;
const MOST_FEATURES: usize = 1024;
const MOST_GROUPS: usize = 32;
const GROUP_SIZE: usize = 10;
const FULL_WIDTH: usize = 1040;

/// The headline facts about a model.
pub fn summary_facts(model: &dyn Model) -> Vec<(String, String)> {
    let layout = model.preparation().layout();
    let sizes = [model.components().nrows()]
        .into_iter()
        .chain(model.upper_weights().into_iter().map(|weights| weights.nrows()));
    let mut facts = vec![
        (
            "Data",
            match (layout.image_shape, layout.row_shape()) {
                (Some(_), [_, height, width, 1]) => format!("{height} x {width} pixels"),
                (Some(_), [_, height, width, channels]) => {
                    format!("{height} x {width} pixels, {channels} channels")
                }
                (None, [.., 1]) => "1 column".into(),
                (None, [.., columns]) => format!("{columns} columns"),
            } + &if layout.window > 1 { format!(", {} time steps", layout.window) } else { String::new() },
        ),
        ("Hidden units", sizes.map(|size| size.to_string()).collect::<Vec<_>>().join(" + ")),
    ];
    if layout.modelled < layout.columns {
        facts.push(("Directions modelled", layout.modelled.to_string()));
    }
    if let Some(outcome) = model.outcome() {
        facts.push(("Rows available", outcome.rows.to_string()));
        facts.push(("Learning", format!("{}, at pass {}", outcome.stop, outcome.history.len())));
    }
    facts.into_iter().map(|(label, value)| (label.into(), value)).collect()
}

/// Rows of the user's data, and what the model makes of them.
struct Seen {
    rows: Array2<f64>,
    posterior: Posterior,
}

struct Study<'a> {
    model: &'a dyn Model,
    gallery: Gallery,
    components: Array2<f64>,
    samples: Samples,
    seen: Option<Seen>,
}

/// The report. With `data`, it also shows how the model explains those rows.
pub fn model_report(model: &dyn Model, data: Option<&Data>, run: &Run) -> Result<Page> {
    let header = model.header();
    let see = |data| {
        let rows = model.preparation().raw_rows(data, Some(ROWS))?;
        let posterior = model.as_infer()?.infer(&Data::rows(rows.view())?, &InferOptions::default(), run)?;
        Ok(Seen { rows, posterior })
    };
    let (seen, samples) = (data.map(see).transpose()?, model.as_sample()?.sample(ROWS, run)?);
    let gallery = Gallery::new(&header.preprocessing, samples.data.view());
    let study = Study { model, gallery, components: model.components(), samples, seen };

    let mut page = Page {
        title: Kind::named(&header.model)?.class.into(),
        facts: summary_facts(model),
        ..Page::default()
    };
    page.facts.push((
        "Active at once".into(),
        format!("{:.0}% of the lowest layer", 100.0 * study.activity(0).mean().unwrap_or(0.0)),
    ));
    page.sections.push(study.features());
    page.sections.extend(
        model.upper_weights().iter().enumerate().map(|(level, weights)| study.groups(level, weights)),
    );
    page.sections.extend([study.comparison()?, study.sparsity()]);
    if let Some(outcome) = &header.fit {
        page.notices.clone_from(&outcome.notices);
        let points = outcome.history.iter().zip(1..).map(|(&value, pass)| (f64::from(pass), value)).collect();
        let chart = Chart {
            axes: ["pass".into(), "nats per row".into()],
            series: vec![Series { points, ..Series::default() }],
        };
        let text = format!(
            "The {}, estimated from samples. A bound can dip while the fit improves, when causes come to compete more.",
            outcome.objective
        );
        page.sections.push(Section::new(
            "Learning curve",
            text,
            vec![Panel::chart(format!("Seed {}: {}", outcome.seed, outcome.stop), &chart)],
        ));
    }
    let options: Vec<_> = header
        .spelled_options()?
        .into_iter()
        .map(|(name, value)| vec![Cell::from(name), value.into()])
        .collect();
    let table =
        |part: &[Vec<Cell>]| Panel::table("", [&[vec!["option".into(), "value".into()]], part].concat());
    page.sections.push(Section::new(
        "Options",
        "As stored with the model. ",
        options.chunks(6).map(table).collect(),
    ));
    Ok(page)
}

/// Indices from the greatest value to the least.
fn descending(values: ArrayView1<f64>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

impl Study<'_> {
    /// The chance that each unit of a layer is active in each row.
    fn activity(&self, level: usize) -> Array2<f64> {
        match &self.seen {
            Some(seen) => seen.posterior.layers[level].active.clone(),
            None => self.samples.causes[level].mapv(|output| f64::from(output > 0.0)),
        }
    }

    /// The standard deviation of each unit's output under the model.
    fn spread(&self, level: usize) -> Array1<f64> {
        self.samples.causes[level].std_axis(Axis(0), 0.0)
    }

    fn features(&self) -> Section {
        let scale = if self.gallery.has_pictures() {
            Array1::ones(1)
        } else {
            self.samples.data.std_axis(Axis(0), 0.0)
        };
        let relative = (&self.components / &scale).mapv(|x| if x.is_finite() { x } else { 0.0 });
        let lengths = relative.pow2().sum_axis(Axis(1)).sqrt();
        let mut units = descending((&lengths * &self.spread(0)).view());
        units.retain(|&unit| lengths[unit] > 0.0);
        let mut text =
            "What each unit of the lowest hidden layer adds to the data when it is active, strongest first."
                .to_owned();
        text += self.gallery.legend();
        if units.len() < lengths.len() {
            text += &format!(
                " Switched off, and not shown: {} of the {} units.",
                lengths.len() - units.len(),
                lengths.len()
            );
        }
        let caption = if units.len() > MOST_FEATURES {
            format!("The strongest {MOST_FEATURES}")
        } else {
            String::new()
        };
        units.truncate(MOST_FEATURES);
        let across = ((2.25 * units.len() as f64).sqrt().ceil() as usize).max(12);
        Section::new(
            "Features",
            text,
            vec![self.gallery.features(&caption, self.components.view(), &units, across, FULL_WIDTH)],
        )
    }

    /// What the units above hidden layer `level` excite and inhibit in it.
    fn groups(&self, level: usize, weights: &Array2<f64>) -> Section {
        let order = descending((weights.pow2().sum_axis(Axis(1)).sqrt() * self.spread(level + 1)).view());
        let activity = self.activity(level + 1);
        let shown = || order.iter().copied().take(MOST_GROUPS);
        let name = |unit: usize| {
            format!(
                "Unit {}, active {:.0}%",
                unit + 1,
                100.0 * activity.column(unit).sum() / activity.nrows() as f64
            )
        };
        let members = |unit: usize, sign: f64| {
            let signed = &weights.row(unit) * sign;
            let mut members = descending(signed.view());
            let least = (0.2 * signed[members[0]]).max(0.0);
            members.retain(|&member| signed[member] > least);
            members.truncate(GROUP_SIZE);
            members
        };
        let sides = [(1.0, "excites"), (-1.0, "inhibits")];
        let panels = if level == 0 && self.gallery.has_pictures() {
            // With many groups, what they inhibit is mostly each other.
            let sides = &sides[..if order.len() <= 4 { 2 } else { 1 }];
            let strip = |unit, &(sign, verb): &(f64, &str)| {
                self.gallery.features(
                    &format!("{}, {verb}", name(unit)),
                    self.components.view(),
                    &members(unit, sign),
                    GROUP_SIZE,
                    FULL_WIDTH / 2 - 10,
                )
            };
            shown().flat_map(|unit| sides.iter().map(move |side| strip(unit, side))).collect()
        } else {
            let list = |unit, sign| {
                members(unit, sign)
                    .iter()
                    .map(|&member| format!("{} ({})", member + 1, brief(weights[(unit, member)])))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let line = |unit| vec![name(unit).into(), list(unit, 1.0).into(), list(unit, -1.0).into()];
            let header =
                vec![Cell::default(), "excites units (weight)".into(), "inhibits units (weight)".into()];
            vec![Panel::table("", [header].into_iter().chain(shown().map(line)).collect())]
        };
        let text = format!(
            "Each unit makes some in the layer below more likely to be active together. Shown: {} of {} units, each with its strongest connections first.",
            shown().count(),
            order.len()
        );
        Section::new(format!("What hidden layer {} groups together", level + 2), text, panels)
    }

    fn comparison(&self) -> Result<Section> {
        let count = if self.gallery.has_pictures() { 36 } else { 8 };
        let mut sets = Vec::new();
        if let Some(Seen { rows, posterior }) = &self.seen {
            let spread: Vec<usize> =
                (0..rows.nrows()).step_by((rows.nrows() / count).max(1)).take(count).collect();
            sets.push(("Data", rows.select(Axis(0), &spread)));
            sets.push((
                "Reconstructions",
                self.model.inverse_transform(posterior.layers[0].mean.select(Axis(0), &spread).view())?,
            ));
        }
        sets.push(("Samples from the model", self.samples.data.slice(s![..count, ..]).to_owned()));
        let mut text = "A reconstruction redraws a row from its inferred causes. Samples are new rows, drawn from the top down.".to_owned();
        if self.model.header().options.get("remove_mean").is_some_and(|removed| removed == true) {
            text += " Each row is shown less its own mean.";
            for mut row in sets.iter_mut().flat_map(|(_, rows)| rows.outer_iter_mut()) {
                let (sum, count) = row
                    .iter()
                    .filter(|x| !x.is_nan())
                    .fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
                row -= sum / count;
            }
        }
        let contrast = Contrast::spanning(sets[0].1.view());
        let panels = sets
            .iter()
            .map(|(caption, rows)| self.gallery.rows(caption, rows.view(), contrast, 6, FULL_WIDTH / 3 - 12));
        Ok(Section::new(
            if self.seen.is_some() { "Data, reconstructions and samples" } else { "Samples" },
            text,
            panels.collect(),
        ))
    }

    fn sparsity(&self) -> Section {
        let activity = self.activity(0) * 100.0;
        let chart = |axis: usize, labels| {
            Chart::percentages(
                (activity.sum_axis(Axis(axis)) / activity.len_of(Axis(axis)) as f64).into_iter(),
                labels,
            )
        };
        let text = match &self.seen {
            Some(seen) => format!(
                "In the lowest hidden layer, under the posteriors of {} rows of the data. The chains disagreed (R-hat above {}) on {:.1}% of rows and units.",
                seen.rows.nrows(),
                Posterior::R_HAT_LIMIT,
                100.0 * seen.posterior.unmixed_share()
            ),
            None => format!("In the lowest hidden layer, over {ROWS} of the model's own samples."),
        };
        let panels = vec![
            Panel::chart("How often each unit is active", &chart(0, ["share of rows (%)", "units"])),
            Panel::chart("How many units a row uses", &chart(1, ["share of units (%)", "rows"])),
        ];
        Section::new("Sparsity", text, panels)
    }
}

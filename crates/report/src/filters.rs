//! Bow-ties, and what normalisation does to them.

use barlow::{
    Error, Result,
    analysis::{Binning, BowTie, Pair, Responses, Separation},
};
use ndarray::{Array2, ArrayView2, Axis, s};

use crate::{Chart, Contrast, Page, Panel, Picture, Section, Series, Style, picture::largest};

/// The width of a bow-tie, of which two fit beside a chart.
const SMALL: usize = 252;
const FULL: usize = 1040;

/// A pyramid's second scale is shown if it has this many places, since the first is largely a camera's noise.
const ENOUGH_PLACES: usize = 10_000;

/// The range of a cochleagram's picture, in powers of ten of the amplitude.
const DECADES: f64 = 3.0;

const HOW_TO_READ: &str = "Each column of a picture is the histogram of one response where the other has that value, with its \
    peak made white. Their linear relation is taken out, so independent responses would give identical columns.";

/// The histogram, with each column stretched to its own peak.
pub fn bow_tie_picture(bow_tie: &BowTie) -> Picture {
    let peaks = bow_tie.density.fold_axis(Axis(0), f64::MIN_POSITIVE, |peak, &x| peak.max(x));
    // Unlike NaN, a black column does not look like a peak.
    let levels = (&bow_tie.density.slice(s![..;-1, ..]) / &peaks).mapv(|level| level.max(0.0));
    whole(levels.view(), Contrast::Range(0.0, 1.0), SMALL)
}

fn whole(values: ArrayView2<f64>, contrast: Contrast, width: usize) -> Picture {
    let row = values.flatten().insert_axis(Axis(0));
    Picture::mosaic(row.view(), [1, values.nrows(), values.ncols(), 1], 1, contrast, width)
}

/// Its two vertical slices.
pub fn slices_chart(bow_tie: &BowTie) -> Chart {
    // In units of the axis, so that the labels suit responses of any size.
    let reach = largest(bow_tie.response.iter());
    let slices = ["given is near 0", "given is large"].into_iter().zip(bow_tie.slices.outer_iter());
    let series = slices.map(|(label, slice)| {
        let points = bow_tie.response.iter().zip(slice).map(|(x, density)| (x / reach, density * reach));
        Series { label, points: points.filter(|point| point.1.is_finite()).collect(), style: Style::Line }
    });
    let floor = Series { points: vec![(-1.0, 0.0), (1.0, 0.0)], style: Style::Guide, ..Series::default() };
    let axes = ["response, over the histogram's reach", "density"].map(String::from);
    Chart { axes, series: series.chain([floor]).collect() }
}

/// A page on one conditional histogram.
pub fn bow_tie_report(title: &str, bow_tie: &BowTie) -> Page {
    let [across, up] = [&bow_tie.given, &bow_tie.response].map(|axis| largest(axis.iter()));
    let facts = [
        ("Dependence", format!("{:.4} bits", bow_tie.dependence.bits)),
        ("Rank correlation of sizes", format!("{:.3}", bow_tie.dependence.rank_correlation)),
        ("Slope", format!("{:.3}", bow_tie.dependence.slope)),
        ("Given, across", format!("±{across:.2e}")),
        ("Response, upwards", format!("±{up:.2e}")),
    ];
    let panels = vec![
        Panel::picture("Conditional histogram", &bow_tie_picture(bow_tie)),
        Panel::chart("Vertical slices", &slices_chart(bow_tie)),
    ];
    let text = "Each column is the histogram of the response where the given one has that value, with its peak made white.";
    Page {
        title: title.into(),
        facts: facts.map(|(name, value)| (name.into(), value)).into(),
        sections: vec![Section::new("Response against given", text, panels)],
        ..Page::default()
    }
}

/// One pair of filters, before and after normalisation.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// Which pair it is.
    pub name: String,
    /// Its histogram before.
    pub before: BowTie,
    /// And after.
    pub after: BowTie,
}

fn shown_level(responses: &Responses) -> usize {
    let is_enough = |level: &ndarray::Array4<f64>| level.len() / level.dim().0 >= ENOUGH_PLACES;
    usize::from(responses.levels().get(1).is_some_and(is_enough))
}

impl Comparison {
    /// Compares one pair.
    pub fn new(name: impl Into<String>, pair: Pair, before: &Responses, after: &Responses) -> Result<Self> {
        let of = |responses: &Responses| {
            let [given, response] = responses.pair(pair)?;
            BowTie::new(given.view(), response.view(), &Binning::default())
        };
        Ok(Self { name: name.into(), before: of(before)?, after: of(after)? })
    }

    /// Compares a few pairs at various separations, as far as the responses have them.
    pub fn usual(before: &Responses, after: &Responses) -> Result<Vec<Self>> {
        let level = shown_level(before);
        let channels = before.levels()[level].dim().0;
        let channel = if before.has_maps() { 0 } else { channels / 4 };
        let others = [1, 2, 4, 8].into_iter().filter(|apart| channel + apart < channels).map(|apart| {
            (format!("channels {} and {}", channel + 1, channel + apart + 1), Separation::Channels(apart))
        });
        let mut pairs: Vec<_> = others.collect();
        if before.has_maps() {
            pairs.truncate(2);
            pairs.extend([2, 4].map(|places| (format!("{places} places apart"), Separation::Shift(places))));
            pairs.push(("the next scale".into(), Separation::Parent));
            pairs.iter_mut().for_each(|(name, _)| {
                *name = format!("scale {}, {}", level + 1, name.replace("channel", "band"))
            });
        }
        let compare =
            |(name, separation)| Self::new(name, Pair { level, channel, separation }, before, after).ok();
        Some(pairs.into_iter().filter_map(compare).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
            .ok_or_else(|| {
                Error::Data("there are too few responses, or too few channels, to compare any pair".into())
            })
    }

    /// A header, and a row for each of these.
    pub fn table(all: &[Self]) -> Vec<[String; 5]> {
        let header =
            ["pair", "bits before", "bits after", "rank correlation before", "after"].map(String::from);
        let row = |each: &Self| {
            let (before, after) = (each.before.dependence, each.after.dependence);
            let bits = |bits: f64| format!("{bits:.4}");
            let rank = |correlation: f64| format!("{correlation:.3}");
            [
                each.name.clone(),
                bits(before.bits),
                bits(after.bits),
                rank(before.rank_correlation),
                rank(after.rank_correlation),
            ]
        };
        [header].into_iter().chain(all.iter().map(row)).collect()
    }

    /// Its histograms, and then their slices.
    pub fn section(&self) -> Section {
        let both = [("Before", &self.before), ("After", &self.after)];
        let pictures = both.map(|(when, bow_tie)| {
            Panel::picture(format!("{when}: {:.4} bits", bow_tie.dependence.bits), &bow_tie_picture(bow_tie))
        });
        let mut chart = slices_chart(&self.before);
        chart.axes = ["given, over the histogram's reach", "relative size of the response"].map(String::from);
        chart.series.splice(
            ..2,
            both.map(|(label, bow_tie)| Series { label, points: spreads(bow_tie), style: Style::Line }),
        );
        // A lone point draws nothing, and makes room for the legend.
        let top =
            chart.series.iter().flat_map(|series| &series.points).fold(0.0, |top, point| point.1.max(top));
        chart.series.push(Series { points: vec![(0.0, 1.3 * top)], ..Series::default() });
        let slices = both
            .map(|(when, bow_tie)| Panel::chart(format!("{when}: vertical slices"), &slices_chart(bow_tie)));
        let panels =
            pictures.into_iter().chain([Panel::chart("The width of each column", &chart)]).chain(slices);
        let mut title = self.name.clone();
        title.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        Section::new(title, "", panels.collect())
    }
}

/// The mean size of the response in each column, over the mean of those.
fn spreads(bow_tie: &BowTie) -> Vec<(f64, f64)> {
    let (sizes, reach) = (bow_tie.response.abs(), largest(bow_tie.given.iter()));
    let columns = bow_tie.given.iter().zip(bow_tie.density.columns());
    let widths: Vec<_> = columns
        .map(|(x, column)| (x / reach, column.dot(&sizes) / column.sum()))
        .filter(|point| point.1.is_finite())
        .collect();
    let mean = (widths.iter().map(|point| point.1).sum::<f64>() / widths.len() as f64).max(f64::MIN_POSITIVE);
    widths.into_iter().map(|(x, width)| (x, width / mean)).collect()
}

/// The middle of each map at the first step, on one scale.
fn maps(responses: &Responses) -> Picture {
    let level = &responses.levels()[shown_level(responses)];
    let (channels, _, height, width) = level.dim();
    let (across, middle) =
        (channels.min(4), |side: usize| side.saturating_sub(SMALL) / 2..side.midpoint(SMALL).min(side));
    let shown = level.slice(s![..channels.min(16), 0, middle(height), middle(width)]);
    let (count, height, width) = shown.dim();
    let (rows, reach) = (shown.to_shape((count, height * width)).expect("as many"), 3.0 * shown.std(0.0));
    Picture::mosaic(
        rows.view(),
        [1, height, width, 1],
        across,
        Contrast::Range(-reach, reach),
        FULL * across / 4,
    )
}

/// Each channel's amplitude through time, with the first at the bottom.
fn amplitudes(responses: &Responses) -> Picture {
    let level: ArrayView2<f64> = responses.levels()[0].slice(s![.., .., 0, 0]);
    let ((channels, steps), width) = (level.dim(), FULL - 3);
    let logs = Array2::from_shape_fn((channels, width), |(channel, x)| {
        let (start, end) = (x * steps / width, (x + 1) * steps / width);
        let stretch = level.slice(s![channels - 1 - channel, start..usize::max(end, start + 1)]);
        0.5 * (stretch.fold(0.0, |sum, x| sum + x * x) / stretch.len() as f64).log10()
    });
    let (top, tall) = (logs.fold(f64::MIN, |top, &x| top.max(x)), (160 / channels).max(1));
    let rows = logs.select(Axis(0), &(0..channels * tall).map(|y| y / tall).collect::<Vec<_>>());
    whole(rows.view(), Contrast::Range(top - DECADES, top), FULL)
}

/// A page on a bank's responses, and on these `comparisons` of them.
pub fn filter_report(title: &str, before: &Responses, after: &Responses, comparisons: &[Comparison]) -> Page {
    let (draw, text): (fn(&Responses) -> Picture, _) = if before.has_maps() {
        (maps, format!("The middle of each band of scale {}. Grey is zero.", shown_level(before) + 1))
    } else {
        (
            amplitudes,
            "Time runs to the right, and channels upwards. From black to white is 60 decibels.".into(),
        )
    };
    let pictures = [("Before normalisation", before), ("After", after)]
        .map(|(caption, responses)| Panel::picture(caption, &draw(responses)));
    let table = Comparison::table(comparisons).into_iter().map(|row| row.map(Into::into).into()).collect();
    let measure = format!(
        "The bits are the mutual information of two responses' sizes, and the rank correlation is of the same. {HOW_TO_READ}"
    );
    let first = [
        Section::new("Responses", text, pictures.into()),
        Section::new("Dependence", measure, vec![Panel::table("", table)]),
    ];
    let sections = first.into_iter().chain(comparisons.iter().map(Comparison::section)).collect();
    Page { title: title.into(), sections, ..Page::default() }
}

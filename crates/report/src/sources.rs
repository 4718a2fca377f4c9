//! The sections on independent components and sparse codes.

use barlow::model::Model;
use ndarray::{Array2, Axis, Ix1, Ix2};

use crate::{
    Cell, Chart, Panel, Section, Series,
    factors::features,
    gallery::{Gallery, brief},
};

/// The most sources that get a line in a table.
const MOST_LISTED: usize = 64;

/// `codes` are those of some rows, if there are any.
pub(crate) fn sections(
    model: &dyn Model,
    gallery: &Gallery,
    codes: Option<&Array2<f64>>,
    facts: &mut Vec<(String, String)>,
) -> Vec<Section> {
    let (arrays, patterns) = (model.parameters(), model.components());
    let text = format!("What each unit adds to the data.{}", gallery.legend());
    let mut sections = vec![Section::new("Projective fields", text, vec![features(gallery, &patterns)])];
    if let (Ok(filters), Ok(light)) = (arrays.any::<Ix2>("components"), arrays.any::<Ix1>("light_tailed")) {
        if patterns.nrows() <= model.preparation().layout().modelled {
            let text = "The weights on the data that give each source. They are its receptive field, whatever the stimulus.";
            sections.push(Section::new("Unmixing filters", text, vec![features(gallery, &filters)]));
        }
        let (variances, stability) = (patterns.pow2().sum_axis(Axis(1)), arrays.any::<Ix1>("stability").ok());
        let line = |source: usize| {
            let share = format!("{:.1}%", 100.0 * variances[source] / variances.sum());
            let cells = [
                format!("{}", source + 1),
                share,
                if light[source] > 0.0 { "light" } else { "heavy" }.into(),
            ];
            cells
                .into_iter()
                .chain(stability.iter().map(|stability| format!("{:.3}", stability[source])))
                .map(Cell::from)
                .collect()
        };
        let header: Vec<_> = ["unit", "variance", "tails"]
            .into_iter()
            .chain(stability.iter().map(|_| "stability"))
            .map(Cell::from)
            .collect();
        let lines: Vec<Vec<Cell>> = (0..light.len().min(MOST_LISTED)).map(line).collect();
        let tables =
            lines.chunks(16).map(|part| Panel::table("", [std::slice::from_ref(&header), part].concat()));
        let text = "Each one's share of what they all add, and the tails of its prior. Stability, with several starts, is its mean \
                    correlation with its match from the others.";
        sections.push(Section::new("Sources", text, tables.collect()));
    }
    facts.extend(
        [("Alpha", "alpha"), ("Noise variance", "noise_variance")]
            .iter()
            .filter_map(|(label, name)| Some((label.to_string(), brief(arrays.number(name).ok()?)))),
    );
    let Some(codes) = codes else { return sections };

    let used = codes.mapv(|value| f64::from(value != 0.0));
    let mut panels =
        vec![Panel::chart("All units' values, each over its standard deviation", &density(codes))];
    if used.mean() < Some(0.99) {
        facts.push(("Nonzeros in a row".into(), brief(used.sum() / used.nrows() as f64)));
        let shares = used.mean_axis(Axis(0)).unwrap_or_default() * 100.0;
        panels.push(Panel::chart(
            "How often each unit is used",
            &Chart::percentages(shares.into_iter(), ["share of rows (%)", "units"]),
        ));
    }
    let text = format!(
        "Over {} rows of the data. A sparse code has a sharper peak and longer tails than a Gaussian.",
        codes.nrows()
    );
    sections.push(Section::new("Sparsity", text, panels));
    sections
}

/// The logarithm of a histogram, beside a standard normal's.
fn density(codes: &Array2<f64>) -> Chart {
    const SIDE: usize = 16;
    const STEP: f64 = 0.5;
    let mut counts = [0.0; 2 * SIDE + 1];
    for unit in codes.columns() {
        let spread = (unit.dot(&unit) / unit.len() as f64).sqrt().max(f64::MIN_POSITIVE);
        let bins =
            unit.iter().map(|value| (value / spread / STEP).round()).filter(|bin| bin.abs() <= SIDE as f64);
        bins.for_each(|bin| counts[(bin + SIDE as f64) as usize] += 1.0);
    }
    let (place, least) =
        (|bin: usize| (bin as f64 - SIDE as f64) * STEP, (codes.len() as f64 * STEP).recip());
    let found = (0..counts.len())
        .filter(|&bin| counts[bin] > 0.0)
        .map(|bin| (place(bin), (counts[bin] * least).log10()));
    let normal = (-60..=60)
        .map(|tenth| f64::from(tenth) / 10.0)
        .map(|x| (x, ((-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt()).log10()));
    let series = vec![
        Series { label: "codes", points: found.collect(), ..Series::default() },
        Series {
            label: "Gaussian",
            points: normal.filter(|point| point.1 >= least.log10()).collect(),
            ..Series::default()
        },
    ];
    Chart { axes: ["value".into(), "log10 of the density".into()], series }
}

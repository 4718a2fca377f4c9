//! The sections on a scale mixture.

use barlow::model::{Model, descending};
use ndarray::{Array2, Axis, Ix1};

use crate::{
    Cell, Chart, Panel, Section,
    gallery::{Gallery, brief},
    model::FULL_WIDTH,
};

const MOST_LISTED: usize = 16;
const BINS: usize = 40;

/// `codes` are those of some rows, if there are any.
pub(crate) fn sections(model: &dyn Model, gallery: &Gallery, codes: Option<&Array2<f64>>) -> Vec<Section> {
    let (arrays, means) = (model.parameters(), model.components());
    let weights = arrays.any::<Ix1>("weights").unwrap_or_default();
    let listed: Vec<usize> = descending(weights.view()).into_iter().take(MOST_LISTED).collect();
    let columns = [
        ("weights", "weight"),
        ("degrees_of_freedom", "degrees of freedom"),
        ("log_scale_sd", "SD of ln(scale)"),
    ];
    let columns: Vec<_> =
        columns.iter().filter_map(|(name, label)| Some((*label, arrays.any::<Ix1>(name).ok()?))).collect();
    let header =
        ["component"].into_iter().chain(columns.iter().map(|column| column.0)).map(Cell::from).collect();
    let line = |&component: &usize| {
        [(component + 1).to_string()]
            .into_iter()
            .chain(columns.iter().map(|column| brief(column.1[component])))
            .map(Cell::from)
            .collect()
    };
    let labels = listed.iter().map(|component| format!("component {}", component + 1));
    let panels = vec![
        Panel::table("", [header].into_iter().chain(listed.iter().map(line)).collect()),
        gallery.centres("Their means", means.select(Axis(0), &listed).view(), labels, 8, FULL_WIDTH / 2),
    ];
    let text = format!(
        "The largest first: {} of {}. Each is a Gaussian whose size varies from row to row.",
        listed.len(),
        weights.len()
    );
    let mut sections = vec![Section::new("Components", text, panels)];
    if let Some(logs) = codes.map(|codes| codes.sum_axis(Axis(1)).log10()) {
        let (low, high) = logs.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
        let (step, mut counts) = ((high - low).max(0.01) / BINS as f64, [0.0; BINS]);
        logs.iter().for_each(|log| counts[(((log - low) / step) as usize).min(BINS - 1)] += 1.0);
        let chart = Chart::bars(&counts, low, step, ["log10 of the scale", "rows"]);
        sections.push(Section::new(
            "Scales",
            "Each row's posterior mean. For Gaussian data they would all be near one.",
            vec![Panel::chart("", &chart)],
        ));
    }
    sections
}

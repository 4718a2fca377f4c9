//! The sections on a belief net's layers.

use barlow::{
    Posterior,
    model::{Samples, descending},
};
use ndarray::{Array1, Array2, Axis};

use crate::{
    Cell, Chart, Panel, Section,
    gallery::{Gallery, brief},
    model::{FULL_WIDTH, MOST_FEATURES, ROWS},
};

const MOST_GROUPS: usize = 32;
const GROUP_SIZE: usize = 10;

pub(crate) struct Study<'a> {
    pub gallery: &'a Gallery,
    pub components: Array2<f64>,
    /// The weights by which the lowest hidden layer guesses its states from the data.
    pub recognition: Option<Array2<f64>>,
    /// The width of the sheet that the lowest hidden layer lies on, if it does.
    pub sheet_width: Option<usize>,
    /// Whether the data is.
    pub is_binary: bool,
    pub samples: &'a Samples,
    /// Of some rows of the user's data.
    pub posterior: Option<Posterior>,
}

impl Study<'_> {
    /// The chance that each unit of a layer is active in each row.
    pub fn activity(&self, level: usize) -> Array2<f64> {
        match &self.posterior {
            Some(posterior) => posterior.layers[level].active.clone(),
            None => {
                // A unit that can be off is active whatever the sign of its output.
                let (outputs, can_be_off) = (
                    &self.samples.causes[level],
                    self.samples.causes[level].iter().any(|&output| output == 0.0),
                );
                outputs.mapv(|output| f64::from(output > 0.0 || (can_be_off && output < 0.0)))
            }
        }
    }

    /// The standard deviation of each unit's output under the model.
    fn spread(&self, level: usize) -> Array1<f64> {
        self.samples.causes[level].std_axis(Axis(0), 0.0)
    }

    pub fn features(&self) -> Section {
        let scale = if self.gallery.has_pictures() || self.is_binary {
            Array1::ones(1)
        } else {
            self.samples.data.std_axis(Axis(0), 0.0)
        };
        let relative = (&self.components / &scale).mapv(|x| if x.is_finite() { x } else { 0.0 });
        let lengths = relative.pow2().sum_axis(Axis(1)).sqrt();
        let mut units = descending((&lengths * &self.spread(0)).view());
        units.retain(|&unit| lengths[unit] > 0.0);
        let mut order = "strongest first";
        if self.sheet_width.is_some() {
            (units, order) = ((0..lengths.len()).collect(), "in their order on the sheet");
        }
        let target = if self.is_binary { "the data's log-odds" } else { "the data" };
        let mut text =
            format!("What each unit of the lowest hidden layer adds to {target} when it is active, {order}.");
        text += self.gallery.legend();
        if units.len() < lengths.len() {
            text += &format!(
                " Switched off, and not shown: {} of the {} units.",
                lengths.len() - units.len(),
                lengths.len()
            );
        }
        let caption =
            if units.len() > MOST_FEATURES { format!("The first {MOST_FEATURES}") } else { String::new() };
        units.truncate(MOST_FEATURES);
        let across = ((2.25 * units.len() as f64).sqrt().ceil() as usize).max(12);
        let across = self.sheet_width.filter(|width| (2..=32).contains(width)).unwrap_or(across);
        let mut panels =
            vec![self.gallery.features(&caption, self.components.view(), &units, across, FULL_WIDTH)];
        if let Some(weights) = &self.recognition {
            panels.push(self.gallery.features(
                "Their recognition weights",
                weights.view(),
                &units,
                across,
                FULL_WIDTH,
            ));
        }
        Section::new("Features", text, panels)
    }

    /// What the units above hidden layer `level` excite and inhibit in it.
    pub fn groups(&self, level: usize, weights: &Array2<f64>) -> Section {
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

    pub fn sparsity(&self) -> Section {
        let activity = self.activity(0) * 100.0;
        let chart = |axis: usize, labels| {
            Chart::percentages(
                (activity.sum_axis(Axis(axis)) / activity.len_of(Axis(axis)) as f64).into_iter(),
                labels,
            )
        };
        let text = match &self.posterior {
            Some(posterior) => format!(
                "In the lowest hidden layer, under the posteriors of {} rows of the data. The chains disagreed (R-hat above {}) on {:.1}% of rows and units.",
                activity.nrows(),
                Posterior::R_HAT_LIMIT,
                100.0 * posterior.unmixed_share()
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

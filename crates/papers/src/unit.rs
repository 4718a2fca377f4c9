//! Figures 4 and 5: the prior and the posterior of one rectified unit.

use std::f64::consts::TAU;

use barlow_report::{Chart, Section, Series, Style};

use crate::Findings;

const STEP: f64 = 0.01;

fn curve(label: &'static str, from: f64, height: impl Fn(f64) -> f64) -> Series {
    let states = (0..=600).map(|index| f64::from(index) * STEP - 3.0).filter(|&y| y >= from);
    Series { label, points: states.map(|y| (y, height(y))).collect(), style: Style::Line }
}

fn chart(vertical: &str, series: Vec<Series>) -> Chart {
    Chart { axes: ["y".into(), vertical.into()], series }
}

pub(crate) fn draw(findings: &mut Findings) {
    let density = |y: f64| (-0.5 * (y - 0.5).powi(2)).exp() / TAU.sqrt();
    let mut output = curve("output", 0.0, density);
    output.points.splice(0..0, [(-3.0, 0.0), (0.0, 0.0), (0.0, 0.6)]);
    let prior = chart("density", vec![curve("state", -3.0, density), output]);
    let panels = vec![findings.chart("4", "The mass below zero gathers in a spike", &prior)];
    findings.page.sections.push(Section::new("Figure 4", "The rectified Gaussian.", panels));

    let top_down = |y: f64| 0.5 * (y + 0.8).powi(2);
    let bottom_up = |y: f64| 1.5 * (y.max(0.0) - 1.3).powi(2);
    let energy = |y| top_down(y) + bottom_up(y);
    let total: f64 = curve("", -3.0, |y| (-energy(y)).exp() * STEP).points.iter().map(|point| point.1).sum();
    let posterior = chart(
        "p(y)",
        vec![Series { style: Style::Filled, ..curve("", -3.0, |y| (-energy(y)).exp() / total) }],
    );
    let energies = chart(
        "E(y)",
        vec![
            curve("top-down", -3.0, top_down),
            curve("bottom-up", -3.0, bottom_up),
            curve("sum", -3.0, energy),
        ],
    );
    let panels = vec![
        findings.chart("5a", "a) Its density", &posterior),
        findings.chart("5b", "b) The energies behind it", &energies),
    ];
    findings.page.sections.push(Section::new(
        "Figure 5",
        "A unit's posterior is two pieces of Gaussians that meet at zero.",
        panels,
    ));
}

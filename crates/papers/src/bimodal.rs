//! Sections 8 and 9 of Sountsov and Miller's poster: the rate model on bimodal data.

use barlow::{
    Data, Key, Result, Run,
    helmholtz::{Options, Prior},
    prelude::*,
};
use barlow_report::{Chart, Section, Series, Style};
use ndarray::{Array2, Axis};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{Effort, Findings, seeds::Seeds, toy::median};

const MODES: [[f64; 2]; 2] = [[15.0, 40.0], [40.0, 15.0]];
const NOISE: f64 = 5.0;

/// Rows to learn from, dreams, and rows that the dreams are compared with.
const TRAINING_ROWS: usize = 5000;
const DREAMS: usize = 2000;
const REFERENCE_ROWS: usize = 100_000;

fn rates(count: usize, key: Key) -> Array2<f64> {
    let mut rng = key.rng();
    let row =
        |_| MODES[rng.random_range(0..2)].map(|mean| mean + NOISE * rng.sample::<f64, _>(StandardNormal));
    (0..count).map(row).collect::<Vec<_>>().into()
}

/// The Jensen-Shannon divergence in bits, on 12 x 12 bins of 5 Hz whose edges take in all that lies beyond.
fn divergence(sets: [&Array2<f64>; 2]) -> f64 {
    let shares = sets.map(|rows| {
        let (mut shares, bin) = (Array2::<f64>::zeros((12, 12)), |rate: f64| ((rate / 5.0) as usize).min(11));
        rows.outer_iter().for_each(|row| shares[(bin(row[0]), bin(row[1]))] += 1.0 / rows.nrows() as f64);
        shares
    });
    let entropy = |shares: &Array2<f64>| {
        -shares.iter().filter(|&&share| share > 0.0).map(|share| share * share.log2()).sum::<f64>()
    };
    entropy(&((&shares[0] + &shares[1]) / 2.0)) - entropy(&shares[0]).midpoint(entropy(&shares[1]))
}

pub(crate) fn reproduce(effort: Effort, run: &Run) -> Result<Findings> {
    let models = [
        ("plain", "the mean alone", Some((1, Prior::Uniform, true))),
        ("plain, given biases", "-", Some((1, Prior::Uniform, false))),
        ("improved", "both modes", Some((2, Prior::Mixture, true))),
        ("more of the data", "-", None),
    ];
    let (seeds, reference) =
        (Seeds::new(effort, models.len(), run), rates(REFERENCE_ROWS, Key::new(run.seed).named("reference")));
    let mut table = vec![
        ["model", "poster", "divergence (bits)", "worst seed", "error in the mean (Hz)"]
            .map(String::from)
            .to_vec(),
    ];
    let mut firsts = Vec::new();
    for (name, published, form) in models {
        let mut dreams = seeds.each(|run| {
            let Some((units, prior, through_origin)) = form else {
                return Ok(rates(DREAMS, Key::new(run.seed)));
            };
            let options =
                Options { hidden: vec![units], prior: Some(prior), through_origin, ..Options::default() };
            Ok(options
                .fit(&Data::rows(rates(TRAINING_ROWS, Key::new(run.seed)))?, run)?
                .sample(DREAMS, run)?
                .data)
        })?;
        let bits: Vec<f64> = dreams.iter().map(|dreams| divergence([dreams, &reference])).collect();
        let centre = |rows: &Array2<f64>| rows.sum_axis(Axis(0)) / rows.nrows() as f64;
        let error =
            median(dreams.iter().map(|dreams| (centre(dreams) - centre(&reference)).pow2().sum().sqrt()));
        let figures = [
            format!("{:.3}", median(bits.iter().copied())),
            format!("{:.3}", bits.iter().copied().fold(0.0, f64::max)),
            format!("{error:.1}"),
        ];
        table.push([name, published].map(String::from).into_iter().chain(figures).collect());
        firsts.extend(form.map(|_| (name, dreams.swap_remove(0))));
    }
    let method = format!(
        "Medians over {} seeds. The data is two rates, near (15, 40) or (40, 15) Hz with noise of SD {NOISE}; the poster gives no figures, so these are \
         ours. The plain model has one hidden unit and the improved one two. Without biases, as on the poster, noise shrinks the \
         weights, so the mean falls a little short. Each learns from {TRAINING_ROWS} rows. The Jensen-Shannon divergence is between {DREAMS} dreams and \
         {REFERENCE_ROWS} rows, on a 12 x 12 grid of 5 Hz bins.",
        effort.seeds
    );
    let mut findings = Findings::new("The rate model on bimodal data", method, table);
    findings.page.lead =
        "After Sountsov and Miller's poster on a Helmholtz machine of spiking neurons.".into();
    let dots = |label, rows: &Array2<f64>| Series {
        label,
        points: rows.outer_iter().take(600).map(|row| (row[0], row[1])).collect(),
        style: Style::Dots,
    };
    let panel = |((name, dreams), figure): (&(&str, Array2<f64>), &str)| {
        let axes = ["first rate (Hz)", "second rate (Hz)"].map(String::from);
        findings.chart(
            figure,
            name,
            &Chart { axes, series: vec![dots("data", &reference), dots("dreams", dreams)] },
        )
    };
    let panels =
        firsts.iter().zip(["bimodal-plain", "bimodal-biases", "bimodal-improved"]).map(panel).collect();
    findings.page.sections.push(Section::new("Data and dreams", "The first seed.", panels));
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_divergence_runs_from_no_bits_to_one() {
        let (here, there) = (ndarray::array![[-3.0, 12.0]], ndarray::array![[90.0, 12.0]]);
        let half = ndarray::concatenate![Axis(0), here, there];
        assert_eq!([divergence([&here, &here]), divergence([&here, &there])], [0.0, 1.0]);
        assert!((divergence([&here, &half]) - (1.5 - 0.75 * 3f64.log2())).abs() < 1e-12);
    }
}

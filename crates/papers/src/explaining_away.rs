//! Figure 2 of Hinton and Ghahramani (1997): recognition weights and explaining away in factor analysis.

use barlow::{Data, InferOptions, Result, Run, factor_analysis, model::Arrays, prelude::*};
use barlow_report::{Cell, Chart, Panel, Section, Series, Style};
use ndarray::{Array2, Axis, Ix2, array};

use crate::{Effort, Findings};

const DRAWS: usize = 1000;

fn weights(caption: &str, matrix: &Array2<f64>) -> Panel {
    let line = |(row, factor): (ndarray::ArrayView1<f64>, usize)| {
        [format!("factor {factor}").into()]
            .into_iter()
            .chain(row.iter().map(|&heat| Cell { text: format!("{heat:.2}"), heat }))
            .collect()
    };
    Panel::table(
        caption,
        [vec![Cell::default(), "visible 1".into(), "visible 2".into()]]
            .into_iter()
            .chain(matrix.outer_iter().zip(1..).map(line))
            .collect(),
    )
}

pub(crate) fn reproduce(_: Effort, run: &Run) -> Result<Findings> {
    let mut given = Arrays::default();
    given.put("components", array![[1.0, 1.0], [0.0, 1.0]]);
    given.put("noise_variance", array![0.3, 0.1]);
    let model = factor_analysis::Options::default().with_parameters(&given)?;
    let (recognition, covariance) = (
        model.parameters().any::<Ix2>("recognition")?,
        model.parameters().any::<Ix2>("posterior_covariance")?,
    );
    let options = InferOptions { n_draws: DRAWS, keep_draws: true, ..InferOptions::default() };
    let posterior = model.infer(&Data::rows(array![[1.0, 1.0]])?, &options, run)?.layers.remove(0);
    let draws = posterior.draws.unwrap_or_default().mapv(f64::from).remove_axis(Axis(1));

    let centred = &draws - &(draws.sum_axis(Axis(0)) / DRAWS as f64);
    let correlation =
        |matrix: Array2<f64>| format!("{:.2}", matrix[(0, 1)] / (matrix[(0, 0)] * matrix[(1, 1)]).sqrt());
    let row = |cells: [&str; 3]| cells.map(String::from).to_vec();
    let table = vec![
        row(["", "paper", "Barlow"]),
        row([
            "recognition weights",
            "unlike the generative",
            &format!("visible 1 to factor 2: {:.2}, not 0", recognition[(1, 0)]),
        ]),
        row(["posterior correlation", "negative", &correlation(covariance)]),
        row(["correlation of the draws", "negative", &correlation(centred.t().dot(&centred))]),
    ];
    let method = "Two factors whose generative weights have a positive scalar product, given the data point (1, 1). The weights and the noise \
                  variances (0.3 and 0.1) are ours.";
    let mut findings = Findings::new("Explaining away", method.into(), table);
    let dots = Series {
        label: "",
        points: draws.outer_iter().map(|draw| (draw[0], draw[1])).collect(),
        style: Style::Dots,
    };
    let mean = Series {
        label: "",
        points: vec![(posterior.mean[(0, 0)], posterior.mean[(0, 1)])],
        style: Style::Marks,
    };
    let chart = Chart { axes: ["factor 1".into(), "factor 2".into()], series: vec![dots, mean] };
    let panels = vec![
        weights("a) Generative weights", &model.components()),
        weights("b) Recognition weights", &recognition),
        findings.chart("2c", "c) Draws from the posterior, and its mean", &chart),
    ];
    findings.page.sections.push(Section::new(
        "Figure 2",
        "When one factor is high, there is less for the other to explain.",
        panels,
    ));
    Ok(findings)
}

//! The sections on principal components and factors.

use barlow::model::{Arrays, Model};
use ndarray::{Array2, Axis, Ix2};

use crate::{
    Cell, Chart, Panel, Section,
    gallery::{Gallery, brief},
    model::{FULL_WIDTH, MOST_FEATURES},
};

/// The most columns in a table of components.
const MOST_TABLED: usize = 16;

/// As many of `count` units as can be shown, and a caption that says so.
fn first_units(gallery: &Gallery, count: usize) -> (Vec<usize>, String) {
    let shown = count.min(if gallery.has_pictures() { MOST_FEATURES } else { MOST_TABLED });
    ((0..shown).collect(), if shown < count { format!("The first {shown}") } else { String::new() })
}

pub(crate) fn features(gallery: &Gallery, rows: &Array2<f64>) -> Panel {
    let (shown, caption) = first_units(gallery, rows.nrows());
    gallery.features(&caption, rows.view(), &shown, shown.len().isqrt().max(8) * 3 / 2, FULL_WIDTH)
}

pub(crate) fn sections(
    model: &dyn Model,
    gallery: &Gallery,
    facts: &mut Vec<(String, String)>,
) -> Vec<Section> {
    let (arrays, components) = (model.parameters(), model.components());
    let (shown, caption) = first_units(gallery, components.nrows());
    let pictures = || features(gallery, &components);
    let numbers =
        |name: &str| arrays.0.get(name).map_or(Vec::new(), |values| values.iter().copied().collect());

    let shares = numbers("explained_variance_ratio");
    if !shares.is_empty() {
        facts.push(("Variance kept".into(), format!("{:.1}%", 100.0 * shares.iter().sum::<f64>())));
        let percent: Vec<f64> = shares.iter().take(200).map(|share| 100.0 * share).collect();
        return vec![
            Section::new(
                "Components",
                format!("The directions of greatest variance, strongest first.{}", gallery.legend()),
                vec![pictures()],
            ),
            Section::new(
                "Variance",
                "What each component holds of the whole.",
                vec![Panel::chart(
                    "",
                    &Chart::bars(&percent, 0.5, 1.0, ["component", "share of variance (%)"]),
                )],
            ),
        ];
    }
    if let ([chi_square], [freedom], [p]) =
        (&numbers("chi_square")[..], &numbers("degrees_of_freedom")[..], &numbers("p_value")[..])
        && !chi_square.is_nan()
    {
        facts.push((
            "Test that the factors suffice".into(),
            format!("chi-square {} on {freedom} df, p = {}", brief(*chi_square), brief(*p)),
        ));
    }
    let mut sections = match (gallery, arrays.any::<Ix2>("loadings")) {
        (Gallery::Table(names, _), Ok(loadings)) => {
            let text = "How each standardised column depends on each factor. Its uniqueness is the share of its variance that is noise.";
            let table = heated(
                &loadings.select(Axis(0), &shown).reversed_axes(),
                names.iter().cloned(),
                Some(&numbers("uniquenesses")),
            );
            vec![Section::new("Loadings", text, vec![Panel::table(&caption, table)])]
        }
        _ => vec![Section::new(
            "Factors",
            format!("What each factor adds to the data.{}", gallery.legend()),
            vec![pictures()],
        )],
    };
    sections.extend(correlations(&arrays));
    sections
}

/// A table of values between -1 and 1, with a column for each factor.
fn heated(
    values: &Array2<f64>,
    names: impl Iterator<Item = String>,
    uniquenesses: Option<&[f64]>,
) -> Vec<Vec<Cell>> {
    let factors = (1..=values.ncols()).map(|factor| format!("factor {factor}"));
    let header = [String::new()]
        .into_iter()
        .chain(factors)
        .chain(uniquenesses.map(|_| "uniqueness".into()))
        .map(Cell::from)
        .collect();
    let line = |(index, name): (usize, String)| {
        let cells = values.row(index).into_iter().map(|&heat| Cell { text: format!("{heat:.2}"), heat });
        [name.into()]
            .into_iter()
            .chain(cells)
            .chain(uniquenesses.map(|all| format!("{:.3}", all[index]).into()))
            .collect()
    };
    [header].into_iter().chain(names.enumerate().map(line)).collect()
}

fn correlations(arrays: &Arrays) -> Option<Section> {
    let prior = arrays
        .any::<Ix2>("factor_correlation")
        .ok()
        .filter(|prior| (2..=MOST_TABLED).contains(&prior.nrows()))?;
    let posterior = arrays.any::<Ix2>("posterior_covariance").ok()?;
    let sd = posterior.diag().sqrt();
    let posterior = posterior / &sd / sd.insert_axis(Axis(1));
    let is_correlated =
        |matrix: &Array2<f64>| matrix.indexed_iter().any(|((i, j), x)| i != j && x.abs() >= 0.005);
    let table = |(caption, matrix): (&str, Array2<f64>)| {
        Panel::table(
            caption,
            heated(&matrix, (1..=matrix.nrows()).map(|factor| format!("factor {factor}")), None),
        )
    };
    let panels: Vec<_> = [("Over all rows", prior), ("Given one row", posterior)]
        .into_iter()
        .filter(|entry| is_correlated(&entry.1))
        .map(table)
        .collect();
    let text = "Given a row, factors that would explain the same columns are anticorrelated: one explains the other away.";
    (!panels.is_empty()).then(|| Section::new("Correlations between factors", text, panels))
}

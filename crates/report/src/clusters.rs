//! The sections on clusters and maps.

use barlow::{
    Data, Result, Run,
    model::{Model, descending},
    pca,
    prelude::Fit,
    prepare::Preprocessing,
};
use ndarray::{Array1, Array2, ArrayView2, Axis, Ix1, Ix2, concatenate};

use crate::{
    Chart, Contrast, Panel, Picture, Section, Series, Style,
    gallery::Gallery,
    model::{FULL_WIDTH, MOST_FEATURES},
};

/// The most clusters in a table, and the most columns drawn across a map.
const MOST_TABLED: usize = 16;
const MOST_PLANES: usize = 24;

/// `rows` are some of the data, or else of the model's own samples.
pub(crate) fn sections(
    model: &dyn Model,
    gallery: &Gallery,
    rows: ArrayView2<f64>,
    rows_are: &'static str,
    run: &Run,
) -> Result<Vec<Section>> {
    let (arrays, centres) = (model.parameters(), model.components());
    let Ok(places) = arrays.any::<Ix2>("places") else {
        let weights = arrays.any::<Ix1>("weights")?;
        let mut order = descending(weights.view());
        order.truncate(if gallery.has_pictures() { MOST_FEATURES } else { MOST_TABLED });
        let labels = order.iter().map(|&one| format!("cluster {} ({:.0}%)", one + 1, 100.0 * weights[one]));
        let caption =
            if order.len() < weights.len() { format!("The largest {}", order.len()) } else { String::new() };
        let panel = gallery.centres(
            &caption,
            centres.select(Axis(0), &order).view(),
            labels,
            order.len().isqrt().max(8) * 3 / 2,
            FULL_WIDTH,
        );
        let shares = Chart::bars(&(weights * 100.0).to_vec(), 0.5, 1.0, ["cluster", "share of rows (%)"]);
        let mut panels = vec![Panel::chart("Sizes", &shares)];
        panels.extend(
            plane(model, rows, rows_are, &centres, None, run).map(|chart| Panel::chart("Centres", &chart)),
        );
        return Ok(vec![
            Section::new("Clusters", "The centre of each, largest first.", vec![panel]),
            Section::new("Where the clusters lie", "", panels),
        ]);
    };

    let height = places[(places.nrows() - 1, 0)] as usize + 1;
    let (units, width) = (places.nrows(), places.nrows() / height);
    let mut edges: Vec<[usize; 2]> = (width..units)
        .map(|unit| [unit - width, unit])
        .chain((1..units).filter(|unit| unit % width > 0).map(|unit| [unit - 1, unit]))
        .collect();
    edges.extend(
        model.header().options.get("closed").filter(|&closed| closed == true).map(|_| [0, units - 1]),
    );
    let (mut gaps, mut neighbours, mut hits) =
        (Array1::zeros(units), Array1::from_elem(units, 1e-300), Array1::zeros(units));
    for &[a, b] in &edges {
        let gap = (&centres.row(a) - &centres.row(b)).pow2().sum().sqrt();
        [a, b]
            .into_iter()
            .for_each(|unit| (gaps[unit], neighbours[unit]) = (gaps[unit] + gap, neighbours[unit] + 1.0));
    }
    model.as_predict()?.predict(&Data::rows(rows)?, run)?.0.into_iter().for_each(|unit| hits[unit] += 1.0);

    // A line is drawn across the page, as a band.
    let sheet = |caption: &str, values: Array1<f64>, size: usize| {
        let (tall, wide) = if width == 1 { (units.div_ceil(8), units) } else { (height, width) };
        let values = Array2::from_shape_fn((1, tall * wide), |(_, place)| values[place % units]);
        Panel::picture(
            caption,
            &Picture::mosaic(values.view(), [1, tall, wide, 1], 1, Contrast::spanning(values.view()), size),
        )
    };
    let mut panels: Vec<_> = plane(model, rows, rows_are, &centres, Some(&edges), run)
        .map(|chart| Panel::chart("The sheet", &chart))
        .into_iter()
        .collect();
    panels.extend([
        sheet("Distance to neighbours", gaps / neighbours, 240),
        sheet(&format!("Rows won, of {} ({rows_are})", rows.nrows()), hits, 240),
    ]);
    let prototypes = match gallery {
        Gallery::Table(names, _) => {
            let planes = names
                .iter()
                .zip(centres.columns())
                .take(MOST_PLANES)
                .map(|(name, values)| sheet(name, values.to_owned(), 160));
            Section::new(
                "Columns across the map",
                "Each column's value at every unit, from its least (black) to its greatest (white).",
                planes.collect(),
            )
        }
        _ => {
            let across = if width == 1 { units.min(20) } else { width };
            Section::new(
                "Prototypes",
                "Each unit's prototype, at its place on the sheet.",
                vec![gallery.centres(
                    "",
                    centres.view(),
                    std::iter::empty(),
                    across,
                    FULL_WIDTH.min(72 * across),
                )],
            )
        }
    };
    Ok(vec![
        Section::new("The map", "Lighter is more. A light ridge of distances parts groups of rows.", panels),
        prototypes,
    ])
}

/// Rows and centres in two columns, or else in their first two principal components.
fn plane(
    model: &dyn Model,
    rows: ArrayView2<f64>,
    rows_are: &'static str,
    centres: &Array2<f64>,
    edges: Option<&[[usize; 2]]>,
    run: &Run,
) -> Option<Chart> {
    let complete: Vec<usize> =
        (0..rows.nrows()).filter(|&row| !rows.row(row).iter().any(|x| x.is_nan())).collect();
    let mut points = concatenate![Axis(0), *centres, rows.select(Axis(0), &complete)];
    if crate::model::removes_mean(model) {
        points -= &points.mean_axis(Axis(1))?.insert_axis(Axis(1));
    }
    let mut axes =
        model.preparation().layout().value_names().unwrap_or(vec!["column 1".into(), "column 2".into()]);
    if points.ncols() != 2 {
        // A mixture's answer does not depend on its columns' units, so its picture does not either.
        let standardize =
            model.parameters().has("covariances") && model.preparation().layout().image_shape.is_none();
        let options = pca::Options {
            n_components: Some(2),
            preprocessing: Preprocessing { standardize, ..Default::default() },
            ..Default::default()
        };
        let data = Data::rows(points).ok()?;
        points = options.fit(&data, run).and_then(|plane| plane.transform(&data, run)).ok()?;
        axes = vec!["principal component 1".into(), "principal component 2".into()];
    }
    let (at, count) = (|row: usize| (points[(row, 0)], points[(row, 1)]), centres.nrows());
    let dots = Series { label: "", points: (count..points.nrows()).map(at).collect(), style: Style::Dots };
    let own = match edges {
        Some(edges) => Series {
            label: "",
            points: edges.iter().flatten().map(|&unit| at(unit)).collect(),
            style: Style::Segments,
        },
        None => Series { label: "", points: (0..count).map(at).collect(), style: Style::Marks },
    };
    Some(Chart {
        axes: [format!("{} (dots: {rows_are})", axes[0]), axes[1].clone()],
        series: vec![dots, own],
    })
}

//! Fields beside their Gabor fits, and the population's positions, sizes and shapes.

use std::f64::consts::{FRAC_PI_2, PI};

use barlow::{
    Result, Run,
    analysis::{Gabor, Gabors, fit_gabors, projective_fields},
    model::{Model, descending},
};
use ndarray::{Array2, Array3, ArrayView3, Axis, Ix2, s};

use crate::{
    Cell, Chart, Contrast, Page, Panel, Picture, Section, Series, Style,
    gallery::brief,
    model::{FULL_WIDTH, MOST_FEATURES},
};

/// A fit's parameters describe its field only if it explains this much of the variance.
const GOOD: f64 = 0.7;
/// Where most of Ringach's macaque cells lie, in both nx and ny.
const MACAQUE: [f64; 2] = [0.15, 0.9];
const MOST_PAIRS: usize = 120;
const MOST_DOTS: usize = 2000;
/// A model's report fits pictures of these sides, and this many pixels in all.
const SIDES: std::ops::RangeInclusive<usize> = 8..=64;
const MOST_PIXELS: usize = 1 << 18;

/// The section on a model's projective fields, if they are grey, still pictures of features.
pub(crate) fn sections(model: &dyn Model, run: &Run) -> Result<Vec<Section>> {
    let [frames, height, width, channels] = model.preparation().layout().row_shape();
    let are_pictures = frames * channels == 1 && SIDES.contains(&height) && SIDES.contains(&width);
    if !are_pictures || !model.is_additive() {
        return Ok(Vec::new());
    }
    let section = |kind: &str, all: Array3<f64>| {
        let units = all.len_of(Axis(0));
        let step = units.div_ceil(MOST_FEATURES.min(MOST_PIXELS / (height * width))).max(1);
        let fields = all.slice(s![..;step, .., ..]);
        let title = match step {
            1 => format!("Gabor fits to the {kind}"),
            _ => format!("Gabor fits to {} of the {units} {kind}", fields.len_of(Axis(0))),
        };
        Ok(gabor_section(&title, fields, &fit_gabors(fields, run)?))
    };
    let (projective, arrays) = (projective_fields(model)?, model.parameters());
    let has_filters =
        arrays.has("mixing") && projective.len_of(Axis(0)) <= model.preparation().layout().modelled;
    let filters = arrays
        .any::<Ix2>("components")
        .ok()
        .filter(|_| has_filters)
        .and_then(|filters| filters.into_shape_with_order(projective.raw_dim()).ok());
    [("unmixing filters", filters), ("projective fields", Some(projective))]
        .into_iter()
        .filter_map(|(kind, fields)| Some(section(kind, fields?)))
        .collect()
}

/// The headline facts about some fits.
pub fn gabor_facts(gabors: &Gabors) -> Vec<(String, String)> {
    let [height, width] = gabors.shape;
    vec![
        ("Fields".into(), format!("{} of {height} x {width} pixels", gabors.fits.len())),
        ("Median r2".into(), brief(quartiles(gabors.r2.iter().copied())[1])),
        (format!("With r2 of {GOOD} or more"), good_fits(gabors).len().to_string()),
    ]
}

/// A whole report on `fields` and their fits.
pub fn gabor_report(title: &str, fields: ArrayView3<f64>, gabors: &Gabors) -> Page {
    Page {
        title: title.into(),
        facts: gabor_facts(gabors),
        sections: vec![gabor_section("Gabor fits", fields, gabors)],
        ..Page::default()
    }
}

/// `gabors` are the fits to `fields`.
pub fn gabor_section(title: &str, fields: ArrayView3<f64>, gabors: &Gabors) -> Section {
    let (all, good) = (gabors.fits.len(), good_fits(gabors));
    let mut text = format!(
        "A Gabor function is a wave under a Gaussian envelope, and r2 is the share of a field's variance that \
         the best one explains. It is {GOOD} or more for {} of these {all} fields",
        good.len()
    );
    let quality = Chart::percentages(gabors.r2.iter().map(|r2| 100.0 * r2), ["r2, in percent", "fields"]);
    let mut panels = vec![pairs(fields, gabors), Panel::chart("Quality of the fits", &quality)];
    if good.is_empty() {
        return Section::new(title, text + ".", panels);
    }
    let is_typical =
        |fit: &&Gabor| [fit.nx(), fit.ny()].iter().all(|n| (MACAQUE[0]..=MACAQUE[1]).contains(n));
    text += &format!(
        ", and the charts after the first show only those. Ringach's nx and ny are the envelope's standard \
         deviations across and along the stripes, in cycles. Most cells in macaque V1 have both between {} and \
         {}, as do {} of these.",
        MACAQUE[0],
        MACAQUE[1],
        good.iter().filter(is_typical).count()
    );
    let some: Vec<_> = good.iter().copied().step_by(good.len().div_ceil(MOST_DOTS)).collect();
    panels.extend([
        positions(&some, gabors.shape),
        sizes(&some),
        spectrum(&some),
        phases(&good),
        shapes(&some),
    ]);
    panels.push(summary(&good));
    Section::new(title, text, panels)
}

fn good_fits(gabors: &Gabors) -> Vec<Gabor> {
    gabors.fits.iter().zip(&gabors.r2).filter(|(_, r2)| **r2 >= GOOD).map(|(fit, _)| *fit).collect()
}

fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut sorted: Vec<_> = values.filter(|value| !value.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    [0.25, 0.5, 0.75].map(|share| {
        let place = share * sorted.len().saturating_sub(1) as f64;
        let at = |index: f64| sorted.get(index as usize).copied().unwrap_or(f64::NAN);
        at(place.floor()) * (1.0 - place.fract()) + at(place.ceil()) * place.fract()
    })
}

fn pairs(fields: ArrayView3<f64>, gabors: &Gabors) -> Panel {
    let ([height, width], order) = (gabors.shape, descending(gabors.r2.view()));
    let across = (FULL_WIDTH / (2 * width + 12)).clamp(1, 10);
    let count = order.len().min(MOST_PAIRS).min(12 * across);
    let mut tiles = Array2::zeros((count, 2 * height * width));
    for (rank, mut tile) in tiles.outer_iter_mut().enumerate() {
        let index = order[rank * (order.len() - 1) / (count - 1).max(1)];
        let (field, fit) = (fields.index_axis(Axis(0), index), gabors.fits[index].draw(gabors.shape));
        // Stored pictures of fields have their zero at some grey.
        let background = quartiles(field.iter().copied())[1];
        tile.iter_mut().zip(field.iter().chain(&fit)).for_each(|(out, value)| *out = value - background);
    }
    let which = if count < order.len() { format!(": an even spread of {count}") } else { String::new() };
    Panel::picture(
        format!("Each field, with its fit to the right, from the best fit to the worst{which}"),
        &Picture::mosaic(tiles.view(), [2, height, width, 1], across, Contrast::EachSigned, FULL_WIDTH),
    )
}

fn plot(caption: &str, axes: [&str; 2], series: Vec<Series>) -> Panel {
    Panel::chart(caption, &Chart { axes: axes.map(String::from), series })
}

fn rectangle([left, right]: [f64; 2], [low, high]: [f64; 2]) -> Vec<(f64, f64)> {
    vec![(left, low), (right, low), (right, high), (left, high), (left, low)]
}

fn positions(fits: &[Gabor], [height, width]: [usize; 2]) -> Panel {
    let [right, top] = [width, height].map(|side| 0.5 * side as f64);
    let stroke = |fit: &Gabor| {
        let (x, y) = (fit.x + 0.5 - right, top - 0.5 - fit.y);
        let ((sin, cos), reach) = (fit.orientation.sin_cos(), 0.08 * right.max(top));
        [(x - reach * sin, y - reach * cos), (x + reach * sin, y + reach * cos)]
    };
    let strokes =
        Series { label: "", points: fits.iter().flat_map(stroke).collect(), style: Style::Segments };
    plot(
        "Position: a stroke along each field's stripes, at its centre",
        ["pixels right of the middle", "pixels above the middle"],
        vec![
            strokes,
            Series { label: "", points: rectangle([-right, right], [-top, top]), style: Style::Outline },
        ],
    )
}

/// Two sizes of each fit, with the line on which they are equal.
fn scatter(caption: &str, axes: [&str; 2], sizes: Vec<[f64; 2]>, guide: Option<Series>) -> Panel {
    let along = |axis: usize| sizes.iter().map(move |pair| pair[axis]);
    // A few far values must not squeeze the rest into a corner.
    let limits = [0, 1].map(|axis| (2.5 * quartiles(along(axis))[2]).max(1.0));
    let [right, top] = [0, 1].map(|axis| along(axis).fold(1.0, f64::max).min(limits[axis]));
    let far = sizes.iter().filter(|[x, y]| *x > right || *y > top).count();
    let points = sizes.iter().map(|[x, y]| (x.min(right), y.min(top))).collect();
    let equal = vec![(0.0, 0.0), (right.min(top), right.min(top))];
    let [dots, equal] = [(points, Style::Dots), (equal, Style::Guide)].map(|(points, style)| Series {
        label: "",
        points,
        style,
    });
    let caption =
        if far > 0 { format!("{caption}, with {far} far off drawn at the edge") } else { caption.into() };
    plot(&caption, axes, [dots].into_iter().chain(guide).chain([equal]).collect())
}

fn sizes(fits: &[Gabor]) -> Panel {
    let sizes = fits.iter().map(|fit| [fit.sigma_x, fit.sigma_y]).collect();
    scatter("Size, as standard deviations", ["pixels across the stripes", "pixels along them"], sizes, None)
}

fn shapes(fits: &[Gabor]) -> Panel {
    let macaque =
        Series { label: "most macaque cells", points: rectangle(MACAQUE, MACAQUE), style: Style::Line };
    scatter("Shape", ["nx", "ny"], fits.iter().map(|fit| [fit.nx(), fit.ny()]).collect(), Some(macaque))
}

fn spectrum(fits: &[Gabor]) -> Panel {
    let polar = |radius: f64, angle: f64| (radius * angle.cos(), radius * angle.sin());
    let arc = |radius: f64| Series {
        label: "",
        points: (0..=48).map(|step| polar(radius, PI * f64::from(step) / 48.0)).collect(),
        style: Style::Outline,
    };
    let points = fits.iter().map(|fit| polar(fit.frequency, fit.orientation)).collect();
    plot(
        "Orientation and frequency, as angle and radius; upright stripes lie on the base",
        ["cycles a pixel, rightwards", "cycles a pixel, downwards"],
        vec![Series { label: "", points, style: Style::Dots }, arc(0.125), arc(0.25), arc(0.5)],
    )
}

/// Degrees from even symmetry, whatever the field's sign and whichever way round it lies.
fn asymmetry(fit: &Gabor) -> f64 {
    (FRAC_PI_2 - (fit.phase.abs() - FRAC_PI_2).abs()).to_degrees()
}

fn phases(fits: &[Gabor]) -> Panel {
    let mut counts = [0.0; 9];
    fits.iter().for_each(|fit| counts[((asymmetry(fit) / 10.0) as usize).min(8)] += 1.0);
    Panel::chart(
        "Phase: a bar at 0 and an edge at 90, of either sign",
        &Chart::bars(&counts, 0.0, 10.0, ["degrees", "fields"]),
    )
}

fn summary(fits: &[Gabor]) -> Panel {
    let line = |name: &str, measure: fn(&Gabor) -> f64| {
        let cells = quartiles(fits.iter().map(measure)).map(|value| Cell::from(brief(value)));
        [Cell::from(name)].into_iter().chain(cells).collect()
    };
    let table = vec![
        ["", "lower", "median", "upper"].map(Cell::from).into(),
        line("frequency, cycles a pixel", |fit| fit.frequency),
        line("size across, pixels", |fit| fit.sigma_x),
        line("size along, pixels", |fit| fit.sigma_y),
        line("phase, degrees from a bar", asymmetry),
        line("nx", Gabor::nx),
        line("ny", Gabor::ny),
    ];
    Panel::table("Quartiles", table)
}

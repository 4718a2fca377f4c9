//! Line charts and histograms, as SVG.

use std::ops::Range;

use plotters::prelude::*;

/// A chart's width and height, and how much of each goes to the labels.
const SIZE: [u32; 2] = [500, 300];
const LABELS: [u32; 2] = [62, 42];
const MARGIN: u32 = 14;
const GUIDE: RGBColor = RGBColor(130, 130, 130);
const COLOURS: [RGBColor; 3] = [RGBColor(31, 96, 160), RGBColor(204, 102, 30), RGBColor(60, 60, 60)];

/// How a series is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// As a line.
    #[default]
    Line,
    /// As a line that is shaded down to zero.
    Filled,
    /// As faint dots.
    Dots,
    /// As bold dots.
    Marks,
    /// As a line between each pair.
    Segments,
    /// As a thin grey line, to judge values by.
    Guide,
    /// The same, for a shape that must not be stretched. Both axes of its chart then have one scale.
    Outline,
}

/// Points of one colour.
#[derive(Clone, Debug, Default)]
pub struct Series {
    /// For the legend. Leave it empty for none.
    pub label: &'static str,
    /// The corners of the line.
    pub points: Vec<(f64, f64)>,
    /// How they are drawn.
    pub style: Style,
}

/// Lines on shared axes.
#[derive(Clone, Debug)]
pub struct Chart {
    /// What the horizontal and the vertical axis show.
    pub axes: [String; 2],
    /// The lines.
    pub series: Vec<Series>,
}

/// Widens one range until a pixel spans as much of each.
fn on_one_scale(ranges: [Range<f64>; 2]) -> [Range<f64>; 2] {
    let pixels = |axis: usize| f64::from(SIZE[axis] - LABELS[axis] - 2 * MARGIN);
    let length = |axis: usize| ranges[axis].end - ranges[axis].start;
    let scale = (length(0) / pixels(0)).max(length(1) / pixels(1));
    [0, 1].map(|axis| {
        let extra = 0.5 * (scale * pixels(axis) - length(axis));
        ranges[axis].start - extra..ranges[axis].end + extra
    })
}

impl Chart {
    /// A histogram of percentages, in steps of 2.5.
    pub fn percentages(values: impl Iterator<Item = f64>, axes: [&str; 2]) -> Self {
        let mut counts = [0.0; 40];
        values.for_each(|value| counts[((value / 2.5) as usize).min(39)] += 1.0);
        Self::bars(&counts, 0.0, 2.5, axes)
    }

    /// Bars of these heights, each `step` wide, from `start` onwards.
    pub fn bars(counts: &[f64], start: f64, step: f64, axes: [&str; 2]) -> Self {
        let points = counts.iter().enumerate().flat_map(|(bin, &count)| {
            [(start + bin as f64 * step, count), (start + (bin + 1) as f64 * step, count)]
        });
        let points = [(start, 0.0)].into_iter().chain(points);
        Self {
            axes: axes.map(String::from),
            series: vec![Series { label: "", points: points.collect(), style: Style::Filled }],
        }
    }

    /// The text of an SVG file.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into a string cannot fail");
        svg
    }

    fn span(&self, coordinate: impl Fn(&(f64, f64)) -> f64) -> (f64, f64) {
        let values = || {
            self.series
                .iter()
                .flat_map(|series| &series.points)
                .map(&coordinate)
                .filter(|value| value.is_finite())
        };
        let (low, high) =
            (values().reduce(f64::min).unwrap_or(0.0), values().reduce(f64::max).unwrap_or(0.0));
        let high = high.max(low + 1e-6 * (1.0 + low.abs()));
        // Dots need room at the edges.
        let margin = if self.series.iter().any(|series| series.style == Style::Dots) {
            0.03 * (high - low)
        } else {
            0.0
        };
        (low - margin, high + margin)
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let area = SVGBackend::with_string(svg, SIZE.into()).into_drawing_area();
        area.fill(&WHITE)?;
        let ((left, right), (low, high)) = (self.span(|point| point.0), self.span(|point| point.1));
        let (mut across, mut up) = (left..right, low..high + 0.05 * (high - low));
        if self.series.iter().any(|series| series.style == Style::Outline) {
            [across, up] = on_one_scale([across, up]);
        }
        let mut builder = ChartBuilder::on(&area);
        builder.margin(MARGIN).x_label_area_size(LABELS[1]).y_label_area_size(LABELS[0]);
        let mut chart = builder.build_cartesian_2d(across, up)?;
        let plain = |value: &f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(&self.axes[0])
            .y_desc(&self.axes[1])
            .x_labels(7)
            .y_labels(6)
            .x_label_formatter(&plain)
            .y_label_formatter(&plain);
        mesh.label_style(("sans-serif", 15))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.07))
            .axis_style(BLACK.mix(0.5))
            .draw()?;
        for (series, &colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            let points = series.points.iter().copied();
            let colour = if matches!(series.style, Style::Guide | Style::Outline) { GUIDE } else { colour };
            let drawn = match series.style {
                Style::Filled => {
                    chart.draw_series(AreaSeries::new(points, 0.0, colour.mix(0.35)).border_style(colour))
                }
                Style::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(2))),
                Style::Guide | Style::Outline => chart.draw_series(LineSeries::new(points, colour)),
                Style::Dots => {
                    chart.draw_series(points.map(|point| Circle::new(point, 2, colour.mix(0.4).filled())))
                }
                Style::Marks => chart.draw_series(points.map(|point| Circle::new(point, 4, colour.filled()))),
                Style::Segments => {
                    chart.draw_series(series.points.chunks(2).map(|pair| PathElement::new(pair, colour)))
                }
            }?;
            if !series.label.is_empty() {
                drawn
                    .label(series.label)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2)));
            }
        }
        if self.series.iter().any(|series| !series.label.is_empty()) {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .background_style(WHITE.mix(0.85))
                .label_font(("sans-serif", 15))
                .draw()?;
        }
        Ok(area.present()?)
    }
}

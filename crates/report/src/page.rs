//! One HTML file with everything in it. The template escapes all text.

use askama::Template;
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{Chart, Picture};

/// A cell of a table.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// What it says.
    pub text: String,
    /// From -1 (blue) through 0 (none) to 1 (orange).
    pub heat: f64,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), heat: 0.0 }
    }
}

impl Cell {
    fn colour(&self) -> String {
        let hue = if self.heat < 0.0 { "31,96,160" } else { "204,102,30" };
        format!("rgba({hue},{:.2})", 0.6 * self.heat.abs().min(1.0))
    }
}

/// One captioned thing on a page.
#[derive(Clone, Debug)]
pub struct Panel {
    caption: String,
    /// A data URI, unless this is a table.
    image: Option<String>,
    /// The first row is the header.
    table: Vec<Vec<Cell>>,
}

impl Panel {
    fn image(caption: impl Into<String>, kind: &str, bytes: &[u8]) -> Self {
        Self {
            caption: caption.into(),
            image: Some(format!("data:image/{kind};base64,{}", STANDARD.encode(bytes))),
            table: Vec::new(),
        }
    }

    /// A picture.
    pub fn picture(caption: impl Into<String>, picture: &Picture) -> Self {
        Self::image(caption, "png", &picture.png())
    }

    /// A chart.
    pub fn chart(caption: impl Into<String>, chart: &Chart) -> Self {
        Self::image(caption, "svg+xml", chart.svg().as_bytes())
    }

    /// A table, whose first row is its header.
    pub fn table(caption: impl Into<String>, table: Vec<Vec<Cell>>) -> Self {
        Self { caption: caption.into(), image: None, table }
    }
}

/// A heading, a paragraph and some panels.
#[derive(Clone, Debug)]
pub struct Section {
    title: String,
    text: String,
    panels: Vec<Panel>,
}

impl Section {
    /// The panels flow side by side as far as they fit.
    pub fn new(title: impl Into<String>, text: impl Into<String>, panels: Vec<Panel>) -> Self {
        Self { title: title.into(), text: text.into(), panels }
    }
}

/// A report.
#[derive(Clone, Debug, Default, Template)]
#[template(path = "page.html")]
pub struct Page {
    /// Its heading.
    pub title: String,
    /// A line under the heading.
    pub lead: String,
    /// Labelled figures, shown first.
    pub facts: Vec<(String, String)>,
    /// What the reader should know.
    pub notices: Vec<String>,
    /// The body.
    pub sections: Vec<Section>,
    /// Whom the data is owed to.
    pub credits: String,
}

impl Page {
    /// The text of the file.
    pub fn html(&self) -> String {
        self.to_string()
    }
}

//! Figures, and self-contained HTML pages made of them.

mod chart;
mod clusters;
mod factors;
mod fields;
mod filters;
mod gallery;
mod model;
mod multipliers;
mod net;
mod page;
mod picture;
mod scales;
mod sources;

pub use chart::{Chart, Series, Style};
pub use fields::{gabor_facts, gabor_report, gabor_section};
pub use filters::{Comparison, bow_tie_picture, bow_tie_report, filter_report, slices_chart};
pub use model::{model_report, summary_facts};
pub use multipliers::{hue_wheel, multiplier_section, strongest_section};
pub use page::{Cell, Page, Panel, Section};
pub use picture::{Contrast, Picture};

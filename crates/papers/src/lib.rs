//! Published experiments, run again through Barlow's public interface.

mod bars;
mod bimodal;
mod bow_ties;
mod controls;
mod explaining_away;
mod fields;
mod gated_units;
mod lateral_learning;
mod mnist;
mod normalisation;
mod pinwheels;
mod seeds;
mod settling;
mod signals;
mod slow_multipliers;
mod stereo;
mod topography;
mod toy;
mod unit;
mod variance_hierarchy;
mod wake_sleep;

use barlow::{Data, Result, Run};
use barlow_report::{Chart, Page, Panel, Picture, Section};
pub use mnist::{DIGIT_NETS, Digits};

/// How much evidence to gather.
#[derive(Clone, Copy, Debug)]
pub struct Effort<'a> {
    /// Independent fits of each kind.
    pub seeds: usize,
    /// New images on which each fit is judged.
    pub images: usize,
    /// Photographs of natural scenes.
    pub scenes: &'a Data<'a>,
    /// What to call them.
    pub scenes_name: &'a str,
    /// The side of the variance hierarchy's patches.
    pub patch: usize,
    /// Recordings of speech, each by another speaker.
    pub speech: Option<&'a Data<'a>>,
    /// A film of a natural scene, frames first.
    pub video: Option<&'a Data<'a>>,
    /// Handwritten digits.
    pub digits: Option<Digits<'a>>,
}

/// An experiment that can be reproduced.
pub struct Experiment {
    /// Its name on the command line.
    pub name: &'static str,
    /// Runs it.
    pub run: fn(Effort, &Run) -> Result<Findings>,
}

/// Every experiment.
pub static EXPERIMENTS: &[Experiment] = &[
    Experiment { name: "bars", run: bars::reproduce },
    Experiment { name: "stereo", run: stereo::reproduce },
    Experiment { name: "explaining-away", run: explaining_away::reproduce },
    Experiment { name: "controls", run: controls::reproduce },
    Experiment { name: "lateral-learning", run: lateral_learning::reproduce },
    Experiment { name: "topography", run: topography::reproduce },
    Experiment { name: "gated-units", run: gated_units::reproduce },
    Experiment { name: "settling", run: settling::reproduce },
    Experiment { name: "ica", run: fields::ica },
    Experiment { name: "sparse-coding", run: fields::sparse_coding },
    Experiment { name: "bow-ties", run: bow_ties::reproduce },
    Experiment { name: "normalisation", run: normalisation::reproduce },
    Experiment { name: "variance-hierarchy", run: variance_hierarchy::reproduce },
    Experiment { name: "slow-multipliers", run: slow_multipliers::reproduce },
    Experiment { name: "pinwheels", run: pinwheels::reproduce },
    Experiment { name: "wake-sleep", run: wake_sleep::reproduce },
    Experiment { name: "bimodal", run: bimodal::reproduce },
    Experiment { name: "mnist", run: mnist::reproduce },
];

/// The mean of some differences, and its standard error if they are independent.
fn mean_and_error(differences: &ndarray::Array1<f64>) -> String {
    let count = differences.len() as f64;
    format!("{:+.2} ± {:.2}", differences.sum() / count, (differences.var(0.0) / (count - 1.0)).sqrt())
}

/// Our numbers beside the paper's, and its figures drawn anew.
#[derive(Debug, Default)]
pub struct Findings {
    /// The first row is the header.
    pub table: Vec<Vec<String>>,
    /// How to read the table.
    pub method: String,
    /// Each figure's file name and bytes.
    pub files: Vec<(String, Vec<u8>)>,
    /// All of it as one page.
    pub page: Page,
}

impl Findings {
    fn new(title: &str, method: String, table: Vec<Vec<String>>) -> Self {
        let cells = table.iter().map(|row| row.iter().map(|text| text.as_str().into()).collect()).collect();
        let sections = vec![Section::new("Results", &method, vec![Panel::table("", cells)])];
        let page = Page {
            title: title.into(),
            lead: "After Hinton and Ghahramani (1997).".into(),
            sections,
            ..Page::default()
        };
        Self { table, method, files: Vec::new(), page }
    }

    fn picture(&mut self, name: &str, caption: &str, picture: &Picture) -> Panel {
        self.files.push((format!("figure-{name}.png"), picture.png()));
        Panel::picture(caption, picture)
    }

    fn chart(&mut self, name: &str, caption: &str, chart: &Chart) -> Panel {
        self.files.push((format!("figure-{name}.svg"), chart.svg().into_bytes()));
        Panel::chart(caption, chart)
    }
}

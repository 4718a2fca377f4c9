//! Choosing among the named arrays of one file.

use barlow::StackAxis;

use super::{Meaning, Reading};
use crate::{Array, error::Parsed};

/// The deepest nesting of structs, cells and groups, and the most entries in them all.
const MOST_DEPTH: usize = 32;
const MOST_VARIABLES: usize = 200_000;

/// The text variable that names a table's columns.
pub(crate) const NAMES: &str = "columns";

pub(super) enum Content {
    /// A shape, and the means to read the array.
    Numbers(Vec<usize>, Box<dyn FnOnce() -> Parsed<Array>>),
    /// Filled only for [`NAMES`].
    Text(Vec<String>),
    /// What it is instead, as in "a struct".
    Other(String),
}

pub(super) struct Variable {
    pub name: String,
    /// Inside a struct or cell. Such an array is read only if it is asked for.
    pub nested: bool,
    pub content: Content,
}

pub(super) fn check_nesting(depth: usize, found: &[Variable]) -> Parsed<()> {
    if depth > MOST_DEPTH {
        return Err(
            format!("its variables are nested more than {MOST_DEPTH} deep, which is the limit").into()
        );
    }
    if found.len() >= MOST_VARIABLES {
        return Err(format!(
            "it has more than {MOST_VARIABLES} variables, fields and cells, which is the limit"
        )
        .into());
    }
    Ok(())
}

impl Variable {
    pub fn description(&self) -> String {
        match &self.content {
            Content::Numbers(shape, _) if shape.is_empty() => "a single number".into(),
            Content::Numbers(shape, _) => shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x "),
            Content::Text(_) => "text".into(),
            Content::Other(what) => what.clone(),
        }
    }

    fn is_numbers(&self) -> bool {
        matches!(self.content, Content::Numbers(..))
    }

    /// What may be the file's data, even if it cannot be read. A single number, such as a rate, is not.
    fn is_data(&self) -> bool {
        if let Content::Other(what) = &self.content {
            return !self.nested && !["text", "a struct", "a group", "a cell array"].contains(&what.as_str());
        }
        matches!(&self.content, Content::Numbers(shape, _) if !shape.contains(&0) && shape.iter().any(|&length| length > 1))
    }
}

fn listed(variables: &[Variable]) -> String {
    const SHOWN: usize = 40;
    let mut order: Vec<_> = variables.iter().collect();
    order.sort_by_key(|variable| (variable.nested && !variable.is_data(), variable.nested));
    let entries: Vec<_> = order
        .iter()
        .take(SHOWN)
        .map(|variable| format!("{:?} ({})", variable.name, variable.description()))
        .collect();
    match variables.len() {
        0 => "nothing".into(),
        count if count > SHOWN => format!("{} and {} more", entries.join(", "), count - SHOWN),
        _ => entries.join(", "),
    }
}

pub(super) fn choose(
    mut variables: Vec<Variable>,
    wanted: Option<&str>,
    usual: StackAxis,
) -> Parsed<Reading> {
    let all = || listed(&variables);
    let places = |test: fn(&Variable) -> bool| {
        (0..variables.len()).filter(|&place| test(&variables[place])).collect::<Vec<_>>()
    };
    let candidates = Some(places(Variable::is_data))
        .filter(|data| !data.is_empty())
        .unwrap_or_else(|| places(Variable::is_numbers));
    let place = match (wanted, &candidates[..]) {
        (Some(name), _) => variables
            .iter()
            .position(|variable| variable.name == name)
            .ok_or_else(|| format!("it has no variable {name:?}; it holds {}", all()))?,
        (None, &[only]) if !variables[only].nested => only,
        (None, []) => return Err(format!("it has no array of real numbers; it holds {}", all()).into()),
        (None, _) => return Err(format!("choose an array with --variable; it holds {}", all()).into()),
    };
    let variable = variables.remove(place);
    let (name, what) = (&variable.name, variable.description());
    let Content::Numbers(_, load) = variable.content else {
        variables.retain(|other| other.nested && other.is_numbers() && other.name.starts_with(name));
        let inside = if variables.is_empty() {
            String::new()
        } else {
            format!("; inside it are {}", listed(&variables))
        };
        return Err(format!("{name:?} is {what}, not an array of real numbers{inside}").into());
    };
    let mut reading = Reading::new(
        load().map_err(|problem| format!("variable {name:?}: {problem}"))?,
        Meaning::Numbers(usual),
    );
    let text =
        |variable: Variable| if let Content::Text(lines) = variable.content { lines } else { Vec::new() };
    let names: Vec<String> = variables.into_iter().flat_map(text).collect();
    reading.names =
        matches!(reading.array.shape(), &[_, width] if width == names.len() && width > 0).then_some(names);
    Ok(reading)
}

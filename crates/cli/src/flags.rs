//! Flags made from declared options. The library checks their values.

use barlow::model::options::{Domain, Field, Settings, spell};
use clap::{Arg, ArgAction, ArgMatches};
use serde_json::Value;

pub(crate) fn flag(name: &str) -> String {
    name.replace('_', "-")
}

pub(crate) fn argument(field: &Field) -> Arg {
    let item = if let Domain::List(item) = &field.domain { item } else { &field.domain };
    let mut help = field.help.clone();
    if let Domain::Choice(choices) = item {
        help.extend(choices.iter().map(|(word, meaning)| format!("\n  {word}: {meaning}")));
    }
    let argument = Arg::new(&field.name).long(flag(&field.name));
    let name = match item {
        Domain::Flag => {
            return argument.help(help).action(ArgAction::Set).num_args(0).default_missing_value("true");
        }
        Domain::Choice(_) => "WORD",
        Domain::Number(..) => "X",
        _ => "N",
    };
    let default = if field.automatic { "auto".into() } else { spell(&field.default) };
    let name = if item == &field.domain { name.into() } else { format!("{name},...") };
    argument.help(format!("{help} [default: {default}]")).value_name(name).allow_negative_numbers(true)
}

/// The options whose flags were given.
pub(crate) fn settings(fields: &[Field], matches: &ArgMatches) -> Settings {
    let item = |text: &str| {
        let (text, number) = (text.trim(), text.trim().parse().ok().and_then(serde_json::Number::from_f64));
        serde_json::from_str(text).unwrap_or_else(|_| number.map_or(text.into(), Value::Number))
    };
    let given = |field: &Field| {
        let text = matches.get_one::<String>(&field.name)?;
        Some((
            field.name.clone(),
            if text.contains(',') { text.split(',').map(item).collect() } else { item(text) },
        ))
    };
    fields.iter().filter_map(given).collect()
}

//! Flags made from declared options. The library checks their values.

use std::marker::PhantomData;

use barlow::model::options::{Declared, Domain, Field, Settings, spell};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use serde_json::Value;

/// The flags of the options `T`, and the values that they were given.
pub(crate) struct Flags<T> {
    pub settings: Settings,
    options: PhantomData<T>,
}

impl<T: Declared> Flags<T> {
    fn fields() -> Vec<Field> {
        // Draws do not fit in a table.
        T::fields().iter().filter(|field| field.name != "keep_draws").cloned().collect()
    }
}

impl<T: Declared> FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { settings: settings(&Self::fields(), matches), options: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl<T: Declared> Args for Flags<T> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::fields().iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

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
        Domain::Flag if field.automatic => "true|false",
        Domain::Text => "TEXT",
        Domain::Flag => {
            return argument.help(help).action(ArgAction::Set).num_args(0).default_missing_value("true");
        }
        Domain::Choice(_) => "WORD",
        Domain::Number(..) => "X",
        _ => "N",
    };
    // A list such as -1,0 is no number to the parser.
    let is_signed = matches!(item, Domain::Number(low, _) if *low < 0.0);
    let default = if field.automatic { "auto".into() } else { spell(&field.default) };
    let name = if item == &field.domain { name.into() } else { format!("{name},...") };
    argument
        .help(format!("{help} [default: {default}]"))
        .value_name(name)
        .allow_negative_numbers(true)
        .allow_hyphen_values(is_signed)
}

/// The options whose flags were given.
pub(crate) fn settings(fields: &[Field], matches: &ArgMatches) -> Settings {
    let given = |field: &Field| {
        Some((field.name.clone(), parse(matches.get_one::<String>(&field.name)?, &field.domain)))
    };
    fields.iter().filter_map(given).collect()
}

fn parse(text: &str, domain: &Domain) -> Value {
    match domain {
        Domain::List(item) if text.contains(',') => text.split(',').map(|text| parse(text, item)).collect(),
        Domain::List(item) => parse(text, item),
        Domain::Text => text.into(),
        Domain::Choice(choices) => choices
            .iter()
            .map(|choice| &choice.0[..])
            .find(|word| flag(word) == flag(text.trim()))
            .unwrap_or(text)
            .into(),
        _ => {
            let number = text.trim().parse().ok().and_then(serde_json::Number::from_f64);
            serde_json::from_str(text).unwrap_or_else(|_| number.map_or(text.trim().into(), Value::Number))
        }
    }
}

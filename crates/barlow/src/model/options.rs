//! Options are declared once, as a documented struct. This module describes and checks such structs,
//! so that flags, Python signatures and file headers can follow from them.

use std::{any::TypeId, collections::BTreeMap, sync::Mutex};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Error, Result};

/// Options by name.
pub type Settings = Map<String, Value>;

/// The values that an option takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    /// True or false.
    Flag,
    /// A whole number within these bounds.
    Integer(u64, u64),
    /// A number within these bounds.
    Number(f64, f64),
    /// Any text.
    Text,
    /// One of these words, each with its meaning.
    Choice(Vec<(String, String)>),
    /// One or more values.
    List(Box<Domain>),
}

/// One option.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name in Rust and Python.
    pub name: String,
    /// What it means.
    pub help: String,
    /// The values that it takes.
    pub domain: Domain,
    /// Its default. Null marks an option that may be left unset.
    pub default: Value,
    /// Whether Barlow chooses a value when it is unset, which users spell "auto".
    pub automatic: bool,
}

/// A struct of options. Bounds are `range` attributes; `extend("auto" = true)` marks an `Option`
/// whose value is chosen automatically.
pub trait Declared: Default + Serialize + DeserializeOwned + JsonSchema + 'static {
    /// Rules that span several options.
    fn check_together(&self) -> Result<()> {
        Ok(())
    }

    /// The options, in the order of their declaration.
    fn fields() -> &'static [Field] {
        // Making a schema takes longer than a small fit.
        static KNOWN: Mutex<BTreeMap<TypeId, &[Field]>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().expect("the options' declarations are sound");
        if let Some(fields) = known.get(&TypeId::of::<Self>()) {
            return fields;
        }
        let generator = SchemaSettings::default().with(|s| s.inline_subschemas = true).into_generator();
        let schema = generator.into_root_schema_for::<Self>().to_value();
        let describe = |(name, default): (String, Value)| {
            let schema = &schema["properties"][&name];
            let automatic = schema["auto"] == true;
            Field { help: help(schema), domain: Domain::of(schema), name, default, automatic }
        };
        let fields: Vec<_> = Self::default().settings().into_iter().map(describe).collect();
        known.entry(TypeId::of::<Self>()).or_insert(fields.leak())
    }

    /// Every option by name.
    fn settings(&self) -> Settings {
        match serde_json::to_value(self) {
            Ok(Value::Object(settings)) => settings,
            _ => unreachable!("options are a struct of plain values"),
        }
    }

    /// Checked options. Those that are not given keep their defaults.
    fn from_settings(given: &Settings) -> Result<Self> {
        let fields = Self::fields();
        let mut accepted = Settings::new();
        for (name, value) in given {
            let Some(field) = fields.iter().find(|field| field.name == *name) else {
                let known: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
                return Err(Error::option(
                    name,
                    format!("is not an option; these are: {}", known.join(", ")),
                ));
            };
            accepted.insert(name.clone(), field.accept(value)?);
        }
        let options: Self =
            serde_json::from_value(accepted.into()).map_err(|e| Error::option("options", e.to_string()))?;
        options.check_together()?;
        Ok(options)
    }

    /// Checks options that were written as a struct.
    fn check(&self) -> Result<()> {
        Self::from_settings(&self.settings()).map(drop)
    }
}

fn help(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

impl Field {
    fn accept(&self, value: &Value) -> Result<Value> {
        if (self.default.is_null() && value.is_null()) || (self.automatic && value == "auto") {
            return Ok(Value::Null);
        }
        self.domain.accept(value).ok_or_else(|| {
            let auto = if self.automatic { "auto or " } else { "" };
            Error::option(&self.name, format!("must be {auto}{}, not {value}", self.domain))
        })
    }
}

impl Domain {
    fn of(schema: &Value) -> Self {
        // An `Option` of choices lists them first, and then null.
        if let Some(choices) = schema["anyOf"].get(0).unwrap_or(schema)["oneOf"].as_array() {
            let word =
                |choice: &Value| choice["const"].as_str().expect("a documented unit variant").to_owned();
            return Self::Choice(choices.iter().map(|choice| (word(choice), help(choice))).collect());
        }
        let (low, high) = (&schema["minimum"], &schema["maximum"]);
        // An `Option` lists its own type first, and then null.
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("boolean") => Self::Flag,
            Some("string") => Self::Text,
            Some("integer") => {
                Self::Integer(low.as_u64().unwrap_or(0), high.as_u64().expect("an upper bound"))
            }
            Some("number") => {
                Self::Number(low.as_f64().expect("a lower bound"), high.as_f64().expect("an upper bound"))
            }
            Some("array") => Self::List(Box::new(Self::of(&schema["items"]))),
            _ => panic!("an option cannot have the type {schema}"),
        }
    }

    fn accept(&self, value: &Value) -> Option<Value> {
        let fits = match self {
            Self::Flag => value.is_boolean(),
            Self::Text => value.is_string(),
            Self::Integer(low, high) => (low..=high).contains(&&value.as_u64()?),
            Self::Number(low, high) => (low..=high).contains(&&value.as_f64()?),
            Self::Choice(choices) => choices.iter().any(|(word, _)| value == word),
            Self::List(item) => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                return items
                    .iter()
                    .map(|value| item.accept(value))
                    .collect::<Option<Value>>()
                    .filter(|_| !items.is_empty());
            }
        };
        fits.then(|| value.clone())
    }
}

impl std::fmt::Display for Domain {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Flag => write!(f, "true or false"),
            Self::Text => write!(f, "text"),
            Self::Integer(low, high) => write!(f, "a whole number from {low} to {high}"),
            Self::Number(low, high) if *high > 1e9 => write!(f, "a number from {low} to {high:e}"),
            Self::Number(low, high) => write!(f, "a number from {low} to {high}"),
            Self::Choice(choices) => {
                let words: Vec<_> = choices.iter().map(|(word, _)| word.as_str()).collect();
                write!(f, "one of {}", words.join(", "))
            }
            Self::List(item) => write!(f, "a list in which each is {item}"),
        }
    }
}

/// An option's value as a user would type it on the command line.
pub fn spell(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(word) => word.clone(),
        Value::Array(items) => items.iter().map(spell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

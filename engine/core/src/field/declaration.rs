//! The declarations of state keys and inputs, and their types.

use std::borrow::Cow;

use baton_expr::Number;
use baton_text::{json, shorten};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, value::MapAccessDeserializer},
};
use serde_json::Value;

use super::numbers;
use crate::named_enum;

named_enum! {
    pub enum Kind {
        String = "string",
        Number = "number",
        Integer = "integer",
        Boolean = "boolean",
        List = "list",
        Object = "object",
        /// No type at all, for a value whose shape is not known in advance.
        Any = "any",
    }
}

impl Kind {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Null => None,
            Value::Bool(_) => Some(Self::Boolean),
            Value::Number(_) => Some(Self::Number),
            Value::String(_) => Some(Self::String),
            Value::Array(_) => Some(Self::List),
            Value::Object(_) => Some(Self::Object),
        }
    }

    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::String => "text",
            Self::Number => "a number",
            Self::Integer => "a whole number",
            Self::Boolean => "true or false",
            Self::List => "a list",
            Self::Object => "an object",
            Self::Any => "a value",
        }
    }

    /// The value, if it has this type. `nil` has every type, and `3.0` becomes `3`.
    pub fn admit(self, value: Value) -> Result<Value, String> {
        let value = value.as_f64().and_then(json::whole).map_or(value, Value::from);
        match Self::of(&value) {
            Some(Self::Number) if self == Self::Integer && !value.is_f64() => Ok(value),
            Some(kind) if kind != self && self != Self::Any => {
                Err(format!("must be {}, not {}", self.in_words(), shorten(&value.to_string(), 60)))
            }
            _ => Ok(value),
        }
    }

    /// Reads what a program wrote, such as a template. A [`Field`](super::Field) reads what a person typed.
    pub fn parse(self, text: &str) -> Result<Value, String> {
        let fault = || format!("must be {}", self.in_words());
        let trimmed = text.trim();
        match self {
            Self::String => Ok(text.into()),
            Self::Any => Ok(json::parse(trimmed).unwrap_or_else(|_| text.into())),
            Self::Number | Self::Integer => self.admit(parse_number(trimmed)?).map_err(|_| fault()),
            Self::Boolean => match &*trimmed.to_lowercase() {
                "true" | "yes" | "y" | "on" | "1" => Ok(true.into()),
                "false" | "no" | "n" | "off" | "0" => Ok(false.into()),
                _ => Err("must be yes or no".into()),
            },
            Self::List | Self::Object => {
                let value = json::parse(trimmed).map_err(|error| format!("{}, in JSON ({error})", fault()))?;
                self.admit(value)
            }
        }
    }
}

fn parse_number(text: &str) -> Result<Value, String> {
    match Number::parse(text) {
        Some(number) => numbers::to_value(&number).map_err(|reason| reason.to_string()),
        None if text.contains(',') => Err("must be a number without commas, such as 1234.5".into()),
        None => Err("must be a number".into()),
    }
}

/// A declared state key.
#[derive(Clone, Debug)]
pub struct Key {
    pub kind: Kind,
    pub default: Option<Value>,
    pub description: Option<String>,
    pub keep: bool,
}

/// A state key that a person fills in.
#[derive(Clone, Debug)]
pub struct Input {
    pub key: Key,
    pub label: Option<String>,
    pub required: bool,
    pub multiline: bool,
    pub options: Vec<Value>,
    pub options_from: Option<String>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub pattern: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KeyFields {
    #[serde(rename = "type")]
    kind: Kind,
    default: Option<Value>,
    description: Option<String>,
    /// Carries the value over to the conversation's next run.
    #[serde(default)]
    keep: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InputFields {
    #[serde(rename = "type")]
    kind: Kind,
    default: Option<Value>,
    description: Option<String>,
    /// Carries the value over to the conversation's next run.
    #[serde(default)]
    keep: bool,
    /// What forms call it. Default: the key's name.
    label: Option<String>,
    #[serde(default)]
    required: bool,
    #[serde(default)]
    multiline: bool,
    /// The values to choose from.
    #[serde(default)]
    options: Vec<Value>,
    /// A state key that holds the values to choose from.
    options_from: Option<String>,
    /// The least number, or the least length of a text or list.
    min: Option<f64>,
    /// The greatest number, or the greatest length of a text or list.
    max: Option<f64>,
    /// A regular expression that the whole text must match.
    pattern: Option<String>,
}

impl From<KeyFields> for Key {
    fn from(KeyFields { kind, default, description, keep }: KeyFields) -> Self {
        Self { kind, default, description, keep }
    }
}

impl From<InputFields> for Input {
    fn from(fields: InputFields) -> Self {
        let InputFields { kind, default, description, keep, label, required, multiline, .. } = fields;
        let InputFields { options, options_from, min, max, pattern, .. } = fields;
        let key = Key { kind, default, description, keep };
        Self { key, label, required, multiline, options, options_from, min, max, pattern }
    }
}

/// A declaration is a map of fields, or just the type. A visitor, unlike an untagged enum, keeps errors precise.
macro_rules! type_or_fields {
    ($name:ident, $fields:ident) => {
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Visitor;

                impl<'de> de::Visitor<'de> for Visitor {
                    type Value = $fields;

                    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                        formatter.write_str("a type such as `string`, or a map with `type`")
                    }

                    fn visit_str<E: de::Error>(self, kind: &str) -> Result<$fields, E> {
                        $fields::deserialize(de::value::MapDeserializer::new([("type", kind)].into_iter()))
                    }

                    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<$fields, A::Error> {
                        $fields::deserialize(MapAccessDeserializer::new(map))
                    }
                }

                deserializer.deserialize_any(Visitor).map(Self::from)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                json_schema!({ "anyOf": [generator.subschema_for::<Kind>(), $fields::json_schema(generator)] })
            }
        }
    };
}

type_or_fields!(Key, KeyFields);
type_or_fields!(Input, InputFields);

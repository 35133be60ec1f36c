//! What a test expected, against what happened.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Value, json};

/// Why a step failed.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub message: String,
    pub details: Vec<(&'static str, String)>,
}

pub type Comparison = Result<(), Mismatch>;

impl Mismatch {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), details: Vec::new() }
    }

    pub fn with(mut self, label: &'static str, detail: impl Display) -> Self {
        self.details.push((label, detail.to_string()));
        self
    }

    pub fn between(what: &str, expected: impl Display, actual: impl Display) -> Self {
        Self::new(format!("{what} is not as expected")).with("expected", expected).with("actual", actual)
    }
}

impl From<baton_engine::Error> for Mismatch {
    fn from(error: baton_engine::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// With nothing expected, anything will do. Of a map, only the expected keys are looked at.
pub fn same(what: &str, expected: &Option<impl Serialize>, actual: impl Serialize) -> Comparison {
    let Some(expected) = expected else { return Ok(()) };
    let expected = json!(expected);
    let actual = narrowed(&json!(actual), &expected);
    if actual == expected { Ok(()) } else { Err(Mismatch::between(what, expected, actual)) }
}

pub fn contains(what: &str, expected: Option<&str>, actual: &str) -> Comparison {
    match expected {
        Some(part) if !actual.contains(part) => Err(Mismatch::between(what, containing(part), json!(actual))),
        _ => Ok(()),
    }
}

pub fn containing(part: &str) -> String {
    format!("text that contains {}", json!(part))
}

/// `actual` without the keys that `expected` does not name, and with `3.0` and `3` made alike.
fn narrowed(actual: &Value, expected: &Value) -> Value {
    match (actual, expected) {
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().map(|(key, value)| (key.clone(), narrowed(&actual[key], value))).collect()
        }
        (Value::Array(items), Value::Array(_)) => {
            items.iter().enumerate().map(|(index, item)| narrowed(item, &expected[index])).collect()
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64() => {
            expected.clone()
        }
        _ => actual.clone(),
    }
}

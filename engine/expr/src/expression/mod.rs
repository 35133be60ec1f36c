//! Expressions over a run's state.
//!
//! An expression is written in Go `expr` syntax, translated to Rhai and compiled once. A template is Jinja. Neither
//! fails to load: a fault is kept with its place in the source, so that `baton check` can report all of them at once.

mod code;
mod datum;
pub(crate) mod functions;
mod interpreter;
mod lexer;
mod number;
mod operators;
mod parser;
mod patterns;
#[cfg(test)]
mod tests;
pub(crate) mod work;

use std::{borrow::Cow, fmt, ops::Range, sync::Arc, time::Duration};

use baton_text::shorten;
use chrono::{DateTime, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

pub(crate) use self::datum::{Datum, EvalResult, ITEM_WEIGHT};
use self::interpreter::Program;
pub use self::{number::Number, patterns::pattern};

/// Where expressions and templates find their names.
pub trait Scope {
    /// The value of a state key. `None` reads as `nil`.
    fn get(&self, name: &str) -> Option<Cow<'_, Value>>;
    /// What `now()` gives.
    fn now(&self) -> DateTime<Utc>;

    /// Counts an evaluation's work, in bytes gone through, and says whether the budget that they share still covers it.
    fn spend(&self, _work: usize) -> bool {
        true
    }
}

pub(super) const OVER_BUDGET: &str = "the expressions and templates of this step do too much work together; \
    give them less to read, use a `code` node, or lower `max_concurrency`";

impl Scope for Map<String, Value> {
    fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        Map::get(self, name).map(Cow::Borrowed)
    }

    fn now(&self) -> DateTime<Utc> {
        Utc::now()
    }
}

/// A state key, and the bytes of the source that name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub name: String,
    pub span: Range<usize>,
}

/// What is wrong with a source, and at which of its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub message: String,
    pub span: Range<usize>,
}

impl SyntaxError {
    pub(crate) fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), span }
    }
}

/// Why an expression or a template gave no value, as a sentence for its author.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(String);

impl EvalError {
    pub(crate) fn new(kind: &str, source: &str, reason: &str) -> Self {
        Self(format!("The {kind} `{}` failed: {reason}.", shorten(source.trim(), 80)))
    }
}

/// Reads a duration such as `2h30m`. To humantime `5M` is five months, which its author is unlikely to mean.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let is_ambiguous = text.split(|next: char| !next.is_alphabetic()).any(|unit| unit == "M");
    humantime::parse_duration(text.trim()).ok().filter(|_| !is_ambiguous)
}

/// The two names by which the state itself goes.
pub(super) fn is_blackboard(name: &str) -> bool {
    matches!(name, "bb" | "blackboard")
}

pub(super) fn blackboard_needs_key(name: &str, span: Range<usize>) -> SyntaxError {
    SyntaxError::new(format!("`{name}` needs the name of one key, as in `{name}.amount` or `{name}[\"amount\"]`"), span)
}

/// An expression, compiled.
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    source: String,
    program: Result<Program, SyntaxError>,
}

impl Expression {
    pub fn new(source: &str) -> Self {
        Self(Arc::new(Compiled { source: source.to_owned(), program: Program::compile(source) }))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn syntax_error(&self) -> Option<&SyntaxError> {
        self.0.program.as_ref().err()
    }

    /// Every mention of a state key.
    pub fn reads(&self) -> &[Name] {
        self.0.program.as_ref().map_or(&[], |program| &program.reads)
    }

    /// The string literals that it can evaluate to, through ternaries and `??`.
    pub fn literal_results(&self) -> Vec<String> {
        self.0.program.as_ref().map(|program| program.literal_results.clone()).unwrap_or_default()
    }

    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, EvalError> {
        let datum = self.run(scope)?;
        datum.ensure_storable().map(|()| datum.to_json()).map_err(|reason| self.failure(&reason))
    }

    /// Evaluates a condition, which must give a boolean.
    pub fn holds(&self, scope: &dyn Scope) -> Result<bool, EvalError> {
        self.run(scope)?.boolean().map_err(|reason| self.failure(&reason))
    }

    fn run(&self, scope: &dyn Scope) -> Result<Datum, EvalError> {
        let program = self.0.program.as_ref().map_err(|error| self.failure(&error.message))?;
        program.run(scope).map_err(|reason| self.failure(&reason))
    }

    fn failure(&self, reason: &str) -> EvalError {
        EvalError::new("expression", self.source(), reason)
    }
}

/// The source of the one expression that builds a YAML value whose leaves are expressions.
fn source_of(value: &Value) -> String {
    let part = |value: &Value| match value {
        Value::String(source) => format!("({source})"),
        other => source_of(other),
    };
    match value {
        Value::Null => "nil".to_owned(),
        Value::String(source) => source.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => format!("[{}]", items.iter().map(part).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| format!("{}: {}", Value::from(key.as_str()), part(value));
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Expression").field(&self.source()).finish()
    }
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.source())
    }
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|value| Self::new(&source_of(&value)))
    }
}

impl JsonSchema for Expression {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "An expression over the state, such as `amount > 100`. Text needs its own quotes: \"'yes'\".",
            "type": ["string", "number", "boolean", "null", "array", "object"],
        })
    }
}

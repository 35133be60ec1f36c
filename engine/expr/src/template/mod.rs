//! Jinja templates over the state.

mod arithmetic;
mod compile;
mod jinja;
#[cfg(test)]
mod markdown_tests;
mod marking;
mod names;
mod ordering;
mod printf;
mod rewrite;

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt,
    sync::{Arc, LazyLock, OnceLock},
};

use baton_text::markdown::{KnownMarkdown, Markdown};
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use self::{
    compile::Jinja,
    jinja::{BYTES_PER_FUEL, EMPTY_VALUE, describe},
};
use crate::expression::{Datum, EvalError, ITEM_WEIGHT, Name, OVER_BUDGET, Scope, SyntaxError, work};

/// More than any model's prompt needs, and small enough to store with each step.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

static CONFIGURED_START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*\{\{\s*secrets\.\w+\s*\}\}").expect("a valid pattern"));

/// A template, compiled.
#[derive(Clone)]
pub struct Template(Arc<Compiled>);

struct Compiled {
    source: String,
    body: Result<Body, SyntaxError>,
    /// The program that marks its Markdown, which few templates need.
    marking: OnceLock<Option<Jinja>>,
}

enum Body {
    Literal,
    Jinja(Box<Jinja>),
}

impl Template {
    /// The name by which the URL and headers of a request read secrets.
    pub const SECRETS: &str = "secrets";

    pub fn new(source: &str) -> Self {
        let has_tags = ["{{", "{%", "{#"].iter().any(|opening| source.contains(opening));
        let body =
            if has_tags { Jinja::compile(source, false).map(Box::new).map(Body::Jinja) } else { Ok(Body::Literal) };
        Self(Arc::new(Compiled { source: source.to_owned(), body, marking: OnceLock::new() }))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn syntax_error(&self) -> Option<&SyntaxError> {
        self.0.body.as_ref().err()
    }

    /// Every mention of a state key.
    pub fn reads(&self) -> &[Name] {
        match &self.0.body {
            Ok(Body::Jinja(jinja)) => &jinja.reads,
            _ => &[],
        }
    }

    /// The name in each `secrets.NAME`.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.reads().iter().filter(|read| read.name == Self::SECRETS).map(|mention| {
            let rest = self.source()[mention.span.end..].trim_start_matches(['.', '[', '"', '\'', ' ']);
            rest.split(|next: char| !next.is_alphanumeric() && !matches!(next, '_' | '-')).next().unwrap_or_default()
        })
    }

    /// What it renders as, if it has no tags. As everywhere in Jinja, one last newline is dropped.
    pub fn as_literal(&self) -> Option<&str> {
        let source = self.source();
        matches!(self.0.body, Ok(Body::Literal)).then(|| source.strip_suffix('\n').unwrap_or(source))
    }

    pub fn render(&self, scope: &dyn Scope) -> Result<String, EvalError> {
        self.render_with(scope, &mut BTreeMap::new())
    }

    /// The same text as [`Self::render`] gives. The values in it are literal, but for those that are `known`.
    pub fn render_markdown(&self, scope: &dyn Scope, known: KnownMarkdown) -> Result<Markdown, EvalError> {
        let mut context = BTreeMap::new();
        let text = self.render_with(scope, &mut context)?;
        if self.as_literal().is_some() {
            return Ok(Markdown::from(&text));
        }
        marking::begin(&mut context, known);
        let program = self.0.marking.get_or_init(|| Jinja::compile(self.source(), true).ok());
        let render = |program: &Jinja| program.render(minijinja::Value::from_object(context)).0.ok();
        let (marked, _) = work::measure(|| program.as_ref().and_then(render));
        Ok(Markdown::from_marked(&text, &marked.unwrap_or_default()))
    }

    /// Renders a URL. Every value is percent-encoded, except a `{{ secrets.NAME }}` at the very start, which gives
    /// the scheme and host. A value that would lead to another path, by being empty, `.` or `..`, is an error.
    pub fn render_url(&self, scope: &dyn Scope) -> Result<String, EvalError> {
        let url = self.render_with(scope, &mut jinja::url_mode(CONFIGURED_START.is_match(self.source())))?;
        let url = url.trim();
        for segment in url.split(['?', '#']).next().unwrap_or_default().split('/') {
            let written = segment.replace(EMPTY_VALUE, "").to_ascii_lowercase().replace("%2e", ".");
            if matches!(written.as_str(), "." | "..") || (written.is_empty() && !segment.is_empty()) {
                return Err(self.failure("a part of the URL's path is empty, `.` or `..`"));
            }
        }
        Ok(url.replace(EMPTY_VALUE, ""))
    }

    /// Renders a request's body. Each value that is not marked `safe` is escaped as `media_type` needs.
    pub fn render_body(&self, scope: &dyn Scope, media_type: &str) -> Result<String, EvalError> {
        self.render_with(scope, &mut jinja::body_mode(media_type))
    }

    /// Adds what the template reads to `context`.
    fn render_with(&self, scope: &dyn Scope, context: &mut jinja::Context) -> Result<String, EvalError> {
        let body = self.0.body.as_ref().map_err(|error| self.failure(&error.message))?;
        let Body::Jinja(compiled) = body else {
            return Ok(self.as_literal().unwrap_or_default().to_owned());
        };
        let mut read = 0;
        for (name, value) in compiled.keys.iter().filter_map(|name| Some((name, scope.get(name)?))) {
            read += weight(&value);
            context.insert(name.clone(), jinja::from_json(&value));
        }
        if compiled.uses_blackboard {
            let blackboard = minijinja::Value::from_object(context.clone());
            context.extend(["bb", "blackboard"].map(|name| (name.to_owned(), blackboard.clone())));
        }
        if compiled.uses_now {
            let now = Datum::Time(scope.now()).display();
            context.insert("now".to_owned(), minijinja::Value::from_function(move || now.clone()));
        }
        let ((rendered, fuel), work) =
            work::measure(|| compiled.render(minijinja::Value::from_object(context.clone())));
        match rendered {
            _ if !scope.spend(read + work + fuel as usize * BYTES_PER_FUEL) => Err(self.failure(OVER_BUDGET)),
            Ok(text) if text.len() <= MAX_OUTPUT_BYTES => Ok(baton_text::clean(text)),
            Ok(_) => Err(self.failure(&format!("it makes more than {} MiB of text", MAX_OUTPUT_BYTES >> 20))),
            Err(error) => Err(self.failure(&describe(&error))),
        }
    }

    fn failure(&self, reason: &str) -> EvalError {
        EvalError::new("template", self.source(), reason)
    }
}

/// What reading `value` costs, as [`Datum::weight`] counts it.
fn weight(value: &Value) -> usize {
    ITEM_WEIGHT
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(entries) => entries.iter().map(|(key, value)| key.len() + weight(value)).sum(),
            _ => 0,
        }
}

impl fmt::Debug for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Template").field(&self.source()).finish()
    }
}

impl Serialize for Template {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.source())
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(source) => Ok(Self::new(&source)),
            value @ (Value::Number(_) | Value::Bool(_)) => Ok(Self::new(&value.to_string())),
            Value::Null => Err(D::Error::custom("expected text, found nothing")),
            _ => {
                Err(D::Error::custom("expected text; put it in quotes if it starts with `{` or `[`, or has `: ` in it"))
            }
        }
    }
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Text, in which `{{ key }}` is the value of a state key (Jinja).",
            "type": ["string", "number", "boolean"],
        })
    }
}

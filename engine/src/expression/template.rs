//! Jinja templates over the state.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, LazyLock};

use minijinja::{Environment, ErrorKind};
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::datum::Datum;
use super::jinja::{self, EMPTY_VALUE};
use super::{EvalError, Name, Scope, SyntaxError, blackboard_needs_key, is_blackboard};

/// More than any model's prompt needs, and small enough to store with each step.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// Jinja's compiler recurses once for each operator in a chain, so a tag's length bounds its use of the stack.
const MAX_OPERATORS_IN_TAG: usize = 200;

const NAME: &str = "template";
const KEYWORDS: [&str; 12] = ["if", "elif", "else", "endif", "for", "in", "endfor", "set", "and", "or", "not", "is"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
/// A raw block or a comment, which hold no code, or else a tag's code as group 1 or 2.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}";
    let braces = format!(r"\{{(?:{STRING}|[^{{}}])*\}}");
    regex(&format!(r"(?s){raw}|\{{#.*?#\}}|\{{\{{((?:{STRING}|{braces}|.)*?)\}}\}}|\{{%((?:{STRING}|.)*?)%\}}"))
});
/// A string, or a word as group 2 with what came before it as group 1.
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"(?s){STRING}|([.|]|[=!]=)?\s*\b([^\W\d]\w*)")));
static OPERATOR: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"(?s){STRING}|([-+*/%~|.(\[]|\b(?:and|or|not|if|is)\b)")));
static KEY: LazyLock<Regex> = LazyLock::new(|| regex(r#"^\s*(?:\.\s*(\w+)|\[\s*["']([^"'\\]*)["']\s*\])"#));
static CONFIGURED_START: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*\{\{\s*secrets\.\w+\s*\}\}"));

/// A template, compiled.
#[derive(Clone)]
pub struct Template(Arc<Compiled>);

struct Compiled {
    source: String,
    body: Result<Body, SyntaxError>,
}

enum Body {
    Literal,
    Jinja(Box<Jinja>),
}

struct Jinja {
    environment: Environment<'static>,
    reads: Vec<Name>,
    /// The keys that it may need: those that it reads, and those that it sets, perhaps only in one branch.
    wanted: BTreeSet<String>,
    uses_now: bool,
    uses_blackboard: bool,
}

impl Template {
    pub fn new(source: &str) -> Self {
        let has_tags = ["{{", "{%", "{#"].iter().any(|opening| source.contains(opening));
        let body = if has_tags { compile(source) } else { Ok(Body::Literal) };
        Self(Arc::new(Compiled { source: source.to_owned(), body }))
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

    /// What it renders as, if it has no tags. As everywhere in Jinja, one last newline is dropped.
    pub fn as_literal(&self) -> Option<&str> {
        let source = self.source();
        matches!(self.0.body, Ok(Body::Literal)).then(|| source.strip_suffix('\n').unwrap_or(source))
    }

    pub fn render(&self, scope: &dyn Scope) -> Result<String, EvalError> {
        self.render_with(scope, BTreeMap::new())
    }

    /// Renders a URL. Every value is percent-encoded, except a `{{ secrets.NAME }}` at the very start, which gives
    /// the scheme and host. A value that would lead to another path, by being empty, `.` or `..`, is an error.
    pub fn render_url(&self, scope: &dyn Scope) -> Result<String, EvalError> {
        let url = self.render_with(scope, jinja::url_mode(CONFIGURED_START.is_match(self.source())))?;
        let url = url.trim();
        for segment in url.split(['?', '#']).next().unwrap_or_default().split('/') {
            let written = segment.replace(EMPTY_VALUE, "").to_ascii_lowercase().replace("%2e", ".");
            if matches!(written.as_str(), "." | "..") || (written.is_empty() && !segment.is_empty()) {
                return Err(self.failure("a part of the URL's path is empty, `.` or `..`"));
            }
        }
        Ok(url.replace(EMPTY_VALUE, ""))
    }

    fn render_with(&self, scope: &dyn Scope, mut context: jinja::Context) -> Result<String, EvalError> {
        let body = self.0.body.as_ref().map_err(|error| self.failure(&error.message))?;
        let Body::Jinja(compiled) = body else {
            return Ok(self.as_literal().unwrap_or_default().to_owned());
        };
        for name in &compiled.wanted {
            context.extend(scope.get(name).map(|value| (name.clone(), jinja::from_json(&value))));
        }
        if compiled.uses_blackboard {
            let blackboard = minijinja::Value::from_object(context.clone());
            context.extend(["bb", "blackboard"].map(|name| (name.to_owned(), blackboard.clone())));
        }
        if compiled.uses_now {
            let now = Datum::Time(scope.now()).display();
            context.insert("now".to_owned(), minijinja::Value::from_function(move || now.clone()));
        }
        let context = minijinja::Value::from_object(context);
        match compiled.environment.get_template(NAME).and_then(|template| template.render(context)) {
            Ok(text) if text.len() <= MAX_OUTPUT_BYTES => Ok(crate::text::clean(text)),
            Ok(_) => Err(self.failure(&format!("it makes more than {} MiB of text", MAX_OUTPUT_BYTES >> 20))),
            Err(error) => Err(self.failure(&describe(&error))),
        }
    }

    fn failure(&self, reason: &str) -> EvalError {
        EvalError::new("template", self.source(), reason)
    }
}

fn describe(error: &minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "it loops too long or makes too much text".to_owned(),
        (_, Some(detail)) => detail.to_owned(),
        (kind, None) => kind.to_string(),
    }
}

/// The code in each tag, and where it starts.
fn tags(source: &str) -> impl Iterator<Item = (usize, &str)> {
    TAG.captures_iter(source).filter_map(|tag| tag.get(1).or(tag.get(2))).map(|code| (code.start(), code.as_str()))
}

/// minijinja's search for free names misses what is sliced, and the second `x` in `set x = x + 1`. This rewords both.
fn spell_out_reads(source: &str) -> String {
    static SLICE: LazyLock<Regex> = LazyLock::new(|| regex(r#"\[([^\[\]{}'"]*:[^\[\]{}'"]*)\]"#));
    static SET: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)\{%[-+]?\s*set\s+\w+\s*=(.*?)[-+]?%\}"));
    let source = SLICE.replace_all(source, |slice: &regex::Captures<'_>| {
        format!("[[{}]]", slice[1].split(':').filter(|bound| !bound.trim().is_empty()).collect::<Vec<_>>().join(","))
    });
    SET.replace_all(&source, "{{ $1 }}$0").into_owned()
}

fn compile(source: &str) -> Result<Body, SyntaxError> {
    let mut prepared = source.to_owned();
    let mut words = Vec::new();
    for (start, code) in tags(source) {
        if OPERATOR.captures_iter(code).filter(|found| found.get(1).is_some()).count() > MAX_OPERATORS_IN_TAG {
            let message = format!("this tag has more than {MAX_OPERATORS_IN_TAG} operations; split it up");
            return Err(SyntaxError::new(message, start..start));
        }
        for found in WORD.captures_iter(code) {
            let Some(word) = found.get(2) else { continue };
            let span = start + word.start()..start + word.end();
            match (found.get(1).map_or("", |before| before.as_str()), word.as_str()) {
                // `nil` is Jinja's undefined, so that it prints as nothing, and that does not equal Jinja's `none`.
                ("==" | "!=", "none" | "None" | "null") => prepared.replace_range(span, "nil "),
                (before, word) => words.push((before, word, span)),
            }
        }
    }

    let fault = |error: minijinja::Error| SyntaxError::new(describe(&error), error.range().unwrap_or(0..0));
    let mut environment = jinja::environment();
    environment.add_template_owned(NAME, prepared).map_err(fault)?;
    let spelt_out = spell_out_reads(source);
    let analysed = environment.template_from_str(&spelt_out).or_else(|_| environment.get_template(NAME));
    let free = analysed.map_err(fault)?.undeclared_variables(false);

    let (mut reads, mut wanted, mut uses_now) = (Vec::new(), BTreeSet::new(), false);
    for (before, word, span) in words {
        let rest = &source[span.end..];
        let is_call = rest.trim_start().starts_with('(');
        if before == "|" && !jinja::is_filter(word) {
            return Err(SyntaxError::new(format!("there is no filter `{word}`"), span));
        } else if matches!(before, "." | "|") || word == "nil" {
            continue;
        } else if !free.contains(word) {
            wanted.extend((!is_call && !KEYWORDS.contains(&word)).then(|| word.to_owned()));
        } else if is_blackboard(word) {
            let key = KEY.captures(rest).and_then(|key| key.get(1).or(key.get(2)));
            let key = key.ok_or_else(|| blackboard_needs_key(word, span.clone()))?;
            reads.push(Name { name: key.as_str().to_owned(), span: span.end + key.start()..span.end + key.end() });
        } else if !is_call {
            reads.push(Name { name: word.to_owned(), span });
        } else if word == "now" {
            uses_now = true;
        } else if !environment.globals().any(|(name, _)| name == word) {
            return Err(SyntaxError::new(
                format!("templates have no function `{word}`; use a filter, as in `items | length`"),
                span,
            ));
        }
    }
    wanted.extend(reads.iter().map(|read| read.name.clone()));
    let uses_blackboard = free.iter().any(|name| is_blackboard(name));
    Ok(Body::Jinja(Box::new(Jinja { environment, reads, wanted, uses_now, uses_blackboard })))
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

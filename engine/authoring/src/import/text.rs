//! Names, and the sources of expressions and templates.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Leaves room for a suffix within the limit on names.
const MAX_NAME_BYTES: usize = 100;

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// A name that Baton takes for a node or a pipeline.
pub fn slug(name: &str) -> String {
    static FORBIDDEN: LazyLock<Regex> = LazyLock::new(|| regex(r"[^\p{Alphabetic}\p{N}_.:-]+"));
    let slug = FORBIDDEN.replace_all(name.trim(), "_").replace("_-_", "-");
    if slug.is_empty() { "unnamed".to_owned() } else { slug[..slug.floor_char_boundary(MAX_NAME_BYTES)].to_owned() }
}

/// The expression that gives a value.
pub fn literal(value: &Value) -> String {
    match value {
        Value::Null => "nil".to_owned(),
        Value::String(text) if !text.contains(|next: char| matches!(next, '\'' | '\\') || next.is_control()) => {
            format!("'{text}'")
        }
        other => other.to_string(),
    }
}

/// The template that gives a text.
pub fn verbatim(text: &str) -> String {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| regex(r"\{[{%#]|\{\z"));
    OPENING.replace_all(text, "{{ '$0' }}").into_owned()
}

/// Adds the fields of `more` to `fields`.
pub fn merged(mut fields: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut fields, more) {
        fields.extend(more);
    }
    fields
}

/// A list or a map, or nothing to write if it is empty.
pub fn some_of<T>(items: T) -> Option<T>
where
    for<'a> &'a T: IntoIterator,
{
    let has_some = (&items).into_iter().next().is_some();
    has_some.then_some(items)
}

/// Whether a text has `word` as a whole word.
pub fn mentions(text: &str, word: &str) -> bool {
    words(text).any(|found| found == word)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|next: char| !next.is_alphanumeric() && next != '_').filter(|word| !word.is_empty())
}

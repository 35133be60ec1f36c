//! Text from outside, made fit to store and to show.

pub mod json;
pub mod markdown;
pub mod words;
pub mod yaml;

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// Postgres cannot store NUL, so it becomes U+FFFD wherever text comes in.
pub fn clean(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{FFFD}") } else { text }
}

/// [`clean`] for every string and key in a value.
pub fn clean_value(value: &mut Value) {
    match value {
        Value::String(text) => *text = clean(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(clean_value),
        Value::Object(entries) => {
            if entries.keys().any(|key| key.contains('\0')) {
                *entries = std::mem::take(entries).into_iter().map(|(key, value)| (clean(key), value)).collect();
            }
            entries.values_mut().for_each(clean_value);
        }
        _ => {}
    }
}

/// Visits each string in a value, but not its keys.
pub fn each_string(value: &Value, visit: &mut dyn FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Value::Object(entries) => entries.values().for_each(|item| each_string(item, visit)),
        _ => {}
    }
}

/// At most `limit` characters, the last being an ellipsis if any were cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// With single spaces between its words, and none around them.
pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// `send_back` and `SEND_BACK` as "Send back".
pub fn label(name: &str) -> String {
    let spaced = name.replace(['_', '-'], " ");
    let spaced = if spaced.contains(char::is_lowercase) { spaced } else { spaced.to_lowercase() };
    let mut letters = spaced.trim().chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// "1 error", "2 errors"
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Fit to be any part of a URL.
pub fn percent_encoded(text: &str) -> impl Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

/// A value as people read it: text without quotes, `nil` as nothing, the rest as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

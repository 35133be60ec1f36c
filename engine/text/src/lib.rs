//! Text from outside, made fit to store and to show.

pub mod json;
pub mod markdown;
pub mod words;
pub mod yaml;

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

/// A value as people read it: text without quotes, `nil` as nothing, the rest as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

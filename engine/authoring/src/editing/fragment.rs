//! New values as YAML, in the style of the manual's examples.

use baton_text::yaml::Document;
use serde_json::Value;
use yaml_edit::{YamlFile, YamlNode};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Block,
    /// On one line, as a value must be inside `[]` or `{}`.
    Flow,
}

/// `value`, ready to be put into another document's tree.
pub(super) fn fragment(value: &Value, style: Style) -> Option<YamlNode> {
    let written = match style {
        Style::Block => block(value, 1),
        Style::Flow => format!(" {}\n", flow(value)),
    };
    format!("value:{written}").parse::<YamlFile>().ok()?.document()?.as_mapping()?.get("value")
}

/// What follows a colon or a dash, down to the end of its last line.
fn block(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let is_word = |item: &Value| !item.is_object() && !item.is_array() && flow(item).len() < 32;
    let lines = |lines: Vec<String>| format!("\n{}", lines.concat());
    match value {
        // Such as a position.
        Value::Object(map) if map.len() > 1 && map.values().all(Value::is_number) => format!(" {}\n", flow(value)),
        Value::Object(map) if !map.is_empty() => {
            lines(map.iter().map(|(key, value)| format!("{indent}{}:{}", word(key), block(value, depth + 1))).collect())
        }
        Value::Array(items) if !items.iter().all(is_word) => {
            lines(items.iter().map(|item| format!("{indent}- {}", block(item, depth + 1).trim_start())).collect())
        }
        Value::String(text) if fits_a_block(text) => {
            let line = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("{indent}{line}\n") };
            format!(" |{}{}", if text.ends_with('\n') { "" } else { "-" }, lines(text.lines().map(line).collect()))
        }
        Value::String(text) if is_plain(text, ",") => format!(" {text}\n"),
        _ => format!(" {}\n", flow(value)),
    }
}

pub(super) fn flow(value: &Value) -> String {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let entries: Vec<_> = map.iter().map(|(key, value)| format!("{}: {}", word(key), flow(value))).collect();
            format!("{{ {} }}", entries.join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::String(text) => word(text),
        other => other.to_string(),
    }
}

fn word(text: &str) -> String {
    if is_plain(text, "") {
        return text.to_owned();
    }
    let escape = |next: char| if is_unseen(next) { format!("\\u{:04X}", next as u32) } else { next.into() };
    Value::from(text).to_string().chars().map(escape).collect()
}

/// YAML forbids these, or takes them for the end of a line.
fn is_unseen(next: char) -> bool {
    next.is_control() || matches!(next, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

/// Whether it needs no quotes. Words that other readers take for yes or no get them too.
fn is_plain(text: &str, also: &str) -> bool {
    let reads_back = || Document::parse("", &format!("v: {text}")).is_ok_and(|read| read.value()["v"] == text);
    text.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && text.chars().all(|next| next.is_alphanumeric() || " _-./;!".contains(next) || also.contains(next))
        && !["yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word))
        && reads_back()
}

fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.strip_suffix('\n').unwrap_or(text).ends_with(char::is_whitespace)
        && text.chars().all(|next| matches!(next, '\n' | '\t') || !is_unseen(next))
}

//! Writes a conversion as YAML that a person would go on editing, with its notes as comments.

use std::collections::BTreeMap;

use baton_core::load::UNCONVERTED;
use baton_text::plain;
use serde_json::{Map, Value, json};

use super::{conversion::Conversion, original::Dialect, text::merged};

/// Fields whose contents are data, in which a null means something.
const DATA_FIELDS: [&str; 3] = ["default", "options", "original"];

pub fn write(conversion: &Conversion<'_>) -> String {
    let mut top = merged(conversion.header.clone(), conversion.keys.declarations());
    if !conversion.unconverted.is_empty() {
        top = merged(json!({ UNCONVERTED: conversion.unconverted.join("; ") }), top);
    }
    let agents = Some(&conversion.agents).filter(|agents| !agents.is_empty());
    let mut top = without_nulls(merged(top, json!({ "agents": agents, "entry_point": conversion.entry_point })));
    for section in ["state", "inputs"] {
        for key in top.get_mut(section).and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            if key.as_object().is_some_and(|fields| fields.len() == 1) {
                *key = key["type"].take();
            }
        }
    }
    let nodes = conversion.nodes.iter().map(|(name, node)| {
        let text =
            prefixed(&to_yaml(&json!([without_nulls(merged(json!({ "name": name }), node.fields.clone()))])), "  ");
        if node.is_unreachable { prefixed(&text, "#") } else { text }
    });
    format!(
        "{}\n{}nodes:\n{}",
        prefixed(&preface(conversion), "# "),
        to_yaml(&top),
        nodes.collect::<Vec<_>>().join("\n")
    )
}

fn preface(conversion: &Conversion<'_>) -> String {
    let product = if conversion.original.dialect == Dialect::ChainNodes { "Chain Nodes" } else { "ELITEA" };
    let mut lines = vec![format!("Imported from {product}. Line numbers are those of the original.")];
    let mut sections: BTreeMap<_, Vec<_>> = BTreeMap::new();
    conversion.needs.iter().for_each(|(section, name)| sections.entry(section).or_default().push(name.as_str()));
    if !sections.is_empty() {
        lines.push("\nIt needs these in baton.yaml:".to_owned());
        lines.extend(sections.iter().map(|(section, names)| format!("  {section}: {}", names.join(", "))));
    }
    for (title, findings) in [("To mend", &conversion.problems), ("Notes", &conversion.notes)] {
        let mut findings = findings.clone();
        findings.sort();
        lines.extend((!findings.is_empty()).then(|| format!("\n{title}:")));
        lines.extend(findings.iter().map(|finding| format!("  line {}: {}", finding.line, finding.message)));
    }
    lines.join("\n").replace(|next: char| next.is_control() && next != '\n', " ")
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(
                |(key, value)| {
                    if DATA_FIELDS.contains(&key.as_str()) { (key, value) } else { (key, without_nulls(value)) }
                },
            )
            .collect()
        }
        other => other,
    }
}

fn to_yaml(value: &Value) -> String {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: false, min_fold_chars: 120, folded_wrap_chars: 110 };
    // JSON is YAML too.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{}\n", plain(value)))
}

fn prefixed(text: &str, prefix: &str) -> String {
    text.lines().map(|line| format!("{}{line}\n", if line.is_empty() { prefix.trim_end() } else { prefix })).collect()
}

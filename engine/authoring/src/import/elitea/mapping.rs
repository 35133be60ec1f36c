//! `input_mapping` values, Python format strings, and Jinja.

use std::sync::LazyLock;

use regex::Regex;

use super::{Graph, Node};
use crate::import::{
    original::Part,
    text::{literal, mentions, regex, verbatim},
};

/// The conversation as they put it into text.
const MESSAGES_IN_TEMPLATE: &str = "{{ messages | map(attribute='content') | join('\\n') }}";
const MESSAGES_IN_EXPRESSION: &str = "join(map(messages, #.content), '\\n')";

enum Piece {
    Text(String),
    Key(String),
}

impl<'a> Graph<'a, '_> {
    /// `{name}` is a key if the pipeline has one of that name, and `{{` is a brace. The rest is text.
    fn pieces(&self, format: &str) -> Vec<Piece> {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| regex(r"\{\{|\}\}|\{(\w+)(?:![rs]|:[\w.,<>^]*)?\}"));
        let is_key = |name: &str| {
            let is_listed = |node: &Node<'_>| {
                ["input", "output"].iter().any(|field| mentions(&node.part.value[field].to_string(), name))
            };
            matches!(name, "input" | "messages")
                || self.out.keys.get(name).is_some()
                || self.out.keys.renamed().contains_key(name)
                || self.nodes.iter().any(is_listed)
        };
        // With bare braces in it, Python refuses the string, and only its keys are replaced.
        let is_format = !FIELD.replace_all(format, "").contains(['{', '}']);
        let (mut pieces, mut text, mut copied) = (Vec::new(), String::new(), 0);
        for field in FIELD.captures_iter(format) {
            let whole = field.get_match();
            text.push_str(&format[copied..whole.start()]);
            match field.get(1).map(|name| name.as_str()) {
                Some(name) if is_key(name) => {
                    pieces.extend([Piece::Text(std::mem::take(&mut text)), Piece::Key(name.to_owned())])
                }
                None if is_format => text.push_str(&whole.as_str()[..1]),
                _ => text.push_str(whole.as_str()),
            }
            copied = whole.end();
        }
        text.push_str(&format[copied..]);
        pieces.push(Piece::Text(text));
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        pieces
    }

    fn show_key(&mut self, key: &str) -> String {
        if key == "messages" {
            MESSAGES_IN_TEMPLATE.to_owned()
        } else {
            format!("{{{{ {} }}}}", self.out.keys.read(key))
        }
    }

    pub(super) fn format_string(&mut self, format: &str) -> String {
        let pieces = self.pieces(format);
        let piece = |piece| match piece {
            Piece::Text(text) => verbatim(&text),
            Piece::Key(key) => self.show_key(&key),
        };
        pieces.into_iter().map(piece).collect()
    }

    /// A `{type, value}` as a template. Plain text in its place is a format string.
    pub(super) fn template(&mut self, mapping: &Part<'a>) -> Option<String> {
        if !mapping.value.is_object() {
            return mapping.text().map(|text| self.format_string(&text));
        }
        let (kind, value) = (mapping.get("type").text(), mapping.get("value").text()?);
        Some(match kind.as_deref() {
            Some("fixed" | "string") | None => verbatim(&value),
            Some("fstring") => self.format_string(&value),
            Some(_) => self.show_key(&value),
        })
    }

    /// A `{type, value}` as an expression.
    pub(super) fn expression(&mut self, mapping: &Part<'a>) -> String {
        if mapping.value.get("type").is_none() {
            return literal(mapping.take());
        }
        let value = mapping.get("value");
        match (mapping.get("type").text().as_deref(), value.text()) {
            (Some("fixed"), _) => literal(value.take()),
            (_, None) => "''".to_owned(),
            (Some("fstring"), Some(format)) => {
                let pieces = self.pieces(&format);
                let piece = |piece| match piece {
                    Piece::Text(text) => literal(&text.into()),
                    Piece::Key(key) if key == "messages" => MESSAGES_IN_EXPRESSION.to_owned(),
                    Piece::Key(key) => self.out.keys.read(&key),
                };
                match pieces.into_iter().map(piece).collect::<Vec<_>>().as_slice() {
                    [only] => format!("string({only})"),
                    all => format!("join([{}])", all.join(", ")),
                }
            }
            (_, Some(key)) => self.out.keys.read(&key),
        }
    }

    /// Their Jinja is ours, but for the names of a few things.
    pub(super) fn jinja(&mut self, source: &str) -> String {
        static FROM_JSON: LazyLock<Regex> = LazyLock::new(|| regex(r"\|\s*(?:from_json|json_loads)\b(?:\([^)]*\))?"));
        let mut source = FROM_JSON.replace_all(source, "| fromJSON").into_owned();
        if mentions(&source, "last_message") {
            source.insert_str(0, "{% set last_message = messages[-1].content -%}\n");
        }
        self.out.keys.template(&source)
    }
}

//! From text to a value and its places, by serde-saphyr.

use std::{collections::HashMap, fmt, ops::Range};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, Location, MessageFormatter, Spanned, UserMessageFormatter};

use super::{Diagnostic, Diagnostics, Document, Place, child, recovery::MAX_FAULTS};
use crate::clean;

/// Far deeper than any pipeline, and within what every recursive reader after this one can take.
const MAX_DEPTH: usize = 48;
/// Keys and values, counted after aliases are expanded.
const MAX_NODES: usize = 200_000;
/// Every place under a key repeats it.
const MAX_KEY_BYTES: usize = 256;

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<Node>, Spanned<Node>)>),
}

/// Gives the warnings about repeated keys, which only a `lenient` reading allows.
pub(super) fn fill(document: &mut Document, lenient: bool) -> Result<Diagnostics, Diagnostics> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        // They are found below, where all of them can be reported.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_nodes: MAX_NODES },
    };
    let root: Node =
        serde_saphyr::from_str_with_options(&document.source, options).map_err(|error| describe(document, &error))?;
    let mut builder = Builder { document, lenient, places: HashMap::new(), faults: Diagnostics::default() };
    let value = builder.build("", root);
    let Builder { places, faults, .. } = builder;
    (document.value, document.places) = (value, places);
    if faults.has_errors() { Err(faults) } else { Ok(faults) }
}

fn describe(document: &Document, error: &serde_saphyr::Error) -> Diagnostic {
    // A syntax error is placed by characters alone.
    let span = error.location().map_or(0..0, |location| match location.span().byte_offset() {
        Some(_) => bytes(&location),
        None => {
            let at = document.source.char_indices().nth(location.span().offset() as usize);
            at.map_or(document.source.len()..document.source.len(), |(at, letter)| at..at + letter.len_utf8())
        }
    });
    if error.budget_breach().is_some() {
        let help = format!("the limits are {MAX_DEPTH} levels and {MAX_NODES} keys and values, with aliases expanded");
        return document.error_at(span, "this file is too large or too deeply nested").with_help(help);
    }
    let message = UserMessageFormatter.format_message(error.original_error());
    if let Some(at) = document.source.find("\n\t").filter(|_| message.contains("tab")) {
        return document.error_at(at + 1..at + 2, "indent with spaces, not tabs");
    }
    let fault = document.error_at(span, message.as_ref());
    let line = document.source.lines().nth(fault.line - 1).unwrap_or_default();
    if line.starts_with("```") {
        fault.with_help("remove the Markdown fence around the YAML")
    } else if let Some(at) = document.source.find(":\u{A0}") {
        document.error_at(at + 1..at + 3, "this is a no-break space; YAML needs an ordinary one after `:`")
    } else if line.contains(": {{") || line.contains(": *") || line.matches(": ").count() > 1 {
        fault.with_help(
            "check the indentation, and put a value in quotes if it starts with `{{` or `*`, or has `: ` in it",
        )
    } else if message.contains("mapping values are not allowed") {
        fault.with_help("check the indentation of this line")
    } else {
        fault
    }
}

fn bytes(location: &Location) -> Range<usize> {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    start..start + location.span().byte_len().unwrap_or(0) as usize
}

struct Builder<'a> {
    document: &'a Document,
    lenient: bool,
    places: HashMap<String, Place>,
    faults: Diagnostics,
}

impl Builder<'_> {
    fn build(&mut self, pointer: &str, node: Node) -> Value {
        match node {
            Node::Scalar(value) => value,
            Node::List(items) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| self.place(child(pointer, index), None, item))
                .collect(),
            Node::Map(entries) => {
                let mut map = Map::new();
                for (key, value) in entries {
                    let span = bytes(&key.defined);
                    let name = match key.value {
                        Node::Scalar(Value::String(name)) => name,
                        Node::Scalar(other) => other.to_string(),
                        _ => {
                            self.refuse(span, "a value that starts with `{{` needs quotes around it");
                            continue;
                        }
                    };
                    if name.len() > MAX_KEY_BYTES {
                        self.refuse(span, &format!("this key is longer than {MAX_KEY_BYTES} bytes"));
                    } else {
                        if map.contains_key(&name) {
                            self.repeated(&child(pointer, &name), span.clone(), &name);
                        }
                        let value = self.place(child(pointer, &name), Some(span), value);
                        map.insert(name, value);
                    }
                }
                map.into()
            }
        }
    }

    fn place(&mut self, pointer: String, key: Option<Range<usize>>, node: Spanned<Node>) -> Value {
        let written = bytes(&node.defined);
        let span = match (&node.value, &key) {
            (Node::Map(_) | Node::List(_) | Node::Scalar(Value::Null), Some(key)) => key.clone(),
            (Node::Map(entries), None) if !entries.is_empty() => bytes(&entries[0].0.defined),
            _ => written,
        };
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b"+-_".contains(&byte));
        if matches!(&node.value, Node::Scalar(value) if value.is_f64())
            && self.document.source.get(span.clone()).is_some_and(is_digits)
        {
            self.refuse(span.clone(), "this number is too long to keep its digits; put it in quotes");
        }
        let value = self.build(&pointer, node.value);
        self.places.insert(pointer, Place { key, value: span });
        value
    }

    fn repeated(&mut self, pointer: &str, span: Range<usize>, name: &str) {
        let Some(earlier) = self.places.get(pointer).and_then(|place| place.key.clone()) else { return };
        if self.faults.len() < MAX_FAULTS {
            let fault = self.document.error_at(span, format!("duplicate key `{name}`"));
            let line = self.document.error_at(earlier, "").line;
            self.faults.push(if self.lenient {
                fault.with_help(format!("it replaces the one on line {line}")).into_warning()
            } else {
                fault.with_help(format!("it is on line {line} too; remove or rename one"))
            });
        }
    }

    fn refuse(&mut self, span: Range<usize>, message: &str) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(self.document.error_at(span, message));
        }
    }
}

/// Finds the bytes `inner` of `text` in the scalar that was written at `whole`. Quoting and folding change only
/// escapes and white space, so the two agree on how many visible characters come before any place.
pub(super) fn locate(source: &str, whole: Range<usize>, text: &str, inner: Range<usize>) -> Option<Range<usize>> {
    let visible = |text: &str| text.chars().filter(|next| !next.is_whitespace()).count();
    let (before, length) = (visible(text.get(..inner.start)?), visible(text.get(inner)?));
    let written = source.get(whole.clone())?;
    let quote = written.chars().next().filter(|first| matches!(first, '"' | '\'') && visible(written) > visible(text));
    let mut characters = written.char_indices().skip(usize::from(quote.is_some()));
    let mut starts = Vec::new();
    while let Some((at, next)) = characters.next() {
        let (width, is_visible) = match (quote, next) {
            (Some('"'), '\\') => match characters.next()?.1 {
                'n' | 't' | 'r' | ' ' | '\n' => (2, false),
                'x' => (4, characters.nth(1).is_some()),
                'u' => (6, characters.nth(3).is_some()),
                'U' => (10, characters.nth(7).is_some()),
                _ => (2, true),
            },
            (Some('\''), '\'') => (2, characters.next().is_some()),
            (Some('"'), '"') => (1, false),
            _ => (next.len_utf8(), !next.is_whitespace()),
        };
        if is_visible {
            starts.push(whole.start + at..whole.start + at + width);
        }
    }
    match starts.get(before) {
        Some(first) => Some(first.start..starts.get(before + length.saturating_sub(1))?.end),
        None => starts.last().map(|last| last.end..last.end),
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a number, a list or a map")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(clean(value.to_owned()).into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}

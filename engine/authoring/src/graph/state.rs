//! Each state key, with its type and the nodes that write and read it.

use baton_core::{
    field::Kind,
    pipeline::{Pipeline, is_reserved},
};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct KeyRow {
    pub name: String,
    pub kind: Option<Kind>,
    pub origin: Origin,
    pub writers: IndexSet<String>,
    pub readers: IndexSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// `input` and `messages`.
    BuiltIn,
    State,
    Inputs,
    /// A reserved key, which is listed when a node reads it.
    Runtime,
    Undeclared,
}

/// The built-in keys, then those declared, then the rest as nodes name them.
pub fn state_table(pipeline: &Pipeline) -> Vec<KeyRow> {
    let header = &pipeline.header;
    let blank = |name: &str| {
        let declared = header.key(name).map(|key| key.kind);
        let (kind, origin) = match name {
            "input" => (Some(Kind::String), Origin::BuiltIn),
            "messages" => (Some(Kind::List), Origin::BuiltIn),
            _ if header.state.contains_key(name) => (declared, Origin::State),
            _ if declared.is_some() => (declared, Origin::Inputs),
            _ if is_reserved(name) => (None, Origin::Runtime),
            _ => (None, Origin::Undeclared),
        };
        KeyRow { name: name.to_owned(), kind, origin, writers: IndexSet::new(), readers: IndexSet::new() }
    };
    let listed = ["input", "messages"].into_iter().chain(header.keys().map(|(name, _)| name.as_str()));
    let mut rows: IndexMap<_, _> = listed.map(|name| (name.to_owned(), blank(name))).collect();
    for (name, node) in &pipeline.nodes {
        for key in node.outline.written_keys() {
            rows.entry(key).or_insert_with_key(|key| blank(key)).writers.insert(name.clone());
        }
        for key in node.outline.read_keys() {
            rows.entry(key).or_insert_with_key(|key| blank(key)).readers.insert(name.clone());
        }
    }
    rows.into_values().collect()
}

//! Reading a pipeline that somebody is still working on.

use baton_core::{
    load::Draft,
    pipeline::{Behaviour, Fault, Node, NodeHeader, NodeResult, Outliner, Source, Visit},
};
use baton_text::yaml::Diagnostics;
use serde_json::{Value, json};

/// The type of a node that has a name, but whose own fields cannot be read.
pub const UNREADABLE: &str = "unreadable";

#[derive(Debug)]
struct Unreadable;

impl Behaviour for Unreadable {
    fn outline(&self, _: &mut Outliner) {}

    fn enter(&self, _: &mut Visit) -> NodeResult {
        Err(Fault("this node cannot be read".into()))
    }
}

/// A draft that keeps every named node, so that one does not leave the graph while it is being mended.
pub fn load_leniently(file: &str, text: &str) -> Result<Draft, Diagnostics> {
    let mut draft = Draft::load(Source { file: file.to_owned(), text: text.to_owned() })?;
    let mut missing: Vec<_> =
        draft.pointers.iter().filter(|(name, _)| !draft.pipeline.nodes.contains_key(*name)).collect();
    missing.sort();
    for (name, pointer) in missing {
        let written = draft.document.value().pointer(pointer).unwrap_or(&Value::Null);
        let header = NodeHeader {
            name: name.clone(),
            transition: written["transition"].as_str().map(str::to_owned),
            transitions: serde_json::from_value(written["transitions"].clone()).unwrap_or_default(),
            ..NodeHeader::default()
        };
        let node = Node::new(&draft.pipeline.header, header, UNREADABLE, Box::new(Unreadable));
        draft.pipeline.nodes.insert(name.clone(), node);
    }
    Ok(draft)
}

/// What a node would say about itself, were it written so.
pub(super) fn probe(node: &Value) -> Option<Node> {
    load_leniently("", &json!({ "nodes": [node] }).to_string()).ok()?.pipeline.nodes.into_values().next()
}

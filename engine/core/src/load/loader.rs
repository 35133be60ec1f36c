//! Reads one map of a pipeline's file: its top level, or a node.

use std::collections::HashSet;

use baton_text::{
    plain,
    yaml::{Diagnostics, Document, Incomplete, Recovery, child, closest},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{advice, schema};
use crate::{
    nodes,
    pipeline::{
        Behaviour, END, Fault, Header, Node, NodeHeader, NodeResult, NodeType, NodeTypeVisitor, Outline, Outliner,
        Path, Visit,
    },
};

/// The key with which `baton import` marks a node or a file that is not finished.
pub const UNCONVERTED: &str = "unconverted";

pub(super) struct Loader<'a> {
    document: &'a Document,
    pointer: &'a str,
    incomplete: Incomplete,
    pub faults: Diagnostics,
    /// As in [`Recovery`].
    gaps: HashSet<String>,
}

impl<'a> Loader<'a> {
    pub fn new(document: &'a Document, pointer: &'a str, incomplete: Incomplete) -> Self {
        Self { document, pointer, incomplete, faults: Diagnostics::default(), gaps: HashSet::new() }
    }

    pub fn refuse_unconverted(&mut self, fields: &mut Map<String, Value>) -> bool {
        let Some(reason) = fields.shift_remove(UNCONVERTED) else { return false };
        let message = format!("`baton import` could not convert this: {}", plain(&reason));
        let fault = self.document.error_at_key(&child(self.pointer, UNCONVERTED), message);
        self.faults.push(fault.with_help(format!("write it by hand, then remove `{UNCONVERTED}`")));
        true
    }

    /// Reads some of the map's keys. An unknown one is compared with all that the map may have.
    pub fn fields<T: DeserializeOwned>(
        &mut self,
        fields: Map<String, Value>,
        all_fields: impl Fn() -> Vec<&'static str>,
    ) -> Option<T> {
        let keys: Vec<_> = fields.keys().cloned().collect();
        let Recovery { typed, faults, gaps } = self.document.recovery(self.pointer, fields.into(), self.incomplete);
        self.gaps.extend(gaps);
        for mut fault in faults {
            if let Some(key) = keys.iter().find(|key| advice::is_unknown_key(self.document, &fault, self.pointer, key))
            {
                let unused: Vec<_> = all_fields().into_iter().filter(|it| !keys.iter().any(|key| key == it)).collect();
                let meant = advice::field_for(key, &unused).or_else(|| closest(key, unused.iter().copied()));
                self.gaps.extend(meant.map(|meant| child("", meant)));
                fault = fault.suggesting(meant.unwrap_or(key), unused);
            }
            self.faults.push(fault);
        }
        typed
    }

    pub fn node(&mut self, header: &Header, written: Value) -> Option<Node> {
        let Recovery { typed, faults, .. } = self.document.recovery(self.pointer, written, Incomplete::Dropped);
        self.faults.extend(faults);
        let mut fields: Map<String, Value> = typed?;
        if self.refuse_unconverted(&mut fields) {
            return None;
        }
        let kind = fields.shift_remove("type").map(|kind| plain(&kind));
        let (common, own): (Map<_, _>, _) =
            fields.into_iter().partition(|(key, _)| NodeHeader::FIELDS.contains(&&**key));
        let common = self.fields(common, Vec::new);

        let mut reader = TypeReader { loader: self, kind: kind.as_deref(), fields: Some(own), read: None };
        nodes::each_node_type(&mut reader);
        let TypeReader { fields: unread, mut read, .. } = reader;
        if let Some(unread) = unread {
            self.gaps.extend(unread.keys().map(|key| child("", key)));
            self.faults.push(advice::unknown_node_type(self.document, &child(self.pointer, "type"), kind.as_deref()));
            read = (self.incomplete == Incomplete::Filled).then(|| (UNKNOWN, Box::new(Unknown) as _));
        }
        let (kind, behaviour) = read?;
        Some(Node::new(header, common?, kind, behaviour))
    }
}

struct TypeReader<'a, 'document> {
    loader: &'a mut Loader<'document>,
    kind: Option<&'a str>,
    /// Taken by the type whose name is `kind`.
    fields: Option<Map<String, Value>>,
    read: Option<(&'static str, Box<dyn Behaviour>)>,
}

impl NodeTypeVisitor for TypeReader<'_, '_> {
    fn visit<T: NodeType>(&mut self, kind: &'static str) {
        if let Some(fields) = self.fields.take_if(|_| self.kind == Some(kind)) {
            let node = self.loader.fields::<T>(fields, || schema::node_fields(kind));
            self.read = node.map(|node| (kind, Box::new(node) as _));
        }
    }
}

const UNKNOWN: &str = "unknown";

/// Of a node of an unknown type, only the fields that every node has can be checked.
#[derive(Debug)]
struct Unknown;

impl Behaviour for Unknown {
    fn outline(&self, outliner: &mut Outliner) {
        outliner.calls_out();
    }

    fn enter(&self, _: &mut Visit) -> NodeResult {
        Err(Fault("the node's type is unknown".into()))
    }
}

/// A node that has a fault, read as far as it goes, so that the same pass can report its other faults. It is never run.
#[derive(Debug)]
pub(crate) struct InvalidNode {
    pub node: Node,
    /// The parts that could not be read.
    pub lost: Vec<Value>,
    /// One of them may have been a way out.
    pub may_lack_exits: bool,
}

impl InvalidNode {
    pub(super) fn read(document: &Document, pointer: &str, header: &Header) -> (Option<Self>, Diagnostics) {
        let written = document.value().pointer(pointer).unwrap_or(&Value::Null);
        let mut loader = Loader::new(document, pointer, Incomplete::Filled);
        let invalid_node = loader.node(header, written.clone()).map(|mut node| {
            let targets = node.outline.targets.len();
            forget_gaps(&mut node.outline, &loader.gaps);
            let lost: Vec<_> = loader.gaps.iter().filter_map(|gap| written.pointer(gap)).cloned().collect();
            let may_lack_exits = node.kind == UNKNOWN
                || node.outline.targets.len() < targets
                || loader.gaps.iter().any(|gap| gap.starts_with("/transition"))
                || lost.iter().any(|part| names_a_node(part, document));
            Self { node, lost, may_lack_exits }
        });
        (invalid_node, loader.faults)
    }

    /// Whether `node`, which is the same one without its faulty parts, can be trusted in the graph.
    pub(super) fn has_the_exits_of(&self, node: &Node) -> bool {
        !self.may_lack_exits && self.node.outline.targets.len() == node.outline.targets.len()
    }
}

fn names_a_node(value: &Value, document: &Document) -> bool {
    match value {
        Value::String(name) => {
            name == END || document.value()["nodes"].as_array().into_iter().flatten().any(|node| node["name"] == *name)
        }
        Value::Array(items) => items.iter().any(|item| names_a_node(item, document)),
        Value::Object(entries) => entries.values().any(|value| names_a_node(value, document)),
        _ => false,
    }
}

/// Drops whatever the node says only because of a gap, which has been reported already.
fn forget_gaps(outline: &mut Outline, gaps: &HashSet<String>) {
    let is_sound = |path: &Path| {
        let pointer = path.iter().fold(String::new(), |pointer, step| child(&pointer, step)) + "/";
        !gaps.iter().any(|gap| pointer.starts_with(&format!("{gap}/")))
    };
    let speaks_of_a_gap = |message: &str| {
        let mut keys = gaps.iter().flat_map(|gap| gap.split('/')).filter(|key| !key.is_empty());
        keys.any(|key| message.contains(&format!("`{key}")))
    };
    for names in [&mut outline.reads, &mut outline.roles, &mut outline.providers, &mut outline.servers] {
        names.retain(|(path, _)| is_sound(path));
    }
    for findings in [&mut outline.faults, &mut outline.warnings] {
        findings.retain(|(path, message)| is_sound(path) && !speaks_of_a_gap(message));
    }
    outline.expressions.retain(|(path, _)| is_sound(path));
    outline.targets.retain(|(path, ..)| is_sound(path));
    outline.children.retain(|call| is_sound(&call.path));
    // The field that names another trigger may be the one that is missing.
    outline.triggers.retain(|(path, trigger)| is_sound(path) && !(path.is_empty() && trigger == "done"));
}

//! From a file's text to a [`Pipeline`], keeping as much of a faulty one as can be read.

use std::collections::{BTreeMap, HashMap, HashSet};

use baton_text::yaml::{Diagnostic, Diagnostics, Document, Incomplete, child};
use serde_json::{Map, Value};

use super::{
    advice,
    loader::{InvalidNode, Loader},
    schema,
};
use crate::pipeline::{Header, Node, Pipeline, Source};

impl Pipeline {
    /// Reads a definition that passed the checks when it was stored. It is not checked again:
    /// a rule that a later release adds must not stop the runs that are waiting on it.
    pub fn from_stored(source: Source) -> Result<Self, String> {
        let first = |faults: &Diagnostics| faults.first().map(Diagnostic::to_string).unwrap_or_default();
        let draft = Draft::load(source).map_err(|faults| first(&faults))?;
        if draft.faults.is_empty() { Ok(draft.pipeline) } else { Err(first(&draft.faults)) }
    }
}

/// As much of a pipeline as could be read, and where it was written. It has not been checked.
#[derive(Debug)]
pub struct Draft {
    pub pipeline: Pipeline,
    pub document: Document,
    /// What could not be read, and was left out.
    pub faults: Diagnostics,
    /// Where each node is in `document`, including those that were left out.
    pub pointers: HashMap<String, String>,
    /// The pointers of the nodes that were left out, or may have lost a way out.
    pub(crate) damaged: HashSet<String>,
    /// What can still be checked of each node that has a fault, by name.
    pub(crate) invalid_nodes: BTreeMap<String, InvalidNode>,
}

impl Draft {
    /// Each node as far as it can be checked: as a [`InvalidNode`] if it has a fault.
    pub(crate) fn nodes_to_check(&self) -> impl Iterator<Item = &Node> {
        let valid = self.pipeline.nodes.values().filter(|node| !self.invalid_nodes.contains_key(&node.header.name));
        valid.chain(self.invalid_nodes.values().map(|invalid_node| &invalid_node.node))
    }

    /// Fails only when the file is not YAML, or is nothing like a pipeline.
    pub fn load(source: Source) -> Result<Self, Diagnostics> {
        let document = Document::parse(&source.file, &source.text)?;
        let mut fields = top_level(&document)?;
        let listed = fields.shift_remove("nodes").unwrap_or_default();
        let mut loader = Loader::new(&document, "", Incomplete::Dropped);
        loader.refuse_unconverted(&mut fields);
        let header: Header = loader.fields(fields, schema::top_level_fields).unwrap_or_default();
        let listed = document.recovery::<Vec<Value>>("/nodes", listed, Incomplete::Dropped);
        let mut faults = loader.faults;
        faults.extend(listed.faults);
        advice::on_header(&document, &mut faults);

        let (mut nodes, mut pointers) = (Vec::new(), HashMap::<String, String>::new());
        let (mut damaged, mut invalid_nodes) = (HashSet::new(), BTreeMap::new());
        for (index, written) in listed.typed.into_iter().flatten().enumerate() {
            let pointer = child("/nodes", index);
            let name = written.get("name").map(baton_text::plain);
            if let Some((name, first)) = name.as_ref().and_then(|name| pointers.get_key_value(name)) {
                let fault = document.error(&child(&pointer, "name"), format!("there are two nodes called `{name}`"));
                faults.push(fault.with_help(format!("the first is on line {}", document.line(first))));
                faults.extend(InvalidNode::read(&document, &pointer, &header).1);
                damaged.insert(pointer);
                continue;
            }
            let mut loader = Loader::new(&document, &pointer, Incomplete::Dropped);
            let node = loader.node(&header, written);
            if !loader.faults.is_empty() {
                let (invalid_node, node_faults) = InvalidNode::read(&document, &pointer, &header);
                faults.extend(node_faults);
                if !node
                    .as_ref()
                    .zip(invalid_node.as_ref())
                    .is_some_and(|(node, invalid_node)| invalid_node.has_the_exits_of(node))
                {
                    damaged.insert(pointer.clone());
                }
                invalid_nodes.extend(name.clone().zip(invalid_node));
            }
            pointers.extend(name.map(|name| (name, pointer)));
            nodes.extend(node);
        }
        let pipeline = Pipeline::assemble(source, header, nodes);
        Ok(Self { pipeline, document, faults, pointers, damaged, invalid_nodes })
    }
}

fn top_level(document: &Document) -> Result<Map<String, Value>, Diagnostics> {
    let value = document.value();
    let other_product = if value.get("states").is_some() && value.get("nodes").is_none() {
        Some("a Chain Nodes workflow")
    } else {
        (value.pointer("/nodes/0/id").is_some() && value.pointer("/nodes/0/name").is_none())
            .then_some("an ELITEA pipeline")
    };
    let fault = match (value, other_product) {
        (_, Some(product)) => {
            let help = format!("convert it with `baton import {}`", document.file());
            Diagnostic::in_file(document.file(), format!("this looks like {product}")).with_help(help)
        }
        (Value::Object(fields), _) => return Ok(fields.clone()),
        (Value::Null, _) => Diagnostic::in_file(document.file(), "this file is empty; a pipeline needs `nodes`"),
        _ => document.error("", "a pipeline is a map with keys such as `entry_point` and `nodes`"),
    };
    Err(fault.into())
}

//! From a file's text to a [`Pipeline`].

use serde_json::{Map, Value};

use super::{Header, Node, NodeHeader, Pipeline, Source};
use crate::nodes::{self, Behaviour, NodeType, NodeTypeVisitor};

impl Pipeline {
    /// Reads a definition that passed the checks when it was stored. It is not checked again:
    /// a rule that a later release adds must not stop the runs that are waiting on it.
    pub(crate) fn from_stored(source: Source) -> Result<Self, String> {
        let mut fields: Map<String, Value> = serde_saphyr::from_str(&source.text).map_err(|error| error.to_string())?;
        let listed = fields.shift_remove("nodes").unwrap_or_default();
        let header: Header = read(fields.into())?;
        let mut nodes = Vec::new();
        for mut fields in read::<Vec<Map<String, Value>>>(listed)? {
            let kind: String = read(fields.shift_remove("type").unwrap_or_default())?;
            let (common, own): (Map<_, _>, Map<_, _>) =
                fields.into_iter().partition(|(key, _)| NodeHeader::FIELDS.contains(&&**key));
            let mut reader = Reader { kind: &kind, fields: own.into(), read: Err(format!("unknown type {kind}")) };
            nodes::each_node_type(&mut reader);
            let (kind, behaviour) = reader.read?;
            nodes.push(Node::new(&header, read(common.into())?, kind, behaviour));
        }
        Ok(Self::assemble(source, header, nodes))
    }
}

fn read<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

struct Reader<'a> {
    kind: &'a str,
    fields: Value,
    read: Result<(&'static str, Box<dyn Behaviour>), String>,
}

impl NodeTypeVisitor for Reader<'_> {
    fn visit<T: NodeType>(&mut self, kind: &'static str) {
        if kind == self.kind {
            self.read = read::<T>(self.fields.take()).map(|node| (kind, Box::new(node) as _));
        }
    }
}

//! The JSON Schema of a pipeline's file, made from the types that read it.

use std::sync::LazyLock;

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::{
    nodes,
    pipeline::{Header, NodeHeader, NodeType, NodeTypeVisitor},
};

/// Each node type is defined under its name and this: `$defs.hitl_node`.
const NODE_SUFFIX: &str = "_node";

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut collector = Collector { generator: SchemaGenerator::default(), nodes: Map::new() };
    nodes::each_node_type(&mut collector);
    let Collector { generator, nodes } = collector;
    let mut schema = generator.into_root_schema_for::<Header>().to_value();

    let kinds: Vec<_> = nodes.values().map(|node| &node["properties"]["type"]["const"]).collect();
    // Unlike `oneOf`, this lets an editor report the faults of the one type that was meant.
    let by_type = nodes.keys().zip(&kinds).map(|(name, kind)| {
        json!({
            "if": { "properties": { "type": { "const": kind } }, "required": ["type"] },
            "then": { "$ref": format!("#/$defs/{name}") },
        })
    });
    schema["properties"]["nodes"] = json!({
        "type": "array",
        "minItems": 1,
        "items": {
            "type": "object",
            "properties": { "type": { "enum": kinds } },
            "required": ["name", "type"],
            "allOf": by_type.collect::<Vec<_>>(),
        },
    });
    schema["title"] = "Baton pipeline".into();
    schema["description"] = "State, triggers and nodes.".into();
    schema["required"] = json!(["nodes"]);
    for (name, node) in nodes {
        schema["$defs"][name] = node;
    }
    schema
});

struct Collector {
    generator: SchemaGenerator,
    nodes: Map<String, Value>,
}

impl NodeTypeVisitor for Collector {
    fn visit<T: NodeType>(&mut self, kind: &'static str) {
        let common = NodeHeader::json_schema(&mut self.generator).to_value();
        let mut node = T::json_schema(&mut self.generator).to_value();
        let first = json!({ "name": common["properties"]["name"], "type": { "const": kind } });
        let groups = [&first, &node["properties"], &common["properties"]];
        node["properties"] = groups.into_iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
        let own = node["required"].as_array().cloned().unwrap_or_default();
        node["required"] = ["name".into(), "type".into()].into_iter().chain(own).collect::<Vec<Value>>().into();
        self.nodes.insert(format!("{kind}{NODE_SUFFIX}"), node);
    }
}

pub fn schema() -> &'static Value {
    &SCHEMA
}

/// The schema of one type of node, with the fields that all nodes have. Its `$ref`s lead into [`schema`].
pub fn node_schema(kind: &str) -> Option<&'static Value> {
    SCHEMA["$defs"].get(format!("{kind}{NODE_SUFFIX}"))
}

pub fn node_types() -> Vec<&'static str> {
    keys(&SCHEMA["$defs"]).into_iter().filter_map(|name| name.strip_suffix(NODE_SUFFIX)).collect()
}

pub(super) fn node_fields(kind: &str) -> Vec<&'static str> {
    node_schema(kind).map(|node| keys(&node["properties"])).unwrap_or_default()
}

pub(super) fn input_fields() -> Vec<&'static str> {
    keys(&SCHEMA["$defs"]["Input"]["anyOf"][1]["properties"])
}

pub(super) fn top_level_fields() -> Vec<&'static str> {
    keys(&SCHEMA["properties"])
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect()
}

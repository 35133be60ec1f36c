//! The tools offered in one turn, under the names that a model's server allows.

use baton_core::call::{Failure, ToolCall, ToolName, ToolOffer};
use baton_text::json;
use indexmap::IndexMap;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::mcp::Servers;

/// OpenAI's limits.
const MAX_TOOLS: usize = 128;
const MAX_NAME_LEN: usize = 64;

#[derive(Default)]
pub(super) struct Toolbox(IndexMap<String, Offered>);

struct Offered {
    name: ToolName,
    description: String,
    parameters: Value,
    repeatable: bool,
}

impl Toolbox {
    pub async fn gather(offers: &[ToolOffer], servers: &Servers) -> Result<Self, Failure> {
        let mut toolbox = Self::default();
        for offer in offers {
            match offer {
                ToolOffer::Mcp { server, name } => toolbox.add_from(server, name.as_deref(), servers).await?,
                ToolOffer::Search => toolbox.add(Offered {
 name: ToolName::Search,
 description: "Searches the team's documents. Try it, in other words, if the passages lack the answer.".into(),
 parameters: serde_json::json!({ "type": "object", "properties": { "query": { "type": "string" } }, "required": ["query"] }),
 repeatable: true,
 })?,
 ToolOffer::Pipeline { name, description, parameters } => toolbox.add(Offered {
                    name: ToolName::Pipeline(name.clone()),
                    description: description.clone(),
                    parameters: parameters.clone(),
                    repeatable: false,
                })?,
            }
        }
        if toolbox.0.len() > MAX_TOOLS {
            let count = toolbox.0.len();
            return Err(Failure::permanent(format!(
                "a model takes {MAX_TOOLS} tools and is offered {count}; list the ones it needs as SERVER.TOOL"
            )));
        }
        Ok(toolbox)
    }

    async fn add_from(&mut self, server: &str, only: Option<&str>, servers: &Servers) -> Result<(), Failure> {
        let tools = servers.tools(server).await?;
        // Also what catches a misspelt name in an approval rule, which would leave the real tool unguarded.
        if let Some(name) = only.filter(|name| tools.iter().all(|tool| tool.name != *name)) {
            let known = tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", ");
            return Err(Failure::permanent(format!("the MCP server `{server}` has no tool `{name}`; it has: {known}")));
        }
        for tool in tools.iter().filter(|tool| only.is_none_or(|name| tool.name == name)) {
            // OpenAI insists on both of these, even for a tool that takes nothing.
            let mut parameters = (*tool.input_schema).clone();
            parameters.entry("type").or_insert(json!("object"));
            parameters.entry("properties").or_insert(json!({}));
            parameters.values_mut().for_each(restore_bounds);
            let hints = tool.annotations.iter().flat_map(|hints| [hints.read_only_hint, hints.idempotent_hint]);
            self.add(Offered {
                name: ToolName::Mcp { server: server.to_owned(), name: baton_text::clean(tool.name.to_string()) },
                description: tool.description.as_deref().unwrap_or_default().to_owned(),
                parameters: parameters.into(),
                repeatable: hints.flatten().any(|hint| hint),
            })?;
        }
        Ok(())
    }

    fn add(&mut self, mut tool: Offered) -> Result<(), Failure> {
        baton_text::clean_value(&mut tool.parameters);
        let name = tool.name.clone();
        match &self.0.entry(wire_name(&name)).or_insert(tool).name {
            other if *other != name => Err(Failure::permanent(format!(
                "the tools `{other}` and `{name}` would have one name for the model; rename a server or a pipeline"
            ))),
            _ => Ok(()),
        }
    }

    pub fn definitions(&self) -> Vec<Value> {
        let define = |(name, tool): (&String, &Offered)| json!({ "name": name, "description": tool.description, "parameters": tool.parameters });
        self.0.iter().map(define).collect()
    }

    pub fn resolve(&self, wire_name: &str, arguments: String) -> ToolCall {
        let tool = self.0.get(wire_name);
        ToolCall {
            tool: tool.map_or_else(|| ToolName::Unknown(wire_name.to_owned()), |tool| tool.name.clone()),
            arguments: read_arguments(arguments),
            parameters: tool.map_or(Value::Null, |tool| tool.parameters.clone()),
            repeatable: tool.is_some_and(|tool| tool.repeatable),
        }
    }
}

/// Models have many ways of writing "no arguments", and some servers encode the object twice.
fn read_arguments(written: String) -> Value {
    match json::parse_or_text(written) {
        Value::Null => json!({}),
        Value::Array(items) if items.is_empty() => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => json::parse(&text).map_or(Value::String(text), Value::Object),
        other => other,
    }
}

/// Reading turns an integer of more than 64 bits into text, which is right for an id and not for a schema's bound.
fn restore_bounds(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(restore_bounds),
        Value::Object(entries) => {
            for (key, value) in entries {
                let is_bound = matches!(&**key, "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum");
                match value.as_str().filter(|_| is_bound).and_then(|bound| bound.parse::<f64>().ok()) {
                    Some(bound) => *value = bound.into(),
                    None => restore_bounds(value),
                }
            }
        }
        _ => {}
    }
}

/// `crm.refund` is `crm__refund`. A name that must be changed further ends with a hash, which keeps it apart.
pub(super) fn wire_name(tool: &ToolName) -> String {
    let plain = match tool {
        ToolName::Mcp { server, name } => format!("{server}__{name}"),
        other => other.to_string(),
    };
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if (1..=MAX_NAME_LEN).contains(&plain.len()) && plain.chars().all(allowed) {
        return plain;
    }
    let hash = hex::encode(&Sha256::digest(&plain)[..4]);
    let stem = plain.chars().map(|c| if allowed(c) { c } else { '_' }).take(MAX_NAME_LEN - hash.len() - 1);
    format!("{}_{hash}", String::from_iter(stem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_of_a_64_bit_integer_stay_numbers_as_javascript_prints_them() {
        let mut schema: Value = json::parse(r#"{"id": {"anyOf": [{"minimum": -9223372036854776000}]}}"#).unwrap();
        restore_bounds(&mut schema);
        assert_eq!(schema["id"]["anyOf"][0]["minimum"], i64::MIN as f64);
    }
}

//! MCP servers and their tools.
//!
//! rmcp rounds an integer of more than 64 bits, and drops a message with half of a surrogate pair in it, which leaves
//! its call unanswered. So each transport passes results through [`json::mend`] first.

mod connect;
mod errors;
mod events;
mod legacy_sse;
mod program;
mod server;
mod streamable;

use std::sync::Arc;

use baton_core::call::{Failure, ToolAnswer, ToolRequest};
use baton_text::json;
use indexmap::IndexMap;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, RequestMetaObject, Tool};
use serde_json::Value;

use self::server::Server;
use crate::{
    network::{MAX_REPLY_BYTES, too_large},
    settings::McpServerSettings,
};

/// The key of `_meta` under which a server gets a call's idempotency key.
const IDEMPOTENCY_KEY: &str = "baton/idempotency-key";

/// As much as rmcp takes in one message. It may hold pictures, which are left out of the result.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(super) struct Servers(IndexMap<String, Server>);

impl Servers {
    pub fn new(settings: IndexMap<String, McpServerSettings>) -> Self {
        Self(settings.into_iter().map(|(name, settings)| (name.clone(), Server::new(&name, settings))).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub async fn tools(&self, server: &str) -> Result<Arc<[Tool]>, Failure> {
        self.server(server)?.tools().await
    }

    pub async fn call(&self, request: &ToolRequest, idempotency_key: String) -> Result<ToolAnswer, Failure> {
        let server = self.server(&request.server)?;
        let mut call = CallToolRequestParams::new(request.name.clone()).with_arguments(request.arguments.clone());
        call.meta.insert(RequestMetaObject::new()).0.0.insert(IDEMPOTENCY_KEY.into(), idempotency_key.into());
        match server.call(call).await? {
            Ok(result) => answer(&server.whom, result),
            Err(refusal) => Ok(ToolAnswer { value: refusal.message.into(), is_error: true }),
        }
    }

    fn server(&self, name: &str) -> Result<&Server, Failure> {
        let missing =
            || Failure::permanent(format!("there is no MCP server `{name}`; add it under `mcp` in baton.yaml"));
        self.0.get(name).ok_or_else(missing)
    }
}

fn answer(whom: &str, result: CallToolResult) -> Result<ToolAnswer, Failure> {
    let value = result.structured_content.unwrap_or_else(|| {
        let text = result.content.iter().map(block_text).collect::<Vec<_>>().join("\n");
        // Only a list or an object is taken for JSON: an id or a postcode stays the text that it is.
        json::parse::<Value>(&text)
            .ok()
            .filter(|value| value.is_object() || value.is_array())
            .unwrap_or(Value::String(text))
    });
    if value.to_string().len() > MAX_REPLY_BYTES {
        return Err(too_large(whom));
    }
    Ok(ToolAnswer { value, is_error: result.is_error == Some(true) })
}

fn block_text(block: &ContentBlock) -> String {
    let block = serde_json::to_value(block).unwrap_or_default();
    let text = [&block["text"], &block["resource"]["text"], &block["uri"]].into_iter().find_map(Value::as_str);
    text.map_or_else(|| format!("({} left out)", block["type"].as_str().unwrap_or("content")), str::to_owned)
}

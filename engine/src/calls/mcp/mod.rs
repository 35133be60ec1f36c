//! MCP servers. Each has one connection, made when it is first needed and again whenever it is lost.

mod connect;
mod errors;
mod legacy_sse;

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, RequestMetaObject, Tool};
use serde_json::Value;
use tokio::sync::Mutex;

use self::connect::Client;
use super::network::{MAX_REPLY_BYTES, too_large};
use super::{Failure, FailureKind, McpServerSettings, ToolAnswer, ToolRequest, json};
use crate::text;

/// Spares each model turn a listing, and still notices a server's new tools soon.
const TOOLS_KEPT_FOR: Duration = Duration::from_secs(60);

const LISTING_TIMEOUT: Duration = Duration::from_secs(20);

/// The key of `_meta` under which a server gets a call's idempotency key.
const IDEMPOTENCY_KEY: &str = "baton/idempotency-key";

pub(super) struct Servers(IndexMap<String, Server>);

struct Server {
    whom: String,
    settings: McpServerSettings,
    connection: Mutex<Option<Arc<Connection>>>,
}

struct Connection {
    client: Client,
    tools: Mutex<Option<(Instant, Arc<[Tool]>)>>,
}

impl Servers {
    pub fn new(settings: IndexMap<String, McpServerSettings>) -> Self {
        let server = |(name, settings)| {
            let whom = format!("the MCP server `{name}`");
            (name, Server { whom, settings, connection: Mutex::default() })
        };
        Self(settings.into_iter().map(server).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub async fn tools(&self, server: &str) -> Result<Arc<[Tool]>, Failure> {
        let server = self.server(server)?;
        let connection = server.connection().await?;
        let mut kept = connection.tools.lock().await;
        if let Some((_, tools)) = kept.as_ref().filter(|(listed, _)| listed.elapsed() < TOOLS_KEPT_FOR) {
            return Ok(tools.clone());
        }
        let listing = tokio::time::timeout(LISTING_TIMEOUT, connection.client.list_all_tools()).await;
        match listing.unwrap_or(Err(ServiceError::Timeout { timeout: LISTING_TIMEOUT })) {
            Ok(tools) => Ok(kept.insert((Instant::now(), tools.into())).1.clone()),
            Err(error) => Err(server.failed(&connection, &error).await),
        }
    }

    pub async fn call(&self, request: &ToolRequest, idempotency_key: String) -> Result<ToolAnswer, Failure> {
        let server = self.server(&request.server)?;
        let connection = server.connection().await?;
        let mut call = CallToolRequestParams::new(request.name.clone()).with_arguments(request.arguments.clone());
        call.meta.insert(RequestMetaObject::new()).0.0.insert(IDEMPOTENCY_KEY.into(), idempotency_key.into());
        match connection.client.peer().call_tool(call).await {
            Ok(result) => answer(&server.whom, result),
            Err(ServiceError::McpError(refusal)) if errors::is_answer(&refusal) => {
                Ok(ToolAnswer { value: text::clean(refusal.message.into_owned()).into(), is_error: true })
            }
            Err(error) => Err(server.failed(&connection, &error).await),
        }
    }

    fn server(&self, name: &str) -> Result<&Server, Failure> {
        let missing =
            || Failure::permanent(format!("there is no MCP server `{name}`; add it under `mcp` in baton.yaml"));
        self.0.get(name).ok_or_else(missing)
    }
}

impl Server {
    async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut current = self.connection.lock().await;
        if let Some(open) = current.as_ref().filter(|connection| !connection.client.is_transport_closed()) {
            return Ok(open.clone());
        }
        let client = connect::connect(&self.whom, &self.settings).await?;
        Ok(current.insert(Arc::new(Connection { client, tools: Mutex::default() })).clone())
    }

    /// Unless the server only asked us to slow down, the next call connects afresh. Calls under way carry on.
    async fn failed(&self, connection: &Arc<Connection>, error: &ServiceError) -> Failure {
        let failure = errors::of_request(&self.whom, error);
        if !matches!(failure.kind, FailureKind::NotDone { retry_after: Some(_) }) {
            self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
        }
        failure
    }
}

fn answer(whom: &str, result: CallToolResult) -> Result<ToolAnswer, Failure> {
    let mut value = result.structured_content.unwrap_or_else(|| {
        let text = result.content.iter().map(block_text).collect::<Vec<_>>().join("\n");
        // Only a list or an object is taken for JSON: an id or a postcode stays the text that it is.
        json::parse(&text).filter(|value| value.is_object() || value.is_array()).unwrap_or(Value::String(text))
    });
    if value.to_string().len() > MAX_REPLY_BYTES {
        return Err(too_large(whom));
    }
    text::clean_value(&mut value);
    Ok(ToolAnswer { value, is_error: result.is_error == Some(true) })
}

fn block_text(block: &ContentBlock) -> String {
    let block = serde_json::to_value(block).unwrap_or_default();
    let text = [&block["text"], &block["resource"]["text"], &block["uri"]].into_iter().find_map(Value::as_str);
    text.map_or_else(|| format!("({} left out)", block["type"].as_str().unwrap_or("content")), str::to_owned)
}

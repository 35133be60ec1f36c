//! A fake MCP server over streamable HTTP, with sessions, that records the calls made to it.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::{Gate, serve};

pub struct FakeTools {
    url: String,
    server: Arc<Mutex<Server>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
pub enum ToolReply {
    Text(String),
    Structured(Value),
    /// The tool reports a failure.
    Error(String),
    Held(Gate, Box<ToolReply>),
    /// The connection drops with the call unanswered, and the server forgets its sessions.
    Crash,
}

type Handler = Box<dyn FnMut(&Value) -> ToolReply + Send>;

#[derive(Default)]
struct Server {
    tools: Vec<(Value, Handler)>,
    sessions: Vec<String>,
    calls: Vec<(String, Value)>,
}

impl FakeTools {
    pub async fn start() -> Self {
        let server = Arc::<Mutex<Server>>::default();
        let (origin, task) = serve(Router::new().route("/mcp", post(handle)).with_state(server.clone()));
        Self { url: format!("{origin}/mcp"), server, _task: task }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Adds a tool. `properties` are those of its arguments' schema, and are all required.
    pub fn tool(&self, name: &str, properties: Value, reply: impl FnMut(&Value) -> ToolReply + Send + 'static) {
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        let tool = json!({ "name": name, "description": format!("The {name} tool."), "inputSchema": schema });
        self.server.lock().tools.push((tool, Box::new(reply)));
    }

    /// The name and arguments of each call so far.
    pub fn calls(&self) -> Vec<(String, Value)> {
        self.server.lock().calls.clone()
    }

    pub fn restart(&self) {
        self.server.lock().sessions.clear();
    }
}

async fn handle(State(server): State<Arc<Mutex<Server>>>, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if !header("accept").is_some_and(|types| types.contains("application/json") && types.contains("event-stream")) {
        return StatusCode::NOT_ACCEPTABLE.into_response();
    }
    let answer = |result: Value| Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }));
    let refuse = |code: i32, why: &str| {
        Json(json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": code, "message": why } }))
    };
    let method = message["method"].as_str().unwrap_or_default();
    if method == "initialize" {
        let session = Uuid::new_v4().to_string();
        server.lock().sessions.push(session.clone());
        let about = json!({ "name": "fake", "version": "1" });
        let result = json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": about });
        return ([("mcp-session-id", session)], answer(result)).into_response();
    }
    match header("mcp-session-id") {
        None => return (StatusCode::BAD_REQUEST, refuse(-32000, "No valid session ID provided")).into_response(),
        Some(id) if !server.lock().sessions.iter().any(|known| known == id) => {
            return StatusCode::NOT_FOUND.into_response();
        }
        Some(_) if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        Some(_) => {}
    }
    let parameters = &message["params"];
    let mut reply = match method {
        "tools/list" => return answer(server.lock().page(&parameters["cursor"])).into_response(),
        "tools/call" => match server.lock().call(parameters) {
            Some(reply) => reply,
            None => return refuse(-32602, "Unknown tool").into_response(),
        },
        _ => return refuse(-32601, "Method not found").into_response(),
    };
    let content = |text: String| json!([{ "type": "text", "text": text }]);
    let result = loop {
        match reply {
            ToolReply::Text(text) => break json!({ "content": content(text) }),
            ToolReply::Structured(value) => {
                break json!({ "content": content(value.to_string()), "structuredContent": value });
            }
            ToolReply::Error(text) => break json!({ "content": content(text), "isError": true }),
            ToolReply::Held(gate, then) => {
                gate.pass().await;
                reply = *then;
            }
            ToolReply::Crash => {
                server.lock().sessions.clear();
                let half = futures::stream::iter([Ok("{"), Err(io::Error::other("crashed"))]);
                return ([("content-type", "application/json")], Body::from_stream(half)).into_response();
            }
        }
    };
    answer(result).into_response()
}

impl Server {
    /// One tool a page, so that a client which ignores cursors is found out.
    fn page(&self, cursor: &Value) -> Value {
        let index = cursor.as_str().map_or(0, |cursor| cursor.parse().unwrap());
        let mut page = json!({ "tools": Vec::from_iter(self.tools.get(index).map(|(tool, _)| tool)) });
        if index + 1 < self.tools.len() {
            page["nextCursor"] = (index + 1).to_string().into();
        }
        page
    }

    fn call(&mut self, parameters: &Value) -> Option<ToolReply> {
        let (_, reply) = self.tools.iter_mut().find(|(tool, _)| tool["name"] == parameters["name"])?;
        self.calls.push((parameters["name"].as_str()?.to_owned(), parameters["arguments"].clone()));
        Some(reply(&parameters["arguments"]))
    }
}

//! A fake MCP server over streamable HTTP, of either generation of the protocol, that records the calls made to it.

use std::{io, sync::Arc};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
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
    /// Structured content as it is written here, which may be more than a `Value` can hold.
    Verbatim(&'static str),
    /// The tool asks for input, as only the generation without sessions can.
    Question,
    /// The tool reports a failure.
    Error(String),
    Held(Gate, Box<ToolReply>),
    /// The connection drops with the call unanswered, and the server forgets its sessions.
    Crash,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ToolHabits {
    /// Speaks only the generation of 2026-07-28, which has no `initialize` and no sessions.
    pub stateless: bool,
    /// Sends a tool's result as a stream of events.
    pub streams: bool,
    /// Has sessions, and fails every request from the first `server/discover` until it is restarted.
    pub dies_of_discover: bool,
    /// The version that it answers `initialize` with. Default: the latest that has one.
    pub version: Option<&'static str>,
}

const WITH_SESSIONS: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";

type Handler = Box<dyn FnMut(&Value) -> ToolReply + Send>;

#[derive(Default)]
struct Server {
    habits: ToolHabits,
    tools: Vec<(Value, Handler)>,
    sessions: Vec<String>,
    calls: Vec<(String, Value)>,
    is_dead: bool,
}

impl FakeTools {
    pub async fn start() -> Self {
        Self::with(ToolHabits::default()).await
    }

    pub async fn with(habits: ToolHabits) -> Self {
        let server = Arc::new(Mutex::new(Server { habits, ..Server::default() }));
        let (origin, task) = serve(Router::new().route("/mcp", post(handle)).with_state(server.clone()));
        Self { url: format!("{origin}/mcp"), server, _task: task }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Adds or replaces a tool. `properties` are those of its arguments' schema, and are all required.
    pub fn tool(&self, name: &str, properties: Value, reply: impl FnMut(&Value) -> ToolReply + Send + 'static) {
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        let tool = json!({ "name": name, "description": format!("The {name} tool."), "inputSchema": schema });
        let tools = &mut self.server.lock().tools;
        tools.retain(|(known, _)| known["name"] != name);
        tools.push((tool, Box::new(reply)));
    }

    /// The name and arguments of each call so far.
    pub fn calls(&self) -> Vec<(String, Value)> {
        self.server.lock().calls.clone()
    }

    pub fn restart(&self) {
        let mut server = self.server.lock();
        server.sessions.clear();
        server.is_dead = false;
    }
}

async fn handle(State(server): State<Arc<Mutex<Server>>>, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    let habits = server.lock().habits;
    let request = Request { habits, headers, message };
    if !["application/json", "text/event-stream"].iter().all(|kind| request.header("accept").contains(kind)) {
        return StatusCode::NOT_ACCEPTABLE.into_response();
    }
    server.lock().is_dead |= habits.dies_of_discover && request.method() == "server/discover";
    if server.lock().is_dead {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    }
    let early =
        if habits.stateless { request.vet_stateless() } else { request.vet_session(&mut server.lock().sessions) };
    if let Some(response) = early {
        return response;
    }
    let parameters = &request.message["params"];
    let mut reply = match request.method() {
        _ if request.message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        "tools/list" => return request.answer(server.lock().page(&parameters["cursor"])),
        "tools/call" if habits.stateless && !server.lock().has_parameter_headers(&request) => {
            return request.refuse(StatusCode::BAD_REQUEST, -32020, "An Mcp-Param header is missing or does not match");
        }
        "tools/call" => match server.lock().call(parameters) {
            Some(reply) => reply,
            None => return request.refuse(StatusCode::OK, -32602, "Unknown tool"),
        },
        _ => return request.refuse(StatusCode::OK, -32601, "Method not found"),
    };
    let content = |text: String| json!([{ "type": "text", "text": text }]);
    loop {
        break match reply {
            ToolReply::Text(text) => request.answer(json!({ "content": content(text) })),
            ToolReply::Structured(value) => {
                request.answer(json!({ "content": content(value.to_string()), "structuredContent": value }))
            }
            ToolReply::Verbatim(written) => {
                let body = request.result(json!({ "content": [], "structuredContent": "HERE" }));
                request.send(body.replace(r#""HERE""#, written))
            }
            ToolReply::Question => request.answer(json!({ "resultType": "input_required", "requestState": "asked" })),
            ToolReply::Error(text) => request.answer(json!({ "content": content(text), "isError": true })),
            ToolReply::Held(gate, then) => {
                gate.pass().await;
                reply = *then;
                continue;
            }
            ToolReply::Crash => {
                server.lock().sessions.clear();
                let half = futures::stream::iter([Ok("{"), Err(io::Error::other("crashed"))]);
                ([("content-type", "application/json")], Body::from_stream(half)).into_response()
            }
        };
    }
}

struct Request {
    habits: ToolHabits,
    headers: HeaderMap,
    message: Value,
}

impl Request {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    /// The response to a greeting, or to a request that breaks the rules.
    fn vet_session(&self, sessions: &mut Vec<String>) -> Option<Response> {
        let version = self.habits.version.unwrap_or(WITH_SESSIONS);
        if self.method() == "initialize" {
            let session = Uuid::new_v4().to_string();
            sessions.push(session.clone());
            let about = json!({ "name": "fake", "version": "1" });
            let result = json!({ "protocolVersion": version, "capabilities": { "tools": {} }, "serverInfo": about });
            return Some(([("mcp-session-id", session)], self.answer(result)).into_response());
        }
        match self.header("mcp-session-id") {
            "" => Some(self.refuse(StatusCode::BAD_REQUEST, -32000, "No valid session ID provided")),
            id if !sessions.iter().any(|known| known == id) => Some(StatusCode::NOT_FOUND.into_response()),
            _ if self.header("mcp-protocol-version") != version => Some(StatusCode::BAD_REQUEST.into_response()),
            _ => None,
        }
    }

    /// As [`Self::vet_session`]. Each request says in its headers, and again in its body, what it is.
    fn vet_stateless(&self) -> Option<Response> {
        let parameters = &self.message["params"];
        let agrees = parameters["_meta"]["io.modelcontextprotocol/protocolVersion"] == STATELESS
            && self.header("mcp-protocol-version") == STATELESS
            && self.header("mcp-method") == self.method()
            && self.header("mcp-name") == parameters["name"].as_str().unwrap_or_default();
        if !agrees {
            return Some(self.refuse(StatusCode::BAD_REQUEST, -32600, "The headers do not match the body"));
        }
        let about = json!({ "supportedVersions": [STATELESS], "capabilities": { "tools": {} } });
        (self.method() == "server/discover").then(|| self.answer(about))
    }

    fn result(&self, mut result: Value) -> String {
        if self.habits.stateless && result["resultType"].is_null() {
            result["resultType"] = "complete".into();
            if self.method() != "tools/call" {
                (result["ttlMs"], result["cacheScope"]) = (60_000.into(), "private".into());
            }
        }
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "result": result }).to_string()
    }

    fn answer(&self, result: Value) -> Response {
        self.send(self.result(result))
    }

    fn send(&self, body: String) -> Response {
        match self.habits.streams && self.method() == "tools/call" {
            true => ([("content-type", "text/event-stream")], format!(": working\n\ndata: {body}\n\n")).into_response(),
            false => ([("content-type", "application/json")], body).into_response(),
        }
    }

    fn refuse(&self, status: StatusCode, code: i32, why: &str) -> Response {
        let error = json!({ "code": code, "message": why });
        (status, Json(json!({ "jsonrpc": "2.0", "id": self.message["id"], "error": error }))).into_response()
    }
}

impl Server {
    /// One tool a page, and the first cursor is empty, so that a client which gives up early is found out.
    fn page(&self, cursor: &Value) -> Value {
        let index = cursor.as_str().map_or(0, |cursor| cursor.len() + 1);
        let mut page = json!({ "tools": Vec::from_iter(self.tools.get(index).map(|(tool, _)| tool)) });
        if index + 1 < self.tools.len() {
            page["nextCursor"] = "+".repeat(index).into();
        }
        page
    }

    /// An argument whose schema has `x-mcp-header` must be repeated in that header.
    fn has_parameter_headers(&self, request: &Request) -> bool {
        let parameters = &request.message["params"];
        let tool = self.tools.iter().find(|(tool, _)| tool["name"] == parameters["name"]);
        let properties = tool.and_then(|(tool, _)| tool["inputSchema"]["properties"].as_object());
        properties.into_iter().flatten().all(|(name, schema)| match schema["x-mcp-header"].as_str() {
            Some(header) => parameters["arguments"][name] == request.header(&format!("mcp-param-{header}")),
            None => true,
        })
    }

    fn call(&mut self, parameters: &Value) -> Option<ToolReply> {
        let (_, reply) = self.tools.iter_mut().find(|(tool, _)| tool["name"] == parameters["name"])?;
        self.calls.push((parameters["name"].as_str()?.to_owned(), parameters["arguments"].clone()));
        Some(reply(&parameters["arguments"]))
    }
}

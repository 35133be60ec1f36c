//! A fake model server that answers from a script, and refuses what the real ones refuse.
//!
//! ```ignore
//! let model = FakeModel::start().await;          // put `model.config()` in baton.yaml
//! let gate = Gate::default();
//! model.will(Reply::text("Hello there").held(&gate));
//! gate.reached().await;                          // the request is in, and unanswered
//! gate.open();
//! assert_eq!(model.request(0).await.last_user_text(), "Hi");
//! ```

mod counting;
mod embeddings;
mod reply;
mod responses;
mod rules;
mod signing;
mod tool_server;
mod transcription;
mod wire;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::HeaderMap,
    response::Response,
    routing::{get, post},
};
use parking_lot::Mutex;
pub use reply::{Gate, Reply};
use serde_json::{Value, json};
pub use signing::PRIVATE;
use tokio::{net::TcpSocket, sync::watch};
use tokio_util::task::AbortOnDropHandle;
pub use tool_server::{FakeTools, ToolHabits, ToolReply};

pub const API_KEY: &str = "sk-fake-4c1f9e27b8d35a60";
pub const MODEL: &str = "fake-1";

/// Long enough for a debug build on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Whose habits the server has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    #[default]
    OpenAi,
    Ollama,
    LlamaCpp,
    Vllm,
    Gemini,
    DeepSeek,
    OpenRouter,
    Claude,
}

/// Where a model takes tools.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ToolsOn {
    #[default]
    EitherApi,
    /// On chat completions too, but only with `reasoning_effort: none`.
    ResponsesOrWithoutReasoning,
    Responses,
}

/// How the start of a request is counted when the last request had it too.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Caching {
    #[default]
    None,
    CountedApart,
    Uncounted,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    pub dialect: Dialect,
    /// Refuses pictures.
    pub blind: bool,
    /// Refuses `max_tokens` and `temperature`, as OpenAI's reasoning models do.
    pub reasoning: bool,
    /// Refuses a request whose messages take more bytes than this, unless it is Ollama.
    pub context_bytes: Option<usize>,
    pub tools_on: ToolsOn,
    /// Behind a gateway that passes on chat completions alone, and not who answered.
    pub proxied: bool,
    /// Spent before each answer, out of its cap.
    pub reasoning_tokens: u64,
    /// Default: 4.
    pub bytes_per_token: Option<usize>,
    pub caching: Caching,
    /// Reports no usage.
    pub uncounted: bool,
    pub shutdown_date: Option<&'static str>,
}

pub struct FakeModel {
    base_url: String,
    script: Arc<Script>,
    _server: AbortOnDropHandle<()>,
}

type Fallback = Arc<dyn Fn(&ModelCall) -> Reply + Send + Sync>;

#[derive(Default)]
struct Script {
    habits: Habits,
    replies: Mutex<VecDeque<Reply>>,
    fallback: Mutex<Option<Fallback>>,
    calls: watch::Sender<Vec<ModelCall>>,
    refusals: Mutex<Vec<String>>,
    embedded: Mutex<Vec<String>>,
}

impl FakeModel {
    pub async fn start() -> Self {
        Self::with(Habits::default()).await
    }

    pub async fn with(habits: Habits) -> Self {
        let script = Arc::new(Script { habits, ..Script::default() });
        let routes = Router::new().route("/v1/chat/completions", post(complete)).route("/v1/models", get(models));
        let routes = routes
            .route("/v1/audio/transcriptions", post(transcription::transcribe))
            .route("/v1/embeddings", post(embeddings::embed));
        let routes = match habits.dialect {
            Dialect::OpenAi if !habits.proxied => routes.route("/v1/responses", post(create_response)),
            Dialect::Ollama if !habits.proxied => routes.route("/api/ps", get(running_models)),
            _ => routes,
        };
        let routes = routes.layer(DefaultBodyLimit::disable()).with_state(script.clone());
        let (origin, server) = serve(routes);
        Self { base_url: format!("{origin}/v1"), script, _server: server }
    }

    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// The line of `baton.yaml` that makes this the default provider.
    pub fn config(&self) -> String {
        format!("providers: {{ default: {{ base_url: '{}', api_key: {API_KEY}, model: {MODEL} }} }}\n", self.base_url)
    }

    /// Queues the reply to one request.
    pub fn will(&self, reply: Reply) -> &Self {
        self.script.replies.lock().push_back(reply);
        self
    }

    /// Answers whenever the queue is empty, given as much of the request as the model reads. Without it, such a request is refused.
    pub fn always(&self, reply: impl Fn(&ModelCall) -> Reply + Send + Sync + 'static) {
        *self.script.fallback.lock() = Some(Arc::new(reply));
    }

    /// The valid requests so far.
    pub fn requests(&self) -> Vec<ModelCall> {
        self.script.calls.borrow().clone()
    }

    /// Waits for a valid request, counting from 0.
    pub async fn request(&self, index: usize) -> ModelCall {
        let mut calls = self.script.calls.subscribe();
        match tokio::time::timeout(PATIENCE, calls.wait_for(|calls| calls.len() > index)).await {
            Ok(Ok(calls)) => calls[index].clone(),
            _ => panic!("the model never got request {index}; it refused {:?}", self.refusals()),
        }
    }

    /// Each text that it has given a vector for.
    pub fn embedded(&self) -> Vec<String> {
        self.script.embedded.lock().clone()
    }

    /// Why each invalid or unscripted request was refused.
    pub fn refusals(&self) -> Vec<String> {
        self.script.refusals.lock().clone()
    }
}

/// The body of one request, as a chat completion. One to the Responses API has its own body under `responses`.
#[derive(Clone, Debug)]
pub struct ModelCall(pub Value);

impl ModelCall {
    pub fn messages(&self) -> &[Value] {
        items(&self.0["messages"])
    }

    /// Each message but the system's, as `role: text`.
    pub fn dialogue(&self) -> Vec<String> {
        let spoken = self.messages().iter().filter(|message| message["role"] != "system");
        spoken.map(|message| format!("{}: {}", message["role"].as_str().unwrap_or_default(), text(message))).collect()
    }

    pub fn system(&self) -> String {
        self.texts_of("system").join("\n")
    }

    pub fn last_user_text(&self) -> String {
        self.texts_of("user").pop().unwrap_or_default()
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.texts_of("tool")
    }

    pub fn tool_names(&self) -> Vec<&str> {
        items(&self.0["tools"]).iter().filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    /// The pictures' `data:` URLs.
    pub fn images(&self) -> Vec<&str> {
        let parts = self.messages().iter().flat_map(|message| items(&message["content"]));
        parts.filter_map(|part| part["image_url"]["url"].as_str()).collect()
    }

    /// Null when text was asked for.
    pub fn schema(&self) -> &Value {
        &self.0["response_format"]["json_schema"]["schema"]
    }

    pub fn is_response(&self) -> bool {
        self.0["responses"].is_object()
    }

    pub fn is_streamed(&self) -> bool {
        self.0["stream"] == true
    }

    fn texts_of(&self, role: &str) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == role).map(text).collect()
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        parts => items(parts).iter().filter_map(|part| part["text"].as_str()).collect(),
    }
}

/// Serves `routes` on loopback until the handle is dropped, and gives the origin.
pub fn serve(routes: Router) -> (String, AbortOnDropHandle<()>) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    // A thousand calls may connect at once.
    let listener = socket.listen(4096).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    (origin, AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, routes).await.unwrap() })))
}

async fn complete(State(script): State<Arc<Script>>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    script.answer(&headers, ModelCall(body)).await.unwrap_or_else(|refusal| script.refuse(refusal))
}

async fn create_response(State(script): State<Arc<Script>>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let is_streamed = body["stream"] == true;
    let answer = async { script.answer(&headers, responses::restate(body)?).await };
    answer.await.unwrap_or_else(|refusal| {
        script.refusals.lock().push(refusal.message.clone());
        responses::refuse(&script.habits, &refusal, is_streamed)
    })
}

async fn models(State(script): State<Arc<Script>>, headers: HeaderMap) -> Result<Json<Value>, Response> {
    rules::authorize(&script.habits, &headers).map_err(|refusal| script.refuse(refusal))?;
    let id = if script.habits.dialect == Dialect::Gemini { format!("models/{MODEL}") } else { MODEL.into() };
    let model = json!({ "id": id, "object": "model", "shutdown_date": script.habits.shutdown_date });
    Ok(Json(json!({ "object": "list", "data": [model] })))
}

async fn running_models(State(script): State<Arc<Script>>) -> Json<Value> {
    let window = counting::tokens(&script.habits, script.habits.context_bytes.unwrap_or(1 << 20));
    Json(json!({ "models": [{ "name": format!("{MODEL}:latest"), "context_length": window }] }))
}

impl Script {
    async fn answer(&self, headers: &HeaderMap, call: ModelCall) -> Result<Response, rules::Refusal> {
        let habits = &self.habits;
        rules::authorize(habits, headers)?;
        rules::check(habits, &call)?;
        let previous = self.calls.borrow().last().cloned();
        let queued = self.replies.lock().pop_front();
        self.calls.send_modify(|calls| calls.push(call.clone()));

        let (call, fallback) = (counting::as_read(habits, call), self.fallback.lock().clone());
        let reply = queued.or_else(|| fallback.map(|reply| reply(&call)));
        let reply = reply.ok_or_else(|| rules::Refusal::invalid("the test scripted no reply to this request"))?;
        let mut reply = counting::within_cap(habits, &call, reply);
        if let Some((gate, _)) = reply.gate.take_if(|(_, words)| *words == 0 || !call.is_streamed()) {
            gate.pass().await;
        }
        let usage = counting::usage(habits, &call, previous.as_ref(), &reply);
        Ok(match &reply.error {
            Some(refusal) => wire::error(habits.dialect, refusal),
            None if call.is_response() => responses::respond(reply, &call, &usage),
            None => wire::respond(reply, &call, habits, &usage),
        })
    }

    fn refuse(&self, refusal: rules::Refusal) -> Response {
        self.refusals.lock().push(refusal.message.clone());
        wire::error(self.habits.dialect, &refusal)
    }
}

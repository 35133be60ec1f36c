//! A call as the trace keeps it, for a step's page and for replays. It holds no secret, no reasoning and no copy of the
//! transcript. It is stored as JSON, so its names are fixed.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Answer, Exchange, Failure, History, HttpRequest, ModelRequest, NodeRequest, Passage, Request, Search, ToolOffer,
};
use crate::{ids, limits, masking::Mask};

/// The key of what stands for a value that was too large to keep.
const TOO_LARGE: &str = "(too large to keep)";
const START_CHARACTERS: usize = 2_000;
/// More than fits most models.
const PROMPT_CHARACTERS: usize = 256 << 10;
/// The value of a header with one of these in its name is not kept, wherever it came from.
const CREDENTIALS: [&str; 6] = ["auth", "cookie", "key", "password", "secret", "token"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRecord {
    pub request: RecordedRequest,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Answer(Answer),
    Failure(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordedRequest {
    Model(Box<RecordedPrompt>),
    Http {
        method: String,
        url: String,
        headers: IndexMap<String, String>,
        body: Value,
    },
    Tool {
        name: String,
        arguments: Value,
    },
    Node(NodeRequest),
    /// A digest of the script and the state that it saw.
    Code(Uuid),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedPrompt {
    /// Without its passages, which are those of the step's first search.
    #[serde(flatten)]
    pub request: ModelRequest,
    /// The conversation as it stood: the messages after the first number, up to the second.
    pub span: (i64, i64),
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masks: Vec<Mask>,
    /// It is the step's previous request again, with only what was added to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

impl RecordedRequest {
    /// `None` for a script that gives the same whenever it runs.
    pub fn of(request: &Request, span: (i64, i64), masks: &[Mask], is_retry: bool) -> Option<Self> {
        Some(match request {
            Request::Model(request) => Self::Model(Box::new(RecordedPrompt::of(request, span, masks, is_retry))),
            Request::Http(request) => Self::of_http(request),
            Request::Tool(request) => Self::Tool {
                name: format!("{}.{}", request.server, request.name),
                arguments: bounded(request.arguments.clone().into()),
            },
            Request::Node(request) => Self::Node(request.clone()),
            Request::Code(job) if job.code.contains("Date") || job.code.contains("random") => {
                Self::Code(ids::derive(&[&job.code, &json!(job.bb).to_string()]))
            }
            Request::Code(_) => return None,
        })
    }

    fn of_http(request: &HttpRequest) -> Self {
        let (url, rendered) = request.render_without_secrets(&IndexMap::new()).ok().unzip();
        let header = |name: &String| {
            let is_credential = CREDENTIALS.iter().any(|word| name.to_lowercase().contains(word));
            let value = rendered.as_ref().and_then(|all| all.get(name)).filter(|_| !is_credential);
            (name.clone(), value.map_or("[secret]".into(), |it| String::from_utf8_lossy(it.as_bytes()).into_owned()))
        };
        let body = request.json.clone().or_else(|| Some(request.body.as_ref()?.text.as_str().into()));
        Self::Http {
            method: request.method.clone(),
            url: url.map_or_else(|| request.url.clone(), String::from),
            headers: request.headers.keys().map(header).collect(),
            body: bounded(body.unwrap_or_default()),
        }
    }

    /// In one line, which is the same for two calls only if they ask for the same.
    pub fn line(&self) -> String {
        let line = match self {
            Self::Model(_) => "a model's turn".into(),
            Self::Http { method, url, headers, body } => {
                let headers = String::from_iter(headers.iter().map(|(name, value)| format!("[{name}: {value}] ")));
                format!("{method} {url} {headers}{}", baton_text::plain(body))
            }
            Self::Tool { name, arguments } => format!("{name} {arguments}"),
            Self::Node(request) => format!("{} {}", request.kind, request.arguments),
            Self::Code(digest) => format!("script {digest}"),
        };
        line.trim_end().to_owned()
    }

    pub fn is_search(&self) -> bool {
        matches!(self, Self::Node(request) if request.kind == Search::KIND)
    }
}

impl RecordedPrompt {
    fn of(request: &ModelRequest, span: (i64, i64), masks: &[Mask], is_retry: bool) -> Self {
        let mut exchanges = request.exchanges.clone();
        for exchange in &mut exchanges {
            if let Exchange::Tools { replay, .. } = exchange {
                *replay = None;
            }
        }
        if let Some(last) = exchanges.pop_if(|_| !is_retry) {
            let request = ModelRequest { exchanges: vec![last], ..ModelRequest::default() };
            return Self { request, span, masks: Vec::new(), continues: true };
        }
        let mut request = ModelRequest { exchanges, passages: String::new(), stream: false, ..request.clone() };
        let own_messages =
            if let History::Rewritten(messages) = &mut request.history { &mut **messages } else { &mut [] };
        let texts = own_messages.iter_mut().map(|message| &mut message.content);
        for text in texts.chain([&mut request.system, &mut request.question]).filter(|it| it.len() > PROMPT_CHARACTERS)
        {
            *text = baton_text::shorten(text, PROMPT_CHARACTERS);
        }
        for tool in &mut request.tools {
            if let ToolOffer::Pipeline { parameters, .. } = tool {
                parameters.take();
            }
        }
        let masks = if matches!(request.history, History::Transcript) { masks.to_vec() } else { Vec::new() };
        Self { request, span, masks, continues: false }
    }
}

impl CallRecord {
    pub fn new(request: RecordedRequest, outcome: &Result<Answer, Failure>, ms: u64) -> Self {
        let mut answer = match outcome.clone() {
            Ok(answer) => answer,
            Err(failure) => return Self { request, outcome: Outcome::Failure(failure), ms },
        };

        answer.values().into_iter().for_each(|value| *value = bounded(value.take()));
        Self { request, outcome: Outcome::Answer(answer), ms }
    }

    /// `None` if the answer was too large to keep.
    pub fn result(&self) -> Option<Result<Answer, Failure>> {
        match self.outcome.clone() {
            Outcome::Answer(mut it) => it.values().iter().all(|value| value.get(TOO_LARGE).is_none()).then_some(Ok(it)),
            Outcome::Failure(failure) => Some(Err(failure)),
        }
    }

    /// About its size, where that can be large.
    pub(crate) fn bytes(&self) -> usize {
        let size = |value| limits::weigh(value, usize::MAX).unwrap_or_default();
        let request = match &self.request {
            RecordedRequest::Model(prompt) => prompt.request.system.len() + prompt.request.question.len(),
            RecordedRequest::Http { body: value, .. } | RecordedRequest::Tool { arguments: value, .. } => size(value),
            _ => 0,
        };
        match &self.outcome {
            Outcome::Answer(Answer::Http(answer)) => request + size(&answer.body),
            Outcome::Answer(Answer::Tool(answer)) => request + size(&answer.value),
            _ => request,
        }
    }

    /// What it found, if it is a search.
    pub fn passages(&self) -> Option<Vec<Passage>> {
        match &self.outcome {
            Outcome::Answer(Answer::Node(found)) if self.request.is_search() => Vec::deserialize(found).ok(),
            _ => None,
        }
    }
}

impl Answer {
    /// The parts that come from outside, and can have any size and depth.
    fn values(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Code(finished) => finished.writes.values_mut().collect(),
            Self::Model(answer) => answer.tool_calls.iter_mut().map(|call| &mut call.arguments).collect(),
            Self::Tool(answer) => vec![&mut answer.value],
            Self::Http(answer) => vec![&mut answer.body],
            Self::Node(value) => vec![value],
        }
    }
}

/// `value`, or else its digest and its start.
fn bounded(value: Value) -> Value {
    if limits::weigh(&value, limits::VALUE_DEPTH).is_some_and(|bytes| bytes <= limits::RECORDED_BYTES) {
        return value;
    }
    let text = baton_text::plain(&value);
    json!({ TOO_LARGE: ids::derive(&[&text]), "start": baton_text::shorten(&text, START_CHARACTERS) })
}

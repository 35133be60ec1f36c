//! Calls and their answers, as plain data. Requests are stored, so their names are part of the database's format, and
//! they hold neither a secret nor a copy of the transcript.

use std::{fmt, ops::AddAssign};

use baton_expr::javascript;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::ProviderState;
use crate::{
    chat::{self, Attachment, Author, Message},
    masking::{self, Line, Mask},
};

#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Code(javascript::Job),
    Model(ModelRequest),
    Tool(ToolRequest),
    Http(HttpRequest),
    Node(NodeRequest),
}

/// A call that the node's own `Behaviour::perform` makes.
#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct NodeRequest {
    pub kind: String,
    pub arguments: Value,
}

impl Request {
    /// Stands for the server that it goes to. That of an HTTP request is told by how its pipeline writes the address.
    pub fn service(&self) -> Uuid {
        let (kind, name) = match self {
            Self::Code(_) => ("code", ""),
            Self::Model(request) => ("model", request.provider.as_deref().unwrap_or_default()),
            Self::Tool(request) => ("tool", &*request.server),
            Self::Node(request) => ("node", &*request.kind),
            Self::Http(HttpRequest { url, .. }) => {
                let host_onwards = url.split_once("://").map_or(&**url, |(_, rest)| rest);
                ("http", host_onwards.split(['/', '?']).next().unwrap_or_default())
            }
        };
        crate::ids::derive(&[kind, name])
    }
}

#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Code(javascript::Finished),
    Model(ModelAnswer),
    Tool(ToolAnswer),
    Http(HttpAnswer),
    Node(Value),
}

impl Answer {
    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Model(answer) => Some(answer.usage),
            Self::Code(_) | Self::Tool(_) | Self::Http(_) | Self::Node(_) => None,
        }
    }
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
    }
}

/// One message of a conversation.
#[derive(Serialize, Deserialize, Clone, Debug, Default)]
pub struct PromptMessage {
    pub from_user: bool,
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// It holds the text of a file, and so may be cut to fit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_document: bool,
}

impl PromptMessage {
    /// A transcript as a model is shown it.
    pub fn from_transcript(mut messages: Vec<Message>, masks: &[Mask]) -> Vec<Self> {
        let lines = messages.iter_mut().flat_map(|message| {
            let user_seq = (message.author == Author::User).then_some(message.seq);
            let names = message.attachments.iter_mut().flat_map(|file| file.text.iter_mut().chain([&mut file.name]));
            message.reply_to.iter_mut().chain(names).chain([&mut message.text]).map(move |text| Line { user_seq, text })
        });
        masking::mask_lines(masks, &mut lines.collect::<Vec<_>>());
        let said = messages.into_iter().flat_map(|message| {
            let from_user = message.author == Author::User;
            let is_document = from_user && chat::has_documents(&message.attachments);
            let extras = message.extras().map(|content| Self { from_user, content, images: Vec::new(), is_document });
            let images = if from_user { Image::among(&message.attachments) } else { Vec::new() };
            extras.into_iter().chain([Self { from_user, images, content: message.text, is_document: false }])
        });
        said.collect()
    }
}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct Image {
    pub id: Uuid,
    pub media_type: String,
    /// In bytes, or 0 in a call that 0.1.0 stored.
    #[serde(default)]
    pub size: u64,
}

impl Image {
    /// Those that a model can be shown.
    pub fn among(attachments: &[Attachment]) -> Vec<Self> {
        let images = attachments.iter().filter(|file| file.is_kept_image());
        images.map(|file| Self { id: file.id, media_type: file.media_type.clone(), size: file.size }).collect()
    }
}

/// One turn of a model. It is shown `system`, then `history`, then `question`, then `exchanges`.
#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(default)]
pub struct ModelRequest {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub system: String,
    pub history: History,
    /// From a knowledge base. They go just before the latest words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub passages: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub question: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Exchange>,
    /// The JSON Schema of the answer; none asks for text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolOffer>,
    /// Whether the user watches the answer being written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stream: bool,
}

/// What a model sees of the conversation.
#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(rename_all = "snake_case")]
pub enum History {
    #[default]
    Hidden,
    /// Only the pictures that came with the user's latest words.
    LatestImages,
    Transcript,
    /// The run has written its own `messages`.
    Rewritten(Vec<PromptMessage>),
}

impl History {
    /// Keeps the cost of a turn flat, however long the conversation.
    pub const MAX_MESSAGES: usize = 60;

    pub fn rewritten(mut messages: Vec<PromptMessage>) -> Self {
        Self::Rewritten(messages.split_off(messages.len().saturating_sub(Self::MAX_MESSAGES)))
    }
}

/// An earlier turn of this node, and what came of it.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(rename_all = "snake_case")]
pub enum Exchange {
    /// Each call is paired with its result, so no request can hold one without the other.
    Tools {
        text: String,
        results: Vec<(ToolCall, String)>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<ProviderState>,
    },
    Correction {
        answer: String,
        complaint: String,
    },
}

#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(rename_all = "snake_case")]
pub enum ToolOffer {
    /// One tool of an MCP server, or all of them.
    Mcp {
        server: String,
        name: Option<String>,
    },
    Pipeline {
        name: String,
        description: String,
        parameters: Value,
    },
    /// Of the node's knowledge bases.
    Search,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum ToolName {
    Mcp {
        server: String,
        name: String,
    },
    Pipeline(String),
    Search,
    /// The model made this name up.
    Unknown(String),
}

impl fmt::Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mcp { server, name } => write!(f, "{server}.{name}"),
            Self::Pipeline(name) | Self::Unknown(name) => f.write_str(name),
            Self::Search => f.write_str("search_documents"),
        }
    }
}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct ToolCall {
    pub tool: ToolName,
    /// An object, or else whatever the model wrote, as a string.
    pub arguments: Value,
    /// The JSON Schema that the arguments must fit.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub parameters: Value,
    /// The server declares that calling it twice does no more than calling it once.
    #[serde(default)]
    pub repeatable: bool,
}

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(default)]
pub struct ModelAnswer {
    /// The one that was asked.
    pub model: String,
    /// The request did not fit that model, so older messages or the ends of long texts were left out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_shown_less: bool,
    /// Without the model's reasoning.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    pub ending: Ending,
    pub usage: Usage,
    /// What must go back with the results of `tool_calls`.
    #[serde(skip)]
    pub replay: Option<ProviderState>,
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Complete,
    /// It ran out of tokens.
    CutShort,
    Refused,
}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct ToolRequest {
    pub server: String,
    pub name: String,
    pub arguments: Map<String, Value>,
}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct ToolAnswer {
    /// The structured result if there is one, else the text.
    pub value: Value,
    /// The tool ran, or was asked to, and reports a failure.
    pub is_error: bool,
}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct HttpRequest {
    pub method: String,
    /// A template, like each header: they are rendered as the request leaves, when secrets are at hand.
    pub url: String,
    pub headers: IndexMap<String, String>,
    /// The state that those templates read.
    pub values: Map<String, Value>,
    pub json: Option<Value>,
    /// In place of `json`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<HttpBody>,
}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct HttpBody {
    pub text: String,
    /// Unless a header gives another.
    pub media_type: String,
}

/// A reply with a 2xx status; any other is a [`Failure`](super::Failure).
#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct HttpAnswer {
    /// Parsed if it is JSON, else the text, or else the attachment that it is kept as; null if there is none.
    pub body: Value,
}

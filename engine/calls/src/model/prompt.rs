//! What a model is shown, trimmed to fit its context and still valid.
//!
//! The strictest chat templates want the user to speak first and last, and the two sides to alternate.

use std::collections::HashSet;

use baton_core::call::{Exchange, ModelRequest, ProviderState, ToolOffer};
use serde_json::{Value, json};

use super::{
    capabilities::Capabilities,
    history::Line,
    tools::{Toolbox, wire_name},
};

const FILE_CUT: &str = "\n(The rest of the file does not fit, and you have not seen it.)";
const MESSAGE_TOKENS: usize = 4;
const IMAGE_TOKENS: usize = 800;

/// What is left of a tool's result when there is no room: enough to see what it was.
const MIN_RESULT_CHARS: usize = 200;

const OPENING: &str = "(The conversation begins.)";
const CUE: &str = "(Carry out your instructions now.)";
const UNSEEN_IMAGE: &str = "(A picture that you cannot see.)";

pub(super) struct Prompt<'a> {
    pub request: &'a ModelRequest,
    pub model: &'a str,
    pub history: Vec<Line>,
    pub tools: Toolbox,
}

/// A prompt as one server takes it, in terms that both APIs share.
#[derive(Clone)]
pub(super) struct Fitted<'a> {
    pub model: &'a str,
    pub system: String,
    pub messages: Vec<Message<'a>>,
    pub tools: Vec<Value>,
    /// The one that the server is to enforce.
    pub schema: Option<&'a Value>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub stream: bool,
    /// Its estimated size.
    pub tokens: usize,
    /// Older messages or the end of a file have been left out.
    pub is_cut: bool,
}

#[derive(Clone)]
pub(super) enum Message<'a> {
    /// Each picture is a `data:` URL.
    User {
        text: String,
        images: Vec<String>,
    },
    Assistant(String),
    Tools(ToolTurn<'a>),
}

#[derive(Clone)]
pub(super) struct ToolTurn<'a> {
    pub text: &'a str,
    pub calls: Vec<Called>,
    pub replay: Option<&'a ProviderState>,
}

#[derive(Clone)]
pub(super) struct Called {
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub result: String,
}

impl Fitted<'_> {
    /// The schema as both APIs describe it.
    pub fn format(&self) -> Option<Value> {
        self.schema.map(|schema| json!({ "name": "answer", "strict": is_strict(schema), "schema": schema }))
    }

    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::User { images, .. } if !images.is_empty()))
    }

    pub fn replays(&self) -> impl Iterator<Item = &ProviderState> {
        self.messages.iter().filter_map(|message| if let Message::Tools(turn) = message { turn.replay } else { None })
    }

    /// The instructions, and all that was said or that a tool gave.
    pub fn texts(&self) -> Vec<&str> {
        let mut texts = vec![&*self.system];
        for message in &self.messages {
            match message {
                Message::User { text, .. } | Message::Assistant(text) => texts.push(text),
                Message::Tools(turn) => texts.extend(turn.calls.iter().map(|call| &*call.result).chain([turn.text])),
            }
        }
        texts
    }
}

/// No tokenizer fits every model. This errs on the high side for most scripts.
pub(super) fn estimate_tokens(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 3 }).sum::<usize>().div_ceil(3)
}

/// Counts what has gone into the request.
struct Room {
    limit: usize,
    used: usize,
}

impl Room {
    fn left(&self) -> usize {
        self.limit.saturating_sub(self.used)
    }

    fn take(&mut self, text: &str) {
        self.used += MESSAGE_TOKENS + estimate_tokens(text);
    }
}

impl<'a> Prompt<'a> {
    /// Room goes first to the instructions and the latest words, then to tools' results, then to older history.
    pub fn fit(&self, fit: &Capabilities) -> Fitted<'a> {
        let request = self.request;
        let mut room = Room { limit: fit.context_tokens, used: 0 };
        let can_do_without = matches!(request.tools[..], [ToolOffer::Search]) && !fit.tools;
        let (system, tools) = (self.system(), if can_do_without { Vec::new() } else { self.tools.definitions() });
        room.take(&system);
        tools.iter().for_each(|tool| room.take(&tool.to_string()));

        let mut lines = self.lines();
        // The newest file gets most of the room, and each older one less.
        let (mut share, mut is_cut) = (room.left(), false);
        for line in lines.iter_mut().rev().filter(|line| line.is_document) {
            let tokens = estimate_tokens(&line.text);
            if tokens > share * 2 / 3 {
                line.text = within(&line.text, share * 2 / 3, &mut Room { limit: 0, used: 0 }) + FILE_CUT;
                is_cut = true;
            }
            share -= tokens.min(share * 2 / 3);
        }
        let mut latest = lines.split_off(lines.len().saturating_sub(if self.asks_more() { 2 } else { 1 }));
        if !request.passages.is_empty() {
            latest.insert(latest.len().saturating_sub(1), Line::user(&request.passages));
        }
        room.used += latest.iter().map(|line| line_tokens(line, fit)).sum::<usize>();
        let mut exchanges = exchange_messages(&request.exchanges, fit, &mut room);
        restore_ids(&mut exchanges);
        is_cut |= trim(&mut lines, fit, &mut room);
        lines.extend(latest);

        Fitted {
            model: self.model,
            system,
            messages: spoken_messages(lines, fit).into_iter().chain(exchanges).collect(),
            // On local servers a schema is a grammar, which would leave the model no way to call a tool.
            schema: request.schema.as_ref().filter(|_| fit.response_format && tools.is_empty()),
            tools,
            temperature: request.temperature.filter(|_| fit.temperature),
            max_tokens: request.max_tokens.map(|cap| cap.saturating_add(fit.reasoning_tokens)),
            stream: request.stream && fit.stream,
            tokens: room.used,
            is_cut,
        }
    }

    /// Local servers enforce a schema without showing it to the model.
    fn system(&self) -> String {
        let Some(schema) = &self.request.schema else { return self.request.system.clone() };
        let text =
            format!("{}\n\nGive your answer as one JSON object that fits this schema:\n{schema}", self.request.system);
        text.trim_start().to_owned()
    }

    /// Whether the question is anything more than the user's latest words over again.
    fn asks_more(&self) -> bool {
        let question = &self.request.question;
        !question.is_empty() && !self.history.last().is_some_and(|line| line.from_user && line.text == *question)
    }

    fn lines(&self) -> Vec<Line> {
        let mut lines = self.history.clone();
        if self.asks_more() {
            lines.push(Line::user(&self.request.question));
        }
        lines
    }
}

fn line_tokens(line: &Line, fit: &Capabilities) -> usize {
    let images = if fit.images { line.images.iter().flatten().count() } else { 0 };
    MESSAGE_TOKENS + estimate_tokens(&line.text) + images * IMAGE_TOKENS
}

/// Keeps the newest lines that fit, and says whether any did not.
fn trim(lines: &mut Vec<Line>, fit: &Capabilities, room: &mut Room) -> bool {
    let mut first = lines.len();
    while first > 0 && line_tokens(&lines[first - 1], fit) <= room.left() {
        first -= 1;
        room.used += line_tokens(&lines[first], fit);
    }
    lines.drain(..first).count() > 0
}

fn spoken_messages(mut lines: Vec<Line>, fit: &Capabilities) -> Vec<Message<'static>> {
    if lines.first().is_some_and(|line| !line.from_user) {
        lines.insert(0, Line::user(OPENING));
    }
    if !lines.last().is_some_and(|line| line.from_user) {
        lines.push(Line::user(CUE));
    }
    lines.chunk_by(|a, b| a.from_user == b.from_user).map(|turn| spoken_message(turn, fit)).collect()
}

fn spoken_message(turn: &[Line], fit: &Capabilities) -> Message<'static> {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for line in turn {
        for image in &line.images {
            match image.as_ref().filter(|_| fit.images) {
                Some(url) => images.push(url.clone()),
                None => texts.push(UNSEEN_IMAGE),
            }
        }
        texts.extend(Some(line.text.as_str()).filter(|text| !text.is_empty()));
    }
    let text = texts.join("\n");
    if turn[0].from_user { Message::User { text, images } } else { Message::Assistant(text) }
}

/// Every call keeps its result, since a model that forgot one would make it again. The oldest are shortened first.
fn exchange_messages<'a>(exchanges: &'a [Exchange], fit: &Capabilities, room: &mut Room) -> Vec<Message<'a>> {
    let mut newest_first = Vec::new();
    for (turn, exchange) in exchanges.iter().enumerate().rev() {
        match exchange {
            Exchange::Correction { answer, complaint } => {
                room.take(complaint);
                newest_first.push(Message::User { text: complaint.clone(), images: Vec::new() });
                let answer = if answer.is_empty() { "(nothing)" } else { answer };
                newest_first.push(Message::Assistant(within(answer, room.left(), room)));
            }
            Exchange::Tools { text, results, replay } => {
                let mut calls = Vec::new();
                for (index, (call, result)) in results.iter().enumerate().rev() {
                    // Our own ids, since some servers send none or repeat them. Mistral wants nine letters and digits.
                    let id = format!("call{turn:03}{index:02}");
                    let arguments = if call.arguments.is_object() { call.arguments.to_string() } else { "{}".into() };
                    room.take(&arguments);
                    let result = within(result, room.left() / (index + 1), room);
                    calls.insert(0, Called { id, name: wire_name(&call.tool), arguments, result });
                }
                room.take(text);
                let replay = replay.as_ref().filter(|_| fit.replay);
                newest_first.push(Message::Tools(ToolTurn { text, calls, replay }));
            }
        }
    }
    newest_first.reverse();
    newest_first
}

/// A call that goes back with the provider's own fields keeps the provider's id, unless another call has it.
fn restore_ids(messages: &mut [Message]) {
    let mut taken = HashSet::new();
    for message in messages {
        let Message::Tools(ToolTurn { calls, replay: Some(replay), .. }) = message else { continue };
        for (index, call) in calls.iter_mut().enumerate() {
            if let Some(id) = replay.call_id(index).filter(|id| taken.insert(id.to_string())) {
                id.clone_into(&mut call.id);
            }
        }
    }
}

fn within(text: &str, tokens: usize, room: &mut Room) -> String {
    let fitting_chars = text.chars().count().saturating_mul(tokens) / estimate_tokens(text).max(1);
    let text = baton_text::shorten(text, fitting_chars.max(MIN_RESULT_CHARS));
    room.take(&text);
    text
}

/// Whether OpenAI can enforce the schema, which takes a type for every value and a closed list of keys for every object.
fn is_strict(schema: &Value) -> bool {
    let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    kinds.iter().all(|kind| match kind.as_str() {
        Some("array") => is_strict(&schema["items"]),
        Some("object") => {
            let closed = schema["additionalProperties"] == false;
            let required = schema["required"].as_array().map_or(0, Vec::len);
            closed
                && schema["properties"]
                    .as_object()
                    .is_some_and(|all| all.len() == required && all.values().all(is_strict))
        }
        kind => kind.is_some(),
    })
}

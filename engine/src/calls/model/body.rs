//! The request's body, trimmed to fit the model's context and still valid.
//!
//! The strictest chat templates want the user to speak first and last, and the two sides to alternate.

use serde_json::{Value, json};

use super::{
    fit::Fit,
    history::Line,
    tools::{Toolbox, wire_name},
};
use crate::{
    calls::{Exchange, ModelRequest},
    text,
};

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

pub(super) struct Body {
    pub json: Value,
    pub tokens: usize,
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

impl Prompt<'_> {
    /// Room goes first to the instructions and the latest words, then to tools' results, then to older history.
    pub fn body(&self, fit: &Fit) -> Body {
        let request = self.request;
        let mut room = Room { limit: fit.context_tokens, used: 0 };
        let (system, tools) = (self.system(), self.tools.definitions());
        room.take(&system);
        tools.iter().for_each(|tool| room.take(&tool.to_string()));

        let mut lines = self.lines();
        let latest = lines.split_off(lines.len().saturating_sub(if self.asks_more() { 2 } else { 1 }));
        room.used += latest.iter().map(|line| line_tokens(line, fit)).sum::<usize>();
        let exchanges = exchange_messages(&request.exchanges, &mut room);
        trim(&mut lines, fit, &mut room);
        lines.extend(latest);

        let system = (!system.is_empty()).then(|| json!({ "role": "system", "content": system }));
        let messages: Vec<_> = system.into_iter().chain(spoken_messages(lines, fit)).chain(exchanges).collect();
        let mut json = json!({ "model": self.model, "messages": messages });
        if let Some(cap) = request.max_tokens {
            json[fit.output_cap] = cap.into();
        }
        if let Some(temperature) = request.temperature.filter(|_| fit.temperature) {
            json["temperature"] = temperature.into();
        }
        // On local servers a schema is a grammar, which would leave the model no way to call a tool.
        if !tools.is_empty() {
            json["tools"] = tools.into();
        } else if let Some(schema) = request.schema.as_ref().filter(|_| fit.response_format) {
            let format = json!({ "name": "answer", "strict": is_strict(schema), "schema": schema });
            json["response_format"] = json!({ "type": "json_schema", "json_schema": format });
        }
        if request.stream {
            json["stream"] = true.into();
            if fit.stream_options {
                json["stream_options"] = json!({ "include_usage": true });
            }
        }
        Body { json, tokens: room.used }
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

fn line_tokens(line: &Line, fit: &Fit) -> usize {
    let images = if fit.images { line.images.iter().flatten().count() } else { 0 };
    MESSAGE_TOKENS + estimate_tokens(&line.text) + images * IMAGE_TOKENS
}

/// Keeps the newest lines that fit.
fn trim(lines: &mut Vec<Line>, fit: &Fit, room: &mut Room) {
    let mut first = lines.len();
    while first > 0 && line_tokens(&lines[first - 1], fit) <= room.left() {
        first -= 1;
        room.used += line_tokens(&lines[first], fit);
    }
    lines.drain(..first);
}

fn spoken_messages(mut lines: Vec<Line>, fit: &Fit) -> Vec<Value> {
    if lines.first().is_some_and(|line| !line.from_user) {
        lines.insert(0, Line::user(OPENING));
    }
    if !lines.last().is_some_and(|line| line.from_user) {
        lines.push(Line::user(CUE));
    }
    lines.chunk_by(|a, b| a.from_user == b.from_user).map(|turn| spoken_message(turn, fit)).collect()
}

fn spoken_message(turn: &[Line], fit: &Fit) -> Value {
    let (mut texts, mut parts) = (Vec::new(), Vec::new());
    for line in turn {
        for image in &line.images {
            match image.as_ref().filter(|_| fit.images) {
                Some(url) => parts.push(json!({ "type": "image_url", "image_url": { "url": url } })),
                None => texts.push(UNSEEN_IMAGE),
            }
        }
        texts.extend(Some(line.text.as_str()).filter(|text| !text.is_empty()));
    }
    let (role, text) = (if turn[0].from_user { "user" } else { "assistant" }, texts.join("\n"));
    if parts.is_empty() {
        return json!({ "role": role, "content": text });
    }
    parts.extend((!text.is_empty()).then(|| json!({ "type": "text", "text": text })));
    json!({ "role": role, "content": parts })
}

/// Every call keeps its result, since a model that forgot one would make it again. The oldest are shortened first.
fn exchange_messages(exchanges: &[Exchange], room: &mut Room) -> Vec<Value> {
    let mut newest_first = Vec::new();
    for (turn, exchange) in exchanges.iter().enumerate().rev() {
        match exchange {
            Exchange::Correction { answer, complaint } => {
                room.take(complaint);
                newest_first.push(json!({ "role": "user", "content": complaint }));
                let answer = if answer.is_empty() { "(nothing)" } else { answer };
                newest_first.push(json!({ "role": "assistant", "content": within(answer, room.left(), room) }));
            }
            Exchange::Tools { text, results } => {
                let mut calls = Vec::new();
                for (index, (call, result)) in results.iter().enumerate().rev() {
                    // Our own ids, since some servers send none or repeat them. Mistral wants nine letters and digits.
                    let id = format!("call{turn:03}{index:02}");
                    let arguments = if call.arguments.is_object() { call.arguments.to_string() } else { "{}".into() };
                    room.take(&arguments);
                    let result = within(result, room.left() / (index + 1), room);
                    newest_first.push(json!({ "role": "tool", "tool_call_id": id, "content": result }));
                    let function = json!({ "name": wire_name(&call.tool), "arguments": arguments });
                    calls.insert(0, json!({ "id": id, "type": "function", "function": function }));
                }
                room.take(text);
                newest_first.push(json!({ "role": "assistant", "content": text, "tool_calls": calls }));
            }
        }
    }
    newest_first.reverse();
    newest_first
}

fn within(text: &str, tokens: usize, room: &mut Room) -> String {
    let fitting_chars = text.chars().count().saturating_mul(tokens) / estimate_tokens(text).max(1);
    let text = text::shorten(text, fitting_chars.max(MIN_RESULT_CHARS));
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

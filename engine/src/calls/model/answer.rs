//! Puts an answer together from its chunks. A whole reply is a single chunk, with `message` in place of `delta`.

use futures::{Stream, TryStreamExt};
use serde_json::Value;

use super::{body::estimate_tokens, tools::Toolbox};
use crate::calls::{
    CallContext, Ending, Failure, ModelAnswer, Usage,
    network::{MAX_REPLY_BYTES, too_large},
};

const THINK: &str = "<think>";
const END_THINK: &str = "</think>";

#[derive(Default)]
struct Partial {
    text: String,
    refusal: String,
    calls: Vec<PartialCall>,
    bytes: usize,
    finish_reason: Option<String>,
    usage: Option<Usage>,
}

#[derive(Default)]
struct PartialCall {
    index: u64,
    id: String,
    name: String,
    arguments: String,
}

pub(super) async fn read(
    chunks: impl Stream<Item = Result<Value, Failure>>,
    tools: &Toolbox,
    sent_tokens: usize,
    watcher: Option<&dyn CallContext>,
) -> Result<ModelAnswer, Failure> {
    let mut chunks = std::pin::pin!(chunks);
    let mut partial = Partial::default();
    while let Some(chunk) = chunks.try_next().await? {
        let before = partial.text.len();
        partial.add(&chunk);
        if partial.bytes > MAX_REPLY_BYTES {
            return Err(too_large("the model"));
        }
        if let Some(watcher) = watcher.filter(|_| partial.text.len() > before && partial.finish_reason.is_none()) {
            let draft = without_reasoning(&partial.text);
            if !THINK.starts_with(draft) {
                watcher.draft(draft);
            }
        }
    }
    partial.finish(tools, sent_tokens)
}

impl Partial {
    fn add(&mut self, chunk: &Value) {
        let choice = &chunk["choices"][0];
        let whole = choice["message"].is_object();
        let delta = &choice[if whole { "message" } else { "delta" }];
        self.bytes += append(&mut self.refusal, &delta["refusal"]);
        self.bytes += match &delta["content"] {
            Value::Array(parts) => parts.iter().map(|part| append(&mut self.text, &part["text"])).sum(),
            content => append(&mut self.text, content),
        };
        for (position, call) in (0..).zip(delta["tool_calls"].as_array().into_iter().flatten()) {
            self.add_to_call(call["index"].as_u64().filter(|_| !whole).unwrap_or(position), call);
        }
        if let Some(reason) =
            choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()).or(whole.then_some("stop"))
        {
            self.finish_reason = Some(reason.to_owned());
        }
        let tokens = |kind: &str| chunk["usage"][kind].as_u64();
        if let (Some(input_tokens), Some(output_tokens)) = (tokens("prompt_tokens"), tokens("completion_tokens")) {
            self.usage = Some(Usage { input_tokens, output_tokens });
        }
    }

    /// Some servers give every call the index 0, or none. A name under a new id begins another call all the same.
    fn add_to_call(&mut self, index: u64, fragment: &Value) {
        let (id, function) = (fragment["id"].as_str().unwrap_or_default(), &fragment["function"]);
        let is_named = function["name"].as_str().is_some_and(|name| !name.is_empty());
        let latest = self.calls.iter().rposition(|call| call.index == index);
        let at = latest.filter(|at| !is_named || id.is_empty() || ["", id].contains(&&*self.calls[*at].id));
        let at = at.unwrap_or_else(|| {
            self.calls.push(PartialCall { index, id: id.to_owned(), ..PartialCall::default() });
            self.bytes += size_of::<PartialCall>() + id.len();
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.name.is_empty() {
            self.bytes += append(&mut call.name, &function["name"]);
        }
        self.bytes += append(&mut call.arguments, &function["arguments"]);
    }

    fn finish(self, tools: &Toolbox, sent_tokens: usize) -> Result<ModelAnswer, Failure> {
        let ending = match self.finish_reason.as_deref() {
            None => return Err(Failure::unknown("the model's answer broke off")),
            Some("content_filter") => Ending::Refused,
            Some(_) if !self.refusal.is_empty() => Ending::Refused,
            Some("length") => Ending::CutShort,
            Some(_) => Ending::Complete,
        };
        // A server that does not count must not escape the budget.
        let estimate = || Usage { input_tokens: sent_tokens as u64, output_tokens: estimate_tokens(&self.text) as u64 };
        Ok(ModelAnswer {
            usage: self.usage.unwrap_or_else(estimate),
            text: if self.refusal.is_empty() { without_reasoning(&self.text).to_owned() } else { self.refusal },
            tool_calls: self.calls.into_iter().map(|call| tools.resolve(&call.name, call.arguments)).collect(),
            ending,
        })
    }
}

/// Gives the number of bytes added. Some servers send a call's arguments as an object, and not as its text.
fn append(text: &mut String, piece: &Value) -> usize {
    let before = text.len();
    match piece {
        Value::Null => {}
        Value::String(piece) => text.push_str(piece),
        other => text.push_str(&other.to_string()),
    }
    text.len() - before
}

/// Some chat templates write the opening tag themselves, and leave the model only the closing one.
fn without_reasoning(text: &str) -> &str {
    let text = text.trim();
    match text.split_once(END_THINK) {
        Some((thought, answer)) if thought.starts_with(THINK) => answer.trim_start(),
        Some((thought, answer)) if thought.ends_with('\n') && !thought.contains(THINK) => answer.trim_start(),
        None if text.starts_with(THINK) => "",
        _ => text,
    }
}

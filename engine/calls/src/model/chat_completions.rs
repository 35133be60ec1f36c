//! The wire format of chat completions. A whole reply is a single chunk, with `message` in place of `delta`.

use baton_core::call::{Ending, ProviderState};
use serde_json::{Map, Value, json};

use super::{
    capabilities::Capabilities,
    items,
    prompt::{Fitted, Message, ToolTurn},
    reply::{PartialCall, Reply, append},
};

/// OpenAI's fields of a message and of a tool call. Any other is the provider's own.
const MESSAGE_FIELDS: [&str; 8] =
    ["role", "content", "refusal", "tool_calls", "function_call", "annotations", "audio", "index"];
const CALL_FIELDS: [&str; 4] = ["index", "id", "type", "function"];

/// The fields of a block of reasoning that are streamed in pieces. Its others come whole.
const STREAMED_FIELDS: [&str; 3] = ["text", "summary", "thinking"];

pub(super) fn body(fitted: &Fitted, fit: &Capabilities) -> Value {
    let system = (!fitted.system.is_empty()).then(|| json!({ "role": "system", "content": fitted.system }));
    let mut messages: Vec<_> = system.into_iter().chain(fitted.messages.iter().flat_map(messages_of)).collect();
    for message in messages.iter_mut().filter(|message| fit.blank_reasoning && message["role"] == "assistant") {
        message["reasoning_content"] = message.get("reasoning_content").cloned().unwrap_or("".into());
    }
    let mut body = json!({ "model": fitted.model, "messages": messages });
    if let Some(cap) = fitted.max_tokens {
        body[fit.output_cap] = cap.into();
    }
    if let Some(temperature) = fitted.temperature {
        body["temperature"] = temperature.into();
    }
    if !fitted.tools.is_empty() {
        body["tools"] = fitted.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
        if fit.lacks_responses {
            body["reasoning_effort"] = "none".into();
        }
    }
    if let Some(format) = fitted.format() {
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    if fitted.stream {
        body["stream"] = true.into();
        if fit.stream_options {
            body["stream_options"] = json!({ "include_usage": true });
        }
    }
    body
}

fn messages_of(message: &Message) -> Vec<Value> {
    match message {
        Message::User { text, images } if images.is_empty() => vec![json!({ "role": "user", "content": text })],
        Message::User { text, images } => {
            let images = images.iter().map(|url| json!({ "type": "image_url", "image_url": { "url": url } }));
            let text = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
            vec![json!({ "role": "user", "content": Vec::from_iter(images.chain(text)) })]
        }
        Message::Assistant(text) => vec![json!({ "role": "assistant", "content": text })],
        Message::Tools(turn) => {
            let results =
                turn.calls.iter().map(|it| json!({ "role": "tool", "tool_call_id": it.id, "content": it.result }));
            [calling_message(turn)].into_iter().chain(results).collect()
        }
    }
}

fn calling_message(turn: &ToolTurn) -> Value {
    let (own, own_of_calls) = match turn.replay {
        Some(ProviderState::ChatCompletions { message, calls }) => (message.clone(), &calls[..]),
        _ => Default::default(),
    };
    let calls = turn.calls.iter().enumerate().map(|(index, call)| {
        let mut entry = Value::from(own_of_calls.get(index).cloned().unwrap_or_default());
        (entry["id"], entry["type"]) = (json!(call.id), json!("function"));
        entry["function"] = json!({ "name": call.name, "arguments": call.arguments });
        entry
    });
    let mut message = Value::from(own);
    (message["role"], message["content"]) = (json!("assistant"), json!(turn.text));
    message["tool_calls"] = calls.collect();
    message
}

pub(super) fn read(chunk: &Value, reply: &mut Reply) {
    let choice = &chunk["choices"][0];
    let whole = choice["message"].is_object();
    let delta = &choice[if whole { "message" } else { "delta" }];
    reply.bytes += append(&mut reply.refusal, &delta["refusal"]);
    reply.bytes += match &delta["content"] {
        Value::Array(parts) => parts.iter().map(|part| append(&mut reply.text, &part["text"])).sum(),
        content => append(&mut reply.text, content),
    };
    for (name, piece) in own_fields(delta, &MESSAGE_FIELDS) {
        reply.bytes += piece.as_str().map_or_else(|| piece.to_string().len(), str::len);
        match (reply.fields.entry(name).or_insert(Value::Null), piece) {
            (Value::String(text), Value::String(piece)) => text.push_str(piece),
            (Value::Array(blocks), Value::Array(pieces)) => pieces.iter().for_each(|piece| add_block(blocks, piece)),
            (field, piece) => overlay(field, piece),
        }
    }
    for (position, call) in (0..).zip(items(&delta["tool_calls"])) {
        add_to_call(reply, call["index"].as_u64().filter(|_| !whole).unwrap_or(position), call);
    }
    match choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()).or(whole.then_some("stop")) {
        // The server gave up, so the answer has broken off.
        None | Some("error" | "insufficient_system_resource") => {}
        Some("length" | "model_length") => reply.ending = Some(Ending::CutShort),
        Some(reason) if reason.starts_with("content_filter") => reply.ending = Some(Ending::Refused),
        Some(_) => reply.ending = Some(Ending::Complete),
    }
    reply.counts.update(&chunk["usage"]);
    reply.from_ollama |= chunk["system_fingerprint"] == "fp_ollama";
}

/// None if the provider added nothing, in which case its ids do not matter either.
pub(super) fn replay(reply: &mut Reply) -> Option<ProviderState> {
    if reply.fields.is_empty() && reply.calls.iter().all(|call| call.fields.is_empty()) {
        return None;
    }
    let calls = reply.calls.iter_mut().map(|call| {
        call.fields.insert("id".into(), json!(call.id));
        std::mem::take(&mut call.fields)
    });
    Some(ProviderState::ChatCompletions { calls: calls.collect(), message: std::mem::take(&mut reply.fields) })
}

/// Some servers give every call the index 0, or none. A name under a new id begins another call all the same.
fn add_to_call(reply: &mut Reply, index: u64, fragment: &Value) {
    let (id, function) = (fragment["id"].as_str().unwrap_or_default(), &fragment["function"]);
    let is_named = function["name"].as_str().is_some_and(|name| !name.is_empty());
    let latest = reply.calls.iter().rposition(|call| call.index == index);
    let at = latest.filter(|at| !is_named || id.is_empty() || ["", id].contains(&&*reply.calls[*at].id));
    let at = at.unwrap_or_else(|| {
        reply.calls.push(PartialCall { index, id: id.to_owned(), ..PartialCall::default() });
        reply.bytes += size_of::<PartialCall>() + id.len();
        reply.calls.len() - 1
    });
    let call = &mut reply.calls[at];
    if call.name.is_empty() {
        reply.bytes += append(&mut call.name, &function["name"]);
    }
    reply.bytes += append(&mut call.arguments, &function["arguments"]);
    for (name, value) in own_fields(fragment, &CALL_FIELDS) {
        reply.bytes += value.to_string().len();
        overlay(call.fields.entry(name).or_insert(Value::Null), value);
    }
}

fn own_fields<'a>(object: &'a Value, standard: &'a [&str]) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let is_set = |value: &Value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty);
    let fields = object.as_object().into_iter().flatten();
    fields.filter(move |(name, value)| !standard.contains(&name.as_str()) && is_set(value))
}

/// OpenRouter streams a block of reasoning in pieces, with its signature last. The signature is of the whole block.
fn add_block(blocks: &mut Vec<Value>, piece: &Value) {
    let has = |block: &Value, name: &str| block[name].as_str().is_some_and(|text| !text.is_empty());
    let is_continued = |block: &&mut Value| {
        let is_closed = has(block, "data") || has(block, "signature");
        let says_more = has(piece, "data") || STREAMED_FIELDS.iter().any(|name| has(piece, name));
        block["type"] == piece["type"] && block["index"] == piece["index"] && !(is_closed && says_more)
    };
    let (Some(Value::Object(block)), Some(fields)) = (blocks.last_mut().filter(is_continued), piece.as_object()) else {
        return blocks.push(piece.clone());
    };
    for (name, value) in fields {
        match (block.entry(name).or_insert(Value::Null), value) {
            (Value::String(text), Value::String(more)) if STREAMED_FIELDS.contains(&&**name) => text.push_str(more),
            (field, value) => overlay(field, value),
        }
    }
}

/// A later value replaces an earlier one, field by field, unless it is empty.
fn overlay(earlier: &mut Value, later: &Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => overlay_fields(earlier, later),
        (earlier, later) if earlier.is_null() || !(later.is_null() || *later == "") => *earlier = later.clone(),
        _ => {}
    }
}

fn overlay_fields(earlier: &mut Map<String, Value>, later: &Map<String, Value>) {
    later.iter().for_each(|(name, value)| overlay(earlier.entry(name).or_insert(Value::Null), value));
}

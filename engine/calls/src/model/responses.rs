//! The wire format of OpenAI's Responses API. The provider is asked to store nothing, so each request holds it all.

use baton_core::call::{Ending, ProviderState};
use serde_json::{Map, Value, json};

use super::{
    capabilities::Capabilities,
    items,
    prompt::{Called, Fitted, Message, ToolTurn},
    reply::{PartialCall, Reply, append},
};

/// The API refuses a lower cap.
pub(super) const MIN_OUTPUT_TOKENS: u32 = 16;

pub(super) fn body(fitted: &Fitted, fit: &Capabilities) -> Value {
    let input: Vec<_> = fitted.messages.iter().flat_map(items_of).collect();
    let mut body = json!({ "model": fitted.model, "input": input, "store": false });
    if !fitted.system.is_empty() {
        body["instructions"] = json!(fitted.system);
    }
    if let Some(cap) = fitted.max_tokens {
        body["max_output_tokens"] = cap.max(MIN_OUTPUT_TOKENS).into();
    }
    if let Some(temperature) = fitted.temperature {
        body["temperature"] = temperature.into();
    }
    if !fitted.tools.is_empty() {
        // Left to itself it would make each schema strict, and so every optional argument required.
        let define = |mut tool: Value| {
            (tool["type"], tool["strict"]) = (json!("function"), json!(false));
            tool
        };
        body["tools"] = fitted.tools.iter().cloned().map(define).collect();
        if fit.replay {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
    }
    if let Some(mut format) = fitted.format() {
        format["type"] = "json_schema".into();
        body["text"] = json!({ "format": format });
    }
    if fitted.stream {
        body["stream"] = true.into();
    }
    body
}

/// Extra fields are written for chat completions, since the user does not choose the API.
pub(super) fn translate(extra: Map<String, Value>) -> Value {
    let mut translated = json!({});
    for (name, value) in extra {
        match &*name {
            "reasoning_effort" => nest(&mut translated, "reasoning", "effort", value),
            "verbosity" => nest(&mut translated, "text", "verbosity", value),
            "max_tokens" | "max_completion_tokens" => translated["max_output_tokens"] = value,
            _ => translated[name] = value,
        }
    }
    translated
}

fn nest(body: &mut Value, outer: &str, inner: &str, value: Value) {
    let mut fields = body[outer].as_object().cloned().unwrap_or_default();
    fields.insert(inner.into(), value);
    body[outer] = fields.into();
}

fn items_of(message: &Message) -> Vec<Value> {
    match message {
        Message::User { text, images } if images.is_empty() => vec![said("user", json!(text))],
        Message::User { text, images } => {
            let images = images.iter().map(|url| json!({ "type": "input_image", "image_url": url, "detail": "auto" }));
            let text = (!text.is_empty()).then(|| json!({ "type": "input_text", "text": text }));
            vec![said("user", images.chain(text).collect())]
        }
        Message::Assistant(text) => vec![said("assistant", json!(text))],
        Message::Tools(turn) => {
            let result = |it: &Called| json!({ "type": "function_call_output", "call_id": it.id, "output": it.result });
            calling_items(turn).into_iter().chain(turn.calls.iter().map(result)).collect()
        }
    }
}

fn said(role: &str, content: Value) -> Value {
    json!({ "type": "message", "role": role, "content": content })
}

fn calling_items(turn: &ToolTurn) -> Vec<Value> {
    let Some(ProviderState::Responses(output)) = turn.replay else {
        let call = |it: &Called| json!({ "type": "function_call", "call_id": it.id, "name": it.name, "arguments": it.arguments });
        let text = (!turn.text.is_empty()).then(|| said("assistant", json!(turn.text)));
        return text.into_iter().chain(turn.calls.iter().map(call)).collect();
    };
    // A call that was not made has no result, and is left out. Reasoning must be followed by what came of it.
    let (mut kept, mut calls) = (Vec::new(), turn.calls.iter());
    for mut item in output.iter().cloned() {
        if item["type"] == "function_call" {
            let Some(call) = calls.next() else { break };
            (item["call_id"], item["arguments"]) = (json!(call.id), json!(call.arguments));
        }
        kept.push(item);
    }
    while kept.pop_if(|item| item["type"] == "reasoning").is_some() {}
    kept
}

/// Takes one event of a stream, or a whole response.
pub(super) fn read(event: &Value, reply: &mut Reply) {
    match event["type"].as_str() {
        Some("response.output_text.delta") => reply.bytes += append(&mut reply.text, &event["delta"]),
        Some("response.output_item.done") => {
            reply.bytes += event["item"]["encrypted_content"].as_str().map_or(size_of::<Value>(), str::len);
            reply.items.push(event["item"].clone());
        }
        Some("response.completed" | "response.incomplete" | "response.failed") => finish(&event["response"], reply),
        Some(_) => reply.bytes += event["delta"].as_str().map_or(0, str::len),
        None => finish(event, reply),
    }
}

fn finish(response: &Value, reply: &mut Reply) {
    reply.counts.update(&response["usage"]);
    reply.ending = match (response["status"].as_str(), response["incomplete_details"]["reason"].as_str()) {
        (Some("incomplete"), Some("content_filter")) => Some(Ending::Refused),
        (Some("incomplete"), _) => Some(Ending::CutShort),
        (Some("completed"), _) => Some(Ending::Complete),
        _ => return,
    };
    if reply.items.len() < items(&response["output"]).len() {
        reply.items = items(&response["output"]).to_vec();
    }
    let of_type = |kind: &'static str| reply.items.iter().filter(move |item| item["type"] == kind);
    // What a model says of its own progress is no part of its answer, if it goes on to give one.
    let has_answer = of_type("message").any(|message| message["phase"] != "commentary");
    let messages = of_type("message").filter(|message| !has_answer || message["phase"] != "commentary");
    let texts_of = |message: &Value, field: &str| -> String {
        items(&message["content"]).iter().filter_map(|part| part[field].as_str()).collect()
    };
    let texts: Vec<_> = messages.map(|message| texts_of(message, "text")).collect();
    let refusal = of_type("message").map(|message| texts_of(message, "refusal")).collect();
    let calls = of_type("function_call").map(|item| {
        let mut call = PartialCall::default();
        append(&mut call.name, &item["name"]);
        append(&mut call.arguments, &item["arguments"]);
        call
    });
    (reply.calls, reply.refusal) = (calls.collect(), refusal);
    if !texts.is_empty() {
        reply.text = texts.join("\n\n");
    }
    reply.bytes =
        reply.bytes.max(reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>());
}

/// None if it has reasoning that is only an id, which the provider could not look up.
pub(super) fn replay(output: Vec<Value>) -> Option<ProviderState> {
    let is_whole = |item: &Value| {
        item["type"] != "reasoning" || item["encrypted_content"].is_string() || !items(&item["content"]).is_empty()
    };
    output.iter().all(is_whole).then_some(ProviderState::Responses(output))
}

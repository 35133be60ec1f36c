//! A scripted reply, as each kind of chat-completions server would send it.

use std::io;

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Dialect, Habits, ModelCall, Reply, rules::Refusal, signing};

pub(super) fn error(dialect: Dialect, refusal: &Refusal) -> Response {
    let Refusal { status, code, message, retry_after } = refusal;
    let body = match dialect {
        Dialect::OpenAi | Dialect::DeepSeek | Dialect::Claude => {
            json!({ "error": { "message": message, "type": code, "param": null, "code": code } })
        }
        Dialect::Ollama => json!({ "error": { "message": message, "type": code, "param": null, "code": null } }),
        Dialect::LlamaCpp => json!({ "error": { "message": message, "type": code, "code": status } }),
        Dialect::Vllm => json!({ "object": "error", "message": message, "type": code, "code": status }),
        Dialect::Gemini => json!([{ "error": { "code": status, "message": message, "status": "INVALID_ARGUMENT" } }]),
        Dialect::OpenRouter => json!({ "error": { "message": message, "code": status } }),
    };
    let mut response = (StatusCode::from_u16(*status).unwrap(), Json(body)).into_response();
    if let Some(seconds) = retry_after {
        response.headers_mut().insert("retry-after", (*seconds).into());
    }
    response
}

pub(super) fn respond(mut reply: Reply, call: &ModelCall, habits: &Habits, usage: &Value) -> Response {
    let dialect = habits.dialect;
    let mut opening = json!({ "role": "assistant" });
    match (reply.reasoning.take(), dialect) {
        (None, _) | (_, Dialect::OpenAi | Dialect::Gemini | Dialect::Claude) => {}
        (Some(thought), Dialect::DeepSeek) => opening["reasoning_content"] = thought.into(),
        // It does either, depending on how it was started.
        (Some(thought), Dialect::LlamaCpp) if !call.is_streamed() => opening["reasoning_content"] = thought.into(),
        (Some(thought), Dialect::LlamaCpp) => reply.text = format!("<think>{thought}</think>\n\n{}", reply.text),
        (Some(thought), Dialect::Ollama | Dialect::Vllm | Dialect::OpenRouter) => opening["reasoning"] = thought.into(),
    }
    if matches!(dialect, Dialect::OpenAi | Dialect::Vllm) {
        opening["refusal"] = json!(reply.refusal);
    }

    let mut own = json!({});
    let mut calls = Vec::new();
    for (index, (id, (name, arguments))) in call_ids(&reply).iter().zip(&reply.tool_calls).enumerate() {
        let mut entry = json!({});
        if index == 0 {
            (own, entry) = signing::fields(dialect, id);
        }
        (entry["index"], entry["id"], entry["type"]) = (index.into(), id.clone(), "function".into());
        entry["function"] = json!({ "name": name, "arguments": arguments });
        calls.push(entry);
    }
    let fingerprint = (dialect == Dialect::Ollama && !habits.proxied).then_some("fp_ollama");
    let parts = Parts { opening, own, calls, usage, fingerprint };
    if call.is_streamed() { streamed(&reply, parts, call) } else { whole(&reply, parts) }
}

struct Parts<'a> {
    opening: Value,
    /// The provider's own fields of the message.
    own: Value,
    calls: Vec<Value>,
    usage: &'a Value,
    fingerprint: Option<&'static str>,
}

pub(super) fn call_ids(reply: &Reply) -> Vec<Value> {
    reply.tool_calls.iter().map(|_| json!(format!("call_{}", Uuid::new_v4().simple()))).collect()
}

fn whole(reply: &Reply, Parts { opening: mut message, own, calls, usage, fingerprint }: Parts) -> Response {
    message.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    message["content"] = json!((!reply.text.is_empty()).then_some(&reply.text));
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let choice = json!({ "index": 0, "message": message, "finish_reason": finish_reason(reply) });
    let body =
        json!({ "object": "chat.completion", "system_fingerprint": fingerprint, "choices": [choice], "usage": usage });
    if reply.breaks_off { broken_off() } else { Json(body).into_response() }
}

pub(super) fn broken_off() -> Response {
    Body::from_stream(stream::iter([Ok("{\"id\":"), Err(io::Error::other("broken off"))])).into_response()
}

fn streamed(reply: &Reply, Parts { opening, own, calls, usage, fingerprint }: Parts, call: &ModelCall) -> Response {
    let mut deltas = vec![opening];
    deltas.extend(signing::deltas(&own));
    deltas.extend(reply.text.split_inclusive(' ').map(|word| json!({ "content": word })));
    for (index, mut entry) in calls.into_iter().enumerate() {
        entry["function"]["arguments"] = "".into();
        deltas.push(json!({ "tool_calls": [entry] }));
        let pieces = reply.tool_calls[index].1.split_inclusive([':', ',']);
        deltas.extend(
            pieces.map(|piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] })),
        );
    }
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
        json!({ "object": "chat.completion.chunk", "system_fingerprint": fingerprint, "choices": [choice] }).to_string()
    };
    let mut events: Vec<String> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
    if !reply.breaks_off {
        events.push(chunk(json!({}), Some(finish_reason(reply))));
        if call.0["stream_options"]["include_usage"] == true {
            events.push(json!({ "choices": [], "usage": usage }).to_string());
        }
        events.push("[DONE]".into());
    }
    event_stream(events.iter().map(|event| format!("data: {event}\n\n")).collect(), reply)
}

/// Sends these as they are. The words of the reply are to follow the first, so that its gate can count them.
pub(super) fn event_stream(events: Vec<String>, reply: &Reply) -> Response {
    let gate = reply.gate.clone();
    let body = stream::iter(events).enumerate().then(move |(index, event)| {
        let gate = gate.clone().filter(|(_, words)| index == words + 1);
        async move {
            if let Some((gate, _)) = gate {
                gate.pass().await;
            }
            io::Result::Ok(event)
        }
    });
    ([("content-type", "text/event-stream")], Body::from_stream(body)).into_response()
}

fn finish_reason(reply: &Reply) -> &'static str {
    match (reply.cut_short, reply.tool_calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    }
}

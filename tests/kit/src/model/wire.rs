//! A scripted reply, as each kind of server would send it.

use std::io;

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Dialect, ModelCall, Reply, rules::Refusal};

pub(super) fn error(dialect: Dialect, refusal: &Refusal) -> Response {
    let Refusal { status, code, message, retry_after } = refusal;
    let body = match dialect {
        Dialect::OpenAi => json!({ "error": { "message": message, "type": code, "param": null, "code": code } }),
        Dialect::Ollama => json!({ "error": { "message": message, "type": code, "param": null, "code": null } }),
        Dialect::LlamaCpp => json!({ "error": { "message": message, "type": code, "code": status } }),
        Dialect::Vllm => json!({ "object": "error", "message": message, "type": code, "code": status }),
    };
    let mut response = (StatusCode::from_u16(*status).unwrap(), Json(body)).into_response();
    if let Some(seconds) = retry_after {
        response.headers_mut().insert("retry-after", (*seconds).into());
    }
    response
}

pub(super) async fn respond(mut reply: Reply, call: &ModelCall, dialect: Dialect) -> Response {
    if let Some((gate, _)) = reply.gate.take_if(|(_, words)| *words == 0 || !call.is_streamed()) {
        gate.pass().await;
    }
    if let Some(refusal) = &reply.error {
        return error(dialect, refusal);
    }
    let mut opening = json!({ "role": "assistant" });
    match (reply.reasoning.take(), dialect) {
        (None, _) | (_, Dialect::OpenAi) => {}
        // It does either, depending on how it was started.
        (Some(thought), Dialect::LlamaCpp) if !call.is_streamed() => opening["reasoning_content"] = thought.into(),
        (Some(thought), Dialect::LlamaCpp) => reply.text = format!("<think>{thought}</think>\n\n{}", reply.text),
        (Some(thought), Dialect::Ollama | Dialect::Vllm) => opening["reasoning"] = thought.into(),
    }
    if matches!(dialect, Dialect::OpenAi | Dialect::Vllm) {
        opening["refusal"] = json!(reply.refusal);
    }
    if call.is_streamed() { streamed(reply, opening, call) } else { whole(&reply, opening, call) }
}

fn whole(reply: &Reply, mut message: Value, call: &ModelCall) -> Response {
    message["content"] = json!((!reply.text.is_empty()).then_some(&reply.text));
    if !reply.tool_calls.is_empty() {
        let calls = reply.tool_calls.iter().enumerate();
        message["tool_calls"] = calls.map(|(index, (name, arguments))| tool_call(index, name, arguments)).collect();
    }
    let choice = json!({ "index": 0, "message": message, "finish_reason": finish_reason(reply) });
    let body = json!({ "object": "chat.completion", "choices": [choice], "usage": usage(reply, call) });
    if reply.breaks_off {
        let half = stream::iter([Ok("{\"choices\":["), Err(io::Error::other("broken off"))]);
        return Body::from_stream(half).into_response();
    }
    Json(body).into_response()
}

fn streamed(reply: Reply, opening: Value, call: &ModelCall) -> Response {
    let mut deltas = vec![opening];
    deltas.extend(reply.text.split_inclusive(' ').map(|word| json!({ "content": word })));
    for (index, (name, arguments)) in reply.tool_calls.iter().enumerate() {
        deltas.push(json!({ "tool_calls": [tool_call(index, name, "")] }));
        let pieces = arguments.split_inclusive([':', ',']);
        deltas.extend(
            pieces.map(|piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] })),
        );
    }
    let chunk = |delta: Value, finish: Option<&str>| {
        json!({ "object": "chat.completion.chunk", "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] })
            .to_string()
    };
    let mut events: Vec<String> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
    if !reply.breaks_off {
        events.push(chunk(json!({}), Some(finish_reason(&reply))));
        if call.0["stream_options"]["include_usage"] == true {
            events.push(json!({ "choices": [], "usage": usage(&reply, call) }).to_string());
        }
        events.push("[DONE]".into());
    }
    let body = stream::iter(events).enumerate().then(move |(index, event)| {
        let gate = reply.gate.clone().filter(|(_, words)| index == words + 1);
        async move {
            if let Some((gate, _)) = gate {
                gate.pass().await;
            }
            io::Result::Ok(format!("data: {event}\n\n"))
        }
    });
    ([("content-type", "text/event-stream")], Body::from_stream(body)).into_response()
}

fn tool_call(index: usize, name: &str, arguments: &str) -> Value {
    let function = json!({ "name": name, "arguments": arguments });
    json!({ "index": index, "id": format!("call_{index}"), "type": "function", "function": function })
}

fn finish_reason(reply: &Reply) -> &'static str {
    match (reply.cut_short, reply.tool_calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    }
}

fn usage(reply: &Reply, call: &ModelCall) -> Value {
    let tokens = |text: &str| text.len().div_ceil(4) as u64;
    let (input, output) = reply.usage.unwrap_or_else(|| (tokens(&call.0["messages"].to_string()), tokens(&reply.text)));
    json!({ "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output })
}

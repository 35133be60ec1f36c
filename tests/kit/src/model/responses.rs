//! OpenAI's Responses API. A request is checked, and then restated as a chat completion, so that tests read both alike.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Habits, ModelCall, Reply, items,
    rules::{Refusal, require},
    signing, wire,
};

const FIELDS: [&str; 16] = [
    "model",
    "input",
    "instructions",
    "store",
    "include",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "text",
    "reasoning",
    "temperature",
    "top_p",
    "max_output_tokens",
    "stream",
    "service_tier",
    "metadata",
];

pub(super) fn restate(body: Value) -> Result<ModelCall, Refusal> {
    for name in body.as_object().into_iter().flatten().map(|(name, _)| name) {
        require(FIELDS.contains(&name.as_str()), &format!("Unknown parameter: '{name}'."))?;
    }
    // The real one would keep the conversation, which no test could see.
    require(body["store"] == false, "'store' is true unless it is set")?;
    require(body["max_output_tokens"].as_u64().is_none_or(|cap| cap >= 16), "'max_output_tokens' must be at least 16")?;

    let mut messages =
        Vec::from_iter(body.get("instructions").map(|text| json!({ "role": "system", "content": text })));
    let input = items(&body["input"]);
    for (at, item) in input.iter().enumerate() {
        check_reasoning(item, &input[..at], &input[at + 1..])?;
        add_message(&mut messages, item)?;
    }
    let mut call = json!({ "model": body["model"], "messages": messages, "stream": body["stream"] });
    (call["temperature"], call["max_completion_tokens"]) =
        (body["temperature"].clone(), body["max_output_tokens"].clone());
    for tool in items(&body["tools"]) {
        require(tool["name"].is_string(), "Missing required parameter: 'tools[0].name'.")?;
        require(tool["strict"] == false, "a tool is strict unless it says otherwise")?;
    }
    if let Some(tools) = body["tools"].as_array() {
        call["tools"] = tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    if let Some(format) = body["text"].get("format") {
        call["response_format"] = json!({ "type": format["type"], "json_schema": format });
    }
    call["responses"] = body;
    Ok(ModelCall(call))
}

/// Nothing is stored, so reasoning must come back whole, and just before the calls that it led to.
fn check_reasoning(item: &Value, before: &[Value], after: &[Value]) -> Result<(), Refusal> {
    let is_call = |item: &&Value| item["type"] == "function_call";
    if item["type"] == "reasoning" {
        require(item["summary"].is_array(), "Missing required parameter: 'summary'.")?;
        let call = after.iter().take_while(|item| item["type"] != "function_call_output").find(is_call);
        require(call.is_some(), "Item of type 'reasoning' was provided without its required following item.")?;
        let is_whole = call.is_some_and(|call| item["encrypted_content"] == signing::signature(&call["call_id"]));
        return require(is_whole, "Item not found. Items are not persisted when `store` is set to false.");
    }
    let mut turn = before.iter().rev().take_while(|item| item["type"] != "function_call_output");
    let is_orphan = is_call(&item) && !turn.any(|item| item["type"] == "reasoning");
    require(!is_orphan, "Item of type 'function_call' was provided without its required 'reasoning' item.")
}

fn add_message(messages: &mut Vec<Value>, item: &Value) -> Result<(), Refusal> {
    match item["type"].as_str().unwrap_or("message") {
        "reasoning" => {}
        "message" if item["content"].is_string() => {
            messages.push(json!({ "role": item["role"], "content": item["content"] }))
        }
        "message" => {
            let parts = items(&item["content"]).iter().map(|part| restate_part(part, item["role"] == "assistant"));
            messages.push(json!({ "role": item["role"], "content": parts.collect::<Result<Vec<_>, _>>()? }));
        }
        "function_call" => {
            let mut message =
                messages.pop_if(|last| last["role"] == "assistant").unwrap_or(json!({ "role": "assistant" }));
            let function = json!({ "name": item["name"], "arguments": item["arguments"] });
            let call = json!({ "id": item["call_id"], "type": "function", "function": function });
            message["tool_calls"] = items(&message["tool_calls"]).iter().cloned().chain([call]).collect();
            messages.push(message);
        }
        "function_call_output" => {
            messages.push(json!({ "role": "tool", "tool_call_id": item["call_id"], "content": item["output"] }));
        }
        other => return Err(Refusal::invalid(format!("Invalid value: '{other}'."))),
    }
    Ok(())
}

fn restate_part(part: &Value, from_model: bool) -> Result<Value, Refusal> {
    match (part["type"].as_str(), from_model) {
        (Some("input_text"), false) | (Some("output_text"), true) => {
            Ok(json!({ "type": "text", "text": part["text"] }))
        }
        (Some("input_image"), false) if part["image_url"].is_string() && part["detail"].is_string() => {
            Ok(json!({ "type": "image_url", "image_url": { "url": part["image_url"] } }))
        }
        _ => Err(Refusal::invalid(format!("Invalid value: {}.", part["type"]))),
    }
}

pub(super) fn respond(reply: Reply, call: &ModelCall, usage: &Value) -> Response {
    let usage = json!({
        "input_tokens": usage["prompt_tokens"],
        "output_tokens": usage["completion_tokens"],
        "output_tokens_details": usage["completion_tokens_details"],
        "total_tokens": usage["total_tokens"],
    });
    let (status, output) = (if reply.cut_short { "incomplete" } else { "completed" }, output(&reply));
    let details = reply.cut_short.then(|| json!({ "reason": "max_output_tokens" }));
    let response = json!({
        "object": "response", "status": status, "error": null, "incomplete_details": details, "output": output, "usage": usage,
    });
    if !call.is_streamed() {
        return if reply.breaks_off { wire::broken_off() } else { Json(response).into_response() };
    }
    let begun = json!({ "object": "response", "status": "in_progress", "error": null, "output": [], "usage": null });
    let mut events = vec![json!({ "type": "response.created", "response": begun })];
    let words = reply.text.split_inclusive(' ');
    events.extend(words.map(|word| json!({ "type": "response.output_text.delta", "delta": word })));
    if !reply.breaks_off {
        events.extend(output.iter().map(|item| json!({ "type": "response.output_item.done", "item": item })));
        events.push(json!({ "type": format!("response.{status}"), "response": response }));
    }
    let framed = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    wire::event_stream(events.iter().map(framed).collect(), &reply)
}

/// The real one reports some faults of a streamed request only once the stream has begun.
pub(super) fn refuse(habits: &Habits, refusal: &Refusal, is_streamed: bool) -> Response {
    if !is_streamed || refusal.code != "context_length_exceeded" {
        return wire::error(habits.dialect, refusal);
    }
    let event = json!({ "type": "error", "code": refusal.code, "message": refusal.message, "param": "input" });
    wire::event_stream(vec![format!("event: error\ndata: {event}\n\n")], &Reply::default())
}

fn output(reply: &Reply) -> Vec<Value> {
    let ids = wire::call_ids(reply);
    let sealed = signing::signature(ids.first().unwrap_or(&Value::Null));
    let mut output = vec![json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed })];
    let part = match &reply.refusal {
        Some(refusal) => Some(json!({ "type": "refusal", "refusal": refusal })),
        None => {
            (!reply.text.is_empty()).then(|| json!({ "type": "output_text", "text": reply.text, "annotations": [] }))
        }
    };
    let message = |part| json!({ "type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part] });
    output.extend(part.map(message));
    for (id, (name, arguments)) in ids.iter().zip(&reply.tool_calls) {
        output.push(
            json!({ "type": "function_call", "id": "fc_1", "call_id": id, "name": name, "arguments": arguments }),
        );
    }
    output
}

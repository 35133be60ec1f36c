//! The reasoning and signatures that providers add to a turn of tool calls, and refuse to go on without.
//! Each is made from the id of the turn's first call, so that one which comes back changed or misplaced is known.

use serde_json::{Value, json};

use super::{Dialect, ModelCall, items, rules::Refusal};

/// Is in all of them, for a test to search for.
pub const PRIVATE: &str = "private0reasoning";

pub(super) fn thought(id: &Value) -> String {
    format!("{PRIVATE} that led to {}", id.as_str().unwrap_or_default())
}

pub(super) fn signature(id: &Value) -> String {
    format!("{PRIVATE}/{}==", id.as_str().unwrap_or_default())
}

/// The fields of the whole message, and those of its first call.
pub(super) fn fields(dialect: Dialect, id: &Value) -> (Value, Value) {
    let (thought, signature) = (thought(id), signature(id));
    match dialect {
        Dialect::Gemini => (json!({}), json!({ "extra_content": { "google": { "thought_signature": signature } } })),
        Dialect::DeepSeek => (json!({ "reasoning_content": thought }), json!({})),
        Dialect::OpenRouter => {
            let text = json!({ "type": "reasoning.text", "index": 0, "text": thought, "signature": signature });
            let sealed = json!({ "type": "reasoning.encrypted", "index": 1, "id": id, "data": signature });
            (json!({ "reasoning": thought, "reasoning_details": [text, sealed] }), json!({}))
        }
        _ => (json!({}), json!({})),
    }
}

/// A message's [`fields`] as they are streamed: text a word at a time, and a block's signature after its text.
pub(super) fn deltas(fields: &Value) -> Vec<Value> {
    let words = |text: &Value| Vec::from_iter(text.as_str().unwrap_or_default().split_inclusive(' ').map(Value::from));
    let mut deltas = Vec::new();
    for (name, value) in fields.as_object().into_iter().flatten() {
        deltas.extend(words(value).into_iter().map(|word| json!({ name: word })));
        for block in items(value) {
            let piece = |word| json!({ name: [{ "type": block["type"], "index": block["index"], "text": word }] });
            deltas.extend(words(&block["text"]).into_iter().map(piece));
            let mut rest = block.clone();
            rest.as_object_mut().unwrap().remove("text");
            deltas.push(json!({ name: [rest] }));
        }
    }
    deltas
}

pub(super) fn check(dialect: Dialect, call: &ModelCall) -> Result<(), Refusal> {
    let complaint = match dialect {
        Dialect::Gemini => "Function call is missing a thought_signature in functionCall parts.",
        Dialect::DeepSeek => "The `reasoning_content` in the thinking mode must be passed back to the API.",
        Dialect::OpenRouter => "Provider returned error: Invalid `signature` in `thinking` block",
        _ => return Ok(()),
    };
    let has =
        |sent: &Value, wanted: &Value| wanted.as_object().unwrap().iter().all(|(name, value)| sent[name] == *value);
    let is_whole = |message: &Value| match items(&message["tool_calls"]).first() {
        Some(first) => {
            let (of_message, of_call) = fields(dialect, &first["id"]);
            has(message, &of_message) && has(first, &of_call)
        }
        None => {
            dialect != Dialect::DeepSeek || call.tool_names().is_empty() || message["reasoning_content"].is_string()
        }
    };
    let mut own = call.messages().iter().filter(|message| message["role"] == "assistant");
    if own.all(is_whole) { Ok(()) } else { Err(Refusal::invalid(complaint)) }
}

//! How the fake counts tokens, and what it does when a request or an answer does not fit.

use serde_json::{Value, json};

use super::{Caching, Dialect, Habits, ModelCall, Reply};

pub(super) fn tokens(habits: &Habits, bytes: usize) -> u64 {
    bytes.div_ceil(habits.bytes_per_token.unwrap_or(4)) as u64
}

/// What the model gets to read. Ollama drops the oldest messages, apart from the system's and the last.
pub(super) fn as_read(habits: &Habits, mut call: ModelCall) -> ModelCall {
    let Some(limit) = habits.context_bytes.filter(|_| habits.dialect == Dialect::Ollama) else { return call };
    while call.0["messages"].to_string().len() > limit {
        let messages = call.0["messages"].as_array_mut().unwrap();
        let Some(oldest) = messages[..messages.len() - 1].iter().position(|it| it["role"] != "system") else { break };
        messages.remove(oldest);
    }
    call
}

/// Reasoning comes first, and leaves the answer only what is left of the cap.
pub(super) fn within_cap(habits: &Habits, call: &ModelCall, reply: Reply) -> Reply {
    let cap = call.0["max_tokens"].as_u64().or(call.0["max_completion_tokens"].as_u64());
    match cap.filter(|_| habits.reasoning_tokens > 0 && reply.error.is_none()) {
        Some(cap) if cap < habits.reasoning_tokens + tokens(habits, reply.text.len()) => {
            let left = cap.saturating_sub(habits.reasoning_tokens) as usize;
            Reply::text(String::from_iter(reply.text.chars().take(4 * left))).cut_short()
        }
        _ => reply,
    }
}

/// In the words of chat completions. `previous` is the request before this one, whose start may be cached.
pub(super) fn usage(habits: &Habits, call: &ModelCall, previous: Option<&ModelCall>, reply: &Reply) -> Value {
    let [sent, earlier] =
        [Some(call), previous].map(|call| call.map(|it| it.0["messages"].to_string()).unwrap_or_default());
    let shared = sent.bytes().zip(earlier.bytes()).take_while(|(now, then)| now == then).count();
    let cached = if habits.caching == Caching::None { 0 } else { tokens(habits, shared) };
    let read = tokens(habits, sent.len().min(habits.context_bytes.unwrap_or(usize::MAX)));
    let cap = call.0["max_tokens"].as_u64().or(call.0["max_completion_tokens"].as_u64());
    let reasoning = habits.reasoning_tokens.min(cap.unwrap_or(u64::MAX));
    let counted = (read.saturating_sub(cached).max(1), reasoning + tokens(habits, reply.text.len()));
    let (input, output) = reply.usage.unwrap_or(counted);
    let mut usage = json!({ "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output });
    match habits.dialect {
        // Its reasoning is only in the total.
        Dialect::Gemini => usage["completion_tokens"] = output.saturating_sub(reasoning).into(),
        _ => usage["completion_tokens_details"] = json!({ "reasoning_tokens": reasoning }),
    }
    if habits.caching == Caching::CountedApart {
        usage["cache_read_input_tokens"] = cached.into();
    }
    if habits.uncounted { Value::Null } else { usage }
}

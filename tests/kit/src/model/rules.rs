//! What chat-completion servers refuse.

use std::collections::HashSet;

use axum::http::HeaderMap;
use serde_json::Value;

use super::{API_KEY, Dialect, Habits, ModelCall, ToolsOn, items, signing};

const MAX_TOOLS: usize = 128;

#[derive(Clone)]
pub(super) struct Refusal {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
    pub retry_after: Option<u64>,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), retry_after: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "invalid_request_error", message)
    }
}

pub(super) fn require(holds: bool, message: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::invalid(message)) }
}

pub(super) fn authorize(habits: &Habits, headers: &HeaderMap) -> Result<(), Refusal> {
    let key = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if habits.dialect != Dialect::OpenAi || key == Some(API_KEY) {
        return Ok(());
    }
    Err(Refusal::new(401, "invalid_api_key", format!("Incorrect API key provided: {}.", key.unwrap_or_default())))
}

pub(super) fn check(habits: &Habits, call: &ModelCall) -> Result<(), Refusal> {
    let body = &call.0;
    require(body["model"].as_str().is_some_and(|model| !model.is_empty()), "you must provide a model parameter")?;
    require(body["stream_options"].is_null() || call.is_streamed(), "'stream_options' needs 'stream'")?;
    check_messages(call.messages())?;
    check_tools(body)?;
    if body["response_format"]["type"] == "json_schema" {
        let format = &body["response_format"]["json_schema"];
        require(is_name(&format["name"]), "Missing required parameter: 'response_format.json_schema.name'.")?;
        require(format["schema"]["type"] == "object", "the root of the schema must be of type object")?;
        if format["strict"] == true {
            check_strict(&format["schema"])?;
        }
    }
    signing::check(habits.dialect, call)?;
    check_habits(habits, call)
}

fn check_habits(habits: &Habits, call: &ModelCall) -> Result<(), Refusal> {
    if habits.tools_on != ToolsOn::EitherApi && !call.is_response() {
        let is_off = call.0["reasoning_effort"] == "none";
        let advice = "Unsupported value: 'reasoning_effort' does not support 'none' with this model.";
        require(!is_off || habits.tools_on != ToolsOn::Responses, advice)?;
        let advice = "Function tools with reasoning_effort are not supported for fake-1 in /v1/chat/completions. \
                      To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
        require(is_off || call.tool_names().is_empty(), advice)?;
    }
    if habits.dialect == Dialect::Claude {
        require(call.0["temperature"].is_null(), "`temperature` is deprecated for this model.")?;
    }
    if habits.reasoning {
        let advice = "Unsupported parameter: 'max_tokens' is not supported with this model. \
                      Use 'max_completion_tokens' instead.";
        require(call.0["max_tokens"].is_null(), advice)?;
        require(
            call.0["temperature"].is_null(),
            "Unsupported parameter: 'temperature' is not supported with this model.",
        )?;
    }
    if habits.dialect == Dialect::Ollama {
        // It would ignore the cap, which no test could see.
        require(call.0["max_completion_tokens"].is_null(), "Ollama reads only 'max_tokens'")?;
    }
    if habits.dialect == Dialect::Vllm {
        check_alternation(call.messages())?;
    }
    if habits.blind && !call.images().is_empty() {
        return Err(match habits.dialect {
            Dialect::OpenRouter => Refusal::new(404, "not_found", "No endpoints found that support image input"),
            Dialect::Vllm => Refusal::invalid("fake-1 is not a multimodal model"),
            Dialect::Ollama | Dialect::LlamaCpp => Refusal::new(500, "server_error", "image input is not supported"),
            _ => Refusal::invalid("Invalid content type. image_url is only supported by certain models."),
        });
    }
    if habits.context_bytes.is_some_and(|limit| call.0["messages"].to_string().len() > limit) {
        return Err(match habits.dialect {
            // It drops the oldest messages, and says nothing.
            Dialect::Ollama => return Ok(()),
            Dialect::LlamaCpp => Refusal::new(400, "exceed_context_size_error", "the request is too long"),
            Dialect::Vllm | Dialect::DeepSeek | Dialect::OpenRouter => {
                Refusal::invalid("This model's maximum context length is exceeded.")
            }
            Dialect::Claude => Refusal::invalid("prompt is too long"),
            Dialect::Gemini => Refusal::invalid("The input token count exceeds the maximum number of tokens allowed."),
            Dialect::OpenAi => Refusal::new(400, "context_length_exceeded", "Input is too long."),
        });
    }
    Ok(())
}

fn check_messages(messages: &[Value]) -> Result<(), Refusal> {
    require(!messages.is_empty(), "'messages' must not be empty")?;
    let mut unanswered = HashSet::new();
    for message in messages {
        let role = message["role"].as_str().unwrap_or_default();
        require(["system", "developer", "user", "assistant", "tool"].contains(&role), "unknown role")?;
        let calls = items(&message["tool_calls"]);
        require(message["tool_calls"].is_null() || !calls.is_empty(), "'tool_calls' must not be an empty list")?;
        let content = &message["content"];
        require(content.is_string() || content.is_array() || !calls.is_empty(), "a message needs content")?;
        if role == "tool" {
            let answers = unanswered.remove(message["tool_call_id"].as_str().unwrap_or_default());
            require(answers, "a message with role 'tool' must answer a preceding message with 'tool_calls'")?;
            continue;
        }
        require(unanswered.is_empty(), "each of 'tool_calls' must be followed by a message with its 'tool_call_id'")?;
        for call in calls {
            require(
                call["type"] == "function" && is_name(&call["function"]["name"]),
                "a tool call needs a valid name",
            )?;
            // The local servers parse these, to fill in the model's chat template.
            let arguments = call["function"]["arguments"].as_str().map(serde_json::from_str::<Value>);
            require(matches!(arguments, Some(Ok(Value::Object(_)))), "a tool call's arguments must be JSON text")?;
            require(call["id"].as_str().is_some_and(|id| unanswered.insert(id)), "a tool call needs its own id")?;
        }
    }
    require(unanswered.is_empty(), "each of 'tool_calls' must be followed by a message with its 'tool_call_id'")
}

/// The chat templates of Gemma and Mistral models insist on this.
fn check_alternation(messages: &[Value]) -> Result<(), Refusal> {
    let spoken = messages
        .iter()
        .skip_while(|message| message["role"] == "system")
        .filter(|message| message["role"] != "tool" && message["tool_calls"].is_null());
    let alternates = spoken.zip(["user", "assistant"].iter().cycle()).all(|(message, role)| message["role"] == *role);
    require(alternates, "Conversation roles must alternate user/assistant/user/assistant/...")
}

fn check_tools(body: &Value) -> Result<(), Refusal> {
    let tools = items(&body["tools"]);
    require(body["tools"].is_null() || (1..=MAX_TOOLS).contains(&tools.len()), "'tools' takes 1 to 128 tools")?;
    require(body["tool_choice"].is_null() || !tools.is_empty(), "'tool_choice' needs 'tools'")?;
    let mut names = HashSet::new();
    for tool in tools {
        let function = &tool["function"];
        require(is_name(&function["name"]), "a tool's name must match ^[a-zA-Z0-9_-]{1,64}$")?;
        require(names.insert(function["name"].as_str()), "tool names must be unique")?;
        require(function["parameters"]["type"] == "object", "a tool's parameters must be of type object")?;
    }
    Ok(())
}

fn check_strict(schema: &Value) -> Result<(), Refusal> {
    let is = |kind: &str| schema["type"] == kind || items(&schema["type"]).iter().any(|listed| listed == kind);
    require(!schema["type"].is_null() || !schema["anyOf"].is_null(), "in strict mode a schema must have a 'type'")?;
    require(["allOf", "not", "if"].iter().all(|word| schema[word].is_null()), "keyword not permitted in strict mode")?;
    if is("array") {
        check_strict(&schema["items"])?;
    }
    if is("object") {
        require(schema["additionalProperties"] == false, "'additionalProperties' must be supplied, and be false")?;
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            require(items(&schema["required"]).iter().any(|listed| listed == name), "'required' must list every key")?;
            check_strict(property)?;
        }
    }
    Ok(())
}

fn is_name(name: &Value) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    name.as_str().is_some_and(|name| (1..=64).contains(&name.len()) && name.bytes().all(allowed))
}

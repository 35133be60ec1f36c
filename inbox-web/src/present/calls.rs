//! A step's calls, as the lines of a dialogue.

use baton_core::call::{
    Answer, CallRecord, Ending, Exchange, History, Outcome, Passage, RecordedPrompt, RecordedRequest, ToolOffer,
};
use chrono::TimeDelta;
use serde_json::Value;

use super::{clock::span, json, label};

pub struct ShownCall {
    pub title: String,
    /// "gpt-5 · 1 s · 120 tokens in, 30 out"
    pub cost: String,
    pub request: Vec<Part>,
    pub answer: Vec<Part>,
    pub passages: Vec<Passage>,
    pub warning: Option<&'static str>,
    pub failure: Option<String>,
}

pub struct Part {
    pub label: String,
    pub text: String,
    pub is_code: bool,
}

fn words(label: &str, text: &str) -> Option<Part> {
    (!text.is_empty()).then(|| Part { label: label.into(), text: text.into(), is_code: false })
}

fn code(label: &str, value: &Value) -> Option<Part> {
    let text = value.as_str().map_or_else(|| json(value), |text| baton_text::shorten(text, super::LONGEST_VALUE));
    (!value.is_null()).then(|| Part { label: label.into(), text, is_code: true })
}

/// `None` for a script, whose changes the step shows.
pub fn call(record: &CallRecord, earlier: &[CallRecord]) -> Option<ShownCall> {
    let (title, request) = match &record.request {
        RecordedRequest::Model(prompt) => {
            let is_searched = earlier.first().is_some_and(|first| first.request.is_search());
            (if prompt.continues { "The model, again" } else { "The model" }.into(), asked(prompt, is_searched))
        }
        RecordedRequest::Http { method, url, headers, body } => {
            let headers = Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}"))).join("\n");
            (
                format!("{method} {url}"),
                vec![code("Headers", &Some(headers).filter(|it| !it.is_empty()).into()), code("Body", body)],
            )
        }
        RecordedRequest::Tool { name, arguments } => (name.clone(), vec![code("Arguments", arguments)]),
        RecordedRequest::Node(it) if record.request.is_search() => {
            ("Search".into(), vec![words("Query", &baton_text::plain(&it.arguments["query"]))])
        }
        RecordedRequest::Node(it) => (label(&it.kind), vec![code("Request", &it.arguments)]),
        RecordedRequest::Code(_) => return None,
    };
    let mut shown = ShownCall {
        title,
        cost: span(TimeDelta::milliseconds(record.ms.cast_signed())),
        request: request.into_iter().flatten().collect(),
        answer: Vec::new(),
        passages: record.passages().unwrap_or_default(),
        warning: None,
        failure: None,
    };
    match &record.outcome {
        Outcome::Failure(failure) => shown.failure = Some(failure.message.clone()),
        Outcome::Answer(Answer::Model(answer)) => {
            let (model, usage) = (&answer.model, answer.usage);
            shown.cost =
                format!("{model} · {} · {} tokens in, {} out", shown.cost, usage.input_tokens, usage.output_tokens);
            shown
                .answer
                .extend(words(if answer.ending == Ending::Refused { "Refusal" } else { "Answer" }, &answer.text));
            shown
                .answer
                .extend(answer.tool_calls.iter().filter_map(|it| code(&format!("Calls {}", it.tool), &it.arguments)));
            shown.warning = match answer.ending {
                Ending::CutShort => Some("The answer was cut short by the limit on tokens."),
                _ if answer.was_shown_less => Some(
                    "Not all of this fit the model, so it saw neither the oldest messages nor the end of a long file.",
                ),
                _ => None,
            };
        }
        Outcome::Answer(Answer::Http(answer)) => shown.answer.extend(code("Reply", &answer.body)),
        Outcome::Answer(Answer::Tool(answer)) => {
            shown.answer.extend(code(if answer.is_error { "Error" } else { "Result" }, &answer.value))
        }
        Outcome::Answer(_) if record.passages().is_some_and(|found| found.is_empty()) => {
            shown.answer.extend(words("Found", "Nothing"))
        }
        Outcome::Answer(_) => {}
    }
    Some(shown)
}

fn asked(prompt: &RecordedPrompt, is_searched: bool) -> Vec<Option<Part>> {
    let request = &prompt.request;
    let mut parts = vec![words("Instructions", &request.system)];
    let history = if let History::Rewritten(messages) = &request.history { &**messages } else { &[] };
    for message in history {
        let pictures = message.images.iter().map(|_| "\n(A picture)");
        let text = String::from_iter([&*message.content].into_iter().chain(pictures));
        parts.push(words(if message.from_user { "User" } else { "Bot" }, text.trim()));
    }
    parts.push(
        words("User", "(The pictures of their message)").filter(|_| matches!(request.history, History::LatestImages)),
    );
    let is_repeated = history.last().is_some_and(|last| last.from_user && last.content == request.question);
    parts.push(words("User", &request.question).filter(|_| !is_repeated));
    parts.push(words("Passages", "Those that the search above found.").filter(|_| is_searched && !prompt.continues));
    for exchange in &request.exchanges {
        match exchange {
            Exchange::Tools { results, .. } => {
                parts.extend(
                    results
                        .iter()
                        .map(|(call, result)| code(&format!("Result of {}", call.tool), &result.as_str().into())),
                );
            }
            Exchange::Correction { complaint, .. } => parts.push(words("Correction", complaint)),
        }
    }
    let tool = |offer: &ToolOffer| match offer {
        ToolOffer::Mcp { server, name } => format!("{server}.{}", name.as_deref().unwrap_or("*")),
        ToolOffer::Pipeline { name, .. } => name.clone(),
        ToolOffer::Search => baton_core::call::ToolName::Search.to_string(),
    };
    parts.push(words("Tools", &Vec::from_iter(request.tools.iter().map(tool)).join(", ")));
    let fields = request.schema.iter().filter_map(|schema| schema["properties"].as_object()).flat_map(|it| it.keys());
    parts.push(words("Must fill", &Vec::from_iter(fields.map(String::as_str)).join(", ")));
    parts
}

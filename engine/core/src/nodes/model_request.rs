//! What the nodes that ask a model share: what it is shown, the shape of its answer, and asking again.

use std::{borrow::Cow, time::Duration};

use baton_expr::{Expression, Scope};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    call::{Exchange, History, Image, ModelRequest, PromptMessage, Request},
    chat,
    masking::{self, Line},
    pipeline::{Agent, CallOrder, Fault, Header, ModelUse, Next, NodeResult, Outliner, Visit},
};

/// A small model on a laptop can take this long over a page.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// A model that is wrong three times running is seldom right the fourth.
const MAX_CORRECTIONS: usize = 2;

/// How much of a wrong answer the model is shown again.
const QUOTED_ANSWER_CHARS: usize = 4_000;

/// State keys.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a key, or a list of keys")]
pub(super) enum Keys {
    Several(Vec<String>),
    One(String),
}

impl Default for Keys {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl Keys {
    pub fn names(&self) -> &[String] {
        match self {
            Self::Several(names) => names,
            Self::One(name) => std::slice::from_ref(name),
        }
    }

    /// Calls `declare` with the path and name of each key under `field`.
    pub fn each(&self, field: &str, mut declare: impl FnMut(&[&str], &str)) {
        match self {
            Self::Several(names) => {
                (0..).zip(names).for_each(|(index, name)| declare(&[field, &format!("{index}")], name))
            }
            Self::One(name) => declare(&[field], name),
        }
    }

    pub fn outline_as_input(&self, outliner: &mut Outliner) {
        self.each("input", |path, key| match key {
            // Outlined as an expression, so that the transcript is loaded for it.
            "chat_history" => outliner.expression(path, &Expression::new(key)),
            _ => outliner.reads(path, key),
        });
    }
}

pub(super) fn agent<'a>(pipeline: &'a Header, name: Option<&str>) -> Cow<'a, Agent> {
    name.and_then(|name| pipeline.agents.get(name)).map_or_else(Cow::default, Cow::Borrowed)
}

pub(super) fn outline_agent(outliner: &mut Outliner, name: Option<&str>) {
    outliner.calls_out();
    outliner.outline.asks_a_model = true;
    let (Some(name), agents) = (name, &outliner.pipeline.agents) else { return };
    let Some(agent) = agents.get(name) else {
        return outliner.fault(&["agent"], format!("there is no agent `{name}`; declare it under `agents`"));
    };
    outliner.template(&["agent"], &agent.system);
    outliner.outline.model = agent.model.clone().map(|model| ModelUse { provider: agent.provider.clone(), model });
    outliner.outline.providers.extend(agent.provider.clone().map(|provider| (Outliner::path(&["agent"]), provider)));
}

/// The first turn. The model sees nothing of the run but `instructions` and the keys in `shown`.
pub(super) fn request(
    visit: &Visit,
    agent: &Agent,
    instructions: &str,
    shown: &[String],
) -> Result<ModelRequest, Fault> {
    let system = agent.system.as_ref().map(|system| visit.render(system)).transpose()?.unwrap_or_default();
    let value = |key: &str| visit.get(key).map(|value| baton_text::plain(&value)).unwrap_or_default();
    let keys: Vec<_> = shown.iter().map(String::as_str).filter(|key| *key != "messages").collect();
    // Some servers answer nothing to a system message alone.
    let (system, question) = match keys[..] {
        _ if shown.is_empty() => (system, instructions.to_owned()),
        ["input"] => (paragraphs([&*system, instructions]), value("input")),
        _ => {
            let values: Vec<_> = keys.iter().map(|key| format!("<{key}>\n{}\n</{key}>", value(key))).collect();
            (paragraphs([&*system, instructions]), values.join("\n"))
        }
    };
    Ok(ModelRequest {
        provider: agent.provider.clone(),
        model: agent.model.clone(),
        temperature: agent.temperature,
        max_tokens: agent.max_tokens,
        history: history(visit, shown),
        system,
        question,
        ..ModelRequest::default()
    })
}

pub(super) fn paragraphs<const N: usize>(texts: [&str; N]) -> String {
    texts.map(str::trim).into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn history(visit: &Visit, shown: &[String]) -> History {
    let shows = |key: &str| shown.iter().any(|shown| shown == key);
    if !shows("messages") {
        return if shows("input") { beside_input(visit) } else { History::Hidden };
    }
    if visit.reserved.messages.is_none() {
        return History::Transcript;
    }
    let messages = visit.get("messages").unwrap_or_default();
    let said = |message: &Value| PromptMessage {
        from_user: message["role"] != "assistant",
        content: baton_text::plain(message.get("content").unwrap_or(message)),
        ..PromptMessage::default()
    };
    History::rewritten(messages.as_array().into_iter().flatten().map(said).collect())
}

/// What came with `input`: pictures, other files, and the message that it replies to.
fn beside_input(visit: &Visit) -> History {
    let context = visit.get("context_info").unwrap_or_default();
    let (reply_to, attachments) = (context["reply_to"].as_str(), &visit.reserved.attachments);
    match chat::describe_extras(reply_to.filter(|text| !text.is_empty()), attachments) {
        Some(mut content) => {
            masking::mask_lines(visit.masks, &mut [Line::of_value(true, &mut content)]);
            History::rewritten(vec![PromptMessage {
                from_user: true,
                content,
                images: Image::among(attachments),
                is_document: chat::has_documents(attachments),
            }])
        }
        None if attachments.is_empty() => History::Hidden,
        None => History::LatestImages,
    }
}

pub(super) fn ask(visit: &Visit, request: ModelRequest) -> NodeResult {
    Ok(Next::Call(CallOrder {
        request: Request::Model(request),
        repeatable: true,
        timeout: visit.timeout()?.unwrap_or(DEFAULT_TIMEOUT),
        summary: "A model's turn".into(),
    }))
}

/// As [`ask`], for a node that may have to [`correct`] the answer, and then recalls the request.
pub(super) fn ask_and_remember(visit: &mut Visit, request: ModelRequest) -> NodeResult {
    visit.remember(&request)?;
    ask(visit, request)
}

/// Adds a wrong answer and what was wrong with it to the request, or gives up.
pub(super) fn correct(visit: &mut Visit, request: &mut ModelRequest, answer: &str, fault: &str) -> Result<(), Fault> {
    let corrections = request.exchanges.iter().filter(|past| matches!(past, Exchange::Correction { .. })).count();
    if corrections >= MAX_CORRECTIONS {
        return Err(Fault(format!("the model gave no usable answer in {} tries. {fault}", corrections + 1)));
    }
    visit.step.logs.push(format!("Asked the model again. {fault}"));
    let wanted = if request.schema.is_some() { "Answer again, with the JSON object alone." } else { "Answer again." };
    let (answer, complaint) = (baton_text::shorten(answer, QUOTED_ANSWER_CHARS), format!("{fault} {wanted}"));
    request.exchanges.push(Exchange::Correction { answer, complaint });
    Ok(())
}

//! A run's state, and the view of it that expressions and templates read.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::RunStatus;
use crate::{
    chat::{Attachment, Author, Message, Speaker},
    expression::Scope,
    ids::{ConversationId, RunId},
    limits,
    people::Who,
    pipeline::{Header, Kind, Pipeline, is_reserved},
    text,
};

/// The values behind the reserved keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reserved {
    #[serde(skip_serializing_if = "Value::is_null")]
    pub result: Value,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "even_if_null")]
    pub output: Option<Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub router_output: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub printer_output: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub hitl_interrupt: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hitl_decisions: Vec<Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub parallel_tasks: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub last_error: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<RunStatus>,
    /// The type of the trigger that started the run.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trigger: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<Who>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    /// The last message of `chat_history`.
    pub history_end: i64,
    /// What a node wrote to `messages`, and the last message of the transcript at that moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<(Vec<Value>, i64)>,
}

fn even_if_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Reserved {
    pub fn output(&self) -> &Value {
        self.output.as_ref().unwrap_or(&self.result)
    }
}

/// Where and when a run is.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub pipeline: &'a Pipeline,
    pub run: RunId,
    pub conversation: ConversationId,
    pub speaker: Option<&'a Speaker>,
    /// Empty unless the node reads it.
    pub transcript: &'a [Message],
    pub now: DateTime<Utc>,
}

pub(crate) struct View<'a> {
    pub state: &'a Map<String, Value>,
    pub reserved: &'a Reserved,
    pub around: Surroundings<'a>,
}

impl<'a> View<'a> {
    pub fn read(&self, name: &str) -> Option<Cow<'a, Value>> {
        if let Some(value) = self.state.get(name) {
            return Some(Cow::Borrowed(value));
        }
        let (reserved, around) = (self.reserved, self.around);
        let stored = |value| Some(Cow::Borrowed(value));
        Some(Cow::Owned(match name {
            "result" => return stored(&reserved.result),
            "output" => return stored(reserved.output()),
            "router_output" => return stored(&reserved.router_output),
            "printer_output" => return stored(&reserved.printer_output),
            "hitl_interrupt" => return stored(&reserved.hitl_interrupt),
            "parallel_tasks" => return stored(&reserved.parallel_tasks),
            "last_error" => return stored(&reserved.last_error),
            "hitl_decisions" => reserved.hitl_decisions.clone().into(),
            "session_id" => around.run.to_string().into(),
            "thread_id" => around.conversation.to_string().into(),
            "execution_finished" => reserved.finished.map_or(false.into(), |status| status.as_str().into()),
            "state_types" => around.pipeline.header.keys().map(|(name, key)| (name, key.kind.as_str())).collect(),
            "context_info" => self.context_info(),
            "chat_history" => self.transcript(|seq| seq <= reserved.history_end).collect(),
            "messages" => match &reserved.messages {
                Some((written, at)) => written.iter().cloned().chain(self.transcript(|seq| seq > *at)).collect(),
                None => self.transcript(|_| true).collect(),
            },
            _ => return None,
        }))
    }

    fn transcript(&self, wanted: impl Fn(i64) -> bool) -> impl Iterator<Item = Value> {
        self.around.transcript.iter().filter(move |message| wanted(message.seq)).map(|message| {
            let role = if message.author == Author::User { "user" } else { "assistant" };
            json!({ "role": role, "content": message.text })
        })
    }

    fn context_info(&self) -> Value {
        let (reserved, speaker) = (self.reserved, self.around.speaker);
        let requester = reserved.requester.as_ref();
        json!({
            "platform": speaker.map(|speaker| speaker.chat.platform),
            "chat_id": speaker.map(|speaker| &speaker.chat.id),
            "user_id": speaker.map(|it| it.user_id.clone()).or_else(|| requester.map(|who| who.identity.to_string())),
            "user_name": speaker.map(|speaker| &speaker.user_name).or(requester.map(|who| &who.name)),
            "attachments": reserved.attachments,
            "reply_to": reserved.reply_to,
            "pipeline": self.around.pipeline.name,
            "trigger": reserved.trigger,
        })
    }
}

impl Scope for View<'_> {
    fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        self.read(name)
    }

    fn now(&self) -> DateTime<Utc> {
        self.around.now
    }
}

/// A scope with a few names added or replaced.
pub(crate) struct Overlay<'a>(pub &'a Map<String, Value>, pub &'a dyn Scope);

impl Scope for Overlay<'_> {
    fn get(&self, name: &str) -> Option<Cow<'_, Value>> {
        self.0.get(name).map(Cow::Borrowed).or_else(|| self.1.get(name))
    }

    fn now(&self) -> DateTime<Utc> {
        self.1.now()
    }
}

/// The one gate into a run's state: `value`, if `key` may hold it.
pub(crate) fn admit(pipeline: &Header, key: &str, mut value: Value) -> Result<Value, String> {
    if is_reserved(key) {
        return Err(format!("`{key}` belongs to the runtime and cannot be written"));
    }
    fit_to_store(&mut value).map_err(|reason| format!("`{key}` {reason}"))?;
    let kind = match key {
        "input" => Some(Kind::String),
        "messages" => Some(Kind::List),
        _ => pipeline.key(key).map(|key| key.kind),
    };
    match kind {
        Some(kind) => kind.admit(value).map_err(|reason| format!("`{key}` {reason}")),
        None => Ok(value),
    }
}

/// Replaces NUL, and refuses a value that is too deep or too large to store and read back.
pub(crate) fn fit_to_store(value: &mut Value) -> Result<(), String> {
    match weigh(value, limits::VALUE_DEPTH) {
        None => Err(format!("is nested more than {} levels deep", limits::VALUE_DEPTH)),
        Some(bytes) if bytes > limits::STATE_BYTES => Err(format!("is larger than {} MiB", limits::STATE_BYTES >> 20)),
        Some(_) => {
            text::clean_value(value);
            Ok(())
        }
    }
}

/// About how many bytes of JSON `value` makes, if it is no deeper than `depth`.
pub(crate) fn weigh(value: &Value, depth: usize) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.len() + 3),
        Value::Array(items) => items.iter().try_fold(2, |sum, item| Some(sum + weigh(item, depth.checked_sub(1)?)?)),
        Value::Object(entries) => weigh_entries(entries, depth.checked_sub(1)?),
        _ => Some(8),
    }
}

pub(crate) fn weigh_entries(entries: &Map<String, Value>, depth: usize) -> Option<usize> {
    entries.iter().try_fold(2, |sum, (key, value)| Some(sum + key.len() + 3 + weigh(value, depth)?))
}

//! The values behind the reserved keys. They are stored as JSON, so their names are fixed.

use baton_text::markdown::KnownMarkdown;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    chat::{Attachment, ChatInfo, Speaker, TargetMessage},
    ids::{RunId, TaskId},
    people::{Identity, Who},
    run_status::RunStatus,
};

/// The keys that the runtime owns: nodes may read them, and never declare or write them.
pub const RESERVED_KEYS: &[&str] = &[
    "session_id",
    "thread_id",
    "context_info",
    "result",
    "output",
    "router_output",
    "printer_output",
    "hitl_interrupt",
    "hitl_decisions",
    "parallel_tasks",
    "last_error",
    "chat_history",
    "state_types",
    "execution_finished",
    "elitea_response",
    "_pipeline_blocked",
];

pub fn is_reserved(name: &str) -> bool {
    name.starts_with("__") || RESERVED_KEYS.contains(&name)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reserved {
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
    /// Who began it and where, if that is not the conversation's own user in its own chat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began_by: Option<Speaker>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    #[serde(skip_serializing_if = "is_blank")]
    pub chat_info: ChatInfo,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Box<TargetMessage>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<JoinedRequest>,
    /// The task of the last of `hitl_decisions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_task: Option<TaskId>,
    /// The last message of `chat_history`.
    pub history_end: i64,
    /// What a node wrote to `messages`, and the last message of the transcript at that moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<(Vec<Value>, i64)>,
    #[serde(skip_serializing_if = "KnownMarkdown::is_empty")]
    pub markdown: KnownMarkdown,
}

/// One of the requests that a trigger's `key` has gathered into a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinedRequest {
    /// That of the run that it started, or would have.
    pub id: RunId,
    pub by_id: Option<Identity>,
    pub user_id: Option<String>,
    pub user_name: Option<String>,
    pub at: DateTime<Utc>,
    pub fields: Map<String, Value>,
    /// The message that it is about, as that read at the time, without its files.
    pub target: Option<Box<TargetMessage>>,
}

impl Reserved {
    /// Not if others have asked for it too, or it is a report on which staff have begun to act.
    pub(crate) fn can_be_withdrawn(&self) -> bool {
        self.requests.windows(2).all(|it| it[0].user_id == it[1].user_id)
            && (self.trigger != "message_command" || self.hitl_decisions.is_empty())
    }
}

fn is_blank(info: &ChatInfo) -> bool {
    *info == ChatInfo { is_direct: info.is_direct, ..ChatInfo::default() }
}

fn even_if_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Reserved {
    pub fn output(&self) -> &Value {
        self.output.as_ref().unwrap_or(&self.result)
    }
}

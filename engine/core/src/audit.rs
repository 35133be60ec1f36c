//! Who did what, where and when: the audit log, and the staff's side of every timeline.

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::{
    chat::Surface,
    ids::{ConversationId, RunId, TaskId},
    people::Who,
};

/// An entry to append.
#[derive(Clone, Debug)]
pub struct NewAuditEntry {
    pub at: DateTime<Utc>,
    /// The machine's are listed with the table.
    pub action: &'static str,
    /// Nobody, when the engine acts by itself.
    pub by: Option<(Who, Surface)>,
    pub conversation: Option<ConversationId>,
    pub run: Option<RunId>,
    pub task: Option<TaskId>,
    /// The task's, as it stood once this had happened.
    pub revision: Option<u32>,
    /// What the person wrote.
    pub text: Option<String>,
    pub detail: Value,
}

impl NewAuditEntry {
    pub fn new(at: DateTime<Utc>, action: &'static str, by: Option<(Who, Surface)>) -> Self {
        Self {
            at,
            action,
            by,
            conversation: None,
            run: None,
            task: None,
            revision: None,
            text: None,
            detail: Value::Null,
        }
    }
}

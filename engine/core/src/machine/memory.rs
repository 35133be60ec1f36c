//! The machine's own bookkeeping for a run. It is stored as JSON, so its names are fixed.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::{Call, retrying::Checkpoint};
use crate::{
    ids::{CallId, TaskId},
    pipeline::{EventFilter, Reserved},
    run_status::RunStatus,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Counts the nodes entered. Results, deadlines and events name the visit that they belong to.
    #[serde(skip_serializing_if = "is_default")]
    pub visit: u32,
    /// How many parts of the trace are stored.
    pub parts: i32,
    pub reserved: Reserved,
    #[serde(skip_serializing_if = "is_default")]
    pub came_from: String,
    #[serde(skip_serializing_if = "is_default")]
    pub steps_since_wait: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u8,
    /// The parent's visit that started this run, and which of that visit's children it is. It is gone once the parent
    /// has taken in the run's ending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_slot: Option<(u32, usize)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub notes: Map<String, Value>,
    /// How many calls and children this visit has ordered, not counting retries.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: u32,
    /// When the call that it waits for is due to leave, if that call can change something elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_due_at: Option<DateTime<Utc>>,
    /// The failed visit that this one repeats, whose idempotency key it keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats_visit: Option<u32>,
    /// What the node was called before an upgrade renamed it, so that the visit's idempotency keys stay the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub checkpoint: Checkpoint,
    /// The keys that were changed after it failed, until its retry leaves the node.
    #[serde(skip_serializing_if = "is_default")]
    pub patched: Vec<String>,
    /// It is being retried, and has not yet looked for the children of its earlier try.
    #[serde(skip_serializing_if = "is_default")]
    pub seeks_children: bool,
    /// What a child's idempotency keys come from, in place of its id, so that they survive its parent's retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_seed: Option<Uuid>,
    /// When its `parallel` began, if it had to wait for its turn there. Events since then count for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued_at: Option<DateTime<Utc>>,
    /// How it ended, while `finally` runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// `/new` left it behind: it holds up no new run, and receives only replies to its question.
    #[serde(skip_serializing_if = "is_default")]
    pub detached: bool,
    /// Staff took over while it was working, so its reply is dropped, unless a tool or HTTP call returns first.
    #[serde(skip_serializing_if = "is_default")]
    pub overtaken: bool,
    /// The user has been told where things stand.
    #[serde(skip_serializing_if = "is_default")]
    pub told: bool,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiting {
    /// For a later batch, to enter its node.
    Turn,
    Call(CallId),
    /// For the answer to the question that is message `seq`.
    Answer {
        seq: i64,
        options: Vec<String>,
    },
    Task(TaskId),
    /// For admins to say what to do about a call whose outcome is unknown.
    Ruling {
        task: TaskId,
        call: Box<Call>,
    },
    Sleep {
        event: Option<EventFilter>,
        /// Set if a message wakes it: the transcript's length when it began. The latest run to begin gets the message.
        #[serde(rename = "hears_after")]
        listens_since: Option<i64>,
    },
    Children,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub status: RunStatus,
    pub error: Option<String>,
    pub node: String,
    /// What a retry needs in order to repeat that node's visit.
    pub visit: u32,
    pub came_from: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint: Checkpoint,
}

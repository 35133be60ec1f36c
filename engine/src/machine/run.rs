//! One run of a pipeline.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::Call;
use crate::{
    ids::{CallId, ConversationId, RunId, TaskId},
    nodes::{EventFilter, Reserved, RunStatus, Step},
    pipeline::{Bundle, Node, Pipeline},
};

pub(crate) struct Run {
    pub id: RunId,
    pub parent: Option<RunId>,
    pub bundle: Arc<Bundle>,
    pub pipeline: Arc<Pipeline>,
    pub status: RunStatus,
    /// Where it stands, or where it ended.
    pub node: String,
    pub key: Option<String>,
    /// Its open task, or one of a descendant's.
    pub task_id: Option<TaskId>,
    pub wake_at: Option<DateTime<Utc>>,
    pub error: Option<String>,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub state: Map<String, Value>,
    pub memory: Memory,
    pub unsaved: Unsaved,
}

/// The machine's own bookkeeping for a run. It is stored as JSON, so its names are fixed.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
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
    /// The parent's visit that started this run, and which of that visit's children it is.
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
    /// The failed visit that this one repeats, whose idempotency key it keeps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats_visit: Option<u32>,
    /// What a child's idempotency keys come from, in place of its id, so that they survive its parent's retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_seed: Option<Uuid>,
    /// How it ended, while `finally` runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// `/new` left it behind: it holds up no new run, and hears only replies to its question.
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

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Waiting {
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
    /// With `hears_after`, it hears messages, and was the latest to listen when that one was the last.
    Sleep {
        event: Option<EventFilter>,
        hears_after: Option<i64>,
    },
    Children,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: RunStatus,
    pub error: Option<String>,
    pub node: String,
    /// What a retry needs in order to repeat that node's visit.
    pub visit: u32,
    pub came_from: String,
}

/// What the store has yet to write.
#[derive(Default)]
pub(crate) struct Unsaved {
    pub is_new: bool,
    pub row: bool,
    pub state: bool,
    /// It began or stopped waiting for an event.
    pub subscription: bool,
    pub trace: Vec<Step>,
    /// Its stored state and memory could not be read, and must be left as they are.
    pub unreadable: bool,
}

impl Run {
    pub fn current_node(&self) -> Option<&Node> {
        self.pipeline.nodes.get(&self.node)
    }

    /// The open task of this very run.
    pub fn own_task(&self) -> Option<TaskId> {
        match self.memory.waiting {
            Some(Waiting::Task(task) | Waiting::Ruling { task, .. }) => Some(task),
            _ => None,
        }
    }

    pub fn awaited_event(&self) -> Option<&EventFilter> {
        match &self.memory.waiting {
            Some(Waiting::Sleep { event, .. }) => event.as_ref(),
            _ => None,
        }
    }

    /// The visit, or the failed one that it repeats.
    pub fn original_visit(&self) -> u32 {
        self.memory.repeats_visit.unwrap_or(self.memory.visit)
    }

    /// A key for the next thing that this visit orders, which is the same when the visit is retried.
    pub fn next_idempotency_key(&mut self) -> Uuid {
        self.memory.calls += 1;
        let place = format!("{} {} {}", self.node, self.original_visit(), self.memory.calls);
        Uuid::new_v5(&self.memory.key_seed.unwrap_or(self.id.0), place.as_bytes())
    }

    /// The trace's entry for the current visit.
    pub fn step(&mut self) -> &mut Step {
        current_step(&mut self.unsaved.trace, self.memory.visit, &self.node)
    }

    /// Numbers the trace's next part. A run that has ended for good keeps only its output, and whose words it holds.
    pub fn prepare_to_store(&mut self) {
        let parts = self.memory.parts + i32::from(!self.unsaved.trace.is_empty());
        if !self.status.is_active() && self.status != RunStatus::Failed {
            let Reserved { result, output, requester, reply_to, .. } = std::mem::take(&mut self.memory).reserved;
            self.memory.reserved =
                Reserved { result: output.unwrap_or(result), requester, reply_to, ..Reserved::default() };
        }
        self.memory.parts = parts;
    }

    pub fn progress(&self) -> RunProgress {
        RunProgress { id: self.id, status: self.status, task_id: self.task_id }
    }

    /// Whole only while the run is new, and all of its trace is in memory.
    pub fn view(&self, conversation_id: ConversationId) -> RunView {
        RunView {
            id: self.id,
            pipeline: self.pipeline.name.clone(),
            status: self.status,
            path: self.unsaved.trace.iter().map(|step| step.node.clone()).collect(),
            state: self.state.clone(),
            output: self.memory.reserved.output().clone(),
            error: self.error.clone(),
            task_id: self.task_id,
            node: self.node.clone(),
            parent_id: self.parent,
            conversation_id,
            started_at: self.started_at,
            ended_at: self.ended_at,
        }
    }
}

pub(super) fn current_step<'a>(trace: &'a mut Vec<Step>, visit: u32, node: &str) -> &'a mut Step {
    if trace.last().is_none_or(|step| step.visit != visit) {
        trace.push(Step { visit, node: node.to_owned(), ..Step::default() });
    }
    let last = trace.len() - 1;
    &mut trace[last]
}

/// A run, as the API shows it.
#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct RunView {
    pub id: RunId,
    pub pipeline: String,
    pub status: RunStatus,
    /// The nodes visited, in order.
    pub path: Vec<String>,
    #[sqlx(json)]
    #[schema(value_type = Object)]
    pub state: Map<String, Value>,
    pub output: Value,
    pub error: Option<String>,
    /// The open task that it, or one of its children, waits for.
    pub task_id: Option<TaskId>,
    /// Where it stands, or where it ended.
    pub node: String,
    pub parent_id: Option<RunId>,
    pub conversation_id: ConversationId,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct RunProgress {
    pub id: RunId,
    pub status: RunStatus,
    pub task_id: Option<TaskId>,
}

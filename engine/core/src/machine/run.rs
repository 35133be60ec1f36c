//! One run of a pipeline.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::{Waiting, memory::Memory};
use crate::{
    chat::Surface,
    ids::{RunId, TaskId},
    people::Who,
    pipeline::{Branches, Bundle, EventFilter, Node, Pipeline, Reserved, Step, Work},
    run_status::RunStatus,
};

pub struct Run {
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

/// What has yet to be written to the database.
#[derive(Default)]
pub struct Unsaved {
    pub is_new: bool,
    pub row: bool,
    pub state: bool,
    pub state_bytes: Option<usize>,
    /// It is now pinned to another definition.
    pub is_upgraded: bool,
    /// It began or stopped waiting for an event.
    pub subscription: bool,
    pub trace: Vec<Step>,
    /// By the original visit that they belong to.
    pub branches: BTreeMap<u32, Branches>,
    /// Its stored state and memory could not be read, and must be left as they are.
    pub unreadable: bool,
    /// Who has asked for it to be cancelled, with its descendants.
    pub cancelled_by: Option<(Who, Surface)>,
    /// What its current step has computed.
    pub work: Work,
}

impl Run {
    pub(crate) fn current_node(&self) -> Option<&Node> {
        self.pipeline.nodes.get(&self.node)
    }

    /// The open task of this very run.
    pub(crate) fn own_task(&self) -> Option<TaskId> {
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

    pub fn hears_events_from(&self) -> DateTime<Utc> {
        self.memory.queued_at.unwrap_or(self.started_at)
    }

    /// The visit, or the failed one that it repeats.
    pub fn original_visit(&self) -> u32 {
        self.memory.repeats_visit.unwrap_or(self.memory.visit)
    }

    /// A key for the next thing that this visit orders, which is the same when the visit is retried.
    pub(crate) fn next_idempotency_key(&mut self) -> Uuid {
        self.memory.calls += 1;
        let node = self.memory.former_name.as_ref().unwrap_or(&self.node);
        let place = format!("{node} {} {}", self.original_visit(), self.memory.calls);
        Uuid::new_v5(&self.memory.key_seed.unwrap_or(self.id.0), place.as_bytes())
    }

    /// The trace's entry for the current visit.
    pub fn step(&mut self) -> &mut Step {
        current_step(&mut self.unsaved.trace, self.memory.visit, &self.node)
    }

    /// Numbers the trace's next part. A run that has ended for good keeps only its output, and whose words it holds.
    pub fn prepare_to_store(&mut self) {
        let parts = self.memory.parts + i32::from(!self.unsaved.trace.is_empty());
        let may_go_on = self.status == RunStatus::Failed || self.memory.parent_slot.is_some();
        if !self.status.is_active() && !may_go_on {
            let Reserved { result, output, requester, reply_to, .. } = std::mem::take(&mut self.memory).reserved;
            self.memory.reserved =
                Reserved { result: output.unwrap_or(result), requester, reply_to, ..Reserved::default() };
        }
        self.memory.parts = parts;
    }
}

pub(super) fn current_step<'a>(trace: &'a mut Vec<Step>, visit: u32, node: &str) -> &'a mut Step {
    if trace.last().is_none_or(|step| step.visit != visit) {
        trace.push(Step { visit, node: node.to_owned(), ..Step::default() });
    }
    let last = trace.len() - 1;
    &mut trace[last]
}

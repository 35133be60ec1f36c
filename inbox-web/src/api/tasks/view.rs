//! A task as the API shows it. The engine's own record also holds who is excluded and where cards went.

use std::collections::BTreeMap;

use baton_core::{
    field::Field,
    ids::{ConversationId, RunId, TaskId},
    people::Who,
    task::{Priority, Task, TaskKind, TaskStatus, Vote},
};
use chrono::{DateTime, Utc};
use serde::Serialize;

#[derive(Serialize, utoipa::ToSchema)]
pub struct TaskView {
    id: TaskId,
    run_id: RunId,
    node: String,
    title: String,
    /// The author's Markdown with the values in place, as they were written and with no escapes.
    instructions: String,
    status: TaskStatus,
    outcomes: Vec<String>,
    /// Grows when a vote changes a field.
    revision: u32,
    /// The outcome, once it is decided.
    outcome: Option<String>,
    decided_by: Option<Who>,
    pipeline: String,
    conversation_id: ConversationId,
    kind: TaskKind,
    priority: Priority,
    roles: Vec<String>,
    form: Vec<Field>,
    /// The fields that only one outcome asks for.
    forms: BTreeMap<String, Vec<Field>>,
    quorum: u32,
    /// How many of those must come from each role, if that matters.
    role_quorum: BTreeMap<String, u32>,
    /// Those on this revision.
    votes: Vec<Vote>,
    requester: Option<Who>,
    assigned_to: Option<Who>,
    claimed_by: Option<Who>,
    opened_at: DateTime<Utc>,
    /// When it goes to further roles.
    escalates_at: Option<DateTime<Utc>>,
    /// When it did.
    overdue_since: Option<DateTime<Utc>>,
    /// When it expires.
    due_at: Option<DateTime<Utc>>,
    snoozed_until: Option<DateTime<Utc>>,
    closed_at: Option<DateTime<Utc>>,
}

impl From<Task> for TaskView {
    fn from(task: Task) -> Self {
        let (outcome, decided_by) = task.decision().map(|vote| (vote.outcome.clone(), vote.by.clone())).unzip();
        Self {
            id: task.id,
            run_id: task.run_id,
            node: task.node,
            title: task.title,
            instructions: task.instructions,
            status: task.status,
            outcomes: task.outcomes,
            revision: task.revision,
            outcome,
            decided_by,
            pipeline: task.pipeline,
            conversation_id: task.conversation_id,
            kind: task.kind,
            priority: task.priority,
            roles: task.roles,
            form: task.form,
            forms: task.forms,
            quorum: task.quorum,
            role_quorum: task.role_quorum,
            votes: task.votes,
            requester: task.requester,
            assigned_to: task.assigned_to,
            claimed_by: task.claimed_by,
            opened_at: task.opened_at,
            escalates_at: task.escalation.map(|escalation| escalation.at),
            overdue_since: task.overdue_since,
            due_at: task.due_at,
            snoozed_until: task.snoozed_until,
            closed_at: task.closed_at,
        }
    }
}

//! A run as callers see it.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Run;
use crate::{
    ids::{ConversationId, RunId, TaskId},
    run_status::RunStatus,
};

/// A run, as the API shows it.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct RunView {
    pub id: RunId,
    pub pipeline: String,
    pub status: RunStatus,
    /// The nodes visited, in order.
    pub path: Vec<String>,
    #[cfg_attr(feature = "sqlx", sqlx(json))]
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
    #[serde(skip)]
    pub definition_id: uuid::Uuid,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, utoipa::ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct RunProgress {
    pub id: RunId,
    pub status: RunStatus,
    pub task_id: Option<TaskId>,
}

impl Run {
    pub(super) fn progress(&self) -> RunProgress {
        RunProgress { id: self.id, status: self.status, task_id: self.task_id }
    }

    /// Whole only while the run is new, and all of its trace is in memory.
    pub(super) fn view(&self, conversation_id: ConversationId) -> RunView {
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
            definition_id: self.bundle.id,
            started_at: self.started_at,
            ended_at: self.ended_at,
        }
    }
}

/// One visit to a node, and how the run left it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct PathStep {
    pub node: String,
    pub trigger: Option<String>,
    /// The index of the route that a router took.
    pub route: Option<i32>,
}

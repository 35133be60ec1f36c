//! Runs, as one admin may see them.
//!
//! A run can hold whatever its conversation has said, and passes it on to its parent and children. So an admin whom any
//! task of the conversation excludes sees where its runs stand, and nothing of what they hold.

use std::collections::HashSet;

use baton_core::{
    Refusal, RunStatus,
    ids::{ConversationId, RunId},
    machine::RunView,
    people::Principal,
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{TracedStep, list_sql as rows};
use crate::{
    db::{Page, page_size, position, require_admin},
    error::Result,
    runtime::Engine,
};

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RunQuery {
    pub status: Option<RunStatus>,
    pub pipeline: Option<String>,
    /// Only this run's children.
    pub parent: Option<RunId>,
    /// Only failed runs that have no parent, and runs that were cancelled during a call; unless they were dismissed.
    #[serde(default)]
    pub problems: bool,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// 50 by default, and at most 500.
    pub limit: Option<usize>,
}

/// A run without its state and path.
#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct RunRow {
    pub id: RunId,
    pub pipeline: String,
    pub status: RunStatus,
    pub node: String,
    pub error: Option<String>,
    pub parent_id: Option<RunId>,
    pub conversation_id: ConversationId,
    /// The user, if it came from a chat.
    pub user_name: Option<String>,
    /// For a problem, the first few values of its state, by which to tell it from others.
    pub summary: Option<String>,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct VisibleRun {
    #[serde(flatten)]
    pub run: RunView,
    /// A task of its conversation excludes the reader, so `state`, `output` and `error` are left empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

impl VisibleRun {
    fn of(mut run: RunView, barred: &HashSet<ConversationId>) -> Self {
        let withheld = barred.contains(&run.conversation_id);
        if withheld {
            (run.state, run.output, run.error) = Default::default();
        }
        Self { run, withheld }
    }
}

impl Engine {
    /// Newest first, children included.
    pub async fn runs(&self, viewer: &Principal, query: &RunQuery) -> Result<Page<VisibleRun>> {
        require_admin(viewer)?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        let runs = rows::views(&self.pool, query, after, size + 1, self.clock().now()).await?;
        let barred = rows::barred(&self.pool, viewer, runs.iter().map(|run| run.conversation_id).collect()).await?;
        Ok(Page::cut(runs, size, |run| run.id.to_string()).map(|run| VisibleRun::of(run, &barred)))
    }

    /// The same list as [`Self::runs`], for a table.
    pub async fn run_rows(&self, viewer: &Principal, query: &RunQuery) -> Result<Page<RunRow>> {
        require_admin(viewer)?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        let mut runs = rows::rows(&self.pool, query, after, size + 1, self.clock().now()).await?;
        let barred = rows::barred(&self.pool, viewer, runs.iter().map(|run| run.conversation_id).collect()).await?;
        for run in runs.iter_mut().filter(|run| barred.contains(&run.conversation_id)) {
            (run.error, run.user_name, run.summary) = (None, None, None);
        }
        Ok(Page::cut(runs, size, |run| run.id.to_string()))
    }

    /// Whoever shows a run to somebody passes it through here, after reading it.
    pub async fn visible_run(&self, viewer: &Principal, run: RunView) -> Result<VisibleRun> {
        require_admin(viewer)?;
        let barred = rows::barred(&self.pool, viewer, vec![run.conversation_id]).await?;
        Ok(VisibleRun::of(run, &barred))
    }

    pub async fn visible_steps(&self, viewer: &Principal, id: RunId) -> Result<Vec<TracedStep>> {
        let steps = self.trace(id).await?;
        self.check_not_excluded(viewer, id).await?;
        Ok(steps)
    }

    /// Also for cancelling and patching, with which they could settle a task that they may not decide.
    pub async fn check_not_excluded(&self, viewer: &Principal, id: RunId) -> Result<()> {
        let is_withheld = self.visible_run(viewer, self.run(id).await?).await?.withheld;
        if is_withheld { Err(Refusal::NotAllowed.into()) } else { Ok(()) }
    }
}

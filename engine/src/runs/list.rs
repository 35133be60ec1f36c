//! Lists of runs, for admins.

use baton_core::{
    RunStatus,
    ids::{ConversationId, RunId},
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{VisibleRun, list_sql as rows};
use crate::{
    db::{Page, page_size, position},
    error::Result,
    runtime::Client,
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
    #[serde(skip)]
    definition_id: uuid::Uuid,
    /// Another definition of its pipeline is served than the one that it is pinned to.
    #[sqlx(skip)]
    pub outdated: bool,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
}

impl Client {
    /// Newest first, children included.
    pub async fn runs(&self, query: &RunQuery) -> Result<Page<VisibleRun>> {
        let viewer = &self.admin()?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        let runs = rows::views(&self.engine.pool, query, after, size + 1, self.engine.clock().now()).await?;
        let barred =
            rows::barred(&self.engine.pool, viewer, runs.iter().map(|run| run.conversation_id).collect()).await?;
        let mut visible = Vec::new();
        for run in runs {
            visible.push(self.visible(run, &barred).await?);
        }
        Ok(Page::cut(visible, size, |run| run.id.to_string()))
    }

    /// The same list as [`Self::runs`], for a table.
    pub async fn run_rows(&self, query: &RunQuery) -> Result<Page<RunRow>> {
        let viewer = &self.admin()?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        let mut runs = rows::rows(&self.engine.pool, query, after, size + 1, self.engine.clock().now()).await?;
        let barred =
            rows::barred(&self.engine.pool, viewer, runs.iter().map(|run| run.conversation_id).collect()).await?;
        for run in &mut runs {
            run.outdated = self.engine.succession(run.definition_id).await?.is_some();
        }
        for run in runs.iter_mut().filter(|run| barred.contains(&run.conversation_id)) {
            (run.error, run.user_name, run.summary) = (None, None, None);
        }
        Ok(Page::cut(runs, size, |run| run.id.to_string()))
    }
}

//! Lists of runs, and the failed ones that count as problems.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{COUNT_LIMIT, Page, page_size, position, require_admin};
use crate::{
    Engine, RunStatus, RunView,
    activity::Activity,
    error::{Refusal, Result},
    ids::RunId,
    people::{Standing, Surface},
    store::{self, inbox::runs as rows},
};

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RunQuery {
    pub status: Option<RunStatus>,
    pub pipeline: Option<String>,
    /// Only this run's children.
    pub parent: Option<RunId>,
    /// Only failed runs that have no parent and have not been dismissed.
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
    /// The user, if it came from a chat.
    pub user_name: Option<String>,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
}

impl Engine {
    /// Newest first, children included.
    pub async fn runs(&self, viewer: &Standing, query: &RunQuery) -> Result<Page<RunView>> {
        require_admin(viewer)?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        Ok(Page::cut(rows::views(&self.pool, query, after, size + 1).await?, size, |run| run.id.to_string()))
    }

    /// The same list as [`Self::runs`], for a table.
    pub async fn run_rows(&self, viewer: &Standing, query: &RunQuery) -> Result<Page<RunRow>> {
        require_admin(viewer)?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        Ok(Page::cut(rows::rows(&self.pool, query, after, size + 1).await?, size, |run| run.id.to_string()))
    }

    /// Takes a failed run off the list of problems. It can still be retried.
    pub async fn dismiss_run(&self, viewer: &Standing, surface: Surface, id: RunId) -> Result<()> {
        require_admin(viewer)?;
        let mut change = self.pool.begin().await?;
        if !rows::dismiss(&mut *change, id).await? {
            return Err(Refusal::no_such("failed run").into());
        }
        let entry = Activity::new(self.clock().now(), "run_dismissed", Some((viewer.who.clone(), surface)));
        store::activity::append(&mut *change, &Activity { run: Some(id), ..entry }).await?;
        Ok(change.commit().await?)
    }

    pub(super) async fn count_failures(&self) -> Result<i64> {
        Ok(rows::count_problems(&self.pool, COUNT_LIMIT).await?)
    }
}

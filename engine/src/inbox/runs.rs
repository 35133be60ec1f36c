//! Lists of runs.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Page, page_size, position, require_admin};
use crate::{Engine, RunStatus, RunView, error::Result, ids::RunId, people::Standing, store::inbox::runs as rows};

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
        let runs = rows::views(&self.pool, query, after, size + 1, self.clock().now()).await?;
        Ok(Page::cut(runs, size, |run| run.id.to_string()))
    }

    /// The same list as [`Self::runs`], for a table.
    pub async fn run_rows(&self, viewer: &Standing, query: &RunQuery) -> Result<Page<RunRow>> {
        require_admin(viewer)?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        let runs = rows::rows(&self.pool, query, after, size + 1, self.clock().now()).await?;
        Ok(Page::cut(runs, size, |run| run.id.to_string()))
    }
}

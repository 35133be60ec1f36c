//! Reading the audit log.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Page, page_size, position, require_admin};
use crate::{
    Engine,
    error::Result,
    ids::{PersonId, RunId, TaskId},
    people::{Standing, Surface},
    store::inbox::audit as rows,
};

#[derive(Clone, Debug, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub action: String,
    /// `person:ID` or an account. Nobody, for the engine's own doings and the command line's.
    pub actor: Option<String>,
    pub actor_name: Option<String>,
    pub surface: Option<Surface>,
    pub run_id: Option<RunId>,
    pub task_id: Option<TaskId>,
    pub task_title: Option<String>,
    /// What they wrote.
    pub text: Option<String>,
    pub detail: Value,
}

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// Who acted, under any of their accounts.
    pub person: Option<PersonId>,
    pub action: Option<String>,
    pub task: Option<TaskId>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// 50 by default, and at most 500.
    pub limit: Option<usize>,
}

impl Engine {
    /// Newest first. Of a task that excludes the viewer, it shows only who acted and when.
    pub async fn audit_log(&self, viewer: &Standing, query: &AuditQuery) -> Result<Page<AuditEntry>> {
        require_admin(viewer)?;
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        let actors = query.person.map(|person| self.known_standing(person).identities);
        let entries = rows::list(&self.pool, viewer, query, actors, after, size + 1).await?;
        Ok(Page::cut(entries, size, |entry| entry.id.to_string()))
    }
}

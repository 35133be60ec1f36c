//! Reading the audit log.

use baton_core::{
    Refusal,
    chat::Surface,
    ids::{PersonId, RunId, TaskId},
};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::list_sql as rows;
use crate::{
    db::{Page, page_size, position},
    error::Result,
    runtime::Client,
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

/// One end of a stretch of time.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a day such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z")]
pub enum DayOrTime {
    /// In UTC.
    Day(NaiveDate),
    Time(DateTime<Utc>),
}

impl DayOrTime {
    pub(crate) fn start(self) -> DateTime<Utc> {
        match self {
            Self::Day(day) => day.and_time(NaiveTime::MIN).and_utc(),
            Self::Time(time) => time,
        }
    }

    pub(crate) fn end(self) -> DateTime<Utc> {
        match self {
            Self::Day(_) => self.start().checked_add_signed(TimeDelta::days(1)).unwrap_or(DateTime::<Utc>::MAX_UTC),
            Self::Time(time) => time,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// Who acted, under any of their accounts.
    pub person: Option<PersonId>,
    pub action: Option<String>,
    pub task: Option<TaskId>,
    /// Words, all of which must be in the entry or in its task.
    pub q: Option<String>,
    /// From this day in UTC, such as `2026-03-01`, or from this RFC 3339 time.
    #[param(value_type = Option<String>)]
    pub from: Option<DayOrTime>,
    /// Up to the end of this day in UTC, or until just before this time.
    #[param(value_type = Option<String>)]
    pub to: Option<DayOrTime>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// 50 by default, and at most 500.
    pub limit: Option<usize>,
}

impl Client {
    /// Newest first. Of a task that excludes the viewer, it shows only who acted and when, and a search
    /// finds nothing.
    pub async fn audit_log(&self, query: &AuditQuery) -> Result<Page<AuditEntry>> {
        let viewer = &self.admin()?;
        if [query.from, query.to].into_iter().flatten().any(|end| !(1..=9999).contains(&end.start().year())) {
            return Err(Refusal::Invalid("`from` and `to` must be in the years 1 to 9999.".into()).into());
        }
        let (size, after) = (page_size(query.limit), position(query.after.as_deref())?);
        let actors = query.person.map(|person| self.engine.known_principal(person).identities);
        let entries = rows::list(&self.engine.pool, viewer, query, actors, after, size + 1).await?;
        Ok(Page::cut(entries, size, |entry| entry.id.to_string()))
    }
}

//! Lists of runs.

use std::collections::HashSet;

use baton_core::{
    RunStatus,
    ids::{ConversationId, RunId},
    machine::RunView,
    people::Principal,
};
use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, FromRow, PgExecutor, postgres::PgRow};

use super::{RunQuery, RunRow, sql::view_columns};
use crate::db::{access, all_of, cleaned, newest_with};

/// As in the index `runs_problems`.
const IS_PROBLEM: &str = "(status = 'failed' and parent_id is null or status = 'cancelled' and error is not null)
    and dismissed_end is distinct from ended_at";

/// A run's first few texts and numbers. It reads the whole state, so only the short list of problems has it.
const SUMMARY: &str = "(
    select string_agg(key || ': ' || left(value #>> '{}', 80), ' · ') from (
        select * from json_each(state) where json_typeof(value) in ('string', 'number') and value #>> '{}' <> '' limit 6
    ) plain
)";

/// Every run that may be running: it has a call out or is due a turn, or a descendant is so. An index on the status
/// would cost every step a write, and without one the few running runs would be sought among all that wait.
const AT_WORK: &str = "id = any(array(
    with recursive working (id) as (
        (select run_id from calls union all select id from runs where wake_at <= $5)
        union
        select (select parent_id from runs where id = working.id) from working where id is not null
    )
    select id from working where id is not null
))";

pub(crate) async fn views(
    db: impl PgExecutor<'_>,
    query: &RunQuery,
    after: Option<RunId>,
    most: usize,
    now: DateTime<Utc>,
) -> sqlx::Result<Vec<RunView>> {
    list(db, view_columns!(), query, after, most, now).await
}

pub(crate) async fn rows(
    db: impl PgExecutor<'_>,
    query: &RunQuery,
    after: Option<RunId>,
    most: usize,
    now: DateTime<Utc>,
) -> sqlx::Result<Vec<RunRow>> {
    let summary = if query.problems { SUMMARY } else { "null::text" };
    let columns = format!(
        "id, pipeline, status, node, error, parent_id, conversation_id, definition_id, started_at, ended_at,
         {summary} as summary,
         (select user_name from conversations where id = runs.conversation_id)"
    );
    list(db, &columns, query, after, most, now).await
}

async fn list<T: for<'r> FromRow<'r, PgRow> + Send + Unpin>(
    db: impl PgExecutor<'_>,
    columns: &str,
    query: &RunQuery,
    after: Option<RunId>,
    most: usize,
    now: DateTime<Utc>,
) -> sqlx::Result<Vec<T>> {
    // Written out, because the planner must see the status to choose a partial index.
    let status = query.status.map(|status| format!("status = '{status}'")).unwrap_or_default();
    let (of_pipeline, pipeline_order) = newest_with("pipeline", "$3");
    let order = if query.pipeline.is_some() { &*pipeline_order } else { "id desc" };
    let filters = all_of([
        (query.status.is_some(), &*status),
        (query.status == Some(RunStatus::Waiting), "ended_at is null"),
        (query.status == Some(RunStatus::Running), AT_WORK),
        (query.problems, IS_PROBLEM),
        (after.is_some(), if query.pipeline.is_some() { "(pipeline, id) < ($3, $2)" } else { "id < $2" }),
        (query.pipeline.is_some(), &*of_pipeline),
        (query.parent.is_some(), "parent_id = $4"),
    ]);
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select {columns} from (select * from runs where true {filters} order by {order} limit $1) runs order by id desc"
    )));
    let select = select.bind(most as i64).bind(after).bind(cleaned(&query.pipeline)).bind(query.parent);
    select.bind(now).fetch_all(db).await
}

/// Those of the conversations in which a task excludes `viewer`.
pub(crate) async fn barred(
    db: impl PgExecutor<'_>,
    viewer: &Principal,
    conversations: Vec<ConversationId>,
) -> sqlx::Result<HashSet<ConversationId>> {
    let excluding = access::tasks_excluding("asked", "$2");
    let select = format!("select asked from unnest($1::uuid[]) asked where exists ({excluding} offset 0)");
    let select = sqlx::query_scalar(AssertSqlSafe(select));
    Ok(select.bind(conversations).bind(&viewer.aliases).fetch_all(db).await?.into_iter().collect())
}

pub(crate) async fn count_problems(db: impl PgExecutor<'_>, most: i64) -> sqlx::Result<i64> {
    let count = format!("select count(*) from (select from runs where {IS_PROBLEM} order by id limit $1) listed");
    sqlx::query_scalar(AssertSqlSafe(count)).bind(most).fetch_one(db).await
}

/// Gives when the run ended, if it is a problem. The machine never reads or writes this column, so it needs no lock on
/// the conversation.
pub(crate) async fn dismiss(db: impl PgExecutor<'_>, id: RunId) -> sqlx::Result<Option<DateTime<Utc>>> {
    let update = sqlx::query_scalar(
        "update runs set dismissed_end = ended_at
         where id = $1 and (status = 'failed' or status = 'cancelled' and error is not null) returning ended_at",
    );
    update.bind(id).fetch_optional(db).await
}

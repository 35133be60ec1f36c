//! Reading the `activity` table.

use sqlx::{AssertSqlSafe, PgExecutor};

use super::{all_of, cleaned};
use crate::{
    ids::TaskId,
    inbox::{AuditEntry, AuditQuery},
    people::Standing,
};

/// A timeline shows a task's newest entries; the audit log has them all.
const TIMELINE_ENTRIES: i64 = 500;

pub(crate) async fn of_task(db: impl PgExecutor<'_>, task: TaskId) -> sqlx::Result<Vec<AuditEntry>> {
    let select = sqlx::query_as(
        "select id, at, action, actor, actor_name, surface, run_id, task_id, null::text as task_title, text,
                coalesce(detail, 'null') as detail
         from (select * from activity where task_id = $1 order by id desc limit $2) newest order by id",
    );
    select.bind(task).bind(TIMELINE_ENTRIES).fetch_all(db).await
}

pub(crate) async fn list(
    db: impl PgExecutor<'_>,
    viewer: &Standing,
    query: &AuditQuery,
    actors: Option<Vec<String>>,
    after: Option<i64>,
    most: usize,
) -> sqlx::Result<Vec<AuditEntry>> {
    let filters = all_of([
        (actors.is_some(), "actor = any($4)"),
        (query.action.is_some(), "action = $5"),
        (query.task.is_some(), "task_id = $6"),
    ]);
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select a.id, a.at, a.action, a.actor, a.actor_name, a.surface, a.run_id, a.task_id,
                case when barred is not true then title end as task_title,
                case when barred is not true then text end as text,
                coalesce(case when barred is not true then detail end, 'null') as detail
         from (select * from activity where id < $1 {filters} order by id desc limit $2) a
         left join lateral (select title, excluded && $3 as barred from tasks where id = a.task_id offset 0) task on true
         order by a.id desc"
    )));
    let select = select.bind(after.unwrap_or(i64::MAX)).bind(most as i64).bind(&viewer.aliases);
    select.bind(actors).bind(cleaned(&query.action)).bind(query.task).fetch_all(db).await
}

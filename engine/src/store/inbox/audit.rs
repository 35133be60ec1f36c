//! Reading the `activity` table.

use sqlx::{AssertSqlSafe, PgExecutor};

use super::{all_of, cleaned, newest_with};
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
    let entries = entries(query);
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select a.id, a.at, a.action, a.actor, a.actor_name, a.surface, a.run_id, a.task_id,
                case when barred is not true then title end as task_title,
                case when barred is not true then text end as text,
                coalesce(case when barred is not true then detail end, 'null') as detail
         from ({entries}) a
         left join lateral (select title, excluded && $3 as barred from tasks where id = a.task_id offset 0) task on true
         order by a.id desc"
    )));
    let select = select.bind(after.unwrap_or(i64::MAX)).bind(most as i64).bind(&viewer.aliases);
    select.bind(actors).bind(cleaned(&query.action)).bind(query.task).fetch_all(db).await
}

/// One page of the log, by the index that suits the filters.
fn entries(query: &AuditQuery) -> String {
    let of_action = all_of([(query.action.is_some(), "action = $5")]);
    if query.task.is_some() {
        let of_person = all_of([(query.person.is_some(), "actor = any($4)")]);
        format!(
            "select * from activity where task_id = $6 and id < $1 {of_person} {of_action} order by id desc limit $2"
        )
    } else if query.person.is_some() {
        let (theirs, order) = newest_with("actor", "account");
        format!(
            "select theirs.* from unnest($4) account, lateral (
                 select * from activity where {theirs} and (actor, id) < (account, $1) {of_action} order by {order} limit $2
             ) theirs order by id desc limit $2"
        )
    } else if query.action.as_ref().is_some_and(|action| action != "decided") {
        let (such, order) = newest_with("action", "$5");
        format!(
            "select * from activity where action <> 'decided' and {such} and (action, id) < ($5, $1)
             order by {order} limit $2"
        )
    } else {
        format!("select * from activity where id < $1 {of_action} order by id desc limit $2")
    }
}

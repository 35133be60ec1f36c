//! Reading the `activity` table.

use baton_core::{
    ids::{ConversationId, TaskId},
    people::Principal,
};
use sqlx::{AssertSqlSafe, PgExecutor, PgPool};

use super::{AuditEntry, AuditQuery, DayOrTime};
use crate::db::{SAMPLE, access, all_of, cleaned, newest_with, wanted, words_in};

/// A timeline shows a task's newest entries; the audit log has them all.
const TIMELINE_ENTRIES: i64 = 500;

/// With the opening and closing of the tickets of `conversation`, if one is given.
pub(crate) async fn of_tasks(
    db: impl PgExecutor<'_>,
    tasks: &[TaskId],
    conversation: Option<ConversationId>,
) -> sqlx::Result<Vec<AuditEntry>> {
    let select = sqlx::query_as(
        "select id, at, action, actor, actor_name, surface, run_id, task_id, null::text as task_title, text,
             coalesce(detail, 'null') as detail
         from (
             select its.* from unnest($1::uuid[]) task,
                 lateral (select * from activity where task_id = task order by id desc limit $2) its
             union all
             select * from activity
             where conversation_id = $3 and action in ('ticket_opened', 'ticket_closed', 'ticket_reopened')
             order by id desc limit $2
         ) newest order by id",
    );
    select.bind(tasks).bind(TIMELINE_ENTRIES).bind(conversation).fetch_all(db).await
}

pub(crate) async fn list(
    db: &PgPool,
    viewer: &Principal,
    query: &AuditQuery,
    actors: Option<Vec<String>>,
    after: Option<i64>,
    most: usize,
) -> sqlx::Result<Vec<AuditEntry>> {
    let is_rare = query.q.is_some() && query.task.is_none() && !is_common(db, query).await?;
    let ((entries, order), excludes) = (entries(query, is_rare), access::excludes("tasks", "$3"));
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select a.id, a.at, a.action, a.actor, a.actor_name, a.surface, a.run_id, a.task_id,
                case when barred is not true then title end as task_title,
                case when barred is not true then text end as text,
                coalesce(case when barred is not true then detail end, 'null') as detail
         from ({entries}) a
         left join lateral (
             select {excludes} as barred,
                    case when a.revision <> (body ->> 'revision')::integer
                         then body -> 'earlier_titles' ->> a.revision::text else title end as title
             from tasks where id = a.task_id offset 0
         ) task on true
         order by {order}"
    )));
    let select = select.bind(after.unwrap_or(i64::MAX)).bind(most as i64).bind(&viewer.aliases);
    let select = select.bind(actors).bind(cleaned(&query.action)).bind(query.task).bind(wanted(&query.q));
    select.bind(query.from.map(DayOrTime::start)).bind(query.to.map(DayOrTime::end)).fetch_all(db).await
}

/// Whether an entry or its task has the words. `ts_match_vq` is `@@` in a form that no index of words can serve.
fn has_words(words: &str) -> String {
    format!(
        "(ts_match_vq(activity.words, {words})
          or exists (select from tasks where id = activity.task_id and ts_match_vq(words, {words}) offset 0))"
    )
}

/// Whether a page of matches is found soonest by reading from the newest entry on.
async fn is_common(db: &PgPool, query: &AuditQuery) -> sqlx::Result<bool> {
    let (has_words, enough) = (has_words(words_in!("$1")), SAMPLE / 200);
    let count = format!(
        "select count(*) = {enough} from (
             select from (select * from activity order by id desc limit {SAMPLE}) activity where {has_words} limit {enough}
         ) found"
    );
    sqlx::query_scalar(AssertSqlSafe(count)).bind(wanted(&query.q)).fetch_one(db).await
}

/// One page of the log, by the index that suits the filters, and its order.
fn entries(query: &AuditQuery, is_rare: bool) -> (String, &'static str) {
    const BY_ID: &str = "id desc";
    const BY_TIME: &str = "at desc, id desc";
    let words = words_in!("$7");
    let found = match is_rare {
        true => format!(
            "id = any(array(
                 select id from activity where activity.words @@ {words}
                 union all
                 select its.id from tasks, lateral (select id from activity where task_id = tasks.id offset 0) its
                 where words @@ {words}
             ))"
        ),
        false => has_words(words),
    };
    // Otherwise a search would tell what such an entry says.
    let found = format!(
        "{found} and not exists (select from tasks where id = activity.task_id and {} offset 0)",
        access::excludes("tasks", "$3")
    );
    // Who asked, what they asked and what was done about it are secrets from the accused.
    let shown = format!(
        "(action not in ('joined', 'unanswered', 'acted', 'action_failed') or not exists ({} offset 0))",
        access::tasks_excluding("activity.conversation_id", "$3")
    );
    let filters = all_of([
        (true, &*shown),
        (query.action.is_some(), "action = $5"),
        (query.q.is_some(), &*found),
        (query.from.is_some(), "at >= $8"),
        (query.to.is_some(), "at < $9"),
    ]);
    let of_person = all_of([(query.person.is_some(), "actor = any($4)")]);
    let is_dated = query.from.is_some() || query.to.is_some();
    let select = if query.task.is_some() {
        format!("select * from activity where task_id = $6 and id < $1 {of_person} {filters} order by {BY_ID} limit $2")
    } else if is_dated {
        let beyond = all_of([(query.after.is_some(), "(at, id) < ((select at from activity where id = $1), $1)")]);
        return (
            format!("select * from activity where true {beyond} {of_person} {filters} order by {BY_TIME} limit $2"),
            BY_TIME,
        );
    } else if is_rare {
        format!("select * from activity where id < $1 {of_person} {filters} order by {BY_ID} limit $2")
    } else if query.person.is_some() {
        let (theirs, order) = newest_with("actor", "account");
        format!(
            "select theirs.* from unnest($4) account, lateral (
                 select * from activity where {theirs} and (actor, id) < (account, $1) {filters} order by {order} limit $2
             ) theirs order by {BY_ID} limit $2"
        )
    } else if query.action.as_ref().is_some_and(|action| action != "decided") {
        let (such, order) = newest_with("action", "$5");
        let filters = all_of([(true, &*shown), (query.q.is_some(), &*found)]);
        format!(
            "select * from activity where action <> 'decided' and {such} and (action, id) < ($5, $1) {filters}
             order by {order} limit $2"
        )
    } else {
        format!("select * from activity where id < $1 {filters} order by {BY_ID} limit $2")
    };
    (select, BY_ID)
}

//! Unanswered questions. They are entries of the audit log, so erasing and retention reach them.

use baton_core::people::Principal;
use sqlx::{AssertSqlSafe, PgExecutor, PgPool};

use super::questions::Asked;
use crate::db::access;

/// Of each kind.
const NEWEST: i64 = 1_000;
/// The user's message `m` that the entry `a` is about.
const ITS_MESSAGE: &str = "left join lateral (
    select * from messages where conversation_id = a.conversation_id and seq <= a.seq and author = 'user'
    order by seq desc limit 1) m on true";

/// Newest first, without those that were dismissed or that a task keeps from the viewer.
pub(super) async fn open(db: &PgPool, viewer: &Principal) -> sqlx::Result<Vec<Asked>> {
    let newest = |action: &str, condition: &str| {
        format!(
            "(select id, at, action, conversation_id, text, (detail ->> 'seq')::bigint as seq from activity
               where action <> 'decided' and action = '{action}' and {condition}
                 and not exists (select from dismissed_questions where activity_id = activity.id offset 0)
               order by id desc limit {NEWEST})"
        )
    };
    let select = format!(
        "select a.id, a.at, a.conversation_id, a.action = 'rated' as was_rated, left(coalesce(a.text, m.text), 300) as text
         from ({} union all {}) a
         {ITS_MESSAGE}
         where coalesce(a.text, m.text) > '' and not {}
           and (a.action <> 'rated' or exists (
               select from messages where conversation_id = a.conversation_id and seq = a.seq and author = 'bot' and rating = 'bad' offset 0))
         order by a.id desc",
        newest("unanswered", "text is not null"),
        newest("rated", "detail ->> 'outcome' = 'bad'"),
        access::is_barred("a.conversation_id", "$1"),
    );
    sqlx::query_as(AssertSqlSafe(select)).bind(&viewer.aliases).fetch_all(db).await
}

/// Only those that the viewer may see.
pub(super) async fn dismiss(db: impl PgExecutor<'_>, viewer: &Principal, ids: &[i64]) -> sqlx::Result<()> {
    let insert = format!(
        "insert into dismissed_questions
         select a.id from (select id, conversation_id, (detail ->> 'seq')::bigint as seq from activity where id = any($1)) a
         {ITS_MESSAGE} where not {} on conflict do nothing",
        access::is_barred("a.conversation_id", "$2")
    );
    sqlx::query(AssertSqlSafe(insert)).bind(ids).bind(&viewer.aliases).execute(db).await.map(drop)
}

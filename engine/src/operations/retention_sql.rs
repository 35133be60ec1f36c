//! Pruning, a page at a time. Pages go by primary key, so that retention adds no index to the write path.
//! Each function takes the place where the last page ended, and gives the next, or `None` at the end.

use baton_core::ids::ConversationId;
use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, PgConnection, PgPool};
use uuid::Uuid;

use crate::db::locking;

/// Small enough that a conversation's lock is held for milliseconds.
const PAGE: i64 = 200;
const MESSAGES_AT_ONCE: i64 = 2_000;
/// Takes what people wrote out of an entry of the audit log. Who did what, and when, stays.
pub(super) const WITHOUT_WORDS: &str =
    "text = null, detail = json_strip_nulls(json_build_object('outcome', detail -> 'outcome'))";

/// Those of the locked `conversations` that have no active run and nothing left to send.
async fn idle(change: &mut PgConnection, conversations: &[ConversationId]) -> sqlx::Result<Vec<ConversationId>> {
    sqlx::query_scalar(
        "select unnest($1::uuid[])
         except select conversation_id from runs where conversation_id = any($1) and ended_at is null
         except select conversation_id from outbox where conversation_id = any($1)",
    )
    .bind(conversations)
    .fetch_all(change)
    .await
}

/// Runs, with their traces and tasks. A child goes only after its parent, since a retry of the parent goes on in it.
pub(crate) async fn prune_runs(pool: &PgPool, before: DateTime<Utc>, after: Uuid) -> sqlx::Result<Option<Uuid>> {
    // An id begins with the time at which its run started.
    let started_before = Uuid::from_u128(u128::try_from(before.timestamp_millis()).unwrap_or(0) << 80);
    let page: Vec<(Uuid, ConversationId, Option<DateTime<Utc>>)> =
        sqlx::query_as("select id, conversation_id, ended_at from runs where id > $1 and id < $2 order by id limit $3")
            .bind(after)
            .bind(started_before)
            .bind(PAGE)
            .fetch_all(pool)
            .await?;
    let old = page.iter().filter(|(_, _, ended_at)| ended_at.is_some_and(|at| at < before));
    let (runs, conversations): (Vec<_>, Vec<_>) = old.map(|(run, conversation, _)| (*run, *conversation)).unzip();
    if !runs.is_empty() {
        let mut change = locking(pool, &conversations).await?;
        let idle = idle(&mut change, &conversations).await?;
        // A task's entries lose their words with it, because only the task says from whom they are kept.
        let pruned: i64 = sqlx::query_scalar(AssertSqlSafe(format!(
            "with pruned as (
                 delete from runs where id = any($1) and conversation_id = any($2) and ended_at < $3
                 and not exists (select from runs parent where parent.id = runs.parent_id) returning id
             ),
             ids as (select array_agg(id) as runs from pruned),
             unlisted as (
                 select id from unnest($2) wanted (id) where not exists (select from conversations where id = wanted.id)
             ),
             traces as (delete from traces where run_id = any((select runs from ids)::uuid[])),
             branches as (delete from branches where run_id = any((select runs from ids)::uuid[])),
             joined as (delete from joined_runs where run_id = any((select runs from ids)::uuid[])),
             receipts as (delete from receipts where scope = any((select runs from ids) || array(select id from unlisted))),
             reads as (delete from reads where conversation_id = any(array(select id from unlisted))),
             attachments as (
                 delete from attachments where conversation_id = any(array(select id from unlisted)) and created_at < $3
             ),
             tasks as (
                 delete from tasks where conversation_id = any($2) and run_id = any((select runs from ids)::uuid[])
                 returning id
             ),
             entries as (update activity set {WITHOUT_WORDS} where task_id = any(array(select id from tasks))),
             undelivered as (delete from undelivered where conversation_id = any($2) and failed_at < $3),
             shown as (
                 delete from shown where conversation_id = any($2)
                 and split_part(subject, ' ', 2) in (select id::text from tasks)
             )
             select count(*) from pruned"
        )))
        .bind(&runs)
        .bind(idle)
        .bind(before)
        .fetch_one(&mut *change)
        .await?;
        change.commit().await?;
        if (1..runs.len() as i64).contains(&pruned) {
            return Ok(Some(after));
        }
    }
    Ok(page.last().map(|(id, ..)| *id))
}

/// Messages and attachments; and the conversation itself once nothing is left of it.
pub(crate) async fn prune_conversations(
    pool: &PgPool,
    before: DateTime<Utc>,
    after: Uuid,
) -> sqlx::Result<Option<Uuid>> {
    let page: Vec<(ConversationId, bool)> = sqlx::query_as(
        "select id, least(updated_at, (select at from messages where conversation_id = id order by seq limit 1)) < $1
         from conversations where id > $2 order by id limit $3",
    )
    .bind(before)
    .bind(after)
    .bind(PAGE)
    .fetch_all(pool)
    .await?;
    let next = page.last().map(|(id, _)| id.0);
    let old: Vec<_> = page.into_iter().filter_map(|(id, is_old)| is_old.then_some(id)).collect();
    if old.is_empty() {
        return Ok(next);
    }

    let mut change = locking(pool, &old).await?;
    let idle = idle(&mut change, &old).await?;
    let pruned: i64 = sqlx::query_scalar(
        "with pruned as (
                  delete from messages where (conversation_id, seq) in (
                      select conversation_id, seq from messages where conversation_id = any($1) and at < $2 limit $3
                  ) returning conversation_id, seq
              ),
              attachments as (delete from attachments where conversation_id = any($1) and created_at < $2),
              undelivered as (delete from undelivered where conversation_id = any($1) and failed_at < $2),
              shown as (
                  delete from shown where conversation_id = any($1)
                  and (conversation_id, subject) in (select conversation_id, 'message ' || seq from pruned)
              )
         select count(*) from pruned",
    )
    .bind(&idle)
    .bind(before)
    .bind(MESSAGES_AT_ONCE)
    .fetch_one(&mut *change)
    .await?;
    sqlx::query(
        "with pruned as (
                  delete from conversations where id = any($1) and updated_at < $2 and wake_at is null
                  and not exists (select from messages where conversation_id = conversations.id)
                  and not exists (select from tasks where conversation_id = conversations.id)
                  returning id, user_id, split_part(chat, ':', 1) as platform
         ),
         gone as (
             select platform || ':' || user_id as account from pruned
             where not exists (
                 select from conversations other
                 where other.user_id = pruned.user_id and starts_with(chat, platform) and id not in (select id from pruned))
         ),
         names as (delete from contact_names where account = any(array(select account from gone))),
         notes as (delete from contact_notes where account = any(array(select account from gone))),
         routes as (delete from routes where conversation_id = any(array(select id from pruned))),
         reads as (delete from reads where conversation_id = any(array(select id from pruned))),
         receipts as (delete from receipts where scope = any(array(select id from pruned))),
              shown as (delete from shown where conversation_id = any(array(select id from pruned))),
              anchors as (delete from reply_anchors where conversation_id = any(array(select id from pruned)))
         delete from guided_forms where conversation_id = any($1) and updated_at < $2",
    )
    .bind(&idle)
    .bind(before)
    .execute(&mut *change)
    .await?;
    change.commit().await?;
    Ok(if pruned == MESSAGES_AT_ONCE { Some(after) } else { next })
}

/// Those of conversations that live on. One that names a run, or is a run's own, goes when that run has gone.
pub(crate) async fn prune_receipts(
    pool: &PgPool,
    before: DateTime<Utc>,
    (scope, key): (Uuid, Uuid),
) -> sqlx::Result<Option<(Uuid, Uuid)>> {
    sqlx::query_as(
        "with page as (select * from receipts where (scope, key) > ($2, $3) order by scope, key limit $4),
              pruned as (
                  delete from receipts using page where (receipts.scope, receipts.key) = (page.scope, page.key)
                  and page.at < $1 and not exists (select from runs where id = any(array[page.scope, page.run_id]))
              )
         select scope, key from page order by scope desc, key desc limit 1",
    )
    .bind(before)
    .bind(scope)
    .bind(key)
    .bind(MESSAGES_AT_ONCE)
    .fetch_optional(pool)
    .await
}

/// Those that nobody serves and no run is pinned to. It reads all runs, but only while there is an old one to look for.
pub(crate) async fn prune_definitions(pool: &PgPool, before: DateTime<Utc>) -> sqlx::Result<()> {
    let prune = "delete from definitions where served_at < $1
                 and not exists (select from runs where definition_id = definitions.id)";
    sqlx::query(prune).bind(before).execute(pool).await.map(drop)
}

pub(crate) async fn oldest_active_start(pool: &PgPool) -> sqlx::Result<Option<DateTime<Utc>>> {
    sqlx::query_scalar("select min(started_at) from runs where ended_at is null").fetch_one(pool).await
}

pub(crate) async fn prune_events(pool: &PgPool, before: DateTime<Utc>, after: Uuid) -> sqlx::Result<Option<Uuid>> {
    sqlx::query_scalar(
        "with page as (select id from events where id > $2 order by id limit $3),
              pruned as (delete from events where id = any(array(select id from page)) and emitted_at < $1 and not pending)
         select id from page order by id desc limit 1",
    )
    .bind(before)
    .bind(after)
    .bind(PAGE)
    .fetch_optional(pool)
    .await
}

/// What people wrote, in entries whose run has been pruned.
/// `done` follows `after` for as long as no entry has had to be left for later.
pub(crate) async fn prune_audit_log(
    pool: &PgPool,
    before: DateTime<Utc>,
    (done, after): (i64, i64),
) -> sqlx::Result<Option<(i64, i64)>> {
    let (last, first_left): (Option<i64>, Option<i64>) = sqlx::query_as(AssertSqlSafe(format!(
        "with page as (
                  select id, exists (select from runs where id = run_id) as is_kept
                  from (select * from activity where id > $2 order by id limit $3) entries where at < $1
              ),
              pruned as (
                  update activity set {WITHOUT_WORDS}
                  where id = any(array(select id from page where not is_kept)) and run_id is not null
                  and (text is not null or (json_typeof(detail) = 'object' and detail::jsonb - 'outcome' <> '{{}}'))
              )
         select max(id), min(id) filter (where is_kept) from page"
    )))
    .bind(before)
    .bind(after)
    .bind(PAGE)
    .fetch_one(pool)
    .await?;
    Ok(last.map(|last| (if done == after { first_left.map_or(last, |id| id - 1) } else { done }, last)))
}

//! Leases on calls. Whoever waited for a row's lock here could deadlock with a batch, so locked rows are skipped.

use chrono::{DateTime, NaiveDate, Utc};
use sqlx::PgPool;

use crate::ids::{CallId, ConversationId, RunId};

#[derive(sqlx::FromRow)]
pub(crate) struct Claimed {
    pub id: CallId,
    pub run_id: RunId,
    pub conversation_id: Option<ConversationId>,
    pub attempt: i32,
    /// A process had it and went silent, so it may have been made.
    pub lapsed: bool,
    pub body: String,
}

/// Leases up to `most` calls that are due; with `lapsed_too`, those whose lease has lapsed come first.
pub(crate) async fn claim(
    pool: &PgPool,
    now: DateTime<Utc>,
    most: usize,
    lapsed_too: bool,
) -> sqlx::Result<Vec<Claimed>> {
    sqlx::query_as(
        "with lapsed as (select id from calls where $3 and leased_until < now() limit $2 for update skip locked),
              due as (select id from calls where leased_until is null and not_before <= $1
                      order by not_before limit $2 for update skip locked),
              taken as (select id, true as lapsed from lapsed union all select id, false from due limit $2)
         update calls set attempt = attempt + 1, leased_until = now() + interval '10 seconds'
         from taken where calls.id = taken.id
         returning calls.id, run_id, (select conversation_id from runs where id = run_id), attempt, lapsed, body::text",
    )
    .bind(now)
    .bind(most as i64)
    .bind(lapsed_too)
    .fetch_all(pool)
    .await
}

pub(crate) async fn next_due(pool: &PgPool) -> sqlx::Result<Option<DateTime<Utc>>> {
    sqlx::query_scalar("select min(not_before) from calls where leased_until is null").fetch_one(pool).await
}

/// Extends the leases, and gives those that are no longer held: cancelled, or taken by another process.
pub(crate) async fn renew(pool: &PgPool, leases: Vec<(CallId, i32)>) -> sqlx::Result<Vec<(CallId, i32)>> {
    let (ids, attempts): (Vec<_>, Vec<_>) = leases.into_iter().unzip();
    sqlx::query_as(
        "with held as (select * from unnest($1::uuid[], $2::integer[]) held (id, attempt)),
              renewed as (
                  update calls set leased_until = now() + interval '10 seconds'
                  where id = any(array(select id from held join calls using (id, attempt) for update of calls skip locked))
              )
         select id, attempt from held where not exists (select from calls where id = held.id and attempt = held.attempt)",
    )
    .bind(ids)
    .bind(attempts)
    .fetch_all(pool)
    .await
}

/// Ends the leases now, so that another process need not wait for them to lapse.
pub(crate) async fn abandon(pool: &PgPool, leases: Vec<(CallId, i32)>) -> sqlx::Result<()> {
    let (ids, attempts): (Vec<_>, Vec<_>) = leases.into_iter().unzip();
    sqlx::query(
        "update calls set leased_until = now() where id = any(array(
             select id from unnest($1::uuid[], $2::integer[]) held (id, attempt) join calls using (id, attempt)
             for update of calls skip locked
         ))",
    )
    .bind(ids)
    .bind(attempts)
    .execute(pool)
    .await
    .map(drop)
}

pub(crate) async fn discard(pool: &PgPool, id: CallId) -> sqlx::Result<()> {
    sqlx::query("delete from calls where id = $1").bind(id).execute(pool).await.map(drop)
}

pub(crate) async fn tokens_on(pool: &PgPool, day: NaiveDate) -> sqlx::Result<i64> {
    sqlx::query_scalar("select coalesce(sum(input_tokens + output_tokens), 0)::bigint from token_usage where day = $1")
        .bind(day)
        .fetch_one(pool)
        .await
}

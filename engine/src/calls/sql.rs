//! Calls and their leases. Whoever waited for a row's lock here could deadlock with a batch, so locked rows are skipped.

use baton_core::{
    ids::{CallId, ConversationId, RunId},
    machine::Call,
};
use chrono::{DateTime, Utc};
use sqlx::{PgConnection, PgPool};

use crate::db::{Document, Statement};

/// When a lease that is taken or renewed now will lapse.
macro_rules! lease_end {
    () => {
        "clock_timestamp() + interval '10 seconds'"
    };
}

/// Whether a call is among the leases that `$1` and `$2` name, and is not locked.
macro_rules! still_held {
    () => {
        "id = any(array(
             select calls.id from unnest($1::uuid[], $2::integer[]) held (id, attempt)
             join calls on calls.id = any(array[held.id]) and calls.attempt = held.attempt
             for update of calls skip locked
         ))"
    };
}

/// Stores new calls. Those that are due are leased to this process while it has `room`, and it gives their ids.
pub(crate) fn insert<'a>(
    statement: &mut Statement,
    calls: impl Iterator<Item = &'a Call>,
    now: DateTime<Utc>,
    room: usize,
) -> Vec<CallId> {
    let mut leased = Vec::new();
    let attempts = calls.map(|call| {
        let takes = call.not_before <= now && leased.len() < room;
        leased.extend(takes.then_some(call.id));
        (call, i32::from(takes))
    });
    statement
        .rows(attempts)
        .column("id", |(call, _)| call.id)
        .column("run_id", |(call, _)| call.run_id)
        .column("not_before", |(call, _)| call.not_before)
        .column("attempt", |(_, attempt)| attempt)
        .column("body", |(call, _)| Document(call))
        .feed(concat!(
            "insert into calls (id, run_id, not_before, attempt, body, leased_until)
             select *, case when attempt > 0 then ",
            lease_end!(),
            " end from new",
        ));
    leased
}

pub(crate) fn delete<'a>(statement: &mut Statement, calls: impl Iterator<Item = &'a CallId>) {
    statement.rows(calls).column("id", |id| id).feed("delete from calls where id = any(array(select id from new))");
}

/// Removes the calls that have come back under these attempts, and gives them. One that has been leased again stays.
pub(crate) async fn take_finished(
    db: &mut PgConnection,
    finished: impl Iterator<Item = (CallId, i32)>,
) -> sqlx::Result<Vec<(CallId, i32)>> {
    let (ids, attempts): (Vec<_>, Vec<_>) = finished.unzip();
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as(
        "delete from calls using unnest($1::uuid[], $2::integer[]) finished (id, attempt)
         where calls.id = any(array[finished.id]) and calls.attempt = finished.attempt
         returning calls.id, calls.attempt",
    )
    .bind(ids)
    .bind(attempts)
    .fetch_all(db)
    .await
}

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
    sqlx::query_as(concat!(
        "with lapsed as (select id from calls where $3 and leased_until < now() limit $2 for update skip locked),
              due as (select id from calls where leased_until is null and not_before <= $1
                      order by not_before limit $2 for update skip locked),
              taken as (select id, true as lapsed from lapsed union all select id, false from due limit $2)
         update calls set attempt = attempt + 1, leased_until = ",
        lease_end!(),
        " from taken where calls.id = any(array[taken.id])
         returning calls.id, run_id, (select conversation_id from runs where id = run_id), attempt, lapsed, body::text",
    ))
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
    sqlx::query_as(concat!(
        "with renewed as (update calls set leased_until = ",
        lease_end!(),
        " where ",
        still_held!(),
        ")
         select id, attempt from unnest($1::uuid[], $2::integer[]) held (id, attempt)
         where attempt is distinct from (select attempt from calls where id = held.id)",
    ))
    .bind(ids)
    .bind(attempts)
    .fetch_all(pool)
    .await
}

/// Ends the leases now, so that another process need not wait for them to lapse.
pub(crate) async fn abandon(pool: &PgPool, leases: Vec<(CallId, i32)>) -> sqlx::Result<()> {
    let (ids, attempts): (Vec<_>, Vec<_>) = leases.into_iter().unzip();
    sqlx::query(concat!("update calls set leased_until = now() where ", still_held!()))
        .bind(ids)
        .bind(attempts)
        .execute(pool)
        .await
        .map(drop)
}

pub(crate) async fn discard(pool: &PgPool, id: CallId) -> sqlx::Result<()> {
    sqlx::query("delete from calls where id = $1").bind(id).execute(pool).await.map(drop)
}

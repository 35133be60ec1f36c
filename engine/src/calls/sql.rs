//! Calls and their leases. Whoever waited for a row's lock here could deadlock with a batch, so locked rows are skipped.

use baton_core::{
    ids::{CallId, ConversationId, RunId},
    machine::Call,
};
use chrono::{DateTime, Utc};
use sqlx::PgPool;
use uuid::Uuid;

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

/// Stores new calls, each with whether it is leased to this process.
pub(crate) fn insert<'a>(statement: &mut Statement, calls: impl Iterator<Item = (&'a Call, bool)>) {
    statement
        .rows(calls)
        .column("id", |(call, _)| call.id)
        .column("run_id", |(call, _)| call.run_id)
        .column("not_before", |(call, _)| call.not_before)
        .column("service", |(call, _)| call.order.request.service())
        .column("attempt", |(_, is_leased)| i32::from(is_leased))
        .column("body", |(call, _)| Document(call))
        .feed(concat!(
            "insert into calls (id, run_id, not_before, service, attempt, body, leased_until)
             select *, case when attempt > 0 then ",
            lease_end!(),
            " end from new",
        ));
}

pub(crate) fn delete<'a>(statement: &mut Statement, calls: impl Iterator<Item = &'a CallId>) {
    statement.rows(calls).column("id", |id| id).feed("delete from calls where id = any(array(select id from new))");
}

#[derive(sqlx::FromRow)]
pub(crate) struct Claimed {
    pub id: CallId,
    pub run_id: RunId,
    pub conversation_id: Option<ConversationId>,
    pub attempt: i32,
    pub body: String,
}

/// Leases the calls whose ids `$select` gives.
macro_rules! claim {
    ($select:literal) => {
        concat!(
            "update calls set attempt = attempt + 1, leased_until = ",
            lease_end!(),
            " where id = any(array(",
            $select,
            " for update skip locked))
             returning id, run_id, (select conversation_id from runs where id = run_id), attempt, body::text",
        )
    };
}

/// Up to `most` calls whose process has gone silent, and may have made them.
pub(crate) async fn claim_lapsed(pool: &PgPool, most: usize) -> sqlx::Result<Vec<Claimed>> {
    let claim = sqlx::query_as(claim!("select id from calls where leased_until < now() limit $1"));
    claim.bind(most as i64).fetch_all(pool).await
}

/// Up to `most` of a service's calls that are due. If conversations are excepted, it takes one call each of the others.
/// The last condition checks again under the lock, in a form that the queue's index cannot serve.
pub(crate) async fn claim_due(
    pool: &PgPool,
    service: Uuid,
    now: DateTime<Utc>,
    most: usize,
    except: &[ConversationId],
) -> sqlx::Result<Vec<Claimed>> {
    let claim = sqlx::query_as(claim!(
        "select id from calls where id = any(array(
             select distinct on (case when $4 = '{}'::uuid[] then id else home end) id from (
                 select * from (
                     select id, (select conversation_id from runs where id = run_id) as home from calls
                     where leased_until is null and service = $1 and not_before <= $2
                     order by service, not_before offset 0) queue
                 where (home in (select unnest($4))) is not true limit $3) due))
         and (leased_until is null) is true"
    ));
    claim.bind(service).bind(now).bind(most as i64).bind(except).fetch_all(pool).await
}

/// Each service that has calls waiting, and when its first is due. It skips from one to the next in the index.
pub(crate) async fn queues(pool: &PgPool) -> sqlx::Result<Vec<(Uuid, DateTime<Utc>)>> {
    sqlx::query_as(
        "with recursive found as (
             (select service, not_before from calls where leased_until is null order by service, not_before limit 1)
             union all
             select next.* from found, lateral (
                 select service, not_before from calls where leased_until is null and service > found.service
                 order by service, not_before limit 1) next)
         select * from found order by not_before",
    )
    .fetch_all(pool)
    .await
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

//! Events and waits, and each one's indexed search for the other.

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::PgPool;
use uuid::Uuid;

use super::rows::{Rows, row};
use crate::{
    ids::{self, ConversationId, EventId, RunId},
    machine::{Event, Run},
    nodes::EventFilter,
    pipeline::Kind,
    text,
};

/// Values are compared as text, so that the id `42` in a webhook finds the run that holds `"42"`.
fn term(name: &str, key: &str, value: &Value) -> Uuid {
    let mut value = Kind::Number.admit(value.clone()).unwrap_or_else(|_| value.clone());
    value.sort_all_objects();
    ids::derive(&[name, key, &text::plain(&value)])
}

fn fingerprint(name: &str, terms: &[Uuid]) -> Uuid {
    terms.iter().fold(ids::derive(&[name]), |hash, term| Uuid::new_v5(&hash, term.as_bytes()))
}

/// The fingerprint of the waits on `keys` that `event` matches, if its payload has those keys.
pub(crate) fn fingerprint_of(event: &Event, keys: &[String]) -> Option<Uuid> {
    let terms = keys.iter().map(|key| Some(term(&event.name, key, event.payload.get(key)?)));
    Some(fingerprint(&event.name, &terms.collect::<Option<Vec<_>>>()?))
}

pub(super) fn rows() -> Rows {
    Rows::new(
        "insert into events (id, emitted_at, origin, requester, depth, name, signed_for, terms, payload)
         select id, emitted_at, origin, requester, depth, name, signed_for, terms, payload from json_populate_recordset(null::events, $1::json)
         on conflict do nothing",
    )
}

pub(super) fn push(rows: &mut Rows, event: &Event) {
    let entries = event.payload.as_object().into_iter().flatten();
    rows.push(row! {
        id: event.id,
        emitted_at: event.emitted_at,
        origin: event.origin,
        requester: &event.requester,
        depth: event.depth,
        name: &event.name,
        signed_for: &event.signed_for,
        terms: entries.map(|(key, value)| term(&event.name, key, value)).collect::<Vec<_>>(),
        payload: &event.payload,
    });
}

/// Does nothing if an event with its id is stored.
pub(crate) async fn insert(pool: &PgPool, event: &Event) -> sqlx::Result<()> {
    let mut rows = rows();
    push(&mut rows, event);
    rows.write(pool).await
}

pub(super) fn wait_rows() -> Rows {
    Rows::new(
        "insert into waits (run_id, conversation_id, fingerprint, since, visit, pending, name, keys, terms)
         select run_id, conversation_id, fingerprint, since, visit, true, name, keys, terms
         from json_populate_recordset(null::waits, $1::json)
         on conflict (run_id) do update set
             fingerprint = excluded.fingerprint, visit = excluded.visit, pending = true,
             name = excluded.name, keys = excluded.keys, terms = excluded.terms",
    )
}

pub(super) fn push_wait(rows: &mut Rows, conversation: ConversationId, run: &Run, filter: &EventFilter) {
    let terms: Vec<_> = filter.matching.iter().map(|(key, value)| term(&filter.name, key, value)).collect();
    rows.push(row! {
        run_id: run.id,
        conversation_id: conversation,
        fingerprint: fingerprint(&filter.name, &terms),
        since: run.started_at,
        visit: run.memory.visit,
        name: &filter.name,
        keys: filter.matching.keys().collect::<Vec<_>>(),
        terms: &terms,
    });
}

#[derive(Clone, Copy, sqlx::FromRow)]
pub(crate) struct Waiter {
    pub run_id: RunId,
    pub conversation_id: ConversationId,
    pub visit: i32,
    pub pending: bool,
}

pub(crate) async fn pending_waits(pool: &PgPool, most: usize) -> sqlx::Result<Vec<Waiter>> {
    sqlx::query_as("select run_id, conversation_id, visit, pending from waits where pending order by run_id limit $1")
        .bind(most as i64)
        .fetch_all(pool)
        .await
}

/// For each of the runs that has one, the first event that its wait matches and it has not heard.
pub(crate) async fn first_unheard(pool: &PgPool, runs: &[RunId]) -> sqlx::Result<Vec<(RunId, i32, EventId, Value)>> {
    sqlx::query_as(
        "select waits.run_id, waits.visit, event.id, event.payload
         from waits, lateral (
             select id, payload from (
                 select id, seq, payload from events
                 where waits.terms <> '{}' and terms @> waits.terms and emitted_at >= waits.since
                 union all
                 select id, seq, payload from events
                 where waits.terms = '{}' and name = waits.name and emitted_at >= waits.since
             ) matching
             where not exists (select from receipts where scope = waits.run_id and key = matching.id)
             order by seq limit 1
         ) event
         where waits.run_id = any($1)",
    )
    .bind(runs)
    .fetch_all(pool)
    .await
}

/// A wait that a batch is changing is skipped, and searched for again if it is still there.
pub(crate) async fn settle_waits(pool: &PgPool, searched: &[Waiter]) -> sqlx::Result<()> {
    let (runs, visits): (Vec<_>, Vec<_>) = searched.iter().map(|wait| (wait.run_id, wait.visit)).unzip();
    sqlx::query(
        "update waits set pending = false where run_id = any(array(
             select run_id from unnest($1::uuid[], $2::integer[]) searched (run_id, visit) join waits using (run_id, visit)
             for update of waits skip locked
         ))",
    )
    .bind(runs)
    .bind(visits)
    .execute(pool)
    .await
    .map(drop)
}

pub(crate) async fn pending_events(pool: &PgPool, most: usize) -> sqlx::Result<Vec<Event>> {
    sqlx::query_as(
        "select id, name, payload, emitted_at, origin, requester, depth, signed_for from events where pending order by seq limit $1",
    )
    .bind(most as i64)
    .fetch_all(pool)
    .await
}

/// The different sets of `match` keys that waits for these events use. It skips through the index, a step for each.
pub(crate) async fn key_sets(pool: &PgPool, names: &[&str]) -> sqlx::Result<Vec<(String, Vec<String>)>> {
    sqlx::query_as(
        "with recursive sets (name, keys) as (
             select name, (select keys from waits where name = named.name order by name, keys limit 1)
             from (select distinct unnest($1::text[])) named (name)
             union all
             select name, (select keys from waits where name = sets.name and keys > sets.keys order by name, keys limit 1)
             from sets where keys is not null
         )
         select name, keys from sets where keys is not null",
    )
    .bind(names)
    .fetch_all(pool)
    .await
}

/// A page of the waits that one event matches.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    pub fingerprint: Uuid,
    pub emitted_at: DateTime<Utc>,
    pub after: Uuid,
}

/// One page for each search.
pub(crate) async fn waiters(pool: &PgPool, searches: &[Search], page: usize) -> sqlx::Result<Vec<Vec<Waiter>>> {
    let rows: Vec<(i64, RunId, ConversationId, i32, bool)> = sqlx::query_as(
        "select search.place, waiter.*
         from unnest($1::uuid[], $2::timestamptz[], $3::uuid[]) with ordinality search (fingerprint, emitted_at, after, place),
         lateral (
             select run_id, conversation_id, visit, pending from waits
             where fingerprint = search.fingerprint and run_id > search.after and since <= search.emitted_at
             order by fingerprint, run_id limit $4
         ) waiter",
    )
    .bind(searches.iter().map(|search| search.fingerprint).collect::<Vec<_>>())
    .bind(searches.iter().map(|search| search.emitted_at).collect::<Vec<_>>())
    .bind(searches.iter().map(|search| search.after).collect::<Vec<_>>())
    .bind(page as i64)
    .fetch_all(pool)
    .await?;
    let mut pages = vec![Vec::new(); searches.len()];
    for (place, run_id, conversation_id, visit, pending) in rows {
        pages[place as usize - 1].push(Waiter { run_id, conversation_id, visit, pending });
    }
    Ok(pages)
}

pub(crate) async fn settle_events(pool: &PgPool, events: &[EventId]) -> sqlx::Result<()> {
    sqlx::query(
        "update events set pending = false
         where id = any(array(select id from events where id = any($1) for update skip locked))",
    )
    .bind(events)
    .execute(pool)
    .await
    .map(drop)
}

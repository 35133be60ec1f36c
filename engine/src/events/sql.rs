//! Events and waits, and each one's indexed search for the other.

use baton_core::{
    field::Kind,
    ids::{self, ConversationId, EventId, RunId},
    machine::Event,
    nodes::{field_at, fields},
    pipeline::EventFilter,
};
use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::PgPool;
use uuid::Uuid;

use crate::{
    db::{Document, Statement, text},
    runs::sql::Moved,
};

/// Values are compared as text, so that the id `42` in a webhook finds the run that holds `"42"`.
fn term(name: &str, key: &str, value: &Value) -> Uuid {
    let mut value = Kind::Number.admit(value.clone()).unwrap_or_else(|_| value.clone());
    value.sort_all_objects();
    ids::derive(&[name, key, &baton_text::plain(&value)])
}

fn fingerprint(name: &str, terms: &[Uuid]) -> Uuid {
    terms.iter().fold(ids::derive(&[name]), |hash, term| Uuid::new_v5(&hash, term.as_bytes()))
}

/// The fingerprint of the waits on `keys` that `event` matches, if its payload has those keys.
pub(crate) fn fingerprint_of(event: &Event, keys: &[String]) -> Option<Uuid> {
    let terms = keys.iter().map(|key| Some(term(&event.name, key, field_at(&event.payload, key)?)));
    Some(fingerprint(&event.name, &terms.collect::<Option<Vec<_>>>()?))
}

/// Leaves out an event whose id is stored.
pub(crate) fn insert<'a>(statement: &mut Statement, events: impl IntoIterator<Item = &'a Event>) {
    statement
        .rows(events)
        .column("id", |event| event.id)
        .column("emitted_at", |event| event.emitted_at)
        .column("origin", |event| event.origin)
        .column("requester", |event| event.requester.as_ref().map(Document))
        .column("depth", |event| event.depth)
        .column("name", |event| text(&event.name))
        .list("signed_for", "text[]", |event| &event.signed_for)
        .list("terms", "uuid[]", |event| {
            fields(&event.payload).into_iter().map(|(path, value)| term(&event.name, &path, value))
        })
        .column("payload", |event| Document(&event.payload))
        .insert_or("events", "on conflict do nothing");
}

pub(crate) async fn append(pool: &PgPool, event: &Event) -> sqlx::Result<()> {
    let mut statement = Statement::default();
    insert(&mut statement, [event]);
    statement.run(pool).await
}

/// For the runs that began or stopped waiting for an event.
pub(crate) fn write_waits(statement: &mut Statement, moved: &[Moved]) {
    let changed = || moved.iter().filter(|(_, run)| run.unsaved.subscription);
    let terms = |filter: &EventFilter| -> Vec<_> {
        filter.matching.iter().map(|(key, value)| term(&filter.name, key, value)).collect()
    };
    statement
        .rows(changed().filter_map(|(home, run)| Some((home, run, run.awaited_event()?))))
        .column("run_id", |(_, run, _)| run.id)
        .column("conversation_id", |(home, ..)| home)
        .column("fingerprint", |(.., filter)| fingerprint(&filter.name, &terms(filter)))
        .column("since", |(_, run, _)| run.hears_events_from())
        .column("visit", |(_, run, _)| run.memory.visit as i32)
        .column("pending", |_| true)
        .column("name", |(.., filter)| text(&filter.name))
        .list("keys", "text[]", |(.., filter)| filter.matching.keys())
        .list("terms", "uuid[]", |(.., filter)| terms(filter))
        .insert_or(
            "waits",
            "on conflict (run_id) do update set
                 fingerprint = excluded.fingerprint, visit = excluded.visit, pending = true,
                 name = excluded.name, keys = excluded.keys, terms = excluded.terms",
        );
    statement
        .rows(changed().filter(|(_, run)| run.awaited_event().is_none()))
        .column("run_id", |(_, run)| run.id)
        .feed("delete from waits where run_id = any(array(select run_id from new))");
}

#[derive(Clone, Copy, sqlx::FromRow)]
pub(crate) struct Waiter {
    pub run_id: RunId,
    pub conversation_id: ConversationId,
    pub visit: i32,
    pub pending: bool,
}

pub(crate) async fn pending_waits(pool: &PgPool, except: &[RunId], most: usize) -> sqlx::Result<Vec<Waiter>> {
    let select = sqlx::query_as(
        "select run_id, conversation_id, visit, pending from waits
         where pending and run_id <> all($1) order by run_id limit $2",
    );
    select.bind(except).bind(most as i64).fetch_all(pool).await
}

/// Whether one of `runs` is in the conversation of the run that holds this key.
pub(crate) async fn may_free_key(pool: &PgPool, runs: &[RunId], pipeline: &str, key: &str) -> sqlx::Result<bool> {
    let select = sqlx::query_scalar(
        "select exists (
             select from runs woken, lateral (
                 select pipeline, key from runs where conversation_id = woken.conversation_id and ended_at is null offset 0
             ) holder
             where woken.id = any($1) and holder.pipeline = $2 and trim(holder.key) = $3)",
    );
    select.bind(runs).bind(pipeline).bind(text(key)).fetch_one(pool).await
}

/// For each of the runs that has one, the first event that its wait matches and it has not received.
///
/// Any number of older events may have the wait's values. So if few have come since the run began, it reads those, and
/// `arraycontains` is `@>` in a form that the index of values cannot serve.
pub(crate) async fn first_undelivered(
    pool: &PgPool,
    runs: &[RunId],
) -> sqlx::Result<Vec<(RunId, i32, EventId, Value)>> {
    sqlx::query_as(
        "select waits.run_id, waits.visit, event.id, event.payload
         from waits, lateral (
             select waits.terms = '{}' or not exists (
                 select from events where name = waits.name and emitted_at >= waits.since offset 100
             ) as by_time offset 0
         ) way, lateral (
             select id, payload from (
                 select id, seq, payload from events
                 where not by_time and terms @> waits.terms and emitted_at >= waits.since
                 union all
                 select id, seq, payload from events
                 where by_time and name = waits.name and emitted_at >= waits.since and arraycontains(terms, waits.terms)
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
pub(crate) async fn mark_waits_searched(pool: &PgPool, searched: &[Waiter]) -> sqlx::Result<()> {
    let (runs, visits): (Vec<_>, Vec<_>) = searched.iter().map(|wait| (wait.run_id, wait.visit)).unzip();
    sqlx::query(
        "update waits set pending = false where run_id = any(array(
             select waits.run_id from unnest($1::uuid[], $2::integer[]) searched (run_id, visit)
             join waits on waits.run_id = any(array[searched.run_id]) and waits.visit = searched.visit
             for update of waits skip locked
         ))",
    )
    .bind(runs)
    .bind(visits)
    .execute(pool)
    .await
    .map(drop)
}

pub(crate) async fn pending_events(pool: &PgPool, except: &[EventId], most: usize) -> sqlx::Result<Vec<Event>> {
    sqlx::query_as(
        "select id, name, payload, emitted_at, origin, requester, depth, signed_for from events where pending and id <> all($1) order by seq limit $2",
    ).bind(except)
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

pub(crate) async fn mark_events_delivered(pool: &PgPool, events: &[EventId]) -> sqlx::Result<()> {
    sqlx::query(
        "update events set pending = false
         where id = any(array(select id from events where id = any($1) for update skip locked))",
    )
    .bind(events)
    .execute(pool)
    .await
    .map(drop)
}

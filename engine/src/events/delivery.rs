//! Delivering events: starting the pipelines that they trigger, and waking the runs that wait for them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use baton_core::{
    Refusal,
    field::Entry,
    ids::{EventId, RunId},
    machine::{DeliverEvent, Event, Start, outside_state},
    pipeline::{Bundle, Catalog, Trigger},
};
use chrono::{DateTime, Utc};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::{
    recipients::{Recipient, Recipients},
    sql::{self, Search, Waiter},
};
use crate::{
    error::Result,
    runtime::{
        Engine,
        service::{self, Alarm, Service},
    },
};

const PAGE: usize = 512;
/// Events are read with their payloads, which can be large.
const EVENTS_AT_ONCE: usize = 128;

/// A payload from outside fills only `inputs`.
pub(crate) fn inputs_from(bundle: &Bundle, payload: &Value) -> Result<Map<String, Value>, Refusal> {
    let header = &bundle.root().header;
    let given = header.inputs.keys().filter_map(|name| Some((name.clone(), Entry::Value(payload.get(name)?.clone()))));
    outside_state(header, given)
}

pub(crate) fn start(engine: &Engine) {
    service::spawn(engine, Events::default());
}

#[derive(Default)]
pub(crate) struct Events {
    recipients: Recipients,
}

impl Service for Events {
    const NAME: &str = "events";

    fn alarm(engine: &Engine) -> &Alarm {
        &engine.events
    }

    async fn pass(&mut self, engine: &Engine) -> Result<Option<DateTime<Utc>>> {
        Ok(self.deliver_some(engine).await?.then(|| engine.clock.now()))
    }
}

impl Events {
    /// Searches for a page of the new waits and of the new events, and says whether there were any.
    pub async fn deliver_some(&mut self, engine: &Engine) -> Result<bool> {
        self.recipients.refresh();
        let new_events = sql::pending_events(&engine.service_pool, &self.recipients.deferred(), EVENTS_AT_ONCE).await?;
        let new_waits = sql::pending_waits(&engine.service_pool, &self.recipients.slow_runs(), PAGE).await?;
        let found_any = !new_waits.is_empty() || !new_events.is_empty();
        let waits = self.search_for_events(engine, new_waits).await;
        self.search_for_waits(engine, new_events).await.and(waits)?;
        self.recipients.take_failure().map(|()| found_any)
    }

    async fn wake(&mut self, engine: &Engine, waiter: Waiter, event: EventId, payload: Arc<Value>) {
        let (conversation, run, visit) = (waiter.conversation_id, waiter.run_id, waiter.visit as u32);
        let command = DeliverEvent { conversation, run, visit, event, payload };
        self.recipients.queue(engine, (event, Recipient::Run(run)), command).await;
    }

    /// Says whether any received an event. Those that did stay pending: if the run sleeps on, there may be another.
    async fn search_for_events(&mut self, engine: &Engine, mut waits: Vec<Waiter>) -> Result<bool> {
        waits.retain(|wait| !self.recipients.is_slow(&Recipient::Run(wait.run_id)));
        if waits.is_empty() {
            return Ok(false);
        }
        let runs: Vec<_> = waits.iter().map(|wait| wait.run_id).collect();
        for (run, visit, event, payload) in sql::first_undelivered(&engine.service_pool, &runs).await? {
            if let Some(place) = waits.iter().position(|wait| wait.run_id == run) {
                self.wake(engine, Waiter { visit, ..waits.swap_remove(place) }, event, Arc::new(payload)).await;
            }
        }
        sql::mark_waits_searched(&engine.service_pool, &waits).await?;
        self.recipients.settle(engine).await;
        Ok(waits.len() < runs.len())
    }

    /// A page of waits for each search. Those that are still pending receive their earlier events first, to keep the order.
    async fn find_waiters(&mut self, engine: &Engine, searches: &[Search]) -> Result<Vec<Vec<Waiter>>> {
        let pages = sql::waiters(&engine.service_pool, searches, PAGE).await?;
        let behind: HashMap<_, _> = pages.iter().flatten().filter(|it| it.pending).map(|it| (it.run_id, *it)).collect();
        // A run that feeds itself events would never catch up.
        for _ in 0..EVENTS_AT_ONCE {
            if !self.search_for_events(engine, behind.values().copied().collect()).await? {
                break;
            }
            self.recipients.take_failure()?;
        }
        Ok(pages)
    }

    async fn search_for_waits(&mut self, engine: &Engine, new_events: Vec<Event>) -> Result<()> {
        if new_events.is_empty() {
            return Ok(());
        }
        let (pool, catalog) = (&engine.service_pool, engine.catalog());
        let key_sets = sql::key_sets(pool, &new_events.iter().map(|event| &*event.name).collect::<Vec<_>>()).await?;
        let (mut owners, mut searches) = (Vec::new(), Vec::new());
        for event in &new_events {
            for (_, keys) in key_sets.iter().filter(|(name, _)| *name == event.name) {
                if let Some(fingerprint) = sql::fingerprint_of(event, keys) {
                    owners.push(event.id);
                    searches.push(Search { fingerprint, emitted_at: event.emitted_at, after: Uuid::nil() });
                }
            }
        }
        let pages = self.find_waiters(engine, &searches).await?;
        let mut found = owners.into_iter().zip(searches.into_iter().zip(pages)).peekable();

        // Different conversations are committed in any order. But whether a start finds its `key` taken depends on earlier
        // starts with that key, and on wakes that may end the run which holds it. So these wait for each other.
        let (mut keys, mut has_wakes) = (HashSet::new(), false);
        for event in &new_events {
            for start in starts(&catalog, event) {
                let (pipeline, key) = (start.bundle.root().name.clone(), key_of(&start));
                let recipient = Recipient::Start(pipeline.clone(), key.clone().unwrap_or_else(|| event.id.to_string()));
                if let Some(key) = key {
                    if std::mem::take(&mut has_wakes) || keys.contains(&recipient) {
                        self.recipients.settle(engine).await;
                        keys.clear();
                    }
                    keys.insert(recipient.clone());
                    let slow_runs = self.recipients.slow_runs();
                    if !slow_runs.is_empty() && sql::may_free_key(pool, &slow_runs, &pipeline, &key).await? {
                        self.recipients.defer(event.id);
                        continue;
                    }
                }
                self.recipients.queue(engine, (event.id, recipient), start).await;
            }
            let payload = Arc::new(event.payload.clone());
            while let Some((_, (search, mut page))) = found.next_if(|(owner, _)| *owner == event.id) {
                if !page.is_empty() && !keys.is_empty() {
                    self.recipients.settle(engine).await;
                    keys.clear();
                }
                loop {
                    has_wakes |= !page.is_empty();
                    for waiter in &page {
                        self.wake(engine, *waiter, event.id, payload.clone()).await;
                    }
                    let Some(last) = page.get(PAGE - 1) else { break };
                    let next = [Search { after: last.run_id.0, ..search }];
                    page = self.find_waiters(engine, &next).await?.concat();
                    self.recipients.settle(engine).await;
                }
            }
        }
        self.recipients.settle(engine).await;
        let delivered = new_events.iter().map(|event| event.id).filter(|id| self.recipients.have_all_received(id));
        Ok(sql::mark_events_delivered(pool, &delivered.collect::<Vec<_>>()).await?)
    }
}

/// The key that a start will ask for, as far as its payload tells.
fn key_of(start: &Start) -> Option<String> {
    let template = start.key.as_ref()?;
    let mut state = start.bundle.root().header.defaults().clone();
    state.extend(start.state.clone().unwrap_or_default());
    Some(template.render(&state).unwrap_or_default().trim().to_owned())
}

/// At most one run of each pipeline. A webhook trigger answers only to a request that bore its signature.
fn starts(catalog: &Catalog, event: &Event) -> Vec<Start> {
    let start = |bundle: &Arc<Bundle>| {
        let pipeline = bundle.root();
        let trigger = pipeline.header.triggers.iter().find(|trigger| match trigger {
            Trigger::Event(trigger) => trigger.name == event.name,
            Trigger::Webhook(trigger) => trigger.name == event.name && event.signed_for.contains(&pipeline.name),
            _ => false,
        })?;
        Some(Start {
            key: trigger.key().cloned(),
            requester: event.requester.clone(),
            state: inputs_from(bundle, &event.payload)
                .map_err(|refusal| format!("the event's payload is refused: {refusal}")),
            depth: event.depth.try_into().unwrap_or(u8::MAX),
            once: Some(Start::once_for_event(event.id, &pipeline.name)),
            ..Start::new(RunId(Uuid::now_v7()), bundle, trigger.kind(), Map::new())
        })
    };
    catalog.bundles().filter_map(start).collect()
}

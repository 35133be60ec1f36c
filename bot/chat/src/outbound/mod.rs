//! Empties the outbox: one row at a time for each chat, and every chat side by side. Chats in which somebody has just
//! written go first.
//!
//! A chat that must wait holds up no other, and its rows are not read until the wait is over. A row's result is stored
//! before the next one for its chat is read, so a kill can repeat at most one message in each.

mod delivery;
mod drafts;
mod panel;
mod relay;
mod threads;

use std::{collections::HashMap, future::poll_fn, panic::AssertUnwindSafe, sync::Arc, task::Poll, time::Duration};

use baton_engine::{
    Changes,
    outbox::{DeliveryResult, OutboxEntry},
    retry_during_outage,
};
use chrono::{TimeDelta, Utc};
use futures::FutureExt;
use indexmap::IndexSet;
use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::warn;

use self::drafts::Drafts;
pub use self::panel::keep_panels;
use crate::{
    platform::Failure,
    rate_limit::{RateLimiter, in_background},
    retry::{LONGEST_PAUSE, backoff},
    sender::Sender,
};

/// Rows being sent at once. Both platforms' rate limits are reached long before.
const IN_FLIGHT: usize = 512;
/// Wake-ups are only hints, so the whole outbox is looked over this often.
const RESCAN: Duration = Duration::from_secs(1);
/// After failing for this long, a row is reported as undelivered, and lets the next one have a go.
const GIVE_UP: TimeDelta = TimeDelta::days(1);
/// That day may have been downtime, so it must also have failed this often in a row: about eight minutes' worth.
const LEAST_FAILURES: u32 = 40;

/// The destinations that are being sent to, are paused, or have a result to store.
#[derive(Default)]
struct Busy(Mutex<HashMap<String, InProgress>>);

struct InProgress {
    has_more: bool,
    /// Cancelled once somebody waits for this row, or for one behind it.
    urgent: CancellationToken,
}

struct OutboxWorker {
    sender: Arc<Sender>,
    drafts: Arc<Drafts>,
    busy: Arc<Busy>,
    /// Destinations that may have a row, in the order in which they get their turn: where somebody waits, and the rest.
    urgent: IndexSet<String>,
    ready: IndexSet<String>,
    sending: JoinSet<(String, Result<DeliveryResult, Failure>)>,
    paused: JoinSet<String>,
    failures: HashMap<String, u32>,
    greetings: RateLimiter<String>,
    finished: Vec<(String, DeliveryResult)>,
    /// At most one commit of results, which gives their destinations.
    storing: JoinSet<baton_engine::Result<Vec<String>>>,
    newest_seen: i64,
}

pub async fn run(sender: Arc<Sender>, wind_down: CancellationToken) -> baton_engine::Result<()> {
    let mut changes = sender.client.changes();
    let busy = Arc::new(Busy::default());
    let drafts = Arc::new(Drafts::new(sender.clone(), busy.clone()));
    let events = sender.client.drafts();
    sender.load_moves().await?;
    retry_during_outage(|| sender.client.discard_drafts(None)).await?;
    let _streaming = AbortOnDropHandle::new(tokio::spawn(drafts.clone().follow(events)));
    let mut worker = OutboxWorker {
        sender: sender.clone(),
        drafts,
        busy,
        urgent: IndexSet::new(),
        ready: IndexSet::new(),
        sending: JoinSet::new(),
        paused: JoinSet::new(),
        failures: HashMap::new(),
        greetings: RateLimiter::default(),
        finished: Vec::new(),
        storing: JoinSet::new(),
        newest_seen: 0,
    };
    let mut rescan = interval(RESCAN);
    rescan.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut scanning = JoinSet::new();
    loop {
        let mut must_look = false;
        tokio::select! {
            biased;
            () = wind_down.cancelled() => return worker.finish().await,
            _ = rescan.tick(), if scanning.is_empty() => {
                let client = sender.client.clone();
                scanning.spawn(async move { retry_during_outage(|| client.destinations()).await });
            }
            Some(Ok(found)) = scanning.join_next() => found?.into_iter().for_each(|it| worker.has_rows(it)),
            Some(Ok(sent)) = worker.sending.join_next() => worker.note(sent),
            Some(Ok(stored)) = worker.storing.join_next() => stored?.into_iter().for_each(|it| worker.free(it, false)),
            Some(Ok(resumed)) = worker.paused.join_next() => worker.free(resumed, true),
            changed = changes.recv() => must_look = worker.follow(changed.ok()),
            () = std::future::ready(()), if worker.room() != (0, 0) => {}
        }
        for _ in 0..changes.len() {
            must_look |= worker.follow(changes.try_recv().ok());
        }
        if must_look {
            worker.look().await?;
        }
        worker.store_results();
        worker.start().await?;
    }
}

impl OutboxWorker {
    /// Says whether there are new rows whose destinations must be looked up. `None` means that changes were missed.
    fn follow(&mut self, changes: Option<Arc<Changes>>) -> bool {
        let (Some(changes), platform) = (changes, self.sender.platform.name()) else { return true };
        changes.destinations.iter().filter(|it| it.platform() == platform).for_each(|it| self.has_rows(it.to_string()));
        changes.outbox.contains(&platform) && changes.destinations.is_empty()
    }

    async fn look(&mut self) -> baton_engine::Result<()> {
        let (found, newest) = retry_during_outage(|| self.sender.client.destinations_after(self.newest_seen)).await?;
        self.newest_seen = newest;
        found.into_iter().for_each(|destination| self.has_rows(destination));
        Ok(())
    }

    fn has_rows(&mut self, destination: String) {
        let is_urgent = self.sender.active_chats.contains(&destination);
        match self.busy.0.lock().get_mut(&destination) {
            Some(in_progress) => {
                in_progress.has_more = true;
                if is_urgent {
                    in_progress.urgent.cancel();
                }
            }
            None if is_urgent => _ = self.urgent.insert(destination),
            None => _ = self.ready.insert(destination),
        }
    }

    /// How many urgent destinations can start now, and how many others. Those cannot take the urgent ones' room.
    fn room(&self) -> (usize, usize) {
        let urgent = self.urgent.len().min((2 * IN_FLIGHT).saturating_sub(self.sending.len()));
        (urgent, self.ready.len().min(IN_FLIGHT.saturating_sub(self.sending.len() + urgent)))
    }

    async fn start(&mut self) -> baton_engine::Result<()> {
        let (urgent, others) = self.room();
        // One that became urgent while it waited is in both lists.
        let mut destinations: IndexSet<_> = self.urgent.drain(..urgent).chain(self.ready.drain(..others)).collect();
        destinations.retain(|destination| !self.busy.0.lock().contains_key(destination));
        if destinations.is_empty() {
            return Ok(());
        }
        let destinations = Vec::from_iter(destinations);
        for entry in retry_during_outage(|| self.sender.client.next_for(&destinations)).await? {
            let (destination, urgent) = (entry.destination.to_string(), CancellationToken::new());
            let rate = self.sender.platform.greeting_rate().filter(|_| entry.is_greeting);
            if rate.is_some_and(|rate| !self.greetings.try_turn(&destination, rate)) {
                // It must not keep its chat busy while it waits. The next scan comes back to it.
                continue;
            }
            if self.sender.active_chats.contains(&destination) {
                urgent.cancel();
            }
            let in_progress = InProgress { has_more: entry.has_more, urgent: urgent.clone() };
            self.busy.0.lock().insert(destination.clone(), in_progress);
            let is_last_try = Utc::now() - entry.queued_at > GIVE_UP
                && self.failures.get(&destination).is_some_and(|failures| *failures >= LEAST_FAILURES);
            let attempt = attempt(self.sender.clone(), self.drafts.clone(), entry, is_last_try);
            self.sending.spawn(in_background(urgent, attempt).map(|outcome| (destination, outcome)));
        }
        Ok(())
    }

    fn note(&mut self, (destination, outcome): (String, Result<DeliveryResult, Failure>)) {
        let pause = match outcome {
            Ok(result) => {
                self.failures.remove(&destination);
                return self.finished.push((destination, result));
            }
            Err(Failure::Wait(pause)) => pause.min(LONGEST_PAUSE),
            Err(failure) => {
                let failures = self.failures.entry(destination.clone()).and_modify(|count| *count += 1).or_insert(1);
                if failures.is_power_of_two() {
                    warn!(to = destination, "cannot send, and will keep trying: {failure}");
                }
                backoff(*failures)
            }
        };
        self.paused.spawn(sleep(pause).map(|()| destination));
    }

    /// Commits all the results that there are, unless earlier ones are still being committed.
    fn store_results(&mut self) {
        while let Some(Ok(sent)) = self.sending.try_join_next() {
            self.note(sent);
        }
        while let Some(Ok(resumed)) = self.paused.try_join_next() {
            self.free(resumed, true);
        }
        if self.storing.is_empty() && !self.finished.is_empty() {
            let (destinations, results): (Vec<_>, Vec<_>) = std::mem::take(&mut self.finished).into_iter().unzip();
            let client = self.sender.client.clone();
            self.storing
                .spawn(async move { retry_during_outage(|| client.complete(&results)).await.map(|()| destinations) });
        }
    }

    fn free(&mut self, destination: String, has_more: bool) {
        let was_in_progress = self.busy.0.lock().remove(&destination);
        if has_more || was_in_progress.is_some_and(|it| it.has_more) {
            self.has_rows(destination);
        }
    }

    async fn finish(mut self) -> baton_engine::Result<()> {
        loop {
            self.store_results();
            tokio::select! {
                Some(Ok(sent)) = self.sending.join_next() => self.note(sent),
                Some(Ok(stored)) = self.storing.join_next() => drop(stored?),
                else => return Ok(()),
            }
        }
    }
}

/// An error means that the row stays, to be tried again.
async fn attempt(
    sender: Arc<Sender>,
    drafts: Arc<Drafts>,
    entry: OutboxEntry,
    is_last_try: bool,
) -> Result<DeliveryResult, Failure> {
    let id = entry.id;
    // A process that wakes from a freeze must not carry on with what its successor has done since.
    let lapsed = poll_fn(|_| if sender.client.holds_lease() { Poll::Pending } else { Poll::Ready(()) });
    let outcome = tokio::select! {
        biased;
        () = lapsed => return Err(Failure::Passing("this process's lease has run out".into())),
        outcome = AssertUnwindSafe(delivery::run(&sender, &drafts, &entry)).catch_unwind() => outcome,
    };
    let cause = match outcome {
        Ok(Ok(sent_parts)) => return Ok(DeliveryResult { id, sent_parts, refusal: None }),
        Ok(Err(Failure::Passing(why))) if is_last_try => format!("{why}, for more than a day"),
        Ok(Err(failure @ (Failure::Wait(_) | Failure::Passing(_) | Failure::BadToken))) => return Err(failure),
        Ok(Err(failure)) => failure.to_string(),
        Err(_) => "a fault in Baton broke off the send".to_owned(),
    };
    warn!(to = %entry.destination, "a message is undeliverable, and listed under Problems: {cause}");
    Ok(DeliveryResult { id, sent_parts: Vec::new(), refusal: Some(baton_text::clean(cause)) })
}

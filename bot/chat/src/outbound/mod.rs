//! Empties the outbox: one row at a time for each chat, and every chat side by side.
//!
//! A chat that must wait holds up no other, and its rows are not read until the wait is over. A row's result is stored
//! before the next one for its chat is read, so a kill can repeat at most one message in each.

mod delivery;
mod drafts;

use std::{collections::HashMap, future::poll_fn, panic::AssertUnwindSafe, sync::Arc, task::Poll, time::Duration};

use baton_engine::{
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
use crate::{
    platform::Failure,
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

/// The destinations that are being sent to, are paused, or have a result to store; and whether each has more rows.
#[derive(Default)]
struct Busy(Mutex<HashMap<String, bool>>);

struct OutboxWorker {
    sender: Arc<Sender>,
    drafts: Arc<Drafts>,
    busy: Arc<Busy>,
    /// Destinations that may have a row, in the order in which they get their turn.
    ready: IndexSet<String>,
    sending: JoinSet<(String, Result<DeliveryResult, Failure>)>,
    paused: JoinSet<String>,
    failures: HashMap<String, u32>,
    finished: Vec<(String, DeliveryResult)>,
    newest_seen: i64,
}

pub async fn run(sender: Arc<Sender>, wind_down: CancellationToken) -> baton_engine::Result<()> {
    let (mut changes, platform) = (sender.client.changes(), sender.platform.name());
    let busy = Arc::new(Busy::default());
    let drafts = Arc::new(Drafts::new(sender.clone(), busy.clone()));
    let events = sender.client.drafts();
    sender.load_moves().await?;
    retry_during_outage(|| sender.client.discard_drafts(None)).await?;
    let _streaming = AbortOnDropHandle::new(tokio::spawn(drafts.clone().follow(events)));
    let mut worker = OutboxWorker {
        sender,
        drafts,
        busy,
        ready: IndexSet::new(),
        sending: JoinSet::new(),
        paused: JoinSet::new(),
        failures: HashMap::new(),
        finished: Vec::new(),
        newest_seen: 0,
    };
    let mut rescan = interval(RESCAN);
    rescan.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let (mut has_news, mut looks_at_all) = (false, false);
        tokio::select! {
            biased;
            () = wind_down.cancelled() => return worker.finish().await,
            _ = rescan.tick() => looks_at_all = true,
            Some(Ok(sent)) = worker.sending.join_next() => worker.note(sent),
            Some(Ok(resumed)) = worker.paused.join_next() => worker.free(resumed, true),
            changed = changes.recv() => has_news = changed.map_or(true, |changed| changed.outbox.contains(&platform)),
            () = std::future::ready(()), if worker.can_start() => {}
        }
        for _ in 0..changes.len() {
            has_news |= changes.try_recv().map_or(true, |changed| changed.outbox.contains(&platform));
        }
        if has_news || looks_at_all {
            worker.look(looks_at_all).await?;
        }
        worker.start().await?;
        worker.complete().await?;
    }
}

impl OutboxWorker {
    async fn look(&mut self, at_all: bool) -> baton_engine::Result<()> {
        let delivery = &self.sender.client;
        let (mut destinations, newest) = retry_during_outage(|| delivery.destinations_after(self.newest_seen)).await?;
        self.newest_seen = newest;
        if at_all {
            destinations = retry_during_outage(|| delivery.destinations()).await?;
        }
        let mut busy = self.busy.0.lock();
        for destination in destinations {
            match busy.get_mut(&destination) {
                Some(has_more) => *has_more = true,
                None => _ = self.ready.insert(destination),
            }
        }
        Ok(())
    }

    fn can_start(&self) -> bool {
        !self.ready.is_empty() && self.sending.len() < IN_FLIGHT
    }

    async fn start(&mut self) -> baton_engine::Result<()> {
        if !self.can_start() {
            return Ok(());
        }
        let room = self.ready.len().min(IN_FLIGHT - self.sending.len());
        let destinations: Vec<_> = self.ready.drain(..room).collect();
        for entry in retry_during_outage(|| self.sender.client.next_for(&destinations)).await? {
            let destination = entry.destination.to_string();
            self.busy.0.lock().insert(destination.clone(), entry.has_more);
            let is_last_try = Utc::now() - entry.queued_at > GIVE_UP
                && self.failures.get(&destination).is_some_and(|failures| *failures >= LEAST_FAILURES);
            let attempt = attempt(self.sender.clone(), self.drafts.clone(), entry, is_last_try);
            self.sending.spawn(attempt.map(|outcome| (destination, outcome)));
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

    async fn complete(&mut self) -> baton_engine::Result<()> {
        while let Some(Ok(sent)) = self.sending.try_join_next() {
            self.note(sent);
        }
        while let Some(Ok(resumed)) = self.paused.try_join_next() {
            self.free(resumed, true);
        }
        let (destinations, results): (Vec<_>, Vec<_>) = std::mem::take(&mut self.finished).into_iter().unzip();
        if !results.is_empty() {
            retry_during_outage(|| self.sender.client.complete(&results)).await?;
        }
        destinations.into_iter().for_each(|destination| self.free(destination, false));
        Ok(())
    }

    fn free(&mut self, destination: String, has_more: bool) {
        if self.busy.0.lock().remove(&destination) == Some(true) || has_more {
            self.ready.insert(destination);
        }
    }

    async fn finish(mut self) -> baton_engine::Result<()> {
        while let Some(Ok(sent)) = self.sending.join_next().await {
            self.note(sent);
            self.complete().await?;
        }
        Ok(())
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

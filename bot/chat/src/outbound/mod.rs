//! Empties the outbox: one row at a time for each chat, and every chat side by side.
//!
//! A chat that must wait only rests; its rows are not read again until it is its turn. A row is settled
//! before the next one for its chat is read, so a kill can repeat at most one message in each.

mod delivery;
mod drafts;

use std::{collections::HashMap, future::poll_fn, panic::AssertUnwindSafe, sync::Arc, task::Poll, time::Duration};

use baton_engine::outbox::{Consignment, Settlement};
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
    retry::{LONGEST_PAUSE, backoff, insist},
    sender::Outlet,
};

/// Rows being sent at once. Both platforms' rate limits are reached long before.
const IN_FLIGHT: usize = 512;
/// Wake-ups are only hints, so the whole outbox is looked over this often.
const RESCAN: Duration = Duration::from_secs(1);
/// After failing for this long, a row is reported as undelivered, and lets the next one have a go.
const GIVE_UP: TimeDelta = TimeDelta::days(1);
/// That day may have been downtime, so it must also have failed this often in a row: about eight minutes' worth.
const LEAST_FAILURES: u32 = 40;

/// The destinations that are being sent to, are resting, or await settling; and whether each has more rows.
#[derive(Default)]
struct Busy(Mutex<HashMap<String, bool>>);

struct Courier {
    outlet: Arc<Outlet>,
    drafts: Arc<Drafts>,
    busy: Arc<Busy>,
    /// Destinations that may have a row, in the order in which they get their turn.
    ready: IndexSet<String>,
    sending: JoinSet<(String, Result<Settlement, Failure>)>,
    resting: JoinSet<String>,
    failures: HashMap<String, u32>,
    unsettled: Vec<(String, Settlement)>,
    newest_seen: i64,
}

pub async fn run(outlet: Arc<Outlet>, wind_down: CancellationToken) -> baton_engine::Result<()> {
    let (mut changes, platform) = (outlet.engine.changes(), outlet.platform.name());
    let busy = Arc::new(Busy::default());
    let drafts = Arc::new(Drafts::new(outlet.clone(), busy.clone()));
    let events = outlet.engine.drafts();
    outlet.load_moves().await?;
    insist(|| outlet.delivery.discard_drafts(None)).await?;
    let _streaming = AbortOnDropHandle::new(tokio::spawn(drafts.clone().follow(events)));
    let mut courier = Courier {
        outlet,
        drafts,
        busy,
        ready: IndexSet::new(),
        sending: JoinSet::new(),
        resting: JoinSet::new(),
        failures: HashMap::new(),
        unsettled: Vec::new(),
        newest_seen: 0,
    };
    let mut rescan = interval(RESCAN);
    rescan.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let (mut has_news, mut looks_at_all) = (false, false);
        tokio::select! {
            biased;
            () = wind_down.cancelled() => return courier.finish().await,
            _ = rescan.tick() => looks_at_all = true,
            Some(Ok(sent)) = courier.sending.join_next() => courier.note(sent),
            Some(Ok(rested)) = courier.resting.join_next() => courier.free(rested, true),
            changed = changes.recv() => has_news = changed.map_or(true, |changed| changed.outbox.contains(&platform)),
            () = std::future::ready(()), if courier.can_start() => {}
        }
        for _ in 0..changes.len() {
            has_news |= changes.try_recv().map_or(true, |changed| changed.outbox.contains(&platform));
        }
        if has_news || looks_at_all {
            courier.look(looks_at_all).await?;
        }
        courier.start().await?;
        courier.settle().await?;
    }
}

impl Courier {
    async fn look(&mut self, at_all: bool) -> baton_engine::Result<()> {
        let delivery = &self.outlet.delivery;
        let (mut destinations, newest) = insist(|| delivery.destinations_after(self.newest_seen)).await?;
        self.newest_seen = newest;
        if at_all {
            destinations = insist(|| delivery.destinations()).await?;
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
        for consignment in insist(|| self.outlet.delivery.next_for(&destinations)).await? {
            let destination = consignment.destination.to_string();
            self.busy.0.lock().insert(destination.clone(), consignment.has_more);
            let is_last_try = Utc::now() - consignment.queued_at > GIVE_UP
                && self.failures.get(&destination).is_some_and(|failures| *failures >= LEAST_FAILURES);
            let attempt = attempt(self.outlet.clone(), self.drafts.clone(), consignment, is_last_try);
            self.sending.spawn(attempt.map(|outcome| (destination, outcome)));
        }
        Ok(())
    }

    fn note(&mut self, (destination, outcome): (String, Result<Settlement, Failure>)) {
        let pause = match outcome {
            Ok(settlement) => {
                self.failures.remove(&destination);
                return self.unsettled.push((destination, settlement));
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
        self.resting.spawn(sleep(pause).map(|()| destination));
    }

    async fn settle(&mut self) -> baton_engine::Result<()> {
        while let Some(Ok(sent)) = self.sending.try_join_next() {
            self.note(sent);
        }
        while let Some(Ok(rested)) = self.resting.try_join_next() {
            self.free(rested, true);
        }
        let (destinations, settlements): (Vec<_>, Vec<_>) = std::mem::take(&mut self.unsettled).into_iter().unzip();
        if !settlements.is_empty() {
            insist(|| self.outlet.delivery.settle(&settlements)).await?;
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
            self.settle().await?;
        }
        Ok(())
    }
}

/// An error means that the row stays, to be tried again.
async fn attempt(
    outlet: Arc<Outlet>,
    drafts: Arc<Drafts>,
    consignment: Consignment,
    is_last_try: bool,
) -> Result<Settlement, Failure> {
    let id = consignment.id;
    // A process that wakes from a freeze must not carry on with what its successor has done since.
    let lapsed = poll_fn(|_| if outlet.delivery.holds_lease() { Poll::Pending } else { Poll::Ready(()) });
    let outcome = tokio::select! {
        biased;
        () = lapsed => return Err(Failure::Passing("this process's lease has run out".into())),
        outcome = AssertUnwindSafe(delivery::run(&outlet, &drafts, &consignment)).catch_unwind() => outcome,
    };
    let cause = match outcome {
        Ok(Ok(showings)) => return Ok(Settlement { id, showings, refusal: None }),
        Ok(Err(Failure::Passing(why))) if is_last_try => format!("{why}, for more than a day"),
        Ok(Err(failure @ (Failure::Wait(_) | Failure::Passing(_) | Failure::BadToken))) => return Err(failure),
        Ok(Err(failure)) => failure.to_string(),
        Err(_) => "a fault in Baton broke off the send".to_owned(),
    };
    warn!(to = %consignment.destination, "a message is undeliverable, and listed under Problems: {cause}");
    Ok(Settlement { id, showings: Vec::new(), refusal: Some(baton_text::clean(cause)) })
}

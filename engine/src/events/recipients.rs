//! Handing events to their recipients. One that is locked or heavy holds up only its own events.
//!
//! An event stays pending until all of its recipients have it. It is then gone through again, which receipts make harmless.

use std::collections::{HashMap, HashSet};

use baton_core::{
    ids::{EventId, RunId},
    machine::Command,
};
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use tokio::sync::{mpsc, oneshot};

use crate::{
    error::{Error, Result},
    runtime::Engine,
};

/// Each gets its events in order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Recipient {
    Run(RunId),
    /// A pipeline, with its trigger's key or else the event's id.
    Start(String, String),
}

type Delivery = (EventId, Recipient);
/// A command that has ended, and whether it was committed.
type Ended = (Delivery, bool);
type Committing = BoxFuture<'static, Result<()>>;

pub(super) struct Recipients {
    queued: Vec<(Delivery, oneshot::Receiver<()>, Committing)>,
    /// How many commands of each are being committed apart.
    slow: HashMap<Recipient, usize>,
    /// Such commands as they end.
    ended: (mpsc::UnboundedSender<Ended>, mpsc::UnboundedReceiver<Ended>),
    /// Those that were committed. Given again, they would be slow again.
    committed: HashSet<Delivery>,
    /// The events that wait for a slow recipient.
    deferred: HashSet<EventId>,
    failures: HashMap<EventId, Error>,
}

impl Default for Recipients {
    fn default() -> Self {
        let (queued, slow, committed, deferred, failures) = Default::default();
        Self { queued, slow, ended: mpsc::unbounded_channel(), committed, deferred, failures }
    }
}

impl Recipients {
    /// Begins a pass. Once a slow command has ended, every deferred event gets another look.
    pub fn refresh(&mut self) {
        self.queued.clear();
        self.failures.clear();
        if self.slow.is_empty() {
            self.committed.clear();
        }
        while let Ok((delivery, is_committed)) = self.ended.1.try_recv() {
            self.slow.entry(delivery.1.clone()).and_modify(|commands| *commands -= 1);
            self.committed.extend(is_committed.then_some(delivery));
            self.deferred.clear();
        }
        self.slow.retain(|_, commands| *commands > 0);
    }

    pub fn is_slow(&self, recipient: &Recipient) -> bool {
        self.slow.contains_key(recipient)
    }

    pub fn slow_runs(&self) -> Vec<RunId> {
        self.slow.keys().filter_map(|it| if let Recipient::Run(run) = it { Some(*run) } else { None }).collect()
    }

    pub fn deferred(&self) -> Vec<EventId> {
        self.deferred.iter().copied().collect()
    }

    pub fn defer(&mut self, event: EventId) {
        self.deferred.insert(event);
    }

    pub async fn queue<R: Send + 'static>(
        &mut self,
        engine: &Engine,
        delivery: Delivery,
        command: impl Command<Reply = R> + 'static,
    ) {
        if self.committed.contains(&delivery) {
            return;
        }
        if self.is_slow(&delivery.1) {
            return self.defer(delivery.0);
        }
        let (on_isolation, isolated) = oneshot::channel();
        let reply = engine.queue_reporting(command, Some(on_isolation)).await;
        self.queued.push((delivery, isolated, reply.map_ok(drop).boxed()));
    }

    /// Waits until each command that was queued has been answered, or has turned out to be slow.
    pub async fn settle(&mut self, engine: &Engine) {
        for (delivery, isolated, mut reply) in std::mem::take(&mut self.queued) {
            tokio::select! {
                biased;
                outcome = &mut reply => self.failures.extend(outcome.err().map(|error| (delivery.0, error))),
                Ok(()) = isolated => {
                    *self.slow.entry(delivery.1.clone()).or_default() += 1;
                    self.defer(delivery.0);
                    let (engine, ended) = (engine.clone(), self.ended.0.clone());
                    tokio::spawn(async move {
                        let is_committed = reply.await.is_ok();
                        if ended.send((delivery, is_committed)).is_ok() && is_committed {
                            engine.events.set(engine.clock.now());
                        }
                    });
                }
            }
        }
    }

    pub fn have_all_received(&self, event: &EventId) -> bool {
        !self.deferred.contains(event) && !self.failures.contains_key(event)
    }

    /// Why some command of this pass left nothing in the database, not even a failed run.
    pub fn take_failure(&mut self) -> Result<()> {
        self.failures.drain().next().map_or(Ok(()), |(_, error)| Err(error))
    }
}

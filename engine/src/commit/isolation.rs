//! The commands of a batch that failed, each tried alone on a connection apart, while the commit loop serves the rest.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::machine::Target;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    task::{JoinError, JoinSet},
};

use super::{
    batch::Steps,
    writer::{CommitError, Writer, backoff},
};
use crate::{
    db::connection,
    error::Error,
    runtime::{Engine, QueuedCommand},
};

/// The connections that isolated commands take turns on.
const WRITERS: usize = 4;
/// A command that breaks off this often, while the database takes other writes in between, is itself the cause.
const TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Isolation {
    writers: Arc<Writers>,
    targets: HashSet<Target>,
    tasks: JoinSet<Target>,
}

struct Writers {
    engine: Engine,
    turns: Semaphore,
    idle: Mutex<Vec<Writer>>,
}

impl Isolation {
    pub fn new(engine: Engine) -> Self {
        let writers = Writers { engine, turns: Semaphore::new(WRITERS), idle: Mutex::default() };
        Self { writers: Arc::new(writers), targets: HashSet::new(), tasks: JoinSet::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Whether later commands for `target` must wait, to keep their order.
    pub fn holds(&self, target: Target) -> bool {
        self.targets.contains(&target)
    }

    pub fn take(&mut self, batch: Vec<QueuedCommand>) {
        let mut by_target = IndexMap::<_, Vec<_>>::new();
        batch.into_iter().for_each(|queued| by_target.entry(queued.info.target).or_default().push(queued));
        for (target, commands) in by_target {
            let writers = self.writers.clone();
            self.targets.insert(target);
            self.tasks.spawn(async move {
                for queued in commands {
                    writers.commit_or_give_up(queued).await;
                }
                target
            });
        }
    }

    pub fn release_finished(&mut self) {
        while let Some(finished) = self.tasks.try_join_next() {
            self.release(finished);
        }
    }

    pub async fn release_next(&mut self) {
        if let Some(finished) = self.tasks.join_next().await {
            self.release(finished);
        }
    }

    fn release(&mut self, finished: Result<Target, JoinError>) {
        finished.iter().for_each(|target| _ = self.targets.remove(target));
        if self.tasks.is_empty() {
            self.targets.clear();
            self.writers.idle.lock().clear();
        }
    }
}

impl Writers {
    /// Stores as much as can be stored: the command with its steps, the command alone, or the failure of its run.
    async fn commit_or_give_up(&self, queued: QueuedCommand) {
        let (target, is_wake) = (queued.info.target, queued.info.is_wake);
        let mut batch = vec![queued];
        let Err(reason) = self.commit(&mut batch, Steps::Run).await else { return };
        tracing::error!(?target, reason, "a command could not be committed");
        // The message, vote or answer is kept. Its steps follow in a wake, which fails their run if they are the cause.
        if !is_wake && self.commit(&mut batch, Steps::Postpone).await.is_ok() {
            return;
        }
        if let Some(fallback) =
            batch.first_mut().and_then(|it| it.request.fall_back(format!("its step could not be stored: {reason}")))
        {
            batch[0].info = fallback;
            let _ = self.commit(&mut batch, Steps::Postpone).await;
        }
        if let Some(unanswered) = batch.pop() {
            unanswered.request.answer(Err(Error::Internal(reason)));
        }
    }

    /// Outages and other sessions' locks are waited out, however long they last.
    async fn commit(&self, batch: &mut Vec<QueuedCommand>, steps: Steps) -> Result<(), String> {
        let (mut failed_tries, mut failures, mut warned) = (0, 0, false);
        loop {
            let Err(error) = self.try_once(batch, steps).await else { return Ok(()) };
            match error {
                Attempt::Hopeless(reason) => return Err(reason),
                Attempt::BrokeOff(reason) if failures + 1 == TRIES => return Err(reason),
                Attempt::BrokeOff(reason) => {
                    tracing::warn!(target = ?batch[0].info.target, reason, "a command broke off, and will be tried again");
                    failures += 1;
                }
                Attempt::Blocked if !std::mem::replace(&mut warned, true) => {
                    tracing::warn!(target = ?batch[0].info.target, "a command waits for a lock that another session holds");
                }
                Attempt::Blocked | Attempt::Outage => {}
            }
            failed_tries += 1;
            tokio::time::sleep(backoff(FIRST_PAUSE, failed_tries)).await;
        }
    }

    async fn try_once(&self, batch: &mut Vec<QueuedCommand>, steps: Steps) -> Result<(), Attempt> {
        let _turn = self.turns.acquire().await;
        let mut writer = self.idle.lock().pop().unwrap_or_else(|| Writer::new(self.engine.clone()));
        let began = Instant::now();
        let outcome = match writer.commit(batch, steps).await {
            Ok(()) => Ok(()),
            Err(CommitError::Fault(reason)) => Err(Attempt::Hopeless(reason)),
            Err(CommitError::Transient(error)) => {
                let attempt = match &error {
                    error if connection::is_blocked(error) => Attempt::Blocked,
                    error if connection::refuses_writes(error) => Attempt::Outage,
                    error => Attempt::BrokeOff(error.to_string()),
                };
                writer.wait_for_database(error, began).await;
                Err(attempt)
            }
        };
        self.idle.lock().push(writer);
        outcome
    }
}

/// How one try failed.
enum Attempt {
    Hopeless(String),
    /// By the command's doing or the database's: one try does not tell.
    BrokeOff(String),
    Blocked,
    Outage,
}

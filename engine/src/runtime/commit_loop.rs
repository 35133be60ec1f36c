//! The one loop that changes runs. It takes the commands that are waiting, commits them together, and
//! only then answers their callers, so the more there are, the less each costs.

use std::{
    collections::{HashMap, VecDeque},
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use futures::FutureExt;
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::{Engine, publish::publish};
use crate::{
    error::{Error, Result},
    limits,
    machine::{Command, Reply},
    store::{
        batch::{self, Context, Mark, Target, Written},
        connection,
    },
};

/// Between these sizes a batch takes half of what waits, so that the first half's callers are answered while
/// the database works on the second's.
const SMALL_BATCH: usize = 64;
const LARGEST_BATCH: usize = 256;
/// So that a flood in one conversation does not fill the batch.
const BATCH_PER_CONVERSATION: usize = 32;
/// Past this, the connection is taken to have gone silent.
const LONGEST_ROUND: Duration = Duration::from_secs(30);
const TRIES_TOGETHER: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Envelope {
    target: Target,
    command: Command,
    reply: oneshot::Sender<Result<Reply>>,
}

impl Engine {
    /// Puts a command in the queue, waiting for room. The second future ends when it is committed or refused.
    pub(super) async fn queue(&self, target: Target, command: Command) -> impl Future<Output = Result<Reply>> + use<> {
        let (reply, answer) = oneshot::channel();
        // If the loop has stopped, the envelope is dropped, and `answer` says so.
        let _ = self.commands.send(Envelope { target, command, reply }).await;
        answer.map(|answer| answer.unwrap_or(Err(Error::Stopped)))
    }

    pub(super) async fn submit(&self, target: Target, command: Command) -> Result<Reply> {
        self.queue(target, command).await.await
    }

    pub fn queued_commands(&self) -> usize {
        limits::QUEUED_COMMANDS - self.commands.capacity()
    }
}

pub(super) async fn run(engine: Engine, db: PgConnection, mut queue: mpsc::Receiver<Envelope>) {
    let mut writer = Writer { engine: engine.clone(), db: Some(db), mark: Mark { writer: Uuid::new_v4(), batch: 0 } };
    let mut waiting = VecDeque::new();
    loop {
        if waiting.is_empty() {
            let first = tokio::select! {
                biased;
                first = queue.recv() => first,
                () = engine.stop_committing.cancelled() => None,
            };
            let Some(first) = first else { break };
            waiting.push_back(first);
        }
        let room = limits::QUEUED_COMMANDS - waiting.len();
        waiting.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
        writer.commit_or_isolate(take_batch(&mut waiting)).await;
    }
}

/// The next batch, in arrival order. What does not fit keeps its place for the one after.
fn take_batch(waiting: &mut VecDeque<Envelope>) -> Vec<Envelope> {
    let (mut batch, mut passed_over) = (Vec::new(), Vec::new());
    let mut counts = HashMap::<_, usize>::new();
    let size = waiting.len().div_ceil(2).clamp(SMALL_BATCH, LARGEST_BATCH);
    while batch.len() < size
        && let Some(envelope) = waiting.pop_front()
    {
        let count = counts.entry(envelope.target).or_default();
        *count += 1;
        if *count <= BATCH_PER_CONVERSATION { &mut batch } else { &mut passed_over }.push(envelope);
    }
    passed_over.into_iter().rev().for_each(|envelope| waiting.push_front(envelope));
    batch
}

struct Writer {
    engine: Engine,
    /// Dropped after any failure, which also rolls back.
    db: Option<PgConnection>,
    mark: Mark,
}

enum Setback {
    /// The database's trouble, which is waited out.
    Outage(sqlx::Error),
    /// The batch's own, which trying again would not mend.
    Fault(String),
}

impl Writer {
    /// One bad command hurts only itself: a batch that fails is tried again a command at a time.
    async fn commit_or_isolate(&mut self, batch: Vec<Envelope>) {
        let Err((batch, _)) = self.commit(batch).await else { return };
        for envelope in batch {
            let Err((failed, reason)) = self.commit(vec![envelope]).await else { continue };
            for Envelope { target, command, reply } in failed {
                tracing::error!(?target, reason, "a command could not be committed");
                let unanswered = match command.abort(format!("its step could not be stored: {reason}")) {
                    Some(command) => {
                        self.commit(vec![Envelope { target, command, reply }]).await.err().map(|(it, _)| it)
                    }
                    None => Some(vec![Envelope { target, command, reply }]),
                };
                for envelope in unanswered.into_iter().flatten() {
                    let _ = envelope.reply.send(Err(Error::Internal(reason.clone())));
                }
            }
        }
    }

    /// Commits the batch and answers its callers, however long an outage lasts; or gives it back with the reason.
    async fn commit(&mut self, batch: Vec<Envelope>) -> Result<(), (Vec<Envelope>, String)> {
        let commands: Vec<_> = batch.iter().map(|envelope| (envelope.target, &envelope.command)).collect();
        let mut setbacks = 0;
        let (mut written, began) = loop {
            let began = Instant::now();
            match self.attempt(&commands).await {
                Ok(written) => break (written, began),
                Err(Setback::Fault(reason)) => return Err((batch, reason)),
                // It may be the batch's own size that keeps breaking the connection.
                Err(Setback::Outage(error)) if setbacks >= TRIES_TOGETHER && batch.len() > 1 => {
                    return Err((batch, error.to_string()));
                }
                Err(Setback::Outage(error)) => self.pause(&mut setbacks, &error).await,
            }
        };
        let replies = std::mem::take(&mut written.replies);
        self.engine.counters.count_batch(&written, batch.len(), began.elapsed());
        for (envelope, reply) in batch.into_iter().zip(replies) {
            let _ = envelope.reply.send(reply.map_err(Error::from));
        }
        publish(&self.engine, written, began);
        Ok(())
    }

    async fn attempt(&mut self, commands: &[(Target, &Command)]) -> Result<Written, Setback> {
        let mut db = self.connection().await.map_err(Setback::Outage)?;
        self.mark.batch += 1;
        let engine = &self.engine;
        let (catalog, settings) = (engine.catalog(), engine.settings());
        let context = Context {
            mark: self.mark,
            clock: &engine.clock,
            catalog: &catalog,
            settings: &settings,
            directory: engine.directory(),
            definitions: &engine.definitions,
            room_for_calls: engine.room_for_calls(),
        };
        let written = match AssertUnwindSafe(in_time(batch::write(&mut db, commands, context))).catch_unwind().await {
            Ok(Ok(written)) => written,
            Ok(Err(error)) if connection::is_transient(&error) => return Err(Setback::Outage(error)),
            Ok(Err(error)) => return Err(Setback::Fault(error.to_string())),
            Err(_panic) => return Err(Setback::Fault("the engine panicked".into())),
        };
        match in_time(batch::commit(&mut db)).await {
            Ok(()) => self.db = Some(db),
            Err(error) => {
                drop(db);
                if !self.was_committed().await {
                    return Err(Setback::Outage(error));
                }
            }
        }
        Ok(written)
    }

    async fn was_committed(&mut self) -> bool {
        let mut setbacks = 0;
        loop {
            let mark = self.mark;
            let asked = async {
                let mut db = self.connection().await?;
                Ok((in_time(batch::was_committed(&mut db, mark)).await?, db))
            };
            match asked.await {
                Ok((committed, db)) => {
                    self.db = Some(db);
                    return committed;
                }
                Err(error) => self.pause(&mut setbacks, &error).await,
            }
        }
    }

    async fn connection(&mut self) -> sqlx::Result<PgConnection> {
        match self.db.take() {
            Some(db) => Ok(db),
            None => connection::connect(&self.engine.connect_options).await,
        }
    }

    /// The first retry is at once, since a deadlock or a stale connection needs no more.
    async fn pause(&mut self, setbacks: &mut u32, error: &sqlx::Error) {
        self.engine.counters.batch_retries.inc();
        if *setbacks == 1 {
            tracing::warn!(%error, "the database is not taking commits; waiting for it");
        }
        let pause = Duration::from_millis(10) * (2u32.pow((*setbacks).min(10)) - 1);
        tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
        *setbacks += 1;
    }
}

async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(LONGEST_ROUND, work).await.map_err(std::io::Error::from)?
}

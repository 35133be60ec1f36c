//! Getting one batch committed, through outages and past a command that cannot be.

use std::{
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use futures::FutureExt;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{Engine, commit_loop::Envelope, publish::publish};
use crate::{
    error::{Error, Result},
    machine::Command,
    store::{
        batch::{self, Context, Mark, Target, Written},
        connection,
    },
};

/// Past this, the connection is taken to have gone silent.
const LONGEST_ROUND: Duration = Duration::from_secs(30);
/// After this many outages in a row, a batch is tried a command at a time.
const TRIES_TOGETHER: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Writer {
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
    pub fn new(engine: Engine, db: PgConnection) -> Self {
        Self { engine, db: Some(db), mark: Mark { writer: Uuid::new_v4(), batch: 0 } }
    }

    /// One bad command hurts only itself: a batch that fails is tried again a command at a time.
    pub async fn commit_or_isolate(&mut self, batch: Vec<Envelope>) {
        let Err((batch, _)) = self.commit(batch).await else { return };
        for envelope in batch {
            if let Err((mut failed, reason)) = self.commit(vec![envelope]).await
                && let Some(envelope) = failed.pop()
            {
                self.give_up(envelope, reason).await;
            }
        }
    }

    /// Fails the run that the command was for, or else tells its caller.
    async fn give_up(&mut self, Envelope { target, command, reply }: Envelope, reason: String) {
        tracing::error!(?target, reason, "a command could not be committed");
        let unanswered = match command.abort(format!("its step could not be stored: {reason}")) {
            Some(command) => match self.commit(vec![Envelope { target, command, reply }]).await {
                Ok(()) => None,
                Err((mut failed, _)) => failed.pop().map(|envelope| envelope.reply),
            },
            None => Some(reply),
        };
        if let Some(reply) = unanswered {
            let _ = reply.send(Err(Error::Internal(reason)));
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

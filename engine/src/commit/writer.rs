//! One connection on which batches are committed, and what it does when the database is away.

use std::{
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use futures::FutureExt;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    batch::{self, BatchId, Context, Steps, Written},
    publish::publish,
};
use crate::{
    db::connection,
    error::Error,
    runtime::{Engine, QueuedCommand},
};

/// Past this, the connection is taken to have gone silent.
const LONGEST_ROUND: Duration = Duration::from_secs(30);
/// Callers wait this long for a database that is away, which covers a restart.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Writer {
    engine: Engine,
    /// Dropped after any failure, which also rolls back.
    db: Option<PgConnection>,
    batch_id: BatchId,
}

pub(super) enum CommitError {
    /// Trying again may work.
    Transient(sqlx::Error),
    /// The batch's own, which trying again would not mend.
    Fault(String),
}

impl Writer {
    pub fn new(engine: Engine) -> Self {
        Self { engine, db: None, batch_id: BatchId { writer: Uuid::new_v4(), batch: 0 } }
    }

    /// Tries once to commit the batch. If that works, its callers are answered and it is left empty.
    pub async fn commit(&mut self, batch: &mut Vec<QueuedCommand>, steps: Steps) -> Result<(), CommitError> {
        batch.retain(|queued| !queued.refused.is_cancelled());
        if batch.is_empty() {
            return Ok(());
        }
        let began = Instant::now();
        let mut written = self.attempt(batch, steps).await?;
        let outcomes = std::mem::take(&mut written.outcomes);
        self.engine.counters.count_batch(&written, batch.len(), began.elapsed());
        for (queued, outcome) in batch.drain(..).zip(outcomes) {
            queued.request.answer(outcome.map_err(Error::from));
        }
        publish(&self.engine, written, began);
        Ok(())
    }

    async fn attempt(&mut self, commands: &mut [QueuedCommand], steps: Steps) -> Result<Written, CommitError> {
        let mut db = self.connection().await.map_err(CommitError::Transient)?;
        self.batch_id.batch += 1;
        let engine = &self.engine;
        let (catalog, settings) = (engine.catalog(), engine.settings());
        let context = Context {
            batch_id: self.batch_id,
            steps,
            clock: &engine.clock,
            catalog: &catalog,
            settings: &settings,
            directory: engine.directory(),
            definitions: &engine.definitions,
            room_for_calls: engine.room_for_calls(),
        };
        let written = match AssertUnwindSafe(in_time(batch::write(&mut db, commands, context))).catch_unwind().await {
            Ok(Ok(written)) => written,
            Ok(Err(error)) if connection::is_transient(&error) => return Err(CommitError::Transient(error)),
            Ok(Err(error)) => return Err(CommitError::Fault(error.to_string())),
            Err(_panic) => return Err(CommitError::Fault("the engine panicked".into())),
        };
        let began = Instant::now();
        match in_time(batch::commit(&mut db)).await {
            Ok(()) => self.db = Some(db),
            Err(error) => {
                drop(db);
                if !self.was_committed(began).await {
                    return Err(CommitError::Transient(error));
                }
            }
        }
        Ok(written)
    }

    /// Returns once the database takes a write, after a try that `began` then and ended in `error`.
    pub async fn wait_for_database(&mut self, error: sqlx::Error, began: Instant) {
        self.engine.counters.batch_retries.inc();
        tracing::debug!(%error, "a batch failed");
        // A full disk may still have room for the small write that follows.
        if connection::is_disk_full(&error) {
            tracing::warn!(%error, "the database is not taking commits; waiting for it");
            self.engine.outage.token().cancel();
            tokio::time::sleep(LONGEST_PAUSE).await;
        }
        self.was_committed(began).await;
    }

    /// Whether the latest batch went through. Asking is a write, so the answer also shows that the database works.
    async fn was_committed(&mut self, trouble_began: Instant) -> bool {
        let (engine, batch_id) = (self.engine.clone(), self.batch_id);
        let mut failed_tries = 0;
        loop {
            failed_tries += 1;
            let asked = async {
                let mut db = self.connection().await?;
                Ok((in_time(batch::was_committed(&mut db, batch_id)).await?, db))
            };
            let error: sqlx::Error = match asked.await {
                Ok((committed, db)) => {
                    self.db = Some(db);
                    engine.outage.end();
                    return committed;
                }
                Err(error) => error,
            };
            if failed_tries == 1 {
                tracing::warn!(%error, "the database is not taking commits; waiting for it");
            }
            if connection::refuses_writes(&error) || trouble_began.elapsed() >= PATIENCE {
                engine.outage.token().cancel();
            }
            tokio::time::sleep(backoff(FIRST_PAUSE, failed_tries)).await;
        }
    }

    async fn connection(&mut self) -> sqlx::Result<PgConnection> {
        match self.db.take() {
            Some(db) => Ok(db),
            None => connection::connect_for_batches(&self.engine.connect_options).await,
        }
    }
}

/// Doubles with each setback, from the first.
pub(super) fn backoff(first: Duration, failed_tries: u32) -> Duration {
    (first * 2u32.pow(failed_tries.clamp(1, 10) - 1)).min(LONGEST_PAUSE)
}

async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(LONGEST_ROUND, work).await.map_err(std::io::Error::from)?
}

//! The connections on which batches are committed, and what they do when the database is away.

use std::{
    panic::AssertUnwindSafe,
    time::{Duration, Instant},
};

use futures::FutureExt;
use parking_lot::Mutex;
use sqlx::{Executor, PgConnection};
use uuid::Uuid;

use super::{
    batch::{self, Mode, Outcome, SetAside, Written},
    begin::{self, BatchId},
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

pub(super) struct Writers {
    engine: Engine,
    /// The last to be used is used next, since it has the most statements prepared.
    idle: Mutex<Vec<Writer>>,
}

struct Writer {
    engine: Engine,
    /// Dropped if it may be broken, which also rolls back.
    db: Option<PgConnection>,
    batch_id: BatchId,
}

pub(super) enum CommitError {
    /// Trying again may work.
    Transient(sqlx::Error),
    /// The batch's own, which trying again would not mend.
    Fault(String),
}

impl Writers {
    pub fn new(engine: Engine) -> Self {
        Self { engine, idle: Mutex::default() }
    }

    /// Tries once to commit the batch, and after a failure waits until the database works. It answers the commands
    /// that it has committed, gives those that it has set aside, and leaves the others in `batch`.
    pub async fn commit(
        &self,
        batch: &mut Vec<QueuedCommand>,
        mode: Mode,
    ) -> Result<Vec<(QueuedCommand, SetAside)>, CommitError> {
        batch.retain(|queued| !queued.refused.is_cancelled());
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let mut writer = self.idle.lock().pop().unwrap_or_else(|| Writer::new(self.engine.clone()));
        let began = Instant::now();
        let attempt = writer.attempt(batch, mode).await;
        if let Err(CommitError::Transient(error)) = &attempt {
            self.engine.counters.batch_retries.inc();
            tracing::debug!(%error, "a batch failed");
            if writer.db.is_none() {
                // What broke this connection has probably broken the idle ones.
                self.idle.lock().clear();
                writer.wait_for_database(error, began).await;
            }
        }
        self.idle.lock().push(writer);

        let mut written = attempt?;
        let (mut set_aside, mut committed) = (Vec::new(), 0);
        for (queued, outcome) in std::mem::take(batch).into_iter().zip(std::mem::take(&mut written.outcomes)) {
            match outcome {
                Outcome::Committed(result) => {
                    committed += 1;
                    queued.request.answer(result.map_err(Error::from));
                }
                Outcome::SetAside(why) => set_aside.push((queued, why)),
                Outcome::Repeat => batch.push(queued),
            }
        }
        self.engine.counters.count_batch(&written, committed, began.elapsed());
        publish(&self.engine, written, began);
        Ok(set_aside)
    }
}

impl Writer {
    fn new(engine: Engine) -> Self {
        Self { engine, db: None, batch_id: BatchId { writer: Uuid::new_v4(), batch: 0 } }
    }

    async fn attempt(&mut self, commands: &mut [QueuedCommand], mode: Mode) -> Result<Written, CommitError> {
        let mut db = self.connection().await.map_err(CommitError::Transient)?;
        self.batch_id.batch += 1;
        let write = in_time(batch::write(&mut db, commands, self.batch_id, mode, &self.engine));
        let written = match AssertUnwindSafe(write).catch_unwind().await {
            Ok(Ok(written)) => written,
            Ok(Err(error)) if connection::is_transient(&error) => {
                if connection::is_conflict(&error) && in_time(db.execute("rollback")).await.is_ok() {
                    self.db = Some(db);
                }
                return Err(CommitError::Transient(error));
            }
            Ok(Err(error)) => return Err(CommitError::Fault(error.to_string())),
            Err(_panic) => return Err(CommitError::Fault("the engine panicked".into())),
        };
        let began = Instant::now();
        match in_time(db.execute("commit")).await {
            Ok(_) => self.db = Some(db),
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
    async fn wait_for_database(&mut self, error: &sqlx::Error, began: Instant) {
        // A full disk may still have room for the small write that follows.
        if connection::is_disk_full(error) {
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
            None => begin::connect(&self.engine.connect_options).await,
        }
    }
}

/// Doubles with each failed try, from `first`.
pub(super) fn backoff(first: Duration, failed_tries: u32) -> Duration {
    (first * 2u32.pow(failed_tries.clamp(1, 10) - 1)).min(LONGEST_PAUSE)
}

async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(LONGEST_ROUND, work).await.map_err(std::io::Error::from)?
}

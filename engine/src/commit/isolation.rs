//! Committing one conversation's commands apart from all others, because it is heavy, is locked, or has failed.

use std::{future::poll_fn, pin::pin, sync::Arc, time::Duration};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::Semaphore,
    task::block_in_place,
};

use super::{
    batch::Mode,
    writer::{CommitError, Writers, backoff},
};
use crate::{db::connection, error::Error, runtime::QueuedCommand};

/// Isolated conversations take turns, this many at once.
const AT_ONCE: usize = 4;
/// A command that fails this often, while the database takes other writes in between, is itself the cause.
const TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Isolation {
    writers: Arc<Writers>,
    turns: Semaphore,
}

impl Isolation {
    pub fn new(writers: Arc<Writers>) -> Self {
        Self { writers, turns: Semaphore::new(AT_ONCE) }
    }

    /// Returns once every command has been answered.
    pub async fn commit(&self, mut commands: Vec<QueuedCommand>) {
        if commands.len() > 1 {
            // If this fails, the one at fault is found below.
            let _ = self.try_once(&mut commands, Mode::Alone).await;
        }
        for queued in commands {
            self.commit_or_give_up(queued).await;
        }
    }

    /// Stores as much as can be stored: the command with its steps, the command alone, or the failure of its run.
    async fn commit_or_give_up(&self, queued: QueuedCommand) {
        let (target, is_wake) = (queued.info.target, queued.info.is_wake);
        let mut batch = vec![queued];
        let Err(reason) = self.keep_trying(&mut batch, Mode::Alone).await else { return };
        tracing::error!(?target, reason, "a command could not be committed");
        // The message, vote or answer is kept. Its steps follow in a wake, which fails their run if they are the cause.
        if !is_wake && self.keep_trying(&mut batch, Mode::WithoutSteps).await.is_ok() {
            return;
        }
        if let Some(fallback) =
            batch.first_mut().and_then(|it| it.request.fall_back(format!("its step could not be stored: {reason}")))
        {
            batch[0].info = fallback;
            let _ = self.keep_trying(&mut batch, Mode::WithoutSteps).await;
        }
        if let Some(unanswered) = batch.pop() {
            unanswered.request.answer(Err(Error::Internal(reason)));
        }
    }

    /// Outages and other sessions' locks are waited out, however long they last.
    async fn keep_trying(&self, batch: &mut Vec<QueuedCommand>, mode: Mode) -> Result<(), String> {
        let target = batch[0].info.target;
        let (mut tries, mut failures, mut warned) = (0, 0, false);
        loop {
            match self.try_once(batch, mode).await {
                Ok(()) => return Ok(()),
                Err(CommitError::Fault(reason)) => return Err(reason),
                Err(CommitError::Transient(error)) if connection::is_blocked(&error) => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!(?target, "a command waits for a lock that another session holds");
                    }
                }
                Err(CommitError::Transient(error)) if connection::refuses_writes(&error) => {}
                // One try does not tell whether the command or the database is the cause.
                Err(CommitError::Transient(error)) if failures + 1 == TRIES => return Err(error.to_string()),
                Err(CommitError::Transient(error)) => {
                    tracing::warn!(?target, reason = %error, "a command failed, and will be tried again");
                    failures += 1;
                }
            }
            tries += 1;
            tokio::time::sleep(backoff(FIRST_PAUSE, tries)).await;
        }
    }

    async fn try_once(&self, batch: &mut Vec<QueuedCommand>, mode: Mode) -> Result<(), CommitError> {
        let _turn = self.turns.acquire().await;
        off_the_workers(self.writers.commit(batch, mode)).await.map(drop)
    }
}

/// `work` may compute for seconds between two awaits, and the runtime's other tasks move to another thread meanwhile.
async fn off_the_workers<T>(work: impl Future<Output = T>) -> T {
    if Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread {
        return work.await;
    }
    let mut work = pin!(work);
    poll_fn(|context| block_in_place(|| work.as_mut().poll(context))).await
}

//! The one loop that changes runs. It takes the commands that are waiting, commits them together, and
//! only then answers their callers, so the more there are, the less each costs.

use std::collections::{HashMap, VecDeque};

use futures::FutureExt;
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};

use super::{Engine, writer::Writer};
use crate::{
    error::{Error, Result},
    limits,
    machine::{Command, Reply},
    store::batch::Target,
};

const LARGEST_BATCH: usize = 256;
/// So that a flood in one conversation does not fill the batch.
const BATCH_PER_CONVERSATION: usize = 32;

pub(super) struct Envelope {
    pub target: Target,
    pub command: Command,
    pub reply: oneshot::Sender<Result<Reply>>,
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

    pub(crate) fn queued_commands(&self) -> usize {
        limits::QUEUED_COMMANDS - self.commands.capacity()
    }
}

pub(super) async fn run(engine: Engine, db: PgConnection, mut queue: mpsc::Receiver<Envelope>) {
    let mut writer = Writer::new(engine.clone(), db);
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
    while batch.len() < LARGEST_BATCH
        && let Some(envelope) = waiting.pop_front()
    {
        let count = counts.entry(envelope.target).or_default();
        *count += 1;
        if *count <= BATCH_PER_CONVERSATION { &mut batch } else { &mut passed_over }.push(envelope);
    }
    passed_over.into_iter().rev().for_each(|envelope| waiting.push_front(envelope));
    batch
}

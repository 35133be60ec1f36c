//! The one loop that changes runs. It takes the commands that are waiting, commits them together, and
//! only then answers their callers, so the more there are, the less each costs.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use baton_core::limits;
use tokio::sync::mpsc;

use super::{
    batch::Steps,
    isolation::Isolation,
    writer::{CommitError, Writer},
};
use crate::runtime::{Engine, QueuedCommand};

const LARGEST_BATCH: usize = 256;
/// So that a flood in one conversation does not fill the batch.
const BATCH_PER_CONVERSATION: usize = 32;
/// A batch that fails sooner than this, as on a stale connection, gets a second try before it is taken apart.
const QUICK_FAILURE: Duration = Duration::from_millis(250);

pub(crate) async fn run(engine: Engine, mut queue: mpsc::Receiver<QueuedCommand>) {
    let (mut writer, mut isolation) = (Writer::new(engine.clone()), Isolation::new(engine.clone()));
    let mut waiting = VecDeque::new();
    loop {
        let room = limits::QUEUED_COMMANDS - waiting.len();
        waiting.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
        isolation.release_finished();
        let mut batch = take_batch(&mut waiting, &isolation);
        if !batch.is_empty() {
            commit_together(&mut writer, &mut batch).await;
            isolation.take(batch);
            continue;
        }
        tokio::select! {
            biased;
            Some(next) = queue.recv(), if waiting.len() < limits::QUEUED_COMMANDS => waiting.push_back(next),
            () = isolation.release_next(), if !isolation.is_empty() => {}
            () = engine.stop_committing.cancelled(), if isolation.is_empty() => break,
        }
    }
}

/// Leaves in `batch` what could not be committed.
async fn commit_together(writer: &mut Writer, batch: &mut Vec<QueuedCommand>) {
    for _ in 0..2 {
        let began = Instant::now();
        let Err(CommitError::Transient(error)) = writer.commit(batch, Steps::Run).await else { return };
        let was_quick = began.elapsed() < QUICK_FAILURE;
        writer.wait_for_database(error, began).await;
        if !was_quick {
            return;
        }
    }
}

/// The next batch, in arrival order. What does not fit, or must follow an isolated command, keeps its place.
fn take_batch(waiting: &mut VecDeque<QueuedCommand>, isolation: &Isolation) -> Vec<QueuedCommand> {
    let (mut batch, mut passed_over) = (Vec::new(), Vec::new());
    let mut counts = HashMap::<_, usize>::new();
    while batch.len() < LARGEST_BATCH
        && let Some(queued) = waiting.pop_front()
    {
        let count = counts.entry(queued.info.target).or_default();
        *count += 1;
        let fits = *count <= BATCH_PER_CONVERSATION && !isolation.holds(queued.info.target);
        if fits { &mut batch } else { &mut passed_over }.push(queued);
    }
    passed_over.into_iter().rev().for_each(|queued| waiting.push_front(queued));
    batch
}

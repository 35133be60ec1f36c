//! Runs jobs that share a key one after another, and jobs with different keys side by side.

use std::{
    collections::HashMap,
    hash::Hash,
    panic::{AssertUnwindSafe, resume_unwind},
};

use futures::FutureExt;
use tokio::{
    sync::oneshot::{self, error::TryRecvError},
    task::JoinSet,
};

/// Dropping it stops its jobs.
pub struct KeyedQueue<K, T> {
    /// Tells when the key's latest job ends.
    tails: HashMap<K, oneshot::Receiver<()>>,
    jobs: JoinSet<T>,
}

impl<K, T> Default for KeyedQueue<K, T> {
    fn default() -> Self {
        Self { tails: HashMap::new(), jobs: JoinSet::new() }
    }
}

impl<K: Eq + Hash, T: Send + 'static> KeyedQueue<K, T> {
    pub fn push(&mut self, key: K, job: impl Future<Output = T> + Send + 'static) {
        if self.tails.len() > 2 * self.jobs.len() + 64 {
            self.tails.retain(|_, tail| tail.try_recv() == Err(TryRecvError::Empty));
        }
        let (running, tail) = oneshot::channel();
        let ahead = self.tails.insert(key, tail);
        self.jobs.spawn(async move {
            // The job ahead was stopped, as this one is about to be. It must not take its place meanwhile.
            if let Some(ahead) = ahead
                && ahead.await.is_err()
            {
                std::future::pending::<()>().await;
            }
            let outcome = AssertUnwindSafe(job).catch_unwind().await;
            let _ = running.send(());
            outcome.unwrap_or_else(|panic| resume_unwind(panic))
        });
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// The result of the next job to end, or `None` if it panicked. With no jobs, it waits for ever.
    pub async fn next(&mut self) -> Option<T> {
        match self.jobs.join_next().await {
            Some(ended) => ended.ok(),
            None => std::future::pending().await,
        }
    }
}

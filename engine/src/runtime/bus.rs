//! Telling watchers what has changed: at once in this process, and by a coalesced `NOTIFY` in the others.
//! These are hints to look again. Nothing is lost if one is, because everybody also polls.

use std::{collections::HashMap, sync::Arc};

use baton_core::ids::RunId;
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, oneshot};
use uuid::Uuid;

use super::{Changes, Draft, Engine, service::POLL};

pub struct Bus {
    pub(crate) process: Uuid,
    changes: broadcast::Sender<Arc<Changes>>,
    drafts: broadcast::Sender<Draft>,
    /// Apart from the broadcast, so that a commit wakes only those who wait for one of its runs.
    run_watchers: Mutex<HashMap<RunId, Vec<oneshot::Sender<()>>>>,
    pub(crate) untold: Mutex<Changes>,
    pub(crate) has_untold: Notify,
}

impl Default for Bus {
    fn default() -> Self {
        Self {
            process: Uuid::new_v4(),
            changes: broadcast::Sender::new(256),
            drafts: broadcast::Sender::new(4096),
            run_watchers: Mutex::default(),
            untold: Mutex::default(),
            has_untold: Notify::new(),
        }
    }
}

impl Bus {
    pub fn tell_this_process(&self, changes: Changes) {
        let mut watchers = self.run_watchers.lock();
        if changes.everything {
            watchers.clear();
        } else if !watchers.is_empty() {
            changes.runs.iter().for_each(|run| drop(watchers.remove(run)));
        }
        let _ = self.changes.send(Arc::new(changes));
    }

    pub fn draft(&self, draft: Draft) {
        let _ = self.drafts.send(draft);
    }

    /// Ends when the run next changes, or at the next poll.
    pub fn watch_run(&self, run: RunId) -> impl Future<Output = ()> + use<> {
        let (watcher, changed) = oneshot::channel();
        self.run_watchers.lock().entry(run).or_default().push(watcher);
        async move { drop(tokio::time::timeout(POLL, changed).await) }
    }

    pub(crate) fn forget_gone_watchers(&self) {
        self.run_watchers.lock().retain(|_, watchers| {
            watchers.retain(|watcher| !watcher.is_closed());
            !watchers.is_empty()
        });
    }
}

impl Engine {
    /// A receiver that has lagged should take it that everything changed.
    pub(crate) fn changes(&self) -> broadcast::Receiver<Arc<Changes>> {
        self.bus.changes.subscribe()
    }

    pub(crate) fn drafts(&self) -> broadcast::Receiver<Draft> {
        self.bus.drafts.subscribe()
    }

    /// Tells every process of changes that have been committed.
    pub(crate) fn announce(&self, changes: Changes) {
        if changes != Changes::default() {
            self.bus.untold.lock().absorb(&changes);
            self.bus.has_untold.notify_one();
            self.bus.tell_this_process(changes);
        }
    }
}

//! Telling watchers what has changed: at once in this process, and by a coalesced `NOTIFY` in the others.
//! These are hints to look again. Nothing is lost if one is, because everybody also polls.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, broadcast, oneshot};
use uuid::Uuid;

use super::{Engine, service::POLL};
use crate::{
    chat::{Chat, Platform},
    ids::{CallId, ConversationId, RunId, TaskId},
    store::connection,
};

const CHANNEL: &str = "baton";
/// `NOTIFY` takes a global lock at commit, so it is sent outside batches, and no more often than this.
const NOTIFY_INTERVAL: Duration = Duration::from_millis(25);
/// The ids that fit a notification's 8,000 bytes.
const MOST_IDS: usize = 190;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    pub runs: HashSet<RunId>,
    pub tasks: HashSet<TaskId>,
    /// Those with a new message, mostly.
    pub conversations: HashSet<ConversationId>,
    /// The platforms that have something new to send.
    pub outbox: HashSet<Platform>,
    /// People, their roles or their tokens. [`Engine::directory`] is up to date by then.
    pub people: bool,
    pub pipelines: bool,
    /// Too much to list, or something was missed: any run, task or conversation may have changed.
    pub everything: bool,
}

impl Changes {
    fn absorb(&mut self, more: &Self) {
        self.outbox.extend(&more.outbox);
        self.people |= more.people;
        let ids = |it: &Self| it.runs.len() + it.tasks.len() + it.conversations.len();
        self.everything |= more.everything || ids(self) + ids(more) > MOST_IDS;
        if self.everything {
            (self.runs, self.tasks, self.conversations) = Default::default();
        } else {
            self.runs.extend(&more.runs);
            self.tasks.extend(&more.tasks);
            self.conversations.extend(&more.conversations);
        }
    }
}

/// A call that somebody in a chat is waiting for. It is known only in the process that makes the call.
#[derive(Clone, Debug)]
pub enum Draft {
    Began {
        call: CallId,
        conversation: ConversationId,
        chat: Chat,
    },
    /// The whole of the reply so far.
    Text {
        call: CallId,
        conversation: ConversationId,
        chat: Chat,
        text: Arc<str>,
    },
    /// Its result has been committed, or never will be. If no parcel names this draft, it has no final word.
    Ended {
        call: CallId,
    },
    /// Staff took over, so every draft in the conversation is void.
    Silenced {
        conversation: ConversationId,
    },
}

#[derive(Serialize, Deserialize)]
struct Notification {
    #[serde(default)]
    from: Uuid,
    changes: Changes,
}

pub(super) struct Bus {
    process: Uuid,
    changes: broadcast::Sender<Arc<Changes>>,
    drafts: broadcast::Sender<Draft>,
    /// Apart from the broadcast, so that a commit wakes only those who wait for one of its runs.
    run_watchers: Mutex<HashMap<RunId, Vec<oneshot::Sender<()>>>>,
    untold: Mutex<Changes>,
    has_untold: Notify,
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

    fn forget_gone_watchers(&self) {
        self.run_watchers.lock().retain(|_, watchers| {
            watchers.retain(|watcher| !watcher.is_closed());
            !watchers.is_empty()
        });
    }
}

impl Engine {
    /// A receiver that has lagged should take it that everything changed.
    pub fn changes(&self) -> broadcast::Receiver<Arc<Changes>> {
        self.bus.changes.subscribe()
    }

    pub fn drafts(&self) -> broadcast::Receiver<Draft> {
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

pub(super) fn start(engine: &Engine) {
    let (teller, listener, poller) = (engine.clone(), engine.clone(), engine.clone());
    let tell = async move {
        loop {
            teller.bus.has_untold.notified().await;
            tell_other_processes(&teller).await;
            tokio::time::sleep(NOTIFY_INTERVAL).await;
        }
    };
    let hear = async move {
        loop {
            let Err(error) = listen(&listener).await;
            tracing::debug!(%error, "not hearing other processes; trying again");
            tokio::time::sleep(POLL).await;
        }
    };
    let poll = async move {
        loop {
            tokio::time::sleep(POLL).await;
            poller.bus.forget_gone_watchers();
            // An outage is reported by the services.
            let _ = tokio::time::timeout(connection::CONNECT_TIMEOUT, poller.refresh_directory()).await;
        }
    };
    engine
        .tasks
        .spawn(engine.stop_services.clone().run_until_cancelled_owned(async { futures::join!(tell, hear, poll) }));
}

pub(super) async fn tell_other_processes(engine: &Engine) {
    let changes = std::mem::take(&mut *engine.bus.untold.lock());
    if changes != Changes::default()
        && let Ok(payload) = serde_json::to_string(&Notification { from: engine.bus.process, changes })
    {
        let told = connection::notify(&engine.service_pool, CHANNEL, &payload);
        let _ = tokio::time::timeout(connection::CONNECT_TIMEOUT, told).await;
    }
}

async fn listen(engine: &Engine) -> crate::Result<std::convert::Infallible> {
    let mut listener = PgListener::connect_with(&engine.service_pool).await?;
    listener.listen(CHANNEL).await?;
    // Nothing was heard before now, and `try_recv` gives nothing when it has had to reconnect.
    let mut heard = None;
    loop {
        let changes = match heard.as_ref().map(sqlx::postgres::PgNotification::payload).map(serde_json::from_str) {
            Some(Ok(Notification { from, .. })) if from == engine.bus.process => Changes::default(),
            Some(Ok(Notification { changes, .. })) => changes,
            _ => Changes {
                everything: true,
                people: true,
                outbox: Platform::ALL.iter().copied().collect(),
                ..Changes::default()
            },
        };
        if changes.people {
            engine.refresh_directory().await?;
        }
        if changes != Changes::default() {
            engine.bus.tell_this_process(changes);
        }
        heard = listener.try_recv().await?;
    }
}

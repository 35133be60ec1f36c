//! Handles updates in order for each user, and users side by side. The order spans chats, because a command in a
//! group can go on in the direct chat, where its answer must not overtake it.
//!
//! Telegram shows nothing beyond the hundred oldest updates that are not confirmed. So an update that is slow, such
//! as one with a download, is parked in the database and confirmed, and holds up only its own user.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use baton_chat::{inbound::InboundHandler, keyed_queue::KeyedQueue};
use baton_core::chat::{Account, Platform};
use baton_engine::{platforms::SlowUpdate, retry_during_outage};
use futures::FutureExt;
use serde_json::Value;
use teloxide::types::{Me, UserId};
use tokio::time::sleep;
use tracing::{error, warn};

use crate::{Telegram, content, updates};

/// An update that takes longer is parked.
const PATIENCE: Duration = Duration::from_millis(200);
/// A download is sure to be slow, and the next poll would wait for it. Files not for the bot are ignored sooner.
const PATIENCE_WITH_FILES: Duration = Duration::from_millis(10);
/// Each is in memory too. Past this, further updates are left with Telegram.
const MOST_PARKED: usize = 5000;

pub struct Intake {
    telegram: Arc<Telegram>,
    handler: Arc<InboundHandler>,
    me: Arc<Me>,
    /// Each job gives its update's id.
    queue: KeyedQueue<Option<UserId>, i64>,
    /// The updates in hand that only Telegram would bring back after a kill.
    unsafe_to_confirm: HashMap<i64, Value>,
    parked: HashSet<i64>,
}

impl Intake {
    /// Begins with what the platform's last holder had parked.
    pub async fn resume(telegram: Arc<Telegram>, handler: Arc<InboundHandler>, me: Arc<Me>) -> Self {
        let parked = retry_during_outage(|| handler.client().parked_updates()).await.unwrap_or_else(|error| {
            error!("cannot read the parked Telegram updates, which wait for the next start: {error}");
            Vec::new()
        });
        let mut intake = Self {
            telegram,
            handler,
            me,
            queue: KeyedQueue::default(),
            unsafe_to_confirm: HashMap::new(),
            parked: HashSet::new(),
        };
        for (id, body) in parked {
            intake.parked.insert(id);
            intake.begin(id, &serde_json::from_str(&body).unwrap_or_default());
        }
        intake
    }

    /// Gives the batch's last id, once every update in it is committed or parked.
    pub async fn take(&mut self, batch: Vec<Value>) -> Option<i64> {
        let has_files =
            |raw: &Value| ["message", "edited_message"].iter().any(|it| !content::read(&raw[it]).files.is_empty());
        let (mut last, patience) = (None, if batch.iter().any(has_files) { PATIENCE_WITH_FILES } else { PATIENCE });
        for raw in batch {
            let Some(id) = raw["update_id"].as_i64() else { continue };
            last = Some(id);
            if !self.parked.contains(&id) {
                self.begin(id, &raw);
                self.unsafe_to_confirm.insert(id, raw);
            }
        }
        let mut patience = pin!(sleep(patience).fuse());
        while !self.unsafe_to_confirm.is_empty() || self.parked.len() >= MOST_PARKED {
            tokio::select! {
                biased;
                id = self.queue.next() => self.note_handled(id).await,
                () = &mut patience => self.park().await,
            }
        }
        last
    }

    /// Clears away the parked updates that are handled while `work` goes on.
    pub async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                id = self.queue.next() => self.note_handled(id).await,
                outcome = &mut work => return outcome,
            }
        }
    }

    fn begin(&mut self, id: i64, raw: &Value) {
        let Some(update) = updates::parse(raw) else {
            warn!(update = id, "skipped a Telegram update of an unknown shape");
            return self.queue.push(None, async move { id });
        };
        let sender = update.from().map(|user| user.id);
        let handled =
            updates::handle(self.telegram.clone(), self.handler.clone(), self.me.clone(), update, raw.clone());
        self.queue.push(sender, async move {
            if AssertUnwindSafe(handled).catch_unwind().await.is_err() {
                error!(update = id, "a Telegram update could not be handled, and is skipped");
            }
            id
        });
    }

    /// If the database will not have them, they are waited for instead.
    async fn park(&mut self) {
        let slow = self.unsafe_to_confirm.iter().map(|(id, raw)| {
            let sender = updates::parse(raw).and_then(|update| update.from().map(|user| user.id.to_string()));
            SlowUpdate {
                id: *id,
                sender: sender.map(|id| Account { platform: Platform::Telegram, id }),
                body: raw.to_string(),
            }
        });
        let slow: Vec<_> = slow.collect();
        match retry_during_outage(|| self.handler.client().park_updates(&slow)).await {
            Ok(false) => warn!("slow Telegram updates are not parked, since the lease has passed on"),
            Ok(true) => self.parked.extend(self.unsafe_to_confirm.drain().map(|(id, _)| id)),
            Err(error) => error!("cannot park slow Telegram updates: {error}"),
        }
    }

    /// Takes along all others that have ended by now.
    async fn note_handled(&mut self, first: Option<i64>) {
        let others = std::iter::from_fn(|| self.queue.next().now_or_never());
        let mut ids: Vec<_> = std::iter::once(first).chain(others).flatten().collect();
        ids.retain(|id| self.unsafe_to_confirm.remove(id).is_none() && self.parked.remove(id));
        if !ids.is_empty() {
            // One that stays is handled again at the next start, which changes nothing.
            let _ = retry_during_outage(|| self.handler.client().forget_updates(&ids)).await;
        }
    }
}

//! What the desk and the courier share: the engine, the platform, and the way out to it.

use std::{collections::HashMap, sync::Arc};

use baton_core::{
    chat::{Chat, Destination},
    ids::TaskId,
};
use baton_engine::{
    Engine,
    outbox::{PlatformClient, SentMessage},
};
use parking_lot::RwLock;
use tracing::info;

use crate::{
    document::Document,
    platform::{Failure, Look, Platform, Post},
    retry::{retry_during_outage, retry_request},
};

/// What is not in the outbox is tried this many times, and then given up.
const TRIES: u32 = 5;

pub struct Sender {
    pub engine: Engine,
    pub platform: Arc<dyn Platform>,
    pub client: PlatformClient,
    pub inbox_url: String,
    moves: RwLock<Moves>,
}

/// Chat ids, both ways.
#[derive(Default)]
struct Moves {
    to_new: HashMap<String, String>,
    to_old: HashMap<String, String>,
}

impl Sender {
    pub fn new(engine: &Engine, platform: Arc<dyn Platform>, client: PlatformClient, inbox_url: &str) -> Self {
        Self { engine: engine.clone(), platform, client, inbox_url: inbox_url.to_owned(), moves: RwLock::default() }
    }

    pub fn task_link(&self, task: TaskId) -> String {
        format!("{}/tasks/{task}", self.inbox_url)
    }

    /// Sends to where the chat is now.
    pub async fn send(&self, to: &Destination, post: &Post, nonce: &str) -> Result<SentMessage, Failure> {
        let Destination::Chat(chat) = to else { return self.platform.send(to, post, nonce).await };
        match self.platform.send(&Destination::Chat(self.current(chat)), post, nonce).await {
            Err(Failure::Moved(new)) => {
                self.record_move(chat, &new).await;
                self.platform.send(&Destination::Chat(self.current(chat)), post, nonce).await
            }
            outcome => outcome,
        }
    }

    /// Sends something that is no part of a conversation, and so has no row in the outbox.
    pub async fn send_aside(&self, to: &Destination, post: &Post) -> Result<SentMessage, Failure> {
        let nonce = format!("{:x}", rand::random::<u64>());
        retry_request(TRIES, || self.send(to, post, &nonce)).await
    }

    /// [`Self::send_aside`] for the bot's own words, however many.
    pub async fn tell(&self, to: &Destination, words: &Document, mut reply_to: Option<String>) -> Result<(), Failure> {
        for body in words.split(self.platform.markup(Look::Notice)) {
            self.send_aside(to, &Post { look: Look::Notice, reply_to: reply_to.take(), ..body.into() }).await?;
        }
        Ok(())
    }

    pub fn current(&self, chat: &Chat) -> Chat {
        Chat { id: self.moves.read().to_new.get(&chat.id).unwrap_or(&chat.id).clone(), ..chat.clone() }
    }

    /// The id that the chat had before it moved.
    pub fn former(&self, chat: &Chat) -> Option<Chat> {
        self.moves.read().to_old.get(&chat.id).map(|id| Chat { id: id.clone(), ..chat.clone() })
    }

    pub async fn load_moves(&self) -> baton_engine::Result<()> {
        let moves = retry_during_outage(|| self.client.moves()).await?;
        moves
            .iter()
            .filter(|(old, _)| old.platform == self.platform.name())
            .for_each(|(old, new)| self.note_move(old, new));
        Ok(())
    }

    pub async fn record_move(&self, old: &Chat, new: &Chat) {
        let old = Chat { thread: None, ..old.clone() };
        if retry_during_outage(|| self.client.record_move(&old, new)).await.is_ok() {
            info!("{old} has moved to {new}; the old id keeps working");
        }
        self.note_move(&old, new);
    }

    fn note_move(&self, old: &Chat, new: &Chat) {
        let mut moves = self.moves.write();
        moves.to_new.insert(old.id.clone(), new.id.clone());
        moves.to_old.insert(new.id.clone(), old.id.clone());
    }
}

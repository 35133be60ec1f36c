//! What inbound and outbound share: the platform, and its side of the engine.

use std::sync::Arc;

use baton_core::{
    chat::{Chat, Destination},
    ids::TaskId,
};
use baton_engine::{PlatformClient, outbox::SentMessage, retry_during_outage};

use crate::{
    active_chats::ActiveChats,
    document::Document,
    platform::{Failure, Look, PlatformApi, Post},
    retry::retry_request,
};

/// What is not in the outbox is tried this many times, and then given up.
const TRIES: u32 = 5;

pub struct Sender {
    pub platform: Arc<dyn PlatformApi>,
    pub client: PlatformClient,
    pub inbox_url: String,
    pub active_chats: ActiveChats,
}

impl Sender {
    pub fn task_link(&self, task: TaskId) -> String {
        format!("{}/tasks/{task}", self.inbox_url)
    }

    /// Sends to where the chat is now.
    pub async fn send(&self, to: &Destination, post: &Post, nonce: &str) -> Result<SentMessage, Failure> {
        let Destination::Chat(chat) = to else { return self.platform.send(to, post, nonce).await };
        match self.platform.send(&Destination::Chat(self.client.current(chat)), post, nonce).await {
            Err(Failure::Moved(new)) => {
                self.record_move(chat, &new).await;
                self.platform.send(&Destination::Chat(self.client.current(chat)), post, nonce).await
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

    pub async fn load_moves(&self) -> baton_engine::Result<()> {
        retry_during_outage(|| self.client.load_moves()).await
    }

    pub async fn record_move(&self, old: &Chat, new: &Chat) {
        // If it cannot be stored, the platform will say so again.
        let _ = retry_during_outage(|| self.client.record_move(old, new)).await;
    }
}

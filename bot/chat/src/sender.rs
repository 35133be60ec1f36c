//! What inbound and outbound share: the platform, and its side of the engine.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::{
    chat::{Chat, Destination, Speaker},
    ids::TaskId,
};
use baton_engine::{PlatformClient, inbound::Origin, outbox::SentMessage, retry_during_outage};
use parking_lot::Mutex;

use crate::{
    active_chats::ActiveChats,
    document::Document,
    platform::{Button, Failure, Look, PlatformApi, Post},
    pruning::make_room,
    retry::retry_request,
};

/// What is not in the outbox is tried this many times, and then given up.
const TRIES: u32 = 5;
/// How long after something was moved to private its user may be invited to the direct chat.
const INVITATION_LIFE: Duration = Duration::from_secs(600);

/// With their language.
type Invitee = (Speaker, Option<String>);

pub struct Sender {
    pub platform: Arc<dyn PlatformApi>,
    pub client: PlatformClient,
    pub inbox_url: String,
    pub active_chats: ActiveChats,
    /// By direct chat: when something was moved there, and where its user can be invited if the bot may not write.
    pub moved: Mutex<HashMap<Chat, (Instant, Option<Invitee>)>>,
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
            Err(failure @ Failure::Refused(_)) => {
                let is_recent = |(at, _): &&mut (Instant, _)| at.elapsed() < INVITATION_LIFE;
                let user = self.moved.lock().get_mut(chat).filter(is_recent).and_then(|(_, user)| user.take());
                if let Some((user, language)) = user {
                    self.invite(&user, language.as_deref()).await;
                }
                Err(failure)
            }
            outcome => outcome,
        }
    }

    /// The same act, for the user's private conversation.
    pub async fn in_private(&self, origin: &Origin) -> Result<Origin, Failure> {
        if origin.is_direct() {
            return Ok(origin.clone());
        }
        let chat = retry_request(TRIES, || self.platform.direct_chat(origin)).await?;
        Ok(origin.moved_to(chat, true))
    }

    /// The user is waiting for what is said in `private`. If the bot may not write there, they are invited where they
    /// `typed`. A press is answered with the link itself, which nobody else sees.
    pub fn expect(&self, private: &Origin, typed: Option<&Origin>) {
        let (chat, mut moved) = (&private.speaker.chat, self.moved.lock());
        self.active_chats.note(chat);
        let typed = typed.filter(|it| !it.is_direct() && it.id.bytes().all(|byte| byte.is_ascii_digit()));
        make_room(&mut moved, chat, |(at, _)| at.elapsed() < INVITATION_LIFE);
        moved.insert(
            chat.clone(),
            (Instant::now(), typed.map(|it| (it.speaker.clone(), it.chat_info.language.clone()))),
        );
    }

    /// Asks `user`, in their chat, to open the direct one.
    pub async fn invite(&self, user: &Speaker, language: Option<&str>) {
        let Some(url) = self.platform.invitation() else { return };
        let settings = self.client.settings();
        let phrases = settings.phrases.of(language);
        let name = if user.user_name.is_empty() {
            Document::default()
        } else {
            Document::default().code(&user.user_name).text(" · ")
        };
        let post = Post {
            body: name.text(&phrases.open_direct_chat),
            look: Look::Notice,
            buttons: vec![vec![Button::Link { label: phrases.button_open_chat.clone(), url }]],
            ..Post::default()
        };
        let to = Destination::Chat(user.chat.clone());
        // What it is about waits under Problems either way.
        let _ = retry_request(TRIES, || self.platform.send(&to, &post, "")).await;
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

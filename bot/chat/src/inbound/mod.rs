//! Where everything that people do arrives, from any platform, and is handed to the engine.
//!
//! Each call returns once what it was given is committed, so a platform may then confirm it.

mod commands;
mod guided_forms;
mod joins;
mod menu;
mod messages;
mod placing;
mod presses;
mod targets;

use std::{sync::Arc, time::Duration};

use baton_core::{
    Phrases, Settings,
    chat::{Account, Chat, Destination, Speaker},
};
use baton_engine::{
    Client, Error, PlatformClient,
    inbound::{Origin, Router},
};
use chrono::Utc;
use tokio::sync::watch;
use tracing::{debug, error};

pub use self::{
    commands::Arguments,
    presses::{Form, Reaction},
};
use crate::{
    document::Document,
    rate_limit::{Rate, RateLimiter},
    sender::Sender,
    status::AdapterState,
};

/// Answers that the engine does not count, such as `/help`, cannot be made to flood a chat either.
const ASIDES: Rate = Rate(20, Duration::from_secs(60));

pub struct InboundHandler {
    sender: Arc<Sender>,
    state: watch::Sender<AdapterState>,
    forms: guided_forms::OpenForms,
    router: Router,
    asides: RateLimiter<Account>,
    refused_answers: placing::RefusedAnswers,
    copying: targets::Copying,
}

/// The phrases as they were when asked for.
pub struct CurrentPhrases(Arc<Settings>, Option<String>);

impl std::ops::Deref for CurrentPhrases {
    type Target = Phrases;

    fn deref(&self) -> &Phrases {
        self.0.phrases.of(self.1.as_deref())
    }
}

impl InboundHandler {
    pub async fn open(sender: Arc<Sender>, state: watch::Sender<AdapterState>) -> baton_engine::Result<Self> {
        Ok(Self {
            forms: guided_forms::OpenForms::load(&sender.client).await?,
            router: Router::new(sender.client.clone()),
            sender,
            state,
            asides: RateLimiter::default(),
            refused_answers: Default::default(),
            copying: Default::default(),
        })
    }

    pub fn set_connected(&self, connected: bool) {
        let now = if connected { AdapterState::Connected } else { AdapterState::Connecting };
        self.state.send_if_modified(|state| std::mem::replace(state, now) != *state);
    }

    pub fn client(&self) -> &PlatformClient {
        &self.sender.client
    }

    pub fn phrases(&self, origin: &Origin) -> CurrentPhrases {
        self.phrases_in(origin.chat_info.language.as_deref())
    }

    pub fn phrases_in(&self, language: Option<&str>) -> CurrentPhrases {
        CurrentPhrases(self.client().settings(), language.map(str::to_owned))
    }

    /// This platform's chats in which a pipeline takes every message.
    pub fn listed_chats(&self) -> Vec<Chat> {
        self.client()
            .catalog()
            .listed_chats()
            .filter(|chat| chat.platform == self.sender.platform.name())
            .cloned()
            .collect()
    }

    pub fn is_listed(&self, chat: &Chat) -> bool {
        self.router.is_listed(chat)
    }

    pub async fn chat_moved(&self, old: &Chat, new: &Chat) {
        self.sender.record_move(old, new).await;
    }

    pub async fn member_left(&self, user: &Account, server: &str) {
        if self.client().catalog().has_tickets()
            && let Err(error) = self.router.member_left(user, server).await
        {
            error!("cannot close the tickets of a member who has left: {error}");
        }
    }

    pub async fn thread_deleted(&self, thread: &Chat) {
        if let Err(error) = self.router.thread_deleted(thread).await {
            error!("cannot move the ticket of a deleted thread: {error}");
        }
    }

    pub fn refuse_anonymous(&self, chat: Chat, message: String) {
        let speaker = Speaker { user_id: chat.id.clone(), user_name: String::new(), chat };
        let origin = Origin::new(speaker, message, Utc::now(), Default::default());
        self.answer(&origin, Document::markdown(&self.phrases(&origin).anonymous));
    }

    /// The engine as the person behind `origin` may use it.
    fn client_of(&self, origin: &Origin) -> Client {
        self.client().client(origin.actor())
    }

    fn may_answer(&self, origin: &Origin) -> bool {
        !self.is_blocked(origin) && self.asides.try_turn(&origin.speaker.account(), ASIDES)
    }

    fn is_blocked(&self, origin: &Origin) -> bool {
        self.client().directory().blocked.contains(&origin.speaker.account())
    }

    /// Replies in the chat, without waiting for its turn there.
    fn answer(&self, origin: &Origin, words: Document) {
        if !self.may_answer(origin) {
            return;
        }
        let (sender, to) = (self.sender.clone(), Destination::Chat(origin.speaker.chat.clone()));
        let reply_to = (!origin.is_direct()).then(|| origin.id.clone());
        tokio::spawn(async move {
            if let Err(failure) = sender.tell(&to, &words, reply_to).await {
                debug!(%to, "an answer was not delivered: {failure}");
            }
        });
    }

    /// A person's mistake is put to them as it is, and ours is logged.
    fn explain(&self, origin: &Origin, error: Error) -> String {
        if let Error::Refused(refusal) = error {
            return refusal.say(&self.phrases(origin));
        }
        error!("something done in chat could not be handled: {error}");
        self.phrases(origin).failed.clone()
    }
}

//! Where everything that people do arrives, from any platform, and is handed to the engine.
//!
//! Each call returns once what it was given is committed, so a platform may then confirm it.

mod attachments;
mod commands;
mod guided_forms;
mod menu;
mod message;
mod messages;
mod parts;
mod presses;

use std::{sync::Arc, time::Duration};

use baton_core::{
    Phrases, Settings,
    chat::{Account, Chat, Content, Destination, Inbound, Speaker},
    people::Actor,
};
use baton_engine::{Engine, Error, outbox::PlatformClient};
use chrono::{DateTime, Utc};
use tokio::sync::{Semaphore, watch};
use tracing::{debug, error};

pub use self::{
    attachments::RemoteFile,
    commands::Arguments,
    message::{Body, InboundMessage, Part, Replied, Unreadable, moment},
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
    downloads: Semaphore,
    asides: RateLimiter<Account>,
    parts: parts::RecentParts,
}

/// Who did something, where and when.
#[derive(Clone)]
pub struct Origin {
    pub speaker: Speaker,
    /// The platform's id of the message or press.
    pub id: String,
    pub sent_at: DateTime<Utc>,
    pub is_direct: bool,
    /// Their roles on the platform, if those came with it.
    pub roles: Option<Vec<String>>,
}

/// The phrases as they were when asked for.
pub struct CurrentPhrases(Arc<Settings>);

impl std::ops::Deref for CurrentPhrases {
    type Target = Phrases;

    fn deref(&self) -> &Phrases {
        &self.0.phrases
    }
}

impl Origin {
    fn actor(&self) -> Actor {
        Actor::account(self.speaker.account(), self.speaker.user_name.clone(), self.roles.clone())
    }

    /// Unique across chats, since a message's id may not be.
    fn once(&self) -> String {
        format!("{} {}", self.speaker.chat, self.id)
    }
}

impl InboundHandler {
    pub async fn open(sender: Arc<Sender>, state: watch::Sender<AdapterState>) -> baton_engine::Result<Self> {
        Ok(Self {
            forms: guided_forms::OpenForms::load(&sender.client).await?,
            sender,
            state,
            downloads: Semaphore::new(attachments::AT_ONCE),
            asides: RateLimiter::default(),
            parts: parts::RecentParts::default(),
        })
    }

    pub fn set_connected(&self, connected: bool) {
        let now = if connected { AdapterState::Connected } else { AdapterState::Connecting };
        self.state.send_if_modified(|state| std::mem::replace(state, now) != *state);
    }

    pub fn client(&self) -> &PlatformClient {
        &self.sender.client
    }

    pub fn phrases(&self) -> CurrentPhrases {
        CurrentPhrases(self.engine().settings())
    }

    /// This platform's chats in which a pipeline hears every message.
    pub fn listed_chats(&self) -> Vec<Chat> {
        self.engine()
            .catalog()
            .listed_chats()
            .filter(|chat| chat.platform == self.sender.platform.name())
            .cloned()
            .collect()
    }

    pub fn is_listed(&self, chat: &Chat) -> bool {
        self.engine().catalog().listed_chats().any(|listed| listed.covers(chat))
    }

    pub async fn chat_moved(&self, old: &Chat, new: &Chat) {
        self.sender.record_move(old, new).await;
    }

    pub fn refuse_anonymous(&self, chat: Chat, message: String) {
        let speaker = Speaker { user_id: chat.id.clone(), user_name: String::new(), chat };
        let origin = Origin { speaker, id: message, sent_at: Utc::now(), is_direct: false, roles: None };
        self.answer(&origin, Document::markdown(&self.phrases().anonymous));
    }

    fn engine(&self) -> &Engine {
        &self.sender.engine
    }

    /// What the engine is told. A chat that has moved keeps its old id, and so its conversations,
    /// unless a pipeline lists the new one.
    fn inbound(&self, origin: &Origin, content: Content) -> Inbound {
        let chat = &origin.speaker.chat;
        let (speaker, id) = match self.sender.former(chat).filter(|_| !self.is_listed(chat)) {
            Some(chat) => (Speaker { chat, ..origin.speaker.clone() }, origin.once()),
            None => (origin.speaker.clone(), origin.id.clone()),
        };
        Inbound {
            speaker,
            id,
            sent_at: origin.sent_at,
            platform_roles: origin.roles.clone().unwrap_or_default(),
            content,
        }
    }

    /// Asks for the user's roles on the platform, if they did not come along and an `allow` list may need them.
    async fn fetch_roles(&self, origin: &Origin, inbound: &mut Inbound) {
        let (catalog, directory) = (self.engine().catalog(), self.engine().directory());
        let mut allowed = catalog.triggers().flat_map(|(_, trigger)| trigger.allow());
        if origin.roles.is_none() && allowed.any(|role| directory.discord_roles(role).next().is_some()) {
            inbound.platform_roles =
                self.sender.platform.roles_of(&origin.speaker.account(), directory.configured_roles()).await;
        }
    }

    fn may_answer(&self, origin: &Origin) -> bool {
        self.asides.try_turn(&origin.speaker.account(), ASIDES)
    }

    /// Replies in the chat, without waiting for its turn there.
    fn answer(&self, origin: &Origin, words: Document) {
        if !self.may_answer(origin) {
            return;
        }
        let (sender, to) = (self.sender.clone(), Destination::Chat(origin.speaker.chat.clone()));
        let reply_to = (!origin.is_direct).then(|| origin.id.clone());
        tokio::spawn(async move {
            if let Err(failure) = sender.tell(&to, &words, reply_to).await {
                debug!(%to, "an answer was not delivered: {failure}");
            }
        });
    }

    /// A person's mistake is put to them as it is, and ours is logged.
    fn explain(&self, error: Error) -> String {
        if let Error::Refused(refusal) = error {
            return refusal.to_string();
        }
        error!("something done in chat could not be handled: {error}");
        self.phrases().failed.clone()
    }
}

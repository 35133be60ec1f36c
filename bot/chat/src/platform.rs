//! What a chat platform must do. A new platform is one module that implements [`Platform`].

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use baton_core::{
    chat::{self, Account, Chat, Destination},
    people::{Member, Roles},
    slash_commands::SlashCommand,
};
use baton_engine::outbox::SentMessage;
use chrono::{DateTime, Utc};
use url::Url;

use crate::{
    doctor::{Finding, Needs},
    document::{Document, Markup},
    inbound::{InboundHandler, RemoteFile},
};

#[async_trait]
pub trait Platform: Send + Sync {
    fn name(&self) -> chat::Platform;
    fn markup(&self, look: Look) -> &dyn Markup;
    /// How a [`SentMessage`] names this chat.
    fn as_sent_to(&self, chat: &Chat) -> Chat {
        chat.clone()
    }
    /// A moment as this platform's readers like it.
    fn time(&self, at: DateTime<Utc>) -> String;
    /// How often a typing indicator must be renewed.
    fn typing_interval(&self) -> Duration;
    /// The least time between two edits of a streamed answer.
    fn draft_interval(&self, chat: &Chat) -> Duration;

    /// Hands what people do to `desk`, and ends only on a fault that needs a person, saying what to change.
    async fn listen(self: Arc<Self>, handler: Arc<InboundHandler>) -> String;
    /// Replaces the commands that the platform's menu shows.
    async fn set_commands(&self, commands: &[SlashCommand]) -> Result<(), Failure>;
    async fn download(&self, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, Failure>;
    /// The platform's own roles that `account` holds now, where `roles` have their channels. A failed fetch gives none.
    async fn roles_of(&self, _account: &Account, _roles: &Roles) -> Vec<String> {
        Vec::new()
    }
    /// Whether `account` can read `chat` now.
    async fn can_read(&self, chat: &Chat, account: &Account) -> Result<bool, Failure>;
    /// Tries the token and each of these chats, for `baton doctor`.
    async fn check(&self, needs: &Needs) -> Vec<Finding>;

    /// Sends that share a `nonce` make one message, where the platform can tell.
    async fn send(&self, to: &Destination, post: &Post, nonce: &str) -> Result<SentMessage, Failure>;
    async fn edit(&self, sent: &SentMessage, post: &Post) -> Result<(), Failure>;
    async fn delete(&self, sent: &SentMessage) -> Result<(), Failure>;
    async fn typing(&self, chat: &Chat) -> Result<(), Failure>;
}

/// One message, whose body fits the platform.
#[derive(Clone, Debug, Default)]
pub struct Post {
    pub body: Document,
    pub look: Look,
    /// In groups, each of which starts a new row.
    pub buttons: Vec<Vec<Button>>,
    /// The message that this one answers. Direct chats do without.
    pub reply_to: Option<String>,
    /// The only people and roles that may be notified.
    pub pings: Vec<Member>,
    /// It makes no sound on anybody's phone.
    pub is_silent: bool,
}

impl From<Document> for Post {
    fn from(body: Document) -> Self {
        Self { body, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Look {
    #[default]
    Reply,
    /// The bot's own words, whose links get no preview.
    Notice,
    Card(Tone),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Open,
    Good,
    Bad,
    Neutral,
}

#[derive(Clone, Debug)]
pub enum Button {
    Press { label: String, data: String, tone: Tone },
    Link { label: String, url: Url },
}

/// Why a request had no effect, in words with no token and no message text in them.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the platform asked for a pause")]
    Wait(Duration),
    /// Trying again may work.
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Refused(String),
    #[error("the platform refuses the bot's token")]
    BadToken,
    #[error("the message was deleted")]
    Gone,
    #[error("the chat has moved to {0}")]
    Moved(Chat),
}

//! The requests that the shared layer makes of a chat platform.

use std::time::Duration;

use async_trait::async_trait;
use baton_core::{
    chat::{self, Account, Chat, Destination},
    people::Member,
    slash_commands::SlashCommand,
};
use baton_engine::{inbound::RemoteFile, outbox::SentMessage};
use chrono::{DateTime, Utc};
use url::Url;

use crate::document::{Document, Markup};

#[async_trait]
pub trait PlatformApi: Send + Sync {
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

    /// Replaces the commands that the platform's menu shows.
    async fn set_commands(&self, commands: &[SlashCommand]) -> Result<(), Failure>;
    async fn download(&self, file: &RemoteFile, limit: usize) -> Result<Vec<u8>, Failure>;
    /// Whether `account` can read `chat` now.
    async fn can_read(&self, chat: &Chat, account: &Account) -> Result<bool, Failure>;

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

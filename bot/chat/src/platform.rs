//! The requests that the shared layer makes of a chat platform.

use std::time::Duration;

use async_trait::async_trait;
use baton_core::{
    chat::{self, Account, Action, Chat, Destination},
    people::Member,
    slash_commands::SlashCommand,
};
use baton_engine::{
    inbound::{Origin, RemoteFile},
    outbox::SentMessage,
};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use url::Url;

use crate::{
    document::{Document, Markup},
    rate_limit::Rate,
};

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
    /// What is so already counts as done. A refusal says what to mend.
    async fn act(&self, action: &Action) -> Result<(), Failure>;
    /// The user's direct chat, for something that they have just done elsewhere.
    async fn direct_chat(&self, origin: &Origin) -> Result<Chat, Failure>;

    /// How fast newcomers may be greeted in one chat, which leaves room there for replies.
    fn greeting_rate(&self) -> Option<Rate>;

    /// The link that opens the direct chat, on a platform where a bot cannot write first. It sends `/start` [`OPEN`].
    fn invitation(&self) -> Option<Url> {
        None
    }

    fn threads(&self) -> Option<&dyn Threads> {
        None
    }

    /// Whether `account` can read `chat` now.
    async fn can_read(&self, chat: &Chat, account: &Account) -> Result<bool, Failure>;

    /// Sends that share a `nonce` make one message, where the platform can tell.
    async fn send(&self, to: &Destination, post: &Post, nonce: &str) -> Result<SentMessage, Failure>;
    async fn edit(&self, sent: &SentMessage, post: &Post) -> Result<(), Failure>;
    async fn delete(&self, sent: &SentMessage) -> Result<(), Failure>;
    async fn typing(&self, chat: &Chat) -> Result<(), Failure>;
}

/// It grants nothing, so a link that is passed on shows its new holder only what is their own.
pub const OPEN: &str = "open";

/// For a platform that has them. Each of these is safe to repeat.
#[async_trait]
pub trait Threads: Send + Sync {
    async fn can_be_private_in(&self, chat: &Chat) -> Result<bool, Failure>;

    /// The private thread of this name, which is opened unless it is there.
    async fn open_private(&self, channel: &Chat, name: &str) -> Result<Chat, Failure>;

    /// The thread on a message, and whether it has only now been opened. `None` where a message can have none.
    async fn open_on(&self, message: &SentMessage, name: &str) -> Result<Option<(Chat, bool)>, Failure>;

    async fn add_member(&self, thread: &Chat, account: &Account) -> Result<(), Failure>;

    async fn set_locked(&self, thread: &Chat, is_locked: bool) -> Result<(), Failure>;

    /// Shows `post` to the user alone, where they last pressed or gave a command, if that is still possible.
    async fn tell_in_place(&self, account: &Account, post: &Post);
}

#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    pub media_type: String,
    pub bytes: Bytes,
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
    /// A post with a file has no body.
    pub file: Option<File>,
    /// Added where the user cannot answer by typing.
    pub answer_button: Option<Button>,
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
    #[error("the thread was deleted")]
    ThreadGone,
    #[error("the chat has moved to {0}")]
    Moved(Chat),
}

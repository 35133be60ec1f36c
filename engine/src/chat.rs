//! Where people talk, and what they say, in terms that hold for every platform.

use std::{fmt, str::FromStr};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    ids::{self, ConversationId, RunId},
    names::{named_enum, serde_as_text},
};

named_enum! {
    pub enum Platform {
        Discord = "discord",
        Telegram = "telegram",
        /// The inbox's "Try it" chat, `baton run` and `baton test`. Nothing is delivered: they read the transcript.
        Web = "web",
    }
}

/// `platform:id`, where a real platform's ids are numbers.
fn split_address(text: &str) -> Result<(Platform, &str), String> {
    let fault = || format!("`{text}` is not an address; write `discord:ID` or `telegram:ID`, with the numeric id");
    let (platform, id) = text.trim().split_once(':').ok_or_else(fault)?;
    let platform = platform.parse().map_err(|_| fault())?;
    let valid = |part: &str| match platform {
        Platform::Discord => part.parse::<std::num::NonZeroU64>().is_ok(),
        Platform::Telegram => part.parse::<i64>().is_ok(),
        Platform::Web => !part.is_empty(),
    };
    if id.splitn(2, '/').all(valid) { Ok((platform, id)) } else { Err(fault()) }
}

/// A user of a platform, written `telegram:1001`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Account {
    pub platform: Platform,
    pub id: String,
}

impl fmt::Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.platform, self.id)
    }
}

impl FromStr for Account {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        split_address(text).map(|(platform, id)| Self { platform, id: id.to_owned() })
    }
}

/// A channel, group or private chat, written `discord:4004`; or a thread or topic in it, `telegram:-1005/17`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Chat {
    pub platform: Platform,
    pub id: String,
    pub thread: Option<String>,
}

impl Chat {
    /// Whether naming this chat in a list also names `other`.
    pub fn covers(&self, other: &Chat) -> bool {
        // A Discord thread has a channel id of its own, by which people name it.
        let names_thread = self.platform == Platform::Discord && other.thread.as_ref() == Some(&self.id);
        let same_place = self.id == other.id && (self.thread.is_none() || self.thread == other.thread);
        self.platform == other.platform && (same_place || names_thread)
    }
}

impl fmt::Display for Chat {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.platform, self.id)?;
        self.thread.iter().try_for_each(|thread| write!(formatter, "/{thread}"))
    }
}

impl FromStr for Chat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (platform, place) = split_address(text)?;
        let (id, thread) = place.split_once('/').map_or((place, None), |(id, thread)| (id, Some(thread.to_owned())));
        Ok(Self { platform, id: id.to_owned(), thread })
    }
}

/// Where something is sent: a chat, or a user's direct messages (`@discord:2002`).
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Destination {
    Chat(Chat),
    Direct(Account),
}

impl Destination {
    pub fn platform(&self) -> Platform {
        match self {
            Self::Chat(chat) => chat.platform,
            Self::Direct(account) => account.platform,
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Chat(chat) => chat.fmt(formatter),
            Self::Direct(account) => write!(formatter, "@{account}"),
        }
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix('@') {
            Some(account) => account.parse().map(Self::Direct),
            None => text.parse().map(Self::Chat),
        }
    }
}

serde_as_text!(Account);
serde_as_text!(Chat);
serde_as_text!(Destination);

/// One user in one chat or thread: the two ends of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct Speaker {
    pub chat: Chat,
    pub user_id: String,
    pub user_name: String,
}

impl Speaker {
    pub fn account(&self) -> Account {
        Account { platform: self.chat.platform, id: self.user_id.clone() }
    }

    pub fn conversation(&self) -> ConversationId {
        ConversationId(ids::derive(&["conversation", &self.chat.to_string(), &self.user_id]))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Attachment {
    pub id: Uuid,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    /// Why there is no copy of it, if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
}

/// The message that a user's message answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepliedTo {
    pub text: String,
    /// Its place in this conversation, if the bot sent it here.
    pub seq: Option<i64>,
}

/// What a user wrote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Utterance {
    pub text: String,
    /// A direct message, a mention or a reply to the bot.
    pub addressed: bool,
    pub replied_to: Option<RepliedTo>,
    pub attachments: Vec<Attachment>,
    /// Part of an album, whose other parts are on their way.
    pub in_album: bool,
}

/// A slash command.
#[derive(Clone, Debug)]
pub enum UserCommand {
    Status,
    Cancel,
    New,
    Human,
    /// A pipeline's `command` trigger. Required fields that are missing are refused by name.
    Pipeline {
        name: String,
        entries: crate::pipeline::Entries,
    },
}

#[derive(Clone, Debug)]
pub enum Content {
    Message(Utterance),
    /// With `private`, the answer is only returned; otherwise it is also sent to the chat.
    Command {
        command: UserCommand,
        private: bool,
    },
    /// A press on option `index` of the question that is message `seq`.
    Choice {
        run: RunId,
        seq: i64,
        index: usize,
    },
}

/// Anything that a user does in a conversation.
#[derive(Clone, Debug)]
pub struct Incoming {
    pub speaker: Speaker,
    /// The platform's id of the message or press. What arrives twice is handled once.
    pub id: String,
    /// The platform's time, so that a backlog is not mistaken for a flood.
    pub sent_at: DateTime<Utc>,
    /// The user's Discord role ids, for `allow` lists.
    pub platform_roles: Vec<String>,
    pub content: Content,
}

/// What became of an [`Incoming`].
#[derive(Clone, Debug, PartialEq)]
pub enum Received {
    Stored,
    /// It was handled before.
    Repeated,
    /// Not meant for the bot, or over the user's limit.
    Ignored,
    /// What to tell the user about their command, or about a button that no longer works.
    Answered(String),
}

named_enum! {
    pub enum Author {
        User = "user",
        Bot = "bot",
        Staff = "staff",
        /// One of the bot's fixed phrases. Models and `messages` do not see these.
        Notice = "notice",
        /// Sent by a `send` node to another chat.
        Elsewhere = "elsewhere",
    }
}

/// A row of a conversation's transcript.
#[derive(Clone, Debug, PartialEq, Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Message {
    pub conversation_id: ConversationId,
    pub seq: i64,
    pub at: DateTime<Utc>,
    pub author: Author,
    /// The member of staff who wrote it, or the chat that it went to.
    pub name: Option<String>,
    pub run_id: Option<RunId>,
    pub text: String,
    #[sqlx(json)]
    pub attachments: Vec<Attachment>,
}

//! What a user does, as an adapter hands it in.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Attachment, Chat, ChatInfo, SharedThread, Speaker, TargetMessage};
use crate::{
    field::Entries,
    ids::{ConversationId, RunId},
};

/// The message that a user's message answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepliedTo {
    pub text: String,
    /// Its place in this conversation, if the bot sent it here.
    pub seq: Option<i64>,
}

/// What tells a later edit of a message from a repeat of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// The platform's id of the message.
    pub id: String,
    /// Of its content.
    pub digest: u32,
}

/// What a user wrote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserMessage {
    pub text: String,
    /// A direct message, a mention or a reply to the bot.
    pub addressed: bool,
    /// A mention that is no reply. Staff who write so in a thread are asking the bot, and not taking over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub calls_bot: bool,
    pub replied_to: Option<RepliedTo>,
    /// Who wrote that message, so that erasing them reaches the quotation.
    pub replied_to_account: Option<String>,
    /// A copy of that message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Box<TargetMessage>>,
    pub attachments: Vec<Attachment>,
    /// Further parts may be on their way: of an album, or of a text that the user's app has split.
    #[serde(rename = "in_album")]
    pub is_partial: bool,
    /// It was split for length alone, perhaps within a word.
    pub ends_mid_line: bool,
    pub version: Option<Version>,
    /// It is the new content of a message that was sent before.
    pub is_edit: bool,
}

/// A slash command.
#[derive(Clone, Debug)]
pub enum UserCommand {
    Status,
    Cancel,
    New,
    Human,
    Close,
    /// A pipeline's trigger, by its id. Required fields that are missing are refused by name.
    Pipeline {
        name: String,
        entries: Entries,
        target: Option<Box<TargetMessage>>,
    },
}

#[derive(Clone, Debug)]
pub enum Content {
    Message(UserMessage),
    /// With `private`, the answer is only returned; otherwise it is also sent to the chat.
    Command {
        command: UserCommand,
        private: bool,
    },
    /// From a test chat, where no platform shows the `line` that was typed, so the transcript does.
    TypedCommand {
        command: UserCommand,
        line: String,
    },
    /// From a test chat too: a `line` that is for no run, such as `/help`, and what was answered. No model sees either.
    Aside {
        line: String,
        answer: String,
    },
    /// A press on option `index` of the question that is message `seq`.
    Choice {
        run: RunId,
        seq: i64,
        index: usize,
    },
    /// A press on 👍 or 👎 under message `seq`.
    Rating {
        seq: i64,
        is_good: bool,
    },
}

/// Anything that a user does in a conversation.
#[derive(Clone, Debug)]
pub struct Inbound {
    pub speaker: Speaker,
    /// The platform's id of the message or press. What arrives twice is handled once.
    pub id: String,
    /// The platform's time, so that a backlog is not mistaken for a flood.
    pub sent_at: DateTime<Utc>,
    /// The user's Discord role ids, for `allow` lists.
    pub platform_roles: Vec<String>,
    pub content: Content,
    pub chat_info: ChatInfo,
    pub routing: Routing,
}

/// How something has come to a conversation, if not by being said in its speaker's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Routing {
    pub conversation: Option<ConversationId>,
    /// Where it was said, if its trigger's `place` has moved it.
    pub began_in: Option<Chat>,
    /// The conversation becomes such a thread.
    pub opens: Option<SharedThread>,
}

impl Inbound {
    pub fn new(speaker: Speaker, id: String, sent_at: DateTime<Utc>, content: Content) -> Self {
        let (platform_roles, chat_info, routing) = Default::default();
        Self { speaker, id, sent_at, platform_roles, content, chat_info, routing }
    }

    pub fn conversation(&self) -> ConversationId {
        self.routing.conversation.unwrap_or_else(|| self.speaker.conversation())
    }
}

/// What became of an [`Inbound`].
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

//! Where a conversation takes place, and so who can read it.

use serde::{Deserialize, Serialize};

use super::{Platform, Speaker};
use crate::named_enum;

named_enum! {
    /// Where the run that a trigger starts talks.
    pub enum Place {
        /// The chat where it began.
        Here = "here",
        /// Where only the user sees it.
        Private = "private",
        /// A new thread. From a command or a button, that is a ticket.
        Thread = "thread",
    }
}

/// What a platform says of where and how something was done. A run keeps it as JSON, so its names are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChatInfo {
    #[serde(skip)]
    pub is_direct: bool,
    /// As people write it: `#support`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What its members belong to: a Discord server, or a Telegram group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    /// That of the user's app, such as `pt-BR`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

/// A thread that is one conversation, whoever writes there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SharedThread {
    Public,
    /// Until it has been opened, the conversation's chat is the channel that it will be in. Where there can be no
    /// thread, a ticket is a conversation of its own in the direct chat.
    Ticket,
}

/// Stored as JSON, so its names are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_direct: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<SharedThread>,
    /// It goes on in the user's direct messages, in place of its chat.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_diverted: bool,
}

named_enum! {
    /// Who reads what is said to the user.
    pub enum Readers {
        User = "user",
        /// The members of the ticket's private thread.
        Ticket = "ticket",
        /// Everybody in the chat.
        Everybody = "everybody",
    }
}

impl Placement {
    pub fn readers(&self, user: &Speaker) -> Readers {
        let is_direct = self.is_direct || user.chat.id == user.user_id || user.chat.platform == Platform::Web;
        match self.thread {
            _ if is_direct || self.is_diverted => Readers::User,
            Some(SharedThread::Ticket) => Readers::Ticket,
            Some(SharedThread::Public) | None => Readers::Everybody,
        }
    }

    pub fn is_ticket(&self) -> bool {
        self.thread == Some(SharedThread::Ticket)
    }

    pub fn is_ticket_thread(&self) -> bool {
        self.is_ticket() && !self.is_direct
    }

    /// It takes place in the direct chat, beside the user's own conversation there.
    pub fn shares_direct_chat(&self) -> bool {
        self.is_diverted || (self.is_ticket() && self.is_direct)
    }
}

//! Platforms, and the accounts and chats on them.

use std::{fmt, str::FromStr};

use super::Platform;
use crate::{
    ids::{self, ConversationId},
    names::serde_as_text,
};

/// `platform:id`, where a real platform's ids are numbers.
fn split_address(text: &str) -> Result<(Platform, &str), String> {
    let fault = || format!("`{text}` is not an address; write {}, with the numeric id", Platform::address_forms(false));
    let (platform, id) = text.trim().split_once(':').ok_or_else(fault)?;
    let platform: Platform = platform.parse().map_err(|_| fault())?;
    if id.splitn(2, '/').all(platform.rules().is_id) { Ok((platform, id)) } else { Err(fault()) }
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
    /// The channel or group that it is, or is a thread of.
    pub fn parent(&self) -> Self {
        Self { thread: None, ..self.clone() }
    }

    /// The address that opens it in the platform's app.
    pub fn link(&self, server: Option<&str>) -> Option<String> {
        Some(format!("{}/{}/{}", self.platform.rules().links?, server?, self.thread.as_ref().unwrap_or(&self.id)))
    }

    /// The id by which the platform finds a message in it.
    pub fn id_for_messages(&self) -> &str {
        self.thread.as_ref().filter(|_| self.platform.rules().threads_are_chats).unwrap_or(&self.id)
    }

    pub fn link_to_message(&self, server: Option<&str>, message: &str) -> Option<String> {
        let chat = self.link(server).or_else(|| (self.platform.rules().link_for_messages)(&self.id))?;
        Some(format!("{chat}/{message}"))
    }

    /// Whether naming this chat in a list also names `other`.
    pub fn covers(&self, other: &Chat) -> bool {
        let names_thread = self.platform.rules().threads_are_chats && other.thread.as_ref() == Some(&self.id);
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

impl TryFrom<String> for Chat {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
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
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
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

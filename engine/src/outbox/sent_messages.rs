//! Which of a platform's messages show what.

use std::{fmt, str::FromStr};

use baton_core::{
    chat::{Chat, Destination},
    ids::{CallId, ConversationId, TaskId},
};
use serde::{Deserialize, Serialize};

use crate::{error::Result, platforms, runtime::PlatformClient};

/// One of a platform's messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SentMessage {
    pub chat: Chat,
    pub id: String,
}

/// What a platform's message shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Message(i64),
    Card(TaskId),
    /// With the id of its row in the outbox.
    Notice(TaskId, i64),
    Draft(CallId),
    /// A message of a live chat, under its card.
    Relay(TaskId, i64),
    Panel(ConversationId),
}

/// All the messages that now show a subject in one destination.
#[derive(Clone, Debug)]
pub struct SentParts {
    pub conversation: ConversationId,
    pub subject: Subject,
    pub destination: Destination,
    pub parts: Vec<SentMessage>,
    pub drawn: Option<String>,
}

impl PlatformClient {
    /// What the bot's message with this id shows.
    pub async fn subject_of(&self, chat: &Chat, message: &str) -> Result<Option<(ConversationId, Subject)>> {
        let found = platforms::state_sql::subject_of(self.db(), &chat.to_string(), message).await?;
        Ok(found.and_then(|(conversation, subject)| Some((conversation, subject.parse().ok()?))))
    }
}

impl Subject {
    pub fn task(self) -> Option<TaskId> {
        match self {
            Self::Card(task) | Self::Notice(task, _) | Self::Relay(task, _) => Some(task),
            Self::Message(_) | Self::Draft(_) | Self::Panel(_) => None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Message(seq) => write!(formatter, "message {seq}"),
            Self::Card(task) => write!(formatter, "card {task}"),
            Self::Notice(task, row) => write!(formatter, "notice {task} {row}"),
            Self::Relay(task, seq) => write!(formatter, "relay {task} {seq}"),
            Self::Panel(id) => write!(formatter, "panel {id}"),
            Self::Draft(call) => write!(formatter, "draft {call}"),
        }
    }
}

impl FromStr for Subject {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.split(' ').collect::<Vec<_>>()[..] {
            ["message", seq] => seq.parse().map(Self::Message).map_err(drop),
            ["card", task] => task.parse().map(Self::Card).map_err(drop),
            ["notice", task, row] => Ok(Self::Notice(task.parse().map_err(drop)?, row.parse().map_err(drop)?)),
            ["relay", task, seq] => Ok(Self::Relay(task.parse().map_err(drop)?, seq.parse().map_err(drop)?)),
            ["panel", id] => id.parse().map(Self::Panel).map_err(drop),
            ["draft", call] => call.parse().map(Self::Draft).map_err(drop),
            _ => Err(()),
        }
    }
}

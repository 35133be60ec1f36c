//! What a commit leaves for the chat platforms to deliver. These are stored, so their names are fixed.

use serde::{Deserialize, Serialize};

use super::Account;
use crate::ids::{CallId, ConversationId, RunId, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outbound {
    Message(OutboundMessage),
    /// The question that is message `seq` no longer waits: take its buttons away.
    CloseQuestion {
        conversation: ConversationId,
        seq: i64,
    },
    /// Draw the task as it is now: post its card here, or redraw the one that is here.
    Card {
        task: TaskId,
    },
    TaskNotice {
        task: TaskId,
        notice: TaskNotice,
    },
    /// Deletes a streamed draft, unless a message ahead in the queue has taken its place.
    DiscardDraft(CallId),
    /// Show message `seq` of a live chat under the task's card.
    Relay {
        task: TaskId,
        seq: i64,
    },
    Thread(ThreadChange),
    /// Draw this chat's panel as it is now. The id is what its `shown` row is filed under.
    Panel(ConversationId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadChange {
    /// A private thread in this channel. No other has its name.
    Open {
        name: String,
        owner: Account,
        server: Option<String>,
    },
    Add(Account),
    Lock,
    Unlock,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutboundMessage {
    /// With `seq`, the row of `messages` that holds the text.
    pub conversation: ConversationId,
    pub seq: i64,
    /// It is a question, with a button for each label, which answers with `Content::Choice`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<Options>,
    /// The earlier message of the conversation to edit, in place of sending a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<i64>,
    /// The streamed draft of which this is the final word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<CallId>,
    /// It has 👍 and 👎 under it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub feedback: bool,
    /// The messages after the first number and up to the second go with it, as a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<(i64, i64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub run: RunId,
    pub labels: Vec<String>,
}

/// Something to tell staff about a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskNotice {
    /// A reply from staff has not reached the user.
    Undelivered,
    Reminder,
    Escalated,
    Mentioned {
        by: String,
        comment: String,
    },
    Assigned {
        by: String,
    },
    /// For admins: too few people can decide it. Shows nothing of the task but a link.
    Stranded {
        roles: Vec<String>,
    },
    /// For a channel that an excluded person may read. Shows nothing of the task but a link.
    Private,
    /// The user has edited a message. Shows nothing but a link, since a pipeline chooses what a channel may read.
    Edited,
}

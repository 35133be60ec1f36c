//! What has been said in a conversation, as it is stored.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    ids::{ConversationId, RunId},
    names::named_enum,
};

named_enum! {
    pub enum Author {
        User = "user",
        Bot = "bot",
        Staff = "staff",
        /// One of the bot's fixed phrases. Models and `messages` do not see these.
        Notice = "notice",
        /// A command that was typed in a test chat. Models and `messages` do not see these either.
        Command = "command",
        /// Sent by a `send` node to another chat.
        Elsewhere = "elsewhere",
    }
}

impl Author {
    /// Whether models and `messages` see what they write.
    pub(crate) fn is_in_history(self) -> bool {
        matches!(self, Self::User | Self::Bot | Self::Staff)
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

//! The message that a user acted on or replied to, as a copy that outlives the original.

use serde::{Deserialize, Serialize};

use super::Attachment;

/// It is `context_info.target`, and stored as JSON, so its names are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetMessage {
    /// None for a message from a channel, an anonymous admin or a webhook.
    pub user_id: Option<String>,
    pub user_name: String,
    /// On Discord, a thread's own.
    pub chat_id: String,
    pub message_id: String,
    pub text: String,
    pub link: Option<String>,
    pub attachments: Vec<Attachment>,
}

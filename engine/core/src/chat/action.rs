//! What a bot can do on a platform besides talking.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Account, Chat};
use crate::named_enum;

named_enum! {
    pub enum ActionKind {
        AddRole = "add_role",
        RemoveRole = "remove_role",
        Timeout = "timeout",
        Kick = "kick",
        Ban = "ban",
        Unban = "unban",
        ApproveJoin = "approve_join",
        DeclineJoin = "decline_join",
        DeleteMessage = "delete_message",
        CloseThread = "close_thread",
    }
}

impl ActionKind {
    pub fn is_on_a_member(self) -> bool {
        !matches!(self, Self::DeleteMessage | Self::CloseThread)
    }

    pub fn punishes(self) -> bool {
        matches!(self, Self::Timeout | Self::Kick | Self::Ban)
    }
}

/// Doing it twice is the same as doing it once. Stored as JSON, so its names are fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Action {
    pub action: ActionKind,
    /// For a member on Discord, it stands for its server.
    pub chat: Chat,
    /// Each of these ids is empty unless the action has one.
    pub user: String,
    pub role: String,
    pub message: String,
    pub seconds: u64,
    pub reason: String,
}

impl Action {
    pub fn member(&self) -> Account {
        Account { platform: self.chat.platform, id: self.user.clone() }
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }
}

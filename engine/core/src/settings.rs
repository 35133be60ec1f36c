//! The parts of the configuration that the engine obeys. They can be replaced while it runs.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::{
    Refusal,
    chat::ChatInfo,
    people::{Principal, Roles},
    phrases::{Phrasebook, Phrases},
};

#[derive(Clone, Default)]
pub struct Settings {
    pub roles: Roles,
    /// Who `/human` calls.
    pub support_role: Option<String>,
    pub limits: UserLimits,
    pub phrases: Phrasebook,
    /// For checking webhooks' signatures.
    pub secrets: IndexMap<String, String>,
}

impl Settings {
    /// In the language of whoever did something.
    pub fn phrases_for(&self, done: &ChatInfo) -> &Phrases {
        self.phrases.of(done.language.as_deref())
    }

    /// Conversations, contacts and saved replies are for admins and the support role.
    pub fn check_support(&self, principal: &Principal) -> Result<(), Refusal> {
        if principal.holds_any(self.support_role.as_slice()) { Ok(()) } else { principal.check_admin() }
    }
}

/// What one chat user may do.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserLimits {
    pub messages_per_minute: u32,
    pub open_tasks_per_user: u32,
    pub file_megabytes_per_user: u32,
    /// For all users together.
    pub file_megabytes_total: u32,
    /// Model tokens each day in UTC. With none, there is no limit.
    pub daily_tokens_per_user: Option<u64>,
}

impl Default for UserLimits {
    fn default() -> Self {
        Self {
            messages_per_minute: 30,
            open_tasks_per_user: 5,
            file_megabytes_per_user: 100,
            file_megabytes_total: 5120,
            daily_tokens_per_user: Some(1_000_000),
        }
    }
}

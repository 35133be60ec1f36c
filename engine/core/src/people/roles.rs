//! Roles, as the configuration gives them.

use std::{fmt, str::FromStr};

use indexmap::IndexMap;
use serde::Deserialize;

use crate::{
    chat::{Account, Chat},
    names::serde_as_text,
};

/// The built-in role that being an admin grants.
pub const ADMINS: &str = "admins";

pub type Roles = IndexMap<String, RoleSettings>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleSettings {
    pub members: Vec<Member>,
    /// Where its cards are posted. With none, they go to its members' direct messages.
    pub channels: Vec<Chat>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Member {
    Account(Account),
    /// Everybody who holds this Discord role.
    DiscordRole(String),
}

impl fmt::Display for Member {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Account(account) => account.fmt(formatter),
            Self::DiscordRole(id) => write!(formatter, "discord_role:{id}"),
        }
    }
}

impl FromStr for Member {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let member = match text.strip_prefix("discord_role:") {
            Some(id) => id.parse::<std::num::NonZeroU64>().ok().map(|id| Self::DiscordRole(id.to_string())),
            None => text.parse().ok().map(Self::Account),
        };
        member.ok_or_else(|| {
            format!(
                "`{text}` is not a member; write `discord:ID`, `telegram:ID` or `discord_role:ID`, with the numeric id"
            )
        })
    }
}

serde_as_text!(Member);

//! Roles, as the configuration gives them.

use std::{fmt, str::FromStr};

use indexmap::IndexMap;
use serde::Deserialize;

use super::hours::Shift;
use crate::{
    chat::{Account, Chat, Platform},
    names::serde_as_text,
    timezone::Timezone,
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
    /// Users see the role's name on a reply, and not its writer's.
    pub anonymous: bool,
    /// With none, it is always at work.
    pub hours: Vec<Shift>,
    pub timezone: Timezone,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Member {
    Account(Account),
    /// Everybody who holds this role of the platform's own.
    PlatformRole(Platform, String),
}

impl fmt::Display for Member {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Account(account) => account.fmt(formatter),
            Self::PlatformRole(platform, id) => write!(formatter, "{platform}_role:{id}"),
        }
    }
}

impl FromStr for Member {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let member = match text.split_once("_role:") {
            Some((platform, id)) => (platform.parse().ok().filter(|it: &Platform| it.rules().has_roles))
                .zip(id.parse::<std::num::NonZeroU64>().ok())
                .map(|(platform, id)| Self::PlatformRole(platform, id.to_string())),
            None => text.parse().ok().map(Self::Account),
        };
        let forms = || Platform::address_forms(true);
        member.ok_or_else(|| format!("`{text}` is not a member; write {}, with the numeric id", forms()))
    }
}

serde_as_text!(Member);

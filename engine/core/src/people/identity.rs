//! The ways of naming somebody, and what they count as.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    chat::{Account, Platform, Surface},
    ids::PersonId,
    names::serde_as_text,
    refusal::Refusal,
};

/// A person that Baton knows, written `person:ID`; or a chat account, which may or may not be linked to one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Identity {
    Person(PersonId),
    Account(Account),
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Person(id) => write!(formatter, "person:{id}"),
            Self::Account(account) => account.fmt(formatter),
        }
    }
}

impl FromStr for Identity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("person:") {
            Some(id) => id.parse().map(Self::Person).map_err(|_| format!("`{id}` is not a person's id")),
            None => text.parse().map(Self::Account),
        }
    }
}

serde_as_text!(Identity);

/// Somebody, with the name that they had at the time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Who {
    #[schema(value_type = String)]
    pub identity: Identity,
    pub name: String,
}

/// Somebody doing something now. What they may do is looked up in the transaction that does it.
#[derive(Clone, Debug)]
pub struct Actor {
    pub identity: Identity,
    /// Used if the identity is not a known person.
    pub name: String,
    pub surface: Surface,
    /// Their Discord role ids, if those came with the click. With `None` they are fetched, where they matter.
    pub platform_roles: Option<Vec<String>>,
}

impl Actor {
    pub fn person(id: PersonId, surface: Surface) -> Self {
        Self { identity: Identity::Person(id), name: String::new(), surface, platform_roles: None }
    }

    pub fn account(account: Account, name: String, platform_roles: Option<Vec<String>>) -> Self {
        Self { surface: account.platform.into(), identity: Identity::Account(account), name, platform_roles }
    }
}

/// What somebody counts as, at one moment.
#[derive(Clone, Debug)]
pub struct Principal {
    /// The person, if the account is linked to one.
    pub who: Who,
    pub roles: BTreeSet<String>,
    /// Every identity of theirs, as text: the person and each account.
    pub identities: Vec<String>,
    /// Every way that `exclude` may name them, in lower case: identities, bare ids and name.
    pub aliases: Vec<String>,
    pub admin: bool,
    pub disabled: bool,
}

impl Principal {
    /// Whoever can run `baton` with the database's address. No task can exclude them.
    pub fn operator() -> Self {
        let identity = Identity::Account(Account { platform: Platform::Web, id: "operator".into() });
        let (roles, identities, aliases) = Default::default();
        Self {
            who: Who { identity, name: "Operator".into() },
            roles,
            identities,
            aliases,
            admin: true,
            disabled: false,
        }
    }

    pub fn is(&self, identity: &Identity) -> bool {
        self.who.identity == *identity || self.identities.contains(&identity.to_string())
    }

    pub fn check_admin(&self) -> Result<(), Refusal> {
        if self.admin { Ok(()) } else { Err(Refusal::NotAllowed) }
    }

    /// Whether a task's list of those whom it excludes names them.
    pub(crate) fn is_among(&self, excluded: &[String]) -> bool {
        self.aliases.iter().any(|alias| excluded.contains(alias))
    }

    pub fn holds_any(&self, roles: &[String]) -> bool {
        roles.iter().any(|role| self.roles.contains(role))
    }
}

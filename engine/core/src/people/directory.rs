//! The staff, held in memory: people, their accounts and tokens, and the roles of the configuration.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{ADMINS, Actor, Identity, Member, Principal, Roles, Who};
use crate::{
    chat::{Account, Platform},
    ids::{self, PersonId},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Person {
    pub id: PersonId,
    pub name: String,
    pub admin: bool,
    pub disabled: bool,
    /// The roles that an admin gave them.
    pub roles: Vec<String>,
    pub accounts: Vec<Account>,
}

/// Tokens are random, so a fast hash protects them.
pub fn token_hash(token: &str) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}

#[derive(Clone, Debug, Default)]
pub struct Directory {
    /// The database's count of changes to people, accounts and tokens, when this was read.
    pub version: i64,
    pub roles: Arc<Roles>,
    /// The accounts that the bot ignores.
    pub blocked: std::collections::HashSet<Account>,
    people: IndexMap<PersonId, Person>,
    owners: HashMap<Account, PersonId>,
    tokens: HashMap<Vec<u8>, PersonId>,
}

impl Directory {
    pub fn new(version: i64, roles: Arc<Roles>, people: Vec<Person>, tokens: HashMap<Vec<u8>, PersonId>) -> Self {
        let owners =
            people.iter().flat_map(|person| person.accounts.iter().map(|it| (it.clone(), person.id))).collect();
        Self {
            version,
            roles,
            blocked: Default::default(),
            people: people.into_iter().map(|person| (person.id, person)).collect(),
            owners,
            tokens,
        }
    }

    /// In the order of their names.
    pub fn people(&self) -> impl Iterator<Item = &Person> {
        self.people.values()
    }

    pub fn person(&self, identity: &Identity) -> Option<&Person> {
        match identity {
            Identity::Person(id) => self.people.get(id),
            Identity::Account(account) => self.people.get(self.owners.get(account)?),
        }
    }

    pub fn named(&self, name: &str) -> Option<&Person> {
        let name = name.to_lowercase();
        self.people().find(|person| person.name.to_lowercase() == name)
    }

    pub fn token_holder(&self, token: &str) -> Option<&Person> {
        self.people.get(self.tokens.get(&token_hash(token))?).filter(|person| !person.disabled)
    }

    pub(crate) fn configured_roles(&self) -> &Roles {
        &self.roles
    }

    /// Every role that the configuration names or a person holds.
    pub fn role_names(&self) -> BTreeSet<&str> {
        let granted = self.people().flat_map(|person| &person.roles);
        self.roles.keys().chain(granted).map(String::as_str).chain([ADMINS]).collect()
    }

    /// Those that are linked to a person, or listed under a role.
    pub(crate) fn known_accounts(&self) -> impl Iterator<Item = &Account> {
        let listed = self.roles.values().flat_map(|role| &role.members).filter_map(|member| match member {
            Member::Account(account) => Some(account),
            Member::PlatformRole(..) => None,
        });
        self.owners.keys().chain(listed)
    }

    /// Changes whenever anybody's roles may have.
    pub fn fingerprint(&self) -> Uuid {
        ids::derive(&[&format!("{:?}", self.people), &format!("{:?}", self.roles)])
    }

    pub fn all_platform_roles(&self) -> impl Iterator<Item = (Platform, &String)> {
        self.roles.keys().flat_map(|role| self.platform_roles(role))
    }

    /// The platforms' own roles that count as `role`.
    pub fn platform_roles(&self, role: &str) -> impl Iterator<Item = (Platform, &String)> {
        self.roles.get(role).into_iter().flat_map(|role| &role.members).filter_map(|member| match member {
            Member::PlatformRole(platform, id) => Some((*platform, id)),
            Member::Account(_) => None,
        })
    }

    pub fn accounts(&self, identity: &Identity) -> Vec<Account> {
        match (self.person(identity), identity) {
            (Some(person), _) => person.accounts.clone(),
            (None, Identity::Account(account)) => vec![account.clone()],
            (None, Identity::Person(_)) => Vec::new(),
        }
    }

    pub fn principal(&self, actor: &Actor) -> Principal {
        self.principal_of(&actor.identity, &actor.name, actor.platform_roles.as_deref().unwrap_or_default())
    }

    pub fn principal_of(&self, identity: &Identity, name: &str, platform_roles: &[String]) -> Principal {
        let (person, accounts) = (self.person(identity), self.accounts(identity));
        let who = match person {
            Some(person) => Who { identity: Identity::Person(person.id), name: person.name.clone() },
            None => Who { identity: identity.clone(), name: baton_text::clean(name.to_owned()) },
        };
        let disabled = person.map_or(matches!(identity, Identity::Person(_)), |person| person.disabled);
        let admin = !disabled && person.is_some_and(|person| person.admin);

        let is_member = |member: &Member| match member {
            Member::Account(account) => accounts.contains(account),
            Member::PlatformRole(_, id) => platform_roles.contains(id),
        };
        let configured = self.roles.iter().filter(|(_, role)| role.members.iter().any(is_member)).map(|(name, _)| name);
        let roles = configured.chain(person.into_iter().flat_map(|person| &person.roles)).cloned();
        let roles = roles.chain(admin.then(|| ADMINS.to_owned())).filter(|_| !disabled).collect();

        let identities = person.map(|_| who.identity.to_string()).into_iter();
        let identities: Vec<_> = identities.chain(accounts.iter().map(Account::to_string)).collect();
        let aliases = identities.iter().chain(accounts.iter().map(|account| &account.id)).chain([&who.name]);
        let aliases = aliases.filter(|alias| !alias.is_empty()).map(|alias| alias.to_lowercase()).collect();
        Principal { who, roles, identities, aliases, admin, disabled }
    }

    /// Everybody known to hold `role`, each person once. Holders of a platform's role are not known in advance.
    pub fn members(&self, role: &str) -> Vec<Principal> {
        let granted = |person: &&Person| person.roles.iter().any(|it| it == role) || (person.admin && role == ADMINS);
        let listed =
            self.roles.get(role).into_iter().flat_map(|role| &role.members).filter_map(|member| match member {
                Member::Account(account) => Some(match self.owners.get(account) {
                    Some(person) => Identity::Person(*person),
                    None => Identity::Account(account.clone()),
                }),
                Member::PlatformRole(..) => None,
            });
        let all: BTreeSet<_> = self.people().filter(granted).map(|it| Identity::Person(it.id)).chain(listed).collect();
        all.iter().map(|identity| self.principal_of(identity, "", &[])).filter(|member| !member.disabled).collect()
    }
}

//! The three ways into the engine for code that serves other people. None of them leads back to the [`Engine`], so
//! such code cannot reach a read or a write that is not checked. Each subject adds its own calls to them.

use std::{collections::HashSet, sync::Arc, time::Instant};

use baton_core::{
    Refusal, Settings,
    chat::{Platform, Surface},
    ids::PersonId,
    people::{Actor, Directory, Identity, Principal, Who},
    pipeline::Catalog,
    slash_commands::SlashCommand,
};
use chrono::{DateTime, Utc};
use parking_lot::{Mutex, RwLock};
use tokio::sync::broadcast;

use super::{Changes, Draft, Engine, chat_moves::ChatMoves};

/// The engine as one person may use it. Each method checks what they may do at that moment.
#[derive(Clone)]
pub struct Client {
    pub(crate) engine: Engine,
    /// With none, it is the operator: whoever can run `baton` with the database's address, and so may do anything.
    pub(crate) actor: Option<Actor>,
}

/// What a stranger may do: prove who they are, which gives a [`Client`], or send a signed webhook.
#[derive(Clone)]
pub struct Authenticator {
    pub(crate) engine: Engine,
}

/// What one platform's adapter may do: hand in what its users send, and deliver its part of the outbox.
#[derive(Clone)]
pub struct PlatformClient {
    pub(crate) engine: Engine,
    pub(crate) platform: Platform,
    /// Names this process in the lease.
    pub(crate) holder: i32,
    /// When it asked for the lease's latest renewal, if it got that.
    pub(crate) renewed_at: Arc<Mutex<Option<Instant>>>,
    pub(crate) moves: Arc<RwLock<ChatMoves>>,
    /// The ids of the users who may have a conversation that went on in their direct messages, and of those who may
    /// have private messages that could not be sent. They save asking the database about everybody else.
    pub(crate) diverted_users: Arc<Mutex<HashSet<String>>>,
    pub(crate) unreached_users: Arc<Mutex<HashSet<String>>>,
}

impl Engine {
    pub fn client(&self, actor: Actor) -> Client {
        Client { engine: self.clone(), actor: Some(actor) }
    }

    pub fn operator(&self) -> Client {
        Client { engine: self.clone(), actor: None }
    }

    pub fn authenticator(&self) -> Authenticator {
        Authenticator { engine: self.clone() }
    }

    pub fn platform_client(&self, platform: Platform) -> PlatformClient {
        let (renewed_at, moves, diverted_users, unreached_users) = Default::default();
        PlatformClient {
            engine: self.clone(),
            platform,
            holder: rand::random(),
            renewed_at,
            moves,
            diverted_users,
            unreached_users,
        }
    }
}

impl Client {
    /// Their current roles, for choosing what to show them.
    pub async fn principal(&self) -> Principal {
        match &self.actor {
            Some(actor) => self.engine.principal(actor).await,
            None => Principal::operator(),
        }
    }

    /// As [`Self::principal`], if they are an admin. No platform's role makes one, so no platform is asked.
    pub fn admin(&self) -> Result<Principal, Refusal> {
        let principal =
            self.actor.as_ref().map_or_else(Principal::operator, |it| self.engine.directory().principal(it));
        principal.check_admin().map(|()| principal)
    }

    /// As [`Self::principal`], if they are an admin or hold the support role.
    pub async fn support(&self) -> Result<Principal, Refusal> {
        let principal = self.principal().await;
        self.engine.settings().check_support(&principal).map(|()| principal)
    }

    /// Admins, and whoever has any role.
    pub(crate) async fn check_has_role(&self) -> Result<(), Refusal> {
        let principal = self.principal().await;
        if principal.roles.is_empty() { principal.check_admin() } else { Ok(()) }
    }

    /// The person who signed in, or whose token it is.
    pub fn person_id(&self) -> Result<PersonId, Refusal> {
        match self.actor()?.identity {
            Identity::Person(id) => Ok(id),
            Identity::Account(_) => Err(Refusal::NotAllowed),
        }
    }

    pub(crate) fn is(&self, person: PersonId) -> bool {
        self.person_id().is_ok_and(|id| id == person)
    }

    /// These name only ids, and say to read again. A receiver that has lagged should take it that everything changed.
    pub fn changes(&self) -> broadcast::Receiver<Arc<Changes>> {
        self.engine.changes()
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.engine.clock.now()
    }

    /// For what is done in a person's name, so it fails for the operator.
    pub(crate) fn actor(&self) -> Result<&Actor, Refusal> {
        self.actor.as_ref().ok_or(Refusal::NotAllowed)
    }

    /// For the audit log.
    pub(crate) fn by(&self) -> Option<(Who, Surface)> {
        self.actor.as_ref().map(|actor| (self.engine.directory().principal(actor).who, actor.surface))
    }
}

impl PlatformClient {
    /// The platform vouches for who is acting.
    pub fn client(&self, actor: Actor) -> Client {
        self.engine.client(actor)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.engine.settings()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.engine.catalog()
    }

    pub fn directory(&self) -> Arc<Directory> {
        self.engine.directory()
    }

    pub fn slash_commands(&self) -> Vec<SlashCommand> {
        self.engine.slash_commands()
    }

    pub fn slash_command(&self, name: &str) -> Option<SlashCommand> {
        self.engine.slash_command(name)
    }

    pub fn changes(&self) -> broadcast::Receiver<Arc<Changes>> {
        self.engine.changes()
    }

    pub fn drafts(&self) -> broadcast::Receiver<Draft> {
        self.engine.drafts()
    }

    pub(crate) fn db(&self) -> &sqlx::PgPool {
        &self.engine.service_pool
    }
}

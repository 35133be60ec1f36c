//! Knowing who is acting: the directory in memory, API tokens, and roles that only a platform knows.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::{
    Refusal,
    chat::{Account, Platform},
    ids::PersonId,
    people::{Actor, Directory, Identity, Person, Principal, Roles},
};
use parking_lot::{Mutex, RwLock};

use super::{Changes, Engine, directory_sql};
use crate::error::Result;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// Pages may go by a platform's roles that are this old. Acting never does.
const VIEWING_CACHE: Duration = Duration::from_secs(15);

/// Asks a chat platform which of its own roles an account holds. Every process has one for such a platform, since a
/// decision on the web can be made in any of them.
#[async_trait::async_trait]
pub trait PlatformRoles: Send + Sync {
    /// `roles` are the configuration's, which say where to ask.
    async fn held(&self, account: &Account, roles: &Roles) -> HeldRoles;
}

pub struct HeldRoles {
    pub ids: Vec<String>,
    /// The platform answered for every place that was asked about.
    pub is_complete: bool,
}

#[derive(Default)]
pub(super) struct PlatformRoleSource {
    sources: RwLock<HashMap<Platform, Arc<dyn PlatformRoles>>>,
    fetched: Mutex<HashMap<Identity, (Instant, Vec<String>)>>,
}

impl Engine {
    pub fn directory(&self) -> Arc<Directory> {
        self.directory.read().clone()
    }

    /// Reads the directory again if it has changed. Call it after changing people, to have that count at once.
    pub(crate) async fn refresh_directory(&self) -> Result<()> {
        let known = self.directory();
        let mut db = self.service_pool.acquire().await?;
        if directory_sql::version(&mut *db).await? != known.version {
            self.adopt_directory(Arc::new(directory_sql::read(&mut db, known.roles.clone()).await?));
        }
        Ok(())
    }

    pub(crate) fn adopt_directory(&self, mut read: Arc<Directory>) {
        if read.version <= self.directory.read().version {
            return;
        }
        let mut held = self.directory.write();
        if read.version > held.version {
            Arc::make_mut(&mut read).roles = held.roles.clone();
            *held = read;
            drop(held);
            self.role_changes.set(self.clock.now());
            self.bus.tell_this_process(Changes { people: true, ..Changes::default() });
        }
    }

    /// The person that an API token acts as. A known token costs no query.
    pub(crate) async fn token_holder(&self, token: &str) -> Result<Option<PersonId>> {
        let holder = || self.directory.read().token_holder(token).map(|person| person.id);
        if holder().is_none() {
            // Another process may have made it a moment ago.
            self.refresh_directory().await?;
        }
        Ok(holder())
    }

    /// What a person counts as, leaving aside the roles that only Discord knows.
    pub(crate) fn known_principal(&self, id: PersonId) -> Principal {
        self.directory().principal_of(&Identity::Person(id), "", &[])
    }

    pub(crate) fn known_person(&self, id: PersonId) -> Result<Person, Refusal> {
        self.directory().person(&Identity::Person(id)).cloned().ok_or_else(|| Refusal::no_such("person"))
    }

    pub(crate) fn enabled_person(&self, id: PersonId) -> Result<Person, Refusal> {
        match self.known_person(id)? {
            person if person.disabled => Err(Refusal::Conflict(format!("{} is disabled.", person.name))),
            person => Ok(person),
        }
    }

    pub fn set_platform_roles(&self, platform: Platform, source: Arc<dyn PlatformRoles>) {
        self.platform_roles.sources.write().insert(platform, source);
    }

    /// What `actor` counts as, for choosing what to show them.
    pub(super) async fn principal(&self, actor: &Actor) -> Principal {
        let is_recent = |(at, _): &&(Instant, _)| at.elapsed() < VIEWING_CACHE;
        let cached =
            self.platform_roles.fetched.lock().get(&actor.identity).filter(is_recent).map(|(_, roles)| roles.clone());
        let actor = Actor { platform_roles: actor.platform_roles.clone().or(cached), ..actor.clone() };
        let actor = self.with_fresh_platform_roles(actor).await;
        self.directory().principal(&actor)
    }

    /// Fetches the platforms' roles that they hold, unless those came with the click. A failed fetch grants none.
    pub(crate) async fn with_fresh_platform_roles(&self, mut actor: Actor) -> Actor {
        if actor.platform_roles.is_none() {
            actor.platform_roles = Some(self.fetch_platform_roles(&actor.identity).await.unwrap_or_default());
        }
        actor
    }

    /// The error is a platform that cannot be asked. None is asked unless a role is defined by one of its own.
    pub(crate) async fn fetch_platform_roles(&self, identity: &Identity) -> Result<Vec<String>, Platform> {
        let directory = self.directory();
        let mut accounts = directory.accounts(identity);
        accounts.retain(|account| directory.all_platform_roles().any(|(platform, _)| platform == account.platform));
        let mut held = Ok(Vec::new());
        for account in &accounts {
            let HeldRoles { ids, is_complete } = self.roles_on_platform(account).await;
            held = held.and_then(|held| if is_complete { Ok([held, ids].concat()) } else { Err(account.platform) });
        }
        if !accounts.is_empty() {
            let mut fetched = self.platform_roles.fetched.lock();
            fetched.retain(|_, (at, _)| at.elapsed() < VIEWING_CACHE);
            fetched.insert(identity.clone(), (Instant::now(), held.clone().unwrap_or_default()));
        }
        held
    }

    /// Whether it is a person's, or holds any role. The error is a platform that cannot be asked.
    pub(crate) async fn is_staff(&self, account: &Account) -> Result<bool, Platform> {
        let (directory, identity) = (self.directory(), Identity::Account(account.clone()));
        let holds_role = |on_platform: &[String]| !directory.principal_of(&identity, "", on_platform).roles.is_empty();
        Ok(directory.person(&identity).is_some()
            || holds_role(&[])
            || holds_role(&self.fetch_platform_roles(&identity).await?))
    }

    pub(crate) async fn roles_on_platform(&self, account: &Account) -> HeldRoles {
        let (settings, source) = (self.settings(), self.platform_roles.sources.read().get(&account.platform).cloned());
        let Some(source) = source else { return HeldRoles { ids: Vec::new(), is_complete: true } };
        let held = tokio::time::timeout(FETCH_TIMEOUT, source.held(account, &settings.roles)).await;
        held.unwrap_or(HeldRoles { ids: Vec::new(), is_complete: false })
    }
}

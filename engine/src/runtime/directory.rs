//! Knowing who is acting: the directory in memory, API tokens, and roles that only Discord knows.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::{
    chat::Platform,
    ids::PersonId,
    people::{Actor, Directory, Identity, PlatformRoles, Principal},
};
use parking_lot::{Mutex, RwLock};

use super::{Changes, Engine, directory_sql};
use crate::error::Result;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// Pages may go by Discord roles that are this old. Acting never does.
const VIEWING_CACHE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct PlatformRoleSource {
    source: RwLock<Option<Arc<dyn PlatformRoles>>>,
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
            self.staffing.set(self.clock.now());
            self.bus.tell_this_process(Changes { people: true, ..Changes::default() });
        }
    }

    /// The person that an API token acts as. A known token costs no query.
    pub async fn token_holder(&self, token: &str) -> Result<Option<PersonId>> {
        let holder = || self.directory.read().token_holder(token).map(|person| person.id);
        if holder().is_none() {
            // Another process may have made it a moment ago.
            self.refresh_directory().await?;
        }
        Ok(holder())
    }

    pub fn set_platform_roles(&self, source: Arc<dyn PlatformRoles>) {
        *self.platform_roles.source.write() = Some(source);
    }

    /// What `actor` counts as, for choosing what to show them.
    pub async fn principal(&self, actor: &Actor) -> Principal {
        let is_recent = |(at, _): &&(Instant, _)| at.elapsed() < VIEWING_CACHE;
        let cached =
            self.platform_roles.fetched.lock().get(&actor.identity).filter(is_recent).map(|(_, roles)| roles.clone());
        let actor = Actor { platform_roles: actor.platform_roles.clone().or(cached), ..actor.clone() };
        let actor = self.with_fresh_platform_roles(actor).await;
        self.directory().principal(&actor)
    }

    /// Fetches their Discord roles, unless those came with the click. A failed fetch grants none.
    pub(crate) async fn with_fresh_platform_roles(&self, mut actor: Actor) -> Actor {
        if actor.platform_roles.is_none() {
            actor.platform_roles = Some(self.fetch_platform_roles(&actor.identity).await.unwrap_or_default());
        }
        actor
    }

    /// `None` if Discord cannot be asked. It is not asked if no role is defined by one of its own.
    pub(crate) async fn fetch_platform_roles(&self, identity: &Identity) -> Option<Vec<String>> {
        let (directory, source) = (self.directory(), self.platform_roles.source.read().clone());
        let Some(source) = source else { return Some(Vec::new()) };
        let (wanted, mut accounts) = (directory.all_discord_roles(), directory.accounts(identity));
        accounts.retain(|account| account.platform == Platform::Discord && !wanted.is_empty());
        let mut held = Some(Vec::new());
        for account in &accounts {
            let more = tokio::time::timeout(FETCH_TIMEOUT, source.held(account, &wanted)).await.ok().flatten();
            held = held.zip(more).map(|(held, more)| [held, more].concat());
        }
        if !accounts.is_empty() {
            let mut fetched = self.platform_roles.fetched.lock();
            fetched.retain(|_, (at, _)| at.elapsed() < VIEWING_CACHE);
            fetched.insert(identity.clone(), (Instant::now(), held.clone().unwrap_or_default()));
        }
        held
    }
}

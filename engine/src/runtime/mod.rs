//! The running engine: the commit loop, the services around it, and the calls that the outside makes.

mod actors;
mod attachments;
mod bus;
mod calls;
mod commit_loop;
mod conversations;
mod counters;
mod emitting;
mod events;
mod flood;
mod isolation;
mod publish;
mod rehearsal;
mod runs;
mod schedules;
mod service;
mod staffing;
mod tasks;
mod timers;
mod webhooks;
mod writer;

use std::{ops::Deref, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use sqlx::{PgPool, postgres::PgConnectOptions};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::counters::Counters;
pub use self::{
    bus::{Changes, Draft},
    conversations::OpenQuestion,
    rehearsal::Survey,
    runs::StartRun,
    tasks::Acted,
    webhooks::Webhook,
};
use self::{commit_loop::Envelope, service::Alarm};
use crate::{
    calls::Caller,
    clock::Clock,
    error::Result,
    limits,
    machine::takeover_bundle,
    people::Directory,
    pipeline::{Catalog, Pipeline},
    settings::Settings,
    store::{self, connection, definitions::Definitions},
};

/// How long stopping waits for calls in flight, and then for the last commit.
const GRACE: Duration = Duration::from_secs(10);

/// Another process may be pruning, even if this one is not.
const DEFINITIONS_RENEWAL: Duration = Duration::from_secs(3600);

/// A batch's write is a different statement for each set of tables that it touches.
const STATEMENTS: usize = 400;

/// A handle on the engine. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

pub struct Shared {
    /// For pages, lists and commands.
    pub(crate) pool: PgPool,
    /// For background services, whose every query goes by an index.
    pub(crate) service_pool: PgPool,
    pub(crate) definitions: Definitions,
    connect_options: PgConnectOptions,
    clock: Clock,
    catalog: RwLock<Arc<Catalog>>,
    settings: RwLock<Arc<Settings>>,
    directory: RwLock<Arc<Directory>>,
    platform_roles: actors::PlatformRoleSource,
    commands: mpsc::Sender<Envelope>,
    pub(crate) outage: writer::Outage,
    bus: bus::Bus,
    calls: calls::Calls,
    flood: Mutex<flood::Flood>,
    timers: Alarm,
    events: Alarm,
    schedules: Alarm,
    staffing: Alarm,
    counters: Counters,
    /// Services stop first, and the commit loop last, once what they began has been committed.
    stop_services: CancellationToken,
    stop_committing: CancellationToken,
    tasks: TaskTracker,
}

impl Deref for Engine {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Engine {
    /// Makes what is left of erased or pruned rows searchable again.
    pub(crate) async fn index_words(&self) -> Result<()> {
        let mut db = self.pool.acquire().await?;
        Ok(store::search::fill_missing(&mut db).await?)
    }

    /// Connects and migrates. Commands work from here on, but nothing happens by itself until [`Self::start`].
    pub async fn open(url: &str, settings: Settings) -> Result<Self> {
        let options = connection::options(url)?.statement_cache_capacity(STATEMENTS);
        let (mut db, _) = connection::connect_if_fit(&options).await?;
        connection::migrate(&mut db).await?;
        store::search::fill_missing(&mut db).await?;
        store::batch::forget_old_writers(&mut db).await?;
        let definitions = Definitions::default();
        definitions.store(&mut db, std::slice::from_ref(takeover_bundle())).await?;
        let directory = store::directory::read(&mut db, Arc::new(settings.roles.clone())).await?;
        sqlx::Connection::close(db).await?;

        let (commands, queue) = mpsc::channel(limits::QUEUED_COMMANDS);
        let engine = Self(Arc::new(Shared {
            pool: connection::general_pool(&options),
            service_pool: connection::service_pool(&options),
            definitions,
            connect_options: options,
            clock: Clock::default(),
            catalog: RwLock::default(),
            settings: RwLock::new(Arc::new(settings)),
            directory: RwLock::new(Arc::new(directory)),
            platform_roles: Default::default(),
            commands,
            outage: Default::default(),
            bus: Default::default(),
            calls: Default::default(),
            flood: Mutex::default(),
            timers: Alarm::default(),
            events: Alarm::default(),
            schedules: Alarm::default(),
            staffing: Alarm::default(),
            counters: Counters::default(),
            stop_services: CancellationToken::new(),
            stop_committing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }));
        engine.tasks.spawn(commit_loop::run(engine.clone(), queue));
        Ok(engine)
    }

    /// Starts making calls, firing timers and schedules, delivering events, and following other processes.
    /// Set the pipelines first, or their event triggers miss what was pending.
    pub fn start(&self, caller: Arc<dyn Caller>) {
        calls::start(self, caller);
        bus::start(self);
        schedules::start(self);
        timers::start(self);
        events::start(self);
        staffing::start(self);
        let engine = self.clone();
        self.tasks.spawn(self.stop_services.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(DEFINITIONS_RENEWAL).await;
                // An outage is reported by the services.
                let _ = engine.renew_definitions().await;
            }
        }));
    }

    /// Lets calls in flight finish, for a while; commits what is queued; and hands the rest to other processes.
    pub async fn stop(&self) {
        self.stop_services.cancel();
        calls::drain(self, GRACE).await;
        self.stop_committing.cancel();
        self.tasks.close();
        let stopped = async {
            self.tasks.wait().await;
            bus::tell_other_processes(self).await;
            futures::join!(self.pool.close(), self.service_pool.close());
        };
        if tokio::time::timeout(GRACE, stopped).await.is_err() {
            tracing::warn!("stopped without an answer from the database; what was not confirmed will be done again");
        }
    }

    /// Serves these from now on. Runs that have begun keep the definitions that they began with.
    pub async fn set_pipelines(&self, pipelines: impl IntoIterator<Item = impl Into<Arc<Pipeline>>>) -> Result<()> {
        let catalog = Catalog::new(&pipelines.into_iter().map(Into::into).collect::<Vec<_>>());
        // Those that it replaces were served until now.
        let bundles: Vec<_> = catalog.bundles().chain(self.catalog().bundles()).cloned().collect();
        self.definitions.store(&self.pool, &bundles).await?;
        *self.catalog.write() = Arc::new(catalog);
        self.schedules.set(self.clock.now());
        self.bus.tell_this_process(Changes { pipelines: true, ..Changes::default() });
        Ok(())
    }

    /// Keeps the definitions that this process serves from retention, and puts back any that has been removed.
    pub(crate) async fn renew_definitions(&self) -> Result<()> {
        let bundles: Vec<_> = self.catalog().bundles().chain([takeover_bundle()]).cloned().collect();
        Ok(self.definitions.store(&self.pool, &bundles).await?)
    }

    pub fn set_settings(&self, settings: Settings) {
        Arc::make_mut(&mut self.directory.write()).roles = Arc::new(settings.roles.clone());
        *self.settings.write() = Arc::new(settings);
        self.staffing.set(self.clock.now());
        self.bus.tell_this_process(Changes { people: true, ..Changes::default() });
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.counters
    }
}

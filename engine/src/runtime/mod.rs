//! What every subject shares in a running engine: its pools, its queue of commands, and what it holds in memory.

mod bus;
mod call_slots;
mod calls_in_flight;
mod changes;
mod chat_moves;
mod counters;
mod definitions;
mod directory;
pub(crate) mod directory_sql;
mod flood;
mod handles;
pub(crate) mod notify;
mod outage;
mod queue;
mod served_base;
pub(crate) mod service;

use std::{collections::HashMap, ops::Deref, sync::Arc};

use baton_core::{
    Settings, call::Services, chat::Platform, limits, people::Directory, pipeline::Catalog,
    slash_commands::SlashCommand,
};
use parking_lot::{Mutex, RwLock};
use sqlx::{PgPool, postgres::PgConnectOptions};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::service::Alarm;
pub(crate) use self::{
    call_slots::CallSlot, counters::Counters, definitions::Definitions, flood::Rate, queue::QueuedCommand,
    served_base::ServedBase,
};
pub use self::{
    changes::{Changes, Draft},
    directory::{HeldRoles, PlatformRoles},
    handles::{Authenticator, Client, PlatformClient},
    outage::retry_during_outage,
};
use crate::{clock::Clock, db::connection, model_usage::Meter};

/// A handle on the engine. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

pub struct Shared {
    /// For pages, lists and commands.
    pub(crate) pool: PgPool,
    /// For background services, whose every query goes by an index.
    pub(crate) service_pool: PgPool,
    pub(crate) definitions: Definitions,
    pub(crate) connect_options: PgConnectOptions,
    pub(crate) clock: Clock,
    pub(crate) catalog: RwLock<Arc<Catalog>>,
    settings: RwLock<Arc<Settings>>,
    directory: RwLock<Arc<Directory>>,
    platform_roles: directory::PlatformRoleSource,
    pub(crate) commands: mpsc::Sender<QueuedCommand>,
    pub(crate) outage: outage::Outage,
    pub(crate) bus: bus::Bus,
    pub(crate) calls: calls_in_flight::Calls,
    pub(crate) meter: Meter,
    pub(crate) flood: Mutex<flood::Flood>,
    pub(crate) timers: Alarm,
    pub(crate) events: Alarm,
    pub(crate) schedules: Alarm,
    pub(crate) role_changes: Alarm,
    pub(crate) requests: Alarm,
    /// Every process has these, since any may make a call.
    pub(crate) platform_actions: RwLock<HashMap<Platform, Arc<dyn Services>>>,
    pub(crate) bases: RwLock<indexmap::IndexMap<String, Arc<ServedBase>>>,
    pub(crate) counters: Counters,
    /// Services stop first, and the commit loop last, once what they began has been committed.
    pub(crate) stop_services: CancellationToken,
    pub(crate) stop_committing: CancellationToken,
    pub(crate) tasks: TaskTracker,
}

impl Deref for Engine {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Engine {
    /// Also gives the far end of the queue of commands, for the commit loop.
    pub(crate) fn new(
        options: PgConnectOptions,
        settings: Settings,
        definitions: Definitions,
        directory: Directory,
    ) -> (Self, mpsc::Receiver<QueuedCommand>) {
        let (commands, queue) = mpsc::channel(limits::QUEUED_COMMANDS);
        let (service_pool, clock) = (connection::service_pool(&options), Clock::default());
        let (meter, metering) = Meter::new(service_pool.clone(), clock.clone());
        let engine = Self(Arc::new(Shared {
            pool: connection::general_pool(&options),
            service_pool,
            definitions,
            connect_options: options,
            clock,
            meter,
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
            role_changes: Alarm::default(),
            requests: Alarm::default(),
            platform_actions: RwLock::default(),
            bases: RwLock::default(),
            counters: Counters::default(),
            stop_services: CancellationToken::new(),
            stop_committing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }));
        engine.tasks.spawn(engine.stop_committing.clone().run_until_cancelled_owned(metering));
        (engine, queue)
    }

    pub fn set_settings(&self, settings: Settings) {
        Arc::make_mut(&mut self.directory.write()).roles = Arc::new(settings.roles.clone());
        *self.settings.write() = Arc::new(settings);
        self.role_changes.set(self.clock.now());
        self.bus.tell_this_process(Changes { people: true, ..Changes::default() });
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    pub fn set_platform_actions(&self, platform: Platform, actions: Arc<dyn Services>) {
        self.platform_actions.write().insert(platform, actions);
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    pub(crate) fn slash_commands(&self) -> Vec<SlashCommand> {
        SlashCommand::all(&self.settings(), &self.catalog(), None)
    }

    pub(crate) fn slash_command(&self, name: &str) -> Option<SlashCommand> {
        self.slash_commands().into_iter().find(|slash_command| slash_command.name == name)
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.counters
    }
}

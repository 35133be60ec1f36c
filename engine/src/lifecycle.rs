//! Opening, starting and stopping the engine. This is where its services are listed.

use std::{sync::Arc, time::Duration};

use baton_calls::Caller;
use baton_core::{Settings, machine::takeover_bundle};

use crate::{
    calls,
    commit::{batch, commit_loop},
    db::{connection, search},
    error::Result,
    events,
    runtime::{Definitions, Engine, directory_sql, notify},
    tasks, timers,
};

/// How long stopping waits for calls in flight, and then for the last commit.
const GRACE: Duration = Duration::from_secs(10);

/// Another process may be pruning, even if this one is not.
const DEFINITIONS_RENEWAL: Duration = Duration::from_secs(3600);

/// A batch's write is a different statement for each set of tables that it touches.
const STATEMENTS: usize = 400;

impl Engine {
    /// Connects and migrates. Commands work from here on, but nothing happens by itself until [`Self::start`].
    pub async fn open(url: &str, settings: Settings) -> Result<Self> {
        let options = connection::options(url)?.statement_cache_capacity(STATEMENTS);
        let (mut db, _) = connection::connect_if_fit(&options).await?;
        connection::migrate(&mut db).await?;
        search::fill_missing(&mut db).await?;
        batch::forget_old_writers(&mut db).await?;
        let definitions = Definitions::default();
        definitions.store(&mut db, std::slice::from_ref(takeover_bundle())).await?;
        let directory = directory_sql::read(&mut db, Arc::new(settings.roles.clone())).await?;
        sqlx::Connection::close(db).await?;

        let (engine, queue) = Self::new(options, settings, definitions, directory);
        engine.tasks.spawn(commit_loop::run(engine.clone(), queue));
        Ok(engine)
    }

    /// Starts making calls, firing timers and schedules, delivering events, and following other processes.
    /// Set the pipelines first, or their event triggers miss what was pending.
    pub fn start(&self, caller: Arc<dyn Caller>) {
        calls::start(self, caller);
        notify::start(self);
        timers::schedules::start(self);
        timers::deadlines::start(self);
        events::delivery::start(self);
        tasks::role_changes::start(self);
        crate::runs::requests::start(self);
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
            notify::tell_other_processes(self).await;
            futures::join!(self.pool.close(), self.service_pool.close());
        };
        if tokio::time::timeout(GRACE, stopped).await.is_err() {
            tracing::warn!("stopped without an answer from the database; what was not confirmed will be done again");
        }
    }
}

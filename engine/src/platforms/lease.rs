//! The lease that picks the one process that holds a platform's connection and sends for it.
//!
//! It passes on when its holder's database connection closes, as on a kill, or else when it runs out.

use std::time::{Duration, Instant};

use sqlx::PgConnection;

use super::lease_sql as sql;
use crate::{
    db::connection::CONNECT_TIMEOUT,
    error::Result,
    runtime::{Changes, PlatformClient},
};

/// How long a frozen or cut-off holder keeps the others waiting.
const TERM: Duration = Duration::from_secs(10);

pub struct Lease {
    client: PlatformClient,
    connection: Option<PgConnection>,
}

impl PlatformClient {
    pub fn lease(&self) -> Lease {
        Lease { client: self.clone(), connection: None }
    }

    /// Whether the lease is still this process's by the database, where another may take it early after a lost connection.
    pub async fn confirm_lease(&self) -> Result<bool> {
        Ok(sql::is_held_by(self.db(), self.platform, self.holder).await?)
    }

    /// Whether the lease is still this process's by its own clock, which runs on through a freeze.
    pub fn holds_lease(&self) -> bool {
        self.renewed_at.lock().is_some_and(|at| at.elapsed() < TERM)
    }
}

impl Lease {
    /// Takes or renews the lease, and says whether this process has it. Call it about once a second.
    pub async fn claim(&mut self) -> Result<bool> {
        let PlatformClient { platform, holder, .. } = self.client;
        let claim = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => {
                    let mut connection = self.client.db().acquire().await?.detach();
                    sql::show_alive(&mut connection, holder).await?;
                    connection
                }
            };
            let asked_at = Instant::now();
            // A holder must learn that another has had a turn, even one that is over, to take up what that left.
            let was_held = self.client.renewed_at.lock().is_some();
            let held = if was_held {
                sql::renew(&mut connection, platform, holder, TERM).await?
            } else {
                sql::claim(&mut connection, platform, holder, TERM).await?
            };
            *self.client.renewed_at.lock() = held.then_some(asked_at);
            self.connection = Some(connection);
            Ok::<_, sqlx::Error>(held)
        };
        Ok(tokio::time::timeout(CONNECT_TIMEOUT, claim).await.map_err(|late| sqlx::Error::Io(late.into()))??)
    }

    /// Lets another process take over at once.
    pub async fn release(self) -> Result<()> {
        let PlatformClient { engine, platform, holder, .. } = &self.client;
        sql::release(self.client.db(), *platform, *holder).await?;
        engine.announce(Changes { outbox: [*platform].into(), ..Changes::default() });
        Ok(())
    }
}

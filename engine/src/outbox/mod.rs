//! What the chat adapters need from the engine: the outbox, the lease on a platform, their memory, and the commands.

mod queue;
pub(crate) mod queue_sql;
mod sent_messages;
mod undelivered;
mod undelivered_sql;

use std::{sync::Arc, time::Instant};

use baton_core::chat::Platform;
use parking_lot::Mutex;

pub use self::{
    queue::{DeliveryResult, MessageContent, OutboxEntry},
    sent_messages::{SentMessage, SentParts, Subject},
    undelivered::Undelivered,
};
use crate::{db::connection::is_transient, error::Error, runtime::Engine};

/// One platform's side of the database.
#[derive(Clone)]
pub struct PlatformClient {
    pub(crate) engine: Engine,
    pub(crate) platform: Platform,
    /// Names this process in the lease.
    pub(crate) holder: i32,
    /// When it asked for the lease's latest renewal, if it got that.
    pub(crate) renewed_at: Arc<Mutex<Option<Instant>>>,
}

impl Error {
    /// Whether the same call may well work later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Database(error) if is_transient(error))
    }
}

impl PlatformClient {
    pub fn new(engine: &Engine, platform: Platform) -> Self {
        Self { engine: engine.clone(), platform, holder: rand::random(), renewed_at: Arc::default() }
    }

    pub(crate) fn db(&self) -> &sqlx::PgPool {
        &self.engine.service_pool
    }
}

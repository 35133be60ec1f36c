//! What the chat adapters need from the engine: the outbox, the lease on a platform, their memory, and the commands.

mod commands;
mod guided_form;
mod lease;
mod memory;
mod queue;
mod shown;
mod undelivered;

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

pub use self::{
    commands::{CommandKind, CommandLine, Offer},
    guided_form::GuidedForm,
    lease::Lease,
    memory::{CATCH_UP, SlowUpdate},
    queue::{Consignment, Errand, Letter, Settlement},
    shown::{Showing, Shown, Subject},
    undelivered::Undelivered,
};
use crate::{chat::Platform, error::Error, runtime::Engine, store::connection::is_transient};

/// One platform's side of the database.
#[derive(Clone)]
pub struct Delivery {
    engine: Engine,
    platform: Platform,
    /// Names this process in the lease.
    holder: i32,
    /// When it asked for the lease's latest renewal, if it got that.
    renewed_at: Arc<Mutex<Option<Instant>>>,
}

impl Error {
    /// Whether the same call may well work later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Database(error) if is_transient(error))
    }
}

impl Delivery {
    pub fn new(engine: &Engine, platform: Platform) -> Self {
        Self { engine: engine.clone(), platform, holder: rand::random(), renewed_at: Arc::default() }
    }

    fn db(&self) -> &sqlx::PgPool {
        &self.engine.service_pool
    }
}

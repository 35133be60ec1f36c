//! Baton's engine: pipelines, the state machine that advances them, tasks and people, and Postgres.
//!
//! The runtime uses the store, the store uses the machine, and the machine uses the pipeline and its nodes;
//! never the other way. [`Engine`] is the way in.

pub mod audit;
pub mod auth;
mod calls;
mod clock;
mod commit;
pub mod conversations;
pub mod db;
mod error;
mod events;
pub mod inbound;
mod lifecycle;
pub mod operations;
pub mod outbox;
pub mod pipelines;
pub mod platforms;
pub mod runs;
mod runtime;
pub mod simulation;
pub mod tasks;
pub mod test_chat;
pub mod timeline;
mod timers;
mod tokens;
pub mod webhooks;

pub use self::{
    error::{Error, Result},
    runtime::{
        Authenticator, Changes, Client, Draft, Engine, HeldRoles, PlatformClient, PlatformRoles, retry_during_outage,
    },
};

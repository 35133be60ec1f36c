//! The running engine: the state machine of `baton-core`, made durable in Postgres.
//!
//! Each subject has a folder with its types, its calls and its SQL. The binary holds the [`Engine`], and hands out
//! a [`Client`], an [`Authenticator`] or a [`PlatformClient`] to code that serves other people.

pub mod audit;
pub mod auth;
mod calls;
mod clock;
mod commit;
pub mod contacts;
pub mod conversations;
pub mod db;
mod drafting;
mod error;
mod events;
pub mod inbound;
pub mod knowledge;
mod lifecycle;
mod model_usage;
pub mod operations;
pub mod outbox;
pub mod pipelines;
pub mod platforms;
pub mod replay;
pub mod runs;
mod runtime;
pub mod saved_replies;
pub mod simulation;
pub mod tasks;
pub mod test_chat;
pub mod timeline;
mod timers;
pub mod webhooks;

pub use self::{
    error::{Error, Result},
    runtime::{
        Authenticator, Changes, Client, Draft, Engine, HeldRoles, PlatformClient, PlatformRoles, retry_during_outage,
    },
};

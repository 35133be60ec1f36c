//! Baton's engine: pipelines, the state machine that advances them, tasks and people, and Postgres.
//!
//! The runtime uses the store, the store uses the machine, and the machine uses the pipeline and its nodes;
//! never the other way. [`Engine`] is the way in.

mod activity;
pub mod calls;
pub mod chat;
pub mod check;
mod clock;
pub mod delivery;
pub mod editing;
mod error;
pub mod expression;
pub mod graph;
mod ids;
pub mod inbox;
pub mod javascript;
pub mod json;
pub mod limits;
mod machine;
pub mod markdown;
mod masking;
mod names;
mod nodes;
pub mod operations;
pub mod outbox;
pub mod people;
mod phrases;
pub mod pipeline;
pub mod postgres;
mod run_status;
mod runtime;
mod settings;
mod store;
pub mod task;
pub mod text;
pub mod words;
pub mod yaml;

pub use self::{
    clock::Clock,
    error::{Error, Refusal, Result},
    ids::{CallId, ConversationId, EventId, PersonId, RunId, TaskId},
    machine::{RunProgress, RunView},
    nodes::Step,
    phrases::Phrases,
    run_status::RunStatus,
    runtime::{Acted, Changes, Draft, Engine, OpenQuestion, StartRun, Survey, Webhook},
    settings::{Settings, UserLimits},
    store::runs::TracedStep,
};

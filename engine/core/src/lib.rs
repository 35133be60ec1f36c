//! Pipelines, the state machine that advances them, tasks, people, and who may do what.
//!
//! Nothing here waits, opens a connection or knows the time. The engine passes in the time and new ids.

pub mod audit;
pub mod call;
pub mod chat;
pub mod check;
pub mod field;
pub mod graph;
pub mod ids;
pub mod limits;
pub mod load;
pub mod machine;
pub mod masking;
mod names;
pub mod nodes;
pub mod people;
mod phrases;
pub mod pipeline;
pub mod recording;
mod refusal;
mod run_status;
mod settings;
pub mod slash_commands;
mod sql;
pub mod task;
mod timezone;

pub use self::{
    phrases::{Phrasebook, Phrases, Wording},
    refusal::Refusal,
    run_status::{RunStatus, is_rejection},
    settings::{Settings, UserLimits},
};

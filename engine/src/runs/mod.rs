//! Starting, changing, reading and listing runs.

mod actions;
mod list;
pub(crate) mod list_sql;
mod read;
pub(crate) mod sql;

pub use self::{
    actions::StartRun,
    list::{RunQuery, RunRow},
    read::{RunGraph, VisibleRun},
    sql::TracedStep,
};

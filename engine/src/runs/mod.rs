//! Starting, changing, reading and listing runs.

mod actions;
pub(crate) mod branches_sql;
mod list;
pub(crate) mod list_sql;
mod read;
pub(crate) mod requests;
pub(crate) mod requests_sql;
pub(crate) mod sql;
mod upgrades;
mod upgrades_sql;

pub use self::{
    actions::StartRun,
    list::{RunQuery, RunRow},
    read::{RunGraph, VisibleRun},
    sql::TracedStep,
    upgrades::{RunGroup, Succession, UpgradeReport},
};

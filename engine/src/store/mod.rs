//! All of Baton's SQL, a file for each subject. The schema and the order of locks are in `migrations/`.

pub(crate) mod activity;
pub(crate) mod batch;
pub(crate) mod calls;
pub(crate) mod connection;
mod conversations;
pub(crate) mod definitions;
pub(crate) mod delivery;
pub(crate) mod directory;
pub(crate) mod events;
pub(crate) mod files;
pub(crate) mod inbox;
mod load;
pub(crate) mod messages;
pub(crate) mod operations;
mod receipts;
pub(crate) mod rehearsal;
pub(crate) mod runs;
pub(crate) mod schedules;
pub(crate) mod search;
mod statement;
pub(crate) mod tasks;
pub(crate) mod timers;
pub(crate) mod tokens;
mod write;

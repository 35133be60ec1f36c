//! All of Baton's SQL, a file for each subject. The schema and the order of locks are in `migrations/`.

pub(crate) mod activity;
pub(crate) mod batch;
pub(crate) mod calls;
pub(crate) mod connection;
pub(crate) mod definitions;
pub(crate) mod delivery;
pub(crate) mod directory;
pub(crate) mod events;
pub(crate) mod inbox;
mod load;
pub(crate) mod messages;
pub(crate) mod operations;
pub(crate) mod rehearsal;
mod rows;
pub(crate) mod runs;
pub(crate) mod tasks;
pub(crate) mod timers;
mod write;

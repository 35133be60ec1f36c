//! Events: storing them, and delivering them to triggers and waits.

pub(crate) mod delivery;
mod emit;
mod recipients;
pub(crate) mod sql;

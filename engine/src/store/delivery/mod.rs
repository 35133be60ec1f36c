//! The tables of `migrations/0002`.

pub(crate) mod lease;
pub(crate) mod memory;
pub(crate) mod outbox;
pub(crate) mod undelivered;

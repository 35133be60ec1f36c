//! The outbox, and the other tables of the chat adapters.

pub(crate) mod lease;
pub(crate) mod memory;
pub(crate) mod outbox;
pub(crate) mod undelivered;

//! The outbox: what waits to be sent, what has been sent, and what a platform refused.

mod contents;
mod contents_sql;
mod queue;
pub(crate) mod queue_sql;
mod sent_messages;
mod undelivered;
pub(crate) mod undelivered_sql;
mod unreached;

pub use self::{
    contents::Relayed,
    queue::{DeliveryResult, MessageContent, OutboxEntry},
    sent_messages::{SentMessage, SentParts, Subject},
    undelivered::Undelivered,
};

//! The outbox: what waits to be sent, what has been sent, and what a platform refused.

mod queue;
pub(crate) mod queue_sql;
mod sent_messages;
mod undelivered;
pub(crate) mod undelivered_sql;

pub use self::{
    queue::{DeliveryResult, MessageContent, OutboxEntry},
    sent_messages::{SentMessage, SentParts, Subject},
    undelivered::Undelivered,
};

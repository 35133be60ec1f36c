//! What all chat platforms share. It knows none of them.
//!
//! A platform's crate speaks its service's protocol and nothing else. It hands what people do to [`inbound`], and
//! `outbound` calls it with what the engine has to say. Both run in the one process that holds the platform's lease.

pub mod actions;
mod active_chats;
pub mod adapter;
pub mod button;
mod card;
pub mod doctor;
pub mod document;
pub mod http;
pub mod inbound;
pub mod keyed_queue;
mod outbound;
pub mod platform;
pub mod pruning;
pub mod rate_limit;
pub mod retry;
mod sender;
pub mod settings;
pub mod status;
pub mod unattended;

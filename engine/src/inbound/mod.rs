//! What users send on a chat platform. An adapter hands each thing in once, and [`Router`] works out where it goes.

mod attention;
mod files;
mod message;
mod parts;
mod places;
mod router;
mod staff;

pub use self::{
    message::{Body, InboundMessage, Origin, Part, RemoteFile, Replied, Unreadable, moment},
    router::{BotMessage, MessageSource, Router},
};

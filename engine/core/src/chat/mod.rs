//! Where people talk, and what they say, in terms that hold for every platform.

mod address;
mod inbound;
mod outbound;
mod platform;
mod transcript;

pub(crate) use self::transcript::describe_extras;
pub use self::{
    address::{Account, Chat, Destination, Speaker},
    inbound::{Content, Inbound, Received, RepliedTo, UserCommand, UserMessage, Version},
    outbound::{Options, Outbound, OutboundMessage, TaskNotice},
    platform::{Platform, Surface},
    transcript::{Attachment, Author, Message, images},
};

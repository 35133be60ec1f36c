//! Where people talk, and what they say, in terms that hold for every platform.

mod address;
mod inbound;
mod outbound;
mod place;
mod platform;
mod transcript;

pub(crate) use self::transcript::describe_extras;
pub use self::{
    address::{Account, Chat, Destination, Speaker},
    inbound::{Content, Inbound, Received, RepliedTo, Routing, UserCommand, UserMessage, Version},
    outbound::{Options, Outbound, OutboundMessage, TaskNotice, ThreadChange},
    place::{ChatInfo, Place, Placement, Readers, SharedThread},
    platform::{Platform, Surface},
    transcript::{Attachment, Author, Message, Rating, images},
};

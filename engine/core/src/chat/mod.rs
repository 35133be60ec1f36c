//! Where people talk, and what they say, in terms that hold for every platform.

mod action;
mod address;
mod inbound;
mod outbound;
mod place;
mod platform;
mod target;
mod transcript;

pub(crate) use self::transcript::describe_extras;
pub use self::{
    action::{Action, ActionKind},
    address::{Account, Chat, Destination, Speaker},
    inbound::{Content, Inbound, Received, RepliedTo, Routing, UserCommand, UserMessage, Version},
    outbound::{Options, Outbound, OutboundMessage, TaskNotice, ThreadChange},
    place::{ChatInfo, Place, Placement, Readers, SharedThread},
    platform::{Platform, Surface},
    target::TargetMessage,
    transcript::{Attachment, Author, Message, Rating, has_documents},
};

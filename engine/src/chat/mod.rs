//! Where people talk, and what they say, in terms that hold for every platform.

mod address;
mod incoming;
mod transcript;

pub(crate) use self::transcript::{describe_extras, images};
pub use self::{
    address::{Account, Chat, Destination, Platform, Speaker},
    incoming::{Content, Incoming, Received, RepliedTo, UserCommand, Utterance, Version},
    transcript::{Attachment, Author, Message},
};

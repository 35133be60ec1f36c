//! Where people talk, and what they say, in terms that hold for every platform.

mod address;
mod incoming;
mod transcript;

pub use self::{
    address::{Account, Chat, Destination, Platform, Speaker},
    incoming::{Content, Incoming, Received, RepliedTo, UserCommand, Utterance},
    transcript::{Attachment, Author, Message},
};

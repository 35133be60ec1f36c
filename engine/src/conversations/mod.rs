//! Conversations: receiving a message, keeping its files, the transcript, and the list of them all.

mod file_quotas;
pub(crate) mod files_sql;
mod list;
pub(crate) mod list_sql;
pub(crate) mod messages_sql;
mod prompts;
mod receive;
pub(crate) mod sql;

pub use self::{
    files_sql::Sender,
    list::{ConversationQuery, ConversationView, Feedback},
    receive::OpenQuestion,
};

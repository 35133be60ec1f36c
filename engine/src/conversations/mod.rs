//! Conversations: receiving a message, keeping its files, and the transcript.

mod file_quotas;
pub(crate) mod files_sql;
pub(crate) mod messages_sql;
mod receive;
pub(crate) mod sql;

pub use self::receive::OpenQuestion;

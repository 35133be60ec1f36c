//! What users send: where each message goes, its files, and the transcript.

mod files;
pub(crate) mod files_sql;
pub(crate) mod messages_sql;
mod receive;
pub(crate) mod sql;

pub use self::receive::OpenQuestion;

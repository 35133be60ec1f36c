//! What an operator needs of the engine: health and metrics, backups, retention, and erasing a person.

mod archive;
mod erase;
mod metrics;
mod process;
mod retention;

pub use self::archive::{ArchiveError, Archiver};
pub(crate) use self::erase::ERASED;
pub use self::erase::Erased;
pub use self::process::raise_open_file_limit;

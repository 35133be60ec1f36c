//! What an operator needs of the engine: health and metrics, backups, retention, and erasing a person.

mod archive;
mod erase;
mod metrics;
mod probe;
mod process;
mod retention;

pub(crate) use self::erase::ERASED;
pub use self::{
    archive::{ArchiveError, Archiver},
    erase::Erased,
    metrics::DatabaseState,
    probe::probe_database,
    process::raise_open_file_limit,
};

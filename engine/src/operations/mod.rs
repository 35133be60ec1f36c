//! What an operator needs of the engine: health and metrics, backups, retention, and erasing a person.

mod backup;
mod backup_sql;
mod erase;
mod erase_sql;
mod metrics;
mod metrics_sql;
mod overview;
mod overview_sql;
mod probe;
mod problems;
mod process;
mod retention;
mod retention_sql;

pub use self::{
    backup::Archiver,
    erase::Erased,
    metrics::DatabaseState,
    overview::{Day, Overview},
    probe::probe_database,
    problems::{Problems, Resolution},
    process::raise_open_file_limit,
};

//! The audit log.

mod list;
pub(crate) mod list_sql;
pub(crate) mod sql;

pub use self::list::{AuditEntry, AuditQuery, DayOrTime};

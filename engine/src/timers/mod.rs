//! What happens by the clock: runs' deadlines, and schedules.

pub(crate) mod deadlines;
mod deadlines_sql;
pub(crate) mod schedules;
mod schedules_sql;

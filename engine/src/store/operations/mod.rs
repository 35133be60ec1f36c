//! The operator's queries.

pub(crate) mod backlog;

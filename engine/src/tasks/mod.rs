//! Acting on tasks, listing and searching them, and their timelines.

mod actions;
mod list;
mod list_sql;
mod read;
pub(crate) mod role_changes;
pub(crate) mod sql;
mod timeline;
pub(crate) mod timeline_sql;

pub(crate) use self::timeline::MESSAGES_AT_ONCE;
pub use self::{
    list::{COUNT_LIMIT, Counts, Found, TaskQuery, View, queue_position},
    read::{Colleague, Colleagues},
    timeline::{Customer, Timeline, UnsentState},
};

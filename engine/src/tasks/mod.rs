//! Reading, listing and searching tasks, and acting on them.

#[cfg(test)]
mod access_tests;
mod actions;
mod list;
mod list_sql;
mod read;
mod reads_sql;
mod replies;
pub(crate) mod role_changes;
pub(crate) mod sql;
mod unread;

pub(crate) use self::read::VisibleTask;
pub use self::{
    list::{COUNT_LIMIT, Counts, Found, TaskQuery, View, queue_position},
    read::{Colleague, Colleagues},
    unread::Unread,
};

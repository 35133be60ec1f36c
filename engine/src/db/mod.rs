//! What all SQL shares. Each subject has its own queries, and the schema is in `migrations/`.

pub(crate) mod access;
pub(crate) mod connection;
mod filters;
mod locks;
mod paging;
pub(crate) mod search;
mod statement;

pub use self::paging::{LARGEST_PAGE, Page};
pub(crate) use self::{
    filters::{SAMPLE, all_of, cleaned, newest_with, wanted, words_in},
    locks::{lock_key, locking},
    paging::{page_size, position},
    statement::{Document, Rows, Statement, text},
};

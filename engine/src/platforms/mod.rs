//! What a chat platform's adapter keeps in the database: its lease, and how far it has read.

mod lease;
pub(crate) mod lease_sql;
mod state;
pub(crate) mod state_sql;

pub use self::{
    lease::Lease,
    state::{CATCH_UP, SlowUpdate},
};

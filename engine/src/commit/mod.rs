//! The commit loop: the one place where runs change. It locks, loads, applies commands to the machine, and writes.

pub(crate) mod batch;
pub(crate) mod commit_loop;
mod isolation;
mod load;
mod publish;
mod receipts;
mod write;
mod writer;

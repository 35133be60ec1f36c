//! The commit loop: the one place where runs change. It locks, loads, applies commands to the machine, and writes.

mod apply;
pub(crate) mod batch;
mod begin;
pub(crate) mod commit_loop;
mod isolation;
mod load;
mod needs;
mod publish;
mod write;
mod writer;

//! The pipeline language as authors meet it: its commands, its limits and its reference.

mod answers;
mod commands;
mod docs;
mod ids;
mod limits;
mod webhooks;

use baton_testkit::baton::Project;

const BINARY: &str = env!("CARGO_BIN_EXE_baton");

fn project() -> Project {
    Project::new(BINARY)
}

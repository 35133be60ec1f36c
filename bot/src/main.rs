//! The `baton` binary: commands, configuration, and the chat platforms.

mod chat;
mod commands;
mod config;
mod import;
mod logging;
mod rehearsal;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::Cli::parse().run()
}

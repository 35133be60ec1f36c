//! The `baton` binary: commands, configuration, and wiring.

mod commands;
mod config;
mod logging;
mod platforms;
mod simulation;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::Cli::parse().run()
}

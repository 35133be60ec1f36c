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
    commands::Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("error: {}", commands::explain(&error));
        ExitCode::from(if error.is::<commands::WrongCall>() { 2 } else { 1 })
    })
}

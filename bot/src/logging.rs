//! Logs, on standard error.

use std::io::{self, IsTerminal};

use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// With no `level`, only errors are logged, and what keeps the database from starting at once.
pub fn start(format: Format, level: Option<LevelFilter>) {
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let layer = match format {
        Format::Text => layer.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
        Format::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    // Libraries log URLs with tokens in them, and what people wrote. Baton reports their faults itself, without those.
    let only_ours = Targets::new()
        .with_target("baton", level.unwrap_or(LevelFilter::ERROR))
        .with_target(baton_postgres::LOG_TARGET, level.unwrap_or(LevelFilter::INFO));
    tracing_subscriber::registry().with(only_ours).with(layer).init();
}

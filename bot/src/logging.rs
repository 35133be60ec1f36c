//! Logs, on standard error.

use std::io::{self, IsTerminal};

use anyhow::Context;
use tracing_subscriber::filter::{EnvFilter, filter_fn};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// `filter` is in the syntax of `RUST_LOG`.
pub fn start(format: Format, filter: &str) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(filter).context("BATON_LOG should be a level such as `debug`")?;
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let layer = match format {
        Format::Text => layer.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
        Format::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    // Libraries log URLs with tokens in them, and what people wrote. Baton reports their faults itself, without those.
    let only_ours = filter_fn(|event| event.target().starts_with("baton"));
    tracing_subscriber::registry().with(filter).with(only_ours).with(layer).init();
    Ok(())
}

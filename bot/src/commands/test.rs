//! `baton test`

use std::process::ExitCode;

use super::Global;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _global: &Global) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`baton test` is not built yet")
}

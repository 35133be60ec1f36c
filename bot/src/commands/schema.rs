//! `baton schema`

use std::process::ExitCode;

use super::{Global, print};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _global: &Global) -> anyhow::Result<ExitCode> {
    print(format_args!("{:#}", baton_engine::pipeline::schema::schema()))?;
    Ok(ExitCode::SUCCESS)
}

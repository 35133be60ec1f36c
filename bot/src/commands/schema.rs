//! `baton schema`

use std::process::ExitCode;

use super::output::print;

pub fn run() -> anyhow::Result<ExitCode> {
    print(format_args!("{:#}", baton_engine::pipeline::schema::schema()))?;
    Ok(ExitCode::SUCCESS)
}

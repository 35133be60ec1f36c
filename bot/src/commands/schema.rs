//! `baton schema`

use std::process::ExitCode;

use super::output::print;

pub fn run() -> anyhow::Result<ExitCode> {
    print(format_args!("{:#}", baton_core::load::schema::schema()))?;
    Ok(ExitCode::SUCCESS)
}

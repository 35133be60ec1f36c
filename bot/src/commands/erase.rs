//! `baton erase`

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::ensure;
use baton_core::people::Identity;
use baton_engine::{Engine, operations::Erased};

use super::{
    arguments::{Global, WrongCall},
    database::with_engine,
    output::{confirm, print},
    user,
};
use crate::config::Needs;

#[derive(clap::Args)]
pub struct Args {
    /// A person's name, or a chat account such as telegram:1001. Their linked accounts go with them
    who: String,
    /// Do not ask first. Needed when there is no terminal
    #[arg(long)]
    yes: bool,
}

pub async fn run(Args { who, yes }: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Database)?;
    if !yes {
        ensure!(
            io::stdin().is_terminal(),
            WrongCall("erasing cannot be undone, and there is no terminal to ask on; add --yes".into())
        );
        let question = format!("Cancel the requests of {who}, and erase everything they wrote, for good?");
        ensure!(confirm(&question)?, "nothing was erased");
    }
    let Erased { conversations, cancelled_runs, quoted_in } = with_engine(&config, async |engine: &Engine| {
        let identity = match who.parse::<Identity>() {
            Ok(identity) => identity,
            Err(_) => Identity::Person(user::named(engine, &who)?.id),
        };
        Ok(engine.erase(&identity).await?)
    })
    .await?;
    print(format_args!(
        "Erased {who}.\n  own conversations: {conversations}\n  runs cancelled: {cancelled_runs}\n  \
         other conversations with words of theirs: {quoted_in}"
    ))?;
    Ok(ExitCode::SUCCESS)
}

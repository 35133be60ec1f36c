//! `baton backup` and `baton restore`, through Postgres's own `pg_dump` and `pg_restore`.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::{ExitCode, Stdio},
};

use anyhow::{Context, ensure};
use baton_engine::{Engine, operations::Archiver};
use baton_postgres::Purpose;

use super::{
    arguments::{Global, existing_file},
    database::Database,
    output::print,
};
use crate::config::Needs;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write, which must be new
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A file that `baton backup` wrote
    #[arg(value_parser = existing_file())]
    file: PathBuf,
}

/// The file appears only once it is whole, and only its owner can read it.
pub async fn backup(BackupArgs { file }: BackupArgs, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Database)?;
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let cannot_write = || format!("cannot write {}", file.display());
    let folder = Path::new(".").join(&file).with_file_name("");
    let draft = tempfile::Builder::new().prefix(".baton-backup-").tempfile_in(folder).with_context(cannot_write)?;

    let database = Database::open(&config, Purpose::Command).await?;
    tracing::info!("copying the database");
    Archiver::connect(database.url()).await?.dump(Stdio::from(draft.reopen()?)).await?;
    database.close().await;
    draft.as_file().sync_all().with_context(cannot_write)?;
    draft.persist_noclobber(&file).with_context(cannot_write)?;
    print(format_args!("Wrote {}.", file.display()))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn restore(RestoreArgs { file }: RestoreArgs, global: &Global) -> anyhow::Result<ExitCode> {
    let config = global.config(Needs::Database)?;
    let backup = File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;

    let database = Database::open(&config, Purpose::Command).await?;
    tracing::info!("filling the database");
    Archiver::connect(database.url()).await?.restore(Stdio::from(backup)).await?;
    // Opening it brings an older backup's schema up to date, and refuses a newer one's.
    Engine::open(database.url(), config.settings()).await?.stop().await;
    database.close().await;
    print(format_args!("Restored {}. Waiting runs carry on when `baton serve` starts.", file.display()))?;
    Ok(ExitCode::SUCCESS)
}

//! Copying the whole database out and in.

use std::process::Stdio;

use percent_encoding::percent_decode_str;
use sqlx::postgres::PgConnectOptions;
use tokio::process::Command;
use url::Url;

use crate::Error;
use crate::postgres::Programs;
use crate::store::connection;
use crate::store::operations::contents::{self, Contents};

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(
        "this needs pg_dump and pg_restore of PostgreSQL {0} or newer; install them (`apt install postgresql-client-{0}`)"
    )]
    NoPrograms(u32),
    #[error("Baton has never used this database, so there is nothing to back up; check --config")]
    Unused,
    #[error(
        "the database is not empty, and a restore never overwrites anything. Point `database.url` at a new, empty \
         database; or, for the private Postgres, stop Baton and move `data_dir` aside"
    )]
    NotEmpty,
    #[error("{program} failed, and nothing was changed: {output}")]
    Failed { program: &'static str, output: String },
}

pub struct Archiver {
    url: Url,
    programs: Programs,
    contents: Contents,
}

impl Archiver {
    pub async fn connect(url: &str) -> Result<Self, ArchiveError> {
        let url = Url::parse(url).map_err(|error| Error::Unreachable(sqlx::Error::config(error)))?;
        let options = <PgConnectOptions as sqlx::ConnectOptions>::from_url(&url).map_err(Error::Unreachable)?;
        let mut db = connection::connect(&options).await.map_err(Error::Unreachable)?;
        let contents = contents::survey(&mut db).await.map_err(Error::from)?;
        let major = contents.major_version.cast_unsigned();
        Ok(Self { url, programs: Programs::clients_for(major).ok_or(ArchiveError::NoPrograms(major))?, contents })
    }

    /// Writes one consistent snapshot, without holding up anything that is serving.
    pub async fn dump(self, to: Stdio) -> Result<(), ArchiveError> {
        if !self.contents.is_batons {
            return Err(ArchiveError::Unused);
        }
        self.run("pg_dump", "--format=custom", Stdio::null(), to).await
    }

    /// All or nothing.
    pub async fn restore(self, from: Stdio) -> Result<(), ArchiveError> {
        if self.contents.has_tables {
            return Err(ArchiveError::NotEmpty);
        }
        self.run("pg_restore", "--single-transaction", from, Stdio::null()).await
    }

    async fn run(mut self, program: &'static str, mode: &str, input: Stdio, output: Stdio) -> Result<(), ArchiveError> {
        let mut command = Command::new(self.programs.path(program));
        // Other users can read a process's arguments, but not its environment.
        if let Some(password) = self.url.password() {
            command.env("PGPASSWORD", &*percent_decode_str(password).decode_utf8_lossy());
            let _ = self.url.set_password(None);
        }
        command.args([mode, "--no-owner", "--no-privileges", "--no-password", "--dbname", self.url.as_str()]);
        let failed = |output: String| ArchiveError::Failed { program, output };
        let process = command.stdin(input).stdout(output).stderr(Stdio::piped()).kill_on_drop(true).spawn();
        let ended = async { process?.wait_with_output().await }.await.map_err(|error| failed(error.to_string()))?;
        if ended.status.success() {
            Ok(())
        } else {
            Err(failed(String::from_utf8_lossy(&ended.stderr).trim().to_owned()))
        }
    }
}

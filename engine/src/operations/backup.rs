//! Copying the whole database out and in.

use std::process::Stdio;

use baton_postgres::Programs;
use percent_encoding::percent_decode_str;
use tokio::process::Command;
use url::Url;

use super::backup_sql::{self, Contents};
use crate::{db::connection, error::Error};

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
        let options = connection::options(url.as_str())?;
        let mut db = connection::connect(&options).await.map_err(Error::Unreachable)?;
        let contents = backup_sql::snapshot(&mut db).await.map_err(Error::from)?;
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
        command.envs(take_password(&mut self.url).map(|password| ("PGPASSWORD", password)));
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

/// A URL can give its password before the host, or as a parameter.
fn take_password(url: &mut Url) -> Option<String> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let before_host = url.password().map(decoded);
    let _ = url.set_password(None);
    let parameter = url.query_pairs().find(|(name, _)| name == "password").map(|(_, value)| value.into_owned());
    let others = url.query().map(|query| Vec::from_iter(query.split('&').filter(|it| !it.starts_with("password="))));
    let others = others.map(|pairs| pairs.join("&")).filter(|query| !query.is_empty());
    url.set_query(others.as_deref());
    parameter.or(before_host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_is_left_in_the_arguments() {
        for given in
            ["postgres://ann:p%40ss@db/baton?host=%2Fa%20b", "postgres://ann@db/baton?password=p%40ss&host=%2Fa%20b"]
        {
            let mut url = Url::parse(given).unwrap();
            assert_eq!(take_password(&mut url).as_deref(), Some("p@ss"));
            assert_eq!(url.as_str(), "postgres://ann@db/baton?host=%2Fa%20b");
        }
    }
}

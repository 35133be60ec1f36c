//! A Postgres of Baton's own, so that nothing needs setting up.
//!
//! ```text
//! data_dir/postgres/     closed to other users
//!     owner.lock         held by the one process that runs the server, and names it
//!     server.log
//!     server/            belongs to the account that the server runs as; holds the socket
//!         data/
//! ```

mod cluster;
mod download;
mod owner;
mod programs;
mod scratch;
mod server;
#[cfg(test)]
mod tests;
mod waiting;

use std::{
    io,
    path::{Path, PathBuf},
};

use self::{
    cluster::Cluster,
    owner::{Claim, Ownership},
    scratch::Scratch,
    server::{Durability, Server},
};
pub use self::{
    owner::Purpose,
    programs::{OLDEST_MAJOR_VERSION, Programs},
};

/// The log target of this module, whose messages say why a command is slow to start.
pub const LOG_TARGET: &str = module_path!();

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "Postgres is not installed, and {0}\nInstall PostgreSQL 15 or newer (`apt install postgresql`, `dnf install \
         postgresql-server` or `brew install postgresql@17`), or set `database.url` in baton.yaml."
    )]
    NotInstalled(String),
    #[error(
        "BATON_POSTGRES_BIN names {0}, which has no `postgres` of version 15 or newer that Baton can run. Name the \
         folder that has it, or unset the variable."
    )]
    NotInChosenFolder(PathBuf),
    #[error(
        "the database in {folder} was made by PostgreSQL {major}, which is not installed.\nInstall that version, or \
         set BATON_POSTGRES_BIN to the folder of its programs. To change version, use `baton backup` and `baton restore`."
    )]
    OtherMajorVersion { folder: PathBuf, major: u32 },
    #[error(
        "the database in {folder} is in use by {owner}.\nStop that process first. Several `baton serve` processes can \
         share a database only through `database.url`."
    )]
    InUse { folder: PathBuf, owner: String },
    #[error("Baton runs as root, and Postgres cannot: {0}. Run Baton as an ordinary user, or set `database.url`.")]
    Root(&'static str),
    #[error("{program} failed:\n{output}")]
    Failed { program: &'static str, output: String },
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

/// For `map_err`: says what was being done to which file.
fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action, path: path.to_owned(), cause }
}

/// A running server. It stops when this is dropped, and when the process dies in any way.
pub struct Postgres {
    url: String,
    // Dropped in this order: the server stops before its folder is removed or handed to the next owner.
    _server: Option<Server>,
    _cluster: Cluster,
    _scratch: Option<Scratch>,
    _ownership: Option<Ownership>,
}

impl Postgres {
    /// The database that is kept under `data_dir`, made on first use.
    pub async fn private(data_dir: &Path, purpose: Purpose) -> Result<Self, Error> {
        let cluster = Cluster::open(&data_dir.join("postgres"))?;
        match owner::claim(&cluster, purpose).await? {
            Claim::Attached => {
                Ok(Self { url: cluster.url(), _server: None, _cluster: cluster, _scratch: None, _ownership: None })
            }
            Claim::Owned(ownership) => Self::start(cluster, Durability::Durable, None, Some(ownership)).await,
        }
    }

    /// An empty database that leaves nothing behind.
    pub async fn throwaway() -> Result<Self, Error> {
        let scratch = Scratch::within(&std::env::temp_dir())?;
        Self::start(Cluster::open(scratch.path())?, Durability::Throwaway, Some(scratch), None).await
    }

    async fn start(
        cluster: Cluster,
        durability: Durability,
        scratch: Option<Scratch>,
        ownership: Option<Ownership>,
    ) -> Result<Self, Error> {
        let programs = Programs::for_cluster(&cluster).await?;
        blocking(move || {
            cluster.initialise(&programs, durability)?;
            let server = Server::start(cluster.clone(), programs, durability)?;
            let url = cluster.url();
            Ok(Self { url, _server: Some(server), _cluster: cluster, _scratch: scratch, _ownership: ownership })
        })
        .await
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns once the server is down. A server that another process owns is left running.
    pub async fn stop(self) {
        blocking(move || drop(self)).await;
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

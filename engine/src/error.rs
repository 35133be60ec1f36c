//! A person's mistake and our own failure are different types.

use baton_core::Refusal;
use baton_postgres::OLDEST_MAJOR_VERSION;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing changed, and the message is for whoever asked.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot connect to the database: {0}. Check `database.url`, and that the server is running.")]
    Unreachable(#[source] sqlx::Error),
    #[error("the database server is PostgreSQL {0}, and Baton needs {OLDEST_MAJOR_VERSION} or newer.")]
    OldServer(i32),
    #[error(
        "the database is encoded in {0}, so it could not hold every message. Make one with \
         `createdb --encoding UTF8 --locale C --template template0 NAME`, and point `database.url` at it."
    )]
    WrongEncoding(String),
    #[error(
        "the database is read-only. Point `database.url` at the primary server, and check `default_transaction_read_only`."
    )]
    ReadOnly,
    #[error(
        "`database.url` leads to a pooler in transaction mode, and Baton needs each session to stay on one server \
         connection. Connect directly, or through a pooler in session mode (`pool_mode = session` in PgBouncer)."
    )]
    TransactionPooler,
    #[error("a newer Baton has used this database (it has migration {0}). Upgrade this one.")]
    NewerSchema(i64),
    #[error("this Baton has not served from this database yet, and this command only reads. Start `baton serve` once.")]
    OlderSchema,
    #[error("cannot bring the database's schema up to date: {0}")]
    Migration(#[source] sqlx::migrate::MigrateError),
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("Baton is shutting down")]
    Stopped,
    #[error("a fault in Baton: {0}")]
    Internal(String),
}

impl Error {
    /// For a command that is refused during an outage.
    pub(crate) fn unavailable() -> Self {
        Self::Database(std::io::Error::other("it is not taking commits").into())
    }
}

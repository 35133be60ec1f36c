//! Connecting, migrating, and telling an outage from a fault.

use std::{collections::HashSet, time::Duration};

use baton_core::call::Failure;
use baton_postgres::OLDEST_MAJOR_VERSION;
use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection, PgPool, Row,
    migrate::{MigrateError, Migrator},
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::error::{Error, Result};

pub(crate) static MIGRATOR: Migrator = sqlx::migrate!("../migrations");

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A frozen process must not keep its locks, and no query here runs long enough to repay compiling it.
const SESSION: &str =
    "set idle_in_transaction_session_timeout = '10s'; set jit = off; set client_min_messages = warning";

/// The engine's own queries each look rows up by an index. A plan that was made while a table was
/// nearly empty would go on scanning it as it grows, so no other kind of plan is left to choose.
///
/// A plain join could still walk a whole index, so these queries join by `lateral (… offset 0)`, or by
/// `id = any(array[…])`, which only a lookup can serve. The test `flat_costs` counts the rows that they read.
const BY_INDEX_ONLY: &str = "set enable_seqscan = off; set enable_hashjoin = off; set enable_mergejoin = off;
    set plan_cache_mode = force_generic_plan; set default_transaction_isolation = 'read committed'";

/// A batch that has to wait for a lock gives way to the commands behind it.
const FOR_BATCHES: &str = "set lock_timeout = '500ms'";

pub(crate) fn options(url: &str) -> Result<PgConnectOptions> {
    let options: PgConnectOptions = url.parse().map_err(Error::Unreachable)?;
    // PgBouncer refuses this start-up parameter, and Postgres keeps every digit without it.
    Ok(options.disable_statement_logging().extra_float_digits(None))
}

async fn open(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(options)).await.map_err(std::io::Error::from)?
}

pub(crate) async fn connect(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let mut connection = open(options).await?;
    prepare(&mut connection, true).await?;
    Ok(connection)
}

pub(crate) async fn connect_for_batches(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let mut connection = connect(options).await?;
    connection.execute(FOR_BATCHES).await?;
    Ok(connection)
}

/// The first connection, to a server that Baton can work with. It also gives the server's major version.
pub(crate) async fn connect_if_fit(options: &PgConnectOptions) -> Result<(PgConnection, i32)> {
    if !keeps_sessions(options).await.map_err(Error::Unreachable)? {
        return Err(Error::TransactionPooler);
    }
    let mut connection = connect(options).await.map_err(Error::Unreachable)?;
    if !takes_writes(&mut connection).await? {
        return Err(Error::ReadOnly);
    }
    let traits = "select current_setting('server_version_num')::integer / 10000, current_setting('server_encoding')";
    match sqlx::query_as::<_, (i32, String)>(traits).fetch_one(&mut connection).await? {
        (major, _) if major < OLDEST_MAJOR_VERSION.cast_signed() => Err(Error::OldServer(major)),
        (_, encoding) if encoding != "UTF8" => Err(Error::WrongEncoding(encoding)),
        (major, _) => Ok((connection, major)),
    }
}

/// Whether two clients each stay with a server process of their own. A transaction pooler hands a process to
/// whoever comes next, so it shows either one process to both, or several to one.
async fn keeps_sessions(options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut clients = [open(options).await?, open(options).await?];
    let mut pairs = HashSet::new();
    for client in [0, 0, 1, 0, 1, 1] {
        // A plain query, since such a pooler may lose a prepared one.
        let row = tokio::time::timeout(CONNECT_TIMEOUT, clients[client].fetch_one("select pg_backend_pid()")).await;
        pairs.insert((client, row.map_err(std::io::Error::from)??.try_get::<i32, _>(0)?));
    }
    for client in clients {
        client.close().await?;
    }
    Ok(pairs.len() == 2 && pairs.iter().map(|(_, process)| process).collect::<HashSet<_>>().len() == 2)
}

pub(crate) async fn takes_writes(connection: &mut PgConnection) -> sqlx::Result<bool> {
    sqlx::query_scalar("select current_setting('transaction_read_only') = 'off'").fetch_one(connection).await
}

/// For pages, lists and commands.
pub(crate) fn general_pool(options: &PgConnectOptions) -> PgPool {
    pool(options, 8, false)
}

/// For the background services, so that neither they nor the pages can starve the other.
pub(crate) fn service_pool(options: &PgConnectOptions) -> PgPool {
    pool(options, 6, true)
}

fn pool(options: &PgConnectOptions, size: u32, by_index_only: bool) -> PgPool {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_TIMEOUT)
        // In place of a ping. A session stays read-only after its database has stopped being so, or has been replaced.
        .test_before_acquire(false)
        .before_acquire(|connection, _| Box::pin(takes_writes(connection)))
        .after_connect(move |connection, _| Box::pin(prepare(connection, by_index_only)))
        .connect_lazy_with(options.clone())
}

async fn prepare(connection: &mut PgConnection, by_index_only: bool) -> sqlx::Result<()> {
    connection.execute(SESSION).await?;
    if by_index_only {
        connection.execute(BY_INDEX_ONLY).await?;
    }
    Ok(())
}

pub(crate) async fn migrate(connection: &mut PgConnection) -> Result<()> {
    MIGRATOR.run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => Error::NewerSchema(version),
        other => Error::Migration(other),
    })
}

/// Whether the same statements may well work if they are simply tried again.
pub(crate) fn is_transient(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => {
            // Connection, rollback, resources, operator and system errors; a timed-out or read-only session.
            let classes = ["08", "40", "53", "57", "58", "25P03", "25006", "55P03"];
            let code = error.code().unwrap_or_default();
            // Another process took a trigger's key first. The next try sees its run.
            classes.iter().any(|class| code.starts_with(class)) || error.constraint() == Some("runs_active_key")
        }
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) | sqlx::Error::PoolTimedOut => true,
        _ => false,
    }
}

fn has_code(error: &sqlx::Error, wanted: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == wanted)
}

/// Whether it gave up waiting for another session's lock.
pub(crate) fn is_blocked(error: &sqlx::Error) -> bool {
    has_code(error, "55P03")
}

pub(crate) fn is_disk_full(error: &sqlx::Error) -> bool {
    has_code(error, "53100")
}

/// Whether the server is there, and says that it cannot store anything.
pub(crate) fn refuses_writes(error: &sqlx::Error) -> bool {
    has_code(error, "25006") || is_disk_full(error)
}

pub(crate) async fn notify(pool: &PgPool, channel: &str, payload: &str) -> sqlx::Result<()> {
    sqlx::query("select pg_notify($1, $2)").bind(channel).bind(payload).execute(pool).await.map(drop)
}

/// An outage never fails a run, so a call waits for the database as the commit loop does.
pub(crate) async fn patiently<T, F: Future<Output = sqlx::Result<T>>>(read: impl Fn() -> F) -> Result<T, Failure> {
    loop {
        match read().await {
            Err(error) if is_transient(&error) => tokio::time::sleep(Duration::from_secs(1)).await,
            result => return result.map_err(|error| Failure::not_done(format!("the database failed: {error}"))),
        }
    }
}

impl Error {
    /// Whether the same call may well work later.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Database(error) if is_transient(error))
    }
}

//! Connecting, migrating, and telling an outage from a fault.

use std::time::Duration;

use sqlx::{
    Connection, Executor, PgConnection, PgPool,
    migrate::{MigrateError, Migrator},
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::{
    error::{Error, Result},
    postgres::OLDEST_MAJOR_VERSION,
};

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

/// A connection for the commit loop, which keeps it.
pub(crate) async fn connect(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let connecting = tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(options));
    let mut connection = connecting.await.map_err(std::io::Error::from)??;
    prepare(&mut connection, true).await?;
    Ok(connection)
}

/// The first connection, to a server that Baton can work with. It also gives the server's major version.
pub(crate) async fn connect_if_fit(options: &PgConnectOptions) -> Result<(PgConnection, i32)> {
    let mut connection = connect(options).await.map_err(Error::Unreachable)?;
    let traits = "select current_setting('server_version_num')::integer / 10000, current_setting('server_encoding')";
    match sqlx::query_as::<_, (i32, String)>(traits).fetch_one(&mut connection).await? {
        (major, _) if major < OLDEST_MAJOR_VERSION.cast_signed() => Err(Error::OldServer(major)),
        (_, encoding) if encoding != "UTF8" => Err(Error::WrongEncoding(encoding)),
        (major, _) => Ok((connection, major)),
    }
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

pub(crate) async fn notify(pool: &PgPool, channel: &str, payload: &str) -> sqlx::Result<()> {
    sqlx::query("select pg_notify($1, $2)").bind(channel).bind(payload).execute(pool).await.map(drop)
}

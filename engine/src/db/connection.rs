//! Connecting, migrating, and telling an outage from a fault.

use std::{
    cmp::Ordering,
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::call::Failure;
use baton_postgres::OLDEST_MAJOR_VERSION;
use parking_lot::Mutex;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, PgPool, Row,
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

/// A service's connection that has been idle for longer is checked before it is used.
const TRUSTED_WHILE_IDLE: Duration = Duration::from_secs(10);

pub(crate) fn options(url: &str) -> Result<PgConnectOptions> {
    let options: PgConnectOptions = url.parse().map_err(Error::Unreachable)?;
    // PgBouncer refuses this start-up parameter, and Postgres keeps every digit without it.
    Ok(options.disable_statement_logging().extra_float_digits(None))
}

async fn open(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(options)).await.map_err(std::io::Error::from)?
}

pub(crate) async fn connect(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    connect_with(options, &[]).await
}

/// A connection for the engine's own queries, on which these further statements have run.
pub(crate) async fn connect_with(
    options: &PgConnectOptions,
    statements: &[&'static str],
) -> sqlx::Result<PgConnection> {
    let mut connection = open(options).await?;
    let prepared = prepare(&mut connection, [&[SESSION, BY_INDEX_ONLY], statements].concat());
    tokio::time::timeout(CONNECT_TIMEOUT, prepared).await.map_err(std::io::Error::from)??;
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

/// For pages, lists and commands. Nobody would repeat a query that fails, so each connection is checked first.
pub(crate) fn general_pool(options: &PgConnectOptions) -> PgPool {
    pool(8, &[SESSION]).before_acquire(|it, _| Box::pin(takes_writes(it))).connect_lazy_with(options.clone())
}

/// For the background services, so that neither they nor the pages can starve the other. They repeat what fails, so a
/// connection is checked after its use, when nobody waits for that. If it fails, the idle ones are in doubt too.
pub(crate) fn service_pool(options: &PgConnectOptions) -> PgPool {
    let failed_at = Arc::new(Mutex::new(None::<Instant>));
    let latest_failure = failed_at.clone();
    pool(8, &[SESSION, BY_INDEX_ONLY])
        .before_acquire(move |connection, about| {
            let trusted = latest_failure.lock().map_or(TRUSTED_WHILE_IDLE, |at| at.elapsed().min(TRUSTED_WHILE_IDLE));
            Box::pin(async move { Ok(about.idle_for < trusted || takes_writes(connection).await?) })
        })
        .after_release(move |connection, _| {
            let failed_at = failed_at.clone();
            Box::pin(async move {
                let works = takes_writes(connection).await.unwrap_or(false);
                if !works {
                    *failed_at.lock() = Some(Instant::now());
                }
                Ok(works)
            })
        })
        .connect_lazy_with(options.clone())
}

/// For a command that must change nothing, and so cannot migrate either. A replica will do.
pub(crate) async fn reading_pool(options: &PgConnectOptions) -> Result<PgPool> {
    let mut first = open(options).await.map_err(Error::Unreachable)?;
    let applied = sqlx::query_scalar("select max(version) from _sqlx_migrations").fetch_one(&mut first).await;
    first.close().await?;
    let (applied, known) = (applied.unwrap_or(0), MIGRATOR.iter().map(|it| it.version).max().unwrap_or(0));
    match applied.cmp(&known) {
        Ordering::Less => Err(Error::OlderSchema),
        Ordering::Greater => Err(Error::NewerSchema(applied)),
        Ordering::Equal => {
            Ok(pool(4, &["set jit = off; set default_transaction_read_only = on"]).connect_lazy_with(options.clone()))
        }
    }
}

/// A ping is not check enough: a session stays read-only after its database has stopped being so, or has been replaced.
fn pool(size: u32, session: &'static [&'static str]) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(move |connection, _| Box::pin(prepare(connection, session.to_vec())))
}

/// In one round trip.
async fn prepare(connection: &mut PgConnection, statements: Vec<&'static str>) -> sqlx::Result<()> {
    connection.execute(AssertSqlSafe(statements.join("; "))).await.map(drop)
}

/// Each migration is a transaction, so this can be stopped at any moment, and the next start goes on from there.
pub(crate) async fn migrate(connection: &mut PgConnection) -> Result<()> {
    let explain = |error| match error {
        MigrateError::VersionMissing(version) => Error::NewerSchema(version),
        other => Error::Migration(other),
    };
    // A new database has no such table, and nothing that takes time.
    let applied = sqlx::query_scalar("select max(version) from _sqlx_migrations").fetch_one(&mut *connection).await;
    let pending =
        Vec::from_iter(MIGRATOR.iter().filter(|it| applied.as_ref().is_ok_and(|last: &i64| it.version > *last)));
    for (step, migration) in (1..).zip(&pending) {
        tracing::info!("upgrading the database, step {step} of {}: {}", pending.len(), migration.description);
        MIGRATOR.run_direct(Some(migration.version), &mut *connection, false).await.map_err(explain)?;
    }
    MIGRATOR.run_direct(None, connection, false).await.map_err(explain)
}

/// Another batch took a trigger's key first. The next try sees its run.
const ACTIVE_KEY: &str = "runs_active_key";

/// Whether the same statements may well work if they are simply tried again.
pub(crate) fn is_transient(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => {
            // Connection, rollback, resources, operator and system errors; a timed-out or read-only session.
            let classes = ["08", "40", "53", "57", "58", "25P03", "25006", "55P03"];
            let code = error.code().unwrap_or_default();
            classes.iter().any(|class| code.starts_with(class)) || error.constraint() == Some(ACTIVE_KEY)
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

/// Whether another transaction got in the way, and the connection itself is sound.
pub(crate) fn is_conflict(error: &sqlx::Error) -> bool {
    is_blocked(error) || error.as_database_error().is_some_and(|error| error.constraint() == Some(ACTIVE_KEY))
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

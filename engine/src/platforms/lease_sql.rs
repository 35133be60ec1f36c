//! The `platform_leases` table.

use std::time::Duration;

use baton_core::chat::Platform;
use sqlx::{PgConnection, PgPool};

/// The first half of the advisory lock by which a holder shows that it is alive.
const ALIVE: i32 = 0x6c65_6173;

/// Lasts as long as the connection.
pub(crate) async fn show_alive(db: &mut PgConnection, holder: i32) -> sqlx::Result<()> {
    sqlx::query("select pg_advisory_lock_shared($1, $2)").bind(ALIVE).bind(holder).execute(db).await.map(drop)
}

pub(crate) async fn claim(
    db: &mut PgConnection,
    platform: Platform,
    holder: i32,
    term: Duration,
) -> sqlx::Result<bool> {
    let claimed = sqlx::query(
        "insert into platform_leases as lease values ($1, $2, clock_timestamp() + make_interval(secs => $3))
         on conflict (platform) do update set holder = excluded.holder, expires_at = excluded.expires_at
         where case when lease.holder = $2 or lease.expires_at < clock_timestamp() then true
                    else pg_try_advisory_xact_lock($4, lease.holder) end",
    )
    .bind(platform)
    .bind(holder)
    .bind(term.as_secs_f64())
    .bind(ALIVE)
    .execute(db)
    .await?;
    Ok(claimed.rows_affected() == 1)
}

pub(crate) async fn renew(
    db: &mut PgConnection,
    platform: Platform,
    holder: i32,
    term: Duration,
) -> sqlx::Result<bool> {
    let renew = sqlx::query(
        "update platform_leases set expires_at = clock_timestamp() + make_interval(secs => $3)
         where platform = $1 and holder = $2",
    );
    Ok(renew.bind(platform).bind(holder).bind(term.as_secs_f64()).execute(db).await?.rows_affected() == 1)
}

pub(crate) async fn is_held_by(db: &PgPool, platform: Platform, holder: i32) -> sqlx::Result<bool> {
    let held = sqlx::query_scalar("select exists (select from platform_leases where platform = $1 and holder = $2)");
    held.bind(platform).bind(holder).fetch_one(db).await
}

pub(crate) async fn is_held(db: &PgPool, platform: Platform) -> sqlx::Result<bool> {
    sqlx::query_scalar("select exists (select from platform_leases where platform = $1 and expires_at > now())")
        .bind(platform)
        .fetch_one(db)
        .await
}

pub(crate) async fn release(db: &PgPool, platform: Platform, holder: i32) -> sqlx::Result<()> {
    let release = sqlx::query("delete from platform_leases where platform = $1 and holder = $2");
    release.bind(platform).bind(holder).execute(db).await.map(drop)
}

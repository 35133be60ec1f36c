//! The operator's queries.

pub(crate) mod backlog;
pub(crate) mod contents;
pub(crate) mod erase;
pub(crate) mod retention;

use sqlx::{PgPool, PgTransaction};

use super::batch::lock_keys;
use crate::ids::ConversationId;

/// A transaction during which the commit loops leave these conversations alone.
async fn locking(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<PgTransaction<'static>> {
    let mut change = pool.begin().await?;
    sqlx::query("select count(pg_advisory_xact_lock(key)) from unnest($1::bigint[]) key")
        .bind(lock_keys(conversations))
        .execute(&mut *change)
        .await?;
    Ok(change)
}

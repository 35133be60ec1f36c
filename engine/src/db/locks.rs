//! The advisory locks on conversations.

use baton_core::ids::ConversationId;
use sqlx::{PgPool, PgTransaction};

/// The key of the lock on the conversation whose id is in this column.
macro_rules! lock_key {
    ($column:literal) => {
        concat!("uuid_hash_extended(", $column, ", 0)")
    };
}

pub(crate) use lock_key;

/// A transaction during which the commit loops leave these conversations alone. It takes their locks in one order.
pub(crate) async fn locking(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<PgTransaction<'static>> {
    let mut change = pool.begin().await?;
    let lock = sqlx::query(concat!(
        "select count(pg_advisory_xact_lock(key)) from (select ",
        lock_key!("id"),
        " as key from unnest($1::uuid[]) id order by key) keys",
    ));
    lock.bind(conversations).execute(&mut *change).await?;
    Ok(change)
}

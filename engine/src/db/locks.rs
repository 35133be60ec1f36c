//! The advisory locks on conversations.

use baton_core::ids::ConversationId;
use sqlx::{PgPool, PgTransaction};

/// Locks the conversations that the query `homes` gives, in the one order that everybody takes them in.
macro_rules! lock_conversations {
    ($homes:literal) => {
        concat!(
            "select count(pg_advisory_xact_lock(key))
             from (select uuid_hash_extended(id, 0) as key from (",
            $homes,
            ") homes (id) order by key) keys",
        )
    };
}

pub(crate) use lock_conversations;

/// A transaction during which the commit loops leave these conversations alone.
pub(crate) async fn locking(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<PgTransaction<'static>> {
    let mut change = pool.begin().await?;
    sqlx::query(lock_conversations!("select unnest($1::uuid[])")).bind(conversations).execute(&mut *change).await?;
    Ok(change)
}

//! The operator's queries.

pub(crate) mod backlog;
pub(crate) mod contents;
pub(crate) mod erase;
pub(crate) mod retention;

use sqlx::{PgPool, PgTransaction};

use super::batch::lock_conversations;
use crate::ids::ConversationId;

/// A transaction during which the commit loops leave these conversations alone.
async fn locking(pool: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<PgTransaction<'static>> {
    let mut change = pool.begin().await?;
    sqlx::query(lock_conversations!("select unnest($1::uuid[])")).bind(conversations).execute(&mut *change).await?;
    Ok(change)
}

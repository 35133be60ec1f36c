//! What is due, and when the next thing will be.

use baton_core::ids::ConversationId;
use chrono::{DateTime, Utc};
use sqlx::PgPool;

/// The soonest wakes of runs and of conversations: `most` of each that are due, or else the very next.
/// Those that are due in `waking` are left out.
pub(crate) async fn soonest(
    pool: &PgPool,
    now: DateTime<Utc>,
    most: usize,
    waking: &[ConversationId],
) -> sqlx::Result<Vec<(ConversationId, DateTime<Utc>)>> {
    sqlx::query_as(
        "(select conversation_id, wake_at from runs where wake_at <= $1 and conversation_id <> all($3) order by wake_at limit $2)
         union all (select id, wake_at from conversations where wake_at <= $1 and id <> all($3) order by wake_at limit $2)
         union all (select conversation_id, wake_at from runs where wake_at > $1 order by wake_at limit 1)
         union all (select id, wake_at from conversations where wake_at > $1 order by wake_at limit 1)",
    )
    .bind(now)
    .bind(most as i64)
    .bind(waking)
    .fetch_all(pool)
    .await
}

//! How much work is outstanding. Each count reads a partial index or a queue, never the history.

use chrono::{DateTime, Utc};
use sqlx::PgPool;

#[derive(sqlx::FromRow)]
pub(crate) struct Backlog {
    pub active_runs: i64,
    pub open_tasks: i64,
    pub queued_calls: i64,
    pub pending_events: i64,
    pub unsent_messages: i64,
    pub timer_lag_seconds: i64,
}

pub(crate) async fn measure(pool: &PgPool, now: DateTime<Utc>) -> sqlx::Result<Backlog> {
    sqlx::query_as(
        "select (select count(*) from runs where ended_at is null) as active_runs,
                (select count(*) from tasks where status = 'open') as open_tasks,
                (select count(*) from calls where leased_until is null and not_before <= $1) as queued_calls,
                (select count(*) from events where pending) as pending_events,
                (select count(*) from outbox) as unsent_messages,
                (select greatest(extract(epoch from $1 - min(wake_at)), 0)::bigint from runs) as timer_lag_seconds",
    )
    .bind(now)
    .fetch_one(pool)
    .await
}

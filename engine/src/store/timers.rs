//! What is due, and when the next thing will be.

use chrono::{DateTime, Utc};
use sqlx::PgPool;
use uuid::Uuid;

use crate::ids::ConversationId;

/// The soonest wakes of runs and of conversations: `most` of each that are due, or else the very next.
pub(crate) async fn soonest(
    pool: &PgPool,
    now: DateTime<Utc>,
    most: usize,
) -> sqlx::Result<Vec<(ConversationId, DateTime<Utc>)>> {
    sqlx::query_as(
        "(select conversation_id, wake_at from runs where wake_at <= $1 order by wake_at limit $2)
         union all (select id, wake_at from conversations where wake_at <= $1 order by wake_at limit $2)
         union all (select conversation_id, wake_at from runs where wake_at > $1 order by wake_at limit 1)
         union all (select id, wake_at from conversations where wake_at > $1 order by wake_at limit 1)",
    )
    .bind(now)
    .bind(most as i64)
    .fetch_all(pool)
    .await
}

/// When the engine next has something to do of its own accord; in the past if it has now.
pub(crate) async fn next_work(pool: &PgPool) -> sqlx::Result<Option<DateTime<Utc>>> {
    sqlx::query_scalar(
        "select least(
             (select min(wake_at) from runs),
             (select min(wake_at) from conversations),
             (select min(not_before) from calls),
             (select min(emitted_at) from events where pending),
             (select min(since) from waits where pending)
         )",
    )
    .fetch_one(pool)
    .await
}

/// Each schedule's last slot. A new one counts from `now`, and one that is no longer served is forgotten,
/// so that neither makes up for slots from before it was served.
pub(crate) async fn adopt_schedules(
    pool: &PgPool,
    ids: &[Uuid],
    now: DateTime<Utc>,
) -> sqlx::Result<Vec<(Uuid, DateTime<Utc>)>> {
    sqlx::query_as(
        "with forgotten as (delete from schedules where id <> all($1))
         insert into schedules select distinct id, $2 from unnest($1::uuid[]) id order by id
         on conflict (id) do update set last_slot = schedules.last_slot
         returning id, last_slot",
    )
    .bind(ids)
    .bind(now)
    .fetch_all(pool)
    .await
}

pub(crate) async fn note_slot(pool: &PgPool, schedule: Uuid, slot: DateTime<Utc>) -> sqlx::Result<()> {
    sqlx::query("update schedules set last_slot = $2 where id = $1 and last_slot < $2")
        .bind(schedule)
        .bind(slot)
        .execute(pool)
        .await
        .map(drop)
}

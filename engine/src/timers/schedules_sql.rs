//! The latest slot that each schedule has started a run for.

use chrono::{DateTime, Utc};
use sqlx::PgPool;
use uuid::Uuid;

/// Each schedule's last slot. A new one counts from `now`, and one that is no longer served is forgotten,
/// so that neither makes up for slots from before it was served.
pub(crate) async fn adopt(pool: &PgPool, ids: &[Uuid], now: DateTime<Utc>) -> sqlx::Result<Vec<(Uuid, DateTime<Utc>)>> {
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

//! The `undelivered` table.

use sqlx::PgPool;

use crate::{chat::Platform, delivery::Undelivered, ids::ConversationId};

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "select id, conversation_id, platform, destination, seq, task_id, cause, failed_at,
                    coalesce((select text from messages where conversation_id = it.conversation_id and seq = named.seq),
                             (select title from tasks where id = named.task_id), '') as text
             from undelivered it,
                  lateral (select (parcel #>> '{message,seq}')::bigint as seq,
                                  coalesce(card, (parcel #>> '{task_notice,task}')::uuid) as task_id) named ",
            $rest
        )
    };
}

pub(crate) async fn page(db: &PgPool, before: i64, most: usize) -> sqlx::Result<Vec<Undelivered>> {
    sqlx::query_as(select!("where id < $1 order by id desc limit $2"))
        .bind(before)
        .bind(most as i64)
        .fetch_all(db)
        .await
}

pub(crate) async fn of_conversation(db: &PgPool, conversation: ConversationId) -> sqlx::Result<Vec<Undelivered>> {
    sqlx::query_as(select!("where conversation_id = $1 order by id")).bind(conversation).fetch_all(db).await
}

pub(crate) async fn count(db: &PgPool, most: usize) -> sqlx::Result<i64> {
    sqlx::query_scalar("select count(*) from (select from undelivered limit $1) few")
        .bind(most as i64)
        .fetch_one(db)
        .await
}

pub(crate) async fn take(db: &PgPool, id: i64, requeue: bool) -> sqlx::Result<Option<(Platform, ConversationId)>> {
    sqlx::query_as(
        "with taken as (delete from undelivered where id = $1 returning *),
         queued as (insert into outbox (platform, destination, conversation_id, parcel)
                    select platform, destination, conversation_id, parcel from taken where $2)
         select platform, conversation_id from taken",
    )
    .bind(id)
    .bind(requeue)
    .fetch_optional(db)
    .await
}

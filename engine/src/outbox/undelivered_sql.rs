//! The `undelivered` table, together with the rows of the `outbox` that no process is there to send.

use baton_core::{
    chat::{Account, Platform},
    ids::ConversationId,
};
use sqlx::PgPool;

use super::Undelivered;

/// The newest `$2` of both kinds that meet a condition on `$1`. A card that waits to be drawn twice counts once.
macro_rules! newest {
    ($condition:literal) => {
        concat!(
            "((select id, conversation_id, platform, destination, parcel, cause, failed_at
               from undelivered where ",
            $condition,
            " order by id desc limit $2)
              union all
              (select distinct on (destination, parcel::text) id, conversation_id, platform, destination, parcel,
                      format('no running Baton is connected to %1$s. Set a valid %1$s.token and restart Baton, '
                             'and it will be sent', platform),
                      created_at
               from (select * from outbox where ",
            $condition,
            "        and platform not in (select platform from platform_leases where expires_at > now())
                     and starts_with(ltrim(destination, '@'), platform || ':')
                     and parcel -> 'close_question' is null and parcel -> 'discard_draft' is null
                  and parcel -> 'panel' is null
                     order by id desc limit $2) unattended
               order by destination, parcel::text, id)
              order by id desc limit $2) it "
        )
    };
}

macro_rules! select {
    ($condition:literal, $order:literal) => {
        concat!(
            "select id, conversation_id, platform, destination, seq, task_id, cause, failed_at,
                    coalesce((select text from messages where conversation_id = it.conversation_id and seq = named.seq),
                             (select title from tasks where id = named.task_id),
                 case when parcel -> 'panel' is not null then 'The panel'
                      when parcel -> 'thread' is not null then 'A ticket''s thread' end, '') as text
             from ",
            newest!($condition),
            ", lateral (select as_bigint(parcel #>> '{message,seq}') as seq,
                               as_uuid(coalesce(parcel #>> '{card,task}', parcel #>> '{task_notice,task}', parcel #>> '{relay,task}')) as task_id) named
             order by ",
            $order
        )
    };
}

pub(crate) async fn page(db: &PgPool, before: i64, most: usize) -> sqlx::Result<Vec<Undelivered>> {
    sqlx::query_as(select!("id < $1", "id desc")).bind(before).bind(most as i64).fetch_all(db).await
}

pub(crate) async fn by_id(db: &PgPool, id: i64) -> sqlx::Result<Vec<Undelivered>> {
    sqlx::query_as(select!("id = $1", "id")).bind(id).bind(1_i64).fetch_all(db).await
}

pub(crate) async fn of_conversation(
    db: impl sqlx::PgExecutor<'_>,
    conversation: ConversationId,
) -> sqlx::Result<Vec<Undelivered>> {
    sqlx::query_as(select!("conversation_id = $1", "id")).bind(conversation).bind(i64::MAX).fetch_all(db).await
}

pub(crate) async fn count(db: &PgPool, most: usize) -> sqlx::Result<i64> {
    let count = sqlx::query_scalar(concat!("select count(*) from ", newest!("id < $1")));
    count.bind(i64::MAX).bind(most as i64).fetch_one(db).await
}

/// A row that is still in the outbox keeps its place there if it is to be requeued.
pub(crate) async fn take(db: &PgPool, id: i64, requeue: bool) -> sqlx::Result<Option<(Platform, ConversationId)>> {
    sqlx::query_as(
        "with taken as (delete from undelivered where id = $1 returning *),
         queued as (insert into outbox (platform, destination, conversation_id, parcel)
                    select platform, destination, conversation_id, parcel from taken where $2),
         waiting as (select * from outbox where id = $1),
         dismissed as (delete from outbox using waiting
                       where not $2 and outbox.destination > '' and outbox.destination = waiting.destination
                         and outbox.parcel::text = waiting.parcel::text),
         marked as (update messages set dismissed = true
                    from (select conversation_id, parcel from taken union all select conversation_id, parcel from waiting) it
                    where not $2 and messages.conversation_id = it.conversation_id
                      and seq = as_bigint(parcel #>> '{message,seq}'))
         select platform, conversation_id from taken union all select platform, conversation_id from waiting",
    )
    .bind(id)
    .bind(requeue)
    .fetch_optional(db)
    .await
}

/// The messages `it` that were for the direct chat of the user of their conversation `c`.
macro_rules! private_messages {
    () => {
        " it.conversation_id = c.id and parcel -> 'message' is not null
          and (ltrim(destination, '@') = platform || ':' || user_id
               or destination = chat and memory #>> '{place,is_direct}' = 'true') "
    };
}

/// The users who have such a message, and those whose direct messages go to another conversation.
pub(crate) async fn users_to_watch(db: &PgPool, platform: Platform) -> sqlx::Result<(Vec<String>, Vec<String>)> {
    let select = sqlx::query_as(concat!(
        "select array(select distinct user_id from undelivered it, conversations c where platform = $1 and",
        private_messages!(),
        "), array(select split_part(split_part(address, ' ', 1), ':', 2) from routes where starts_with(address, '@' || $1 || ':'))"
    ));
    select.bind(platform).fetch_one(db).await
}

pub(crate) async fn unreached_among(db: &PgPool, conversations: &[ConversationId]) -> sqlx::Result<Vec<String>> {
    let select = sqlx::query_scalar(concat!(
        "select user_id from conversations c where id = any($1) and exists (select from undelivered it where",
        private_messages!(),
        "offset 0)"
    ));
    select.bind(conversations).fetch_all(db).await
}

/// Gives the conversations of what it has put back in the outbox.
pub(crate) async fn requeue_private(db: &PgPool, account: &Account) -> sqlx::Result<Vec<ConversationId>> {
    let requeue = sqlx::query_scalar(concat!(
        "with taken as (
             delete from undelivered it using conversations c where user_id = $1 and platform = $2 and",
        private_messages!(),
        "    returning it.*)
         insert into outbox (platform, destination, conversation_id, parcel)
         select platform, destination, conversation_id, parcel from taken order by as_bigint(parcel #>> '{message,seq}'), id
         returning conversation_id"
    ));
    requeue.bind(&account.id).bind(account.platform).fetch_all(db).await
}

//! The messages that a task shows.

use baton_core::{chat::Message, ids::ConversationId, people::Principal};
use sqlx::{AssertSqlSafe, PgExecutor};

use super::{Customer, Extent, Unsent};
use crate::db::access::{is_barred, shows};

/// Those of the messages that `viewer` may not read.
pub(crate) async fn barred(
    db: impl PgExecutor<'_>,
    viewer: &Principal,
    messages: Vec<(ConversationId, i64)>,
) -> sqlx::Result<Vec<(ConversationId, i64)>> {
    let (conversations, seqs): (Vec<_>, Vec<_>) = messages.into_iter().unzip();
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select conversation_id, seq
         from unnest($1::uuid[], $2::bigint[]) asked (conversation_id, seq) join messages m using (conversation_id, seq)
         where {}",
        is_barred("m.conversation_id", "$3")
    )));
    select.bind(conversations).bind(seqs).bind(&viewer.aliases).fetch_all(db).await
}

/// Newest first.
pub(crate) async fn messages(
    db: impl PgExecutor<'_>,
    viewer: &Principal,
    extent: Extent,
    before: Option<i64>,
    most: usize,
) -> sqlx::Result<Vec<Message>> {
    let select = sqlx::query_as(AssertSqlSafe(format!(
        "select conversation_id, seq, at, run_id, author, name, text, layout, attachments, reply_to, rating from messages m
         where conversation_id = $1 and seq < $2 and author <> 'elsewhere' and {} order by seq desc limit $3",
        shows("$1", "$4", "$5", "$6")
    )));
    let select = select.bind(extent.conversation).bind(before.unwrap_or(i64::MAX)).bind(most as i64);
    select.bind(extent.closed_at).bind(extent.run).bind(&viewer.aliases).fetch_all(db).await
}

/// One statement, so that a message which moves from one of these places to the next is seen in one of them.
pub(crate) async fn unsent(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    user: &Customer,
    seqs: Vec<i64>,
) -> sqlx::Result<Vec<Unsent>> {
    let select = sqlx::query_as(
        "select seq, state from (
             select parcel, 'held' as state from conversations, json_array_elements(memory -> 'held') parcel where id = $1
             union all
             select parcel, 'pending' from conversations, json_array_elements(memory -> 'for_thread') parcel where id = $1
             union all
             select parcel, 'pending' from outbox where destination > '' and destination = any($2) and conversation_id = $1
             union all
             select parcel, 'failed' from undelivered where conversation_id = $1
         ) parcels, as_bigint(parcel #>> '{message,seq}') seq
         where seq = any($3)
         union all
         select seq, 'failed' from messages where conversation_id = $1 and seq = any($3) and dismissed
         order by seq",
    );
    select.bind(conversation).bind([user.chat.to_string(), format!("@{}", user.account)]).bind(seqs).fetch_all(db).await
}

/// Where a conversation's history starts and ends, and whether one of its runs is working.
pub(crate) async fn span(db: impl PgExecutor<'_>, id: ConversationId) -> sqlx::Result<Option<(i64, i64, bool)>> {
    let select = sqlx::query_as(
        "select history_start, last_seq,
                exists (select from runs where conversation_id = $1 and ended_at is null and status = 'running')
         from conversations where id = $1",
    );
    select.bind(id).fetch_optional(db).await
}

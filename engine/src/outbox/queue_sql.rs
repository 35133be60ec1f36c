//! Reading and completing entries of the `outbox`, and keeping `shown` in step with it.

use baton_core::{
    chat::{Destination, Outbound, Platform},
    ids::{CallId, ConversationId},
    machine::Conversation,
};
use serde_json::{Value, json};
use sqlx::{PgPool, Row, postgres::PgRow, types::Json};

use super::{DeliveryResult, OutboxEntry, SentParts, Subject};
use crate::db::{Document, Statement, text};

pub(crate) async fn destinations_after(db: &PgPool, platform: Platform, id: i64) -> sqlx::Result<(Vec<String>, i64)> {
    sqlx::query_as(
        "select coalesce(array_agg(distinct destination) filter (where platform = $1), '{}'), coalesce(max(id), $2)
         from (select id, platform, destination from outbox where id > $2 order by id limit 10000) fresh",
    )
    .bind(platform)
    .bind(id)
    .fetch_one(db)
    .await
}

/// Skips from one destination to the next in the index.
pub(crate) async fn destinations(db: &PgPool, platform: Platform) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(
        "with recursive found as (
             (select destination, platform from outbox where destination > '' order by destination limit 1)
             union all
             select next.* from found, lateral (select destination, platform from outbox
                                                where destination > '' and destination > found.destination
                                                order by destination limit 1) next)
         select destination from found where platform = $1",
    )
    .bind(platform)
    .fetch_all(db)
    .await
}

/// Also gives the ids of the rows that have no valid address.
pub(crate) async fn heads(
    db: &PgPool,
    platform: Platform,
    holder: i32,
    destinations: &[String],
) -> sqlx::Result<(Vec<OutboxEntry>, Vec<i64>)> {
    // The comparison of rows can be served by `outbox_by_destination` alone, so no plan walks the primary key.
    let rows = sqlx::query(
        "select head.*, parts.shown, parts.drawn,
                (select destination from outbox
                  where destination > '' and (destination, is_greeting, id) > (head.destination, head.is_greeting, head.id)
                 order by destination, is_greeting, id limit 1) is not distinct from head.destination as has_more,
                (select json_build_object('text', text, 'layout', layout, 'author', author, 'name', name, 'attachments', attachments, 'answer',
                        (select text from messages where named.closed is not null and author = 'user'
                         and conversation_id = head.conversation_id and seq = named.closed + 1))
                 from messages where conversation_id = head.conversation_id and seq = coalesce(named.sent, named.closed)) as content,
                (select json_build_object('chat', chat, 'id', message_id) from shown
                 where conversation_id = head.conversation_id and subject = 'draft ' || (parcel #>> '{message,draft}')
                 limit 1) as draft,
                (select message_id from reply_anchors where conversation_id = head.conversation_id) as anchor
         from unnest($3::text[]) wanted,
         lateral (select id, destination, conversation_id, parcel, created_at, is_greeting from outbox
                  where destination > '' and (destination, is_greeting, id) > (wanted, false, 0)
                  order by destination, is_greeting, id limit 1) head,
         lateral (select as_bigint(parcel #>> '{message,seq}') as sent, as_bigint(parcel #>> '{close_question,seq}') as closed) named,
         lateral (select json_agg(json_build_object('chat', chat, 'id', message_id) order by part) as shown, max(drawn) as drawn
                  from shown
                  where conversation_id = head.conversation_id and destination = head.destination
                    and subject = coalesce('message ' || coalesce(as_bigint(parcel #>> '{message,replaces}'), named.sent, named.closed),
                                           'card ' || (parcel #>> '{card,task}'), 'draft ' || (parcel ->> 'discard_draft'),
                 'relay ' || (parcel #>> '{relay,task}') || ' ' || (parcel #>> '{relay,seq}'),
                 'panel ' || (parcel ->> 'panel'))) parts
         where head.destination = wanted and exists (select from platform_leases where platform = $1 and holder = $2)",
    )
    .bind(platform)
    .bind(holder)
    .bind(destinations)
    .fetch_all(db)
    .await?;
    let (mut entries, mut unaddressed) = (Vec::new(), Vec::new());
    for row in &rows {
        let written: &str = row.try_get("destination")?;
        match written.parse().ok().filter(|it: &Destination| it.platform() == platform && it.to_string() == written) {
            Some(destination) => entries.push(entry(row, destination)?),
            None => unaddressed.push(row.try_get("id")?),
        }
    }
    Ok((entries, unaddressed))
}

fn entry(row: &PgRow, destination: Destination) -> sqlx::Result<OutboxEntry> {
    fn json<T: serde::de::DeserializeOwned>(row: &PgRow, column: &str) -> Option<T> {
        row.try_get(column).ok().map(|Json(value)| value)
    }
    Ok(OutboxEntry {
        id: row.try_get("id")?,
        destination,
        conversation: row.try_get("conversation_id")?,
        outbound: json(row, "parcel"),
        queued_at: row.try_get("created_at")?,
        has_more: row.try_get("has_more")?,
        is_greeting: row.try_get("is_greeting")?,
        content: json(row, "content"),
        task: None,
        sent: json(row, "shown").unwrap_or_default(),
        drawn: row.try_get("drawn")?,
        draft: json(row, "draft"),
        anchor: row.try_get("anchor")?,
    })
}

/// Gives the conversations whose list of undelivered messages has changed.
pub(crate) async fn complete(
    db: &PgPool,
    results: &[DeliveryResult],
    sent_parts: &[&SentParts],
) -> sqlx::Result<Vec<ConversationId>> {
    let outcomes: Value = results.iter().map(|it| json!({ "id": it.id, "cause": it.refusal })).collect();
    let sent_parts_of = |it: &&SentParts| {
        let subject = it.subject.to_string();
        json!({ "conversation_id": it.conversation, "subject": subject, "destination": it.destination, "parts": it.parts, "drawn": it.drawn })
    };
    sqlx::query_scalar(
        "with sent as (
             select * from json_to_recordset($2::json) it (conversation_id uuid, subject text, destination text, parts json, drawn text)),
         kept as (
             insert into shown
             select conversation_id, subject, destination, part - 1, message ->> 'chat', message ->> 'id', drawn
             from sent, json_array_elements(parts) with ordinality each_part (message, part)
             on conflict (conversation_id, subject, destination, part)
             do update set chat = excluded.chat, message_id = excluded.message_id, drawn = excluded.drawn),
         trimmed as (
             delete from shown where ctid = any (array(
                 select surplus from sent it,
                 lateral (select ctid as surplus from shown
                          where (conversation_id, subject, destination) = (it.conversation_id, it.subject, it.destination)
                            and part >= json_array_length(it.parts) offset 0) found))),
         results as (select * from json_to_recordset($1::json) it (id bigint, cause text)),
         taken as (
             delete from outbox where id = any (array(select id from results))
             returning *, as_uuid(coalesce(parcel #>> '{card,task}', parcel ->> 'panel')) as card),
         refusals as (select * from results where cause is not null),
         refused as (
             insert into undelivered (id, platform, destination, conversation_id, parcel, card, cause)
             select id, platform, destination, conversation_id, parcel, card, cause from taken join refusals using (id)
             on conflict (card, destination) where card is not null do update set cause = excluded.cause, failed_at = now()
             returning conversation_id),
         mended as (
             delete from undelivered where id = any (array(
                 select (select id from undelivered where card = taken.card and destination = taken.destination)
                 from taken where card is not null and id not in (select id from refusals)))
             returning conversation_id)
         select conversation_id from refused union all select conversation_id from mended",
    )
    .bind(outcomes.to_string())
    .bind(sent_parts.iter().map(sent_parts_of).collect::<Value>().to_string())
    .fetch_all(db)
    .await
}

pub(crate) async fn discard_drafts(
    db: &PgPool,
    platform: Platform,
    only: Option<(ConversationId, CallId)>,
) -> sqlx::Result<u64> {
    let queued = sqlx::query(
        "insert into outbox (platform, destination, conversation_id, parcel)
         select $1, destination, conversation_id, json_build_object('discard_draft', substr(subject, 7)) from shown
         where subject like 'draft %' and starts_with(destination, $1 || ':') and ($2::uuid is null or (conversation_id, subject) = ($2, $3))",
    )
    .bind(platform)
    .bind(only.map(|(conversation, _)| conversation))
    .bind(only.map(|(_, call)| Subject::Draft(call).to_string()))
    .execute(db)
    .await?;
    Ok(queued.rows_affected())
}

/// In each of `chats`, and in each chat that has one now.
pub(crate) async fn draw_panels(
    db: &PgPool,
    platform: Platform,
    id: ConversationId,
    chats: &[String],
) -> sqlx::Result<u64> {
    let queue = sqlx::query(
        "insert into outbox (platform, destination, conversation_id, parcel)
         select $1, destination, $2, json_build_object('panel', $2)
         from (select unnest($3::text[]) union select destination from shown where conversation_id = $2) chats (destination)
         where starts_with(destination, $1 || ':')",
    );
    Ok(queue.bind(platform).bind(id).bind(chats).execute(db).await?.rows_affected())
}

pub(crate) fn insert(statement: &mut Statement, batch: &[Conversation]) {
    let own_chat = |home: &Conversation| home.record.speaker.as_ref().map(|user| Destination::Chat(user.chat.clone()));
    statement
        .rows(batch.iter().filter(|home| home.effects.ends_greeting))
        .column("conversation_id", |home| home.id)
        .column("destination", |home| own_chat(home).map(|it| it.to_string()))
        .feed(
            "update outbox set is_greeting = false where id = any(array(
                 select id from new join outbox using (destination, conversation_id)
                  where destination > '' and is_greeting for update of outbox skip locked))",
        );
    statement
        .rows(batch.iter().flat_map(|home| home.effects.outbox.iter().map(move |(to, outbound)| (home, to, outbound))))
        .column("platform", |(_, to, _)| to.platform().as_str())
        .column("destination", |(_, to, _)| text(to))
        .column("conversation_id", |(home, ..)| home.id)
        .column("is_greeting", |(home, to, _)| home.record.memory.is_greeting && own_chat(home).as_ref() == Some(to))
        .column("parcel", |(.., outbound)| Document(outbound))
        .insert_into("outbox");
}

/// Whether the conversation still has something to send to `user`'s direct chat.
pub(crate) async fn has_message_for(
    db: &PgPool,
    conversation: ConversationId,
    user: &baton_core::chat::Account,
) -> sqlx::Result<bool> {
    let select = sqlx::query_scalar(
        "select exists (select from outbox where destination > '' and conversation_id = $1 and destination = any(
             array[$2, '@' || $2, (select chat from conversations where id = $1 and user_id = $3 and memory #>> '{place,is_direct}' = 'true')]))",
    );
    select.bind(conversation).bind(user.to_string()).bind(&user.id).fetch_one(db).await
}

pub(super) async fn messages_for(
    db: &PgPool,
    conversation: ConversationId,
    destination: String,
) -> sqlx::Result<Vec<(i64, Outbound)>> {
    let select = sqlx::query_as(
        "select id, parcel from outbox
          where destination > '' and destination = $1 and conversation_id = $2 and parcel -> 'message' is not null order by id",
);
    let rows: Vec<(i64, Value)> = select.bind(destination).bind(conversation).fetch_all(db).await?;
    Ok(rows.into_iter().filter_map(|(id, parcel)| Some((id, serde_json::from_value(parcel).ok()?))).collect())
}

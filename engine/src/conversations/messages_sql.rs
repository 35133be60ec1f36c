//! Transcripts.

use std::collections::HashMap;

use baton_core::{
    chat::{Author, Message, Rating},
    ids::ConversationId,
};
use sqlx::PgExecutor;

use crate::db::{Document, Statement, search, text};

pub(crate) fn insert<'a>(statement: &mut Statement, messages: impl Iterator<Item = &'a Message>) {
    statement
        .rows(messages)
        .column("conversation_id", |message| message.conversation_id)
        .column("seq", |message| message.seq)
        .column("at", |message| message.at)
        .column("run_id", |message| message.run_id)
        .column("author", |message| message.author.as_str())
        .column("name", |message| message.name.as_ref().map(text))
        .column("text", |message| text(&message.text))
        .column("layout", |message| message.layout.as_ref().map(Document))
        .words("words", |message| {
            matches!(message.author, Author::User | Author::Staff).then(|| search::vector([&*message.text]))
        })
        .column("attachments", |message| Document(&message.attachments))
        .column("reply_to", |message| message.reply_to.as_ref().map(text))
        .column("reply_to_account", |message| message.reply_to_account.as_ref().map(text))
        .column("guest_account", |message| message.guest_account.as_ref().map(text))
        .column("rating", |message| message.rating.map(Rating::as_str))
        .insert_into("messages");
}

/// Only a message that asked for a rating takes one.
pub(crate) fn rate(statement: &mut Statement, ratings: impl Iterator<Item = (ConversationId, i64, Rating)>) {
    statement
        .rows(ratings)
        .column("conversation_id", |(id, ..)| id)
        .column("seq", |(_, seq, _)| seq)
        .column("rating", |(.., rating)| rating.as_str())
        .feed(
            "update messages set rating = new.rating from new
             where messages.conversation_id = any(array[new.conversation_id]) and messages.seq = any(array[new.seq])
                 and messages.rating is not null",
        );
}

/// For each conversation, the `newest` messages that models see, of those after the first number and up to the second.
/// They come oldest first.
pub(crate) async fn histories(
    db: impl PgExecutor<'_>,
    spans: &[(ConversationId, (i64, i64))],
    newest: usize,
) -> sqlx::Result<Vec<Vec<Message>>> {
    let (ids, (after, last)): (Vec<_>, (Vec<_>, Vec<_>)) = spans.iter().copied().unzip();
    let select = sqlx::query_as(
        "select found.* from unnest($1::uuid[], $2::bigint[], $3::bigint[]) wanted (id, after, last), lateral (
             select conversation_id, seq, at, run_id, author, name, text, attachments, reply_to from messages
             where conversation_id = wanted.id and seq > after and seq <= last and author in ('user', 'bot', 'staff')
             order by seq desc limit $4) found",
    );
    let messages: Vec<Message> = select.bind(&ids).bind(after).bind(last).bind(newest as i64).fetch_all(db).await?;
    let mut histories = HashMap::<_, Vec<_>>::new();
    messages.into_iter().rev().for_each(|message| histories.entry(message.conversation_id).or_default().push(message));
    Ok(ids.iter().map(|id| histories.remove(id).unwrap_or_default()).collect())
}

/// Every kind of message, oldest first.
pub(crate) async fn after(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    seq: i64,
    most: usize,
) -> sqlx::Result<Vec<Message>> {
    sqlx::query_as(
        "select conversation_id, seq, at, run_id, author, name, text, layout, attachments, reply_to, rating from messages
         where conversation_id = $1 and seq > $2 order by seq limit $3",
    )
    .bind(conversation)
    .bind(seq)
    .bind(most as i64)
    .fetch_all(db)
    .await
}

pub(crate) async fn awaiting_rating(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
) -> sqlx::Result<Option<i64>> {
    let select = sqlx::query_scalar(
        "select seq from (select seq, rating from messages where conversation_id = $1 and (rating is not null or author = 'user')
                          order by seq desc limit 1) latest
         where rating = 'asked'",
    );
    select.bind(conversation).fetch_optional(db).await
}

//! Transcripts.

use baton_core::{
    chat::{Author, Message},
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
        .insert_into("messages");
}

/// The `newest` messages that models see, of those after `span.0` and up to `span.1`; oldest first.
pub(crate) async fn history(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    span: (i64, i64),
    newest: usize,
) -> sqlx::Result<Vec<Message>> {
    let mut messages = sqlx::query_as(
        "select conversation_id, seq, at, run_id, author, name, text, attachments, reply_to from messages
         where conversation_id = $1 and seq > $2 and seq <= $3 and author in ('user', 'bot', 'staff')
         order by seq desc limit $4",
    )
    .bind(conversation)
    .bind(span.0)
    .bind(span.1)
    .bind(newest as i64)
    .fetch_all(db)
    .await?;
    messages.reverse();
    Ok(messages)
}

/// Every kind of message, oldest first.
pub(crate) async fn after(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    seq: i64,
    most: usize,
) -> sqlx::Result<Vec<Message>> {
    sqlx::query_as(
        "select conversation_id, seq, at, run_id, author, name, text, layout, attachments, reply_to from messages
         where conversation_id = $1 and seq > $2 order by seq limit $3",
    )
    .bind(conversation)
    .bind(seq)
    .bind(most as i64)
    .fetch_all(db)
    .await
}

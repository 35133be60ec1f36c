//! Transcripts and their attachments.

use sqlx::PgExecutor;
use uuid::Uuid;

use super::statement::{Document, Statement, text};
use crate::{
    chat::{Attachment, Message},
    ids::ConversationId,
};

pub(super) fn insert<'a>(statement: &mut Statement, messages: impl Iterator<Item = &'a Message>) {
    statement
        .rows(messages)
        .column("conversation_id", |message| message.conversation_id)
        .column("seq", |message| message.seq)
        .column("at", |message| message.at)
        .column("run_id", |message| message.run_id)
        .column("author", |message| message.author.as_str())
        .column("name", |message| message.name.as_ref().map(text))
        .column("text", |message| text(&message.text))
        .column("attachments", |message| Document(&message.attachments))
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
        "select conversation_id, seq, at, run_id, author, name, text, attachments from messages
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
        "select conversation_id, seq, at, run_id, author, name, text, attachments from messages
         where conversation_id = $1 and seq > $2 order by seq limit $3",
    )
    .bind(conversation)
    .bind(seq)
    .bind(most as i64)
    .fetch_all(db)
    .await
}

pub(crate) async fn keep_attachment(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    attachment: &Attachment,
    bytes: &[u8],
) -> sqlx::Result<()> {
    sqlx::query(
        "insert into attachments (id, conversation_id, name, media_type, bytes) values ($1, $2, $3, $4, $5)
         on conflict do nothing",
    )
    .bind(attachment.id)
    .bind(conversation)
    .bind(&attachment.name)
    .bind(&attachment.media_type)
    .bind(bytes)
    .execute(db)
    .await
    .map(drop)
}

pub(crate) async fn attachment_bytes(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    id: Uuid,
) -> sqlx::Result<Option<Vec<u8>>> {
    sqlx::query_scalar("select bytes from attachments where id = $1 and conversation_id = $2")
        .bind(id)
        .bind(conversation)
        .fetch_optional(db)
        .await
}

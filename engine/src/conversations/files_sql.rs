//! Attachments, and the files behind them. Equal files are stored once, and a trigger deletes each with its last use.

use baton_core::{
    chat::{Account, Attachment, Speaker},
    ids::ConversationId,
};
use sqlx::{PgExecutor, PgPool};
use uuid::Uuid;

use crate::db::Statement;

/// Whose file it is.
pub struct Sender {
    pub conversation: ConversationId,
    /// Staff have none, and so no quota of their own.
    pub account: Option<Account>,
    /// In which they are told why a file was not kept.
    pub language: Option<String>,
}

impl From<&Speaker> for Sender {
    fn from(speaker: &Speaker) -> Self {
        Self { conversation: speaker.conversation(), account: Some(speaker.account()), language: None }
    }
}

/// Bytes of files.
#[derive(Clone, Copy, sqlx::FromRow)]
pub(crate) struct Usage {
    /// A file that the account has sent twice counts once.
    pub account: i64,
    pub total: i64,
}

pub(crate) async fn usage(db: impl PgExecutor<'_>, sender: &Sender) -> sqlx::Result<Usage> {
    sqlx::query_as(
        "select (select coalesce(sum(size), 0)::bigint
                 from (select distinct hash, size from attachments where account = $1) held) as account,
                bytes as total
         from file_total",
    )
    .bind(sender.account.as_ref().map(ToString::to_string))
    .fetch_one(db)
    .await
}

/// Stores the file, unless `objection` finds fault with the usage that would result. A repeat changes nothing.
pub(crate) async fn keep<Why>(
    pool: &PgPool,
    sender: &Sender,
    attachment: &Attachment,
    bytes: &[u8],
    objection: impl FnOnce(Usage) -> Option<Why>,
) -> sqlx::Result<Option<Why>> {
    let mut change = pool.begin().await?;
    let (hash, is_new): (Vec<u8>, bool) = sqlx::query_as(
        "insert into files (hash, uses, bytes) values (sha256($1), 1, $1)
         on conflict (hash) do update set uses = files.uses + 1 returning hash, uses = 1",
    )
    .bind(bytes)
    .fetch_one(&mut *change)
    .await?;
    let size = bytes.len() as i64;
    let added = sqlx::query(
        "insert into attachments (id, conversation_id, account, name, media_type, hash, size)
         values ($1, $2, coalesce($3, ''), $4, $5, $6, $7) on conflict do nothing",
    )
    .bind(attachment.id)
    .bind(sender.conversation)
    .bind(sender.account.as_ref().map(ToString::to_string))
    .bind(&attachment.name)
    .bind(&attachment.media_type)
    .bind(hash)
    .bind(size)
    .execute(&mut *change)
    .await?;
    if added.rows_affected() == 0 {
        return change.rollback().await.map(|()| None);
    }
    // This row's lock makes files that arrive together take turns, so that each sees those before it.
    let grown = sqlx::query("update file_total set bytes = bytes + $1").bind(if is_new { size } else { 0 });
    grown.execute(&mut *change).await?;
    match objection(usage(&mut *change, sender).await?) {
        None => change.commit().await.map(|()| None),
        why => change.rollback().await.map(|()| why),
    }
}

pub(crate) fn delete<'a>(statement: &mut Statement, ids: impl Iterator<Item = &'a Uuid>) {
    statement
        .rows(ids)
        .column("id", |id| *id)
        .feed("delete from attachments where id = any(array(select id from new))");
}

/// Those of these files that staff have uploaded to the conversation, in the same order.
pub(crate) async fn uploads(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    ids: &[Uuid],
) -> sqlx::Result<Vec<Attachment>> {
    let select = sqlx::query_as(
        "select id, name, media_type, size from unnest($1::uuid[]) with ordinality wanted (id, place)
         join attachments using (id) where conversation_id = $2 and account = '' order by place",
    );
    let rows: Vec<(_, _, _, i64)> = select.bind(ids).bind(conversation).fetch_all(db).await?;
    let attachment =
        |(id, name, media_type, size)| Attachment { id, name, media_type, size: size as u64, ..Attachment::default() };
    Ok(rows.into_iter().map(attachment).collect())
}

pub(crate) async fn bytes(
    db: impl PgExecutor<'_>,
    conversation: ConversationId,
    attachment: Uuid,
) -> sqlx::Result<Option<Vec<u8>>> {
    sqlx::query_scalar(
        "select bytes from files where hash = (select hash from attachments where id = $1 and conversation_id = $2)",
    )
    .bind(attachment)
    .bind(conversation)
    .fetch_optional(db)
    .await
}

//! A conversation's own row.

use baton_core::{
    chat::{Account, Chat, Speaker},
    ids::ConversationId,
    machine::{Conversation, ConversationMemory, Record},
};
use chrono::{DateTime, Utc};
use sqlx::{PgExecutor, types::Json};

use crate::db::{Document, Rows, Statement, search, text};

/// The columns of a [`RecordRow`].
macro_rules! record_columns {
    () => {
        "last_seq, history_start, last_user_seq, last_message_at, conversations.wake_at as gathering_until, chat, user_id,
         user_name, conversations.memory as conversation_memory"
    };
}
pub(crate) use record_columns;

/// As much of a name as is kept among a contact's names, which are indexed.
const NAME_CHARACTERS: usize = 200;

#[derive(sqlx::FromRow)]
pub(crate) struct RecordRow {
    last_user_seq: i64,
    last_message_at: Option<DateTime<Utc>>,
    last_seq: i64,
    history_start: i64,
    gathering_until: Option<DateTime<Utc>>,
    chat: Option<String>,
    user_id: Option<String>,
    user_name: Option<String>,
    conversation_memory: Json<ConversationMemory>,
}

impl From<RecordRow> for Record {
    fn from(row: RecordRow) -> Self {
        let speaker =
            |chat: String| Some(Speaker { chat: chat.parse().ok()?, user_id: row.user_id?, user_name: row.user_name? });
        Self {
            speaker: row.chat.and_then(speaker),
            last_seq: row.last_seq,
            last_user_seq: row.last_user_seq,
            last_message_at: row.last_message_at,
            history_start: row.history_start,
            wake_at: row.gathering_until,
            memory: row.conversation_memory.0,
            is_stored: true,
            changed: false,
        }
    }
}

pub(crate) fn write(statement: &mut Statement, batch: &[Conversation], now: DateTime<Utc>) {
    let changed = |is_stored| batch.iter().filter(move |it| it.record.changed && it.record.is_stored == is_stored);
    changeable(statement.rows(changed(true)), now).update("conversations");
    changeable(statement.rows(changed(false)), now)
        .column("user_id", |it| it.record.speaker.as_ref().map(|speaker| text(&speaker.user_id)))
        .insert_into("conversations");

    let renamed = batch.iter().filter(|it| it.effects.has_new_name).filter_map(|it| it.record.speaker.as_ref());
    statement
        .rows(renamed)
        .column("account", |user| text(user.account()))
        .column("name", |user| text(baton_text::shorten(&user.user_name, NAME_CHARACTERS)))
        .words("words", |user| Some(search::vector([&*user.user_name])))
        .insert_or("contact_names", "on conflict do nothing");

    let routes = |leads_here| {
        let all = batch.iter().flat_map(|it| it.effects.routes.iter().map(|(address, here)| (it.id, address, *here)));
        all.filter(move |(.., here)| *here == leads_here)
    };
    statement
        .rows(routes(true))
        .column("address", |(_, address, _)| text(address))
        .column("conversation_id", |(id, ..)| id)
        .insert_or("routes", "on conflict (address) do update set conversation_id = excluded.conversation_id");
    statement
        .rows(routes(false))
        .column("address", |(_, address, _)| text(address))
        .column("conversation_id", |(id, ..)| id)
        .feed(
            "delete from routes using new
             where routes.address = any(array[new.address]) and array[routes.conversation_id] = array[new.conversation_id]",
        );
}

#[derive(sqlx::FromRow)]
struct Identified {
    id: ConversationId,
    #[sqlx(flatten)]
    row: RecordRow,
}

impl From<Identified> for (ConversationId, Record) {
    fn from(Identified { id, row }: Identified) -> Self {
        (id, row.into())
    }
}

pub(crate) async fn by_id(db: impl PgExecutor<'_>, id: ConversationId) -> sqlx::Result<Option<Record>> {
    let select = sqlx::query_as(concat!("select ", record_columns!(), " from conversations where id = $1"));
    Ok(select.bind(id).fetch_optional(db).await?.map(RecordRow::into))
}

/// The one of `conversations` that has taken the command whose receipt has this key.
pub(crate) async fn with_receipt(
    db: impl PgExecutor<'_>,
    conversations: &[ConversationId],
    key: uuid::Uuid,
) -> sqlx::Result<Option<ConversationId>> {
    let select = sqlx::query_scalar("select scope from receipts where scope = any($1) and key = $2");
    select.bind(conversations).bind(key).fetch_optional(db).await
}

/// Latest first.
pub(crate) async fn of_account(
    db: impl PgExecutor<'_>,
    account: &Account,
) -> sqlx::Result<Vec<(ConversationId, Record)>> {
    let select = sqlx::query_as(concat!(
        "select id, ",
        record_columns!(),
        " from conversations where user_id = $1 and starts_with(chat, $2 || ':') order by updated_at desc"
    ));
    let rows = select.bind(text(&account.id)).bind(account.platform).fetch_all(db).await?;
    Ok(rows.into_iter().map(Identified::into).collect())
}

/// The conversation that messages in this thread go to, if it is not each writer's own.
pub(crate) async fn routed_to(
    db: impl PgExecutor<'_>,
    address: &Chat,
) -> sqlx::Result<Option<(ConversationId, Record)>> {
    let select = sqlx::query_as(concat!(
        "select id, ",
        record_columns!(),
        " from conversations where id = (select conversation_id from routes where address = $1)"
    ));
    Ok(select.bind(address.to_string()).fetch_optional(db).await?.map(Identified::into))
}

fn changeable<'s, 'c>(rows: Rows<'s, &'c Conversation>, now: DateTime<Utc>) -> Rows<'s, &'c Conversation> {
    rows.column("id", |it| it.id)
        .column("last_seq", |it| it.record.last_seq)
        .column("history_start", |it| it.record.history_start)
        .column("last_user_seq", |it| it.record.last_user_seq)
        .column("last_message_at", |it| it.record.last_message_at)
        .column("chat", |it| it.record.speaker.as_ref().map(|speaker| text(&speaker.chat)))
        .column("updated_at", |_| now)
        .column("wake_at", |it| it.record.wake_at)
        .column("user_name", |it| it.record.speaker.as_ref().map(|speaker| text(&speaker.user_name)))
        .column("memory", |it| Document(&it.record.memory))
}

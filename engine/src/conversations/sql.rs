//! A conversation's own row.

use baton_core::{
    chat::Speaker,
    machine::{Conversation, ConversationMemory, Record},
};
use chrono::{DateTime, Utc};
use sqlx::types::Json;

use crate::db::{Document, Rows, Statement, text};

#[derive(sqlx::FromRow)]
pub(crate) struct RecordRow {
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
        .column("chat", |it| it.record.speaker.as_ref().map(|speaker| text(&speaker.chat)))
        .column("user_id", |it| it.record.speaker.as_ref().map(|speaker| text(&speaker.user_id)))
        .insert_into("conversations");
}

fn changeable<'s, 'c>(rows: Rows<'s, &'c Conversation>, now: DateTime<Utc>) -> Rows<'s, &'c Conversation> {
    rows.column("id", |it| it.id)
        .column("last_seq", |it| it.record.last_seq)
        .column("history_start", |it| it.record.history_start)
        .column("updated_at", |_| now)
        .column("wake_at", |it| it.record.wake_at)
        .column("user_name", |it| it.record.speaker.as_ref().map(|speaker| text(&speaker.user_name)))
        .column("memory", |it| Document(&it.record.memory))
}

//! Appending to the audit log.

use baton_core::audit::NewAuditEntry;
use sqlx::PgExecutor;

use crate::db::{Document, Statement, search, text};

pub(crate) async fn append(db: impl PgExecutor<'_>, entry: &NewAuditEntry) -> sqlx::Result<()> {
    let mut statement = Statement::default();
    insert(&mut statement, [entry]);
    statement.run(db).await
}

pub(crate) fn insert<'a>(statement: &mut Statement, entries: impl IntoIterator<Item = &'a NewAuditEntry>) {
    statement
        .rows(entries)
        .column("at", |entry| entry.at)
        .column("conversation_id", |entry| entry.conversation)
        .column("run_id", |entry| entry.run)
        .column("task_id", |entry| entry.task)
        .column("revision", |entry| entry.revision.map(u32::cast_signed))
        .column("action", |entry| entry.action)
        .column("actor", |entry| entry.by.as_ref().map(|(who, _)| text(&who.identity)))
        .column("actor_name", |entry| entry.by.as_ref().map(|(who, _)| text(&who.name)))
        .column("surface", |entry| entry.by.as_ref().map(|(_, surface)| surface.as_str()))
        .column("text", |entry| entry.text.as_ref().map(text))
        .column("detail", |entry| (!entry.detail.is_null()).then_some(Document(&entry.detail)))
        .words("words", |entry| {
            let name = entry.by.as_ref().map(|(who, _)| &*who.name);
            Some(search::entry_vector(entry.action, name, entry.text.as_deref(), &entry.detail))
        })
        .words("text_words", |entry| entry.text.as_deref().map(|text| search::vector([text])))
        .insert_into("activity");
}

//! Appending to the audit log.

use sqlx::PgExecutor;

use super::rows::{Rows, row};
use crate::activity::Activity;

pub(crate) async fn append(db: impl PgExecutor<'_>, entry: &Activity) -> sqlx::Result<()> {
    let mut rows = rows();
    push(&mut rows, entry);
    rows.write(db).await
}

pub(super) fn rows() -> Rows {
    Rows::new(
        "insert into activity (at, conversation_id, run_id, task_id, action, actor, actor_name, surface, text, detail)
         select at, conversation_id, run_id, task_id, action, actor, actor_name, surface, text, detail
         from json_populate_recordset(null::activity, $1::json)",
    )
}

pub(super) fn push(rows: &mut Rows, entry: &Activity) {
    let by = entry.by.as_ref();
    rows.push(row! {
        at: entry.at,
        conversation_id: entry.conversation,
        run_id: entry.run,
        task_id: entry.task,
        action: entry.action,
        actor: by.map(|(who, _)| &who.identity),
        actor_name: by.map(|(who, _)| &who.name),
        surface: by.map(|(_, surface)| surface),
        text: &entry.text,
        detail: &entry.detail,
    });
}

//! Writing all that a batch changed: all of its tables in one statement.

use baton_core::{ids::CallId, machine::Conversation};
use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::receipts;
use crate::{
    audit, calls,
    conversations::{self, files_sql, messages_sql},
    db::Statement,
    events, outbox, runs, tasks,
};

/// Gives the new calls that are stored as leased to this process: those that are due, while there is `room`.
pub(super) async fn changes(
    db: &mut PgConnection,
    batch: &[Conversation],
    now: DateTime<Utc>,
    room: usize,
) -> sqlx::Result<Vec<CallId>> {
    let moved: Vec<_> = batch.iter().flat_map(|home| home.unsaved_runs().map(|run| (home.id, run))).collect();
    let effects = || batch.iter().map(|conversation| &conversation.effects);

    let mut statement = Statement::default();
    runs::sql::update(&mut statement, &moved);
    // A run that ends must have freed its key before a new one takes it.
    if moved.iter().any(|(_, run)| run.unsaved.is_new && run.key.is_some()) {
        std::mem::take(&mut statement).run(&mut *db).await?;
    }
    runs::sql::insert(&mut statement, &moved);
    runs::sql::append_traces(&mut statement, &moved, now);
    events::sql::write_waits(&mut statement, &moved);
    conversations::sql::write(&mut statement, batch, now);
    tasks::sql::insert(&mut statement, batch.iter().flat_map(|conversation| conversation.unsaved_tasks(true)));
    tasks::sql::update(&mut statement, batch.iter().flat_map(|conversation| conversation.unsaved_tasks(false)));
    messages_sql::insert(&mut statement, effects().flat_map(|it| &it.messages));
    files_sql::delete(&mut statement, effects().flat_map(|it| &it.deleted_attachments));
    audit::sql::insert(&mut statement, effects().flat_map(|it| &it.activity));
    events::sql::insert(&mut statement, effects().flat_map(|it| &it.events));
    receipts::insert(&mut statement, effects().flat_map(|it| &it.receipts));
    outbox::queue_sql::insert(&mut statement, batch);
    calls::sql::delete(&mut statement, effects().flat_map(|it| &it.cancelled_calls));
    let leased = calls::sql::insert(&mut statement, effects().flat_map(|it| it.live_calls()), now, room);
    statement.run(db).await?;
    Ok(leased)
}

//! Writing all that a batch changed: all of its tables in one statement.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::{
    activity, calls, conversations, events, files, messages, receipts, runs,
    statement::{Document, Statement, text},
    tasks,
};
use crate::{ids::CallId, machine::Conversation};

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
    runs::update(&mut statement, &moved);
    // A run that ends must have freed its key before a new one takes it.
    if moved.iter().any(|(_, run)| run.unsaved.is_new && run.key.is_some()) {
        std::mem::take(&mut statement).run(&mut *db).await?;
    }
    runs::insert(&mut statement, &moved);
    runs::append_traces(&mut statement, &moved, now);
    events::write_waits(&mut statement, &moved);
    conversations::write(&mut statement, batch, now);
    tasks::insert(&mut statement, batch.iter().flat_map(|conversation| conversation.unsaved_tasks(true)));
    tasks::update(&mut statement, batch.iter().flat_map(|conversation| conversation.unsaved_tasks(false)));
    messages::insert(&mut statement, effects().flat_map(|it| &it.messages));
    files::delete(&mut statement, effects().flat_map(|it| &it.deleted_attachments));
    activity::insert(&mut statement, effects().flat_map(|it| &it.activity));
    events::insert(&mut statement, effects().flat_map(|it| &it.events));
    receipts::insert(&mut statement, effects().flat_map(|it| &it.receipts));
    post_parcels(&mut statement, batch);
    calls::delete(&mut statement, effects().flat_map(|it| &it.cancelled_calls));
    let leased = calls::insert(&mut statement, effects().flat_map(|it| it.live_calls()), now, room);
    statement.run(db).await?;
    Ok(leased)
}

fn post_parcels(statement: &mut Statement, batch: &[Conversation]) {
    statement
        .rows(batch.iter().flat_map(|home| home.effects.outbox.iter().map(|(to, parcel)| (home.id, to, parcel))))
        .column("platform", |(_, to, _)| to.platform().as_str())
        .column("destination", |(_, to, _)| text(to))
        .column("conversation_id", |(home, ..)| home)
        .column("parcel", |(.., parcel)| Document(parcel))
        .insert_into("outbox");
}

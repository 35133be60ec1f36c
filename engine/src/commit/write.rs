//! Writing all that a batch changed: all of its tables in one statement.

use std::collections::HashMap;

use baton_core::{
    ids::{CallId, ConversationId},
    machine::Conversation,
};
use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::{
    audit, calls,
    conversations::{self, files_sql, messages_sql},
    db::Statement,
    events, outbox, runs,
    runtime::CallSlot,
    tasks,
};

pub(super) async fn changes(
    db: &mut PgConnection,
    batch: &[Conversation],
    now: DateTime<Utc>,
    finished_calls: &[(ConversationId, CallId)],
    leased: &HashMap<CallId, CallSlot>,
) -> sqlx::Result<()> {
    let moved: Vec<_> = batch.iter().flat_map(|home| home.unsaved_runs().map(|run| (home.id, run))).collect();
    let effects = || batch.iter().map(|conversation| &conversation.effects);

    let mut statement = Statement::default();
    runs::sql::update(&mut statement, &moved);
    // A run that ends must have freed its key before a new one takes it.
    let keyed = || moved.iter().map(|(_, run)| run).filter(|run| run.key.is_some());
    if keyed().any(|run| run.unsaved.is_new) && keyed().any(|run| !run.unsaved.is_new && !run.status.is_active()) {
        std::mem::take(&mut statement).run(&mut *db).await?;
    }
    runs::sql::insert(&mut statement, &moved);
    runs::sql::append_traces(&mut statement, &moved, now);
    runs::branches_sql::write(&mut statement, &moved);
    events::sql::write_waits(&mut statement, &moved);
    conversations::sql::write(&mut statement, batch, now);
    tasks::sql::insert(&mut statement, batch.iter().flat_map(|conversation| conversation.unsaved_tasks(true)));
    tasks::sql::update(&mut statement, batch.iter().flat_map(|conversation| conversation.unsaved_tasks(false)));
    messages_sql::insert(&mut statement, effects().flat_map(|it| &it.messages));
    let ratings = batch.iter().flat_map(|it| it.effects.ratings.iter().map(|(seq, rating)| (it.id, *seq, *rating)));
    messages_sql::rate(&mut statement, ratings);
    files_sql::delete(&mut statement, effects().flat_map(|it| &it.deleted_attachments));
    runs::requests_sql::insert(&mut statement, effects().flat_map(|it| &it.joined));
    let joins = batch.iter().flat_map(|it| it.effects.joined_runs.iter().map(|(run, home)| (it.id, *run, *home)));
    runs::requests_sql::note_joined(&mut statement, joins);
    audit::sql::insert(&mut statement, effects().flat_map(|it| &it.activity));
    events::sql::insert(&mut statement, effects().flat_map(|it| &it.events));
    statement
        .rows(effects().flat_map(|it| &it.receipts))
        .column("scope", |(receipt, _)| receipt.scope)
        .column("key", |(receipt, _)| receipt.key)
        .column("run_id", |(_, run)| run)
        .insert_into("receipts");
    outbox::queue_sql::insert(&mut statement, batch);
    let cancelled_calls = effects().flat_map(|it| &it.cancelled_calls);
    calls::sql::delete(&mut statement, cancelled_calls.chain(finished_calls.iter().map(|(_, call)| call)));
    let new_calls = effects().flat_map(|it| it.live_calls());
    calls::sql::insert(&mut statement, new_calls.map(|call| (call, leased.contains_key(&call.id))));
    statement.run(db).await
}

//! Reading what the machine has asked for. What many conversations ask for is read for all of them in one query.

use baton_core::{
    ids::ConversationId,
    limits,
    machine::{KeyHolder, Need, TaskCounts, World},
};
use chrono::{DateTime, Utc};
use serde_json::json;
use sqlx::{FromRow, PgConnection, Row};

use super::{batch::Conversations, load};
use crate::{conversations::messages_sql, runs::branches_sql, tasks};

pub(super) async fn supply(
    db: &mut PgConnection,
    conversations: &mut Conversations,
    world: &mut World<'_>,
    needs: Vec<(ConversationId, Need)>,
) -> sqlx::Result<()> {
    let (mut spans, mut keys, mut requesters) = (Vec::new(), Vec::new(), Vec::new());
    let (mut parents, mut branches, mut excluding) = (Vec::new(), Vec::new(), Vec::new());
    for (id, need) in needs {
        let conversation = &mut conversations[&id];
        match need {
            Need::Transcript => spans.push((id, (conversation.record.history_start, i64::MAX))),
            Need::KeyHolder { pipeline, key } => keys.push((pipeline, key)),
            Need::OpenTasks(identities) => requesters.push((id, identities)),
            Need::Branches { run, visit, places } => {
                parents.push(id);
                branches.push((run, visit, places));
            }
            Need::Exclusions => excluding.push(id),
            // Only a failed run leads to this.
            Need::UnsettledChildren(parent) => load::unsettled_children(db, conversation, parent).await?,
        }
    }
    if !spans.is_empty() {
        let histories = messages_sql::histories(&mut *db, &spans, limits::TRANSCRIPT_MESSAGES).await?;
        spans.iter().zip(histories).for_each(|((id, _), history)| conversations[id].supply_transcript(history));
    }
    if !branches.is_empty() {
        let stored = branches_sql::read(db, &branches).await?;
        for ((id, (run, visit, places)), stored) in parents.iter().zip(branches).zip(stored) {
            if let Some(run) = conversations[id].runs.get_mut(&run) {
                run.unsaved.branches.entry(visit).or_default().load(places, stored);
            }
        }
    }
    if !excluding.is_empty() {
        for (id, excluded) in tasks::sql::exclusions(&mut *db, &excluding).await? {
            conversations[&id].exclusions = Some(excluded);
        }
    }
    if !requesters.is_empty() {
        for (id, counts) in task_counts(db, &requesters, world.now).await? {
            conversations[&id].task_counts = Some(counts);
        }
    }
    if !keys.is_empty() {
        // What a conversation has done with a key since it was asked for is newer than what is stored.
        for (key, holder) in key_holders(db, &keys).await? {
            world.key_holders.entry(key).or_insert(Some(holder));
        }
        keys.into_iter().for_each(|key| _ = world.key_holders.entry(key).or_insert(None));
    }
    Ok(())
}

/// Of these pipelines and keys, those that an active run holds.
async fn key_holders(
    db: &mut PgConnection,
    keys: &[(String, String)],
) -> sqlx::Result<Vec<((String, String), KeyHolder)>> {
    let (pipelines, keys): (Vec<_>, Vec<_>) = keys.iter().map(|(pipeline, key)| (&**pipeline, &**key)).unzip();
    let select = sqlx::query(
        "select * from unnest($1::text[], $2::text[]) wanted (pipeline, key), lateral (
             select id, conversation_id, task_id from runs
             where array[pipeline, key] = array[wanted.pipeline, wanted.key]
               and key is not null and status in ('running', 'waiting') offset 0) holder",
    );
    let rows = select.bind(pipelines).bind(keys).fetch_all(db).await?;
    rows.iter().map(|row| Ok(((row.try_get("pipeline")?, row.try_get("key")?), KeyHolder::from_row(row)?))).collect()
}

/// For each conversation, the tasks of the user who has these identities.
async fn task_counts(
    db: &mut PgConnection,
    requesters: &[(ConversationId, Vec<String>)],
    now: DateTime<Utc>,
) -> sqlx::Result<Vec<(ConversationId, TaskCounts)>> {
    let (ids, identities): (Vec<_>, Vec<_>) = requesters.iter().map(|(id, all)| (*id, json!(all).to_string())).unzip();
    let select = sqlx::query_as(
        "select here,
                (select count(*) from (
                     select from tasks
                     where requester = any(identities) and closed_at is null and conversation_id is distinct from here
                     limit 10000) open),
                (select count(*) from (
                     select from tasks where requester = any(identities) and status = 'cancelled' and closed_at > $3
                     limit 10) withdrawn)
         from unnest($1::uuid[], $2::text[]) wanted (here, list),
         lateral (select array(select json_array_elements_text(list::json)) as identities offset 0) listed",
    );
    let rows: Vec<(_, i64, i64)> =
        select.bind(ids).bind(identities).bind(now - TaskCounts::LATELY).fetch_all(db).await?;
    let counts =
        |(id, open, withdrawn)| (id, TaskCounts { open_elsewhere: open as usize, withdrawn: withdrawn as usize });
    Ok(rows.into_iter().map(counts).collect())
}

//! Reading runs with all that they refer to.

use std::collections::HashMap;

use baton_core::{
    RunStatus,
    call::Usage,
    chat::Message,
    ids::{ConversationId, EventId, RunId},
    machine::takeover_bundle,
    pipeline::Step,
    task::Task,
};
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use serde_json::Value;
use sqlx::{PgConnection, PgPool, postgres::PgPoolCopyExt, types::Json};

use super::Selection;
use crate::db::cleaned;

/// The runs `$1` and their descendants, as the table `family`.
macro_rules! family {
    () => {
        "with recursive family (id, root) as (
             select id, id from unnest($1::uuid[]) id
             union all
             select runs.id, root from family join runs on parent_id = family.id) "
    };
}

pub(super) async fn select(db: &PgPool, selection: &Selection) -> sqlx::Result<Vec<Vec<RunId>>> {
    let select = sqlx::query_scalar(
        "select array_agg(id order by id) from runs
         where started_at >= $1 and parent_id is null and definition_id <> $2 and ($3::text is null or pipeline = $3)
         group by conversation_id
         having $4::text is null
             or exists (select from messages where conversation_id = runs.conversation_id and rating = $4 and at >= $1)
         order by max(started_at) desc limit $5",
    );
    let select = select.bind(selection.since).bind(takeover_bundle().id).bind(cleaned(&selection.pipeline));
    let limit = selection.limit.map(|limit| i64::try_from(limit).unwrap_or(i64::MAX));
    select.bind(selection.feedback.map(|it| it.as_str())).bind(limit).fetch_all(db).await
}

pub(super) async fn usage(db: &PgPool, roots: &[RunId]) -> sqlx::Result<Usage> {
    let select = sqlx::query_as(concat!(
        family!(),
        "select coalesce(sum((step #>> '{usage,input_tokens}')::bigint), 0)::bigint,
                coalesce(sum((step #>> '{usage,output_tokens}')::bigint), 0)::bigint
         from family join traces on run_id = family.id, json_array_elements(steps) step",
    ));
    let (input, output): (i64, i64) = select.bind(roots).fetch_one(db).await?;
    Ok(Usage { input_tokens: input.cast_unsigned(), output_tokens: output.cast_unsigned() })
}

#[derive(sqlx::FromRow)]
pub(super) struct FamilyRow {
    pub root: RunId,
    pub id: RunId,
    pub parent_id: Option<RunId>,
    pub conversation_id: ConversationId,
    pub definition_id: uuid::Uuid,
    pub pipeline: String,
    pub key: Option<String>,
    pub status: RunStatus,
    pub output: Value,
}

/// Each root comes before its descendants.
pub(super) async fn families(db: &mut PgConnection, roots: &[RunId]) -> sqlx::Result<Vec<FamilyRow>> {
    let select = sqlx::query_as(concat!(
        family!(),
        "select root, id, parent_id, conversation_id, definition_id, pipeline, key, status,
                coalesce(memory #> '{reserved,output}', memory #> '{reserved,result}', 'null') as output
         from family join runs using (id) order by id <> root, id",
    ));
    select.bind(roots).fetch_all(db).await
}

pub(super) async fn steps(db: &mut PgConnection, runs: &[RunId]) -> sqlx::Result<Vec<(RunId, (DateTime<Utc>, Step))>> {
    let select = sqlx::query_as("select run_id, at, steps from traces where run_id = any($1) order by run_id, part");
    let parts: Vec<(RunId, DateTime<Utc>, Json<Vec<Step>>)> = select.bind(runs).fetch_all(db).await?;
    Ok(parts.into_iter().flat_map(|(run, at, steps)| steps.0.into_iter().map(move |step| (run, (at, step)))).collect())
}

pub(super) async fn tasks(db: &mut PgConnection, conversations: &[ConversationId]) -> sqlx::Result<Vec<Task>> {
    let select = sqlx::query_as("select body, title, instructions from tasks where conversation_id = any($1)");
    select.bind(conversations).fetch_all(db).await
}

pub(super) async fn messages(db: &mut PgConnection, conversations: &[ConversationId]) -> sqlx::Result<Vec<Message>> {
    let select = sqlx::query_as(
        "select conversation_id, seq, at, run_id, author, name, text, attachments, reply_to, rating from messages
         where conversation_id = any($1) order by conversation_id, seq",
    );
    select.bind(conversations).fetch_all(db).await
}

pub(super) async fn events(db: &mut PgConnection, ids: &[EventId]) -> sqlx::Result<HashMap<EventId, (String, Value)>> {
    let select = sqlx::query_as("select id, name, payload from events where id = any($1)");
    Ok(select.bind(ids).fetch_all(db).await?.into_iter().map(|(id, name, payload)| (id, (name, payload))).collect())
}

pub(super) async fn copy_knowledge(from: &PgPool, to: &PgPool) -> sqlx::Result<()> {
    for (table, rows) in
        [("articles", "articles"), ("embeddings", "(select * from embeddings where vector is not null)")]
    {
        let mut source = from.copy_out_raw(&format!("copy {rows} to stdout (format binary)")).await?;
        let mut target = to.copy_in_raw(&format!("copy {table} from stdin (format binary)")).await?;
        while let Some(bytes) = source.try_next().await? {
            target.send(bytes).await?;
        }
        target.finish().await?;
    }
    Ok(())
}

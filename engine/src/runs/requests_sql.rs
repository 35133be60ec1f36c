//! The tables `joined_requests` and `joined_runs`.

use baton_core::{
    ids::{ConversationId, RunId},
    pipeline::JoinedRequest,
};
use sqlx::{PgPool, types::Json};

use crate::db::{Document, Statement};

pub(crate) fn insert<'a>(statement: &mut Statement, requests: impl Iterator<Item = &'a (RunId, JoinedRequest)>) {
    statement
        .rows(requests)
        .column("id", |(_, request)| request.id)
        .column("run_id", |(run, _)| run)
        .column("request", |(_, request)| Document(request))
        .insert_into("joined_requests");
}

/// Each is a conversation, a run that its user has joined, and the conversation of that run.
pub(crate) fn note_joined(
    statement: &mut Statement,
    joins: impl Iterator<Item = (ConversationId, RunId, ConversationId)>,
) {
    statement
        .rows(joins)
        .column("conversation_id", |(conversation, ..)| conversation)
        .column("run_id", |(_, run, _)| run)
        .column("home", |(.., home)| home)
        .insert_or("joined_runs", "on conflict do nothing");
}

pub(super) async fn oldest(db: &PgPool, most: i64) -> sqlx::Result<Vec<(RunId, Json<JoinedRequest>)>> {
    sqlx::query_as("select run_id, request from joined_requests order by id limit $1").bind(most).fetch_all(db).await
}

pub(super) async fn delete(db: &PgPool, ids: &[RunId]) -> sqlx::Result<()> {
    sqlx::query("delete from joined_requests where id = any($1)").bind(ids).execute(db).await.map(drop)
}

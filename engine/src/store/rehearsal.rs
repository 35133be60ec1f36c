//! Queries for pipelines' own tests. They read whole tables, which suits only a throwaway database.

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, PgPool};

use super::runs::view_columns;
use crate::{chat::Message, machine::RunView, task::Task};

pub(crate) async fn create_database(server_url: &str, name: &str) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(server_url).await?;
    connection.execute(AssertSqlSafe(format!("create database {name}"))).await?;
    connection.close().await
}

pub(crate) async fn root_runs(pool: &PgPool) -> sqlx::Result<Vec<RunView>> {
    let query = concat!("select ", view_columns!(), " from runs where parent_id is null order by started_at, id");
    sqlx::query_as(query).fetch_all(pool).await
}

pub(crate) async fn open_tasks(pool: &PgPool) -> sqlx::Result<Vec<Task>> {
    let query = "select body, title, instructions from tasks where closed_at is null order by opened_at, id";
    sqlx::query_as(query).fetch_all(pool).await
}

pub(crate) async fn sent_messages(pool: &PgPool) -> sqlx::Result<Vec<Message>> {
    sqlx::query_as(
        "select conversation_id, seq, at, run_id, author, name, text, attachments from messages
         where author <> 'user' order by at, conversation_id, seq",
    )
    .fetch_all(pool)
    .await
}

pub(crate) async fn has_calls(pool: &PgPool) -> sqlx::Result<bool> {
    sqlx::query_scalar("select exists (select from calls)").fetch_one(pool).await
}

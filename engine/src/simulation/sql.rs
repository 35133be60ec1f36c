//! Queries for pipelines' own tests. They read whole tables, which suits only a throwaway database.

use baton_core::{chat::Message, machine::RunView, task::Task};
use chrono::{DateTime, Utc};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, PgPool};

use crate::runs::sql::view_columns;

pub(crate) async fn create_database(server_url: &str, name: &str) -> sqlx::Result<()> {
    on_server(server_url, format!("create database {name}")).await
}

pub(crate) async fn drop_database(server_url: &str, name: &str) -> sqlx::Result<()> {
    on_server(server_url, format!("drop database {name} with (force)")).await
}

async fn on_server(server_url: &str, statement: String) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(server_url).await?;
    connection.execute(AssertSqlSafe(statement)).await?;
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

/// When the engine next has something to do of its own accord; in the past if it has now.
pub(crate) async fn next_work(pool: &PgPool) -> sqlx::Result<Option<DateTime<Utc>>> {
    sqlx::query_scalar(
        "select least(
             (select min(wake_at) from runs),
             (select min(wake_at) from conversations),
             (select min(not_before) from calls),
             (select min(emitted_at) from events where pending),
             (select min(since) from waits where pending),
             (select 'epoch'::timestamptz from joined_requests limit 1)
         )",
    )
    .fetch_one(pool)
    .await
}

pub(super) async fn open_tickets(pool: &PgPool) -> sqlx::Result<usize> {
    let count = sqlx::query_scalar("select count(*) from conversations, json_array_elements(memory -> 'tickets')");
    count.fetch_one(pool).await.map(|count: i64| count as usize)
}

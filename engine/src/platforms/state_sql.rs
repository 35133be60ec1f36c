//! The small things that chat adapters remember.

use std::time::Duration;

use baton_core::{chat::Platform, ids::ConversationId};
use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::PgPool;

use super::SlowUpdate;
use crate::db::text;

pub(crate) async fn subject_of(
    db: &PgPool,
    chat: &str,
    message: &str,
) -> sqlx::Result<Option<(ConversationId, String)>> {
    let found =
        sqlx::query_as("select conversation_id, subject from shown where message_id = $1 and chat = $2 limit 1");
    found.bind(message).bind(chat).fetch_optional(db).await
}

/// Whether staff hold the conversation, or `None` if it has no active run.
pub(crate) async fn is_taken_over(
    db: impl sqlx::PgExecutor<'_>,
    conversation: ConversationId,
) -> sqlx::Result<Option<bool>> {
    sqlx::query_scalar(
        "select bool_or((select kind from tasks where id = runs.task_id) is not distinct from 'takeover')
         from runs where conversation_id = $1 and ended_at is null",
    )
    .bind(conversation)
    .fetch_one(db)
    .await
}

/// A question that staff's takeover held back, or interrupted, counts from when they handed the conversation back.
pub(crate) async fn asked_at(
    db: &PgPool,
    conversation: ConversationId,
    seq: i64,
) -> sqlx::Result<Option<DateTime<Utc>>> {
    let at = sqlx::query_scalar(
        "select greatest(at, (select max(closed_at) from tasks where conversation_id = $1 and kind = 'takeover'))
         from messages where conversation_id = $1 and seq = $2",
    );
    at.bind(conversation).bind(seq).fetch_optional(db).await
}

pub(crate) async fn anchor(db: &PgPool, conversation: ConversationId) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar("select message_id from reply_anchors where conversation_id = $1")
        .bind(conversation)
        .fetch_optional(db)
        .await
}

pub(crate) async fn set_anchor(db: &PgPool, conversation: ConversationId, message: Option<&str>) -> sqlx::Result<()> {
    let query = match message {
        None => sqlx::query("delete from reply_anchors where conversation_id = $1").bind(conversation),
        Some(message) => sqlx::query(
            "insert into reply_anchors values ($1, $2) on conflict (conversation_id) do update set message_id = $2",
        )
        .bind(conversation)
        .bind(message),
    };
    query.execute(db).await.map(drop)
}

pub(crate) async fn guided_forms(
    db: &PgPool,
    platform: Platform,
    life: Duration,
) -> sqlx::Result<Vec<(ConversationId, Value)>> {
    sqlx::query_as(
        "with stale as (delete from guided_forms where updated_at < now() - make_interval(secs => $2))
         select conversation_id, progress from guided_forms
         where platform = $1 and updated_at >= now() - make_interval(secs => $2)",
    )
    .bind(platform)
    .bind(life.as_secs_f64())
    .fetch_all(db)
    .await
}

pub(crate) async fn keep_guided_form(
    db: &PgPool,
    platform: Platform,
    conversation: ConversationId,
    progress: Value,
) -> sqlx::Result<()> {
    sqlx::query(
        "insert into guided_forms values ($1, $2, $3::json)
         on conflict (conversation_id) do update set progress = excluded.progress, updated_at = now()",
    )
    .bind(conversation)
    .bind(platform)
    .bind(progress.to_string())
    .execute(db)
    .await
    .map(drop)
}

pub(crate) async fn cursor(db: &PgPool, platform: Platform, channel: &str) -> sqlx::Result<Option<i64>> {
    let cursor = sqlx::query_scalar("select last_message from channel_cursors where platform = $1 and channel = $2");
    cursor.bind(platform).bind(channel).fetch_optional(db).await
}

pub(crate) async fn advance_cursors(db: &PgPool, platform: Platform, cursors: &[(String, i64)]) -> sqlx::Result<()> {
    let (channels, messages): (Vec<_>, Vec<_>) =
        cursors.iter().map(|(channel, message)| (channel.as_str(), *message)).unzip();
    sqlx::query(
        "insert into channel_cursors as stored select $1, * from unnest($2::text[], $3::bigint[]) order by 2
         on conflict (platform, channel)
         do update set last_message = greatest(stored.last_message, excluded.last_message), updated_at = now()",
    )
    .bind(platform)
    .bind(channels)
    .bind(messages)
    .execute(db)
    .await
    .map(drop)
}

pub(crate) async fn recent_channels(db: &PgPool, platform: Platform, within: Duration) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(
        "select channel from channel_cursors where platform = $1 and updated_at > now() - make_interval(secs => $2)
         order by updated_at desc",
    )
    .bind(platform)
    .bind(within.as_secs_f64())
    .fetch_all(db)
    .await
}

/// Says whether `holder` has the lease. The lock keeps that from passing on until the rows are committed.
pub(crate) async fn park_updates(
    db: &PgPool,
    platform: Platform,
    holder: i32,
    updates: &[SlowUpdate],
) -> sqlx::Result<bool> {
    sqlx::query_scalar(
        "with lease as (select platform from platform_leases where platform = $1 and holder = $2 for share),
              parked as (insert into parked_updates (platform, id, sender, body)
                         select * from lease, unnest($3::bigint[], $4::text[], $5::text[]) on conflict do nothing)
         select exists (select from lease)",
    )
    .bind(platform)
    .bind(holder)
    .bind(Vec::from_iter(updates.iter().map(|update| update.id)))
    .bind(Vec::from_iter(updates.iter().map(|update| update.sender.as_ref().map(text))))
    .bind(Vec::from_iter(updates.iter().map(|update| update.body.as_str())))
    .fetch_one(db)
    .await
}

pub(crate) async fn parked_updates(db: &PgPool, platform: Platform) -> sqlx::Result<Vec<(i64, String)>> {
    let parked = sqlx::query_as("select id, body from parked_updates where platform = $1 order by id");
    parked.bind(platform).fetch_all(db).await
}

pub(crate) async fn forget_updates(db: &PgPool, platform: Platform, ids: &[i64]) -> sqlx::Result<()> {
    let forget = sqlx::query("delete from parked_updates where platform = $1 and id = any($2)");
    forget.bind(platform).bind(ids).execute(db).await.map(drop)
}

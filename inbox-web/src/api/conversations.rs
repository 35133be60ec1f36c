//! Conversations, for admins and the support role.

use axum::Json;
use baton_core::ids::ConversationId;
use baton_engine::{
    conversations::{ConversationQuery, ConversationView},
    db::Page,
    timeline::Timeline,
};
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use super::{
    caller::Caller,
    tasks::{Before, TaskView},
};
use crate::{
    App, download,
    extract::{Path, Query},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_conversations))
        .routes(routes!(read_conversation))
        .routes(routes!(read_conversation_timeline))
        .routes(routes!(read_conversation_file))
        .routes(routes!(take_conversation_over))
        .routes(routes!(close_conversation))
}

/// List or search conversations, latest first
#[utoipa::path(get, path = "/api/v1/conversations", tag = "conversations", params(ConversationQuery),
    responses((status = 200, description = "A page of conversations", body = Page<ConversationView>)))]
async fn list_conversations(
    Caller(client): Caller,
    Query(query): Query<ConversationQuery>,
) -> Answer<Json<Page<ConversationView>>> {
    Ok(Json(client.conversations(&query).await?))
}

/// Read a conversation
#[utoipa::path(get, path = "/api/v1/conversations/{id}", tag = "conversations", params(("id" = ConversationId, Path)),
    responses((status = 200, description = "The conversation", body = ConversationView)))]
async fn read_conversation(Caller(client): Caller, Path(id): Path<ConversationId>) -> Answer<Json<ConversationView>> {
    Ok(Json(client.conversation(id).await?))
}

/// Read a conversation's messages, and what staff did
#[utoipa::path(get, path = "/api/v1/conversations/{id}/timeline", tag = "conversations",
    params(("id" = ConversationId, Path), Before),
    responses((status = 200, description = "The newest 100 messages, and what staff did", body = Timeline)))]
async fn read_conversation_timeline(
    Caller(client): Caller,
    Path(id): Path<ConversationId>,
    Query(query): Query<Before>,
) -> Answer<Json<Timeline>> {
    Ok(Json(client.conversation_timeline(&client.conversation(id).await?, query.before).await?.0))
}

/// Download a file of a conversation
#[utoipa::path(get, path = "/api/v1/conversations/{id}/files/{seq}/{file}", tag = "conversations",
    params(("id" = ConversationId, Path), ("seq" = i64, Path), ("file" = Uuid, Path)),
    responses((status = 200, description = "The file", content_type = "application/octet-stream")))]
async fn read_conversation_file(
    Caller(client): Caller,
    Path((id, seq, file)): Path<(ConversationId, i64, Uuid)>,
) -> Answer {
    let (attachment, bytes) = client.conversation_attachment(id, seq, file).await?;
    Ok(download::attachment(&attachment, bytes))
}

/// Take a conversation over from the bot
///
/// It also reopens a closed ticket. Reply to the task in order to write first.
#[utoipa::path(post, path = "/api/v1/conversations/{id}/takeover", tag = "conversations", params(("id" = ConversationId, Path)),
    responses((status = 200, description = "The live chat's task", body = TaskView)))]
async fn take_conversation_over(Caller(client): Caller, Path(id): Path<ConversationId>) -> Answer<Json<TaskView>> {
    Ok(Json(client.take_over(client.conversation(id).await?.id).await?.task.into()))
}

/// Close a conversation's ticket
#[utoipa::path(post, path = "/api/v1/conversations/{id}/close", tag = "conversations", params(("id" = ConversationId, Path)),
    responses((status = 200, description = "The conversation", body = ConversationView)))]
async fn close_conversation(Caller(client): Caller, Path(id): Path<ConversationId>) -> Answer<Json<ConversationView>> {
    client.close_ticket(&client.conversation(id).await?).await?;
    Ok(Json(client.conversation(id).await?))
}

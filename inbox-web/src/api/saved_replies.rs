//! Saved replies.

use axum::{Json, http::StatusCode};
use baton_engine::{db::Page, saved_replies::SavedReply};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::caller::Caller;
use crate::{
    App,
    extract::{JsonBody, Path},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_saved_replies, save_reply)).routes(routes!(delete_saved_reply))
}

/// List the saved replies
#[utoipa::path(get, path = "/api/v1/saved-replies", tag = "saved replies",
    responses((status = 200, description = "All of them, by name", body = Page<SavedReply>)))]
async fn list_saved_replies(Caller(client): Caller) -> Answer<Json<Page<SavedReply>>> {
    Ok(Json(Page::whole(client.saved_replies().await?)))
}

/// Save a reply, or replace the one of that name
#[utoipa::path(post, path = "/api/v1/saved-replies", tag = "saved replies", request_body = SavedReply,
    responses((status = 200, description = "As it is stored", body = SavedReply)))]
async fn save_reply(Caller(client): Caller, JsonBody(reply): JsonBody<SavedReply>) -> Answer<Json<SavedReply>> {
    Ok(Json(client.save_reply(&reply.name, &reply.text).await?))
}

/// Delete a saved reply
#[utoipa::path(delete, path = "/api/v1/saved-replies/{name}", tag = "saved replies", params(("name" = String, Path)),
    responses((status = 204, description = "It is gone")))]
async fn delete_saved_reply(Caller(client): Caller, Path(name): Path<String>) -> Answer<StatusCode> {
    client.delete_saved_reply(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

//! An admin's chat with the bot, as a test customer.

use axum::Json;
use baton_core::chat::Message;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{caller::Admin, tasks::Text};
use crate::{App, extract::JsonBody, problem::Answer};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_test_chat, say_in_test_chat))
}

#[derive(Serialize, ToSchema)]
struct TestChatView {
    messages: Vec<Message>,
    /// The answers that an open question offers.
    options: Vec<String>,
    /// The bot is working on an answer.
    working: bool,
}

/// Read the caller's test chat
#[utoipa::path(get, path = "/api/v1/test-chat", tag = "test chat",
    responses((status = 200, description = "Its last 100 messages", body = TestChatView)))]
async fn read_test_chat(Admin(client): Admin) -> Answer<Json<TestChatView>> {
    let chat = client.test_chat().await?;
    Ok(Json(TestChatView { messages: chat.messages, options: chat.options, working: chat.working }))
}

/// Write to the bot as a test customer
#[utoipa::path(post, path = "/api/v1/test-chat", tag = "test chat", request_body = Text,
    responses((status = 200, description = "The chat, once the message is committed", body = TestChatView)))]
async fn say_in_test_chat(admin: Admin, JsonBody(body): JsonBody<Text>) -> Answer<Json<TestChatView>> {
    admin.0.say_in_test_chat(&body.text).await?;
    read_test_chat(admin).await
}

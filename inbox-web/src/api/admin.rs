//! The rest of what admins see: pipelines, problems, the test chat, the audit log and the overview.

use axum::{Json, extract::State, http::StatusCode};
use baton_engine::{
    chat::Message,
    delivery::Undelivered,
    inbox::{AuditEntry, AuditQuery, Overview, Page, Remedy, RunRow},
    people::Surface,
    pipeline::Field,
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    caller::Admin,
    tasks::{TaskView, Text},
};
use crate::{
    App, download,
    extract::{JsonBody, Path, Query},
    present::form::input_fields,
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_pipelines))
        .routes(routes!(read_problems))
        .routes(routes!(mend_delivery))
        .routes(routes!(read_test_chat, say_in_test_chat))
        .routes(routes!(read_audit_log))
        .routes(routes!(export_audit_log))
        .routes(routes!(read_overview))
}

#[derive(Serialize, ToSchema)]
struct PipelineView {
    name: String,
    version: u32,
    description: Option<String>,
    inputs: Vec<Field>,
}

/// List the pipelines being served
#[utoipa::path(get, path = "/api/v1/pipelines", tag = "runs",
    responses((status = 200, description = "Each pipeline's highest version", body = Page<PipelineView>)))]
async fn list_pipelines(State(app): State<App>, _: Admin) -> Json<Page<PipelineView>> {
    let catalog = app.engine.catalog();
    let pipelines = catalog.bundles().map(|bundle| bundle.root()).map(|pipeline| PipelineView {
        name: pipeline.name.clone(),
        version: pipeline.version,
        description: pipeline.header.description.clone(),
        inputs: input_fields(pipeline),
    });
    Json(Page::whole(pipelines.collect()))
}

#[derive(Serialize, ToSchema)]
struct ProblemsView {
    /// Calls whose outcome is unknown, and tasks that too few people can decide.
    tasks: Vec<TaskView>,
    runs: Vec<RunRow>,
    undelivered: Vec<Undelivered>,
}

/// Read what needs an admin
#[utoipa::path(get, path = "/api/v1/problems", tag = "problems",
    responses((status = 200, description = "Up to 100 of each kind", body = ProblemsView)))]
async fn read_problems(State(app): State<App>, Admin(caller): Admin) -> Answer<Json<ProblemsView>> {
    let problems = app.engine.problems(&caller.standing(&app).await).await?;
    let tasks = problems.tasks.into_iter().map(TaskView::from).collect();
    Ok(Json(ProblemsView { tasks, runs: problems.runs, undelivered: problems.undelivered }))
}

/// Retry or dismiss an undelivered message
#[utoipa::path(post, path = "/api/v1/deliveries/{id}/{remedy}", tag = "problems",
    params(("id" = i64, Path), ("remedy" = inline(Remedy), Path)), responses((status = 204, description = "Done")))]
async fn mend_delivery(
    State(app): State<App>,
    Admin(caller): Admin,
    Path((id, remedy)): Path<(i64, Remedy)>,
) -> Answer<StatusCode> {
    app.engine.mend_delivery(&caller.standing(&app).await, Surface::Api, id, remedy).await?;
    Ok(StatusCode::NO_CONTENT)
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
async fn read_test_chat(State(app): State<App>, Admin(caller): Admin) -> Answer<Json<TestChatView>> {
    let chat = app.engine.test_chat(&caller.standing(&app).await).await?;
    Ok(Json(TestChatView { messages: chat.messages, options: chat.options, working: chat.working }))
}

/// Write to the bot as a test customer
#[utoipa::path(post, path = "/api/v1/test-chat", tag = "test chat", request_body = Text,
    responses((status = 200, description = "The chat, once the message is committed", body = TestChatView)))]
async fn say_in_test_chat(
    State(app): State<App>,
    admin: Admin,
    JsonBody(body): JsonBody<Text>,
) -> Answer<Json<TestChatView>> {
    app.engine.say_in_test_chat(&admin.0.standing(&app).await, &body.text).await?;
    read_test_chat(State(app), admin).await
}

/// Read the audit log, newest first
#[utoipa::path(get, path = "/api/v1/audit", tag = "audit", params(AuditQuery),
    responses((status = 200, description = "A page of entries", body = Page<AuditEntry>)))]
async fn read_audit_log(
    State(app): State<App>,
    Admin(caller): Admin,
    Query(query): Query<AuditQuery>,
) -> Answer<Json<Page<AuditEntry>>> {
    Ok(Json(app.engine.audit_log(&caller.standing(&app).await, &query).await?))
}

/// Export the audit log
#[utoipa::path(get, path = "/api/v1/audit.csv", tag = "audit", params(AuditQuery),
    responses((status = 200, description = "Every entry that fits the filters", content_type = "text/csv")))]
async fn export_audit_log(State(app): State<App>, Admin(caller): Admin, Query(query): Query<AuditQuery>) -> Answer {
    download::audit_log(app.engine.clone(), caller.standing(&app).await, query).await
}

/// Read the overview's figures
#[utoipa::path(get, path = "/api/v1/overview", tag = "audit",
    responses((status = 200, description = "The figures", body = Overview)))]
async fn read_overview(State(app): State<App>, Admin(caller): Admin) -> Answer<Json<Overview>> {
    Ok(Json(app.engine.overview(&caller.standing(&app).await).await?))
}

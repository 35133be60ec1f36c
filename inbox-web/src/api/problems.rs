//! What needs an admin: stuck tasks, failed runs and undelivered messages.

use axum::{Json, http::StatusCode};
use baton_engine::{operations::Resolution, outbox::Undelivered, runs::RunRow};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{caller::Admin, tasks::TaskView};
use crate::{App, extract::Path, problem::Answer};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_problems)).routes(routes!(mend_delivery))
}

#[derive(Serialize, ToSchema)]
struct ProblemsView {
    /// Calls whose outcome is unknown, and tasks that too few people can decide.
    tasks: Vec<TaskView>,
    runs: Vec<RunRow>,
    undelivered: Vec<Undelivered>,
    /// Documents that cannot be read, and vectors that cannot be had.
    knowledge: Vec<baton_engine::knowledge::KnowledgeProblem>,
}

/// Read what needs an admin
#[utoipa::path(get, path = "/api/v1/problems", tag = "problems",
    responses((status = 200, description = "Up to 100 of each kind", body = ProblemsView)))]
async fn read_problems(Admin(client): Admin) -> Answer<Json<ProblemsView>> {
    let problems = client.problems().await?;
    let tasks = problems.tasks.into_iter().map(TaskView::from).collect();
    Ok(Json(ProblemsView {
        tasks,
        runs: problems.runs,
        undelivered: problems.undelivered,
        knowledge: problems.knowledge,
    }))
}

/// Retry or dismiss an undelivered message
#[utoipa::path(post, path = "/api/v1/deliveries/{id}/{remedy}", tag = "problems",
    params(("id" = i64, Path), ("remedy" = inline(Resolution), Path)), responses((status = 204, description = "Done")))]
async fn mend_delivery(Admin(client): Admin, Path((id, resolution)): Path<(i64, Resolution)>) -> Answer<StatusCode> {
    client.resolve_undelivered(id, resolution).await?;
    Ok(StatusCode::NO_CONTENT)
}

//! The rest of what admins see: pipelines, the audit log and the overview.

use axum::{Json, extract::State};
use baton_engine::{
    inbox::{AuditEntry, AuditQuery, Overview, Page},
    pipeline::Field,
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::caller::Admin;
use crate::{App, download, extract::Query, present::form::input_fields, problem::Answer};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_pipelines))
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

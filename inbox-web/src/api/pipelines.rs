//! The pipelines being served, for admins.

use axum::Json;
use baton_core::field::Field;
use baton_engine::db::Page;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::caller::Admin;
use crate::{App, present::form::input_fields, problem::Answer};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_pipelines))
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
async fn list_pipelines(Admin(client): Admin) -> Answer<Json<Page<PipelineView>>> {
    let catalog = client.catalog()?;
    let pipelines = catalog.bundles().map(|bundle| bundle.root()).map(|pipeline| PipelineView {
        name: pipeline.name.clone(),
        version: pipeline.version,
        description: pipeline.header.description.clone(),
        inputs: input_fields(pipeline),
    });
    Ok(Json(Page::whole(pipelines.collect())))
}

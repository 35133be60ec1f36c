//! The pipelines being served, for admins.

use axum::Json;
use baton_core::{field::Field, machine::UpgradeOptions};
use baton_engine::{db::Page, runs::UpgradeReport};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::caller::Admin;
use crate::{
    App,
    extract::{JsonBody, Path},
    present::form::input_fields,
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_pipelines)).routes(routes!(upgrade_runs))
}

#[derive(Serialize, ToSchema)]
struct PipelineView {
    name: String,
    version: u32,
    description: Option<String>,
    inputs: Vec<Field>,
    /// The active runs that are pinned to an older definition.
    outdated_runs: i64,
}

/// List the pipelines being served
#[utoipa::path(get, path = "/api/v1/pipelines", tag = "runs",
    responses((status = 200, description = "Each pipeline's highest version", body = Page<PipelineView>)))]
async fn list_pipelines(Admin(client): Admin) -> Answer<Json<Page<PipelineView>>> {
    let (catalog, outdated) = (client.catalog()?, client.outdated_runs().await?);
    let pipelines = catalog.bundles().map(|bundle| bundle.root()).map(|pipeline| PipelineView {
        name: pipeline.name.clone(),
        version: pipeline.version,
        description: pipeline.header.description.clone(),
        inputs: input_fields(pipeline),
        outdated_runs: outdated.get(&pipeline.name).copied().unwrap_or_default(),
    });
    Ok(Json(Page::whole(pipelines.collect())))
}

/// Move a pipeline's waiting and failed runs to the definition being served
///
/// Each run is upgraded whole, or stays as it is.
#[utoipa::path(post, path = "/api/v1/pipelines/{name}/upgrade", tag = "runs", params(("name" = String, Path)),
    request_body = Option<UpgradeOptions>, responses((status = 200, description = "What became of each", body = UpgradeReport)))]
async fn upgrade_runs(
    Admin(client): Admin,
    Path(name): Path<String>,
    options: Option<JsonBody<UpgradeOptions>>,
) -> Answer<Json<UpgradeReport>> {
    let (runs, _) = client.outdated_of(&name).await?;
    Ok(Json(client.upgrade_runs(&name, runs, options.map(|it| it.0).unwrap_or_default()).await?))
}

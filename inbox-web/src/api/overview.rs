//! The overview's figures, for admins.

use axum::Json;
use baton_engine::operations::Overview;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::caller::Admin;
use crate::{App, problem::Answer};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_overview))
}

/// Read the overview's figures
#[utoipa::path(get, path = "/api/v1/overview", tag = "audit",
    responses((status = 200, description = "The figures", body = Overview)))]
async fn read_overview(Admin(client): Admin) -> Answer<Json<Overview>> {
    Ok(Json(client.overview().await?))
}

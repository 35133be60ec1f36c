//! The audit log, for admins.

use axum::Json;
use baton_engine::{
    audit::{AuditEntry, AuditQuery},
    db::Page,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::caller::Admin;
use crate::{App, download, extract::Query, problem::Answer};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(read_audit_log)).routes(routes!(export_audit_log))
}

/// Read the audit log, newest first
#[utoipa::path(get, path = "/api/v1/audit", tag = "audit", params(AuditQuery),
    responses((status = 200, description = "A page of entries", body = Page<AuditEntry>)))]
async fn read_audit_log(Admin(client): Admin, Query(query): Query<AuditQuery>) -> Answer<Json<Page<AuditEntry>>> {
    Ok(Json(client.audit_log(&query).await?))
}

/// Export the audit log
#[utoipa::path(get, path = "/api/v1/audit.csv", tag = "audit", params(AuditQuery),
    responses((status = 200, description = "Every entry that fits the filters", content_type = "text/csv")))]
async fn export_audit_log(Admin(client): Admin, Query(query): Query<AuditQuery>) -> Answer {
    download::audit_log(client, query).await
}

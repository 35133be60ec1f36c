//! The audit log.

use askama::Template;
use axum::{Router, extract::State, routing::get};
use baton_engine::{
    PersonId,
    inbox::{AuditEntry, AuditQuery, Page},
};

use super::{frame::Frame, render, visitor::Visitor};
use crate::{
    App, download,
    extract::Query,
    present::{self, deeds},
    problem::Answer,
};

pub fn routes() -> Router<App> {
    Router::new().route("/audit", get(show)).route("/audit.csv", get(export))
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    frame: Frame,
    query: AuditQuery,
    page: Page<AuditEntry>,
    people: Vec<(PersonId, String)>,
}

async fn show(State(app): State<App>, visitor: Visitor, Query(query): Query<AuditQuery>) -> Answer {
    let page = app.engine.audit_log(&visitor.standing, &query).await?;
    let people = app.engine.directory().people().map(|person| (person.id, person.name.clone())).collect();
    render(&AuditPage { frame: Frame::new(&app, &visitor, "audit").await?, query, page, people })
}

async fn export(State(app): State<App>, visitor: Visitor, Query(query): Query<AuditQuery>) -> Answer {
    download::audit_log(app.engine.clone(), visitor.standing, query).await
}

//! What needs an admin: stuck tasks, failed runs and undelivered messages.

use askama::Template;
use axum::{
    Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use baton_core::{RunStatus, ids::RunId, people::Surface, task::TaskKind};
use baton_engine::operations::{Problems, Resolution};
use serde::Deserialize;

use super::{flash::done, frame::Frame, render, visitor::Visitor};
use crate::{
    App,
    extract::{Form, Path, Query},
    present::{self, form::Posted},
    problem::{Answer, Problem},
    security,
};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/problems", get(show))
        .route("/problems/runs/{id}/{resolution}", post(resolve_run))
        .route("/problems/deliveries/{id}/{resolution}", post(resolve_undelivered))
}

#[derive(Template)]
#[template(path = "problems.html")]
struct ProblemsPage {
    frame: Frame,
    problems: Problems,
}

async fn show(State(app): State<App>, visitor: Visitor) -> Answer {
    let problems = app.engine.problems(&visitor.principal).await?;
    render(&ProblemsPage { frame: Frame::new(&app, &visitor, "problems").await?, problems })
}

fn words(resolution: Resolution) -> &'static str {
    match resolution {
        Resolution::Retry => "Trying again",
        Resolution::Dismiss => "Dismissed",
    }
}

/// Refuses a form that is about an earlier failure of the run than its latest, which its sender has not seen.
pub(super) async fn check_failure_was_seen(app: &App, id: RunId, posted: &Posted) -> Answer<()> {
    let Some(seen) = posted.get("ended") else { return Ok(()) };
    if app.engine.run(id).await?.ended_at.is_some_and(|at| at.timestamp_micros().to_string() != seen) {
        let detail = "This run has been retried since you saw it, so nothing was done. Please look again.";
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    Ok(())
}

async fn resolve_run(
    State(app): State<App>,
    visitor: Visitor,
    Path((id, resolution)): Path<(RunId, Resolution)>,
    Form(posted): Form<Posted>,
) -> Answer {
    check_failure_was_seen(&app, id, &posted).await?;
    match resolution {
        Resolution::Retry => drop(app.engine.retry_run(id, Some(visitor.actor())).await?),
        Resolution::Dismiss => app.engine.dismiss_run(&visitor.principal, Surface::Web, id).await?,
    }
    Ok(done("/problems", words(resolution)))
}

/// A timeline has a Retry button too.
#[derive(Deserialize)]
struct Back {
    back: Option<String>,
}

async fn resolve_undelivered(
    State(app): State<App>,
    visitor: Visitor,
    Path((id, resolution)): Path<(i64, Resolution)>,
    Query(back): Query<Back>,
) -> Answer {
    app.engine.resolve_undelivered(&visitor.principal, Surface::Web, id, resolution).await?;
    Ok(done(back.back.as_deref().map_or("/problems", security::local_path), words(resolution)))
}

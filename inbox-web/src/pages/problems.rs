//! What needs an admin: stuck tasks, failed runs and undelivered messages.

use askama::Template;
use axum::{
    Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use baton_core::{RunStatus, ids::RunId, people::Surface, task::TaskKind};
use baton_engine::operations::{Problems, Remedy};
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
        .route("/problems/runs/{id}/{remedy}", post(mend_run))
        .route("/problems/deliveries/{id}/{remedy}", post(mend_delivery))
}

#[derive(Template)]
#[template(path = "problems.html")]
struct ProblemsPage {
    frame: Frame,
    problems: Problems,
}

async fn show(State(app): State<App>, visitor: Visitor) -> Answer {
    let problems = app.engine.problems(&visitor.standing).await?;
    render(&ProblemsPage { frame: Frame::new(&app, &visitor, "problems").await?, problems })
}

fn words(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::Retry => "Trying again",
        Remedy::Dismiss => "Dismissed",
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

async fn mend_run(
    State(app): State<App>,
    visitor: Visitor,
    Path((id, remedy)): Path<(RunId, Remedy)>,
    Form(posted): Form<Posted>,
) -> Answer {
    check_failure_was_seen(&app, id, &posted).await?;
    match remedy {
        Remedy::Retry => drop(app.engine.retry_run(id, Some(visitor.actor())).await?),
        Remedy::Dismiss => app.engine.dismiss_run(&visitor.standing, Surface::Web, id).await?,
    }
    Ok(done("/problems", words(remedy)))
}

/// A timeline has a Retry button too.
#[derive(Deserialize)]
struct Back {
    back: Option<String>,
}

async fn mend_delivery(
    State(app): State<App>,
    visitor: Visitor,
    Path((id, remedy)): Path<(i64, Remedy)>,
    Query(back): Query<Back>,
) -> Answer {
    app.engine.mend_delivery(&visitor.standing, Surface::Web, id, remedy).await?;
    Ok(done(back.back.as_deref().map_or("/problems", security::local_path), words(remedy)))
}

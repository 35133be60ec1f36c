//! What needs an admin: stuck tasks, failed runs and undelivered messages.

use askama::Template;
use axum::{
    Router,
    routing::{get, post},
};
use baton_core::{RunStatus, ids::RunId, task::TaskKind};
use baton_engine::operations::{Problems, Resolution};
use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{flash::done, frame::Frame, render, visitor::Visitor};
use crate::{
    App,
    extract::{Form, Path, Query},
    present::{self, form::Posted},
    problem::Answer,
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

async fn show(visitor: Visitor) -> Answer {
    let problems = visitor.client.problems().await?;
    render(&ProblemsPage { frame: Frame::new(&visitor, "problems").await?, problems })
}

fn words(resolution: Resolution) -> &'static str {
    match resolution {
        Resolution::Retry => "Trying again",
        Resolution::Dismiss => "Dismissed",
    }
}

/// When the run ended, by the page that the form was on.
pub(super) fn seen_end(posted: &Posted) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_micros(posted.get("ended")?.parse().ok()?)
}

async fn resolve_run(
    visitor: Visitor,
    Path((id, resolution)): Path<(RunId, Resolution)>,
    Form(posted): Form<Posted>,
) -> Answer {
    match resolution {
        Resolution::Retry => drop(visitor.client.retry_run(id, seen_end(&posted)).await?),
        Resolution::Dismiss => visitor.client.dismiss_run(id, seen_end(&posted)).await?,
    }
    Ok(done("/problems", words(resolution)))
}

/// A timeline has a Retry button too.
#[derive(Deserialize)]
struct Back {
    back: Option<String>,
}

async fn resolve_undelivered(
    visitor: Visitor,
    Path((id, resolution)): Path<(i64, Resolution)>,
    Query(back): Query<Back>,
) -> Answer {
    visitor.client.resolve_undelivered(id, resolution).await?;
    Ok(done(back.back.as_deref().map_or("/problems", security::local_path), words(resolution)))
}

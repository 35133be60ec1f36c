//! One step of a run, with what each of its calls asked and got.

use askama::Template;
use axum::{
    Router,
    response::{IntoResponse, Redirect},
    routing::get,
};
use baton_core::ids::RunId;
use baton_engine::runs::{TracedStep, VisibleRun};

use super::{frame::Frame, render, visitor::Visitor};
use crate::{
    App,
    extract::Path,
    present::{
        self,
        calls::{self, ShownCall},
    },
    problem::{Answer, Problem},
};

pub fn routes() -> Router<App> {
    Router::new().route("/runs/{id}/steps/{visit}", get(show)).route("/runs/{id}/messages/{seq}", get(explain))
}

#[derive(Template)]
#[template(path = "runs/step.html")]
struct StepPage {
    frame: Frame,
    run: VisibleRun,
    traced: TracedStep,
    calls: Vec<ShownCall>,
    /// The visit and the node of the steps before and after it.
    previous: Option<(u32, String)>,
    next: Option<(u32, String)>,
}

async fn show(visitor: Visitor, Path((id, visit)): Path<(RunId, u32)>) -> Answer {
    let (mut steps, run) = (visitor.client.steps(id).await?, visitor.client.run(id).await?);
    let place = steps.iter().position(|it| it.step.visit == visit).ok_or_else(Problem::not_found)?;
    let [previous, next] =
        [place.wrapping_sub(1), place + 1].map(|at| steps.get(at).map(|it| (it.step.visit, it.step.node.clone())));
    let traced = visitor.client.with_messages(&run, steps.swap_remove(place)).await?;
    let records = &traced.step.calls;
    let calls = (0..records.len()).filter_map(|at| calls::call(&records[at], &records[..at])).collect();
    render(&StepPage { frame: Frame::new(&visitor, "runs").await?, run, traced, calls, previous, next })
}

/// Goes to the step that sent the message, or to the run if the message is one of the bot's fixed phrases.
async fn explain(visitor: Visitor, Path((id, seq)): Path<(RunId, i64)>) -> Answer {
    let steps = visitor.client.steps(id).await?;
    let step = steps.iter().find(|it| it.step.said.contains(&seq)).map(|it| format!("/steps/{}", it.step.visit));
    Ok(Redirect::to(&format!("/runs/{id}{}", step.unwrap_or_default())).into_response())
}

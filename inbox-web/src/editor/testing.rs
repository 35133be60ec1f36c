//! Running a pipeline's tests before it is saved, and making a test of a run.

use askama::Template;
use axum::{Json, extract::State, response::IntoResponse};
use baton_authoring::editing::{Folder, tests_of};
use baton_core::{Refusal, ids::RunId};
use serde::Deserialize;
use serde_json::json;

use super::{Pipelines, markup};
use crate::{
    App, DraftedTest,
    extract::{Form, JsonBody, Path},
    pages::{flash::done, frame::Frame, render_refused, visitor::Visitor},
    problem::{Answer, Problem},
};

#[derive(Deserialize)]
pub struct Text {
    file: String,
    text: String,
}

#[derive(Template)]
#[template(path = "editor/tests.html")]
struct Results {
    passed: bool,
    output: String,
}

pub async fn run(
    State(app): State<App>,
    pipelines: Pipelines,
    JsonBody(Text { file, text }): JsonBody<Text>,
) -> Answer {
    let copy = move |folder: Folder| {
        Ok((folder.copy_with(&file, &text).map_err(Problem::internal)?, folder.tests_using(&file)))
    };
    let (copy, files) = pipelines.with(copy).await?;
    let (passed, output) = app.tests.run(copy.path(), &files).await.unwrap_or_else(|problem| (false, problem.detail));
    Ok(Json(json!({ "passed": passed, "results": markup(&Results { passed, output })? })).into_response())
}

#[derive(Template)]
#[template(path = "runs/test.html")]
struct TestPage {
    frame: Frame,
    run: RunId,
    test: DraftedTest,
    problem: Option<Problem>,
}

async fn page(visitor: &Visitor, run: RunId, test: DraftedTest, problem: Option<Problem>) -> Answer {
    let page = TestPage { frame: Frame::new(visitor, "runs").await?, run, test, problem };
    render_refused(&page, page.problem.as_ref())
}

pub async fn draft(State(app): State<App>, visitor: Visitor, Path(run): Path<RunId>) -> Answer {
    let test = app.tests.draft(run).await;
    // Asked afterwards, so that a task which has opened meanwhile counts.
    match visitor.client.run(run).await?.withheld {
        true => Err(Refusal::NotAllowed.into()),
        false => page(&visitor, run, test?, None).await,
    }
}

pub async fn save(
    visitor: Visitor,
    Pipelines(folder): Pipelines,
    Path(run): Path<RunId>,
    Form(Text { file, text }): Form<Text>,
) -> Answer {
    match visitor.client.save_tests(folder, file.clone(), text.clone()).await {
        Ok(()) => Ok(done(&format!("/runs/{run}"), &format!("Added to {}", tests_of(&file)))),
        Err(error) => page(&visitor, run, DraftedTest { file, text, failure: None }, Some(error.into())).await,
    }
}

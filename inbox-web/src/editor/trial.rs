//! Try it: a chat with the saved version of the pipeline, and the path that its run takes.

use askama::Template;
use axum::{Json, extract::State};
use baton_engine::{
    RunId, RunStatus, RunView,
    chat::Author,
    editing::{Folder, pointer},
    graph,
    inbox::TestChat,
    pipeline::Source,
};
use serde::{Deserialize, Serialize};

use super::{Pipelines, markup};
use crate::{
    App,
    extract::JsonBody,
    pages::visitor::Visitor,
    present::{self, markdown::markdown, task as words},
    problem::{Answer, Problem},
};

#[derive(Deserialize)]
pub struct Turn {
    file: String,
    /// The last run of this trial. With none, the trial begins.
    run: Option<RunId>,
    /// With none, it only looks.
    text: Option<String>,
}

#[derive(Serialize)]
pub struct Progress {
    run: RunId,
    path: Vec<String>,
    /// The wires that it has followed, each as its node and its field.
    taken: Vec<(String, String)>,
    status: RunStatus,
    is_active: bool,
    chat: String,
}

#[derive(Template)]
#[template(path = "editor/trial.html")]
struct Trial<'a> {
    chat: TestChat,
    run: &'a RunView,
}

pub async fn chat(
    State(app): State<App>,
    visitor: Visitor,
    pipelines: Pipelines,
    JsonBody(Turn { file, run, text }): JsonBody<Turn>,
) -> Answer<Json<Progress>> {
    let (engine, admin) = (&app.engine, &visitor.standing);
    let last = match run {
        Some(id) => Some(engine.run(id).await?),
        None => None,
    };
    let run = match (last, text) {
        (last, None) => last.ok_or_else(|| Problem::invalid("The message is empty."))?,
        (Some(last), Some(text)) if last.status.is_active() => {
            engine.say_in_test_chat(admin, &text).await?;
            engine.run(last.id).await?
        }
        (last, Some(input)) => {
            let read = move |folder: Folder| match folder.open(&file)?.text {
                Some(text) => match folder.hindrance(&file, &text) {
                    Some(why) => Err(Problem::invalid(format!("The saved file is not being served, because {why}"))),
                    None => Ok(Source { file, text }),
                },
                None => Err(Problem::invalid("Save the pipeline first: Try it runs the saved version.")),
            };
            let saved = pipelines.with(read).await?;
            if last.is_none() && !engine.test_chat(admin).await?.messages.is_empty() {
                engine.say_in_test_chat(admin, "/new").await?;
            }
            engine.try_pipeline(admin, &saved, input).await?
        }
    };
    let run = engine.visible_run(admin, run).await?.run;
    let chat = markup(&Trial { chat: engine.test_chat(admin).await?, run: &run })?;
    let (pipeline, steps) = tokio::try_join!(engine.pinned_pipeline(run.id), engine.path(run.id))?;
    let taken = pipeline.into_iter().flat_map(|pipeline| graph::Progress::new(&pipeline, &steps, run.status).taken);
    let taken = taken.map(|(node, field)| (node, pointer("", &field))).collect();
    Ok(Json(Progress {
        run: run.id,
        is_active: run.status.is_active(),
        status: run.status,
        path: run.path,
        taken,
        chat,
    }))
}

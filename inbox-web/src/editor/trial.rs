//! Try it: a chat with the saved version of the pipeline, and the path that its run takes.

use askama::Template;
use axum::Json;
use baton_authoring::{
    editing::{Folder, pointer},
    graph,
};
use baton_core::{
    RunStatus, chat::Author, ids::RunId, machine::RunView, pipeline::Source, slash_commands::CommandLine,
};
use baton_engine::{Client, runs::VisibleRun, test_chat::TestChat};
use serde::{Deserialize, Serialize};

use super::{Pipelines, markup};
use crate::{
    extract::JsonBody,
    pages::visitor::Visitor,
    present::{self, markdown::markdown, task as words},
    problem::{Answer, Problem},
};

#[derive(Deserialize)]
pub struct Turn {
    file: String,
    /// The last run of this trial.
    run: Option<RunId>,
    /// This is its first turn, so the chat is cleared.
    #[serde(default)]
    is_first: bool,
    /// With none, it only looks.
    text: Option<String>,
}

/// Until a run has begun, there is only the chat.
#[derive(Default, Serialize)]
pub struct Progress {
    run: Option<RunId>,
    path: Vec<String>,
    /// The wires that it has followed, each as its node and its field.
    taken: Vec<(String, String)>,
    status: Option<RunStatus>,
    is_active: bool,
    chat: String,
}

#[derive(Template)]
#[template(path = "editor/trial.html")]
struct Trial<'a> {
    chat: TestChat,
    run: Option<&'a RunView>,
}

pub async fn chat(visitor: Visitor, pipelines: Pipelines, JsonBody(turn): JsonBody<Turn>) -> Answer<Json<Progress>> {
    let client = &visitor.client;
    let Some(id) = take(client, pipelines, turn).await? else {
        let chat = markup(&Trial { chat: client.test_chat().await?, run: None })?;
        return Ok(Json(Progress { chat, ..Progress::default() }));
    };
    let (VisibleRun { run, .. }, graph) = tokio::try_join!(client.run(id), client.run_graph(id))?;
    let chat = markup(&Trial { chat: client.test_chat().await?, run: Some(&run) })?;
    let taken = graph.into_iter().flat_map(|it| graph::Progress::new(&it.pipeline, &it.path, it.status).taken);
    Ok(Json(Progress {
        run: Some(id),
        taken: taken.map(|(node, field)| (node, pointer("", &field))).collect(),
        is_active: run.status.is_active(),
        status: Some(run.status),
        path: run.path,
        chat,
    }))
}

/// Gives the trial's last run after the turn.
async fn take(client: &Client, pipelines: Pipelines, turn: Turn) -> Answer<Option<RunId>> {
    let Turn { file, run, is_first, text } = turn;
    let Some(text) = text else { return Ok(run) };
    let active = match run {
        Some(id) => Some(client.run(id).await?.run).filter(|run| run.status.is_active()),
        None => None,
    };
    let pipeline = match &active {
        Some(run) => run.pipeline.clone(),
        None => client.served_name(&pipelines.with(move |folder| saved(&folder, file)).await?).await?,
    };
    if is_first && !client.test_chat().await?.messages.is_empty() {
        client.say_in_test_chat("/new").await?;
    }
    let started = client.try_pipeline(&pipeline, active.is_none(), &text).await?;
    let is_left_behind = CommandLine::parse(text.trim()).is_some_and(|command| command.name == "new");
    Ok(started.or(run.filter(|_| !is_left_behind)))
}

fn saved(folder: &Folder, file: String) -> Answer<Source> {
    let text = folder.open(&file)?.text;
    let text = text.ok_or_else(|| Problem::invalid("Save the pipeline first: Try it runs the saved version."))?;
    match folder.blocker(&file, &text) {
        Some(why) => Err(Problem::invalid(format!("The saved file is not being served, because {why}"))),
        None => Ok(Source { file, text }),
    }
}

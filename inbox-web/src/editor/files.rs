//! The list of pipelines, and opening, saving and downloading one.

use std::collections::BTreeMap;

use askama::Template;
use axum::{
    Json,
    http::header,
    response::{IntoResponse, Redirect},
};
use baton_authoring::editing::{self, Difference, Folder, LineKind, Opened};
use baton_core::pipeline::Source;
use baton_text::{plain, yaml::Diagnostic};
use serde::Deserialize;
use serde_json::json;
use url::form_urlencoded::byte_serialize;

use super::{Pipelines, counted, markup};
use crate::{
    extract::{JsonBody, Query},
    pages::{frame::Frame, render, render_refused, visitor::Visitor},
    problem::{Answer, Problem},
};

#[derive(Template)]
#[template(path = "editor/list.html")]
struct ListPage {
    frame: Frame,
    rows: Vec<Row>,
    /// How many runs of each pipeline wait on an older definition.
    outdated: BTreeMap<String, i64>,
    is_writable: bool,
    /// A name for a new pipeline, and why it cannot be used.
    refused: Option<(String, Problem)>,
}

#[derive(Default)]
struct Row {
    file: String,
    name: String,
    description: String,
    triggers: Vec<String>,
    nodes: usize,
    errors: usize,
    warnings: usize,
}

fn address(file: &str) -> String {
    format!("/pipelines/edit?file={}", byte_serialize(file.as_bytes()).collect::<String>())
}

fn rows(folder: &Folder) -> Vec<Row> {
    let sources = folder.sources();
    let found = folder.check(sources.clone());
    let row = |Source { file, text }| {
        let count = |errors| found.iter().filter(|it| it.file == file && it.is_error() == errors).count();
        let row = Row { name: file.clone(), errors: count(true), warnings: count(false), ..Row::default() };
        let Ok(draft) = editing::load_leniently(&file, &text) else { return Row { file, ..row } };
        let triggers = draft.document.value()["triggers"].as_array().into_iter().flatten();
        Row {
            file,
            triggers: triggers.map(|trigger| plain(&trigger["type"])).collect(),
            nodes: draft.pipeline.nodes.len(),
            name: draft.pipeline.name,
            description: draft.pipeline.header.description.unwrap_or_default(),
            ..row
        }
    };
    sources.into_iter().map(row).collect()
}

async fn list_page(visitor: &Visitor, pipelines: Pipelines, refused: Option<(String, Problem)>) -> Answer {
    let (rows, is_writable) = pipelines.with(|folder| Ok((rows(&folder), folder.is_writable()))).await?;
    let outdated = visitor.client.outdated_runs().await?;
    let page = ListPage { frame: Frame::new(visitor, "pipelines").await?, rows, outdated, is_writable, refused };
    render_refused(&page, page.refused.as_ref().map(|(_, problem)| problem))
}

pub async fn list(visitor: Visitor, pipelines: Pipelines) -> Answer {
    list_page(&visitor, pipelines, None).await
}

#[derive(Deserialize)]
pub struct New {
    name: String,
}

/// Nothing is written until the new pipeline is saved.
pub async fn new(visitor: Visitor, pipelines: Pipelines, Query(new): Query<New>) -> Answer {
    let name = new.name.trim().trim_end_matches(".yaml").to_owned();
    let unused_file = move |folder: Folder| {
        let file = format!("{name}.yaml");
        folder.open(&file)?;
        match rows(&folder).into_iter().find(|row| row.file == file || row.name == name) {
            Some(row) => Err(Problem::invalid(format!("{} has this name already. Choose another.", row.file))),
            None => Ok(file),
        }
    };
    match pipelines.clone().with(unused_file).await {
        Ok(file) => Ok(Redirect::to(&address(&file)).into_response()),
        Err(problem) => list_page(&visitor, pipelines, Some((new.name, problem))).await,
    }
}

#[derive(Deserialize)]
pub struct Named {
    file: String,
}

#[derive(Template)]
#[template(path = "editor/page.html")]
struct EditorPage {
    frame: Frame,
    file: String,
    text: String,
    opened: Opened,
}

pub async fn open(visitor: Visitor, pipelines: Pipelines, Query(named): Query<Named>) -> Answer {
    let file = named.file.clone();
    let opened = pipelines.with(move |folder| Ok(folder.open(&named.file)?)).await?;
    let text = editing::as_shown(opened.text.as_deref().unwrap_or(editing::BLANK));
    render(&EditorPage { frame: Frame::new(&visitor, "pipelines").await?, file, text, opened })
}

#[derive(Deserialize)]
pub struct Change {
    file: String,
    text: String,
    /// The version of the file that the editing began from.
    version: String,
}

#[derive(Template)]
#[template(path = "editor/review.html")]
struct Review {
    file: String,
    /// The changes, or why they cannot be saved.
    outcome: Result<Difference, String>,
    is_writable: bool,
    /// Why new runs would not use it.
    blocker: Option<String>,
    broken_tests: Vec<Diagnostic>,
    has_tests: bool,
    /// The runs that it would leave on an older definition.
    waiting: usize,
}

pub async fn review(
    visitor: Visitor,
    pipelines: Pipelines,
    JsonBody(Change { file, text, version }): JsonBody<Change>,
) -> Answer {
    let waiting = visitor.client.runs_using(&file).await.unwrap_or_default() as usize;
    let review = move |folder: Folder| {
        let outcome = folder.review(&file, &text, &version).map(|(_, changes)| changes).map_err(|why| why.to_string());
        let (blocker, broken_tests) = match outcome {
            Ok(_) => (folder.blocker(&file, &text), folder.broken_tests(&file, &text)),
            Err(_) => Default::default(),
        };
        let (is_writable, has_tests) =
            (folder.open(&file)?.is_writable, outcome.is_ok() && !folder.tests_using(&file).is_empty());
        markup(&Review { is_writable, file, outcome, blocker, broken_tests, has_tests, waiting })
    };
    Ok(Json(json!({ "dialog": pipelines.with(review).await? })).into_response())
}

pub async fn save(
    visitor: Visitor,
    Pipelines(folder): Pipelines,
    JsonBody(Change { file, text, version }): JsonBody<Change>,
) -> Answer {
    let waiting = visitor.client.runs_using(&file).await?;
    let saved = visitor.client.save_pipeline(folder, file, text, version.clone()).await?;
    Ok(Json(json!({ "outdated": if saved == version { 0 } else { waiting }, "version": saved })).into_response())
}

/// The text with the line endings of the file, errors or not: it is also the way to keep unfinished work.
pub async fn download(pipelines: Pipelines, JsonBody(change): JsonBody<Change>) -> Answer {
    let saved = pipelines.with(move |folder| Ok(folder.open(&change.file)?.text.unwrap_or_default())).await?;
    let headers = [(header::CONTENT_TYPE, "application/yaml"), (header::CONTENT_DISPOSITION, "attachment")];
    Ok((headers, editing::as_written(&change.text, &saved)).into_response())
}

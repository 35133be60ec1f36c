//! The queue, with a task open beside it.

mod actions;
mod bulk;
mod open;
mod queue;

use askama::Template;
use axum::{
    Json, Router,
    extract::State,
    response::IntoResponse,
    routing::{get, post},
};
use baton_core::{chat::Readers, ids::TaskId};
use baton_engine::timeline::UnsentState;
use uuid::Uuid;

pub use self::actions::to_live_chat;
use self::{
    open::OpenTask,
    queue::{Listing, Queue},
};
use super::{frame::Frame, render_refused, visitor::Visitor};
use crate::{
    App, download,
    extract::{Path, Query, Upload},
    present::{
        self,
        form::{Posted, Widget},
        markdown::markdown,
        task as words,
        timeline::What,
    },
    problem::{Answer, Problem},
};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/tasks", get(show_queue))
        .route("/tasks/{id}", get(show_task))
        .route("/tasks/{id}/files/{seq}/{file}", get(send_file))
        .route("/tasks/{id}/files", post(upload))
        .route("/tasks/bulk", post(bulk::act))
        .route("/tasks/{id}/snooze", post(actions::snooze))
        .route("/tasks/{id}/close", post(actions::close_ticket))
        .route("/tasks/{id}/decision", post(actions::decide))
        .route("/tasks/{id}/claim", post(actions::claim))
        .route("/tasks/{id}/release", post(actions::release))
        .route("/tasks/{id}/reassign", post(actions::reassign))
        .route("/tasks/{id}/messages", post(actions::write))
        .route("/tasks/{id}/takeover", post(actions::take_over))
}

#[derive(Template)]
#[template(path = "tasks/page.html")]
struct TasksPage<'a> {
    frame: Frame,
    queue: Queue,
    open: Option<OpenTask>,
    /// A form that was refused, and why.
    posted: &'a Posted,
    problem: Option<&'a Problem>,
}

impl TasksPage<'_> {
    fn is_open(&self, id: &TaskId) -> bool {
        self.open.as_ref().is_some_and(|open| open.task.id == *id)
    }

    fn typed(&self, name: &str) -> &str {
        self.posted.get(name).unwrap_or_default()
    }
}

async fn page(
    app: &App,
    visitor: &Visitor,
    listing: Listing,
    id: Option<TaskId>,
    posted: &Posted,
    problem: Option<&Problem>,
) -> Answer {
    let open = match id {
        Some(id) => Some(OpenTask::read(app, visitor, id, listing.before, posted, problem).await?),
        None => None,
    };
    let queue = Queue::read(visitor, listing).await?;
    let frame = Frame::new(visitor, queue.place()).await?;
    render_refused(&TasksPage { frame, queue, open, posted, problem }, problem)
}

async fn show_queue(State(app): State<App>, visitor: Visitor, Query(listing): Query<Listing>) -> Answer {
    page(&app, &visitor, listing, None, &Posted::default(), None).await
}

async fn show_task(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<TaskId>,
    Query(listing): Query<Listing>,
) -> Answer {
    page(&app, &visitor, listing, Some(id), &Posted::default(), None).await
}

async fn upload(visitor: Visitor, Path(id): Path<TaskId>, file: Upload) -> Answer {
    Ok(Json(visitor.client.upload(id, &file.name, &file.media_type, &file.bytes).await?).into_response())
}

async fn send_file(visitor: Visitor, Path((id, seq, file)): Path<(TaskId, i64, Uuid)>) -> Answer {
    let (attachment, bytes) = visitor.client.attachment(id, seq, file).await?;
    Ok(download::attachment(&attachment, bytes))
}

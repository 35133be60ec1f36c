//! Tasks, for their assignees and for admins.

mod view;

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use baton_core::{
    chat::Attachment,
    ids::{PersonId, TaskId},
    machine::RunProgress,
    task::{Ballot, StaffReply, TaskAction},
};
use baton_engine::{
    Client,
    db::Page,
    tasks::{TaskQuery, Unread},
    timeline::Timeline,
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

pub use self::view::TaskView;
use super::{PATIENCE, Wait, caller::Caller, entries, header};
use crate::{
    App, download,
    extract::{FileName, JsonBody, Path, Query, Upload},
    problem::{Answer, Problem},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tasks))
        .routes(routes!(read_task))
        .routes(routes!(read_timeline))
        .routes(routes!(read_file))
        .routes(routes!(decide))
        .routes(routes!(claim))
        .routes(routes!(release))
        .routes(routes!(reassign))
        .routes(routes!(comment))
        .routes(routes!(reply))
        .routes(routes!(upload))
        .routes(routes!(snooze))
        .routes(routes!(end_snooze))
        .routes(routes!(close_ticket))
        .routes(routes!(list_unread))
        .routes(routes!(take_over))
}

/// List or search the tasks that the caller may see
///
/// Open tasks come first: overdue, then by priority, then oldest. Closed ones follow, latest first.
#[utoipa::path(get, path = "/api/v1/tasks", tag = "tasks", params(TaskQuery),
    responses((status = 200, description = "A page of tasks", body = Page<TaskView>)))]
async fn list_tasks(Caller(client): Caller, Query(query): Query<TaskQuery>) -> Answer<Json<Page<TaskView>>> {
    Ok(Json(client.tasks(&query).await?.map(|found| found.task.into())))
}

/// Read a task
#[utoipa::path(get, path = "/api/v1/tasks/{id}", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn read_task(Caller(client): Caller, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    Ok(Json(client.task(id).await?.into_inner().into()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Before {
    /// The `earlier` of the page before.
    pub before: Option<i64>,
}

/// Read a task's conversation, notes and votes
#[utoipa::path(get, path = "/api/v1/tasks/{id}/timeline", tag = "tasks", params(("id" = TaskId, Path), Before),
    responses((status = 200, description = "The newest 100 messages, and what staff did", body = Timeline)))]
async fn read_timeline(
    Caller(client): Caller,
    Path(id): Path<TaskId>,
    Query(query): Query<Before>,
) -> Answer<Json<Timeline>> {
    Ok(Json(client.timeline(&client.task(id).await?, query.before).await?))
}

/// Download a file that came with a message
#[utoipa::path(get, path = "/api/v1/tasks/{id}/files/{seq}/{file}", tag = "tasks",
    params(("id" = TaskId, Path), ("seq" = i64, Path), ("file" = Uuid, Path)),
    responses((status = 200, description = "The file", content_type = "application/octet-stream")))]
async fn read_file(Caller(client): Caller, Path((id, seq, file)): Path<(TaskId, i64, Uuid)>) -> Answer {
    let (attachment, bytes) = client.attachment(id, seq, file).await?;
    Ok(download::attachment(&attachment, bytes))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Decision {
    outcome: String,
    /// Fields that are left out keep their values.
    #[schema(value_type = Option<Object>)]
    fields: Option<Map<String, Value>>,
    comment: Option<String>,
    /// Refuses the decision if the task has changed since this revision.
    revision: Option<u32>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Decided {
    Task(Box<TaskView>),
    Run(RunProgress),
}

/// Decide a task, or vote on it
///
/// 403: not allowed. 409: already closed, or changed since `revision`. 422: a bad outcome or field.
/// A live chat is handed back by the outcome `done`.
#[utoipa::path(post, path = "/api/v1/tasks/{id}/decision", tag = "tasks", params(("id" = TaskId, Path), Wait),
    request_body = Decision, responses((status = 200, description = "The task; with `wait`, its run", body = Decided)))]
async fn decide(
    Caller(client): Caller,
    Path(id): Path<TaskId>,
    Query(Wait { wait }): Query<Wait>,
    JsonBody(Decision { outcome, fields, comment, revision }): JsonBody<Decision>,
) -> Answer {
    let ballot = Ballot { outcome, fields: entries(fields), comment, revision };
    let decided = match wait {
        true => Decided::Run(client.decide_and_wait(id, ballot, PATIENCE).await?),
        false => Decided::Task(Box::new(client.act(id, TaskAction::Decide(ballot)).await?.task.into())),
    };
    Ok(Json(decided).into_response())
}

async fn act(client: &Client, id: TaskId, action: TaskAction) -> Answer<Json<TaskView>> {
    Ok(Json(client.act(id, action).await?.task.into()))
}

/// Claim a task
#[utoipa::path(post, path = "/api/v1/tasks/{id}/claim", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn claim(Caller(client): Caller, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    act(&client, id, TaskAction::Claim).await
}

/// Release a claim
#[utoipa::path(post, path = "/api/v1/tasks/{id}/release", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn release(Caller(client): Caller, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    act(&client, id, TaskAction::Release).await
}

/// Exactly one of the two.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Assignee {
    /// A name or an id.
    person: Option<String>,
    role: Option<String>,
}

/// Hand a task to a person or a role
#[utoipa::path(post, path = "/api/v1/tasks/{id}/reassign", tag = "tasks", params(("id" = TaskId, Path)),
    request_body = Assignee, responses((status = 200, description = "The task", body = TaskView)))]
async fn reassign(
    Caller(client): Caller,
    Path(id): Path<TaskId>,
    JsonBody(to): JsonBody<Assignee>,
) -> Answer<Json<TaskView>> {
    let action = match (to.person, to.role) {
        (None, Some(role)) => TaskAction::AssignToRole(role),
        (Some(person), None) => {
            let found = person.parse().ok().or_else(|| client.person_named(&person));
            // The engine refuses an unknown person, after it has checked the caller.
            TaskAction::AssignToPerson(found.unwrap_or(PersonId(Uuid::nil())))
        }
        _ => return Err(Problem::invalid("Give either `person` or `role`.")),
    };
    act(&client, id, action).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Text {
    pub text: String,
}

async fn write(client: &Client, id: TaskId, headers: &HeaderMap, action: TaskAction) -> Answer<Json<TaskView>> {
    let kind = if matches!(action, TaskAction::Reply(_)) { "reply" } else { "note" };
    let person = client.person_id()?;
    let once = header(headers, "idempotency-key")?.map(|key| format!("api {person} {id} {kind} {key}"));
    Ok(Json(client.act_once(id, action, once).await?.task.into()))
}

/// Leave a private note
///
/// `@name` notifies that person in chat, if they may see the task.
#[utoipa::path(post, path = "/api/v1/tasks/{id}/comments", tag = "tasks", params(("id" = TaskId, Path),
    ("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing")),
    request_body = Text, responses((status = 200, description = "The task", body = TaskView)))]
async fn comment(
    Caller(client): Caller,
    Path(id): Path<TaskId>,
    headers: HeaderMap,
    JsonBody(body): JsonBody<Text>,
) -> Answer<Json<TaskView>> {
    write(&client, id, &headers, TaskAction::Comment(body.text)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewReply {
    /// `/NAME` stands for a saved reply. It may be left out if there are files.
    #[serde(default)]
    text: String,
    /// The ids of uploads.
    #[serde(default)]
    files: Vec<Uuid>,
    /// Moves a chat that others can read to the user's direct messages first.
    #[serde(default)]
    privately: bool,
}

/// Write to the user
#[utoipa::path(post, path = "/api/v1/tasks/{id}/replies", tag = "tasks",
    params(("id" = TaskId, Path), ("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing")),
    request_body = NewReply, responses((status = 200, description = "The task", body = TaskView)))]
async fn reply(
    Caller(client): Caller,
    Path(id): Path<TaskId>,
    headers: HeaderMap,
    JsonBody(NewReply { text, files, privately }): JsonBody<NewReply>,
) -> Answer<Json<TaskView>> {
    let files = client.uploads(id, &files).await?;
    write(&client, id, &headers, TaskAction::Reply(StaffReply { text, files, privately })).await
}

/// Upload a file for a reply
///
/// The body is the file, and `Content-Type` its type.
#[utoipa::path(post, path = "/api/v1/tasks/{id}/files", tag = "tasks", params(("id" = TaskId, Path), FileName),
    request_body(content_type = "application/octet-stream"),
    responses((status = 201, description = "The file, whose id a reply can name", body = Attachment)))]
async fn upload(
    Caller(client): Caller,
    Path(id): Path<TaskId>,
    file: Upload,
) -> Answer<(StatusCode, Json<Attachment>)> {
    Ok((StatusCode::CREATED, Json(client.upload(id, &file.name, &file.media_type, &file.bytes).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Snooze {
    until: DateTime<Utc>,
}

/// Snooze a task
///
/// It leaves the queues until then, or until the user writes. Its deadline does not move.
#[utoipa::path(post, path = "/api/v1/tasks/{id}/snooze", tag = "tasks", params(("id" = TaskId, Path)), request_body = Snooze,
    responses((status = 200, description = "The task", body = TaskView)))]
async fn snooze(
    Caller(client): Caller,
    Path(id): Path<TaskId>,
    JsonBody(body): JsonBody<Snooze>,
) -> Answer<Json<TaskView>> {
    act(&client, id, TaskAction::Snooze(Some(body.until))).await
}

/// End a snooze
#[utoipa::path(post, path = "/api/v1/tasks/{id}/unsnooze", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn end_snooze(Caller(client): Caller, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    act(&client, id, TaskAction::Snooze(None)).await
}

/// Close the ticket that a task is about
#[utoipa::path(post, path = "/api/v1/tasks/{id}/close", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The task", body = TaskView)))]
async fn close_ticket(Caller(client): Caller, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    act(&client, id, TaskAction::CloseTicket).await
}

/// List the caller's unread tasks
#[utoipa::path(get, path = "/api/v1/unread", tag = "tasks",
    responses((status = 200, description = "Newest first", body = Page<Unread>)))]
async fn list_unread(Caller(client): Caller) -> Answer<Json<Page<Unread>>> {
    Ok(Json(Page::whole(client.unread().await?)))
}

/// Take the task's conversation over from the bot
#[utoipa::path(post, path = "/api/v1/tasks/{id}/takeover", tag = "tasks", params(("id" = TaskId, Path)),
    responses((status = 200, description = "The live chat's own task", body = TaskView)))]
async fn take_over(Caller(client): Caller, Path(id): Path<TaskId>) -> Answer<Json<TaskView>> {
    let task = client.task(id).await?;
    Ok(Json(client.take_over(task.conversation_id).await?.task.into()))
}

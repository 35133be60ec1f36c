//! Runs, for admins.

use axum::{
    Json,
    http::{HeaderMap, StatusCode, header::LOCATION},
    response::IntoResponse,
};
use baton_core::{Refusal, RunStatus, ids::RunId, machine::UpgradeOptions};
use baton_engine::{
    Client,
    db::Page,
    runs::{RunQuery, StartRun, TracedStep, VisibleRun},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{PATIENCE, Wait, caller::Admin, entries, header};
use crate::{
    App,
    extract::{JsonBody, Path, Query},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(start_run, list_runs))
        .routes(routes!(read_run))
        .routes(routes!(read_steps))
        .routes(routes!(read_step))
        .routes(routes!(upgrade_run))
        .routes(routes!(patch_state))
        .routes(routes!(cancel_run))
        .routes(routes!(retry_run))
        .routes(routes!(dismiss_run))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    pipeline: String,
    /// The user's message.
    input: Option<String>,
    /// Values for any declared keys.
    #[schema(value_type = Option<Object>)]
    state: Option<Map<String, Value>>,
}

/// Start a run
///
/// Answers once the run is committed. The caller counts as the one who asked, and so cannot decide its tasks.
#[utoipa::path(post, path = "/api/v1/runs", tag = "runs", request_body = NewRun,
    params(Wait, ("Idempotency-Key" = Option<String>, Header, description = "A repeat gives the first run")),
    responses((status = 201, description = "The run", body = VisibleRun)))]
async fn start_run(
    Admin(client): Admin,
    Query(wait): Query<Wait>,
    headers: HeaderMap,
    JsonBody(new): JsonBody<NewRun>,
) -> Answer {
    let idempotency_key = header(&headers, "idempotency-key")?.map(str::to_owned);
    let request = StartRun {
        pipeline: new.pipeline,
        input: new.input,
        state: entries(new.state),
        speaker: None,
        idempotency_key,
    };
    let Json(run) = show(&client, client.start_run(request).await?, wait).await?;
    let location = [(LOCATION, format!("/api/v1/runs/{}", run.id))];
    Ok((StatusCode::CREATED, location, Json(run)).into_response())
}

/// With `wait`, the run once it has ended or is waiting.
async fn show(client: &Client, run: VisibleRun, Wait { wait }: Wait) -> Answer<Json<VisibleRun>> {
    if !wait || run.status != RunStatus::Running {
        return Ok(Json(run));
    }
    client.wait_for_run(run.id, PATIENCE).await?;
    Ok(Json(client.run(run.id).await?))
}

/// List runs, newest first, children included
#[utoipa::path(get, path = "/api/v1/runs", tag = "runs", params(RunQuery),
    responses((status = 200, description = "A page of runs", body = Page<VisibleRun>)))]
async fn list_runs(Admin(client): Admin, Query(query): Query<RunQuery>) -> Answer<Json<Page<VisibleRun>>> {
    Ok(Json(client.runs(&query).await?))
}

/// Read a run
#[utoipa::path(get, path = "/api/v1/runs/{id}", tag = "runs", params(("id" = RunId, Path), Wait),
    responses((status = 200, description = "The run", body = VisibleRun)))]
async fn read_run(Admin(client): Admin, Path(id): Path<RunId>, Query(wait): Query<Wait>) -> Answer<Json<VisibleRun>> {
    show(&client, client.run(id).await?, wait).await
}

/// Read each step's changes, reasoning, time and tokens
#[utoipa::path(get, path = "/api/v1/runs/{id}/steps", tag = "runs", params(("id" = RunId, Path)),
    responses((status = 200, description = "Every step, in order", body = Page<TracedStep>)))]
async fn read_steps(Admin(client): Admin, Path(id): Path<RunId>) -> Answer<Json<Page<TracedStep>>> {
    Ok(Json(Page::whole(client.steps(id).await?)))
}

/// Read one step, with the messages that its model was shown
#[utoipa::path(get, path = "/api/v1/runs/{id}/steps/{visit}", tag = "runs",
    params(("id" = RunId, Path), ("visit" = u32, Path)), responses((status = 200, description = "The step", body = TracedStep)))]
async fn read_step(Admin(client): Admin, Path((id, visit)): Path<(RunId, u32)>) -> Answer<Json<TracedStep>> {
    let step = client
        .steps(id)
        .await?
        .into_iter()
        .find(|it| it.step.visit == visit)
        .ok_or_else(|| Refusal::no_such("step"))?;
    Ok(Json(client.with_messages(&client.run(id).await?, step).await?))
}

#[derive(Serialize, ToSchema)]
struct UpgradedRun {
    #[serde(flatten)]
    run: VisibleRun,
    /// What an admin should know about this upgrade.
    notes: Vec<String>,
}

/// Move a waiting or failed run to the definition being served
///
/// Refused with 409, and the reason, if it does not fit.
#[utoipa::path(post, path = "/api/v1/runs/{id}/upgrade", tag = "runs", params(("id" = RunId, Path), Wait),
    request_body = Option<UpgradeOptions>, responses((status = 200, description = "The run", body = UpgradedRun)))]
async fn upgrade_run(
    Admin(client): Admin,
    Path(id): Path<RunId>,
    Query(wait): Query<Wait>,
    options: Option<JsonBody<UpgradeOptions>>,
) -> Answer<Json<UpgradedRun>> {
    let notes = client.upgrade_run(id, options.map(|it| it.0).unwrap_or_default()).await?;
    Ok(Json(UpgradedRun { run: show(&client, client.run(id).await?, wait).await?.0, notes }))
}

/// Change the state by a JSON merge patch
///
/// Refused with 409 while a task is open on the run.
#[utoipa::path(patch, path = "/api/v1/runs/{id}/state", tag = "runs", params(("id" = RunId, Path), Wait),
    request_body = Object, responses((status = 200, description = "The run", body = VisibleRun)))]
async fn patch_state(
    Admin(client): Admin,
    Path(id): Path<RunId>,
    Query(wait): Query<Wait>,
    JsonBody(patch): JsonBody<Map<String, Value>>,
) -> Answer<Json<VisibleRun>> {
    show(&client, client.patch_run(id, patch).await?, wait).await
}

/// Cancel a run, with its children and tasks
#[utoipa::path(post, path = "/api/v1/runs/{id}/cancel", tag = "runs", params(("id" = RunId, Path), Wait),
    responses((status = 200, description = "The run", body = VisibleRun)))]
async fn cancel_run(Admin(client): Admin, Path(id): Path<RunId>, Query(wait): Query<Wait>) -> Answer<Json<VisibleRun>> {
    show(&client, client.cancel_run(id).await?, wait).await
}

/// Retry a failed run from the node that failed
#[utoipa::path(post, path = "/api/v1/runs/{id}/retry", tag = "runs", params(("id" = RunId, Path), Wait),
    responses((status = 200, description = "The run", body = VisibleRun)))]
async fn retry_run(Admin(client): Admin, Path(id): Path<RunId>, Query(wait): Query<Wait>) -> Answer<Json<VisibleRun>> {
    show(&client, client.retry_run(id, None).await?, wait).await
}

/// Take a failed run off the list of problems
#[utoipa::path(post, path = "/api/v1/runs/{id}/dismiss", tag = "runs", params(("id" = RunId, Path)),
    responses((status = 204, description = "Dismissed")))]
async fn dismiss_run(Admin(client): Admin, Path(id): Path<RunId>) -> Answer<StatusCode> {
    client.dismiss_run(id, None).await?;
    Ok(StatusCode::NO_CONTENT)
}
